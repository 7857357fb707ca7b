#!/usr/bin/env bats
# NVML's energy counter and power reading, on the fake GPU. It idles at 100 W, and the kernel
# k,1000,1e9,0 adds 300 W.
# shellcheck disable=SC2030,SC2031 # each test has its own environment
load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    use_fake_gpu
    export CUDA_VISIBLE_DEVICES=0 FAKE_GPU_NVML=average-power,instant-power
}

# usage: assert_latest_energy KERNEL_JOULES PERCENT
assert_latest_energy() {
    assert_near "$(query_db "select measured_energy_j - 100 * time_s from runs order by run desc limit 1")" "$1" "$2"
}

@test "a correct counter passes the check under a bursty load" {
    run -0 kernwatt record --no-counters -- sh -c \
        'fake-program 0.3 k,1000,2e9,0; sleep 1.2; fake-program 1 k,1000,1e9,0; sleep 1; fake-program 0.4 k,1000,2e9,0'
    assert_latest_energy 720 3
    assert_equal "$(query_db "select count(*) from notes")" 0
}

@test "a GPU with no energy counter is measured by its power reading" {
    FAKE_GPU_FAULT=no-meter run -0 kernwatt record --no-counters -- fake-program 2 k,1000,1e9,0
    assert_output_contains "instantaneous power reading" "cannot read the energy counter"
    assert_latest_energy 600 5
    assert_near "$(query_db "select power_w from measurements")" 400 3
    sleep 1 # the 1 s average must not include the first run
    FAKE_GPU_FAULT=no-meter FAKE_GPU_NVML=average-power run -0 kernwatt record --no-counters -- \
        sh -c 'sleep 0.5; fake-program 2 k,1000,1e9,0; sleep 0.5'
    assert_output_contains "1 s average power reading"
    assert_latest_energy 600 5
}

@test "a power reading that drops to 0 W for seconds gives no energy" {
    FAKE_GPU_WHILE=failing FAKE_GPU_FAULT=power-zero FAKE_GPU_NVML=instant-power,no-energy-counter run -0 kernwatt record --no-counters -- \
        sh -c 'sleep 0.5; touch failing; sleep 1.5; rm failing; sleep 0.5'
    assert_output_contains "0 W is implausible" "no measured energy"
    assert_equal "$(query_db "select measured_energy_j is null from runs; select distinct round(power_w) from power_samples where power_w not null")" $'1\n100.0'
}

@test "a counter that disagrees with the power reading is replaced by that reading" {
    FAKE_GPU_FAULT=meter-scaled FAKE_GPU_ENERGY_SCALE=0.57 run -0 kernwatt record --no-counters -- fake-program 2 k,1000,1e9,0
    assert_output_contains "implausible 5" "from the power reading"
    assert_latest_energy 600 5
}

@test "an implausible counter with no power reading is rejected before the program starts" {
    for scale in 0.0013 39; do
        FAKE_GPU_NVML='' FAKE_GPU_FAULT=meter-scaled FAKE_GPU_ENERGY_SCALE=$scale run -1 kernwatt record --no-counters -- touch ran
        assert_output_contains implausible "power limit" --meter-command
    done
    [ ! -e ran ]
}

@test "a counter that fails during the run gives no energy and no wrong label" {
    export FAKE_GPU_FAULT=meter-scaled FAKE_GPU_WHILE=failing
    for case in "0.5:average-power:disagrees with the power reading" "10::implausible for this GPU"; do
        IFS=: read -r scale features message <<<"$case"
        rm -f failing
        FAKE_GPU_ENERGY_SCALE=$scale FAKE_GPU_NVML=$features run -0 kernwatt record --no-counters -- \
            sh -c 'touch failing; fake-program 5 k,1000,1e9,0'
        assert_output_contains "$message"
    done
    assert_equal "$(query_db "select count(measured_energy_j) from runs; select count(*) from measurements")" $'0\n0'
}
