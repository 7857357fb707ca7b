#!/bin/bash
# usage: isolated.sh [--slurm] COMMAND...
# Runs COMMAND in a network namespace that has only loopback. With --slurm, it first starts a Slurm
# cluster of one node and two GPUs in ./slurm. All processes end with COMMAND, or after 300 s. It
# needs root.
set -eu
[ $$ = 1 ] || exec timeout --signal=KILL 300 unshare --net --uts --pid --mount-proc --kill-child "$0" "$@"
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # getaddrinfo treats a host with only 127.0.0.1 as having no network

if [ "$1" = --slurm ]; then
    shift
    slurm_directory=$PWD/slurm
    mkdir -p "$slurm_directory"/{state,spool}
    export SLURM_CONF=$slurm_directory/slurm.conf
    cat >"$slurm_directory/account" <<END
#!/bin/bash
export KERNWATT=$(command -v kernwatt) KERNWATT_JOBS=$PWD/jobs
$(declare -p PATH LD_LIBRARY_PATH FAKE_GPU_LOG)
exec $EXAMPLES/slurm/account.sh
END
    chmod +x "$slurm_directory/account"
    cat >"$SLURM_CONF" <<END
ClusterName=lab
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$slurm_directory/munge
StateSaveLocation=$slurm_directory/state
SlurmdSpoolDir=$slurm_directory/spool
SlurmctldPidFile=$slurm_directory/slurmctld.pid
SlurmdPidFile=$slurm_directory/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MailProg=/bin/true
MpiDefault=none
GresTypes=gpu
Prolog=$slurm_directory/account
Epilog=$slurm_directory/account
PrologFlags=Alloc
PluginDir=$(dirname "$(ldd "$(command -v srun)" | awk '/libslurmfull/ { print $3 }')")
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 Gres=gpu:2
PartitionName=all Nodes=localhost Default=YES
END
    mknod "$slurm_directory/gpu0" c 1 3
    mknod "$slurm_directory/gpu1" c 1 5
    echo "Name=gpu File=$slurm_directory/gpu[0-1]" >"$slurm_directory/gres.conf"
    echo CgroupPlugin=cgroup/v1 >"$slurm_directory/cgroup.conf"
    # Debian 12's packages contain NAME-wlm, but a daemon finds its role from the name NAME.
    for daemon in slurmctld slurmd slurmstepd; do
        ln -s "$(command -v $daemon || command -v $daemon-wlm)" "$slurm_directory/$daemon"
    done
    mungekey --create --keyfile "$slurm_directory/key"
    munged --force --key-file "$slurm_directory/key" --socket "$slurm_directory/munge" --pid-file "$slurm_directory/munged.pid" \
        --seed-file "$slurm_directory/seed" --log-file "$slurm_directory/munged.log" 2>"$slurm_directory/munged.err"
    "$slurm_directory/slurmctld" -D >"$slurm_directory/slurmctld.log" 2>&1 &
    "$slurm_directory/slurmd" -d "$slurm_directory/slurmstepd" -D >"$slurm_directory/slurmd.log" 2>&1 &
    until [ "$(sinfo --noheader --format %t 2>/dev/null)" = idle ]; do
        [ "$(jobs -r | wc -l)" = 2 ] || { tail "$slurm_directory"/*.log && exit 1; }
        sleep 0.2
    done
    "$@"
    while [ -n "$(squeue --noheader)" ]; do sleep 0.2; done # for the epilog
else
    "$@"
fi
