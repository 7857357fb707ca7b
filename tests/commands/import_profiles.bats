#!/usr/bin/env bats
# Tests the import of Nsight Compute and nvprof files.
load import

# usage: query_counters KERNEL_PREFIX [RUN]
query_counters() {
    query_db "select counter, round(value, 9) from kernel_counters where run = ${2:-1} and kernel like '$1%' order by 1"
}

@test "ncu's counts are summed in base units, and its other metrics are averaged" {
    kernwatt import "$FORMATS/ncu-long.csv"
    assert_equal "$(query_db "select device, kernel, launches, time_s from kernels")" \
        $'Fake GPU|scale(float *, int)|2|2.0\nFake GPU|void sum<int, 2>()|1|0.25'
    assert_equal "$(query_counters scale)" "dram__bytes_read.sum|140000000000.0
gpc__cycles_elapsed.avg.per_second|1000000000.0
gpu__time_duration.sum|2.0
sm__inst_executed.sum|400000000000.0
sm__throughput.avg.pct_of_peak_sustained_elapsed|50.0"
    assert_equal "$(query_db "select quote(start_s), time_s, stream, grid, block from launches limit 1")" "NULL|0.5|7|8x1x1|128x1x1"
    assert_equal "$(query_db "select group_concat(value / 1e9) from launch_counters where counter like 'dram%'")" 35.0,0.0,105.0
    assert_equal "$(query_db "select counter_source, complete, origin from runs")" "range-profiler|1|ncu"
}

@test "ncu's summary counts each invocation, and distinguishes two metrics with one label" {
    kernwatt import "$FORMATS/ncu-summary.csv"
    assert_equal "$(query_db "select quote(device), launches, round(time_s, 9) from kernels; select count(*) from launches")" $'NULL|4|1.0e-05\n0'
    assert_equal "$(query_counters scale)" "Duration|1.0e-05
Elapsed Cycles|15000.0
Memory Throughput|20.0
Memory Workload Analysis: Memory Throughput|2000000000.0"
    assert_near "$(query_db "select core_mhz from part")" 1500 0.001
    kernwatt import --device "Fake GPU" "$FORMATS/ncu-summary.csv"
    assert_equal "$(query_db "select run, device from runs")" "1|Fake GPU"
}

@test "predict works on both ncu pages, and doctor prints the ncu command" {
    print_fake_table | sed 1s/_realtime// >table.csv
    kernwatt import table.csv
    kernwatt train --method nnls
    for page in long raw; do
        kernwatt import "$FORMATS/ncu-$page.csv"
        kernwatt predict
        assert_near "$(query_db "select energy_j from latest_predictions where kernel like 'scale%'")" "100 * 2 + 120 + 14" 0.5
        assert_equal "$(query_db "select distinct round(core_mhz) from latest_predictions")" 1000.0
        assert_near "$(query_db "select predicted_energy_j from runs where name = 'ncu-$page.csv'")" "334 + 25 + 15" 0.5
    done
    run -0 kernwatt doctor
    assert_output_contains "for Fake GPU" "ncu --clock-control none --csv" --metrics device__attribute_display_name \
        gpu__time_duration.sum gpc__cycles_elapsed.avg.per_second ,sm__inst_executed.sum ,dram__bytes_read.sum
    sed /dram__/d "$FORMATS/ncu-long.csv" >missing.csv
    kernwatt import missing.csv
    run -1 kernwatt predict
    assert_output_contains dram__bytes_read
}

