#!/usr/bin/env bats
# Invariants of fitting and export, on pseudo-random tables.
load common

# usage: generate_table SEED [SCALE [SECONDS]]
# A simulated GPU with noise, at three clocks. Bytes are counted in units of 1/SCALE, and calls take SECONDS times as long.
generate_table() {
    awk -v seed="$1" -v scale="${2:-1}" -v long="${3:-1}" 'BEGIN {
        srand(seed)
        print "device,group,workload,core_mhz,mem_mhz,time_s,power_w,sm__inst_executed_realtime.sum,dram__bytes_read.sum"
        for (w = 0; w < 24; w++) {
            instructions = rand() * 1e12; bytes = rand() * 2e12; time = 0.1 + rand()
            for (mhz = 1000; mhz >= 600; mhz -= 200) {
                slow = 1 + (1000 / mhz - 1) * instructions / 1e12
                watts = (100 + (3e-10 * instructions * mhz / 1000 + 1e-10 * bytes) / slow) * (0.97 + 0.06 * rand())
                printf "gpu,%s,w%d,%d,2000,%.17g,%.17g,", w % 2 ? "micro" : "real", w, mhz, long * time * slow, watts
                if (mhz < 1000) print ","
                else printf "%.17g,%.17g\n", long * time * instructions, long * time * bytes * scale
            }
        }
    }'
}

shuffle_rows() {
    IFS= read -r header
    echo "$header"
    awk -v seed="$1" 'BEGIN { srand(seed) } { print rand(), $0 }' | sort | cut -d' ' -f2-
}

# usage: train_table NAME METHOD <TABLE
train_table() {
    cat >"$1.csv"
    rm -f "$1.db"
    kernwatt import --db "$1.db" "$1.csv"
    kernwatt train --db "$1.db" --method "$2"
}

assert_same_fit() {
    assert_equal "$(sqlite3 first.db "attach '$1.db' as other;
        select count(*), max(abs(a.predicted_w / b.predicted_w - 1)) < 1e-3
        from main.residuals a join other.residuals b using (workload, core_mhz)")" "72|1"
}

@test "neither the order of rows, nor the unit of a counter or of a call, changes a fit" {
    for seed in 1 2 3; do
        for method in robust nnls; do
            generate_table $seed | train_table first $method
            generate_table $seed | shuffle_rows $seed | train_table shuffled $method
            assert_same_fit shuffled
            generate_table $seed 8 | train_table bits $method
            assert_same_fit bits
            generate_table $seed 1 10 | train_table longer $method
            assert_same_fit longer
        done
    done
}

@test "export then import gives the same rows" {
    rows="select device, workload_group, workload, core_mhz, mem_mhz, quote(time_s), quote(power_w) from measurements order by 3, 4;
          select kernel, counter, quote(value) from kernel_counters order by 1, 2"
    for seed in 1 2 3 4 5; do
        rm -f ./*.db
        generate_table $seed "1e-$seed" "1e-$seed" | shuffle_rows $seed >table.csv
        kernwatt import table.csv
        kernwatt export >again.csv
        kernwatt import --db again.db again.csv
        assert_equal "$(sqlite3 again.db "$rows")" "$(query_db "$rows")"
        assert_equal "$(query_db "$rows" | wc -l)" 120
    done
}
