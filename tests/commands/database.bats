#!/usr/bin/env bats
# The database file, its views and migrations, and behaviour that all commands share.
load common

count_schema_steps() {
    find "$SOURCE/db/schema" -name '[0-9]*.sql' | wc -l
}

@test "the views have their columns, and the file has its application id and version" {
    print_fake_table >t.csv
    kernwatt import t.csv
    energy="core_mhz, mem_mhz, time_s, power_w, power_lo_w, power_hi_w, energy_j, energy_lo_j, energy_hi_j"
    query_db "select run, name, device, command, started_at, time_s, measured_energy_j, scope, predicted_energy_j, counter_source, complete from runs;
       select run, device, gpu, kernel, launches, time_s from kernels;
       select run, gpu, kernel, start_s, time_s from launches;
       select run, gpu, kernel, counter, value from kernel_counters;
       select run, source, t_s, power_w, counters_on from power_samples;
       select device, workload_group, workload, core_mhz, mem_mhz, time_s, power_w, energy_j from measurements;
       select run, gpu, model, kind, kernel, quality, $energy from predictions;
       select run, gpu, model, kind, kernel, quality, $energy from latest_predictions;
       select model, term, value, value_lo, value_hi from coefficients;
       select model, workload, core_mhz, mem_mhz, measured_w, predicted_w from residuals;
       select run, device, benchmark, size, time_s, gflops, energy_j, gflops_per_w from benchmark_results"
    assert_equal "$(query_db "pragma application_id; pragma user_version")" "1264009556"$'\n'"$(count_schema_steps)"
    for view in $(query_db "select name from sqlite_schema where type = 'view'"); do
        grep -q "^| \`$view\`" "$SOURCE"/docs/*.md
    done
}

@test "other files and newer databases are rejected and not modified" {
    print_fake_table >t.csv
    echo "notes, which are not a database" >text.db
    sqlite3 foreign.db "create table mine (x)"
    kernwatt import --db newer.db t.csv
    sqlite3 newer.db "pragma user_version = 99"
    cksum ./*.db >before
    for case in "text.db:not a database" "foreign.db:not a kernwatt database" "newer.db:upgrade"; do
        for command in "import t.csv" "sql select(1)" train validate predict "record true"; do
            read -ra arguments <<<"$command"
            run -1 kernwatt "${arguments[0]}" --db "${case%:*}" "${arguments[@]:1}"
            assert_output_contains "${case%:*}" "${case#*:}"
        done
    done
    assert_equal "$(cksum ./*.db)" "$(cat before)"
}

assert_old_rows_migrated() {
    assert_equal "$(query_db "pragma user_version; pragma integrity_check; pragma foreign_key_check")" "$(count_schema_steps)"$'\nok'
    for view in $(sqlite3 old.db "select name from sqlite_schema where type = 'view'"); do
        columns=$(sqlite3 old.db "select group_concat(name) from pragma_table_info('$view')")
        assert_equal "$view $(query_db "attach 'old.db' as old;
            select count(*) from (select * from old.$view except select $columns from main.$view)")" "$view 0"
    done
}

@test "a database of version 7 is migrated with all its rows, and keeps a user's column" {
    zcat "$DATA/version-7.db.gz" >kernwatt.db
    query_db "alter table run add column remark; update run set remark = 'mine'; create index by_name on run (name)"
    trial_j=$(query_db "select predicted_energy_j from runs where run = 1")
    cp kernwatt.db old.db
    assert_equal "$(kernwatt sql --format csv "select count(*) as n from counter_sources where not draws_power")" $'n\n2'
    assert_sql_true "$(sqlite3 -readonly kernwatt.db ".load '$BUILD/lib/kernwatt/kernwatt'" "select count(*) from what_if(1)") > 0"
    cmp kernwatt.db old.db

    kernwatt sql --write "select 1"
    assert_sql_true "$(query_db "select predicted_energy_j from runs where run = 1") <> $trial_j"
    sqlite3 old.db "update forecast set id = 0 where id = 2; update prediction set forecast = 0 where forecast = 2"
    query_db "update forecast set id = 0 where id = 2; update prediction set forecast = 0 where forecast = 2"
    assert_old_rows_migrated
    assert_equal "$(query_db "select count(remark) from run indexed by by_name; select seq from sqlite_sequence where name = 'run'")" $'4\n4'
    assert_equal "$(query_db "select name from runs where shared_s between 0.3 and 1.5")" shared
    assert_equal "$(query_db "select count(shared_s) from runs")" 1
}

@test "a prediction with --any-device does not replace one by the device's own model" {
    kernwatt import "$DATA/h100-streams.kwcap"
    query="select r.predicted_energy_j, m.device from runs r join models m using (model)"
    kernwatt predict --model h200 --any-device
    [[ $(query_db "$query") == *H200* ]]
    kernwatt predict
    expected=$(query_db "$query")
    [[ $expected == *H100* ]]
    kernwatt predict --model h200 --any-device
    assert_equal "$(query_db "$query")" "$expected"
    assert_equal "$(query_db "select distinct quality from latest_predictions")" extrapolated
}

@test "a database of version 6 is migrated with all its rows" {
    zcat "$DATA/version-6.db.gz" | tee old.db >kernwatt.db
    kernwatt record --no-meter --no-counters -- true
    assert_old_rows_migrated
    assert_equal "$(query_db "select count(*) from sweep_runs; select count(*) from ranges")" $'2\n0'
}

@test "a database and a model of version 1 are migrated with all their rows" {
    zcat "$DATA/version-1.db.gz" >kernwatt.db
    zcat "$DATA/version-1-model.json.gz" >model.json
    query_db "create view mine as select run, origin from runs; create view names as select origin from run"
    cp kernwatt.db old.db
    assert_equal "$(kernwatt sql --format csv "select count(gb_per_j) as n from benchmark_results")" $'n\n0'
    cmp kernwatt.db old.db

    kernwatt record --no-meter --no-counters -- true
    assert_old_rows_migrated
    kernwatt predict --run 2 --model model.json
    assert_near "$(query_db "select predicted_energy_j from runs where run = 2")" \
        "$(sqlite3 old.db "select predicted_energy_j from runs where run = 2")" 0.001
}

@test "a missing view is created on open, and counter_sources says which sources draw power" {
    kernwatt import "$DATA/h100-streams.kwcap"
    kernwatt predict
    query_db "drop view counter_sources"
    cp kernwatt.db before.db
    query="select group_concat(name) as sources from counter_sources where not draws_power"
    assert_equal "$(kernwatt sql --format json "$query" | jq -r '.[0].sources')" gpm,utilisation
    assert_sql_true "$(sqlite3 -readonly kernwatt.db ".load '$BUILD/lib/kernwatt/kernwatt'" "select count(*) from what_if(1)") > 0"
    cmp kernwatt.db before.db
    kernwatt predict
    assert_equal "$(query_db "$query")" gpm,utilisation
}

@test "with no GPU, a program's time is still recorded on request" {
    CUDA_VISIBLE_DEVICES='' run -3 kernwatt record --no-meter --no-counters -- sh -c 'sleep 0.2; exit 3'
    assert_equal "$(query_db "select time_s >= 0.2, device <> '', measured_energy_j is null, exit_status from runs")" "1|1|1|3"
}

@test "commands that only read create no database" {
    for command in "sql select(1)" train validate predict; do
        read -ra arguments <<<"$command"
        run -1 kernwatt "${arguments[@]}"
        assert_output_contains "no database kernwatt.db"
    done
    [ ! -e kernwatt.db ]
}

@test "each format keeps types, and users' text stays text" {
    print_fake_table >t.csv
    kernwatt import t.csv
    query="select -2 as i, 0.5 as r, null as n, '=1+1' as f, 'a,\"b\"' || char(10, 27) || '[2J' as t"
    assert_equal "$(kernwatt sql --format csv "$query")" $'i,r,n,f,t\n-2,0.5,,\'=1+1,"a,""b""\n\e[2J"'
    assert_equal "$(kernwatt sql --format json "$query" | jq -c .)" '[{"i":-2,"r":0.5,"n":null,"f":"=1+1","t":"a,\"b\"\n\u001b[2J"}]'
    assert_equal "$(kernwatt sql "$query")" $' i    r  n  f     t\n-2  0.5     =1+1  a,"b"\\x0a\\x1b[2J'
    assert_equal "$(kernwatt sql --format json "select 1 where 0")" "[]"
}

@test "output never replaces a database, and a failed command does not modify its output file" {
    print_fake_table >t.csv
    kernwatt import t.csv
    run -1 kernwatt train -o kernwatt.db
    run -1 kernwatt sql --output ./kernwatt.db "select 1"
    assert_output_contains "is a database"
    echo original >out
    run -1 kernwatt sql --output out "select nonsense"
    assert_equal "$(cat out) $(query_db "select count(*) from runs")" "original 1"
    run -1 sh -c 'kernwatt sql "select 1" >/dev/full'
    assert_output_contains "cannot write"
}

@test "several writers share a new database" {
    for i in 1 2 3 4 5 6; do
        print_fake_table | sed "s/micro/g$i/" >$i.csv
        kernwatt import $i.csv &
        pids+=($!)
    done
    wait "${pids[@]}"
    assert_equal "$(query_db "select count(*) from measurements; pragma integrity_check")" $'72\nok'
}

@test "wrong usage exits 2, and help exits 0" {
    for command in "" frobnicate "train --frobnicate" "train extra" "train --method magic" "train --features magic" \
        record "record --delay -1 true" "record --delay soon true" import sql "doctor --format xml" \
        "predict --by colour" "predict --run 1 true" "calibrate --quick"; do
        read -ra arguments <<<"$command"
        run -2 kernwatt "${arguments[@]}" </dev/null
    done
    for command in $(kernwatt --help | sed -n 's/^  \([a-z]*\) .*/\1/p'); do
        run -0 kernwatt "$command" --help
        assert_output_contains --db "kernwatt $command"
        while read -r option; do
            grep -q -e "$option" "$SOURCE"/docs/*.md
        done < <(grep -oE -e '--[a-z-]+' <<<"$output")
    done
}

@test "with no GPU, the commands that need one report the cause" {
    kernwatt doctor --format csv | grep -q ',device,no,' || skip "this machine has a GPU"
    for command in calibrate "record true" "predict true"; do
        read -ra arguments <<<"$command"
        run -1 kernwatt "${arguments[@]}"
        assert_output_contains GPU install
    done
}
