#!/usr/bin/env bats
# what_if(), built into kernwatt sql and as an extension of other programs.
load common

EXTENSION=$BUILD/lib/kernwatt/kernwatt
SHARED_COLUMNS="run, gpu, model, kind, kernel, quality, launches, core_mhz, mem_mhz, time_s, power_w,
    power_lo_w, power_hi_w, energy_j, energy_lo_j, energy_hi_j, scope"

# Run 1 is a table, run 2 has no counters, and run 3 is ResNet-50 on an H100.
setup_file() {
    kernwatt import --db "$BATS_FILE_TMPDIR/start.db" "$EXAMPLES/h100-calibration.csv" \
        "$DATA/h100-resnet-metered.kwcap" "$EXAMPLES/h100-resnet.kwcap"
}

setup() {
    cd "$BATS_TEST_TMPDIR" && cp "$BATS_FILE_TMPDIR/start.db" kernwatt.db
}

# Prints the result of query $1 from the sqlite3 shell, and asserts that kernwatt sql matches it.
query_what_if() {
    local result
    result=$(sqlite3 -csv kernwatt.db ".load '$EXTENSION'" "$1" | tr -d '\r')
    assert_equal "$(kernwatt sql --format json "$1" | jq -r '.[] | map(tostring) | join(",")')" "$result" >&2 && echo "$result"
}

# usage: assert_matches_predict ARGUMENTS_OF_WHAT_IF OPTION_OF_PREDICT...
assert_matches_predict() {
    query_db "delete from prediction; delete from forecast"
    kernwatt predict "${@:2}" >/dev/null
    local stored="select $SHARED_COLUMNS from predictions" computed="select $SHARED_COLUMNS from what_if($1)" row_count
    row_count=$(query_db "select count(energy_j) from predictions")
    ((row_count > 0))
    assert_equal "$1: $(query_what_if "select (select count(*) from ($stored except $computed)) as lost,
        (select count(*) from ($computed except $stored)) as added, (select count(energy_j) from what_if($1)) as n")" "$1: 0,0,$row_count"
}

@test "every value is bit-identical to predict's" {
    assert_matches_predict 3 --run 3
    assert_matches_predict "'resnet', 1200" --run resnet --clocks 1200
    assert_matches_predict "3, '1410', 1593" --run 3 --clocks 1410,1593
    assert_matches_predict "3, null, null, 350" --run 3 --power-limit 350
    assert_matches_predict "3, 1700, null, 300" --run 3 --clocks 1700 --power-limit 300
    assert_matches_predict "3, 'all'" --run 3 --clocks all --format csv
    assert_matches_predict 1 --run 1
    assert_matches_predict "1, null, null, 400" --run 1 --power-limit 400
}

@test "by_model accepts NULL, a stored name, a bundled name or a file's contents" {
    kernwatt train --method ridge -o first.json
    first=$(query_db "select model from models")
    kernwatt train --method nnls
    assert_matches_predict "3, 1500" --run 3 --clocks 1500
    assert_matches_predict "3, 1500, null, null, '$first'" --run 3 --clocks 1500 --model first.json
    assert_matches_predict "3, null, null, null, (select document from models where model = '$first')" --run 3 --model first.json
    assert_matches_predict "3, null, null, null, 'h100'" --run 3 --model "$SOURCE/models/bundled/h100.json"
    assert_matches_predict "3, null, null, null, 'h200', 1" --run 3 --model "$SOURCE/models/bundled/h200.json" --any-device
    assert_equal "$(sqlite3 kernwatt.db ".load '$EXTENSION'" \
        "select distinct model from what_if(3) where by_model = readfile('first.json')")" "$first"
    assert_equal "$(query_what_if "select count(distinct w.model), count(*) from models m, what_if w where by_model = m.model and run = 3")" 3,81
}

@test "without of_run, it returns the rows of each run that can be predicted" {
    print_fake_table >t.csv
    kernwatt import t.csv
    assert_equal "$(query_what_if "select run, count(*) from what_if group by 1")" $'1,105\n3,27'
    kernwatt train --device "Fake GPU" --method nnls
    assert_equal "$(query_what_if "select run, count(*) from what_if(null, 900) group by 1")" $'1,105\n3,27\n4,12'
    assert_equal "$(query_what_if "select distinct run from what_if where by_model = 'h100'")" $'1\n3'
    assert_equal "$(query_what_if "select count(*) from what_if where run in (2, 99)")" 0
    assert_near "$(query_what_if "select cast(1e3 * power_w as int) from what_if(4) where kernel = 'w5-7'")" 320e3 0.1
}

