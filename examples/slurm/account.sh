#!/bin/sh
# Slurm's Prolog and Epilog, in one: accounts the energy of each job's GPUs. See docs/clusters.md.
kernwatt=${KERNWATT:-/usr/local/bin/kernwatt}
jobs_directory=${KERNWATT_JOBS:-/var/spool/kernwatt} # on a local disk

[ -n "${SLURM_JOB_GPUS:-}" ] || exit 0
mkdir -p "$jobs_directory"
case $SLURM_SCRIPT_CONTEXT in
prolog_slurmd) set -- --detach --interval 10 ;;
*) set -- --stop ;;
esac

# Slurm numbers GPUs as NVML does, and sets CUDA_VISIBLE_DEVICES to the job's.
CUDA_DEVICE_ORDER=PCI_BUS_ID timeout 60 "$kernwatt" monitor --job "$SLURM_JOB_ID" \
    --db "$jobs_directory/$SLURM_JOB_ID.$SLURMD_NODENAME.db" "$@" >>"$jobs_directory/log" 2>&1

exit 0 # any other status would drain the node
