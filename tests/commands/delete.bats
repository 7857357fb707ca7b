#!/usr/bin/env bats
# Deleting runs.
load common

count_rows_of_each_table() {
    for table in $(query_db "select name from sqlite_schema where type = 'table' and name not like 'sqlite%'"); do
        echo "select '$table', count(*) from $table;"
    done | sqlite3 kernwatt.db
}

assert_no_trace() {
    assert_equal "$(query_db "pragma integrity_check; pragma foreign_key_check")" ok
    assert_equal "$(cat kernwatt.db* | grep -ac -e "$1")" 0
}

write_power_log() {
    { echo time,watts && for i in $(seq 0 999); do echo "$((i / 10)).$((i % 10)),30"; done; } >"$1"
}

@test "deleting runs restores the row count of every table, and other runs are unchanged" {
    kernwatt import "$DATA/h100-streams.kwcap"
    kernwatt predict --model h200 --any-device
    expected_counts=$(count_rows_of_each_table)
    expected_rows=$(query_db "select * from runs; select * from launches; select * from predictions")
    kernwatt import "$DATA"/{h200-steps,h200-overflow,h100-lean}.kwcap "$DATA"/formats/{ncu-long.csv,dcgmi.txt,hpl.txt}
    kernwatt predict --run 2 --model h200
    kernwatt sweep --host-only --param n=1,2 --repeat 1 -- true
    kernwatt record --name solver --no-meter --no-counters -- sleep 0.3
    write_power_log wall.csv
    kernwatt import --attach solver --scope rail --offset -1 wall.csv
    query_db "insert into job_run (run, job) values (2, 'job');
              insert into monitored_card (card, covered_s) select id, 1 from card where run = 2"
    mapfile -t runs < <(query_db "select run from runs where run > 1")
    kernwatt delete "${runs[@]}"
    assert_equal "$(count_rows_of_each_table)" "$expected_counts"
    assert_equal "$(query_db "select * from runs; select * from launches; select * from predictions")" "$expected_rows"
    assert_no_trace 'solver\|sin_kernel'
}

@test "the deletion script names every table that depends on a run" {
    write_fake_model
    for table in $(sqlite3 model.db "select name from sqlite_schema where type = 'table' and name not like 'sqlite%'
                                     and name not in ('model', 'coefficient')"); do
        grep -qw "^DELETE FROM $table" "$SOURCE/db/delete_runs.sql"
    done
}

@test "no text of the run remains in free pages, a model or the write-ahead log" {
    for mode in delete wal; do
        rm -f kernwatt.db*
        print_fake_table >good.csv
        print_fake_table | sed 's/,w/,hunter2-/; 1s/hunter2-/w/; 1s/$/,hunter2_counter/; 2,$s/$/,1/' >hunter2.csv
        kernwatt import good.csv hunter2.csv
        kernwatt train --method nnls -o model.json
        kernwatt predict --run 1 --model model.json
        query_db "pragma journal_mode = $mode; pragma secure_delete = off; create table copy as select * from run; drop table copy;
                  create table own (x, bomb as (abs(-9223372036854775807 - 1 + 0 * length(x))))"
        expected=$(query_db "select power_w from predictions")
        run -0 kernwatt delete hunter2.csv
        assert_output_contains "deleted run 2" "trained on deleted data"
        assert_no_trace hunter2
        assert_equal "$(query_db "select power_w from predictions")" "$expected"
        kernwatt predict
        assert_equal "$(query_db "select count(*) from models; select count(*) from residuals")" $'1\n12'
    done
}

@test "an unknown or ambiguous run deletes nothing, and an id is not reused" {
    for name in twin twin single; do
        kernwatt record --name $name --no-meter --no-counters -- true
    done
    cp kernwatt.db before.db
    run -1 kernwatt delete single twin
    assert_output_contains "2 runs are named twin" "1 2" "Nothing was deleted"
    run -1 kernwatt delete 1 9
    assert_output_contains "no run 9"
    run -2 kernwatt delete
    cmp kernwatt.db before.db
    kernwatt delete single 3
    kernwatt record --no-meter --no-counters -- true
    assert_equal "$(query_db "select group_concat(run) from runs")" 1,2,4
}

@test "a capture's secondary tracks are deleted with it" {
    for name in job job job other; do
        kernwatt record --name $name --no-meter --no-counters -- true
    done
    query_db "update run set identity = (select identity from run where id = 2) || ' track ' || id where id in (1, 3)"
    kernwatt delete job
    assert_equal "$(query_db "select name from runs")" other
}

@test "deleting a log removes the energy that it gave to a run" {
    kernwatt record --name solver --no-meter --no-counters -- sleep 0.3
    write_power_log wall.csv
    kernwatt import --attach solver --scope rail --offset -1 wall.csv
    assert_equal "$(query_db "select measured_energy_j > 0 from runs where name = 'solver'")" 1
    kernwatt delete wall.csv
    assert_equal "$(query_db "select name, measured_energy_j is null from runs")" "solver|1"
    assert_no_trace wall.csv
}

@test "a sweep repeats the trial of a deleted run" {
    kernwatt sweep --host-only --param n=kept,hunter2 --repeat 1 -- true
    kernwatt delete "$(query_db "select run from parameters where value = 'hunter2'")"
    assert_equal "$(query_db "select complete from sweeps; select value from parameters")" $'0\nkept'
    assert_no_trace hunter2
    kernwatt sweep --host-only --resume --param n=kept,hunter2 --repeat 1 -- true
    assert_equal "$(query_db "select complete from sweeps; select count(*), max(run) from sweep_runs")" $'1\n2|3'
}
