#!/usr/bin/env bats
# Runs tests/bench/run.py on its smallest inputs. No test asserts a duration.
load common

export PYTHONDONTWRITEBYTECODE=1

run_benchmarks() {
    python3 "$SOURCE/tests/bench/run.py" --build "$BUILD" --shrink 1000 --seed 1 "$@"
}

@test "a topic prints each command's cost, and leaves no files" {
    type -P python3 time >/dev/null || skip "no Python or GNU time"
    run -0 run_benchmarks tables
    assert_output_contains "a table of 1000 workloads" "baseline: sqlite3"
    assert_equal "$(grep -cE '^  predict +[0-9.]+ +[0-9.]+ +[1-9][0-9]*$' <<<"$output")" 2
    assert_equal "$(ls)" ""
    run -2 run_benchmarks tabels
    assert_output_contains "no topic tabels"
}

@test "a command that fails has no timing in the output" {
    type -P python3 time >/dev/null || skip "no Python or GNU time"
    mkdir -p broken/bin
    printf '#!/bin/sh\necho simulated failure >&2\nexit 1\n' >broken/bin/kernwatt
    chmod +x broken/bin/kernwatt
    run -1 run_benchmarks --build broken tables
    assert_output_contains "simulated failure" "failed: tables"
    [[ $output != *baseline* ]]
}

@test "train and validate agree with the same fit on SciPy's nnls" {
    python3 -c 'import scipy' 2>/dev/null || { use_unpacked_packages && PATH=$BUILD/bin:/usr/bin:$PATH; }
    python3 -c 'import scipy' 2>/dev/null || skip "no SciPy"
    run -0 run_benchmarks fitting
    assert_output_contains "largest difference: coefficients" "largest difference: powers"
}
