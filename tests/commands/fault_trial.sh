#!/bin/bash
# usage: fault_trial.sh PROCESS KIND N
# Records a program beside a copy of ./earlier.db, with that fault of tests/fakes/faults.c. It then
# checks the invariants, and prints the outcome: none, partial or complete.
set -u
fault="$*" directory=trial-${fault// /-}-$$
mkdir "$directory" && cp earlier.db "$directory/kernwatt.db" && cd "$directory" || exit
export FAKE_GPU_LOG=$PWD/fake.log
ulimit -c 0
trap : INT # otherwise bash exits when SIGINT terminates a command

query_db() { sqlite3 kernwatt.db "$1"; }
fail() {
    echo "$fault: $1; stderr: $(cat stderr.log)" >&2
    exit 1
}

# The pipe stays open for as long as the program does, even if kernwatt is gone.
{
    rounds=$(timeout -s KILL 120 setsid env --default-signal LD_PRELOAD="$BUILD/tests/fakes/faults.so" \
        FAULT="$fault" kernwatt record -- sh -c ': >started; exec fake-program 0.2 k,100,1e8,0 exit=3')
    status=$?
} 2>stderr.log
[ "$3" != 0 ] || { cat calls && exit; }

for ((i = 0; i < 600; i++)); do
    compgen -G 'kernwatt.db-*' >/dev/null || break
    kernwatt sql --write "select 1" >/dev/null 2>>stderr.log || fail "the next command failed"
    compgen -G 'kernwatt.db-capture-*' >/dev/null || break
    sleep 0.1
done
((i < 600)) || fail "a capture was left"

[ "$(query_db "pragma integrity_check; pragma foreign_key_check")" = ok ] || fail "the database is damaged"
earlier=$(for view in runs launches kernel_counters power_samples; do
    echo "select * from $view where run = 1;"
done)
[ "$(query_db "$earlier")" = "$(sqlite3 ../earlier.db "$earlier")" ] || fail "the earlier run has changed"

IFS='|' read -r runs complete actual < <(query_db "select count(*), max(complete), exit_status || ' ' ||
    (select launches from kernels where run = 2) || ' ' || iif(counter_source is null, 20.0,
    (select round(value / 1e10) from kernel_counters where run = 2 and counter like 'sm__inst%'))
    from runs where run > 1")
((runs <= 1)) || fail "it was stored twice"
[ ! -e started ] || ((runs)) || fail "the run is lost"
[ "$complete" != 1 ] || [ "$actual" = "3 2000 20.0" ] || fail "a complete run has '$actual'"
if [ "$1" != kernwatt ] && [ "$2" != alloc ] && [ -e struck ]; then
    [ "$complete" != 1 ] || fail "the run is not marked as partial"
fi
if [ -e started ] && [[ $fault != "fake-program "@(kill|timer)* && $2 != interrupt ]]; then
    [ "$rounds" = 2000 ] || fail "the program printed '$rounds'"
    [ "$1" = kernwatt ] || [ $status = 3 ] || fail "the exit status is $status"
fi
[ -e struck ] && case $complete in 0) echo partial ;; 1) echo complete ;; *) echo none ;; esac
cd .. && rm -r "$directory"
