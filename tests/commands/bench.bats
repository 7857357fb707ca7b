#!/usr/bin/env bats
# The benchmark suite: the real host variants, and the other variants on the fake GPU only.
load common

export OMP_WAIT_POLICY=passive # spinning threads are very slow on a loaded machine

require_host_helper() {
    [ -x "$BUILD/libexec/kernwatt/kernwatt-bench-host" ] || skip "built without OpenBLAS or FFTW"
}

# Puts a copy of kernwatt with no helpers first in PATH.
isolate_kernwatt() {
    mkdir -p isolated/bin isolated/libexec/kernwatt
    cp "$BUILD/bin/kernwatt" isolated/bin
    PATH=$PWD/isolated/bin:$PATH
}

# Each benchmark is then a kernel of 1 ms, 2 GFLOP and 140 W, and first evaluates the shell
# code on its line of $FAULTS (`NAME: CODE`).
install_fake_gpu_helper() {
    use_fake_gpu
    kernwatt doctor | grep -q "Fake GPU" # so that no test below can reach a real GPU
    isolate_kernwatt
    cp "$BUILD"/libexec/kernwatt/kernwatt-{sampler,tracer.so} isolated/libexec/kernwatt
    cat >isolated/libexec/kernwatt/kernwatt-bench-gpu <<'END'
#!/bin/sh
echo "$*" >>invocations
window=$1 && shift 2
while [ $# -gt 0 ]; do
    error=0.5
    eval "$(echo "${FAULTS:-}" | sed -n "s/^$1: //p")"
    start=$(date +%s%N)
    fake-program "$window" k,1000,1e8,1e8 "window=bench $1 $2 $3" >/dev/null
    echo "$error 16 0.001 0.00004 2 2 $start $(date +%s%N)"
    [ $error = 0.5 ] || exit 1
    shift 3
done
END
    chmod +x isolated/libexec/kernwatt/kernwatt-bench-gpu
}

@test "--list needs no helper, and has a host variant for every dwarf" {
    isolate_kernwatt
    kernwatt bench --list --format csv >list.csv
    [[ $(head -n 1 list.csv) == benchmark,level,dwarf,variants* ]]
    sqlite3 list.db ".import --csv list.csv list"
    assert_equal "$(sqlite3 list.db "select count(distinct dwarf) from list where variants like 'host %'")" 10
    assert_equal "$(sqlite3 list.db "select distinct level from list")" $'0\n1\n2'
    assert_equal "$(kernwatt bench --list --format json lu cg | jq -r '.[].variants' | uniq)" "host offload native symmetric"
    while IFS=, read -r name _; do
        grep -q "\`$name\`" "$SOURCE/docs/studies.md"
    done < <(sed 1d list.csv)
    run -1 kernwatt bench --variant host fft
    assert_output_contains "built without the host variants" FFTW
}

@test "invalid usage of bench names the cause, and stores nothing" {
    while IFS='|' read -r options cause; do
        read -ra arguments <<<"$options"
        run -2 kernwatt bench "${arguments[@]}"
        assert_output_contains "$cause"
    done <<'END'
frobnicate|no benchmark frobnicate
--variant gpu gemm|not gpu
--variant=|empty
--variant offload gemm|no such variant
--size 100|name one
--size 1e3 gemm|from 2 to 46000
--size 99999999999999999999 gemm|from 2 to 46000
--size 0 sort|keys
--size 100 multigrid|power of two
--host-share 1 lu|between 0 and 1
--host-power 0 lu|watts
--window 0 lu|seconds
--check --counted|stores nothing
END
    [ ! -e kernwatt.db ]
}

@test "a host result is a stored run, with no energy unless the power is stated" {
    require_host_helper
    kernwatt bench --variant host --window 0.1 --size 200 --format json gemm triad >out.json
    assert_equal "$(jq -c 'map([.benchmark, .size, .passed, .energy_j])' out.json)" '[["gemm",200,1,null],["triad",200,1,null]]'
    assert_equal "$(query_db "select name, exit_status from runs where run = 1")" "bench gemm host 200|0"
    assert_equal "$(query_db "select level, dwarf, repeats >= 3, time_sd_s > 0, scope from benchmark_results where run = 1")" "1|dense algebra|1|1|"
    assert_near "$(query_db "select gflops * time_s from benchmark_results where run = 1")" 0.016 0.001

    kernwatt bench --variant host --window 0.1 --size 1000 --host-power 80 triad
    assert_equal "$(query_db "select energy_from, scope from benchmark_results where run = 3")" "stated|host"
    assert_near "$(query_db "select gb_per_j * 80 * time_s from benchmark_results where run = 3")" 24e-6 0.001
}

@test "with no GPU the host variants are the default, and a GPU's variant is rejected" {
    require_host_helper
    export CUDA_VISIBLE_DEVICES=
    run -0 kernwatt bench --check --size 32 --format csv lu multigrid
    assert_output_contains "only the host variants" lu,host,32,1, multigrid,host,32,1,
    for options in "--variant native gemm" launch "--counted gemm"; do
        read -ra arguments <<<"$options"
        run -1 kernwatt bench "${arguments[@]}"
        assert_output_contains GPU
    done
    [ ! -e kernwatt.db ]
}

@test "a size that exceeds host memory is rejected immediately" {
    require_host_helper
    (($(getconf _PHYS_PAGES) * $(getconf PAGESIZE) < 90 * 10 ** 9)) || skip "this machine has enough memory"
    run -1 kernwatt bench --variant host --size 2048 multigrid
    assert_output_contains "smaller --size"
}

@test "energy is metered with counters off, and host energy is added only if the host computes" {
    install_fake_gpu_helper
    kernwatt bench gemm
    assert_equal "$(query_db "select device, variant, gflops, energy_from, b.scope, counter_source from benchmark_results b join runs using (run, device)")" "Fake GPU|native|2000.0|measured|board|"
    assert_near "$(query_db "select energy_j from benchmark_results")" 0.14 3
    assert_near "$(query_db "select gflops_per_w from benchmark_results")" "2000 / 140.0" 3
    assert_sql_true "$(query_db "select energy_sd_j / energy_j from benchmark_results") between 0.0099 and 0.1"

    kernwatt bench --variant native,symmetric --host-power 60 --host-share 0.25 --size 100 lu
    assert_equal "$(tail -n 1 invocations)" "1.5 0.25 lu symmetric 100"
    assert_equal "$(query_db "select energy_from, scope, host_share from benchmark_results where run > 1")" $'measured|board|\nmeasured+stated|board+host|0.25'
    assert_near "$(query_db "select power_w from benchmark_results where run = 3")" 200 3
}

@test "launch runs untraced, and is metered on the first GPU" {
    install_fake_gpu_helper
    CUDA_VISIBLE_DEVICES=1,0 kernwatt bench launch
    assert_equal "$(query_db "select count(*) from kernels; select count(*) from measurements")" $'0\n1'
    assert_near "$(query_db "select power_w from benchmark_results")" 190 3
}

@test "with no meter the energy is predicted and labelled so, or else NULL" {
    install_fake_gpu_helper
    write_fake_model
    export FAKE_GPU_FAULT=no-meter
    kernwatt bench --window 0.5 --model fake.json gemm
    assert_equal "$(query_db "select energy_from, r.counter_source is null from benchmark_results join runs r using (run)")" "predicted|1"
    assert_near "$(query_db "select energy_j from benchmark_results")" 0.14 3
    run -0 kernwatt bench --db other.db --window 0.2 gemm
    assert_output_contains "has no energy" "no model"
    assert_equal "$(sqlite3 other.db "select passed, energy_j, energy_from from benchmark_results")" "1||"
}

@test "a benchmark that fails has no metrics, and does not stop the others" {
    install_fake_gpu_helper
    export FAULTS=$'gemm: error=nan\nfft: kill -SEGV $$\nscan: error=7'
    run -1 kernwatt bench --window 0.1 --output out.csv --format csv gemm fft triad
    assert_output_contains "gemm, native, failed verification" "fft, native, did not finish: Segmentation" "2 of 3 failed"
    assert_equal "$(query_db "select passed, gflops, energy_j > 0 from benchmark_results")" $'0||\n0||\n1|2000.0|1'
    assert_equal "$(wc -l <out.csv)" 4

    rm invocations
    run -1 --separate-stderr kernwatt bench --check --format json sort scan md fft triad
    assert_equal "$(jq -c 'map(.passed)' <<<"$output") $(wc -l <invocations)" "[1,0,1,0,1] 3"
}

@test "an interruption ends the suite, and keeps the completed results" {
    install_fake_gpu_helper
    # shellcheck disable=SC2016 # the helper's shell expands it
    FAULTS='fft: kill -TERM $$' run -143 kernwatt bench --window 0.1 gemm fft triad
    assert_output_contains interrupted
    assert_equal "$(query_db "select benchmark from benchmark_results")" gemm
}

@test "validate separately reports the benchmarks whose kernels calibration uses" {
    install_fake_gpu_helper
    write_fake_model
    kernwatt bench --counted --window 0.8 gemm triad stencil
    assert_equal "$(query_db "select count(*) from benchmark_results")" 3
    kernwatt validate --model fake.json --group bench --format json >out.json
    assert_equal "$(jq -c 'map([.shares_calibration, .rows, .error_percent < 5])' out.json)" '[[0,2,true],[1,1,true]]'
    kernwatt validate --model fake.json --by workload --format json >out.json
    assert_equal "$(jq -r '.[] | select(.shares_calibration == 1).workload' out.json)" "bench gemm native 4096"
    FAKE_GPU_FAULT=no-permission run -1 kernwatt bench --counted gemm
    assert_output_contains counters
}
