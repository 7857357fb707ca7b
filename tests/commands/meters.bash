# A fake sysfs tree and fake meters.

use_fake_sysfs() {
    cd "$BATS_TEST_TMPDIR" || return
    export KERNWATT_SYSFS=$PWD/sys
}

teardown() {
    # shellcheck disable=SC2046 # one argument for each process id
    [ ! -e counter_pids ] || kill $(cat counter_pids)
}

# usage: write_attributes DIRECTORY FILE=TEXT...
write_attributes() {
    mkdir -p "sys/$1"
    for pair in "${@:2}"; do
        echo "${pair#*=}" >"sys/$1/${pair%%=*}"
    done
}

# usage: start_energy_counter FILE WATTS [RANGE [RESET_FILE]]
# FILE is a FIFO that computes its microjoules at each read. It resets to 0 once RESET_FILE exists.
start_energy_counter() {
    mkfifo "sys/$1"
    (
        trap - DEBUG ERR
        trap '' PIPE
        set +eET
        start=${EPOCHREALTIME/[.,]/} before=1000000000
        while :; do
            {
                now=${EPOCHREALTIME/[.,]/}
                [ -e "${4:-}" ] && ((before)) && start=$now before=0
                echo $(((before + (now - start) * $2) % ${3:-262143328850}))
            } >"sys/$1"
            sleep 0.005
        done
    ) >/dev/null 2>&1 3>&- &
    echo $! >>counter_pids
}

# usage: create_rapl_zone NUMBER NAME WATTS [RANGE [RESET_FILE]]
create_rapl_zone() {
    write_attributes "class/powercap/intel-rapl:$1" "name=$2" "max_energy_range_uj=${4:-262143328850}"
    start_energy_counter "class/powercap/intel-rapl:$1/energy_uj" "${@:3}"
}

# Prints a shell command that prints $1 every 20 ms.
make_meter_command() {
    echo "while echo '$1'; do sleep 0.02; done"
}

# The latest run's mean power in each scope.
query_scope_power() {
    query_db "select e.scope, round(energy_j / time_s, 1) from run_energies e join runs using (run)
       where run = (select max(run) from runs) order by 1" | xargs
}

# The latest run's mean power for each meter.
query_source_power() {
    query_db "select source, s.scope, round(energy_j / time_s, 1) from log_sources s join runs using (run)
       where run = (select max(run) from runs) order by 1" | xargs
}
