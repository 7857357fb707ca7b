#!/usr/bin/env bats
# Other releases of CUPTI, NVML and the driver, and GPUs that lack counters. Uses the fake GPU.
# shellcheck disable=SC2030,SC2031 # each test has its own environment
load common
load coarse

CUPTI_12_6=24 CUPTI_12_8=26 # API versions

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    use_fake_gpu
    export CUDA_VISIBLE_DEVICES=0 ASAN_OPTIONS=verify_asan_link_order=0
}

# Records two kernels, and sets $rounds. b reads 6e8 bytes in a launch.
record_two_kernels() {
    rounds=$(kernwatt record -- fake-program 0.5 a,1300,1e9,0 b,2100,0,6e8 2>errors)
}

# Prints the latest run's total of the counter whose name starts with $1.
query_total() {
    query_db "select sum(value) from kernel_counters where counter like '$1%' and run = (select max(run) from runs)"
}

query_counter_names() {
    query_db "select distinct counter from kernel_counters where run = (select max(run) from runs) order by 1" | xargs
}

# usage: create_cupti MAJOR...
# Creates lib/libcupti.so.MAJOR, which has the fake's functions and appends "PROGRAM MAJOR" to the
# file `loads` when it is loaded.
create_cupti() {
    mkdir -p lib
    ln -sf "$BUILD"/tests/fakes/lib/lib{cuda,nvidia-ml}.so.1 lib
    for major in "$@"; do
        cc -shared -fPIC -o "lib/libcupti.so.$major" -Wl,--no-as-needed,-soname,"libcupti.so.$major" lib/libcuda.so.1 -x c - <<END
#include <stdio.h>
extern char *program_invocation_short_name;
__attribute__((constructor)) static void log_load(void)
{
    FILE *file = fopen("$PWD/loads", "a");
    fprintf(file, "%s $major\n", program_invocation_short_name);
    fclose(file);
}
END
    done
    export LD_LIBRARY_PATH=$PWD/lib
}

# usage: remove_functions NAME...
# Uses a copy of the fake in which these functions have other names.
remove_functions() {
    mkdir -p lib
    cp "$BUILD/tests/fakes/libfakegpu.so" lib/libcuda.so.1
    ln -sf libcuda.so.1 lib/libnvidia-ml.so.1
    ln -sf libcuda.so.1 lib/libcupti.so.13
    for name in "$@"; do
        LC_ALL=C sed -i "s/$name\x00/${name%?}#\x00/g" lib/libcuda.so.1
    done
    export LD_LIBRARY_PATH=$PWD/lib
}

@test "the newest CUPTI that the driver supports is loaded" {
    create_cupti 12 13
    record_two_kernels
    assert_equal "$(sort -u loads | xargs)" "fake-program 13 kernwatt-sampler 13"
    rm loads
    FAKE_GPU_DRIVER_VERSION=12080 record_two_kernels
    assert_equal "$(sort -u loads | xargs)" "fake-program 12 kernwatt-sampler 12"
    assert_near "$(query_total dram__bytes_read)" "$rounds * 6e8" 2
}

@test "replay uses the newest CUPTI, even if the program has loaded an older one" {
    create_cupti 12 13
    kernwatt record --exact -- env LD_PRELOAD=libcupti.so.12 fake-program 0.3 a,1000,1e9,0
    assert_equal "$(grep ^fake-program loads | sort -u | xargs)" "fake-program 12 fake-program 13"
    assert_sql_true "$(query_total sm__inst_executed) > 0"
}

@test "the tracer uses the program's own CUPTI, and loads no second one" {
    create_cupti 12 13
    rounds=$(kernwatt record -- env LD_PRELOAD=libcupti.so.12 fake-program 0.3 a,1000,1e9,0)
    assert_equal "$(sort -u loads | xargs)" "fake-program 12 kernwatt-sampler 13"
    assert_equal "$(query_db "select kernel, launches from kernels")" "a|$rounds"
}

@test "a program's CUPTI that is too old is passed over" {
    create_cupti 13
    cc -shared -o lib/libcupti.so.12 -Wl,-soname,libcupti.so.12 -x c - <<<'int cuptiGetVersion(void) { return 0; }'
    rounds=$(kernwatt record -- env LD_PRELOAD=libcupti.so.12 fake-program 0.3 a,1000,1e9,0)
    assert_equal "$(query_db "select kernel, launches from kernels")" "a|$rounds"
}

@test "with no usable CUPTI, the meter, the temperature, GPM and monitor work" {
    export FAKE_GPU_DRIVER_VERSION=11080 FAKE_GPU_NVML=gpm FAKE_GPU_TEMPERATURE=47
    run -0 kernwatt record -- fake-program 1 k,100,1e8,0
    assert_output_contains "counters are from gpm" "no usable CUPTI" "12.6"
    assert_near "$(query_db "select measured_energy_j - 100 * time_s from runs")" 300 5
    assert_equal "$(query_db "select counter_source from runs; select distinct temperature_c from part")" $'gpm\n47.0'
    write_coarse_model gpm
    run -0 kernwatt monitor --model gpm.json --duration 0.7 --interval 0.3 --format csv
    assert_output_contains GPU-aaaaaaaa
}

