#!/usr/bin/env bats
# Ranks that share GPUs, started with the environment that their launcher gives them.
load common
load ranks

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    use_fake_gpu
    export TMPDIR=$PWD SLURM_JOB_ID=5 SLURM_STEP_ID=0
}

# usage: start_rank RANK GPUS COMMAND...
# Returns once the rank's program has started. COMMAND runs when the file `go` exists.
start_rank() {
    # shellcheck disable=SC2016 # the rank's shell expands these
    SLURM_PROCID=$1 CUDA_VISIBLE_DEVICES=$2 kernwatt "${record_arguments[@]}" -- sh -c \
        'touch started$SLURM_PROCID; timeout 120 sh -c "until [ -e go ]; do sleep 0.05; done"; exec "$@"' sh "${@:3}" 3>&- &
    ranks+=($!)
    wait_until 60 test -e "started$1"
}

finish_ranks() {
    touch go
    for rank in "${ranks[@]}"; do wait "$rank"; done
}

@test "the first rank records a shared GPU until the last has ended, with everyone's launches" {
    record_arguments=(record --no-counters --capture run.kwcap)
    start_rank 0 0 fake-program 0.2 first,100,1e8,0
    start_rank 1 0 fake-program 1 second,100,1e8,0
    finish_ranks
    assert_equal "$(query_each_rank "select rank, host from job_runs")" "0|$(hostname)"$'\n'"1|$(hostname)"
    assert_equal "$(query_each_rank "select kernel, launches from kernels order by 1")" $'first|2000\nsecond|10000'
    assert_near "$(sum_over_ranks "select energy_j - 100 * covered_s from job_energies")" 360 3
    assert_equal "$(find run.5.0.*.kwcap | wc -l) $(ls kernwatt-ranks-*)" "2 locks"
    [ ! -e kernwatt.db ]
}

@test "ranks that see different GPUs record each of them once" {
    record_arguments=(record --no-counters)
    start_rank 0 1 fake-program 0.3 on_b,2500,2.5e9,0
    start_rank 1 0,1 fake-program 0.6 on_a,2500,2.5e9,0 also_on_b,2500,2.5e9,0,1
    finish_ranks
    assert_equal "$(query_each_rank "select substr(gpu, 5, 1), kernel from kernels order by 2")" $'b|also_on_b\nb|on_b\na|on_a'
    assert_near "$(sum_over_ranks "select energy_j - iif(gpu like 'GPU-a%', 100, 150) * covered_s from job_energies")" 450 4
}

@test "predict works for each rank, and counted runs give the job predicted joules" {
    write_fake_model
    record_arguments=(predict --model fake.json)
    start_rank 0 0 fake-program 0.3 first,130,1.3e8,0
    start_rank 1 0 fake-program 0.5 second,170,0,1.7e8,0,1
    finish_ranks
    assert_equal "$(query_each_rank "select energy_from from job_energies")" predicted
    assert_near "$(sum_over_ranks "select energy_j - 100 * covered_s from job_energies")" "90 + 50" 3
    SLURM_STEP_ID='' kernwatt record --db model.db -- fake-program 0.3 k,130,1.3e8,0
    assert_near "$(sqlite3 model.db "select energy_j - 100 * time_s from jobs")" 90 3
}

@test "a killed rank does not block the others" {
    record_arguments=(record --no-counters)
    start_rank 0 0 fake-program 0.2 first,100,1e8,0
    start_rank 1 0 true
    kill -KILL "${ranks[1]}"
    unset 'ranks[1]'
    finish_ranks
    assert_equal "$(query_each_rank "select kernel from kernels")" first
}

@test "a rank whose program fails does not wait for those that wait for it" {
    record_arguments=(record --no-counters)
    start_rank 0 0 false
    start_rank 1 0 timeout 120 sh -c 'until [ -e ended ]; do sleep 0.05; done'
    touch go
    wait "${ranks[0]}" || touch ended
    wait "${ranks[1]}"
    assert_equal "$(query_each_rank "select exit_status from runs" | xargs)" "1 0"
    query_each_rank "select note from notes" | grep "ended while others"
}

@test "a batch script and an interactive shell keep the database that they name" {
    export SLURM_PROCID=0
    SLURM_STEP_ID='' kernwatt record --no-counters -- true
    SLURM_STEP_ID=4294967290 kernwatt record --no-counters -- true
    SLURM_PTY_PORT=1 kernwatt record --no-counters -- true
    assert_equal "$(query_db "select job, count(*), count(rank) from job_runs")" "5|3|0"
}

@test "the ranks of Intel MPI, PALS and pbsdsh have their own databases, and record a GPU once" {
    unset SLURM_JOB_ID SLURM_STEP_ID
    export PBS_JOBID='7[1].server' PBS_TASKNUM=1
    record_arguments=(record --no-counters)
    for launcher in "2|3 I_MPI_HYDRA_UUID=460c0000-b05f MPI_LOCALRANKID=0 PBS_TASKNUM=9 PMI_RANK=" \
        "2|3 PALS_APID=8c1e5f02 PALS_RANKID=" "2|3 PBS_TASKNUM=" "162|163 PBS_TASKNUM=000000A"; do
        (
            cd "$(mktemp -d)" || exit
            settings=${launcher#* }
            for rank in 2 3; do
                # shellcheck disable=SC2086,SC2163 # one argument for each variable
                export $settings$rank
                start_rank $rank 0 fake-program 0.2 "k$rank,100,1e8,0,0,$rank"
            done
            finish_ranks
            assert_equal "$(query_each_rank "select rank from job_runs" | paste -sd'|')" "${launcher%% *}"
            assert_equal "$(query_each_rank "select job, step from job_runs" | uniq | cut -d'|' -f1)" "$PBS_JOBID"
            assert_equal "$(query_each_rank "select count(*) from job_energies where energy_j not null" | xargs)" "1 0"
            assert_equal "$(query_each_rank "select kernel from kernels order by 1" | xargs)" "k2 k3"
        )
    done
}

@test "a PBS job script keeps the database that it names" {
    unset SLURM_JOB_ID SLURM_STEP_ID
    PBS_JOBID=7.server PBS_TASKNUM=1 kernwatt record --no-counters -- true
    assert_equal "$(query_db "select job, count(rank) from job_runs")" "7.server|0"
}

@test "a lock directory that other users can write to is rejected" {
    mkdir -m 777 "kernwatt-ranks-$(id -u)"
    SLURM_PROCID=0 run -1 kernwatt record -- touch ran
    assert_output_contains "not a private directory" TMPDIR
    [ ! -e ran ]
}