@test "an ncu file imports identically in other locales, from a pipe, and as UTF-16" {
    long=$FORMATS/ncu-long.csv
    sed -E 's/"([0-9]+)\.([0-9]{2})"$/"\1#\2"/; :a; s/("[0-9.]+),([0-9,]+")$/\1.\2/; ta; s/#/,/' "$long" >german.csv
    sed 's/"100,000,000,000"/"1,00,00,00,00,000"/; s/"250,000"/"250 000"/' "$long" >grouped.csv
    sed 's/","/";"/g' "$long" >semicolons.csv
    { printf '\xff\xfe' && sed 's/$/\r/' "$long" | iconv -t UTF-16LE; } >powershell.csv
    sed '9i ==WARNING== Unable to access the following 6 metrics' "$long" >warned.csv
    grep -q '"250.000"' german.csv
    assert_same_import "$long" german.csv grouped.csv semicolons.csv powershell.csv warned.csv <(cat german.csv)
    assert_equal "$(sqlite3 same.db "select count(*) from launch; select count(*) from activity")" $'3\n2'
}

@test "n/a in an ncu file is not 0, and a truncated file keeps its complete lines" {
    sed '$d; /"2","77".*inst_executed/s/"300[^"]*"/"n\/a"/' "$FORMATS/ncu-long.csv" >truncated.csv
    printf '"2","77","app","127.0.0.1","scale(flo' >>truncated.csv
    run -0 kernwatt import truncated.csv
    assert_output_contains "different metrics" "ends within a line"
    assert_equal "$(query_db "select complete from runs; select count(*) from launch_counters where counter like 'sm__inst%'")" $'0\n2'
    sed /time_duration/d "$FORMATS/ncu-long.csv" >untimed.csv
    run -0 kernwatt import untimed.csv
    assert_output_contains "no duration"
    assert_equal "$(query_db "select count(time_s), count(*) from kernels where run = 2")" "0|2"
}

@test "an ncu file that is invalid or has no results is rejected with the cause" {
    printf '==PROF== Connected to process 1\n==ERROR== ERR_NVGPUCTRPERM - no permission\n' >denied.csv
    assert_import_rejected "no results" denied.csv
    assert_output_contains ERR_NVGPUCTRPERM
    printf '==PROF== Connected to process 1\n    Section: GPU Speed Of Light\n' >text.txt
    assert_import_rejected "with --csv" text.txt
    sed '9s/"100,[^"]*"/"many"/' "$FORMATS/ncu-long.csv" >word.csv
    assert_import_rejected 'line 9: sm__inst_executed.sum is "many"' word.csv
    sed '8s/,"ms".*//' "$FORMATS/ncu-long.csv" >short.csv
    assert_import_rejected "line 8 has 13 fields" short.csv
    sed 2d "$FORMATS/ncu-raw.csv" >unitless.csv
    assert_import_rejected "row of units" unitless.csv
    sed -n '4p; 8s/"500"/"1.500"/p' "$FORMATS/ncu-long.csv" >ambiguous.csv
    assert_import_rejected 'line 2: "1.500" could have' ambiguous.csv
}

@test "a profile over the size limits is rejected, or keeps only totals" {
    { sed -n 4p "$FORMATS/ncu-long.csv" && head -c 5000000 /dev/zero | tr '\0' x; } >long.csv
    assert_import_rejected "line 2 is over 4 MiB" long.csv
    { echo ID,Kernel Name,Metric Name,Metric Unit,Metric Value && seq -f '0,k,m__%g.sum,,1' 70000; } >many.csv
    assert_import_rejected "over 65536 metrics" many.csv
    { head -n 1 many.csv && seq -f '%g,a_kernel_with_a_name_so_long_that_the_file_is_over_eight_mebibytes,m__x.sum,,2' 110000; } >large.csv
    run -0 kernwatt import large.csv
    assert_output_contains "only the first launches"
    assert_equal "$(query_db "select count(*) from launches; select value from kernel_counters; select count(*) from launch_counters")" \
        $'110000\n220000.0\n100000'
}

@test "nvprof's trace assigns launches to GPUs, and copies are not kernels" {
    kernwatt import "$FORMATS/nvprof-trace.csv"
    assert_equal "$(query_db "select gpu, kernel, start_s, time_s, grid from launches")" "GPU 0|scale(float*, int)|1.5|0.0001|8x1x1
GPU 0|scale(float*, int)|1.75|0.0003|4x2x1
GPU 1|scale(float*, int)|1.6|5.0e-05|8x1x1"
    assert_equal "$(query_db "select device, launches from kernels; select quote(counter_source) from runs")" $'Old GPU|2\nOlder GPU|1\nNULL'
}

