#!/usr/bin/env bats
# Sweeps of a GPU's clocks and power limit, on the fake GPU alone.
# shellcheck disable=SC2016 # the swept shells expand these
load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    use_fake_gpu
    kernwatt doctor | grep -q "Fake GPU" # so that no test below can reach a real GPU
    ln -s 650000 fake.log.limit          # an existing limit in mW, which must be restored
}

read_settings() {
    echo "$(readlink fake.log.core)/$(readlink fake.log.memory)/$(readlink fake.log.limit)"
}
export -f read_settings

are_settings_restored() {
    [ "$(read_settings)" = //650000 ]
}

assert_settings_restored() {
    wait_until 10 are_settings_restored
    [ -s fake.log.changes ]
}

has_no_capture() {
    ! compgen -G 'kernwatt.db-capture-*' >/dev/null
}

@test "each run has its settings, and the original ones are restored" {
    export CUDA_VISIBLE_DEVICES=0
    run -0 --separate-stderr kernwatt sweep --lock-core 500,default --lock-memory 1000 --cap-power 400,default \
        -- bash -c 'echo {core_mhz} {power_limit_w} $(read_settings)'
    assert_equal "$(sort <<<"$output")" "500 400 500/1000/400000
500 default 500/1000/650000
default 400 /1000/400000
default default /1000/650000"
    assert_equal "$(read_settings)" //650000
    assert_equal "$(query_db "select count(*) from parameters where name = 'core_mhz' and number = 500")" 2
}

@test "every GPU that the program can see is set, and no other" {
    run -0 --separate-stderr kernwatt sweep --cap-power 500 -- readlink fake.log.limit fake.log.limit1
    assert_equal "$output $(read_settings)" $'500000\n500000 //650000'
    [ ! -L fake.log.limit1 ]
    CUDA_VISIBLE_DEVICES=1 run -0 --separate-stderr kernwatt sweep --cap-power 500 -- readlink fake.log.limit fake.log.limit1
    assert_equal "$output" $'650000\n500000'
}

@test "a parameter's name changes no setting" {
    kernwatt sweep --param clock=500 --param core_mhz=500 --param power_limit_w=400 -- true
    [ ! -e fake.log.changes ]
}

@test "the settings are restored after a failure, Ctrl-C, and SIGKILL of the sweep or its process group" {
    # The last program outlives the sweep, and must not delay restoring the settings.
    for termination in 'exit 1' 'kill -INT 0' 'kill -KILL 0' \
        'trap "" TERM; kill -KILL $(cat pid); for i in {1..600}; do [ -e checked ] || sleep 0.1; done'; do
        rm -rf fake.log.changes kernwatt.db*
        setsid --wait bash -c 'echo $$ >pid; exec "$@"' - env --default-signal kernwatt sweep --lock-core 500 \
            --lock-memory 1000 --cap-power 400 -- bash -c "read_settings >observed; $termination" >log 2>&1 3>&- && false
        assert_equal "$(cat observed)" 500/1000/400000
        assert_settings_restored
    done
    touch checked
    wait_until 60 has_no_capture
}

teardown() {
    touch "$BATS_TEST_TMPDIR/checked"
}

@test "a setting that the GPU does not support is rejected before anything changes" {
    for case in "--lock-core 1000,600:nearest is 500" "--lock-memory 1900:nearest is 2000" "--cap-power 500,100:from 400 to 700 W"; do
        read -ra arguments <<<"${case%:*}"
        run -1 kernwatt sweep "${arguments[@]}" -- touch ran
        assert_output_contains "${case#*:}"
    done
    FAKE_GPU_FAULT=no-root run -1 kernwatt sweep --cap-power 400 -- touch ran
    assert_output_contains "cannot set the power limit" root
    CUDA_VISIBLE_DEVICES='' run -1 kernwatt sweep --cap-power 400 -- touch ran
    [ ! -e ran ]
    [ ! -e fake.log.changes ]
}

@test "a setting that cannot be restored is reported, and the others are restored" {
    FAKE_GPU_FAULT=core-sticks run -1 kernwatt sweep --lock-core 500 --cap-power 400 -- true
    assert_output_contains "cannot unlock the core clock" "-rgc"
    assert_equal "$(read_settings)" 500//650000
}

@test "calibrate --sweep-power-limits sets each limit, and restores the original one" {
    mkdir -p prefix/bin prefix/libexec/kernwatt
    cp "$BUILD/bin/kernwatt" prefix/bin
    cp "$BUILD"/libexec/kernwatt/kernwatt-{sampler,tracer.so,clock-keeper} prefix/libexec/kernwatt
    printf '%s\n' '#!/bin/bash' 'read_settings >>observed' '[ "$(read_settings)" != //422000 ] || kill -KILL $PPID' >prefix/libexec/kernwatt/kernwatt-workloads
    chmod +x prefix/libexec/kernwatt/kernwatt-workloads
    run -137 prefix/bin/kernwatt calibrate --sweep-power-limits
    assert_equal "$(uniq observed | paste -s)" $'//650000\t//520000\t//422000'
    assert_settings_restored
    sed -i '$d' prefix/libexec/kernwatt/kernwatt-workloads
    run prefix/bin/kernwatt calibrate --sweep-power-limits
    assert_output_contains "skipping the power limit" "takes power limits from 400"
    assert_equal "$(read_settings)" //650000
}
