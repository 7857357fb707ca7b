#!/usr/bin/env bats
# One recording gives the measured total, its split by kernel and range, and training rows.
load common

# The fake's kernels a and b draw 400 and 300 W, and counting adds 30 W.
use_one_fake_gpu() {
    use_fake_gpu
    export CUDA_VISIBLE_DEVICES=0
}

query_kernel_power() {
    query_db "select energy_j / time_s from kernel_energies where kernel = '$1'"
}

assert_rows_add_up() {
    assert_near "$(query_db "select sum(energy_j) from kernel_energies")" \
        "$(query_db "select sum(energy_j) from metered_totals")" 1e-6
}

@test "a GPU with no model gets its total, its kernels' energies and a training row for each phase" {
    use_one_fake_gpu
    FAKE_GPU_NVML=gpm run -0 kernwatt record --overhead 0.3 --name job -- fake-program 8 a,1000,1e9,0 then=6 b,1000,0,2e9
    assert_output_contains "Measured board energy of run 1" "adapted to this run"
    assert_near "$(query_db "select energy_j - 100 * time_s from metered_totals join runs using (run)")" "8 * 300 + 6 * 200" 1.5
    assert_equal "$(query_db "select measured_energy_j is iif(energy_hi_j < 1.005 * energy_j, energy_j, null)
                              from metered_totals join runs using (run)")" 1
    assert_rows_add_up
    assert_near "$(query_kernel_power a)" 400 3
    assert_near "$(query_kernel_power b)" 300 3
    assert_equal "$(query_db "select distinct energy_from from kernel_energies; select count(*) from predictions")" $'measured\n0'

    assert_near "$(query_db "select max(power_w) from measurements where workload like 'job%'")" 400 2
    assert_near "$(query_db "select min(power_w) from measurements where workload like 'job%'")" 300 2
    write_fake_model
    assert_sql_true "$(kernwatt validate --model fake.json --format json | jq '.[0].error_percent') < 5"
}

@test "a short run has its corrected total with an interval, and no measured energy" {
    use_one_fake_gpu
    write_fake_model
    kernwatt record --model fake.json --capture run.kwcap -- fake-steps 150 plain 4
    assert_equal "$(query_db "select count(measured_energy_j) from runs; select count(measured_energy_j) from ranges")" $'0\n0'
    expected_j=$(query_db "select 100 * time_s + 150 * 1.7 + 0.3 from runs")
    assert_sql_true "$(query_db "select $expected_j between energy_lo_j and energy_hi_j from metered_totals")"
    assert_rows_add_up
    assert_near "$(query_kernel_power forward)" "100 + 0.9 / 0.0027" 4
    assert_near "$(query_db "select energy_per_unit_j from range_energies where \"range\" = 'step'")" "2.5 / 4" 4
    assert_near "$(query_db "select energy_j from range_energies where \"range\" = 'forward'")" \
        "$(query_db "select energy_j from kernel_energies where kernel = 'forward'")" 3

    # The model alone gives the prediction, and import gives the same split as record.
    expected=$(query_db "select kernel, energy_j from kernel_energies")
    rm kernwatt.db
    kernwatt import --model fake.json run.kwcap
    assert_equal "$(query_db "select kernel, energy_j from kernel_energies")" "$expected"
    predicted=$(kernwatt predict --model fake.json --format csv)
    query_db "update card set metered_j = 2 * metered_j; update power_sample set power_w = 2 * power_w"
    assert_equal "$(kernwatt predict --model fake.json --format csv)" "$predicted"
}

@test "with no meter the view holds the prediction, and with no counters the total" {
    use_one_fake_gpu
    write_fake_model
    run -0 kernwatt record --no-meter --model fake.json -- fake-program 0.5 a,1000,1e9,0
    assert_output_contains "Predicted energy of run 1"
    assert_equal "$(query_db "select distinct energy_from from kernel_energies")" predicted
    assert_near "$(query_db "select sum(energy_j) from kernel_energies")" "$(query_db "select predicted_energy_j from runs")" 1e-6
    kernwatt record --no-counters -- fake-steps 200
    assert_equal "$(query_db "select kind, energy_j from kernel_energies where run = 2")" \
        "unattributed|$(query_db "select measured_energy_j from runs where run = 2")"
    assert_equal "$(query_db "select count(measured_energy_j) from ranges where \"range\" = 'forward'")" 0
}

@test "record rejects a model that it cannot use before the program starts" {
    use_one_fake_gpu
    run -1 kernwatt record --model h100 -- touch started
    assert_output_contains --any-device
    run -2 kernwatt record --model h100 --no-counters -- touch started
    run -2 kernwatt record --top -1 -- touch started
    [ ! -e started ]
}

@test "on a real H200, the split agrees with a pass without counters, by its own model and by the H100's" {
    PYTHONPATH=$SOURCE/tests/bench python3 -B -c 'import pathlib, sensor_logs, sys
passes = sensor_logs.read_passes(sys.argv[1])
sensor_logs.write_capture(pathlib.Path("counted.kwcap"), passes["tuning", True], "pm-sampling")
sensor_logs.write_capture(pathlib.Path("metered.kwcap"), passes["tuning", False], None)' "$DATA/sensors/h200-c84e3524.csv.gz"
    # These are the workloads that ran equally fast in both passes.
    rows="from kernel_energies e join measurements m on m.workload = e.kernel and m.run = 2
          join observation o on o.workload = e.kernel and o.counted where e.run = 1 and abs(o.time_s / m.time_s - 1) < 0.03"
    for model in h200 h100; do
        kernwatt import --model $model --any-device counted.kwcap metered.kwcap
        assert_sql_true "$(query_db "select split_by like '%$model%' from metered_totals where run = 1")"
        assert_near "$(query_db "select sum(e.energy_j) / sum(e.time_s * m.power_w) $rows")" 1 1
        assert_sql_true "$(query_db "select count(*) > 50 and avg(abs(e.energy_j / e.time_s / m.power_w - 1)) < 0.05 $rows")"
        assert_sql_true "$(query_db "select avg(m.power_w * e.time_s between energy_lo_j and energy_hi_j) > 0.75 $rows")"
    done
}
