#!/usr/bin/env bats
# sql: the sources of its statements, and the guards on writing.
load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    print_fake_table >t.csv
    kernwatt import t.csv
}

@test "a query comes from an argument, a UTF-8 or UTF-16 file, or standard input" {
    printf '%s\r\n' "-- Größe" "select count(*) as n" "from measurements; -- done" >plain.sql
    printf '\xef\xbb\xbf' | cat - plain.sql >bom.sql
    { printf '\xff\xfe' && iconv -f utf-8 -t utf-16le plain.sql; } >utf16.sql
    for file in plain.sql bom.sql utf16.sql; do
        assert_equal "$(kernwatt sql --format csv --file $file)" $'n\n12'
        assert_equal "$(kernwatt sql --format csv <$file)" $'n\n12'
        assert_equal "$(kernwatt sql --format csv - <$file)" $'n\n12'
    done
    assert_equal "$(kernwatt sql --format csv "select 1 as a; select 2 as b")" $'a\n1\n\nb\n2'
}

@test "a query that cannot be read is rejected with the cause" {
    run -1 kernwatt sql --file missing.sql
    assert_output_contains missing.sql "No such file"
    run -1 kernwatt sql --file kernwatt.db
    assert_output_contains "not UTF-8"
    run -1 kernwatt sql --file /dev/zero
    assert_output_contains "over 16 MiB"
    run -2 kernwatt sql t.csv
    assert_output_contains --file
    run -2 kernwatt sql --file t.csv "select 1"
    run -2 kernwatt sql select 1
    run -2 kernwatt sql </dev/null
    assert_output_contains empty
}

@test "without --write, a script with a non-query statement is rejected before any statement runs" {
    cp kernwatt.db before
    for statement in "delete from observation_count" "delete from gap returning 1" "vacuum into 'copy.db'" \
        "attach 'new.db' as x" "pragma user_version = 5" "pragma journal_mode = wal" \
        "pragma query_only = off; delete from observation_count" "select 'ran'; drop view runs"; do
        run -1 kernwatt sql "$statement"
        assert_equal "$output" "kernwatt: sql only reads: write a SELECT, or pass --write to allow changes"
    done
    run -1 kernwatt sql "select nothing_here from runs"
    assert_output_contains "no such column"
    cmp kernwatt.db before
    assert_equal "$(ls)" $'before\nkernwatt.db\nt.csv'
}

@test "with --write, the statements are atomic" {
    kernwatt train --method nnls
    assert_equal "$(kernwatt sql --write --format csv "create table user_table as select * from what_if(1, 800);
        update run set name = 'new'; select count(*) as n from user_table")" $'n\n12'
    for ending in "select nonsense" "insert into run (id) values (1)" "delete from run" "commit; select 1"; do
        run -1 kernwatt sql --write "drop table user_table; $ending"
    done
    assert_output_contains "one transaction"
    assert_equal "$(query_db "select name, (select count(*) from user_table) from runs")" "new|12"
}

@test "a database's triggers never run, and its views load no library" {
    query_db "create trigger stored_trigger after update on run begin delete from observation_count; end;
       create view loader as select load_extension('$BUILD/lib/kernwatt/kernwatt')"
    kernwatt sql --write "update run set name = 'new'"
    assert_equal "$(query_db "select count(*) from kernel_counters")" 24
    run -1 kernwatt sql "select * from loader"
    assert_output_contains "unsafe use"
}
