#!/usr/bin/env bats
# Recording, through the real tracer and sampler, on the fake GPU.
load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    use_fake_gpu
}

A=GPU-aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa
B=GPU-bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb

query_count_per_launch() {
    query_db "select value / launches from kernel_counters join kernels using (run, gpu, kernel)
       where kernel = '$1' and counter like '$2%'"
}

@test "kernels shorter than a sample get their own counts" {
    rounds=$(kernwatt record -- fake-program 1 _Z3addPfi,137,1e8,2e6 move,291,1e6,2e8)
    assert_equal "$(query_db "select group_concat(kernel || ' ' || launches, '; ') from kernels")" "add(float*, int) $rounds; move $rounds"
    assert_equal "$(query_db "select count(*), min(grid), min(block) from launches")" "$((2 * rounds))|4x1x1|256x1x1"
    assert_near "$(query_count_per_launch 'add(float*, int)' sm__inst)" 1e8 1
    assert_near "$(query_count_per_launch move dram)" 2e8 1
    assert_equal "$(query_db "select complete, counter_source, device from runs")" "1|pm-sampling|Fake GPU"
    assert_equal "$(ls)" $'fake.log\nkernwatt.db'
}

@test "the program keeps its streams, arguments and exit status" {
    run -7 --separate-stderr kernwatt record sh -c 'cat; printf "[%s]" "$@"; exit 7' sh --db '' 'a b' <<<in
    assert_equal "$output" $'in\n[--db][][a b]'
    assert_equal "$(query_db "select exit_status, complete from runs")" "7|1"
    assert_equal "$(query_db "select count(*) from notes where note like 'no launch was traced%'")" 1
}

@test "power with counters on is never the run's energy or a label" {
    kernwatt record -- fake-program 1.5 k,100,1e8,0
    assert_equal "$(query_db "select measured_energy_j is null from runs; select count(*) from measurements")" $'1\n0'
    assert_near "$(query_db "select avg(power_w) from power_samples where counters_on
        and t_s - time_s / 2 > (select min(start_s) from launches) and t_s + time_s / 2 < (select max(start_s) from launches)")" 430 5
}

@test "with counters off the energy is measured, and a pair of runs makes a row" {
    kernwatt record --no-counters --name job -- fake-program 1 k,100,1e8,0
    assert_near "$(query_db "select measured_energy_j - 100 * time_s from runs")" 300 3
    assert_near "$(query_db "select power_w from measurements where workload = 'job' and workload_group = 'real'")" 400 2
    assert_equal "$(query_db "select scope, counter_source is null from runs")" "board|1"
    kernwatt record --name job -- fake-program 0.5 k,100,1e8,0
    write_fake_model
    assert_near "$(kernwatt validate --model fake.json --by workload --format json | jq '.[0].power_w')" 400 1
}

@test "runs of one name that did different work are not paired" {
    kernwatt record --no-counters --name job -- fake-program 0.4 k,100,1e8,0
    kernwatt record --name job -- sh -c 'fake-program 0.1 k,100,1e8,0; sleep 0.4; fake-program 0.1 k,100,1e8,0'
    write_fake_model
    run -1 kernwatt validate --model fake.json
    assert_output_contains "left out job" "different work"
}

@test "child processes are traced, and GPUs are matched by UUID in any order" {
    CUDA_VISIBLE_DEVICES=1,0 kernwatt record --no-counters -- sh -c \
        'CUDA_VISIBLE_DEVICES=0 fake-program 0.6 first,100,1e8,0 & fake-program 0.6 second,100,0,1e8; wait'
    assert_equal "$(query_db "select gpu from kernels order by kernel")" "$A"$'\n'"$B"
    assert_near "$(query_db "select power_w from measurements order by 1 limit 1")" 250 2
    assert_near "$(query_db "select avg(power_w) from power_samples where source = '$A' and t_s between 0.3 and 0.5")" 400 5
    assert_near "$(query_db "select measured_energy_j - 250 * time_s from runs")" "0.6 * 400" 5
}

@test "a GPU that the program did not use is not part of the run" {
    kernwatt record -- fake-program 0.3 k,130,1e8,0,1
    assert_equal "$(query_db "select distinct source from power_samples")" "$B"
    assert_near "$(query_count_per_launch k sm__inst)" 1e8 1
}