@test "the throughputs of CUPTI 12.8 become bytes, and sectors on GH100" {
    export FAKE_GPU_CUPTI_VERSION=$CUPTI_12_8
    FAKE_GPU_FAULT=gh100 record_two_kernels
    assert_near "$(query_total dram__bytes_read)" "$rounds * 6e8" 2
    assert_near "$(query_total lts__t_sectors)" "$rounds * 6e8 / 32" 2
    record_two_kernels
    assert_equal "$(query_counter_names)" "dram__bytes_read.sum gr__cycles_active.sum lts_sector_cycles sm__inst_executed_realtime.sum"
    assert_near "$(query_total lts_sector_cycles)" "$rounds * 6e8 / 96" 2
}

@test "a model of CUPTI 13's counters predicts from those of CUPTI 12.8" {
    write_fake_model
    rounds=$(FAKE_GPU_CUPTI_VERSION=$CUPTI_12_8 kernwatt predict --model fake.json --output rows -- fake-program 0.5 b,2000,0,2e9)
    assert_near "$(query_db "select energy_j from latest_predictions where kernel = 'b'")" "$rounds * 0.4" 2
}

@test "Orin's DRAM traffic comes from its memory controller" {
    FAKE_GPU_FAULT=orin record_two_kernels
    assert_near "$(query_total mcc_dram_read_cycles)" "$rounds * 6e8 / 64" 2
}

@test "CUPTI 12.6 samples a machine with one GPU, and is refused on one with two" {
    export FAKE_GPU_CUPTI_VERSION=$CUPTI_12_6 FAKE_GPU_NVML=gpm
    FAKE_GPU_FAULT=one-gpu record_two_kernels
    assert_near "$(query_total dram__bytes_read)" "$rounds * 6e8" 2
    record_two_kernels
    output=$(<errors) assert_output_contains "counters are from gpm" "can sample the wrong GPU"
}

@test "an unavailable counter is dropped alone, and doctor names it" {
    export FAKE_GPU_UNAVAILABLE=dram
    for fault in none no-availability-image availability-image-rejected; do
        FAKE_GPU_FAULT=$fault record_two_kernels
        assert_equal "$fault $(query_counter_names)" "$fault gr__cycles_active.sum sm__inst_executed_realtime.sum"
        assert_near "$(query_total sm__inst_executed)" "$rounds * 1e9" 2
        FAKE_GPU_FAULT=$fault run kernwatt doctor --format csv
        [[ $output =~ "2 counters of the FAKE1 chip, by PM sampling with CUPTI 13.0; missing:"[a-z0-9_\ ]*" dram_read" ]]
    done
    unset FAKE_GPU_UNAVAILABLE
    run kernwatt doctor --format csv
    assert_output_contains "3 counters of the FAKE1 chip"
    [[ $output != *" dram_read"* ]]
}

@test "with no available counter, the next source is used" {
    export FAKE_GPU_UNAVAILABLE=_ FAKE_GPU_NVML=gpm
    for fault in none no-availability-image; do
        FAKE_GPU_FAULT=$fault record_two_kernels
        output=$(<errors) assert_output_contains "counters are from gpm" "none of the counters"
    done
}

@test "a function that NVML lacks disables only its feature" {
    export FAKE_GPU_NVML=gpm,utilisation FAKE_GPU_FAULT=no-permission
    remove_functions nvmlGpmQueryDeviceSupport nvmlDeviceGetCurrentClocksEventReasons
    run -0 kernwatt record -- fake-program 0.5 k,100,1e8,0
    assert_output_contains "counters are from utilisation" "Function Not Found"
    assert_equal "$(query_db "select measured_energy_j > 0 from runs; select distinct core_mhz from part")" $'1\n1000.0'
}

@test "either of NVML's two calls gives the temperature" {
    export FAKE_GPU_TEMPERATURE=47
    for name in nvmlDeviceGetTemperature nvmlDeviceGetTemperatureV; do
        remove_functions $name
        kernwatt record -- fake-program 0.1 k,100,1e8,0
        assert_equal "$(query_db "select distinct temperature_c from part")" 47.0
    done
}

@test "a driver before CUDA 12.4 samples, and refuses replay" {
    remove_functions cuFuncGetParamInfo cuKernelGetParamInfo
    record_two_kernels
    assert_near "$(query_total dram__bytes_read)" "$rounds * 6e8" 2
    run -1 kernwatt record --exact -- true
    assert_output_contains "CUDA 12.4"
}
