#!/usr/bin/env bats
# The Python package. Each case runs a file of tests/python.

load common

run_pytest() {
    local python=$BUILD/python-env/bin/python
    [ -x "$python" ] || skip "no Python environment; ./bootstrap check creates it with micromamba"
    export FAKE_GPU_FAULT=no-meter # a loaded host would decide which blocks are measured
    TMPDIR=$BATS_TEST_TMPDIR PYTHONPATH=$SOURCE/python PYTHONDONTWRITEBYTECODE=1 HF_HUB_OFFLINE=1 \
        "$python" -m pytest -q -p no:cacheprovider "$SOURCE/tests/python/$1"
}

@test "python: open, train and predict" {
    run_pytest test_tables.py
}

@test "python: profile, range and do_bench" {
    use_fake_gpu
    run_pytest test_profile.py
}

@test "python: start-up, exit, forks and other tools" {
    use_fake_gpu
    run_pytest test_processes.py
}

@test "python: the callbacks of Hugging Face and Lightning" {
    use_fake_gpu
    run_pytest test_callbacks.py
}