@test "rows add up to the run, with streams that overlap and with copies" {
    write_fake_model
    kernwatt predict --model fake.json -- fake-program 0.8 a,1700,3e8,0 copy,1430,0,1e8 b,900,0,4e8,0,1
    assert_equal "$(query_db "select group_concat(kind) from (select kind from latest_predictions order by 1)")" copy,idle,kernel,kernel
    assert_near "$(query_db "select sum(time_s) from latest_predictions")" "$(query_db "select time_s from runs")" 0.001
    assert_near "$(query_db "select predicted_energy_j - 100 * time_s from runs")" "$(query_db "select launches * (0.09 + 0.01 + 0.04) from kernels limit 1")" 1
}

@test "another process's work is unattributed" {
    write_fake_model
    fake-program 0.5 foreign,1000,1e9,0 &
    kernwatt predict --model fake.json -- sh -c 'sleep 0.7; fake-program 0.3 mine,130,1e7,0'
    assert_near "$(query_db "select power_w from latest_predictions where kind = 'unattributed'")" 400 2
    assert_near "$(query_db "select power_w from latest_predictions where kind = 'idle'")" 100 2
    assert_near "$(query_count_per_launch mine sm__inst)" 1e7 1
}

@test "sampling recovers from an overflow, and the gap is recorded" {
    FAKE_GPU_FAULT=overflow run -0 kernwatt record -- fake-program 1.5 a,137,1e8,0 b,291,0,2e8
    assert_output_contains "have no samples"
    assert_equal "$(query_db "select reason, start_s + time_s < 1.4 from gaps")" "the sample buffer overflowed|1"
    assert_near "$(query_count_per_launch a sm__inst)" 1e8 1
    assert_equal "$(query_db "select complete from runs")" 1
}

@test "an unsampled kernel has NULL energy, and so has the run" {
    write_fake_model
    FAKE_GPU_FAULT=sampler-crashes run -0 kernwatt predict --model fake.json -- sh -c \
        'fake-program 0.2 early,130,1e8,0; sleep 1; fake-program 0.1 late,130,1e8,0'
    assert_output_contains "not counted"
    assert_equal "$(query_db "select kernel from latest_predictions where energy_j is null and quality is null")" late
    assert_equal "$(query_db "select predicted_energy_j is null, complete from runs")" "1|0"
}

@test "a crash is stored as a partial run, with the signal's exit status" {
    run -139 kernwatt record -- fake-program 1.2 k,100,1e8,0 crash
    assert_output_contains "killed by signal 11"
    assert_equal "$(query_db "select complete, exit_status from runs; select launches > 5000 from kernels")" $'0|139\n1'
}

@test "fork duplicates no launch, and _exit loses only unflushed launches" {
    rounds=$(kernwatt record -- fake-program 0.2 k,100,1e8,0 fork)
    assert_equal "$(query_db "select launches from kernels; select complete from runs")" "$rounds"$'\n1'
    kernwatt record -- fake-program 1.2 k,100,1e8,0 _exit
    assert_equal "$(query_db "select launches > 5000 from kernels where run = 2; select complete from runs where run = 2")" $'1\n0'
}

@test "SIGTERM reaches the program, and the run is kept" {
    kernwatt record -- sh -c 'touch started; exec fake-program 20 k,1000,1e8,0' 3>&- &
    wait_until 60 test -e started
    sleep 1
    kill -TERM $!
    wait $! || code=$?
    assert_equal "$code" 143
    assert_equal "$(query_db "select complete, time_s < 10 from runs")" "0|1"
}

@test "after SIGKILL of kernwatt, the program continues and its capture can be imported" {
    kernwatt record -- sh -c 'touch started; fake-program 1.5 k,1000,1e8,0; touch ended' 3>&- &
    wait_until 60 test -e started
    sleep 0.8
    kill -KILL $!
    wait_until 60 test -e ended
    run -0 kernwatt import kernwatt.db-capture-*
    assert_output_contains "cut off"
    assert_equal "$(query_db "select complete from runs; select launches from kernels; pragma integrity_check")" $'0\n1500\nok'
}