@test "a trace lasts until its last launch ends, and a summary for the sum of its durations" {
    kernwatt import "$FORMATS"/nvprof-{trace,summary}.csv
    assert_equal "$(query_db "select time_s from runs where run = 1")" 1.7503
    assert_near "$(query_db "select time_s from runs where run = 2")" \
        "$(query_db "select sum(time_s) from activity join card c on c.id = card where run = 2")" 0.001
}

@test "nvprof's events, metrics and summary count each launch once" {
    kernwatt import "$FORMATS/nvprof-metrics.csv" "$FORMATS/nvprof-summary.csv"
    assert_equal "$(query_db "select run, launches from kernels")" $'1|10\n2|6'
    assert_equal "$(query_counters scale)" "dram_read_throughput|2097152.0
dram_read_transactions|10240.0
l2_utilization|3.0
sm_efficiency|0.75
warps_launched|160.0"
    assert_near "$(query_db "select time_s from kernels where run = 1")" "10 * 32 * 1024 / 2097152.0" 0.001
    assert_near "$(query_db "select time_s from kernels where run = 2")" 0.003 0.001
    printf '%s\n' '"Device","Context","Stream","Kernel","Correlation_ID","inst_executed","gld_throughput"' ,,,,,,GB/s \
        '"Old GPU (0)","1","7","scale",4,100,1.000000' '"Old GPU (0)","1","7","scale",9,300,3.000000' >per-launch.csv
    kernwatt import per-launch.csv
    assert_equal "$(query_counters scale 3)" $'gld_throughput|2147483648.0\ninst_executed|400.0'
    head -n 2 "$FORMATS/nvprof-trace.csv" >empty.csv
    assert_import_rejected "no results" empty.csv
}

# A raw page with two launches of a() and one of b().
print_raw_page() {
    echo 'ID,Process ID,Kernel Name,Device,device__attribute_display_name,gpc__cycles_elapsed.avg,gpu__time_duration.sum,dram__bytes_read.sum,sm__inst_executed.sum'
    echo ',,,,,cycle,ms,Gbyte,inst'
    printf '%s,0,Fake GPU,500000000,500,35,100000000000\n' '0,77,a()' '1,77,a()' '2,77,b()'
}

@test "a count that one launch lacks has no total, and other kernels keep theirs" {
    print_raw_page | sed '3s/Fake GPU,500000000/n\/a,n\/a/; 4s/,35,/,n\/a,/' >missing.csv
    run -0 kernwatt import missing.csv
    assert_output_contains "different metrics"
    assert_equal "$(query_db "select kernel, value from kernel_counters where counter like 'dram%'")" "b()|35000000000.0"
    assert_equal "$(query_db "select value from kernel_counters where counter like 'sm__inst%' order by kernel")" $'200000000000.0\n100000000000.0'
    assert_equal "$(query_db "select device from runs; select distinct core_mhz from part")" $'Fake GPU\n1000.0'
}

@test "one n/a in an ncu file removes only its kernel's prediction" {
    print_fake_table | sed 1s/_realtime// >table.csv
    kernwatt import --db model.db table.csv
    kernwatt train --db model.db --method nnls -o model.json
    for edit in '4s/,35,/,n\/a,/' '4s/,500,/,n\/a,/' '3,4s/,35,/,n\/a,/'; do
        print_raw_page | sed "$edit" >missing.csv
        rm -f kernwatt.db
        kernwatt import missing.csv
        kernwatt predict --model model.json
        assert_equal "$(query_db "select kernel from latest_predictions where energy_j not null")" "b()"
        assert_near "$(query_db "select energy_j from latest_predictions where kernel = 'b()'")" "50 + 30 + 3.5" 0.5
        assert_equal "$(query_db "select quote(predicted_energy_j) from runs")" NULL
    done
}
