#!/usr/bin/env bats
# Recording without CUPTI's counters, or on a shared GPU. Uses the fake GPU.
# shellcheck disable=SC2030,SC2031 # each test has its own environment
load common
load coarse

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    use_fake_gpu
    export FAKE_GPU_NVML=gpm,utilisation CUDA_VISIBLE_DEVICES=0
}

@test "without permission, GPM is the counter source, and the measured energy is a label" {
    FAKE_GPU_FAULT=no-permission run -0 kernwatt record --name job -- fake-program 1.5 k,100,1e8,0
    assert_output_contains "counters are from gpm" NVreg_RestrictProfilingToAdminUsers
    assert_equal "$(query_db "select counter_source, scope, complete from runs; select max(counters_on) from power_samples")" $'gpm|board|1\n0'
    assert_near "$(query_db "select measured_energy_j - 100 * time_s from runs")" 450 3
    assert_near "$(query_db "select power_w from measurements where workload = 'job'")" 400 2
    assert_near "$(query_db "select value from kernel_counters where counter = 'gpm_fp32_cycles'")" 1.5e9 8
    assert_equal "$(query_db "select count(*) from kernel_counters; select count(*) from gaps")" $'3\n0'
}

@test "the fallbacks are utilisation and then the meter alone, and the causes are reported" {
    export FAKE_GPU_FAULT=dcgm
    FAKE_GPU_NVML=utilisation run -0 kernwatt record -- fake-program 0.3 k,100,1e8,0
    assert_output_contains "counters are from utilisation" "dcgmi profile --pause" Hopper
    FAKE_GPU_NVML='' run -0 kernwatt record -- fake-program 0.3 k,100,1e8,0
    assert_output_contains "no counters on" "no utilisation"
    assert_equal "$(query_db "select quote(counter_source), measured_energy_j > 0 from runs order by run")" $'\'utilisation\'|1\nNULL|1'
    run -0 kernwatt doctor --format csv
    assert_output_contains ",source,yes,gpm" "no model for Fake GPU with gpm counters"
    FAKE_GPU_FAULT='' FAKE_GPU_NVML=utilisation run -0 kernwatt doctor --format csv
    assert_output_contains ",source,yes,pm-sampling" ",gpm,no," ",utilisation,yes,"
}

@test "utilisation gets an SM counter from the grids, and monitor assumes that all SMs are active" {
    kernwatt record --counters utilisation -- fake-program 1 k,100,1e8,0 copy,100,0,0
    # The fake has nine multiprocessors at 1 GHz, and each launch has four blocks.
    assert_near "$(query_db "select sum(value) from part_count join counter on id = counter where name = 'traced_sm_cycles'")" \
        "$(query_db "select time_s from kernels") * 1e9 * 4 / 9" 1
    write_coarse_model utilisation
    sed s/nvml_memory_cycles/traced_sm_cycles/ utilisation.json >traced.json
    sed s/nvml_memory_cycles/nvml_busy_cycles/ utilisation.json >busy.json
    rm fake.log
    fake-program 1 k,300e6,0,0 >/dev/null 3>&- &
    wait_until 120 test -s fake.log
    sleep 0.3 # utilisation is that of the previous 100 ms
    for model in traced busy; do
        kernwatt monitor --model $model.json --counters utilisation --duration 0.5 --format json >$model.out
    done
    kill $!
    assert_sql_true "$(jq -s 'flatten[-1].predicted_w' busy.out) > 150"
    assert_near "$(jq -s 'flatten[-1].predicted_w' traced.out)" "$(jq -s 'flatten[-1].predicted_w' busy.out)" 10
}

@test "--counters uses the requested source or fails" {
    kernwatt record --counters utilisation -- fake-program 0.1 k,100,1e8,0
    kernwatt record --counters gpm -- fake-program 0.1 k,100,1e8,0
    assert_equal "$(query_db "select counter_source from runs order by run")" $'utilisation\ngpm'
    FAKE_GPU_FAULT=dcgm run -1 kernwatt record --counters pm-sampling -- touch ran
    assert_output_contains "another tool holds"
    FAKE_GPU_NVML=utilisation run -1 kernwatt record --counters gpm -- touch ran
    run -2 kernwatt record --counters magic -- touch ran
    run -2 kernwatt record --counters gpm --no-counters -- touch ran
    [ ! -e ran ]
}

@test "one calibrate makes a model of each source, with or without permission" {
    install_fake_workloads <<'END'
#!/bin/bash
for k in "" k,100,1e8,0 k,100,5e7,0 k,100,0,2e8 k,100,0,1e8 k,100,5e7,1e8 k,100,2e7,2e8; do
    fake-program "$(awk "BEGIN { print $3 + 0.2 }")" $k "window=w$k" >/dev/null
done
END
    prefix/bin/kernwatt calibrate --no-exact -o model.json --capture kept
    assert_equal "$(jq -c '[.models[].counter_source]' model.json)" '["pm-sampling","gpm","utilisation"]'
    assert_equal "$(query_db "select count(*) from measurements")" 7
    kernwatt predict --db new.db --model model.json --counters gpm -- fake-program 1 k,100,8e7,5e7
    assert_near "$(sqlite3 new.db "select predicted_energy_j - 100 * time_s from runs")" 290 8
    kernwatt import --db again.db kept-metered.kwcap kept-metered.kwcap
    assert_equal "$(sqlite3 again.db "select quote(counter_source) from runs order by run")" $'\'utilisation\'\nNULL\n\'gpm\''

    FAKE_GPU_FAULT=no-permission prefix/bin/kernwatt calibrate --db locked.db -o locked.json
    assert_equal "$(jq -c '[.models[].counter_source]' locked.json)" '["gpm","utilisation"]'
}

