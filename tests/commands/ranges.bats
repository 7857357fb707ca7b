#!/usr/bin/env bats
# NVTX ranges, on the fake GPU. A step of fake-steps takes 8 ms at 100 W, with 0.9 J of instructions in
# its forward kernel of 2.7 ms, and 0.8 J of bytes in its backward one.
load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    use_fake_gpu
    write_fake_model
}

query_range() {
    query_db "select $2 from ranges where range = '$1'"
}

@test "a range has the kernels that any thread launched in it, and the gaps" {
    run -0 kernwatt predict --model fake.json --by range -- fake-steps 100
    assert_output_contains "training > step > forward" median_j
    assert_equal "$(query_db "select path, depth, count, launches from ranges order by position" | paste -sd,)" \
        "training|0|1|201,training > step|1|100|200,training > step > forward|2|100|100"
    assert_near "$(query_range step median_j)" 2.5 1
    assert_near "$(query_range step time_s)" 0.8 0.5
    assert_near "$(query_range step energy_j)" 250 1
    assert_near "$(query_range forward median_j)" 1.17 2
    assert_sql_true "$(query_range step "p05_j <= median_j and median_j <= p95_j and sd_j < 0.01 and energy_lo_j < energy_j")"
    assert_sql_true "$(query_range training energy_j) between $(query_range step energy_j) + 2.2 and $(query_db "select predicted_energy_j from runs")"
    run -0 kernwatt predict --model fake.json --by range --format csv
    assert_output_contains "range,path,depth,gpu,count," "step,training > step,1,GPU-"
}

@test "ranges have counts and times before a prediction, and without counters" {
    kernwatt record --no-counters -- fake-steps 50
    assert_equal "$(query_range step "count, launches, round(time_s, 2), median_j is null")" "50|100|0.4|1"
}

@test "ranges work by replay and with a coarse source" {
    kernwatt record --exact -- fake-steps 30
    assert_equal "$(query_range step "count, launches")" "30|60"
    FAKE_GPU_NVML=gpm kernwatt record --counters gpm -- fake-steps 30
    assert_near "$(query_db "select time_s from ranges where run = 2 and range = 'forward'")" 0.081 1
}

@test "every NVTX range API is traced, and range names are exported as text" {
    kernwatt predict --model fake.json -- fake-steps 40 forms
    assert_near "$(query_range 'größe €' median_j)" 1.17 3
    assert_near "$(query_range '=registered' median_j)" 2.34 3
    assert_equal "$(query_db "select count(*) from ranges")" 5
    run -0 kernwatt predict --model fake.json --by range --format csv
    assert_output_contains "'=registered"
}

@test "a worker that is forked before CUDA starts has its ranges" {
    kernwatt record -- fake-steps 10 worker
    assert_equal "$(query_range step "path, count, launches")" "training > step|10|20"
}

@test "a program with no range of its own has no calls traced" {
    FAKE_GPU_FAULT=calls-cost-too-much run -0 kernwatt predict --model fake.json --by range -- fake-steps 5 library
    assert_output_contains "has no NVTX range"
    FAKE_GPU_FAULT=calls-cost-too-much run -134 kernwatt record -- fake-steps 5
}

@test "ranges are only counted if CUPTI reports no API calls" {
    FAKE_GPU_FAULT=no-calls run -0 kernwatt predict --model fake.json --by range -- fake-steps 5
    assert_output_contains "only counted" "no energy"
    assert_equal "$(query_range step "count, time_s is null, median_j is null")" "5|1|1"
}

@test "a frequent range is counted exactly from a sample, and names have a limit" {
    kernwatt record -- fake-steps 200000 empty
    assert_equal "$(query_range step count)" 200000
    assert_sql_true "$(query_db "select count(*) from instance") between 5000 and 8000"
    run -0 kernwatt record -- fake-steps 5000 names
    assert_output_contains "too many distinct NVTX ranges"
    assert_equal "$(query_db "select count(*) from ranges where run = 2")" 4096
}

@test "merge keeps ranges" {
    kernwatt predict --model fake.json -- fake-steps 20
    kernwatt merge --db all.db kernwatt.db
    kernwatt merge --db all.db kernwatt.db
    assert_equal "$(sqlite3 all.db "select * from ranges")" "$(query_db "select * from ranges")"
    assert_equal "$(sqlite3 all.db "select * from range_kernels")" "$(query_db "select * from range_kernels")"
}

# Prints the result of the jq filter $1 on the JSON output of the remaining kernwatt arguments.
query_json() {
    kernwatt "$2" --format json "${@:3}" 2>/dev/null | jq -r "$1"
}