@test "--delay and --duration record a part, and the program runs to its end" {
    for delay in 0.3 2.3; do
        rm -f kernwatt.db
        rounds=$(kernwatt record --delay $delay --duration 0.5 -- fake-program "${delay%.*}.99" k,1000,1e8,0)
        assert_equal "$rounds" "$((${delay%.*} * 1000 + 990))"
        assert_near "$(query_db "select time_s from runs")" 0.5 0.1
        assert_near "$(query_db "select launches from kernels")" 500 1
        assert_equal "$(query_db "select complete from runs; select count(*) from gaps")" $'1\n0'
    done
    run -1 kernwatt record --delay 1 -- true
    assert_output_contains "ended before --delay"
}

@test "importing a --capture file gives the same rows, without duplicates" {
    kernwatt record --capture run.kwcap -- fake-program 0.3 a,137,1e8,0 b,291,0,2e8
    kernwatt import --db other.db run.kwcap run.kwcap
    query="select * from runs; select * from kernel_counters; select * from power_samples"
    assert_equal "$(sqlite3 other.db "$query")" "$(query_db "$query")"
}

@test "a missing meter gives NULL, and never 0" {
    for fault in no-meter no-nvml; do
        FAKE_GPU_FAULT=$fault kernwatt record -- fake-program 0.1 k,100,1e8,0
        FAKE_GPU_FAULT=$fault run -1 kernwatt record --no-counters -- touch ran
        assert_output_contains "no meter" NVML
    done
    [ ! -e ran ]
    assert_equal "$(query_db "select count(*), count(measured_energy_j), count(scope) from runs; select count(*) from power_samples")" $'2|0|0\n0'
    FAKE_GPU_FAULT=meter-dies run -0 kernwatt record --no-counters -- fake-program 1 k,100,1e8,0
    assert_output_contains "meter stopped early"
    assert_equal "$(query_db "select measured_energy_j is null, complete from runs where run = 3")" "1|0"
}

@test "predict never reads the meter" {
    write_fake_model
    FAKE_GPU_FAULT=meter-forbidden run -0 kernwatt predict --model fake.json -- fake-program 0.3 k,130,1.3e8,0
    assert_near "$(query_db "select power_w from latest_predictions where kernel = 'k'")" 400 1
    assert_equal "$(query_db "select complete from runs")" 1
}

@test "an impossible recording is rejected with a hint before the program starts" {
    FAKE_GPU_FAULT=no-permission run -1 kernwatt record --no-meter -- touch ran
    assert_output_contains "no permission" NVreg_RestrictProfilingToAdminUsers
    CUDA_VISIBLE_DEVICES='' run -1 kernwatt record -- touch ran
    assert_output_contains "no GPU" CUDA_VISIBLE_DEVICES
    CUDA_INJECTION64_PATH=other.so run -1 kernwatt record -- touch ran
    assert_output_contains "another tool"
    run -1 kernwatt record -- no-such-program
    assert_output_contains no-such-program PATH
    run -1 kernwatt predict -- touch ran
    assert_output_contains "no model for Fake GPU" calibrate
    run -1 kernwatt predict --model "$SOURCE/models/bundled/h100.json" -- touch ran
    assert_output_contains H100 "Fake GPU"
    assert_equal "$(ls)" fake.log
}

@test "a process that cannot be traced still runs, and the run has a note" {
    FAKE_GPU_FAULT=no-tracing run -0 kernwatt record -- fake-program 0.2 k,100,1e8,0
    assert_output_contains 2000 "was not traced"
    assert_equal "$(query_db "select complete from runs")" 0
}

@test "doctor reports each probe's status, with a hint for a failure" {
    FAKE_GPU_FAULT=no-permission run -0 kernwatt doctor --format csv
    assert_output_contains "$B,meter,yes" "$A,counters,no" CAP_SYS_ADMIN "measure energy"
    [[ $output != *"can calibrate"* ]]
    [ ! -e kernwatt.db ]
}

# Runs a copy of doctor whose kernwatt-workloads is the shell command $1.
run_doctor_with_workloads() {
    mkdir -p prefix/bin prefix/libexec/kernwatt tmp
    cp "$BUILD/bin/kernwatt" prefix/bin
    cp "$BUILD"/libexec/kernwatt/kernwatt-{sampler,tracer.so} prefix/libexec/kernwatt
    printf '#!/bin/sh\n%s\n' "$1" >prefix/libexec/kernwatt/kernwatt-workloads
    chmod +x prefix/libexec/kernwatt/kernwatt-workloads
    TMPDIR=$PWD/tmp run -0 prefix/bin/kernwatt doctor --format csv
    assert_equal "$(ls tmp)" ""
}

