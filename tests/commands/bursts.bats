#!/usr/bin/env bats
# Recording in bursts, on the fake GPU. tests/unit/test_bursts.c and test_burst_schedule.c check the
# estimates and the timing, which a live run cannot do exactly.
load common
load faults

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    use_fake_gpu
    type -P python3 >/dev/null || skip "no Python"
    export FAKE_GPU_NVML=gpm,utilisation CUDA_VISIBLE_DEVICES=0 ASAN_OPTIONS=verify_asan_link_order=0
}

# Tracing these would cost 1.5% by the tracer's estimate.
KERNELS=("a,40,3e7,0" "b,700,0,5e8" "c,45,1e7,1e7" "d,30,0,5e7" "e,20,1e7,0")

has_untraced_record() {
    python3 - kernwatt.db-capture-*/tracer-*.stream <<'PYTHON'
import struct, sys
data, offset, types = open(sys.argv[1], "rb").read(), 0, []
while offset + 8 <= len(data):
    record_type, size = struct.unpack_from("II", data, offset)
    types.append(record_type)
    offset += 8 + size
sys.exit(types.count(34) < 3)
PYTHON
}

count_launch_bytes() {
    cat kernwatt.db-capture-*/tracer-*.stream | wc -c
}

has_more_launch_bytes_than() {
    (($(count_launch_bytes) > $1))
}

# usage: start_recording OPTIONS ARGUMENT...
# Records a long program in the background. Faults are active while the file "fault" exists.
start_recording() {
    # shellcheck disable=SC2016,SC2086 # the inner shell expands these, and OPTIONS is a list
    FAKE_GPU_WHILE=fault kernwatt record $1 -- sh -c 'touch fault; echo $$ >pid; exec fake-program 300 "$@"' sh "${@:2}" \
        >/dev/null 2>stderr.log 3>&- &
    recorder=$!
    wait_until 60 test -s pid
}

stop_recording() {
    kill "$(cat pid)"
    wait "$recorder" || assert_equal $? 143
    assert_db_valid
    assert_equal "$(count_captures)" 0
}

teardown() {
    rm -f fault
    [ "$BATS_TEST_COMPLETED" ] || [ ! -s pid ] || kill "$(cat pid)" || true
}

@test "after the first burst, counters and tracing are off, and launches are estimated" {
    start_recording "--overhead 0.3" "${KERNELS[@]}"
    wait_until 120 has_untraced_record
    stop_recording
    assert_sql_true "$(query_db "select min(end_s) from bursts") between 2.9 and $(query_db "select time_s from runs")"
    assert_equal "$(query_db "select max(traced_fraction) < 1 from kernels")" 1
    assert_near "$(query_db "select launches * traced_fraction from kernels where kernel = 'b'")" \
        "$(query_db "select count(*) from launches where kernel = 'b'")" 0.001
    assert_equal "$(query_db "select sum(launches) from kernels")" \
        "$(query_db "select (select count(*) from launches) + sum(launches) from launch_totals where is_estimated")"
    assert_near "$(query_db "select value / launches from kernel_counters join kernels using (kernel)
                             where kernel = 'b' and counter like 'dram%'")" 5e8 5
    assert_equal "$(query_db "select min(counters_on), max(counters_on) from power_samples")" "0|1"
}

@test "tracing stays on if it fits the budget, so launch counts are exact" {
    rounds=$(kernwatt record --overhead 0.3 -- fake-program 4.5 a,3000,1e9,0)
    assert_equal "$(query_db "select launches, traced_fraction from kernels")" "$rounds|1.0"
    assert_equal "$(query_db "select count(*) from launches")" "$rounds"
}

