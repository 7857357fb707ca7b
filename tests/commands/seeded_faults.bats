#!/usr/bin/env bats
# Faults at seeded random points of a recording. fault_trial.sh checks the invariants after each.
load common
load faults

# usage: run_trials PROCESS KIND COUNT
# Injects COUNT faults, spread over the calls that a recording makes or, for KIND timer, over the
# program's 220 ms. Appends each outcome to ./outcomes.
run_trials() {
    [ -e earlier.db ] || kernwatt record --db earlier.db -- fake-program 0.1 a,130,1e8,0
    trial=$BATS_TEST_DIRNAME/fault_trial.sh
    if [ "$2" = timer ]; then calls=220; else calls=$("$trial" "$1" "$2" 0); fi
    awk -v calls="$calls" -v count="$3" -v seed="${SEED:-1}" 'BEGIN {
        srand(seed)
        for (i = 0; i < count; i++) print 1 + int((i + rand()) * calls / count)
    }' | xargs -P 4 -n 1 "$trial" "$1" "$2" >>outcomes
}

# usage: assert_outcomes MIN_COUNT OUTCOME...
# Asserts that at least MIN_COUNT faults were injected, and that each OUTCOME occurred.
assert_outcomes() {
    echo "# $(sort outcomes | uniq -c | xargs)" >&3
    assert_sql_true "$(wc -l <outcomes) >= $1"
    for outcome in "${@:2}"; do
        grep -qx "$outcome" outcomes
    done
}

@test "SIGKILL of kernwatt, from its start to the end of the load" {
    run_trials kernwatt kill 60
    run_trials kernwatt timer 40
    assert_outcomes 90 none partial complete
}

@test "SIGKILL of the sampler" {
    run_trials kernwatt-sampler kill 12
    run_trials kernwatt-sampler timer 48
    assert_outcomes 48 partial
}

@test "SIGKILL of the program" {
    run_trials fake-program kill 10
    run_trials fake-program timer 50
    assert_outcomes 50 partial
}

@test "Ctrl-C, from kernwatt's start to the end of the load" {
    run_trials kernwatt interrupt 30
    assert_outcomes 20 complete
}

@test "a write fails in kernwatt, once or from then on" {
    run_trials kernwatt write 25
    run_trials kernwatt full 15
    assert_outcomes 30 none complete
}

@test "a write fails in the sampler, or in the tracer" {
    run_trials kernwatt-sampler write 8
    run_trials fake-program write 12
    assert_outcomes 12 partial
}

@test "an allocation fails in kernwatt, or in the sampler" {
    run_trials kernwatt alloc 40
    run_trials kernwatt-sampler alloc 12
    assert_outcomes 30 complete
}

@test "an allocation fails in the tracer" {
    run_trials fake-program alloc 4
    assert_outcomes 3 partial
}
