#!/usr/bin/env bats
# Tests the import of the output of HPL, LINPACK, HPCG, NPB and SHOC.
load import

query_results() {
    query_db "select benchmark, variant, size, time_s, gflops, throughput, throughput_unit, passed from benchmark_results"
}

@test "each HPL result has its residual check and its start time" {
    kernwatt import --time-zone America/New_York "$FORMATS/hpl.txt"
    assert_equal "$(query_results)" "HPL|WR11C2R4 NB=192 1x2|20000|20.0|266.67|266.67|GFLOP/s|1
HPL|WC0 NB=256 1x2|10000|10.0|66.67|66.67|GFLOP/s|0"
    assert_equal "$(query_db "select origin, started_at, time_s from runs")" "hpl|2024-02-03T15:00:30.000Z|40.0"
    { printf 'WALL  500  500  80  80  1  1  0.00 PASSED  1.5\nBegin of HPL section.\n' && cat "$FORMATS/hpl.txt" &&
        printf 'End of HPL section.\nHPL_Tflops=0.266\n'; } >hpccoutf.txt
    sed 's/^/0: /; s/.*/\x1b[0;31m&\x1b[0m/' "$FORMATS/hpl.txt" >slurm.out
    assert_same_import "$FORMATS/hpl.txt" hpccoutf.txt slurm.out
}

@test "LINPACK's trials are imported, and its summary is skipped" {
    kernwatt import "$FORMATS/linpack.txt"
    assert_equal "$(query_results)" $'LINPACK||3000|0.2|90.09|90.09|GFLOP/s|1\nLINPACK||3000|0.18|100.1|100.1|GFLOP/s|0'
}

@test "HPCG's rating is imported, and an invalid run has passed = 0" {
    sed 's/is VALID.*/is: INVALID./; s/overhead: 2/overhead: 3/' "$FORMATS/hpcg.yaml" | cat "$FORMATS/hpcg.yaml" - >two.yaml
    kernwatt import two.yaml
    assert_equal "$(query_results)" $'HPCG||4096|60.5|2.0|2.0|GFLOP/s|1\nHPCG||4096|60.5|3.0|3.0|GFLOP/s|0'
}

@test "NPB results have gflops only if the operation type is floating point" {
    kernwatt import "$FORMATS/npb.txt"
    assert_equal "$(query_results)" $'NPB FT|S|262144|0.25|0.7|700.0|Mop/s|1\nNPB IS|S|65536|0.01||60.0|Mop/s|0'
}

@test "SHOC's results keep their units, and tests that did not run are skipped" {
    kernwatt import "$FORMATS/shoc.log" "$FORMATS/shoc-results.csv"
    assert_equal "$(query_results)" "SGEMM-N|256|||900.5|900.5|GFLOP/s|
TriadBdwth|Block:  64KB||||5.5|GB/s|
SSDelay|2 Kernels||0.00025||||
sort|||||1.5|GB/s|
maxspflops||||1000.5|1000.5|GFLOP/s|
gmem_readbw|||||200.25|GB/s|"
    assert_equal "$(query_db "select quote(device) from runs")" $'\'Old GPU\'\nNULL'
}

@test "a job's output may contain several formats, and --as selects one" {
    { echo 'index, memory.used [MiB]' && cat "$FORMATS"/{npb.txt,hpl.txt,hpcg.yaml,perf.txt}; } >job.out
    kernwatt import job.out
    assert_equal "$(query_db "select group_concat(benchmark) from benchmark_results")" "NPB FT,NPB IS,HPL,HPL,HPCG"
    assert_equal "$(query_db "select origin, measured_energy_j from runs")" $'perf|2000.5\nnpb|'
    kernwatt import --db one.db --as perf job.out
    assert_equal "$(sqlite3 one.db "select origin from runs")" perf
}

@test "the output of an interrupted benchmark is rejected as having no results" {
    for file in hpl.txt linpack.txt hpcg.yaml npb.txt shoc.log shoc-results.csv; do
        head -n "$([ $file = hpcg.yaml ] && echo 2 || echo 1)" "$FORMATS/$file" >stopped.txt
        assert_import_rejected "no results" stopped.txt
    done
}