@test "joins and filters match those on a materialized table" {
    table="with t as materialized (select *, at_core_mhz from what_if where at_core_mhz in (900, 1200))"
    for rest in "join kernels using (run, gpu, kernel) where at_core_mhz = 1200" \
        "join measurements m on kernel = m.workload where at_core_mhz in (900, 1200)" \
        "where at_core_mhz = 900 and kernel is null" \
        "where at_core_mhz = 900 and kernel = 'FFT_fp32' collate nocase" \
        "where at_core_mhz = 900 and run = '3'" \
        "where at_core_mhz = 900 and (kernel = 'fft_fp32' or run = 1)" \
        "where (at_core_mhz = 900 and run = 3) or (at_core_mhz = 1200 and kernel = 'fft_fp32')"; do
        select="select count(*), cast(1e6 * sum(w.energy_j) as int) from"
        expected=$(query_what_if "$table $select t w $rest")
        ((${expected%,*} > 0))
        assert_equal "$rest: $(query_what_if "$select what_if w $rest")" "$rest: $expected"
    done
    assert_equal "$(query_what_if "select count(*), count(w.energy_j) from kernels k left join what_if w using (run, gpu, kernel)")" \
        "$(query_db "select count(*) || ',' || sum(run = 3) from kernels")"
    assert_equal "$(query_what_if "select sum((select count(*) from what_if(k.run, 1000) w where w.kernel = k.kernel)) from kernels k where run = 3")" \
        "$(query_db "select count(*) from kernels where run = 3")"
}

@test "invalid arguments give an error that names the cause" {
    for case in "2|no counters" "9|no run 9" "3, 1.4|core clock" "3, 'fast'|not fast" "3, 'all', 1593|memory clock" \
        "3, 50000|50000 MHz" "null, 50000|50000 MHz" \
        "3, 900, 0|memory clock" "3, 900, null, -5|power limit" "null, 900, null, null, 'z80'|no model z80" \
        "3, 900, null, null, ''|empty" "3, 900, null, null, '{}'|not a kernwatt model" "3, 900, null, null, 'h200'|any_device"; do
        run -1 --separate-stderr kernwatt sql --format csv "select * from what_if(${case%|*})"
        assert_equal "$output" ""
        # shellcheck disable=SC2154 # run sets stderr
        output=$stderr assert_output_contains "what_if: " "${case#*|}"
    done
    run -1 sqlite3 other.db ".load '$EXTENSION'" "select * from what_if"
    assert_output_contains "not a kernwatt database"
    query_db "pragma user_version = 99"
    run -1 sqlite3 kernwatt.db ".load '$EXTENSION'" "select * from what_if"
    assert_output_contains "newer kernwatt"
}

@test "a database's views and triggers cannot call it, and the user's temporary ones can" {
    query_db "create view stored_view as select * from what_if(3)"
    run -1 kernwatt sql "select * from stored_view"
    assert_output_contains "unsafe use"
    run -1 sqlite3 kernwatt.db ".load '$EXTENSION'" "select * from stored_view"
    assert_output_contains "unsafe use"
    assert_equal "$(sqlite3 -readonly kernwatt.db ".load '$EXTENSION'" "create temp view temp_view as select * from what_if(3)" \
        "select count(*) from temp_view")" 27
}

@test "in Python, it sees changes while another query is open, and works from several threads" {
    for python in python3 /usr/bin/python3 ""; do
        [ "$python" ] || skip "no Python whose sqlite3 loads extensions"
        "$python" -c "import sqlite3; sqlite3.Connection.load_extension" 2>/dev/null && break
    done
    "$python" - "$EXTENSION" <<'END'
import sqlite3, sys
from concurrent.futures import ThreadPoolExecutor

def open_database():
    db = sqlite3.connect("kernwatt.db")
    db.enable_load_extension(True)
    db.load_extension(sys.argv[1])
    return db

def query_energy_j(db, mhz=1200):
    return db.execute("select sum(energy_j) from what_if(3, ?)", (mhz,)).fetchone()[0]

db = open_database()
clocks = range(900, 1900, 50)
with ThreadPoolExecutor(4) as pool:
    assert list(pool.map(lambda mhz: query_energy_j(open_database(), mhz), clocks)) == [query_energy_j(db, mhz) for mhz in clocks]

before = query_energy_j(db)
unfinished = db.execute("select energy_j from what_if(3, 1200)")
first = unfinished.fetchone()[0]
db.execute("update part_count set value = value / 2")
assert query_energy_j(db) < 0.9 * before
assert abs(first + sum(j for j, in unfinished) - before) < 1e-6
db.close()
END
}

@test "the manual's queries run, and each returns a row" {
    kernwatt import "$DATA/h100-graph.kwcap"
    kernwatt import --device CPU "$DATA/formats/hpl.txt"
    query_db "update benchmark_result set energy_j = 1000 * time_s, scope = 'machine'"
    kernwatt import "$DATA/h200-steps.kwcap"
    kernwatt predict >/dev/null
    kernwatt train --device "NVIDIA H100 80GB HBM3" >/dev/null
    kernwatt predict --run 3 >/dev/null
    awk '/```/ { on = 0 } on { print >(n ".sql") } /^    ```sql/ { on = ++n }' "$SOURCE/docs/sql.md"
    queries=(./*.sql)
    ((${#queries[@]} >= 15))
    for query in "${queries[@]}"; do
        cat "$query"
        kernwatt sql --format json --file "$query" | jq -e 'length > 0 and (.[0] | all(. != null))'
        sqlite3 kernwatt.db ".load '$EXTENSION'" ".read $query" | grep -q .
    done
}
