# Recording on the fake GPU, with the faults of tests/fakes/faults.c.

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    use_fake_gpu
    export ASAN_OPTIONS=verify_asan_link_order=0
}

# usage: run_with_fault VARIABLE=VALUE COMMAND...
run_with_fault() {
    timeout -s KILL 120 setsid env --default-signal LD_PRELOAD="$BUILD/tests/fakes/faults.so" "$@"
}

count_captures() {
    find . -maxdepth 1 -name '*-capture-*' | wc -l
}

# Runs a command that writes, and succeeds if no capture directory remains.
recover_all_captures() {
    kernwatt sql --write "select 1" >/dev/null 2>>stderr.log && [ "$(count_captures)" = 0 ]
}

assert_db_valid() {
    assert_equal "$(query_db "pragma integrity_check; pragma foreign_key_check")" ok
}
