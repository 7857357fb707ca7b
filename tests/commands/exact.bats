#!/usr/bin/env bats
# record --exact, on the fake GPU.
load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    use_fake_gpu
}

query_counter() {
    query_db "select value from kernel_counters where kernel = '$1' and counter like '$2%'"
}

count_replays() {
    query_db "select count(*) from gaps where reason = 'replay'"
}

@test "a few launches are replayed, and all get counts" {
    rounds=$(kernwatt record --exact -- fake-program 0.5 a,100,1e8,0 b,300,0,6e8 2>errors)
    assert_equal "$(query_db "select kernel, launches from kernels; select * from notes")" "a|$rounds"$'\n'"b|$rounds"
    assert_near "$(query_counter a sm__inst)" "$rounds * 1e8" 0.5
    assert_near "$(query_counter b dram)" "$rounds * 6e8" 0.5
    assert_equal "$(query_counter a dram) $(query_db "select counter_source from runs")" "0.0 range-profiler"
    assert_sql_true "$(count_replays) between 6 and 10"
}

@test "one kernel at two sizes is scaled by each launch's time" {
    rounds=$(kernwatt record --exact -- fake-program 0.4 k,50,1e7,0 k,50,1e7,0 k,50,1e7,0 k,500,1e8,0)
    assert_near "$(query_counter k sm__inst)" "$rounds * 1.3e8" 1
}

@test "predict excludes the replay time, and explains cache hits" {
    print_fake_table | sed 's/_realtime//' >replayed.csv
    kernwatt import --db model.db replayed.csv
    kernwatt train --db model.db --method nnls -o model.json
    rounds=$(kernwatt predict --model model.json --exact --explain --format json --output rows.json -- \
        fake-program 0.5 a,100,1e8,0 b,300,0,6e8)
    assert_equal "$(jq -c '.[] | select(.kernel == "b") | [.quality, .l1_hit_percent, .l2_hit_percent] | map(if type == "number" then round else . end)' rows.json)" '["replayed",25,50]'
    assert_near "$(query_db "select energy_j from latest_predictions where kernel = 'b'")" "$rounds * 300 * 300e-6" 1
    assert_near "$(query_db "select sum(time_s) + (select sum(time_s) from gaps) from latest_predictions")" "$(query_db "select time_s from runs")" 0.1
    run -0 kernwatt predict --model model.json --explain
    assert_output_contains l2_hit_%

    rm model.db
    write_fake_model
    run -1 kernwatt predict --model fake.json --exact -- touch ran
    assert_output_contains range-profiler
    [ ! -e ran ]
}

@test "a kernel that may wait on another GPU, a process or the host is never replayed" {
    for blocking_kernel in ncclDevKernel_AllReduce host_polling; do
        rm -f kernwatt.db
        kernwatt record --exact -- fake-program 0.3 a,100,1e8,0 $blocking_kernel,100,1e8,0
        assert_equal "$(query_db "select group_concat(distinct kernel) from kernel_counters; select count(*) from kernels")" $'a\n2'
        [[ $(query_db "select note from notes") == *"never replayed"*$blocking_kernel* ]]
    done
    rm kernwatt.db
    run -0 kernwatt record --exact -- fake-program 0.2 a,100,1e8,0 cuIpcOpenMemHandle_v2
    assert_output_contains "shares memory" "without --exact"
    assert_equal "$(count_replays) $(query_db "select count(*) from kernels")" "0 1"
}

@test "nothing is replayed while a graph is captured, or outside the recorded time" {
    kernwatt record --exact -- fake-program 0.2 a,100,1e8,0 cuStreamBeginCapture_v2
    assert_equal "$(count_replays)" 0
    kernwatt record --exact --delay 0.6 -- fake-program 1.5 a,100,1e8,0
    assert_sql_true "$(count_replays) >= 3 and $(query_db "select min(start_s) from gaps") >= 0"
}

@test "each GPU of a program is replayed" {
    kernwatt record --exact -- fake-program 0.4 a,100,1e8,0,0 a,100,3e8,0,1
    assert_equal "$(query_db "select round(value / launches / 1e8) from kernel_counters join kernels using (gpu, kernel) where counter like 'sm__inst%' order by gpu")" $'1.0\n3.0'
}

@test "a replay failure reports its cause, and does not affect the program" {
    FAKE_GPU_FAULT=no-permission run -1 kernwatt record --exact -- touch ran
    assert_output_contains "no permission"
    [ ! -e ran ]
    FAKE_GPU_FAULT=no-replay run -7 kernwatt record --exact -- fake-program 0.2 a,100,1e8,0 exit=7
    assert_output_contains "another tool holds"
    run -2 kernwatt record --exact --no-counters -- true
}

@test "replay is refused under MPS, and stops at a green context" {
    FAKE_GPU_FAULT=mps run -1 kernwatt record --exact -- touch ran
    assert_output_contains MPS "without --exact"
    [ ! -e ran ]
    run kernwatt record --exact -- env FAKE_GPU_FAULT=mps fake-program 0.2 a,100,1e8,0
    assert_output_contains "replay stopped" MPS
    run kernwatt record --exact -- fake-program 0.2 a,100,1e8,0 cuGreenCtxCreate
    assert_output_contains "replay stopped" "green context"
    assert_equal "$(count_replays)" 0
}