import_steps() {
    kernwatt import "$DATA/h200-steps.kwcap"
}

assert_kernels_add_up_to_ranges() {
    assert_equal "$(query_db "select count(*) > 0 and min(matches) from (
        select abs(sum(k.energy_j) / r.energy_j - 1) < 1e-9 and abs(sum(k.time_s) / r.time_s - 1) < 1e-6
            and abs(total(k.launches) - r.launches) <= $1 as matches
        from ranges r left join range_kernels k using (run, gpu, path) where r.energy_j > 0 group by run, gpu, path)")" 1
}

@test "a range's kernels add up to it, and stay within the run's kernels" {
    import_steps
    assert_equal "$(query_db "select count(*), count(time_s), count(energy_j) from range_kernels where path = 'graph'")" "2|2|0"
    kernwatt predict
    assert_kernels_add_up_to_ranges 0
    assert_equal "$(query_db "select count(*) > 50, max(k.energy_j / p.energy_j) < 1 + 1e-6 from range_kernels k
        join latest_predictions p on p.kind = k.kind and p.kernel is k.kernel")" "1|1"
    assert_near "$(query_json 'map(.energy_j) | add' predict --range forward)" "$(query_range forward energy_j)" 1e-7
    assert_equal "$(query_json 'map(.launches) | add' predict --range 'step > forward')" 1296
    run -0 kernwatt predict --range forward
    assert_output_contains "Range step > forward: count 9"
}

@test "a range's kernels have the fake GPU's energies, with any counter source" {
    kernwatt predict --model fake.json -- fake-steps 100
    assert_equal "$(query_db "select kernel, launches from range_kernels where path like '%step' and kind = 'kernel' order by 1" | paste -sd,)" \
        "backward|100,forward|100"
    assert_near "$(query_db "select energy_j from range_kernels where path like '%step' and kernel = 'backward'")" 123 2
    assert_near "$(query_db "select energy_j from range_kernels where path like '%step' and kind = 'idle'")" 10 10
    assert_kernels_add_up_to_ranges 0
    kernwatt record --no-counters -- fake-steps 20
    assert_near "$(query_db "select time_s from range_kernels where run = 2 and path like '%forward' and kernel = 'forward'")" 0.054 0.1
}

@test "ranges add up at other clocks and under a power limit, and are explained" {
    import_steps
    for setting in "--clocks 1400" "--power-limit 400" --explain; do
        read -ra options <<<"$setting"
        assert_near "$(query_json 'map(.energy_j) | add' predict --range step "${options[@]}")" \
            "$(query_json '.[] | select(.range == "step") | .energy_j' predict --by range "${options[@]}")" 1e-7
        # The graph has 4,800 of its kernel's 4,900 launches.
        assert_near "$(query_json '.[0].energy_j' predict --range graph "${options[@]}")" \
            "$(query_json '.[0].energy_j' predict "${options[@]}") * 48 / 49" 0.1
    done
    assert_equal "$(query_json '.[0].core_mhz' predict --by range --power-limit 400)" \
        "$(query_json '.[0].core_mhz' predict --power-limit 400)"
    assert_equal "$(query_json 'map(select(.tensor_j > 1) | .range) | join(",")' predict --by range --explain)" \
        "step,step > backward,step > forward"
    assert_equal "$(query_json 'map(.range) | unique | length' predict --by range --range step --clocks all)" 3
    run -0 kernwatt predict --by range --clocks 1400 --top 1
    assert_output_contains "3 more ranges are omitted" graph
}

@test "advise gives each range its own clocks" {
    import_steps
    # The graph is memory-bound, so it tolerates a lower clock than the convolutions.
    assert_equal "$(query_json 'map({(.range): .core_mhz}) | add | .graph < .step' advise --by range)" true
    assert_equal "$(query_json '.[0].core_mhz' advise --range step)" \
        "$(query_json '.[] | select(.range == "step") | .core_mhz' advise --by range)"
    assert_equal "$(query_json 'map(.grid) | join(",")' advise --range graph --by shape)" 65536x1x1
}

@test "an unknown or ambiguous range is rejected with the paths" {
    import_steps
    for command in predict advise "export --as trace" "export --as folded"; do
        read -ra arguments <<<"$command"
        run -1 kernwatt "${arguments[@]}" --range ward
        assert_output_contains "has no range ward" "step > forward"
    done
    run -1 kernwatt compare 1 1 --range "' or 1"
    assert_output_contains "has no NVTX range"
    query_db "update nvtx_range set path = 'other > forward' where name = 'graph'"
    run -1 kernwatt predict --range forward
    assert_output_contains "2 ranges named forward" "other > forward"
    run -2 kernwatt validate --range step
    assert_output_contains "needs a program"
}