@test "doctor says that a machine can record only if a launch is traced" {
    run_doctor_with_workloads 'exec fake-program 0.001 k,100,1e8,0'
    assert_output_contains "$A,tracing,yes" "a launch was traced" "$B,tracing,yes" "can calibrate, record"
    export CUDA_VISIBLE_DEVICES=0
    FAKE_GPU_FAULT=no-records run_doctor_with_workloads 'exec fake-program 0.001 k,100,1e8,0'
    assert_output_contains "$A,counters,yes" "$A,tracing,no" "was not traced" "can measure energy"
    run_doctor_with_workloads 'kill -SEGV $$'
    assert_output_contains "$A,tracing,no" "program crashed" "can measure energy"
    run_doctor_with_workloads 'echo no kernel image >&2; exit 1'
    assert_output_contains "$A,tracing,yes" "no launch was tried"
    [[ $output != *"kernel image"* ]]
}

@test "doctor gives the cause if CUPTI cannot trace" {
    for case in "volta:compute capability 7.0" "jetson:only to root" "no-tracing:no other profiler"; do
        FAKE_GPU_FAULT=${case%:*} run -0 kernwatt doctor --format csv
        assert_output_contains "$A,tracing,no" "$B,tracing,no" "${case#*:}" "can measure energy"
    done
}

@test "Volta is traced with CUPTI 12, and with CUPTI 13 the run has a note with the cause" {
    export FAKE_GPU_FAULT=volta
    run -0 kernwatt record --no-counters -- fake-program 0.2 k,100,1e8,0
    assert_output_contains "CUPTI 13 traces no GPU before Turing"
    FAKE_GPU_CUPTI_VERSION=27 kernwatt record --no-counters -- fake-program 0.2 k,100,1e8,0
    assert_equal "$(query_db "select run, launches from kernels")" "2|2000"
}

@test "validate runs a program once and compares" {
    write_fake_model
    kernwatt validate --model fake.json --format json --output result.json -- fake-program 1 k,130,1e8,1e8
    assert_sql_true "abs($(jq '.[0].power_error_percent' result.json)) < 5"
    assert_equal "$(query_db "select count(*), count(predicted_energy_j) from runs")" "1|1"
}

@test "a brief unsampled kernel is split by time, and the run keeps its energy" {
    write_fake_model
    FAKE_GPU_FAULT=sampler-crashes kernwatt predict --model fake.json -- sh -c \
        'fake-program 0.5 early,130,1e8,0; sleep 0.7; fake-program 0.001 late,260,1e3,0'
    query_kernel_power() { query_db "select power_w from latest_predictions where kernel = '$1'"; }
    assert_near "$(query_kernel_power late)" "$(query_kernel_power early)" 1
    assert_equal "$(query_db "select quality, power_lo_w < 110 from latest_predictions where kernel = 'late'")" "split by time|1"
    assert_equal "$(query_db "select predicted_energy_j not null from runs")" 1
}

@test "credentials reach neither the database nor the capture, and other options distinguish runs" {
    kernwatt record --capture run.kwcap -- env HF_TOKEN=s3cr3t sh -c 'true --password "s3cr3t s3cr3t"' sh \
        --api-key=s3cr3t postgres://user:s3cr3t@host --max-new-tokens 8 2>errors
    expected="env HF_TOKEN=REDACTED sh -c 'true --password REDACTED' sh --api-key=REDACTED postgres://REDACTED@host --max-new-tokens 8"
    assert_equal "$(query_db "select name, command from runs")" "$expected|$expected"
    gzip -dc <run.kwcap >records
    grep -q REDACTED records
    run -1 grep s3cr3t kernwatt.db records errors
}

@test "a program that selects a GPU hidden from kernwatt gives a partial run with the cause" {
    CUDA_VISIBLE_DEVICES=0 run -0 kernwatt record --no-counters -- \
        env CUDA_VISIBLE_DEVICES=0,1 fake-program 0.5 a,1000,1e8,0,0 b,1000,1e8,0,1
    assert_output_contains "$B, which is hidden" CUDA_VISIBLE_DEVICES
    CUDA_VISIBLE_DEVICES=0 kernwatt record --no-counters -- env CUDA_VISIBLE_DEVICES=0,1 fake-program 0.5 a,1000,1e8,0,0
    assert_equal "$(query_db "select complete, measured_energy_j is null from runs order by run")" $'0|1\n1|0'
}
