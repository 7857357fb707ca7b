#!/usr/bin/env bats
# Jobs and processes that share a GPU.
load common

create_database() {
    print_fake_table >t.csv
    kernwatt import t.csv
}

# usage: add_job ID JOB START_S TIME_S ENERGY_J
add_job() {
    query_db "insert into run (id, identity, origin, name, host, started_ns, time_s, complete)
                  values ($1, '$1', 'capture', 'n', 'node', $3 * 1000000000, $4, 1);
              insert into card (id, run, gpu, scope, metered_j) values ($1, $1, 'GPU-a', 'board', $5);
              insert into job_run (run, job) values ($1, '$2')"
}

# usage: add_segment ID START_S END_S POWER_W OWN_W HALF_WIDTH_W BUSY_FRACTION; idle power is 100 W
add_segment() {
    query_db "insert into gpu_segment select $1, $2, $3, $4 * t, 100 * t, t, $5 * t, $6 * t, 100 * $7 * t, $7 * t
              from (select $3 - $2 as t)"
}

query_jobs() {
    query_db "select job, cast(round(energy_j) as int), cast(round(idle_j) as int) from jobs order by job" | xargs
}

@test "jobs that overlap with no split by process share that time equally" {
    create_database
    add_job 11 a 0 100 40000
    add_job 12 b 50 100 40000
    add_job 13 c 150 10 1000
    assert_equal "$(query_jobs)" "a|30000| b|30000| c|1000|"
    assert_equal "$(query_db "select distinct covered_share from jobs")" 1.0
}

@test "the less certain of two claims gives way, and idle energy counts once" {
    create_database
    add_job 11 a 0 100 40000
    add_segment 11 0 100 400 150 100 0.5
    add_job 12 b 0 150 45000
    add_segment 12 0 100 400 200 0 0.5
    add_segment 12 100 150 100 0 0 1
    add_job 13 c 100 50 5000
    add_segment 13 0 50 100 0 0 1
    assert_equal "$(query_jobs)" "a|15000|5000 b|27500|7500 c|2500|2500"
}

@test "the work of a process outside the jobs is charged to none of them" {
    create_database
    add_job 11 a 0 100 40000
    add_segment 11 0 100 400 100 10 0.25
    add_job 12 b 0 100 40000
    add_segment 12 0 100 400 50 10 0.25
    assert_equal "$(query_jobs)" "a|12500|2500 b|7500|2500"
}

# Job 1 adds 300 W for 6 s. Job 2 adds 30 W for 5 s, and starts when job 1 has run for 3 s. Each
# sees the GPU idle for a second.
# usage: run_two_jobs [COMMAND...]
run_two_jobs() {
    use_fake_gpu
    export CUDA_VISIBLE_DEVICES=0
    SLURM_JOB_ID=1 SLURM_JOB_USER=ann SLURM_JOB_ACCOUNT=physics "$@" sh -c 'sleep 1; fake-program 6 a,1000,1e9,0' 3>&- &
    wait_until 60 has_logged_launches 3000
    SLURM_JOB_ID=2 SLURM_JOB_USER=bob "$@" sh -c 'fake-program 5 b,1000,0,3e8; sleep 1'
    wait $!
}

has_logged_launches() {
    [ "$(stat -c %s "$FAKE_GPU_LOG" 2>/dev/null || echo 0)" -ge $((48 * $1)) ]
}

# The fake's two programs add 1,950 J, and it draws 100 W when idle. By time alone, job 1 would get 1,400 J.
assert_jobs_add_up() {
    assert_near "$(query_db "select sum(energy_j) from jobs")" "$(query_db "select 1950 + 100 *
        (max(started_ns / 1e9 + time_s) - min(started_ns) / 1e9) from run")" 3
    assert_near "$(query_db "select energy_j - idle_j from jobs where job = '1'")" 1800 12
}

@test "two recorded jobs on one GPU get their own energy, user and account" {
    FAKE_GPU_NVML=processes,local-pids run_two_jobs kernwatt record --no-counters --
    assert_jobs_add_up
    assert_equal "$(query_db "select job, user, account from jobs" | xargs)" "1|ann|physics 2|bob|"
    assert_equal "$(query_db "select count(*) from process_energies where kind = 'own' group by run" | xargs)" "1 1"
    assert_near "$(query_db "select sum(energy_j) from process_energies where run = 1")" \
        "$(query_db "select measured_energy_j from runs where run = 1")" 1e-6
}

teardown() {
    for job in 1 2; do
        [ ! -e "$job.db-monitor-$job" ] || kernwatt monitor --db $job.db --job $job --stop
    done
}

@test "two monitored jobs on one GPU get their own energy" {
    use_fake_gpu
    export CUDA_VISIBLE_DEVICES=0 FAKE_GPU_NVML=processes,local-pids
    for job in 1 2; do
        SLURM_JOB_USER=user$job kernwatt monitor --db $job.db --job $job --detach 3>&-
    done
    run_two_jobs
    teardown
    kernwatt merge 1.db 2.db
    assert_jobs_add_up
    assert_equal "$(query_db "select user from jobs" | xargs)" "user1 user2"
}

# At its rates while it ran alone, the program's launches take 5,350 J above idle. The other
# recording's counters add 340 J to its time.
@test "on a real H100, a program gets its own energy, and training rows only where it was alone" {
    kernwatt import "$DATA/h100-shared.kwcap"
    assert_near "$(query_db "select sum(energy_j) from process_energies where kind = 'own'")" 5690 5
    assert_near "$(query_db "select sum(energy_j) from kernel_energies")" "$(query_db "select measured_energy_j from runs")" 1e-6
    assert_near "$(query_db "select shared_s from runs")" 10.6 10
    assert_equal "$(query_db "select cast(round(power_w / 10) as int) from measurements" | xargs)" "59 60 66"
}
