# Each test runs in an empty directory. `make check` sets BUILD to the build tree.

SOURCE=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
export DATA=$SOURCE/tests/data EXAMPLES=$SOURCE/examples SHARED=$SOURCE/../shared
PATH=$BUILD/bin:$PATH
export KERNWATT_SYSFS=/dev/null # hides this machine's own meters
export XDG_STATE_HOME=$BATS_TEST_TMPDIR/.state KERNWATT_SITE_STATE=/dev/null # and its calibrations
: "${BATS_TEST_TIMEOUT:=600}"
bats_require_minimum_version 1.5.0

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# Finds the programs, libraries and Python modules that bootstrap unpacked instead of installing.
use_unpacked_packages() {
    export PACKAGES=$BUILD/packages
    PATH=$PATH:/usr/sbin:$PACKAGES/usr/bin:$PACKAGES/usr/sbin
    local directory
    for directory in "$PACKAGES"/{,usr/}lib/*-linux-gnu/{,blas,lapack,slurm-wlm}; do
        [ ! -d "$directory" ] || export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$directory
    done
    export PYTHONPATH=$PACKAGES/usr/lib/python3/dist-packages
}

needs_cuda() {
    [ -x "$BUILD/libexec/kernwatt/kernwatt-sampler" ] || skip "built without CUDA"
}

use_fake_gpu() {
    needs_cuda
    export LD_LIBRARY_PATH=$BUILD/tests/fakes/lib FAKE_GPU_LOG=$BATS_TEST_TMPDIR/fake.log
    unset CUDA_VISIBLE_DEVICES
    PATH=$BUILD/tests/fakes:$PATH
}

# Copies kernwatt to ./prefix, with the script on standard input as its kernwatt-workloads.
install_fake_workloads() {
    kernwatt doctor | grep -q "Fake GPU" # so that no test can reach a real GPU
    mkdir -p prefix/bin prefix/libexec/kernwatt
    cp "$BUILD/bin/kernwatt" prefix/bin
    cp "$BUILD"/libexec/kernwatt/kernwatt-{sampler,tracer.so,clock-keeper} prefix/libexec/kernwatt
    cat >prefix/libexec/kernwatt/kernwatt-workloads
    chmod +x prefix/libexec/kernwatt/kernwatt-workloads
}

# Uses the stock sqlite3 shell, so every query also shows that the views need no extension.
query_db() {
    sqlite3 kernwatt.db "$1"
}

assert_equal() {
    [ "$1" = "$2" ] || { echo "got '$1', expected '$2'" && false; }
}

# usage: assert_near VALUE EXPECTED PERCENT
assert_near() {
    [ -n "$1" ] && [ "$(sqlite3 :memory: "select abs(($1) - ($2)) <= abs($2) * $3 / 100.0")" = 1 ] && return
    echo "got '$1', expected $2 within $3%" && false
}

assert_sql_true() {
    [ "$(sqlite3 :memory: "select $1")" = 1 ] || { echo "not true: $1" && false; }
}

# Asserts that each argument occurs in the output of the last `run`.
# shellcheck disable=SC2154 # run sets output
assert_output_contains() {
    for text in "$@"; do
        [[ $output == *"$text"* ]] || { echo "'$text' is not in: $output" && return 1; }
    done
}

# Prints a workload table of the fake GPU: 100 W static, 300 pJ per instruction, 100 pJ per byte.
print_fake_table() {
    echo device,group,workload,core_mhz,mem_mhz,time_s,power_w,sm__inst_executed_realtime.sum,dram__bytes_read.sum
    for i in 0 2 5 10; do
        for b in 0 7 20; do
            echo "Fake GPU,micro,w$i-$b,1000,2000,0.5,$((100 + 30 * i + 10 * b)).0,$((5 * i))e10,$((5 * b))e10"
        done
    done
}

write_fake_model() {
    print_fake_table >fake.csv
    kernwatt import --db model.db fake.csv
    kernwatt train --db model.db --method nnls -o fake.json
}

# usage: wait_until TIMEOUT_SECONDS COMMAND...
wait_until() {
    local deadline=$((SECONDS + $1))
    until "${@:2}"; do
        ((SECONDS < deadline)) || { echo "timed out after $1 s: ${*:2}" >&2 && return 1; }
        sleep 0.02
    done
}
