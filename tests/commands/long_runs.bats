#!/usr/bin/env bats
# Runs longer than --detail, on the fake GPU.
load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    use_fake_gpu
    write_fake_model
}

KERNELS=("a,130,1e8,0" "b,410,0,5e8")

@test "after the initial period, launches are aggregated into totals without loss" {
    rounds=$(kernwatt predict --model fake.json --detail 0.6 -- fake-program 3 "${KERNELS[@]}")
    assert_equal "$(query_db "select kernel, launches from kernels" | paste -sd,)" "a|$rounds,b|$rounds"
    individual_count=$(query_db "select count(*) from launches") totals=$(query_db "select sum(launches) from launch_totals")
    assert_equal $((individual_count + totals)) $((2 * rounds))
    assert_sql_true "$totals > $rounds / 2"
    assert_near "$(query_db "select time_s from kernels where kernel = 'b'")" "$rounds * 410e-6" 0.0001
    assert_near "$(query_db "select value from kernel_counters where kernel = 'a' and counter like 'sm%'")" "$rounds * 1e8" 2
    assert_near "$(query_db "select energy_j from latest_predictions where kernel = 'b'")" "$rounds * 0.091" 2
    assert_near "$(query_db "select sum(time_s) from latest_predictions")" "$(query_db "select time_s from runs")" 0.01
    assert_equal "$(query_db "select quality from latest_predictions where kernel = 'a'")" resolved
    kernwatt merge --db all.db kernwatt.db
    assert_equal "$(sqlite3 all.db "select sum(launches) from launch_totals")" "$totals"
}

@test "a metered run keeps its energy and its training row" {
    rounds=$(kernwatt record --no-counters --detail 0.3 -- fake-program 2 "${KERNELS[@]}")
    assert_sql_true "$(query_db "select count(*) from launch_totals") > 0"
    assert_near "$(query_db "select measured_energy_j - 100 * time_s from runs")" "$rounds * 0.08" 5
    assert_near "$(query_db "select power_w from measurements")" 248.1 3
    assert_sql_true "$(query_db "select max(time_s) from power_samples") > 4 * $(query_db "select min(time_s) from power_samples")"
}

@test "a program that launches rarely, or that declares windows, keeps every launch" {
    kernwatt record --detail 0.5 -- fake-program 1.5 a,3000,1e9,0
    # shellcheck disable=SC2016 # the inner shell expands these
    kernwatt record --detail 0.8 -- sh -c 'touch "$KERNWATT_WINDOWS"; exec fake-program 2.5 "$@"' sh a,130,1e8,0
    assert_equal "$(query_db "select count(*) from launch_totals")" 0
    assert_equal "$(query_db "select count(*) from launches")" "$(query_db "select sum(launches) from kernels")"
}

@test "--detail must be a positive duration" {
    run -2 kernwatt record --detail 0 -- true
    assert_output_contains "invalid --detail"
}

@test "omitted counters are imputed from each kernel's rates, and from default ratios for a new kernel" {
    # Detailed periods begin at 3, 4 and 5 s. The last kernel runs between two of them, unless
    # the test machine delays it.
    export BATS_TEST_RETRIES=2
    # shellcheck disable=SC2016 # the inner shell expands these
    FAKE_GPU_FAULT=gh100 kernwatt record --detail 3 -- \
        sh -c 'fake-program 5.05 "$@"; fake-program 0.15 new,50,1e8,0' sh a,40,1e8,1e8 b,110,1e8,5e8
    query_special_count() { query_db "select value / launches from kernel_counters join kernels using (kernel)
                   where kernel = '$1' and counter like '%xu%'"; }
    assert_near "$(query_special_count a)" 1e6 3
    assert_near "$(query_special_count b)" 5e6 3
    assert_sql_true "$(query_db "select count(*) from launch_totals") > 0"
    assert_sql_true "$(query_special_count new) > 1e6 and $(query_special_count new) < 3e6" # between the default ratio and this run's
}

@test "an early slow read does not change the meter's stride of ten ticks" {
    CUDA_VISIBLE_DEVICES=0 FAKE_GPU_FAULT=meter-stumbles kernwatt record -- fake-program 2.5 a,3000,1e9,0
    mode_s=$(query_db "select round(time_s, 2) from power_samples where t_s > 0.6 group by 1 order by count(*) desc limit 1")
    assert_sql_true "$mode_s between 0.2 and 0.3" # a late read on a loaded machine finds a later edge
}
