#!/usr/bin/env bats
# export: Perfetto traces, and tables that round-trip through import.
# shellcheck disable=SC2016 # jq expands these
load common
load report

query_events() {
    jq -cr ".traceEvents | $1" trace.json
}

# Prints every column that training reads, at full precision.
dump_observations() {
    sqlite3 "$1" "
        select quote(device), quote(workload_group), quote(workload), quote(core_mhz), quote(mem_mhz),
            quote(time_s), quote(power_w), quote(temperature_c), capped, quote(busy),
            iif(counted, counter_source || quote(power_limit_w), ''), iif(power_w, scope, ''),
            (select group_concat(name || '=' || quote(value)) from (select name, value from observation_count
             join counter n on n.id = counter where observation = o.id order by name))
        from observation o join card c on c.id = o.card order by o.id"
}

assert_round_trip() {
    kernwatt export -o out.csv
    kernwatt import --db back.db out.csv
    [ -n "$(dump_observations kernwatt.db)" ]
    diff <(dump_observations kernwatt.db) <(dump_observations back.db)
}

assert_same_fit() {
    for db in kernwatt back; do
        kernwatt train --db $db.db --format json |
            jq -c '.[] | [.counter_source, .scope, .term, (.value * 1e4 | round)]' >$db.fit
    done
    [ -s kernwatt.fit ]
    diff kernwatt.fit back.fit
}

@test "a trace has each launch on its stream, and predicted power that integrates to the predicted energy" {
    kernwatt import "$DATA/h100-streams.kwcap"
    kernwatt export -o trace.json
    assert_equal "$(query_events '(map(select(.name == "thread_name") | {"\(.tid)": .args.name}) | add) as $names |
        map(select(.cat == "kernel") | $names["\(.tid)"]) | group_by(.)[] | "\(.[0])|\(length)"')" \
        "$(query_db "select 'stream ' || stream, count(*) from launches group by 1")"
    assert_near "$(query_events 'map(.dur) | add') / 1e6" "$(query_db "select sum(time_s) from launches")" 0.1
    assert_equal "$(query_events 'map(.args.full_name // empty) | unique[]')" "$(query_db "select kernel from kernels order by 1")"
    kernwatt predict >/dev/null
    assert_near "$(query_events 'map(select(.name | startswith("predicted power (board)")).args.W) | add / length')" \
        "$(query_db "select predicted_energy_j / time_s from runs")" 0.1
}

@test "aggregated launch totals of a long run get predicted power" {
    use_fake_gpu
    write_fake_model
    kernwatt predict --model fake.json --detail 0.4 -- fake-program 2 a,130,1e8,0 b,370,0,5e8 >/dev/null
    assert_sql_true "$(query_db "select count(*) from launch_totals") > 0"
    kernwatt export -o trace.json
    assert_near "$(query_events 'map(select(.name | startswith("predicted power (board)")).args.W) | add / length')" \
        "$(query_db "select predicted_energy_j / time_s from runs")" 1
}

@test "overlapping launches get separate tracks, and times are in microseconds" {
    create_small_run '(1, -500, 1500, 7)' '(2, 999, 1000001, 7)' '(1, 1000, 5, 7)' '(1, 1000, 5, 8)'
    kernwatt export --as trace >trace.json
    assert_equal "$(query_events 'map(select(.ph == "X") | [.name, .tid, (.ts, .dur | . * 1000 | floor), .args.grid])')" \
        '[["k1",3,0,1000,"2x1x1"],["k2",4,999,1000001,"2x1x1"],["k1",3,1000,5,"2x1x1"],["k1",5,1000,5,"2x1x1"]]'
    assert_equal "$(query_events 'map(select(.ph == "M").args.name)')" \
        '["Power","Card GPU-0","stream 7","stream 7, overlapping","stream 8"]'
    assert_equal "$(query_events 'map(select(.ph == "C") | [.name, .ts, .args.W])')" \
        '[["measured power (board) of GPU-0",0,100],["measured power (board) of GPU-0",500000,300]]'
}

@test "power read with counters on has a distinct series name" {
    create_small_run '(1, 0, 500, 7)'
    query_db "update card set counter_source = 'pm-sampling'"
    run -0 kernwatt export --output trace.json
    assert_output_contains "no predicted power"
    assert_equal "$(query_events 'map(select(.ph == "C").name) | unique[]')" "power with counters on (board) of GPU-0"
}

@test "imported profiles and logs export as traces" {
    kernwatt import "$DATA/formats/nvprof-trace.csv" "$DATA/formats/tegrastats.log"
    kernwatt export --run 1 -o trace.json
    assert_equal "$(query_events 'map(select(.cat == "kernel")) | length')" "$(query_db "select count(start_s) from launches")"
    kernwatt export --format json >trace.json
    assert_equal "$(query_events 'map(select(.ph == "C")) | length')" "$(query_db "select count(*) from power_samples where run = 2")"
}

@test "names are escaped in a trace" {
    create_small_run '(1, 0, 500, 7)'
    set_special_names
    query_db "update card set gpu = cast(x'ff1b22' as text)"
    kernwatt export -o trace.json
    assert_equal "$(query_events '.[].args.full_name // empty')" "$HOSTILE"
    iconv -f utf-8 -t utf-8 trace.json >/dev/null
}

@test "a table round-trips with the same rows and fit" {
    kernwatt import "$EXAMPLES/h100-calibration.csv"
    assert_round_trip
    [[ $(head -n 1 out.csv) == device,group,workload,core_mhz,mem_mhz,time_s,power_w,* ]]
    assert_same_fit
}

