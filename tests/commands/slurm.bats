#!/usr/bin/env bats
# Real Slurm, Open MPI and MPICH on one node, with the fake GPU.
load common
load ranks

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    use_fake_gpu
    use_unpacked_packages
    export TMPDIR=$PWD
    unshare --net --uts --pid --mount-proc --fork ip link ||
        skip "a private network needs root and iproute2"
}

run_isolated() {
    "$BATS_TEST_DIRNAME/isolated.sh" "$@" 3>&-
}

needs_slurm() {
    for program in slurmctld slurmd srun munged; do
        command -v $program $program-wlm || skip "$program is not installed"
    done
}

@test "under srun, three ranks on two GPUs count each joule once" {
    needs_slurm
    # shellcheck disable=SC2016 # the rank's shell expands these
    run_isolated --slurm srun --ntasks 3 --gres gpu:2 kernwatt record --no-counters -- sh -c \
        'exec fake-program 0.5 k$SLURM_PROCID,5000,5e9,0,$((SLURM_PROCID % 2))'
    assert_equal "$(query_each_rank "select cluster, job, step, rank, host from job_runs")" "$(printf 'lab|1|0|%s|localhost\n' 0 1 2)"
    assert_equal "$(query_each_rank "select kernel, launches from kernels" | sort | xargs)" "k0|100 k1|100 k2|100"
    assert_near "$(sum_over_ranks "select energy_j - iif(gpu like 'GPU-a%', 100, 150) * covered_s from job_energies")" 450 4
}

@test "the prolog and the epilog account each job's own GPUs, with no help from its user" {
    needs_slurm
    run_isolated --slurm sh -c 'srun true && srun --gres gpu:1 fake-program 1 k,100,1e8,0 &&
        srun --gres gpu:2 fake-program 0.5 k,100,1e8,0,1'
    assert_equal "$(cat jobs/log; ls jobs)" $'2.localhost.db\n3.localhost.db\nlog'
    assert_equal "$(sqlite3 jobs/2.*.db "select cluster, job, gpus, energy_from, round(covered_share, 2) from jobs")" "lab|2|1|measured|1.0"
    assert_near "$(sqlite3 jobs/2.*.db "select energy_j - 100 * time_s from jobs")" 300 3
    assert_near "$(sqlite3 jobs/3.*.db "select energy_j - 250 * time_s from jobs")" 150 5
}

@test "under mpirun, ranks share the counters of one GPU" {
    command -v mpirun || skip "no Open MPI"
    # shellcheck disable=SC2016 # the rank's shell expands these
    CUDA_VISIBLE_DEVICES=0 run_isolated mpirun --allow-run-as-root --oversubscribe --mca oob_tcp_if_include lo -np 2 \
        kernwatt record -- sh -c 'touch up$OMPI_COMM_WORLD_RANK; until [ -e up0 ] && [ -e up1 ]; do sleep 0.05; done
            exec fake-program 0.5 k$OMPI_COMM_WORLD_RANK,100,1e8,0'
    assert_equal "$(query_each_rank "select rank from job_runs" | xargs) $(query_each_rank "select job from jobs" | uniq | grep -c ^mpi-)" "0 1 1"
    assert_equal "$(query_each_rank "select counter_source from runs where counter_source not null")" pm-sampling
    assert_near "$(sum_over_ranks "select value from kernel_counters where counter like 'sm__inst%'")" 1e12 1
}

# Sets hydra_command to two ranks of MPICH that share one GPU. Each runs a kernel of 150 J.
prepare_hydra() {
    command -v mpiexec.hydra || skip "no MPICH"
    # shellcheck disable=SC2016 # the rank's shell expands these
    hydra_command=(-n 2 sh -c 'CUDA_VISIBLE_DEVICES=0 "$@"; exit' sh kernwatt record --no-counters -- sh -c
        'touch up$PMI_RANK; until [ -e up0 ] && [ -e up1 ]; do sleep 0.05; done
        exec fake-program 0.5 k$PMI_RANK,5000,5e9,0')
}

assert_hydra_ranks_recorded() {
    assert_equal "$(query_each_rank "select rank from job_runs" | xargs)" "0 1"
    assert_equal "$(query_each_rank "select kernel, launches from kernels" | sort | xargs)" "k0|100 k1|100"
    assert_near "$(sum_over_ranks "select energy_j - 100 * covered_s from job_energies")" 300 4
}

@test "under MPICH's mpiexec, ranks count each joule once, and each launch is a job" {
    prepare_hydra
    run_isolated mpiexec.hydra "${hydra_command[@]}"
    assert_hydra_ranks_recorded
    run_isolated mpiexec.hydra -pmi-port -n 2 kernwatt record --no-counters -- true
    assert_equal "$(query_each_rank "select job from jobs" | uniq -c | awk '$2 ~ /^mpi-/ { print $1 }' | xargs)" "2 2"
}

@test "Hydra's ranks under Slurm are distinguished, although they share a SLURM_PROCID" {
    needs_slurm
    prepare_hydra
    # As on a remote host, the proxy runs as one task of a step.
    run_isolated --slurm srun --ntasks 1 mpiexec.hydra -launcher fork "${hydra_command[@]}"
    assert_hydra_ranks_recorded
    assert_equal "$(query_each_rank "select cluster, job, step like 'mpi-%' from job_runs" | uniq)" "lab|1|1"
}
