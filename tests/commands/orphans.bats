#!/usr/bin/env bats
# Recovery of captures that were not stored, by the next command that writes.
# shellcheck disable=SC2016 # the programs' shells expand these
load common
load faults

# Leaves a complete capture, by killing its recorder when it starts to store it.
create_orphan() {
    [ -e kernwatt.db ] || { print_fake_table >t.csv && kernwatt import t.csv; }
    run -137 run_with_fault FAULT="kernwatt kill-in-load 1" kernwatt record --name lost -- fake-program 0.1 k,100,1e8,0
    assert_equal "$(count_captures)" 1
}

@test "commands that write store an orphan before their own work, and readers do not" {
    print_fake_table | sed s/micro/other/ >other.csv
    write_fake_model
    for command in "record --name mine true" "import other.csv" "sql --write select(1)" train \
        "predict --model fake.json" "merge model.db" "sweep --param n=1 -- echo {n}"; do
        rm -f kernwatt.db
        create_orphan
        kernwatt sql "select 1"
        assert_equal "$(count_captures)" 1
        read -ra arguments <<<"$command"
        run -0 kernwatt "${arguments[@]}"
        assert_output_contains "it is now run 2"
        assert_equal "$(count_captures) $(query_db "select name, complete, launches from runs join kernels using (run) where run = 2")" "0 lost|1|1000"
    done
}

@test "a capture is not recovered while its recorder or its program is running" {
    print_fake_table >t.csv
    kernwatt record -- sh -c 'fake-program 600 k,50000,1e8,0 & echo $! >pid; wait' 3>&- &
    recorder=$!
    wait_until 120 compgen -G 'kernwatt.db-capture-*/tracer-*'
    kernwatt import t.csv
    sleep 1
    kill -KILL $recorder
    run -1 kernwatt import kernwatt.db-capture-*
    assert_output_contains "still being recorded"
    kernwatt record --db kernwatt.db --no-counters -- true
    assert_equal "$(count_captures) $(query_db "select count(*) from runs")" "1 2"
    kill -KILL "$(cat pid)"
    rm pid
    wait_until 120 recover_all_captures
    assert_equal "$(query_db "select complete, launches > 0 from runs join kernels using (run) where run = 3")" "0|1"
}

teardown() {
    [ ! -e pid ] || kill -KILL "$(cat pid)"
}

@test "commands that race for orphans store each once" {
    create_orphan
    for _ in 1 2 3 4 5 6; do
        kernwatt sql --write "select 1" 2>>stderr.log &
        pids+=($!)
    done
    wait "${pids[@]}"
    assert_equal "$(count_captures) $(query_db "select count(*) from runs") $(grep -c 'is now run' stderr.log)" "0 2 1"
}

@test "an orphan can be imported, into this database or another" {
    create_orphan
    kernwatt import --db other.db kernwatt.db-capture-*
    assert_equal "$(count_captures) $(sqlite3 other.db "select name from runs")" "1 lost"
    kernwatt import kernwatt.db-capture-*
    assert_equal "$(count_captures) $(query_db "select count(*) from runs")" "0 2"
}

@test "a damaged orphan, or one that repeatedly crashes kernwatt, is reported once and kept" {
    create_orphan
    printf '\x09\0\0\0\x01\0\0\0x' >>"$(echo kernwatt.db-capture-*/sampler-*)"
    run -0 kernwatt sql --write "select 1"
    assert_output_contains damaged "recovery is disabled" kernwatt.db-capture-
    assert_equal "$(kernwatt sql --write --format csv "select 1 as n" 2>&1) $(count_captures)" $'n\n1 1'

    rm -r kernwatt.db-capture-*
    create_orphan
    for _ in 1 2 3; do
        run -137 run_with_fault FAULT="kernwatt kill-in-load 1" kernwatt sql --write "select 1"
    done
    run -0 run_with_fault FAULT="kernwatt kill-in-load 1" kernwatt sql --write "select 1"
    assert_output_contains "terminated 3 times"
    kernwatt import kernwatt.db-capture-*
    assert_equal "$(query_db "select name from runs where run = 2")" lost
}

@test "other directories and symbolic links are not treated as orphans" {
    create_orphan
    mv kernwatt.db-capture-* elsewhere
    ln -s elsewhere kernwatt.db-capture-linked
    cp -r elsewhere kernwatt.db-capture-of-mine
    mkdir kernwatt.db-capture-papers && touch kernwatt.db-capture-papers/notes
    before=$(find . | sort)
    kernwatt sql --write "select 1"
    assert_equal "$(find . | sort) $(query_db "select count(*) from runs")" "$before 1"
}

@test "Ctrl-C during the load reports that the capture is kept" {
    kernwatt record -- true
    run -130 run_with_fault FAULT="kernwatt interrupt-in-load 3" kernwatt record -- fake-program 0.1 k,100,1e8,0
    assert_output_contains "capture is kept"
    recover_all_captures
    assert_equal "$(query_db "select complete from runs where run = 2")" 1
}

@test "the capture directory is kept if --capture cannot be written" {
    run -1 kernwatt record --capture /dev/full -- fake-program 0.1 k,100,1e8,0
    assert_output_contains "run is stored" kernwatt.db-capture-
    kernwatt record -- true
    assert_equal "$(count_captures) $(query_db "select count(*) from runs")" "1 2"
}