@test "recordings round-trip with the same rows, counter sources and fits" {
    kernwatt import "$DATA"/h100-{calibration-{counted,metered},matmul-{metered,replayed},at-limit}.kwcap \
        "$DATA/h100-resnet-metered.kwcap" "$EXAMPLES/h100-resnet.kwcap"
    assert_round_trip
    assert_equal "$(sqlite3 back.db "select distinct counter_source from card order by 1" | xargs)" "pm-sampling range-profiler"
    assert_same_fit
    kernwatt predict --db back.db
    kernwatt export --run 4 | cut -d, -f8 | sort -u >sources
    assert_equal "$(xargs <sources)" "counter_source range-profiler"
}

@test "public tables round-trip" {
    [ -d "$SHARED/data" ] || skip "there is no ../shared"
    kernwatt import "$SHARED"/data/{gtx1080ti,titanx,v100-dcgm,jetson-tx1}.csv
    assert_round_trip
}

@test "names are escaped against formula injection, and round-trip" {
    print_fake_table | sed '1s/$/,scope/; 2,$s/$/,machine/' >table.csv
    kernwatt import table.csv
    query_db "update observation set workload = '$HOSTILE' where id = 1;
       update observation set workload = '''=guarded', workload_group = '-g' where id = 2;
       update observation set workload = '''plain' where id = 3;
       update observation set workload = 'two' || char(10) || 'lines, one name' where id = 4;
       update card set device = '@card'; update counter set name = '+' || name"
    assert_round_trip
    run -1 grep -E '(^|,)"?[=+@-]' out.csv
}

@test "rows without a clock are omitted and counted, and an empty export is an error" {
    print_fake_table >table.csv
    kernwatt import table.csv "$DATA/formats/hpl.txt"
    query_db "update observation set core_mhz = null where workload like 'w0-%'"
    run -0 kernwatt export --run 1 -o out.csv
    assert_output_contains "omitted 3 rows"
    assert_equal "$(wc -l <out.csv)" 10
    cp out.csv before.csv
    run -1 kernwatt export --run 2 -o out.csv
    assert_output_contains "has no workload"
    run -1 kernwatt export --run 1 --as trace -o out.csv
    assert_output_contains "makes no trace"
    cmp out.csv before.csv
    assert_equal "$(echo out.csv*)" out.csv
}

@test "export rejects invalid options, does not overwrite the database, and reports a full disk" {
    create_small_run '(1, 0, 500, 7)'
    run -2 kernwatt export --as picture
    run -2 kernwatt export --as trace --format csv
    run -1 kernwatt export -o kernwatt.db
    assert_output_contains "left as it is"
    run -1 kernwatt export --as trace -o /dev/full
    assert_output_contains "No space left"
    touch real.json
    ln -s real.json trace.json
    kernwatt export -o trace.json
    [ -L trace.json ]
    [ -s real.json ]
}

sum_stacks_j() {
    awk '{ sum += $NF } END { printf "%.6f", sum / 1e6 }'
}

@test "folded stacks add up to the run, and those of a range to the range" {
    kernwatt import "$DATA/h200-steps.kwcap"
    kernwatt predict
    kernwatt export -o stacks.folded
    assert_equal "$(grep -cvE '^[^;]+(;[^;]+)* [1-9][0-9]*$' stacks.folded)" 0
    assert_equal "$(sed 's/ [0-9]*$//' stacks.folded | sort | uniq -d)" ""
    assert_near "$(sum_stacks_j <stacks.folded)" "$(query_db "select predicted_energy_j from runs")" 0.001
    for path in step "step > forward"; do
        energy_j=$(query_db "select energy_j from ranges where path = '$path'")
        assert_near "$(grep "^${path/ > /;};" stacks.folded | sum_stacks_j)" "$energy_j" 0.001
        assert_near "$(kernwatt export --as folded --range "$path" | sum_stacks_j)" "$energy_j" 0.001
    done
    run -2 kernwatt export --as folded --format json
}

@test "folded stacks keep a name in one frame, and count overlapping ranges once" {
    kernwatt import "$DATA/h200-steps.kwcap"
    kernwatt predict
    query_db "update nvtx_range set path = 'a;b' || char(10) || 'c' where name = 'graph';
        update nvtx_range set path = 'forward' where name = 'forward'"
    kernwatt export --as folded >stacks
    grep -q '^a,b c;vectorized_elementwise_kernel<sin' stacks
    assert_near "$(sum_stacks_j <stacks)" "$(query_db "select predicted_energy_j from runs")" 0.001
}

@test "a trace shows the ranges, and --range narrows it" {
    kernwatt import "$DATA/h200-steps.kwcap"
    kernwatt export -o all.json
    assert_equal "$(jq -r '[.traceEvents[] | select(.cat == "range") | .args.path] | group_by(.) | map(length) | join(",")' all.json)" 480,9,9,9
    kernwatt export --range forward -o forward.json
    assert_equal "$(jq '[.traceEvents[] | select(.cat == "range")] | length' forward.json)" 9
    assert_equal "$(jq '[.traceEvents[] | select(.cat == "kernel" or .cat == "copy")] | length' forward.json)" 1296
    assert_equal "$(jq '.traceEvents | (map(select(.cat == "range") | .ts + .dur) | max) as $until
        | map(select(.ph == "C") | .ts) | length > 100 and max <= $until' forward.json)" true
}

@test "a range's row of a table predicts the energy of one instance" {
    kernwatt import "$DATA/h200-steps.kwcap"
    kernwatt predict
    kernwatt export --range forward -o forward.csv
    kernwatt import --db table.db forward.csv
    kernwatt predict --db table.db
    assert_equal "$(sqlite3 table.db "select kernel from predictions")" "step > forward"
    assert_near "$(sqlite3 table.db "select energy_j from predictions")" "$(query_db "select median_j from ranges where range = 'forward'")" 10
    run -1 kernwatt export --range missing
    assert_output_contains "has no range missing"
}
