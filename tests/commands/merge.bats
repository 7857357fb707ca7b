#!/usr/bin/env bats
# Merging databases.
load common

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    export KERNWATT_SYSFS=/dev/null
    zcat "$DATA/version-1.db.gz" >old.db
    sqlite3 old.db "update run set identity = 'old ' || identity"
    kernwatt import --db gpu.db "$EXAMPLES/h100-calibration.csv" "$EXAMPLES/h100-resnet.kwcap"
    kernwatt train --db gpu.db --method nnls
    kernwatt predict --db gpu.db
    sqlite3 gpu.db "insert into gap select max(id), 1, 0.5, 'lost' from card; insert into note values (1, 'a'), (1, 'a')"
    kernwatt import --db tools.db "$DATA"/formats/{ncu-long.csv,nvprof-trace.csv,dcgmi.txt,hpl.txt}
    for i in 1 2; do
        kernwatt sweep --db host.db --host-only --restart --param n=1,2 --repeat 2 -- true
    done
    kernwatt record --db host.db --name solver --meter-command 'while echo 50; do sleep 0.02; done' \
        --no-counters -- sleep 0.5
    { echo time,watts && for i in $(seq 0 999); do echo "$((i / 10)).$((i % 10)),30"; done; } >wall.csv
    kernwatt import --db host.db --attach solver --scope rail --offset -1 wall.csv
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    cp "$BATS_FILE_TMPDIR"/*.{db,csv} .
}

list_tables() {
    sqlite3 "$1" "select name from sqlite_schema where type = 'table' and name not like 'sqlite%'"
}

# usage: hash_view VIEW DATABASE... Prints a checksum of the rows, without the id columns.
hash_view() {
    columns=$(query_db "select group_concat(name) from pragma_table_info('$1')
                 where name not in ('run', 'log', 'launch', 'forecast', 'sweep')")
    for db in "${@:2}"; do
        kernwatt sql --db "$db" --format csv "select ${columns:-1} from $1" | tail -n +2
    done | sort | cksum
}

@test "every view has the rows of all inputs, and the inputs are unchanged" {
    cksum ./*.db >before
    kernwatt merge gpu.db tools.db host.db old.db
    assert_equal "$(cksum ./{gpu,host,old,tools}.db)" "$(cat before)"
    assert_equal "$(query_db "pragma integrity_check; pragma foreign_key_check")" ok
    for view in $(query_db "select name from sqlite_schema where type = 'view' and name not in ('latest_predictions', 'counter_sources')"); do
        assert_equal "$view $(hash_view "$view" kernwatt.db)" "$view $(hash_view "$view" gpu.db tools.db host.db old.db)"
    done
}

@test "every table is merged" {
    # A table that no command above fills gets a row here, whose references are to rows numbered 1.
    kernwatt merge --db full.db gpu.db tools.db host.db
    for table in $(list_tables full.db); do
        row=$(sqlite3 full.db "select group_concat(1) from pragma_table_info('$table')")
        sqlite3 full.db "pragma ignore_check_constraints = 1;
            insert into $table select $row where not exists (select 1 from $table)"
    done
    kernwatt merge full.db
    for table in $(list_tables full.db); do
        assert_equal "$table $(query_db "select count(*) from $table")" "$table $(sqlite3 full.db "select count(*) from $table")"
    done
}

@test "repeating or reordering a merge gives the same database" {
    kernwatt merge gpu.db tools.db host.db old.db
    query_db .dump >first
    run -0 kernwatt merge ./*.db gpu.db
    assert_output_contains "new runs: 0"
    [[ $output != *versions* ]]
    query_db .dump | cmp - first
    cp kernwatt.db copy
    rm kernwatt.db
    kernwatt merge old.db host.db tools.db gpu.db gpu.db
    kernwatt merge copy
    query_db .dump | cmp - first
}

@test "a database that grew since it was merged brings only what is new, in either order" {
    cp host.db early.db
    kernwatt import --db host.db --device X wall.csv
    sed s/,30/,20/ wall.csv >cpu.csv
    kernwatt import --db host.db --attach solver --scope package --offset -1 cpu.csv
    env -C "$BATS_FILE_TMPDIR" kernwatt sweep --db "$PWD/host.db" --host-only --resume --param n=1,2 --repeat 3 -- true
    kernwatt merge early.db
    run -0 kernwatt merge host.db
    assert_output_contains "new runs: 3" "other versions of rows of the table card"
    kernwatt merge --db other.db host.db
    kernwatt merge --db other.db early.db
    for view in runs sweeps sweep_runs parameters attachments power_samples log_sources; do
        assert_equal "$view $(hash_view $view kernwatt.db) $(hash_view $view other.db)" "$view $(hash_view $view host.db) $(hash_view $view host.db)"
    done
}

@test "a merged run can be predicted again, and a log or sweep is still recognised" {
    kernwatt merge tools.db host.db
    kernwatt merge gpu.db
    assert_equal "$(kernwatt predict --format csv | cut -d, -f2-)" "$(kernwatt predict --db gpu.db --format csv | cut -d, -f2-)"
    run -0 kernwatt import wall.csv
    assert_output_contains "already stored"
    run -0 kernwatt compare sweep:2
}

@test "one bad input merges nothing" {
    echo "notes, which are not a database" >text.db
    sqlite3 foreign.db "create table mine (x)"
    cp tools.db newer.db
    sqlite3 newer.db "pragma user_version = 99"
    cp gpu.db orphan.db
    sqlite3 orphan.db "delete from shape where id = 1"
    head -c "$(($(wc -c <gpu.db) / 2))" gpu.db >cut.db
    kernwatt merge host.db
    query_db .dump >before
    for case in "text.db:not a database" "foreign.db:not a kernwatt" newer.db:upgrade orphan.db:damaged \
        cut.db:restore "absent.db:not a file" ".:not a file"; do
        run -1 kernwatt merge tools.db "${case%:*}" old.db
        assert_output_contains "${case%:*}" "${case#*:}" "Nothing was merged"
    done
    query_db .dump | cmp - before
    run -2 kernwatt merge
}

@test "a user's own table is named, and jobs are totalled" {
    sqlite3 tools.db "create table mine (x)"
    run -0 kernwatt merge tools.db
    assert_output_contains "table mine"
    query_db "insert into job_run (run, job) select min(id), '7' from run"
    assert_equal "$(kernwatt merge --format json gpu.db | jq -r '.[].job')" 7
}

@test "launches keep their shapes and order across gaps in their ids, and a user's index" {
    kernwatt merge tools.db
    sqlite3 gpu.db "delete from launch where id % 1000 in (1, 5, 6) or shape = 2; delete from shape where id = 2;
        update slice set shape = null where shape = 2;
        create index by_duration on launch (time_ns desc, shape, start_ns, stream)"
    kernwatt merge gpu.db
    query="select l.id - c.first_launch, l.start_ns, l.time_ns, s.grid, a.name from launch l
        join shape s on s.id = l.shape join activity a on a.id = s.activity join card c on c.id = a.card
        where c.run = (select id from run where origin = 'capture') order by l.id"
    sqlite3 gpu.db "$query" >expected
    [ "$(wc -l <expected)" -gt 10000 ]
    query_db "$query" | cmp - expected
}
