#!/usr/bin/env bats
# Calibration and clock sweeps, on the fake GPU alone.
load common

# Copies the build to ./prefix, with kernwatt-workloads replaced by a script for the fake GPU.
setup() {
    cd "$BATS_TEST_TMPDIR" || return
    use_fake_gpu
    install_fake_workloads <<'END'
#!/bin/sh
if [ -L fake.log.core ] && [ -n "${WHILE_LOCKED:-}" ]; then eval "$WHILE_LOCKED"; fi
for k in "" k,100,1e8,0 k,100,5e7,0 k,100,0,2e8 k,100,0,1e8 k,100,5e7,1e8 k,100,2e7,2e8; do
    fake-program 0.25 $k "window=w$k" >/dev/null
done
END
}

@test "calibrate finds the GPU's true power, which excludes the power of the counters" {
    prefix/bin/kernwatt calibrate -o model.json
    assert_equal "$(jq -c '[.models[].counter_source]' model.json)" '["pm-sampling","range-profiler"]'
    for source in pm-sampling range-profiler; do
        assert_near "$(query_db "select value from coefficients where term = 'static' and model like '$source%'")" 100 4
        assert_near "$(query_db "select value from coefficients where term = 'instructions' and model like '$source%'")" 300 4
    done
    assert_equal "$(query_db "select count(*) from measurements where workload_group = 'micro'")" 7
    assert_equal "$(jq -c .clock_pairs model.json)" "[[1000,2000],[500,2000],[1000,1000],[500,1000]]"
    [ ! -e fake.log.changes ]

    CUDA_VISIBLE_DEVICES=1 prefix/bin/kernwatt calibrate --db second.db --quick --from model.json
    assert_near "$(sqlite3 second.db "select value from coefficients where term = 'static'")" 150 6
}

@test "a GPU that cannot replay still gets its sampled model" {
    FAKE_GPU_FAULT=no-replay run -0 prefix/bin/kernwatt calibrate -o model.json
    assert_output_contains "another tool holds"
    assert_equal "$(jq -c '[.models[].counter_source]' model.json)" '["pm-sampling"]'
}

@test "calibrate rejects a GPU that is shared or has no meter" {
    FAKE_GPU_FAULT=no-meter run -1 prefix/bin/kernwatt calibrate
    assert_output_contains "needs the GPU's meter"
    fake-program 4 foreign,1000,1e9,0 3>&- &
    run -1 prefix/bin/kernwatt calibrate -o model.json
    assert_output_contains "another process"
    [ ! -e model.json ]
    wait $!
}

are_clocks_unlocked() {
    [ ! -L fake.log.core ] && [ ! -L fake.log.memory ]
}

assert_clocks_restored() {
    wait_until 10 are_clocks_unlocked
    assert_equal "$(head -n 1 fake.log.changes) $(find . -type l)" "core 500 "
}

@test "--sweep-clocks measures at lower clocks, fits the timing model, and unlocks the clocks" {
    prefix/bin/kernwatt calibrate --sweep-clocks -o model.json
    assert_clocks_restored
    assert_equal "$(query_db "select core_mhz, mem_mhz, count(*) from measurements group by 1, 2")" $'500.0|2000.0|7\n1000.0|1000.0|7\n1000.0|2000.0|7'
    kernwatt predict --clocks 750 -- fake-program 0.3 k,130,1e8,0
    assert_equal "$(query_db "select quality from predictions where kernel = 'k'")" resolved
    assert_near "$(query_db "select time_s from predictions where kernel = 'k'")" "0.3 * 1000 / 750" 8
}

@test "the clocks are restored after an error, Ctrl-C, and SIGKILL of kernwatt or its process group" {
    # shellcheck disable=SC2016 # the workloads' shell expands these
    for termination in 'exit 1' 'kill -INT 0' 'kill -KILL $PPID; sleep 1; exit' 'kill -KILL 0'; do
        rm -f fake.log* kernwatt.db
        WHILE_LOCKED=$termination run setsid --wait env --default-signal prefix/bin/kernwatt calibrate --sweep-clocks -o model.json
        [ "$status" != 0 ]
        [ ! -e model.json ]
        assert_clocks_restored
    done
}

@test "--sweep-clocks keeps an existing clock lock, and reports a permission error" {
    ln -s 700 fake.log.core
    run -1 prefix/bin/kernwatt calibrate --sweep-clocks
    assert_output_contains "already set"
    assert_equal "$(readlink fake.log.core)" 700
    rm fake.log.core
    FAKE_GPU_FAULT=no-root run -1 prefix/bin/kernwatt calibrate --sweep-clocks
    assert_output_contains "cannot lock the core clock" root
    [ ! -e fake.log.changes ]
}

@test "calibrate takes labels from a wall meter's two supplies, and fits the host's baseline" {
    prefix/bin/kernwatt calibrate --no-exact
    cat >prefix/libexec/kernwatt/kernwatt-workloads <<'END'
#!/bin/sh
echo "$2 $3" >arguments
for case in 0: 300:k,100,1e8,0 150:k,100,5e7,0 200:k,100,0,2e8 100:k,100,0,1e8 250:k,100,5e7,1e8 260:k,100,2e7,2e8; do
    echo $((100 + ${case%:*})) >new && mv new watts && sleep 0.1
    fake-program 0.6 ${case#*:} "window=w${case#*:}" >/dev/null
done
END
    echo 100 >watts
    FAKE_GPU_FAULT=no-meter run -0 prefix/bin/kernwatt calibrate --no-exact -o model.json \
        --meter-command 'while cat watts; do sleep 0.02; done' --meter-command 'while echo 80; do sleep 0.03; done'
    assert_output_contains baseline
    assert_equal "$(cat arguments) $(jq -c '[.models[].scope]' model.json)" '2.000 8.000 ["machine"]'
    assert_equal "$(query_db "select scope, count(*), min(core_mhz) from measurements group by 1")" $'board|7|1000.0\nmachine|7|1000.0'
    terms="select value from coefficients join models using (model) where scope = 'machine' and term"
    assert_near "$(query_db "$terms = 'static'")" 180 4
    assert_near "$(query_db "$terms = 'instructions'")" 300 4
    run -1 prefix/bin/kernwatt calibrate --quick --from model.json
    assert_output_contains "scope machine" board
}

@test "calibrate --from a sweep takes its voltage curve, and trains the other terms anew" {
    write_fake_model
    jq '.models[0] |= (.counter_source = "sweep" | .voltage_squared = [range(11) | 0.3 + 0.07 * .])' fake.json >sweep.json
    run -2 prefix/bin/kernwatt calibrate --quick --from sweep.json
    prefix/bin/kernwatt calibrate --no-exact --from sweep.json -o model.json
    assert_equal "$(jq -r '.models[0].origin.method' model.json)" robust
    assert_near "$(jq '.models[0].voltage_squared[5]' model.json)" 0.65 1
}