@test "kernels are split by time, with intervals that contain the true power, and no meter is read" {
    write_coarse_model gpm
    FAKE_GPU_FAULT=meter-forbidden kernwatt predict --model gpm.json --counters gpm -- fake-program 1.5 hot,1000,1e9,0 cool,1000,1e8,0
    assert_equal "$(query_db "select distinct quality from latest_predictions where kind = 'kernel'")" "split by time"
    assert_sql_true "$(query_db "select power_lo_w < 400 and 400 < power_hi_w from latest_predictions where kernel = 'hot'")"
    assert_sql_true "$(query_db "select power_lo_w < 130 and 130 < power_hi_w from latest_predictions where kernel = 'cool'")"
    assert_near "$(query_db "select predicted_energy_j - 100 * time_s from runs")" "750 * 0.33" 5
    assert_near "$(query_db "select sum(time_s) from latest_predictions")" "$(query_db "select time_s from runs")" 0.001
}

@test "the lag of utilisation causes no unattributed row, and the measured energy is printed first" {
    export BATS_TEST_RETRIES=2 # a pause of the test machine stretches one reading over the program's start
    write_coarse_model utilisation
    kernwatt record --counters utilisation -- sh -c 'fake-program 1 k,100,0,2e8; sleep 0.5'
    run -0 kernwatt predict --model utilisation.json
    [[ ${lines[0]} == "Measured board energy of run 1"* ]]
    assert_equal "$(query_db "select count(*) from latest_predictions where kind = 'unattributed'")" 0
    assert_near "$(query_db "select predicted_energy_j from runs")" "$(query_db "select measured_energy_j from runs")" 10
}

@test "a missing coarse model is reported before the program starts" {
    write_fake_model
    FAKE_GPU_FAULT=no-permission run -1 kernwatt predict --model fake.json -- touch ran
    assert_output_contains "counts are from gpm"
    FAKE_GPU_FAULT=no-permission run -1 kernwatt predict -- touch ran
    assert_output_contains "with gpm counters" "record measures"
    [ ! -e ran ]
}

@test "when GPM fails during a run, the meter continues" {
    FAKE_GPU_FAULT=gpm-dies run -0 kernwatt record --counters gpm -- fake-program 1.5 k,100,1e8,0
    assert_output_contains "have no samples"
    assert_near "$(query_db "select measured_energy_j - 100 * time_s from runs")" 450 3
    assert_equal "$(query_db "select count(*) from measurements; select distinct reason from gaps")" $'1\nUnknown Error'
}

@test "an untraced program is unattributed with GPM too" {
    write_coarse_model gpm
    run -0 kernwatt predict --model gpm.json --counters gpm -- env -u CUDA_INJECTION64_PATH fake-program 2 k,100,1e8,0
    assert_output_contains "are unattributed"
    assert_near "$(query_db "select power_w from latest_predictions where kind = 'unattributed'")" 400 5
}

@test "work of another process during a kernel is never attributed to that kernel" {
    write_fake_model
    export FAKE_GPU_NVML=processes
    run -0 kernwatt predict --model fake.json -- sh -c \
        '(sleep 1; env -u CUDA_INJECTION64_PATH fake-program 0.5 foreign,1000,1e9,0) & fake-program 3 mine,130,1.3e7,0; wait'
    assert_output_contains "another process worked"
    assert_near "$(query_db "select power_w from latest_predictions where kernel = 'mine'")" 130 1
    assert_near "$(query_db "select predicted_energy_j - 100 * time_s from runs")" "90 + 150" 2
    assert_near "$(query_db "select sum(time_s) from latest_predictions")" "$(query_db "select time_s from runs")" 0.001

    kernwatt predict --model fake.json -- sh -c 'fake-program 1 a,130,1e7,0 & fake-program 1 b,170,1e7,0,0,1; wait'
    assert_equal "$(query_db "select count(*) from notes where run = 2 and note like 'another process%'")" 0
}

@test "a program with a CUPTI profiler of its own gets its records, and the rest is unattributed" {
    write_fake_model
    run -0 --separate-stderr kernwatt predict --model fake.json -- fake-program 1 k,1000,1e9,0 profile
    assert_equal "$output" $'1000\n500'
    assert_equal "$(query_db "select launches from kernels; select count(*) from notes where note like '%CUPTI profiler%'")" $'500\n1'
    assert_near "$(query_db "select energy_j from latest_predictions where kind = 'unattributed'")" 200 2
}

@test "a MIG slice never gets the board's energy" {
    export FAKE_GPU_FAULT=mig
    for options in --no-counters "--counters gpm" "--counters utilisation"; do
        read -ra arguments <<<"$options"
        run -1 kernwatt record "${arguments[@]}" -- touch ran
        assert_output_contains "MIG slice"
    done
    run -1 kernwatt monitor --duration 1
    assert_output_contains "MIG slice"
    kernwatt monitor --job 1 --duration 0.3
    assert_equal "$(query_db "select gpus, quote(energy_j), covered_share from jobs")" "1|NULL|0.0"
}
