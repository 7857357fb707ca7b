#!/usr/bin/env bats
# Captures from real GPUs, through the same code as a live recording.
load common

@test "the demo says that it is a recording, and prints joules" {
    CUDA_VISIBLE_DEVICES='' run -0 "$EXAMPLES/demo.sh"
    assert_output_contains recording H100 "R squared" batch_norm total energy_j
}

@test "the bundled model predicts ResNet-50 within 7% of its metered power" {
    kernwatt import "$DATA/h100-resnet-metered.kwcap" "$EXAMPLES/h100-resnet.kwcap"
    run -0 kernwatt predict
    assert_output_contains "bundled models" "max_pool_forward_nchw<Half, int>" idle total
    measured_w=$(query_db "select measured_energy_j / time_s from runs where run = 1")
    assert_near "$(query_db "select predicted_energy_j / time_s from runs where run = 2")" "$measured_w" 7
    assert_sql_true "$(query_db "select sum(energy_lo_j) / sum(time_s) < $measured_w from latest_predictions")"
    assert_near "$(query_db "select sum(time_s) from latest_predictions")" "$(query_db "select time_s from runs where run = 2")" 0.001
    run -1 kernwatt predict --run 1
    assert_output_contains "no counters"
}

@test "kernels of ResNet-50 get the traffic and the units that they must have" {
    kernwatt import "$EXAMPLES/h100-resnet.kwcap"
    # The pooling kernel reads 64 x 64 x 112 x 112 halves, which is more than the L2 holds.
    assert_near "$(query_db "select value / launches from kernel_counters join kernels using (run, gpu, kernel)
               where kernel like '%max_pool%' and counter like 'dram__bytes_read%'")" 102760448 10
    assert_sql_true "$(query_db "select total(value * (kernel like '%gemm%' or kernel like '%xmma%' or kernel like '%nvjet%')) / total(value)
                from kernel_counters where counter like 'sm__pipe_tensor_cycles%'") > 0.9"
    assert_equal "$(kernwatt predict --explain --format json | jq -r '.[] | select(.kernel // "" | contains("CUDAFunctor_add<c10::Half>")) | .bound_by')" dram
}

@test "two calibration passes pair into rows, and train" {
    kernwatt import "$DATA"/h100-calibration-{counted,metered}.kwcap
    assert_equal "$(query_db "select count(*) from measurements")" 7
    # Reading memory at full speed: 12 blocks on each of 132 SMs, 256 threads, 160 loads of 16 bytes.
    assert_near "$(kernwatt sql --format csv "select value from observation o join observation_count on observation = o.id
        join counter c on c.id = counter where workload = 'dram_read' and name like 'dram__bytes_read%'" | tail -n 1)" 1038090240 3
    assert_near "$(query_db "select power_w from measurements where workload = 'dram_read'")" \
        "$(grep ',dram_read,' "$EXAMPLES/h100-calibration.csv" | cut -d, -f7)" 0.2
    run -0 kernwatt train
    assert_output_contains "7 rows"
}

@test "a graph's kernels are launches like any others" {
    kernwatt import "$DATA/h100-graph.kwcap"
    kernwatt predict
    assert_sql_true "$(query_db "select sum(launches) > 5000 and count(*) > 8 from kernels")"
    assert_equal "$(query_db "select count(*) from latest_predictions where energy_j is null or kind = 'unattributed'")" 0
}

@test "overlapping streams share the run's time" {
    kernwatt import "$DATA/h100-streams.kwcap"
    kernwatt predict
    assert_equal "$(query_db "select count(distinct stream), count(*) from launches")" "2|396"
    assert_sql_true "$(query_db "select sum(time_s) from kernels") > 1.2 * $(query_db "select time_s from runs")"
    assert_near "$(query_db "select sum(time_s) from latest_predictions")" "$(query_db "select time_s from runs")" 0.001
}

@test "a run at the power limit is predicted at the limit" {
    kernwatt import "$DATA/h100-at-limit.kwcap"
    kernwatt predict
    assert_near "$(query_db "select predicted_energy_j / time_s from runs")" 700 3
    assert_sql_true "$(query_db "select max(core_mhz) < 1950 from latest_predictions")"
}

@test "real overflows leave gaps, and the run is still predicted" {
    run -0 kernwatt import "$DATA/h200-overflow.kwcap"
    assert_output_contains "have no samples"
    assert_equal "$(query_db "select count(*), min(reason) from gaps")" "2|the sample buffer overflowed"
    run -0 kernwatt predict
    assert_output_contains H200
    assert_sql_true "$(query_db "select max(power_w) between 300 and 800 from latest_predictions")"
}

@test "a capture truncated at any offset is partial or rejected, and the database stays valid" {
    gzip -dc <"$DATA/h100-streams.kwcap" >whole
    size=$(wc -c <whole)
    stored=0
    for bytes in 3 8 12 40 $(seq 1001 $((size / 23)) $((size - 1))) $((size - 1)); do
        head -c "$bytes" whole >part
        rm -f kernwatt.db
        run kernwatt import part
        if [ "$status" = 0 ]; then
            assert_equal "$(query_db "select complete from runs; pragma integrity_check")" $'0\nok'
            stored=$((stored + 1))
        else
            assert_equal "$status $(query_db "select count(*) from runs")" "1 0"
        fi
    done
    assert_sql_true "$stored >= 20"
}