@test "the default, a declared window and a GPU without signals keep everything" {
    kernwatt record -- fake-program 4 "${KERNELS[@]}"
    rm "$FAKE_GPU_LOG"
    # shellcheck disable=SC2016 # the inner shell expands these
    kernwatt record --overhead 0.3 -- sh -c 'touch "$KERNWATT_WINDOWS"; exec fake-program 4 "$@"' sh "${KERNELS[@]}"
    rm "$FAKE_GPU_LOG"
    FAKE_GPU_NVML='' kernwatt record --overhead 0.3 -- fake-program 4 "${KERNELS[@]}"
    assert_equal "$(query_db "select min(traced_fraction) from kernels")" 1.0
    assert_equal "$(query_db "select count(*), sum(end_s = time_s) from bursts join runs using (run)")" "3|3"
}

@test "invalid burst options are rejected" {
    for value in 0 -1 101 nan; do
        run -2 kernwatt record --overhead "$value" -- true
        assert_output_contains "invalid --overhead"
    done
    run -2 kernwatt record --detach -- true
    assert_output_contains "pass --overhead"
    for options in "--overhead 1 --detail 5" "--overhead 1 --exact" "--detach --detail 5" "--detach --operators"; do
        # shellcheck disable=SC2086 # a list of options
        run -2 kernwatt record $options -- true
        assert_output_contains "cannot be combined"
    done
}

@test "a profiler that the program starts in the first burst keeps all its records" {
    run -0 --separate-stderr kernwatt record --overhead 0.3 -- fake-program 5 "${KERNELS[@]}" profile
    assert_near "${lines[1]}" "${lines[0]} * 5 / 2" 0.1
}

@test "a sampler that is killed while it switches leaves a valid run, and tracing resumes" {
    local -A budgets=([disabling]=0.3 [enabling]=100)
    for switch in disabling enabling; do
        rm -f kernwatt.db* pid fault "$FAKE_GPU_LOG"
        FAKE_GPU_FAULT=$switch-hangs start_recording "--overhead ${budgets[$switch]}" "${KERNELS[@]}"
        wait_until 120 test -e $switch-hangs
        kill -KILL "$(pgrep -P "$recorder" -f kernwatt-sampler)"
        wait_until 120 has_more_launch_bytes_than $(($(count_launch_bytes) + 50000))
        stop_recording
        # The interrupted switch is not recorded, so the counters keep their state from before it.
        assert_equal "$(query_db "select iif(end_s = time_s, 'disabling', 'enabling') from bursts join runs using (run)")" $switch
        assert_sql_true "$(query_db "select min(value) from kernel_counters where kernel = 'b' and counter like 'dram%'") > 0"
    done
}

@test "a program or recorder that is killed while the counters switch leaves a valid run" {
    FAKE_GPU_FAULT=disabling-hangs start_recording "--overhead 0.3" "${KERNELS[@]}"
    wait_until 120 test -e disabling-hangs
    kill -KILL "$recorder" "$(cat pid)"
    rm fault pid
    wait_until 60 recover_all_captures
    assert_db_valid
    assert_equal "$(query_db "select complete, (select count(*) from kernels) from runs")" "0|5"
}

@test "a burst whose counters another profiler has taken is noted, and the run continues" {
    FAKE_GPU_FAULT=dcgm start_recording "--overhead 100" "${KERNELS[@]}"
    wait_until 120 grep -qr "has no counters" --include='sampler-*' .
    stop_recording
    assert_equal "$(query_db "select count(*) from notes where note like 'a burst on % has no counters%'")" 1
    assert_equal "$(query_db "select count(*) from bursts")" 1
}

@test "--detach detaches CUPTI between bursts, and attaches it for the next" {
    start_recording "--detach --overhead 1" synchronize "${KERNELS[@]}"
    has_detached_twice() { [[ -e detached && $(<detached) == ..* ]]; }
    wait_until 200 has_detached_twice
    stop_recording
    assert_sql_true "$(query_db "select max(start_s) from launches") > $(query_db "select min(end_s) from bursts")"
}

@test "--detach leaves CUPTI attached in a program that has used a graph" {
    start_recording "--detach --overhead 0.3" synchronize cuGraphLaunch "${KERNELS[@]}"
    wait_until 120 has_untraced_record
    stop_recording
    [ ! -e detached ]
}