@test "a run that was stored without slices keeps its ranges, and rejects other questions" {
    import_steps
    kernwatt predict
    energy_j=$(query_range step energy_j)
    query_db "delete from range_slice; delete from slice_count; delete from slice;
        update nvtx_range set gpu_fraction = null; update instance set end_s = null; update shape set launches = null"
    kernwatt predict --by range
    assert_near "$(query_range step energy_j)" "$energy_j" 1
    for command in "predict --range step" "predict --by range --explain" "predict --by shape" "advise --by range" \
        "export --as folded" "compare 1 1 --range step --by kernel"; do
        read -ra arguments <<<"$command"
        run -1 kernwatt "${arguments[@]}"
        assert_output_contains "earlier kernwatt"
    done
    run -4 kernwatt compare 1 1 --by range --fail-above 5
    assert_equal "$(kernwatt export --as trace --range step | jq '[.traceEvents[] | select(.name == "step")] | length')" 9
}

@test "a payload of any numeric type is a range's work" {
    run -0 kernwatt predict --model fake.json --by range -- fake-steps 60 plain 16
    assert_output_contains energy_per_unit_j
    assert_equal "$(query_db "select work from ranges order by position" | paste -sd,)" ",960.0,"
    assert_near "$(query_range step energy_per_unit_j)" "2.5 / 16" 1
    assert_near "$(query_json '.[0].energy_per_unit_j' predict --model fake.json --range step --by workload)" \
        "$(query_range step energy_per_unit_j)" 1e-7
    kernwatt record -- fake-steps 6 plain -1
    assert_equal "$(query_db "select count, work is null from ranges where run = 2 and range = 'step'")" "6|1"
}

@test "the work of a frequent range is exact, although its instances are a sample" {
    kernwatt record -- fake-steps 50000 empty 3
    assert_equal "$(query_range step work)" 150000.0
}

@test "ranges are compared per unit of work, and gated" {
    kernwatt record --no-meter --name short -- fake-steps 40 plain 16
    kernwatt record --no-meter --name long -- fake-steps 80 plain 32
    kernwatt record --no-meter --name heavy -- fake-steps 60 heavy 16
    kernwatt record --no-meter --name bare -- fake-steps 60
    assert_near "$(query_json '.[1].energy_ratio' compare --model fake.json short long --range step)" 0.5 2
    assert_equal "$(query_json 'map(.per) | join(",")' compare --model fake.json short long --range step --by range)" \
        unit,unit,instance,instance
    assert_equal "$(query_json '.[1] | "\(.per) \(.energy_ratio * 10 | round)"' compare --model fake.json long bare --range step)" \
        "instance 10"
    assert_equal "$(query_json 'map(select(.energy_ratio) | .name) | join(",")' compare --model fake.json short kernwatt.db --range step)" \
        short,short
    run -0 kernwatt compare --model fake.json short bare --range step --by range --fail-above 20
    run -3 kernwatt compare --model fake.json short heavy --range step --by range --fail-above 20
    assert_output_contains "FAILED: the energy of the range training > step > forward of heavy (per instance)"
    assert_equal "$(query_json '.[0].kernel' compare --model fake.json short heavy --range step --by kernel)" forward
    assert_near "$(query_json '.[0].growth_j' compare --model fake.json short heavy --range step --by kernel)" "1.17 / 16" 5
}

@test "validate compares a range's prediction with the meter, per unit of work" {
    kernwatt validate --model fake.json --format json --output validation.json --range step -- fake-steps 500 plain 16
    assert_near "$(jq '.[0].predicted_per_unit_j' validation.json)" "2.5 / 16" 2
    assert_near "$(jq '.[0].measured_per_unit_j' validation.json)" "2.5 / 16" 10
    run -1 kernwatt validate --model fake.json --range forward -- fake-steps 20
    assert_output_contains "the meter cannot measure the range training > step > forward"
}

@test "a meter measures a range only if its instances fill the meter's ticks" {
    import_steps
    # Ticks of 20 ms, at 700 W if they end after the graph starts.
    query_db "update card set counter_source = null, scope = 'board', measured_energy_j = 1; delete from power_sample;
        insert into power_sample (card, t_s, time_s, power_w)
        select 1, 0.02 * value + 0.01, 0.02, iif(0.02 * (value + 1) > (select min(start_s) from instance
            where nvtx_range = (select id from nvtx_range where name = 'graph')), 700, 500)
        from generate_series(0, (select cast(50 * time_s as integer) from run))"
    assert_near "$(query_json '.[1] | .energy_j / .time_s' compare 1 1 --range graph)" 700 1e-6
    assert_equal "$(query_json '.[1].energy_from' compare 1 1 --range graph)" measured
    assert_equal "$(query_json '.[1].energy_j' compare 1 1 --range forward)" null
    assert_near "$(kernwatt export --range graph | tail -n 1 | cut -d, -f7)" 700 1e-6
}

