#!/usr/bin/env bats
# Imports real output of other tools, and compares it with $SHARED/formats/EXPECTED.tsv.
load common

# usage: print_quantity_query FILE QUANTITY
# Prints the SQL that selects QUANTITY, in the unit that its name states.
print_quantity_query() {
    local first='(select min(launch) from launches)' top='(select kernel from kernels limit 1)'
    local name=${2#* * } source='source not null'
    name=${name%% \[*}
    case $2 in
    *VDD_* | *POM_* | *gpu_instant*) source="source = '$(grep -oE '(VDD|POM|gpu)_\w+' <<<"$2")'" ;;
    *energy-pkg*) source="source = 'power/energy-pkg/'" ;;
    esac
    local power="from power_samples where $source" results='from benchmark_results'
    case $2 in
    "kernel launches"*) echo "select count(*) from launches" ;;
    "distinct kernels") echo "select count(*) from kernels" ;;
    "first kernel Duration "* | "first kernel gpu__time"*) echo "select 1e9 * time_s from launches where launch = $first" ;;
    "first kernel Av"*) echo "select value / launches from kernel_counters join kernels using (kernel) where kernel = $top and counter = '${name#* }'" ;;
    "first kernel "*) echo "select value from launch_counters where launch = $first and counter = '$name'" ;;
    "sum of kernel Duration [ms]") echo "select 1e3 * sum(time_s) from kernels" ;;
    "samples with "* | "energy-pkg intervals") echo "select count(power_w) $power" ;;
    "arithmetic mean "*) echo "select avg(power_w) $power" ;;
    samples) echo "select count(distinct sample) from counter_samples" ;;
    "mean GRACT "*) echo "select avg(value) from counter_samples where counter = 'GRACT'" ;;
    runs) echo "select count(*) from runs" ;;
    "first run energy-pkg [J]" | "sum energy-pkg [J]") echo "select measured_energy_j from runs where run = 1" ;;
    "first run elapsed [s]" | "last energy-pkg timestamp [s]") echo "select time_s from runs where run = 1" ;;
    Gflops | "GFLOP/s rating") echo "select gflops $results" ;;
    seconds | *"::Total [s]" | "first block seconds") echo "select time_s $results limit 1" ;;
    "result rows" | "result blocks") echo "select count(*) $results" ;;
    "best GFlops (size 10000)") echo "select gflops $results where size = 10000 and gflops = (select max(gflops) $results)" ;;
    "seconds of that row") echo "select time_s $results order by gflops desc limit 1" ;;
    "data rows") echo "select count(*) $results where benchmark = 'maxspflops'" ;;
    "first row maxspflops") echo "select gflops $results where benchmark = 'maxspflops' limit 1" ;;
    "median column of DP_Sten2D(max) "*) echo "select gflops $results where benchmark = 'DP_Sten2D(max)'" ;;
    "first block Mop/s total") echo "select throughput $results limit 1" ;;
    *) echo "no query for $2 of $1" >&2 && false ;;
    esac
}

@test "every sample has its expected values, and is stored once" {
    [ -d "$SHARED/formats" ] || skip "../shared is absent"
    checked_count=0
    while IFS=$'\t' read -r file quantity value; do
        echo "$file: $quantity"
        db=${file//\//-}.db
        if [[ $value == 0 && $quantity != mean* ]]; then
            run -1 kernwatt import --db "$db" "$SHARED/formats/$file"
            assert_output_contains "no results"
        else
            [ -e "$db" ] || kernwatt import --db "$db" "$SHARED/formats/$file" "$SHARED/formats/$file" >/dev/null
            assert_near "$(sqlite3 "$db" "$(print_quantity_query "$file" "$quantity")")" "$value" 0.003
        fi
        checked_count=$((checked_count + 1))
    done < <(tail -n +2 "$SHARED/formats/EXPECTED.tsv")
    assert_equal $checked_count "$(($(wc -l <"$SHARED/formats/EXPECTED.tsv") - 1))"
}

@test "ncu's raw and long pages of one profile agree" {
    [ -d "$SHARED/formats" ] || skip "../shared is absent"
    kernwatt import "$SHARED"/formats/ncu/{long,raw}-h100-resnet50.csv
    assert_equal "$(query_db "select count(*), sum(abs(a.value - b.value) > 0.006 * b.value + 1e4 * (counter like 'dram%'))
        from launch_counters a join launch_counters b using (counter)
        where a.run = 1 and b.launch = a.launch + 20")" "720|0"
    assert_equal "$(query_db "select quote(device) from runs")" $'NULL\n\'NVIDIA H100 80GB HBM3\''
}

@test "durations derived from nvprof's metrics are near those of its trace" {
    [ -d "$SHARED/formats" ] || skip "../shared is absent"
    kernwatt import "$SHARED"/formats/nvprof/{metrics-all,gpu-trace}-gtx1080ti.csv
    for kernel in generatePaths computeValue; do
        assert_near "$(query_db "select time_s from kernels where run = 1 and kernel like '%$kernel%'")" \
            "$(query_db "select time_s from kernels where run = 2 and kernel like '%$kernel%'")" 10
    done
}

@test "a real wall meter's log is aligned with its HPL run despite a time zone and a clock offset" {
    [ -d "$SHARED/formats" ] || skip "../shared is absent"
    for zone in UTC America/New_York; do
        rm -f kernwatt.db
        TZ=$zone kernwatt import --attach hpl-haswell-hpl-run.txt "$SHARED"/formats/{benchmarks/hpl-haswell,wall-meters/wattsup-epoch}*
        # The meter reads 89 to 104 W during the 19 s of HPL's solve, and 26 W at idle.
        assert_near "$(query_db "select power_w from benchmark_results")" 96 3
        assert_equal "$(query_db "select scope, energy_from from benchmark_results")" "machine|measured"
    done
}