@test "weeks with no readings cost no memory" {
    kernwatt import --db first.db "$DATA/h100-streams.kwcap"
    end_ns=$(sqlite3 first.db "select started_ns + 20 * 86400000000000 from run")
    {
        gzip -dc <"$DATA/h100-streams.kwcap"
        printf '\x04\0\0\0\x10\0\0\0' # a later end of the run
        for byte in 0 1 2 3 4 5 6 7; do
            printf '%b' "\\x$(printf %02x $((end_ns >> 8 * byte & 255)))"
        done
        printf '\0\0\0\0\0\0\0\0'
    } >long
    command time -f %M -o peak_kib kernwatt import long
    assert_sql_true "$(cat peak_kib) < 500000"
    assert_near "$(query_db "select time_s from gaps")" 1728000 0.001
}

@test "a damaged or newer capture names the cause" {
    gzip -dc <"$DATA/h100-streams.kwcap" >whole
    { head -c 8 whole && printf '\x09' && tail -c +10 whole; } >newer
    run -1 kernwatt import newer
    assert_output_contains newer upgrade
    { cat whole && printf '\x09\0\0\0\x01\0\0\0x'; } >damaged
    run -1 kernwatt import damaged
    assert_output_contains damaged
}

@test "the examples in the SQL manual give rows" {
    kernwatt import "$EXAMPLES/h100-calibration.csv" "$EXAMPLES/h100-resnet.kwcap"
    kernwatt train
    kernwatt predict
    grep '^select' "$SOURCE/docs/sql.md" >queries
    while read -r query; do
        assert_sql_true "$(kernwatt sql --format json "$query" | jq length) >= 3"
    done <queries
}

@test "ResNet-50 by replay agrees with its sampled run and with the meter" {
    kernwatt import "$EXAMPLES/h100-resnet.kwcap" "$DATA/h100-resnet-replayed.kwcap" "$DATA/h100-resnet-metered.kwcap"
    kernwatt predict --run 1
    kernwatt predict --run 2
    assert_equal "$(query_db "select sum(launches), group_concat(distinct quality) from latest_predictions where kind = 'kernel'")" "349|replayed"
    energy_query="select energy_j / launches from predictions where kernel like '%batch_norm_transform%' and run"
    assert_near "$(query_db "$energy_query = 2")" "$(query_db "$energy_query = 1")" 5
    assert_near "$(query_db "select sum(energy_j) from latest_predictions where kind = 'kernel'")" \
        "$(query_db "select measured_energy_j * 349 / (select sum(launches) from kernels where run = 3) from runs where run = 3")" 7
}

@test "the matmul study shows why tiles save joules" {
    kernwatt import "$DATA"/h100-matmul-{replayed,metered}.kwcap
    kernwatt matmul --stored --format csv >study.csv
    query_db "create table study (size, kernel, time_s real, gflops real, l1 real, l2 real, measured_j real, predicted_j real,
       gflops_per_w real, best_mhz real, saving real, doubt real, slowdown real)"
    query_db ".import --csv --skip 1 study.csv study"
    assert_equal "$(query_db "select count(*), max(abs(predicted_j / measured_j - 1)) < 0.09, max(best_mhz) < 1980 from study")" "7|1|1"
    assert_equal "$(query_db "select kernel from study order by measured_j desc" | sed -n '1p;$p')" $'naive\ncuBLAS'
    assert_equal "$(query_db "select kernel from study where l1 > 80")" naive
    assert_near "$(query_db "select gflops * time_s from study where kernel = 'naive'")" "2e-9 * 4096 * 4096 * 4096" 0.01
    for sizes in 100 0 16384 "1024," x; do
        run -2 kernwatt matmul --sizes $sizes
    done
}

@test "a capture that names a counter twice is refused as damaged" {
    zcat "$DATA/h100-resnet-replayed.kwcap" | LC_ALL=C sed 's/pipe_alu_realtime/pipe_fma_realtime/' >twice.kwcap
    run -1 kernwatt import twice.kwcap
    assert_output_contains damaged
}

@test "ranges of a real training loop and a graph have their launches, and share the run's energy" {
    kernwatt import "$DATA/h200-steps.kwcap"
    kernwatt predict
    assert_equal "$(query_db "select path, count, 1.0 * launches / count from ranges order by path" | paste -sd,)" \
        "graph|480|10.0,step|9|377.0,step > backward|9|232.0,step > forward|9|144.0"
    # Metered on another H200, a step took 13.0 J.
    assert_near "$(query_db "select median_j from ranges where range = 'step'")" 13.0 10
    assert_near "$(query_db "select median_j from ranges where range = 'graph'")" \
        "$(query_db "select 10 * energy_j / launches from latest_predictions where kernel like '%sin_kernel%'")" 2
}

@test "counters imputed for an H100's aggregate samples match a run in full detail" {
    kernwatt import "$DATA/h100-lean.kwcap" "$EXAMPLES/h100-resnet.kwcap"
    assert_sql_true "$(query_db "select sum(time_s) from gaps where run = 1") < 0.5"
    query_counter_ratio() { query_db "select total(value * (counter like '%$2%')) / total(value * (counter like 'sm__inst_executed_r%'))
                 from kernel_counters where run = $1"; }
    for counter in mem_shared writeback pipe_l1tex l1tex2xbar hmma pipe_xu uniform; do
        assert_near "$(query_counter_ratio 1 $counter)" "$(query_counter_ratio 2 $counter)" 2
    done
}