@test "a kernel's shapes add up to it" {
    kernwatt import "$EXAMPLES/h100-resnet.kwcap"
    for setting in --explain "--clocks 1200" "--power-limit 300"; do
        read -ra options <<<"$setting"
        kernwatt predict --format json "${options[@]}" >kernels.json
        kernwatt predict --format json --by shape "${options[@]}" >shapes.json
        assert_equal "$(jq --slurpfile shapes shapes.json 'map(. as $kernel | $shapes[0]
            | map(select(.kernel == $kernel.kernel and .kind == $kernel.kind))
            | ((map(.energy_j) | add) / $kernel.energy_j - 1 | fabs) < 1e-9 and (map(.launches) | add) == $kernel.launches)
            | length > 20 and all' kernels.json)" true
    done
    assert_equal "$(jq 'group_by(.kernel) | max_by(length) | map(.energy_per_launch_j) | length > 10 and max / min > 10' shapes.json)" true
}

@test "variants of one kernel that differ only in shared memory or registers are separate rows" {
    kernwatt predict --model fake.json -- fake-steps 150 tuned
    for case in 1024:32:1.17 1024:128:2.07 50176:32:1.57; do
        IFS=: read -r shared_bytes register_count energy_j <<<"$case"
        assert_near "$(query_json ".[] | select(.kernel == \"tuned\" and .shared_bytes == $shared_bytes
            and .registers == $register_count and .launches == 50) | .energy_per_launch_j" \
            predict --model fake.json --by shape)" "$energy_j" 3
    done
    assert_equal "$(query_db "select count(distinct shared_bytes || ' ' || registers) from launches where kernel = 'tuned'")" 3
}

@test "compare --by kernel sorts by the size of the change, and has --top, a total and distinct names" {
    import_steps
    kernwatt import "$EXAMPLES/h100-resnet.kwcap"
    assert_equal "$(query_json 'map(.growth_j) | .[0] < 0 and max > 0 and (map(fabs) | . == (sort | reverse))' compare 1 2 --by kernel)" true
    run -0 kernwatt compare 1 2 --by kernel --top 3
    assert_equal "$(grep -c '^kernel' <<<"$output")" 3
    assert_output_contains " more "
    assert_near "$(awk '$1 == "total" { print $8 }' <<<"$output")" "$(query_json 'map(.growth_j) | add' compare 1 2 --by kernel)" 0.1
    kernwatt compare 1 2 --by kernel --top 0 | awk '$2 ~ /^sm90_xmma/ { print $2 }' >names
    assert_equal "$(sort -u names | wc -l)" "$(query_db "select count(distinct kernel) from kernels where kernel like 'sm90_xmma%'")"
    run -2 kernwatt compare 1 2 --by kernel --top -1
}

@test "emissions and cost appear only at stated rates, with their scope" {
    import_steps
    assert_equal "$(query_json '.[0] | has("energy_kwh")' predict)" false
    assert_equal "$(query_json '.[0] | [has("energy_kwh", "co2e_g", "cost")] | join(",")' predict --price 0)" true,false,true
    for command in predict "predict --by range" "predict --by range --explain" "predict --by shape" "compare 1 1"; do
        read -ra arguments <<<"$command"
        assert_equal "$(query_json '.[0] | [.energy_kwh * 3.6e6 / .energy_j, .co2e_g / .energy_kwh, .cost / .energy_kwh]
            | map(. * 1000 | round) | join(",")' "${arguments[@]}" --pue 1.5 --carbon-intensity 400 --price 0.25)" 1500,400000,250
    done
    run -0 kernwatt predict --carbon-intensity 400
    assert_output_contains "covers only board energy, with no facility overhead" co2e_g
    for option in --pue=0.9 --price=-1 --price=cheap --carbon-intensity=nan --pue=; do
        run -2 kernwatt predict "$option"
    done
}

@test "delete removes a run's slices, and keeps another run's" {
    kernwatt import "$EXAMPLES/h100-resnet.kwcap"
    slice_count=$(query_db "select count(*) from slice")
    import_steps
    kernwatt predict
    kernwatt delete 2
    assert_equal "$(query_db "select count(*) from slice; select count(*) from range_slice;
        select count(*) from range_kernel_prediction; pragma foreign_key_check" | paste -sd,)" "$slice_count,0,0"
}
