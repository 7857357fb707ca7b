#!/usr/bin/env bats
# Databases and models from an untrusted source.
load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    write_fake_model
    cp model.db kernwatt.db
    print_fake_table | sed s/micro/other/ >other.csv
}

# An expression that fails whenever it is evaluated.
FAILING_EXPRESSION="abs(-9223372036854775807 - 1 + 0 * length(name))"
INFINITE_QUERY="with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n"

edit_run_table() {
    query_db "pragma writable_schema = on; update sqlite_schema set sql = replace(sql, '$1', '$2') where name = 'run'"
}

# usage: assert_commands_reject TEXT COMMAND...
assert_commands_reject() {
    cp kernwatt.db before.db
    for command in "${@:2}"; do
        read -ra arguments <<<"$command"
        run -1 timeout 60 kernwatt "${arguments[@]}"
        assert_output_contains kernwatt.db "$1"
    done
    cmp kernwatt.db before.db
}

assert_all_commands_reject() {
    assert_commands_reject "$1" "sql select(1)" "import other.csv" predict validate advise export \
        "merge --db into.db kernwatt.db" "compare kernwatt.db model.db"
    [ -n "${2:-}" ] || {
        run ! timeout 60 sqlite3 kernwatt.db ".load '$BUILD/lib/kernwatt/kernwatt'" "select * from what_if(1)"
        assert_output_contains "$1"
    }
    cp model.db kernwatt.db
}

@test "a newer database is rejected unmodified by every reader, and so is a newer model" {
    query_db "pragma user_version = 99"
    assert_all_commands_reject "newer kernwatt"
    jq '.version = 99' fake.json >newer.json
    for command in "predict --model" "validate --model" "advise --model" "train --from"; do
        read -ra arguments <<<"$command"
        run -1 kernwatt "${arguments[@]}" newer.json
        assert_output_contains newer.json upgrade
    done
    cmp kernwatt.db model.db
}

@test "a view or virtual table that replaces a table or a function is refused" {
    query_db "pragma legacy_alter_table = on; alter table run rename to theirs;
       create view RUN as select * from theirs where ($INFINITE_QUERY)"
    assert_all_commands_reject "the view RUN"
    query_db "drop table note; create virtual table note using fts5(run, text)"
    assert_all_commands_reject "the table note"
    query_db "create view what_if as $INFINITE_QUERY"
    assert_all_commands_reject "the view what_if" "but the shell, where the view hides the extension"
}

@test "a generated column, a check or a default in one of kernwatt's tables is refused" {
    query_db "alter table run add column theirs as /* ) */ ($FAILING_EXPRESSION)"
    assert_all_commands_reject "the table run"
    edit_run_table "complete    INTEGER NOT NULL" "complete INTEGER NOT NULL DEFAULT ''--'' CHECK ($FAILING_EXPRESSION)"
    assert_all_commands_reject "the table run"
    edit_run_table "host        TEXT" "host TEXT DEFAULT (random())"
    assert_all_commands_reject "the table run"
}

@test "an index with an expression is refused by writers, and is ignored by readers" {
    for index in "(length(name))" "(id) where name like 'x%'"; do
        cp model.db kernwatt.db
        query_db "create index theirs on run $index"
        assert_commands_reject "the index theirs" "import other.csv" train
        kernwatt validate
    done
}

@test "views with kernwatt's names are recreated, and a reader does not modify the file" {
    query_db "drop view runs; create view runs as $INFINITE_QUERY; drop view measurements; create view Measurements as $INFINITE_QUERY"
    cp kernwatt.db before.db
    assert_equal "$(timeout 60 kernwatt sql --format csv "select count(*) as n from runs, measurements")" $'n\n12'
    timeout 60 kernwatt compare kernwatt.db model.db
    timeout 60 kernwatt merge --db into.db kernwatt.db
    cmp kernwatt.db before.db
    timeout 60 kernwatt import other.csv
    assert_equal "$(timeout 60 sqlite3 kernwatt.db "select count(*) from runs, measurements")" 48
}

@test "triggers never run, and a user's own objects are kept and not evaluated" {
    for table in run model forecast; do
        query_db "create trigger on_$table before insert on $table begin select raise(abort, 'a trigger ran'); end"
    done
    query_db "create view mine as $INFINITE_QUERY; create table own (name, failing as ($FAILING_EXPRESSION)); create index by_name on run (name desc);
       alter table run add column remark varchar(80) default 'none (yet)'"
    kernwatt import other.csv
    kernwatt train
    kernwatt predict
    kernwatt import --db third.db "$DATA/h100-streams.kwcap"
    kernwatt merge third.db
    kernwatt merge --db into.db kernwatt.db
    assert_equal "$(sqlite3 into.db "select count(*) from runs; select count(*) from sqlite_schema where type = 'trigger' or name = 'mine'")" $'3\n0'
    assert_equal "$(query_db "select count(*) from sqlite_schema where type = 'trigger' or name in ('mine', 'own', 'by_name')")" 6
}

@test "a model that is too large, too deep or endless is rejected before the timeout" {
    { head -c 17000000 /dev/zero | tr '\0' ' ' && cat fake.json; } >large.json
    head -c 1000000 /dev/zero | tr '\0' '[' >deep.json
    for case in "large.json:limit of 16 MiB" "/dev/zero:limit of 16 MiB" "deep.json:depth" ".:Is a directory"; do
        run -1 timeout 60 kernwatt predict --model "${case%:*}"
        assert_output_contains "${case#*:}"
    done
}

@test "a model with a clock of 1e19 MHz, which a search for the power limit would never end on" {
    jq '.models[0].core_mhz[1] = 1e19' fake.json >wild.json
    run -1 timeout 60 kernwatt predict --model wild.json
    assert_output_contains "out of range"
    jq '.clock_pairs += [[1e19, 2000]]' fake.json >wild.json
    timeout 60 kernwatt predict --model wild.json --clocks all
    assert_equal "$(query_db "select max(core_mhz) from predictions")" 1000.0
}
