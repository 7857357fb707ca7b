#!/usr/bin/env bats
# Failures of the disk, the meter, the GPU and the system clock during a recording.
# shellcheck disable=SC2016 # the programs' shells expand these
load common
load faults

@test "a full disk loses neither the program nor the earlier run, and the capture is stored later" {
    unshare -rm mount -t tmpfs none . 2>/dev/null || skip "no private mounts here"
    kernwatt record -- fake-program 0.1 a,130,1e8,0
    mkdir disk
    unshare -rm bash -ec '
        mount -t tmpfs -o size=2m none disk
        cp kernwatt.db disk
        head -c $(($(stat -f -c "%a * %S" disk) - 65536)) /dev/zero >disk/filler
        kernwatt record --db disk/kernwatt.db -- fake-program 1 k,100,1e8,0 >rounds 2>stderr.log && exit 1
        kernwatt sql --write --db disk/kernwatt.db "select 1" 2>>stderr.log
        rm disk/filler
        kernwatt sql --write --db disk/kernwatt.db "select 1" 2>>stderr.log
        cp -r disk/* .'
    run cat stderr.log
    assert_output_contains "disk is full" "capture is kept" "still not stored" "now run 2" "could not be written"
    assert_equal "$(cat rounds) $(count_captures) $(query_db "select complete from runs" | xargs)" "10000 0 1 0"
    assert_db_valid
}

@test "a file size limit terminates neither the program nor kernwatt" {
    # The fake GPU's log goes to /dev/null, so that it does not exceed the limit.
    run -5 kernwatt record -- sh -c 'FAKE_GPU_LOG=/dev/null prlimit --fsize=20000 fake-program 0.3 k,100,1e8,0 exit=5'
    assert_output_contains 3000 "could not be written"
    assert_equal "$(query_db "select complete, launches between 1 and 2999 from runs join kernels using (run)")" "0|1"
    run -1 prlimit --fsize="$(wc -c <kernwatt.db)" env FAKE_GPU_LOG=/dev/null kernwatt record -- fake-program 0.3 k,100,1e8,0
    assert_output_contains 3000 "capture is kept"
    recover_all_captures
    assert_equal "$(query_db "select launches from kernels where run = 2")" 3000
    assert_db_valid
}

@test "a program may close every descriptor and reuse the numbers, or have no standard output" {
    rounds=$(run_with_fault FAULT="fake-program reuse 1" kernwatt record -- fake-program 1 k,1000,1e8,0)
    assert_equal "$(wc -c <mine) $(query_db "select complete, launches from runs join kernels using (run)")" "0 1|$rounds"
    kernwatt record -- sh -c 'exec fake-program 0.1 k,1000,1e8,0 >&-'
    assert_equal "$(query_db "select complete, launches from runs join kernels using (run) where run = 2")" "1|100"
}

@test "Ctrl-C ends the program, and its run is stored as partial" {
    run -130 run_with_fault kernwatt record -- sh -c '(sleep 1.5; kill -INT 0) & exec fake-program 60 k,1000,1e8,0'
    assert_equal "$(count_captures) $(query_db "select complete, exit_status, launches > 0 from runs join kernels using (run)")" "0 0|130|1"
}

@test "a signal that a batch system sends to every process does not terminate the sampler" {
    for signal in QUIT USR1 USR2 TERM; do
        run_with_fault kernwatt record -- sh -c "trap '' $signal; kill -$signal \$(pgrep -P \$PPID -f kernwatt-sampler); fake-program 0.1 k,100,1e8,0"
    done
    assert_equal "$(query_db "select sum(complete) from runs")" 4
}

@test "the signal that terminates the sampler is reported" {
    # shellcheck disable=SC2016 # the inner shell expands these
    run kernwatt record -- sh -c 'kill -KILL $(pgrep -P $PPID -f kernwatt-sampler); fake-program 0.1 k,100,1e8,0'
    [[ $output == *"the sampler was terminated by signal 9 (Killed)"* ]]
}

@test "a meter's reader that is killed in the middle of a write hangs nothing" {
    run_with_fault FAULT="kernwatt-fork kill 90" kernwatt record --no-counters --duration 60 \
        --meter-command 'while echo 50; do sleep 0.02; done' -- sh -c 'for i in $(seq 600); do [ -e struck ] || sleep 0.1; done'
    assert_equal "$(query_db "select count(*) > 1 from power_samples where power_w = 50")" 1
    assert_equal "$(query_db "select count(energy_j) from log_sources")" 0
}

# usage: record_with_meter_fault FAKE_GPU_FAULT SECONDS|forever [FAULT]
# The fault starts after 0.3 s and lasts SECONDS, during 3 s of work that adds 900 J to the idle 100 W.
record_with_meter_fault() {
    rm -f kernwatt.db fake.log fault_active
    FAKE_GPU_FAULT=$1 FAKE_GPU_WHILE=fault_active run -0 run_with_fault FAULT="${3:-}" kernwatt record --no-counters -- sh -c \
        'fake-program 3 k,1000,1e9,0 & sleep 0.3; touch fault_active; [ $0 = forever ] || { sleep $0; rm fault_active; }; wait' "$2"
    assert_output_contains 3000
    assert_equal "$(query_db "select launches from kernels; select count(*) from power_samples where power_w not between 0 and 2000")" $'3000\n0'
    assert_db_valid
}

assert_energy_measured() {
    assert_near "$(query_db "select measured_energy_j - 100 * time_s from runs where complete")" 900 3
}

assert_no_energy() {
    assert_equal "$(query_db "select count(measured_energy_j) from runs; select count(*) from measurements where abs(power_w - 400) > 20")" $'0\n0'
}

@test "a meter that stalls, wraps or is not supported for a while loses no energy" {
    record_with_meter_fault meter-stalls 0.5
    assert_energy_measured
    record_with_meter_fault no-meter 1
    assert_output_contains "failed during the run" "Not Supported"
    assert_energy_measured
    rm kernwatt.db fake.log
    FAKE_GPU_FAULT=meter-wraps kernwatt record --no-counters -- fake-program 3 k,1000,1e9,0
    assert_energy_measured
}

@test "a meter that freezes, is reset or jumps gives no energy, and no wrong label" {
    for fault in "meter-freezes 0.8" "meter-resets forever" "meter-resets 0.5"; do
        record_with_meter_fault "${fault% *}" "${fault#* }"
        assert_output_contains "no measured energy"
        assert_no_energy
    done
}

@test "a meter that stops or hangs permanently gives a partial run with no energy" {
    for fault in meter-stalls meter-hangs; do
        record_with_meter_fault $fault forever "kernwatt-sampler hurry 1"
        assert_no_energy
        assert_equal "$(query_db "select complete from runs")" 0
    done
}

@test "a meter that never advances, or a driver that hangs, is rejected before the program starts" {
    CUDA_VISIBLE_DEVICES=0 FAKE_GPU_FAULT=meter-stalls run -1 kernwatt record --no-counters -- touch ran
    assert_output_contains "does not advance"
    FAKE_GPU_FAULT=nvml-hangs run -1 run_with_fault FAULT="kernwatt-sampler hurry 1" kernwatt record -- touch ran
    assert_output_contains hung nvidia-smi
    assert_equal "$(ls)" ""
}

@test "a GPU that disappears gives a partial run with no energy, whatever was read from it" {
    export FAKE_GPU_FAULT=gpu-lost,overflow,dcgm FAKE_GPU_WHILE=fault_active FAKE_GPU_NVML=gpm
    for option in --no-counters --counters=gpm --no-meter; do
        rm -f fault_active
        run -4 kernwatt record $option -- sh -c 'touch fault_active; fake-program 1 k,1000,1e9,0 exit=4'
        assert_output_contains "the driver has lost GPU-aaaa"
    done
    assert_equal "$(query_db "select count(*), sum(complete), count(measured_energy_j) from runs; select count(*) from measurements")" $'3|0|0\n0'
    assert_db_valid
}

@test "after a step of the system clock, a run's time and energy are correct, and it is partial" {
    for step in 3600 -3600 -1; do
        rm -f kernwatt.db stepped fake.log
        start_s=$SECONDS
        run -0 run_with_fault CLOCK_STEP=$step kernwatt record --no-counters --meter-command 'while echo 50; do sleep 0.02; done' \
            -- sh -c 'fake-program 2 k,1000,1e9,0 window=w & sleep 1.2; touch stepped; wait'
        assert_output_contains "system clock was set"
        assert_equal "$(query_db "select complete, time_s between 2 and $((SECONDS - start_s + 1)) from runs")" "0|1"
        assert_near "$(query_db "select measured_energy_j - 100 * time_s from runs")" 600 3
        assert_near "$(query_db "select energy_j / time_s from log_sources join runs using (run)")" 50 0.1
        assert_equal "$(query_db "select count(*) from measurements")" 0
        # The stored launches are 1 ms apart, as they ran, except where a buffer was lost.
        assert_equal "$(query_db "select count(*) from (select start_s - lag(start_s) over (order by start_s) as step_s from launches)
                    where abs(step_s - 0.001) > 1e-6 and step_s < 0.002")" 0
    done
}

@test "a counted run continues after a step of the system clock, with correct counts" {
    write_fake_model
    for case in "3600 120" "-2 0.2"; do
        rm -f kernwatt.db stepped fake.log
        run -0 run_with_fault CLOCK_STEP="${case% *}" kernwatt predict --model fake.json --detail "${case#* }" \
            -- sh -c 'fake-program 1.5 before,1300,1.3e9,0 & sleep 1; touch stepped; wait; fake-program 1.5 after,2500,0,2.5e9'
        assert_output_contains "system clock was set"
        assert_equal "$(query_db "select complete, time_s > 3 from runs; select distinct reason from gaps where reason like '%clock%'")" \
            $'0|1\nthe system clock was set'
        assert_equal "$(query_db "select launches from kernels where kernel = 'after'")" 600
        assert_near "$(query_db "select power_w from latest_predictions where kernel = 'after'")" 200 1
    done
}

@test "a step of the system clock leaves a run complete if it has no launches and no windows" {
    run -0 run_with_fault CLOCK_STEP=3600 kernwatt record --no-counters -- sh -c 'touch stepped; sleep 0.5'
    assert_equal "$(query_db "select complete, time_s < 600 from runs")" "1|1"
}

@test "on WSL2, launches and samples are converted from a clock that drifts and is never stepped" {
    write_fake_model
    FAKE_GPU_FAULT=wsl run -0 run_with_fault CLOCK_STEP=-5 kernwatt predict --model fake.json \
        -- sh -c 'fake-program 2 compute,1300,1.3e9,0 memory,700,0,7e8 & sleep 1; touch stepped; wait'
    assert_equal "$(query_db "select complete from runs; select kernel, launches from kernels order by 1")" $'1\ncompute|1000\nmemory|1000'
    assert_near "$(query_db "select time_s from kernels where kernel = 'compute'")" 1.3 0.01
    assert_near "$(query_db "select max(start_s) - min(start_s) from launches where kernel = 'memory'")" 1.998 0.001
    assert_near "$(query_db "select power_w from latest_predictions where kernel = 'compute'")" 400 0.2
    assert_near "$(query_db "select power_w from latest_predictions where kernel = 'memory'")" 200 0.2
}

@test "--delay, --duration and monitor are not affected by a step of the system clock" {
    for step in 3600 -3600; do
        rm -f kernwatt.db stepped
        run_with_fault CLOCK_STEP=$step kernwatt record --no-counters --delay 0.5 --duration 1 -- sh -c 'touch stepped; sleep 2'
        assert_near "$(query_db "select time_s from runs")" 1 0.1
        assert_near "$(query_db "select measured_energy_j from runs")" 250 3

        rm stepped
        run_with_fault CLOCK_STEP=$step kernwatt monitor --job 7 --duration 2 --interval 0.25 >lines 3>&- &
        wait_until 120 grep -q GPU- lines
        touch stepped
        wait $!
        assert_equal "$(query_db "select complete, time_s between 2 and 60 from runs where run = 2")" "1|1"
        assert_near "$(query_db "select measured_energy_j / time_s from runs where run = 2")" 250 3
    done
}

@test "eight recorders share a new database with a reader" {
    for i in 1 2 3 4 5 6 7 8; do
        FAKE_GPU_LOG=$i.log kernwatt record --name "r$i" -- fake-program 0.4 "k$i,100,1e7,0" >"$i.rounds" 3>&- &
        recorders+=($!)
    done
    wait_until 120 kernwatt sql "select count(*) from runs"
    # The reader never sees a partially stored run.
    while kill -0 "${recorders[@]}" 2>/dev/null; do
        assert_equal "$(kernwatt sql --format csv "select count(*) * 4000 - (select count(*) from launches) as n from runs")" $'n\n0'
    done
    for recorder in "${recorders[@]}"; do
        wait "$recorder"
    done
    assert_equal "$(query_db "select count(*) from runs join kernels using (run) where complete and name = 'r' || substr(kernel, 2)")" 8
    assert_equal "$(count_captures)" 0
    assert_db_valid
}

@test "a recorder waits for a lock while its holder writes, and keeps its capture on timeout" {
    export CUDA_VISIBLE_DEVICES=
    record=(run_with_fault FAULT="kernwatt hurry 1" kernwatt record --no-meter --no-counters -- true)
    "${record[@]}"
    mkfifo statements
    sqlite3 kernwatt.db <statements 3>&- &
    exec 7>statements
    printf 'begin immediate;\n.system touch locked\n' >&7
    wait_until 120 test -e locked
    start_s=$SECONDS
    run -1 "${record[@]}"
    assert_output_contains locked "capture is kept"
    mv kernwatt.db-capture-* kept

    "${record[@]}" 3>&- 7>&- &
    for ((deadline = SECONDS + (SECONDS - start_s) + 2; SECONDS < deadline; )); do
        touch kernwatt.db && sleep 0.05
    done
    exec 7>&-
    wait $!
    kernwatt import kept
    assert_equal "$(query_db "select sum(complete) from runs")" 3
}

@test "the files of a recording are private, whatever the umask" {
    umask 0
    mkdir tmp
    TMPDIR=$PWD/tmp SLURM_JOB_ID=1 SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_NTASKS=2 kernwatt record --no-counters \
        --meter-command 'while echo 50; do sleep 0.02; done' -- sh -c \
        'fake-program 0.1 k,100,1e8,0; find "$KERNWATT_CAPTURE" tmp/* ! -type l -printf "%m\n" >modes'
    assert_sql_true "$(wc -l <modes) >= 8"
    assert_equal "$(sort -u modes | xargs)" "600 700"
}

@test "invalid or oversized lines in the windows file are skipped, and a pipe does not block" {
    run -0 kernwatt record -- sh -c 'fake-program 0.3 k,100,1e8,0 window=good
        { printf "1 2 3 "; head -c 20000000 /dev/zero | tr "\0" x; echo; yes junk | head -n 100000; } >>"$KERNWATT_WINDOWS"'
    assert_output_contains "was left out" 4096
    assert_equal "$(query_db "select workload from observation; select count(*) from notes where note like '%left out%'")" $'good\n1'
    run_with_fault kernwatt record -- sh -c 'mkfifo "$KERNWATT_WINDOWS"'
    assert_equal "$(count_captures) $(query_db "select sum(complete) from runs")" "0 2"
}

@test "with no memory for a stream, kernwatt reports the error" {
    run -1 run_with_fault FAULT="kernwatt stream" kernwatt doctor --output results
    assert_output_contains "cannot write results" memory
    run -1 run_with_fault FAULT="kernwatt stream" kernwatt record -- true
    assert_output_contains "cannot read the sampler" memory
}
