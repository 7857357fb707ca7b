#!/usr/bin/env bats
# Comparisons and the regression gate. Most runs are synthetic, so the expected values are known.
load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    CUDA_VISIBLE_DEVICES='' kernwatt record --no-meter --no-counters -- true 2>/dev/null
    query_db "delete from note; delete from card; delete from run; delete from sqlite_sequence"
    cp kernwatt.db blank.db
}

# usage: [DEVICE=...] [SCOPE=...] add_runs NAME SECONDS:JOULES...
add_runs() {
    for pair in "${@:2}"; do
        query_db "insert into run (identity, origin, name, time_s, exit_status, complete) values (hex(randomblob(8)), 'capture', '$1', ${pair%:*}, 0, 1);
           insert into card (run, gpu, device, scope, measured_energy_j)
           values (last_insert_rowid(), nullif('${GPU-GPU-1}', ''), '${DEVICE:-NVIDIA H100}', nullif('${SCOPE-board}', ''), ${pair#*:})"
    done
}

# usage: add_benchmark BENCHMARK VARIANT LEVEL DWARF SECONDS JOULES [SIZE]. 25 repeats of SIZE GFLOP; the time deviates by 5%.
add_benchmark() {
    add_runs bench 1:null
    query_db "insert into benchmark_result (card, benchmark, variant, level, dwarf, size, repeats, time_s, time_sd_s, gflops,
           throughput, throughput_unit, energy_j, energy_sd_j, energy_from, scope, passed)
       select max(id), '$1', '$2', $3, '$4', ${7:-100}, 25, $5, 0.05 * $5, ${7:-100}.0 / $5, ${7:-100}.0 / $5, 'GFLOP/s',
           $6, 0.01 * $6, iif($6 not null, 'measured', null), iif($6 not null, 'board', null), 1 from card"
}

# usage: create_sweep TIME_SQL ENERGY_SQL OPTION...
# Sweeps `true`, then sets each run's time and energy from expressions of a and b, its parameters.
create_sweep() {
    kernwatt sweep --host-only "${@:3}" -- true 2>/dev/null
    query_db "create temp table p as select run, repeat, max(iif(p.position = 0, number, null)) as a, max(iif(p.position = 1, number, null)) as b
           from trial_run l join trial t on t.id = l.trial join parameter p using (scenario) group by run;
       update run set time_s = $1 from p where p.run = run.id;
       update card set measured_energy_j = $2, scope = 'board', gpu = 'GPU-1' from p where p.run = card.run"
}

# usage: query_comparison FILTER OPERAND...
query_comparison() {
    kernwatt compare --format json "${@:2}" | jq -cr "$1"
}

@test "runs of one name are repeats, and their ratios have intervals" {
    add_runs old 9.9:990 10:1000 10.1:1010
    add_runs new 4.95:792 5:800 5.05:808
    kernwatt compare old new --format json >rows
    assert_equal "$(jq -c '.[1] | [.repeats, .energy_j, .speedup, .energy_ratio, .energy_from, .scope]' rows)" '[3,800,2,0.8,"measured","board"]'
    assert_near "$(jq '.[1].edp_ratio' rows)" 0.4 0.001
    # Each mean has a standard error of 1% / sqrt(3), and t is 2.132 for 4 degrees of freedom.
    assert_near "$(jq '.[1].speedup_hi' rows)" "2 * exp(2.132 * 0.01 * sqrt(2.0 / 3))" 0.001
    assert_near "$(jq '.[1].energy_ratio_lo' rows)" "0.8 / exp(2.132 * 0.01 * sqrt(2.0 / 3))" 0.001
    assert_equal "$(query_comparison '.[1] | [.speedup, .speedup_lo, .energy_lo_j, .energy_ratio_hi]' 2 5)" '[2,null,null,null]'
    assert_equal "$(query_comparison 'map(.efficiency)' 2 5 --workers 1,4)" '[1,0.5]'
    assert_equal "$(query_comparison '.[1] | [.efficiency, .energy_ratio]' 2 5 --workers 1,4 --scaling weak)" '[2,0.2]'
}

@test "failed runs are skipped, and unknown sides are named" {
    add_runs a 1:100 1:100 1:5
    add_runs b 1:100
    query_db "update run set exit_status = 1 where id = 3"
    assert_equal "$(query_comparison '.[0] | [.repeats, .energy_j]' a b)" '[2,100]'
    run -1 kernwatt compare 3 b
    assert_output_contains "failed or is partial"
    for side in c 100 device:H10 sweep:1 missing.db blank.db; do
        run -1 kernwatt compare a $side
        assert_output_contains "${side}"
    done
    for options in a "a b --by colour" "a b --by factor" "a b --scaling weak" "a b --workers 1" "a b --workers 1,x" \
        "a b a --fail-above 5" "a b --fail-above -1" "a b --fail-above nan" "a b --host-power -5"; do
        read -ra arguments <<<"$options"
        run -2 kernwatt compare "${arguments[@]}"
    done
}

@test "devices and databases are matched job by job, and averaged by level" {
    add_benchmark gemm native 1 dense 2 1000
    add_benchmark fft native 1 spectral 8 1000
    add_benchmark triad native 0 memory 1 100
    mv kernwatt.db h100.db
    cp blank.db kernwatt.db
    export DEVICE="NVIDIA H200"
    add_benchmark fft native 1 spectral 1 250
    add_benchmark gemm native 1 dense 1 1000
    add_benchmark sort native 1 sorting 1 100
    cksum ./*.db >before
    assert_equal "$(query_comparison 'map([.benchmark, .speedup, .gflops_per_w, .caveat])' h100.db h200)" \
        '[["gemm",1,0.1,null],["gemm",2,0.1,null],["fft",1,0.1,null],["fft",8,0.4,null],["triad",1,1,null],["sort",null,1,"no baseline"]]'
    kernwatt compare h100.db:device:H100 kernwatt.db --by level --format json >rows
    assert_equal "$(jq -c 'map([.level, .device, .cases, .speedup, .energy_ratio])' rows)" '[[1,"NVIDIA H100",2,1,1],[1,"NVIDIA H200",2,4,0.5]]'
    # Four time measurements, each with a 1% error, with 96 degrees of freedom in all.
    assert_near "$(jq '.[1].speedup_hi' rows)" "4 * exp(1.661 * 0.01)" 0.001
    assert_equal "$(cksum ./*.db)" "$(cat before)"
}

@test "a host with no meter has no energy, or a stated one, and other sizes compare by their work" {
    GPU='' DEVICE=Xeon add_benchmark gemm host 1 dense 10 null
    add_benchmark gemm native 1 dense 4 1000 800
    assert_equal "$(query_comparison '.[1] | [.dwarf, .speedup, .energy_ratio, .with_energy, .caveat]' host native --by dwarf)" '["dense",20,null,0,"per unit of work"]'
    assert_equal "$(query_comparison 'map([.energy_j, .energy_from, .scope, .energy_ratio])' host native --host-power 100)" \
        '[[1000,"stated","host",1],[1400,"measured+stated","board+host",0.175]]'
}

@test "a benchmark that runs for a fixed time is compared by its work" {
    add_benchmark HPCG slow 1 sparse 60 6000
    add_benchmark HPCG fast 1 sparse 60 9000
    query_db "update benchmark_result set throughput = 3 * throughput, gflops = 3 * gflops where variant = 'fast'"
    assert_equal "$(query_comparison '.[1] | [.speedup, .energy_ratio]' slow fast)" '[3,0.5]'
    run -0 kernwatt compare --fail-above 5 slow fast
}

@test "scopes are never mixed silently" {
    add_runs card 1:100
    SCOPE=machine add_runs wall 1:400
    for format in table csv json; do
        run -0 kernwatt compare card wall --format $format
        assert_output_contains "scopes differ" "machine against board"
    done
    run -1 kernwatt compare --fail-above 5 card wall
    assert_output_contains "different scopes"
    SCOPE=machine add_runs card 1:400
    run -0 kernwatt compare card card
    assert_output_contains "another source or scope"
    assert_equal "$(query_comparison '.[0].energy_j' card wall)" 100
}

@test "an idle GPU's energy is not used for work on the host" {
    add_runs gpu 1:300
    add_runs cpu 2:200
    query_db "update card set first_launch = 1; insert into activity (card, kind, time_s) values (1, 'kernel', 1), (2, 'idle', 2)"
    assert_equal "$(query_comparison 'map(.energy_j)' gpu cpu)" '[300,null]'
    assert_equal "$(query_comparison 'map([.energy_j, .scope])' gpu cpu --host-power 200)" '[[500,"board+host"],[400,"host"]]'
    query_db "insert into power_sample (card, t_s, time_s, power_w) values (2, 0, 1, 50), (2, 1, 1, 150)" # work in a container
    assert_equal "$(query_comparison 'map(.energy_j)' gpu cpu)" '[300,200]'
}

@test "imported tables compare workload by workload" {
    print_fake_table >a.csv
    print_fake_table | sed 's/Fake GPU/Other/; s/,0.5,/,0.25,/' >b.csv
    kernwatt import a.csv b.csv
    assert_equal "$(query_comparison 'map(select(.device == "Other") | [.speedup, .energy_ratio]) | [length, unique]' "Fake GPU" Other)" '[12,[[2,0.5]]]'
}

@test "a sweep's factors are ranked, and its best scenario is named" {
    create_sweep 1 "100 * a * (1 + b / 10.0) * (1 + repeat / 100.0)" --param tile=4,1,2 --param unroll=1,0 --repeat 2
    assert_equal "$(query_comparison 'map([.factor, .freedom, .p != null and .p < 0.001])' sweep:1 --by factor)" \
        '[["tile",2,true],["unroll",1,true],["tile x unroll",2,false],["(residual)",6,false]]'
    assert_near "$(query_comparison '.[0].sum_of_squares' sweep:1 --by factor)" "8 * ln(2) * ln(2)" 0.001
    run -0 kernwatt compare true
    assert_output_contains "Best: tile=1 unroll=0, with 101.5 J; the next (tile=1 unroll=1) takes 10% more"
    [[ $output != *"within the noise"* ]]
    query_db "update card set measured_energy_j = 100 + 30 * (run > 6) + run / 100.0"
    run -0 kernwatt compare sweep:1
    assert_output_contains "within the noise"
}

@test "runs that shared the GPU are not ranked" {
    create_sweep 1 "100 * a + repeat" --param tile=1,2,3 --repeat 2
    first_scenario="select run from sweep_runs where scenario = 'tile=1'"
    query_db "update card set shared_s = 0.5, measured_energy_j = 900 where run in ($first_scenario and repeat = 2)"
    run -0 kernwatt compare sweep:1
    assert_output_contains "Best: tile=1, with 101 J" "shared the GPU"
    assert_equal "$(query_comparison 'map([.repeats, .caveat])' sweep:1)" '[[1,null],[2,null],[2,null]]'

    query_db "update card set shared_s = 0.5, measured_energy_j = 50 where run in ($first_scenario)"
    run -0 kernwatt compare sweep:1
    assert_output_contains "Best: tile=2, with 201.5 J" "the next (tile=3)"
    assert_equal "$(query_comparison '.[0].caveat' sweep:1)" "shared GPU"
    assert_equal "$(query_comparison 'map(.freedom)' sweep:1 --by factor)" '[1,2]'

    query_db "update card set shared_s = 0.5"
    run -0 kernwatt compare sweep:1
    [[ $output != *Best* && $output != *Factors* ]]
}

@test "strong and weak scaling use the worker count" {
    create_sweep "a * a * (0.2 + 0.8 / b)" "100 * a * a" --param size=10,20 --param threads=1,2,4
    assert_equal "$(query_comparison 'map(select(.workers == 4) | [.scenario, .speedup, .efficiency])' sweep:1 --scaling strong)" \
        '[["size=10 threads=4",2.5,0.625],["size=20 threads=4",2.5,0.625]]'
    assert_equal "$(query_comparison 'map([.scenario, .efficiency, .energy_ratio])' sweep:1 --scaling weak --dimensions 2)" \
        '[["size=10 threads=1",1,1],["size=20 threads=4",0.625,1]]'
    run -1 kernwatt compare sweep:1 --scaling weak --dimensions 3
    assert_output_contains "proportional"
    run -1 kernwatt compare sweep:1 --scaling strong --workers nodes
    assert_output_contains "size=10 threads=1"
}

@test "the gate decides only if the interval is on one side of the limit" {
    add_runs base 1:99 1:100 1:101
    add_runs worse 1:109 1:110 1:111
    add_runs noisy 1:80 1:110 1:140
    add_runs very_noisy 1:10 1:150
    add_runs once 1:103
    # The interval of worse over base is +8.2% to +11.8%.
    run -3 kernwatt compare --fail-above 8 base worse
    assert_output_contains "grew by 10.0%"
    for limit in 9 11; do
        run -4 kernwatt compare --fail-above $limit base worse
        assert_output_contains "+8.2% to +11.8% spans the limit of $limit%"
    done
    run -0 kernwatt compare --fail-above 12% base worse
    run -0 kernwatt compare --fail-above 0 worse base
    for side in noisy very_noisy; do
        run -4 kernwatt compare --fail-above 5 base $side
        assert_output_contains "spans the limit"
        [[ $output != *Passed* ]]
    done
    # A further run of base would lie within 2.92 * sqrt(4 / 3) = 3.4% of its mean.
    run -4 kernwatt compare --fail-above 6 base once
    run -0 kernwatt compare --fail-above 7 base once
    run -3 kernwatt compare --fail-above 1 base 4
}

@test "the gate is inconclusive if an energy is missing" {
    add_runs first 1:100
    add_runs second 1:100
    add_runs unmetered 1:null
    run -4 kernwatt compare --fail-above 5 unmetered unmetered
    assert_output_contains "no job has an energy on both sides"
    cp kernwatt.db old.db
    run -0 kernwatt compare --fail-above 5 old.db kernwatt.db
    query_db "update card set measured_energy_j = null where run = 2"
    run -4 kernwatt compare --fail-above 5 old.db kernwatt.db
    assert_output_contains "second has no energy in kernwatt.db"
}

@test "a partial or failed run makes the gate inconclusive, unless another job regressed" {
    add_runs first 1:100
    add_runs second 1:100
    cp kernwatt.db old.db
    query_db "update card set measured_energy_j = 300 where run = 2; update run set complete = 0 where id = 2"
    for sides in "old.db kernwatt.db" "kernwatt.db old.db" "old.db:second second" "second old.db:second"; do
        read -ra operands <<<"$sides"
        run -4 kernwatt compare --fail-above 5 "${operands[@]}"
        assert_output_contains nconclusive partial
    done
    run -1 kernwatt compare --fail-above 5 old.db missing
    query_db "update run set complete = 1, exit_status = 1 where id = 2"
    run -4 kernwatt compare --fail-above 5 old.db kernwatt.db
    query_db "update card set measured_energy_j = 200 where run = 1"
    run -3 kernwatt compare --fail-above 5 old.db kernwatt.db
    assert_output_contains "FAILED: the energy of first" "1 other failed"
}

@test "a benchmark result from a partial run makes the gate inconclusive" {
    add_benchmark gemm native 1 dense 1 100
    cp kernwatt.db old.db
    query_db "update run set complete = 0"
    run -4 kernwatt compare --fail-above 5 old.db kernwatt.db
    assert_output_contains "run 1 of kernwatt.db is partial"
}

@test "a run that shared its GPU makes the gate inconclusive, on either side" {
    add_runs shared 1:300
    add_runs exclusive 1:200
    add_runs worse 1:400
    query_db "update card set shared_s = 0.5 where run = 1"
    for sides in "shared exclusive" "exclusive shared"; do
        read -ra operands <<<"$sides"
        run -4 kernwatt compare --fail-above 5 "${operands[@]}"
        assert_output_contains "run 1 of shared shared its GPU"
    done
    # Repeats with exclusive use of the GPU can still show a regression.
    add_runs shared 1:200
    run -4 kernwatt compare --fail-above 5 shared exclusive
    run -3 kernwatt compare --fail-above 5 shared worse
    assert_output_contains "grew by 100.0%"
}

@test "a single measured run has the meter's tick as its error" {
    add_runs a 1:100
    add_runs b 1:110
    add_runs repeated 1:100 1:100 1:100
    run -3 kernwatt compare --fail-above 5 a b
    assert_output_contains "noise between runs is not known"
    query_db "insert into power_sample (card, t_s, time_s, power_w) select id, 0, 0.1, 100 from card"
    run -4 kernwatt compare --fail-above 5 a b
    assert_output_contains "spans the limit"
    # Ticks of 10 J give 1.1 * exp(hypot(10 / 100, 10 / 110)) = 1.259.
    run -4 kernwatt compare --fail-above 25 a b
    run -0 kernwatt compare --fail-above 26 a b
    run -4 kernwatt compare --fail-above 5 repeated a
    run -0 kernwatt compare --fail-above 11 repeated a
}

@test "the tick of an external meter is a single run's error too" {
    printf '%s\n' time,watts {0..10},100 >a.csv
    printf '%s\n' time,watts {0..10},110 >b.csv
    kernwatt import --scope machine a.csv b.csv
    run -4 kernwatt compare --fail-above 5 1 2
    assert_output_contains "spans the limit"
    run -0 kernwatt compare --fail-above 30 1 2
}

@test "the gate names the benchmark that grew" {
    add_benchmark gemm native 1 dense 1 100
    add_benchmark fft native 1 spectral 1 100
    cp kernwatt.db old.db
    query_db "update benchmark_result set energy_j = 120 where benchmark = 'fft'"
    run -3 kernwatt compare --fail-above 5 old.db kernwatt.db
    assert_equal "$(grep FAILED <<<"$output")" "FAILED: the energy of fft of size 100 grew by 20.0%, beyond 5% and the noise"
}

@test "the gate names the kernel that grew, by predictions or else by time" {
    use_fake_gpu
    write_fake_model
    kernwatt record --name old -- fake-program 0.6 steady,5000,5e9,0 regressed,5000,0,1e9
    kernwatt record --name new -- fake-program 0.6 steady,5000,5e9,0 regressed,5000,0,1e10
    run -3 kernwatt compare --model fake.json --fail-above 5 old new
    assert_output_contains predicted
    assert_equal "$(grep -m 1 '^  +' <<<"$output" | awk '{ print $NF }')" regressed
    [[ $output != *steady* ]]
    assert_near "$(query_comparison '.[0].growth_j' --model fake.json old new --by kernel)" "60 * 0.9" 10

    kernwatt record --no-counters --name short -- fake-program 0.3 steady,5000,5e9,0 regressed,1000,1e9,0
    kernwatt record --no-counters --name long -- fake-program 1.5 steady,5000,5e9,0 regressed,25000,5e10,0
    run -3 kernwatt compare --fail-above 5 short long
    assert_output_contains " s  regressed"
}

@test "two predictions by one model share most of its error" {
    kernwatt import "$EXAMPLES/h100-resnet.kwcap"
    cp kernwatt.db new.db
    sqlite3 new.db "update part set time_s = 1.06 * time_s; update part_count set value = 1.06 * value"
    kernwatt compare kernwatt.db new.db --format json >rows
    assert_near "$(jq '.[1].energy_ratio' rows)" 1.06 0.01
    assert_sql_true "$(jq -r '.[1] | "\(.energy_ratio_hi / .energy_ratio - 1) between 0.001 and \(.energy_hi_j / .energy_j - 1) / 3"' rows)"
    run -3 kernwatt compare --fail-above 2 kernwatt.db new.db
    run -4 kernwatt compare --fail-above 6 kernwatt.db new.db
    run -0 kernwatt compare --fail-above 4 kernwatt.db kernwatt.db
}
