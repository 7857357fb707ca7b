#!/usr/bin/env bats
# Other clocks, power limits and advice, on a simulated GPU whose behaviour is known.
load common

# A call takes the longer of its core part and its memory part. Voltage is flat up to 1000 MHz.
generate_table() {
    awk -v OFS=, 'BEGIN {
        print "device,group,workload,core_mhz,mem_mhz,time_s,power_w,inst_executed,dram_read_transactions"
        for (w = 0; w <= 24; w++) for (f = 600; f <= 1400; f += 200) for (m = 1000; m <= 2000; m += 1000) {
            core = w < 12 ? 1 : 1 - (w - 12) / 15; dram = w < 12 ? w / 12 : 1
            t = (((core * 1400 / f) ^ 8 + (dram * 2000 / m) ^ 8) / (core ^ 8 + dram ^ 8)) ^ (1 / 8) / 100
            v = f < 1000 ? 0.6 : 0.6 + (f - 1000) / 1000
            is_profiled = f == 1400 && m == 2000
            print "gpu", "real", "w" w, f, m, t, 40 + m / 100 + v * (f / 50 + 1.2 * core / t) + 0.6 * dram / t,
                is_profiled ? 1e9 * core : "", is_profiled ? 1e8 * dram : ""
        }
    }'
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    generate_table >gpu.csv
    kernwatt import gpu.csv
    kernwatt train
}

# usage: query_field NAME WORKLOAD COMMAND...
query_field() {
    kernwatt "${@:3}" --format json | jq -r ".[] | select(.workload == \"$2\") | .$1"
}

@test "time, power and energy at every clock are accurate for held-out workloads" {
    kernwatt validate --format json >result
    assert_sql_true "$(jq -r '.[0] | "\(.rows) = 250 and \(.error_percent) < 2 and \(.time_error_percent) < 2 and \(.energy_error_percent) < 2"' result)"
    kernwatt predict --clocks all
    kernwatt predict --clocks 800,2000
    assert_equal "$(query_db "select count(*) from predictions; select count(*) from latest_predictions")" $'250\n0'
    assert_sql_true "$(query_db "select avg(abs(p.energy_j / m.energy_j - 1)) < 0.02 from predictions p join measurements m using (core_mhz, mem_mhz) where kernel = workload")"
}

@test "clocks between the trained ones are predicted, and those outside are marked" {
    assert_near "$(query_field time_s w0 predict --clocks 700)" 0.02 2
    assert_near "$(query_field time_s w21 predict --clocks 700)" 0.0102 3
    assert_near "$(query_field time_s w24 predict --clocks 1400,1250)" 0.016 3
    assert_near "$(query_field power_w w0 predict --clocks 700)" 104.4 3
    assert_equal "$(query_field quality w0 predict --clocks 700) $(query_field quality w0 predict --clocks 300)" "resolved extrapolated"
}

@test "a power limit gives the highest clock whose power is below it" {
    assert_near "$(query_field power_w w0 predict --power-limit 159.1)" 159.1 0.5
    assert_near "$(query_field core_mhz w0 predict --power-limit 159.1)" 1165 3
    assert_equal "$(query_field core_mhz w0 predict --power-limit 500)" 1400
    run -0 kernwatt predict --power-limit 20
    assert_output_contains "no clock keeps"
}

@test "advice lowers the clock that a workload does not need" {
    assert_equal "$(query_field advice w21 advise)" "nvidia-smi -lgc 800,800"
    assert_near "$(query_field energy_saving_percent w21 advise)" 18.9 10
    assert_equal "$(query_field core_mhz w0 advise --max-slowdown 10) $(query_field mem_mhz w0 advise --max-slowdown 10)" "1400 1000"
    assert_equal "$(query_field advice w12 advise)" "change nothing"
    assert_sql_true "$(kernwatt advise --max-slowdown 20 --format json | jq '[.[].slowdown_hi_percent] | max') <= 20"
}

@test "--objective edp and --host-power raise the advised clock" {
    min_energy_mhz=$(query_field core_mhz w0 advise --max-slowdown 1000)
    assert_equal "$min_energy_mhz" 1000
    assert_sql_true "$(query_field core_mhz w0 advise --max-slowdown 1000 --objective edp) > $min_energy_mhz"
    assert_equal "$(query_field core_mhz w0 advise --max-slowdown 1000 --host-power 1000)" 1400
}

@test "a model trained at one clock marks other clocks as extrapolated and widens their intervals" {
    get_relative_width() { kernwatt predict "$@" --clocks 800 --format json | jq '.[0] | .energy_hi_j / .energy_j - 1'; }
    awk -F, 'NR == 1 || $8 != ""' gpu.csv >one.csv
    kernwatt import --db one.db one.csv
    kernwatt train --db one.db
    assert_equal "$(query_field quality w0 predict --db one.db --clocks 800)" extrapolated
    assert_near "$(query_field time_s w0 predict --db one.db --clocks 800)" 0.0175 10
    assert_sql_true "$(get_relative_width --db one.db) > 3 * $(get_relative_width)"
}

@test "utilisations with no time and no memory clock give power alone" {
    awk -v OFS=, 'BEGIN {
        print "device,group,workload,core_mhz,mem_mhz,time_s,power_w,util_sp"
        for (w = 1; w <= 12; w++) for (f = 500; f <= 1000; f += 250)
            print "board", "real", "w" w, f, "", "", 5 + f / 1000 * w, f == 1000 ? w / 12 : ""
    }' >board.csv
    kernwatt import board.csv
    kernwatt train --device board
    assert_near "$(query_field power_w w8 predict --clocks 625)" 10 3
    assert_equal "$(query_field time_s w8 predict --clocks 625) $(query_field energy_j w8 predict --clocks 625)" "null null"
}

@test "a recorded run keeps its idle time, and gets a Pareto front and a command for its GPU" {
    kernwatt import "$EXAMPLES/h100-resnet.kwcap"
    kernwatt predict
    kernwatt predict --clocks 1410
    assert_near "$(query_db "select max(time_s) from predictions where kind = 'idle'")" "$(query_db "select min(time_s) from predictions where kind = 'idle'")" 0.001
    query_slowdown() { query_db "select max(time_s) / min(time_s) from predictions where kernel like '%$1%'"; }
    assert_sql_true "$(query_slowdown max_pool) > 1.3 and $(query_slowdown 'CUDAFunctor_add<c10::Half>') < 1.2"
    run -0 kernwatt advise --max-slowdown 40
    assert_output_contains extrapolated "Pareto front" "nvidia-smi -i $(query_db "select gpu from kernels limit 1") -lgc"
    assert_equal "$(kernwatt advise --by kernel --format json | jq 'map(select(.workload == "resnet" and .kernel)) | length')" "$(query_db "select count(*) from kernels")"
}

@test "invalid clocks, limits and objectives are usage errors" {
    for clocks in fast 0 -5 1400,x 1,2,3 '' 1e9; do
        run -2 kernwatt predict --clocks "$clocks"
    done
    run -2 kernwatt predict --power-limit 0
    run -2 kernwatt advise --objective speed
    run -2 kernwatt advise --max-slowdown -1
}

# Eight core-bound programs with no counters: 40 W static, 28 W of clock power, and a voltage factor
# of 0.45 up to 840 MHz that rises to 1 at 1400 MHz. usage: generate_sweep LIMIT_W
generate_sweep() {
    awk -v OFS=, -v limit="$1" '
        function power(w, f) { return 40 + (f < 840 ? 0.45 : 0.45 + 0.55 * (f - 840) / 560) * (28 + 25 * w) * f / 1400 }
        function fit(w, f, watts) { while (power(w, f) > watts) f--; return f }
        BEGIN {
            print "device,group,workload,core_mhz,mem_mhz,time_s,power_w,power_limit_w"
            for (w = 1; w <= 8; w++) {
                for (f = 280; f <= 1400; f += 70) print "gpu", "real", "s" w, f, 2000, 1400 / fit(w, f, limit), power(w, fit(w, f, limit)), ""
                for (l = 100; l <= 200; l += 50) print "gpu", "real", "s" w, "", 2000, 1400 / fit(w, 1400, l), power(w, fit(w, 1400, l)), l
            }
        }'
}

# usage: run_benchmark TEST FILE...   It prints the rows of the table as CSV.
run_benchmark() {
    python3 "$SOURCE/tests/bench/clocks.py" --test "$@" | sed '1,2d; s/^| //; s/ |$//; s/, /-/g; s/ | /,/g'
}

needs_shared_data() {
    [ -d "$SHARED/data" ] || skip "../shared/data is absent"
    type -P python3 >/dev/null || skip "no Python"
}

@test "train learns the voltage curve and the static power from times and powers alone" {
    for limit_w in 1000 215; do # at 215 W, three programs do not reach the highest clocks
        generate_sweep $limit_w >sweep.csv
        kernwatt import --db $limit_w.db sweep.csv
        run -0 kernwatt train --db $limit_w.db -o sweep.json
        assert_output_contains "a sweep without counters"
        assert_near "$(jq '.models[0].voltage_squared[4]' sweep.json)" 0.45 4
        assert_near "$(jq '.models[0].voltage_squared[8]' sweep.json)" 0.725 3
        assert_near "$(jq '.models[0].terms[0].coefficient' sweep.json)" 40 4
        assert_sql_true "$(kernwatt validate --db $limit_w.db --format json | jq -r '.[0] | "\(.rows) = 128 and \(.error_percent) < 1"')"
    done
}

@test "a sweep's held-out workload is predicted from its power at the highest clock alone" {
    get_powers() { kernwatt validate --db "$1" --by workload --format csv | grep ,s3, | cut -d, -f6; }
    generate_sweep 1000 >sweep.csv
    awk -F, -v OFS=, '$3 == "s3" && $4 != 1400 { $7 *= 0.8 } 1' sweep.csv >changed.csv
    kernwatt import --db sweep.db sweep.csv
    kernwatt import --db changed.db changed.csv
    assert_equal "$(get_powers sweep.db | wc -l)" 16
    assert_equal "$(get_powers changed.db)" "$(get_powers sweep.db)"
}

@test "a sweep in the database, or in a file, is the voltage curve of a model of one clock" {
    generate_sweep 1000 >sweep.csv
    awk -F, 'NR == 1 || $8 != ""' gpu.csv >one.csv
    kernwatt import --db both.db one.csv sweep.csv
    kernwatt train --db both.db -o both.json
    assert_equal "$(jq -c '[.models[].counter_source]' both.json)" '["nvprof","sweep"]'
    kernwatt train --db both.db --run sweep.csv -o sweep.json
    kernwatt import --db one.db one.csv
    kernwatt train --db one.db --from sweep.json -o from.json
    for model in both.json from.json; do
        assert_near "$(jq '.models[0].voltage_squared[4]' $model)" 0.45 4
        assert_near "$(jq '.models[0] | .terms[0].coefficient * (1 - .clock_share)' $model)" 40 4
    done
}

@test "a sweep that is too small, or a row with neither a clock nor a limit, is rejected" {
    generate_sweep 1000 | grep -v ',s[3-8],' >small.csv
    kernwatt import --db small.db small.csv
    run -1 kernwatt train --db small.db
    assert_output_contains "needs 3 workloads"
    generate_sweep 1000 | sed 's/,150$/,/' >bad.csv
    run -1 kernwatt import bad.csv
    assert_output_contains core_mhz power_limit_w
}

@test "a calibration at one clock keeps the voltage curve, and learns no time model from an idle clock's drift" {
    { cat "$EXAMPLES/h100-calibration.csv" && sed -n '2s/,345,/,358,/p' "$EXAMPLES/h100-calibration.csv" | cut -d, -f1-7 | sed 's/$/,,,,,,,,,,,,,,,,,,,,,,,,,,/'; } >drift.csv
    kernwatt import --db h100.db drift.csv
    kernwatt train --db h100.db --method nnls -o h100.json
    get_curve() { jq -c '.models[0].voltage_squared | map(. * 1000 | round)' "$1"; }
    assert_equal "$(get_curve h100.json)" "$(get_curve "$SOURCE/models/bundled/h100.json")"
    assert_equal "$(jq -c '.models[0].timing | [.core_mhz, .spread]' h100.json)" '[[null,null],0.3]'
    kernwatt import "$DATA/h200-steps.kwcap"
    run -0 kernwatt advise
    assert_output_contains "No training workload ran at two clocks"
}

@test "a capped run's power at other clocks starts from its limit" {
    kernwatt import "$DATA/h100-at-limit.kwcap"
    get_energy_j() { kernwatt predict --by workload --format json "$@" | jq '.[0].energy_j'; }
    jq '.models[0].terms |= map(.coefficient *= 0.92)' "$SOURCE/models/bundled/h100.json" >low.json
    assert_near "$(get_energy_j --model low.json --power-limit 900)" "$(get_energy_j --model low.json)" 0.5
}

@test "advise gives the best power limit, which predict confirms" {
    kernwatt advise --max-slowdown 25 --format json | jq '.[] | select(.workload == "w0")' >advice
    limit_w=$(jq .power_limit_w advice)
    assert_equal "$(jq -r .limit_advice advice)" "nvidia-smi -pl $limit_w"
    assert_sql_true "$(jq -r '"\(.limit_slowdown_hi_percent) between 22 and 25 and \(.limit_saving_percent) > 5"' advice)"
    assert_near "$(query_field time_s w0 predict --power-limit "$limit_w")" "0.01 * (1 + $(jq .limit_slowdown_percent advice) / 100)" 1
    assert_equal "$(query_field limit_advice w0 advise --max-slowdown 0) $(query_field power_limit_w w0 advise --max-slowdown 0)" "change nothing null"
    kernwatt import "$EXAMPLES/h100-resnet.kwcap"
    run -0 kernwatt advise --max-slowdown 20
    assert_output_contains "power_limit_w" "nvidia-smi -i $(query_db "select gpu from kernels limit 1") -pl "
}

@test "--scale-to-measured carries a workload's offset to other clocks, and is stored apart" {
    # The core of w5 draws 0.55 times the power that its counts imply.
    awk -F, -v OFS=, '$3 == "w5" { $7 = 0.55 * $7 + 0.45 * (40 + $5 / 100 + 0.25 / $6) } 1' gpu.csv >true.csv
    awk -F, -v OFS=, 'NR == 1 || ($3 ~ /^w[05]$/ && $8 != "") { if ($3 == "w0") $7 = ""; print }' true.csv >zeros.csv
    kernwatt import zeros.csv
    get_true_w() { awk -F, -v mhz="$1" '$3 == "w5" && $4 == mhz && $5 == 2000 { print $7 }' true.csv; }
    assert_near "$(query_field power_w w5 predict --scale-to-measured)" "$(get_true_w 1400)" 0.01
    assert_near "$(query_field power_w w5 predict --scale-to-measured --clocks 800)" "$(get_true_w 800)" 2
    assert_equal "$(query_db "select count(*) from latest_predictions; select count(*) from runs where forecast not null")" $'0\n0'
    assert_equal "$(query_db "select distinct clocks from predictions order by forecast")" $'as run, scaled to measured\n800,2000, scaled to measured'
    run -0 kernwatt advise --scale-to-measured --max-slowdown 25
    assert_output_contains "skipping 1 workloads"
    assert_sql_true "$(query_field power_limit_w w5 advise --scale-to-measured --max-slowdown 25) < 0.8 * $(query_field power_limit_w w5 advise --max-slowdown 25)"
}

@test "--scale-to-measured follows an error that all workloads share at one pair of clocks" {
    awk -F, -v OFS=, 'NR > 1 { $7 *= 1 + 0.05 * sin(NR * NR) } 1' gpu.csv >noise.csv
    kernwatt import --db noise.db noise.csv
    kernwatt train --db noise.db -o noise.json
    assert_equal "$(jq '.models[0] | has("clock_residuals")' noise.json)" false
    awk -F, -v OFS=, '$4 == 800 && $5 == 2000 { $7 *= 1.12 } 1' gpu.csv >step.csv
    rm kernwatt.db
    kernwatt import step.csv
    kernwatt train -o step.json
    jq 'del(.models[0].clock_residuals)' step.json >without.json
    get_true_w() { awk -F, -v core="$1" -v mem="$2" '$3 == "w5" && $4 == core && $5 == mem { print $7 }' step.csv; }
    predict_w() { query_field power_w w5 predict --model "$1" --clocks "${@:2}"; }
    assert_near "$(predict_w step.json 1400,2000 --scale-to-measured)" "$(get_true_w 1400 2000)" 0.01
    assert_near "$(predict_w step.json 800,2000 --scale-to-measured)" "$(get_true_w 800 2000)" 2
    assert_near "$(predict_w step.json 800,1000 --scale-to-measured)" "$(get_true_w 800 1000)" 2
    assert_sql_true "$(predict_w without.json 800,2000 --scale-to-measured) < 0.95 * $(get_true_w 800 2000)"
    assert_equal "$(predict_w step.json 800,2000)" "$(predict_w without.json 800,2000)"
}

@test "--scale-to-measured gives a recorded run its measured energy without that of counting" {
    PYTHONPATH=$SOURCE/tests/bench python3 -B -c 'import pathlib, sensor_logs, sys
rows = sensor_logs.read_passes(sys.argv[1])["tuning", True][:200]
sensor_logs.write_capture(pathlib.Path("run.kwcap"), rows, "pm-sampling")' "$DATA/sensors/h200-d33eee87.csv.gz"
    kernwatt import run.kwcap
    measured_w=$(query_db "select sum(power_w * time_s) / sum(time_s) from power_samples where run = 2 and counters_on")
    kernwatt predict --scale-to-measured --by workload --format json | jq '.[0]' >total
    assert_near "$(jq .energy_j total)" "$(query_db "select energy_j from metered_totals")" 0.1
    assert_sql_true "$measured_w - $(jq .power_w total) between 3 and 28" # most of it is at the idle clock
    assert_near "$(jq '.energy_hi_j / .energy_j' total)" 1.02 0.1
    assert_near "$(kernwatt predict --scale-to-measured --by shape --format json | jq '[.[].energy_j] | add')" "$(jq .energy_j total)" 0.01
    assert_equal "$(query_db "select predicted_energy_j from runs where run = 2")" ""
    query_db "update card set scope = 'machine' where run = 2"
    run -1 kernwatt predict --scale-to-measured
    assert_output_contains "scope machine"
    query_db "update card set metered_j = null; delete from power_sample where t_s > 0.2"
    run -1 kernwatt predict --scale-to-measured
    assert_output_contains "needs a measured power"
}

# A GPU with twice the memory bandwidth, the same core, and a limit of $1 W.
write_target_model() {
    kernwatt train -o source.json
    jq --argjson limit "$1" '.device = "next" | .models[0].power_limit_w = $limit |
        .models[0].terms |= map(if .unit == "dram" then .peak_rate *= 2 | .highest_rate *= 2 | .time_per_event_s /= 2 else . end)' source.json >next.json
}

@test "--target-model follows each workload's bound, and applies the target's power limit" {
    write_target_model 1000
    assert_near "$(query_field time_s w24 predict --target-model next.json)" 0.005 1
    assert_near "$(query_field time_s w0 predict --target-model next.json)" 0.01 1
    assert_near "$(query_field time_s w12 predict --target-model next.json)" 0.00917 1 # the time of its core part
    assert_near "$(query_field energy_j w0 predict --target-model source.json)" "$(query_field energy_j w0 predict)" 0.01
    write_target_model 159.1
    assert_near "$(query_field core_mhz w0 predict --target-model next.json)" 1165 3
    assert_near "$(query_field core_mhz w0 predict --target-model next.json --power-limit 500)" 1400 0
}

@test "a prediction for another GPU keeps host time, and never stands for the run" {
    kernwatt import "$EXAMPLES/h100-resnet.kwcap"
    kernwatt predict --target-model h200
    assert_equal "$(query_db "select count(*) from latest_predictions; select count(*) from runs where forecast not null")" $'0\n0'
    assert_equal "$(kernwatt compare --target-model h100 resnet --format json | jq -r '.[0].device')" "NVIDIA H100 80GB HBM3"
    kernwatt predict
    query_ratio() { query_db "select sum(iif(clocks = 'as run', 0, time_s)) / sum(iif(clocks = 'as run', time_s, 0)) from predictions where $1"; }
    assert_near "$(query_ratio "kind = 'idle'")" 1 0.001
    assert_sql_true "$(query_ratio "kernel like '%CUDAFunctor_add<c10::Half>%'") < 0.8 and $(query_ratio "kernel like '%max_pool%'") > 0.97"
    assert_equal "$(query_db "select distinct clocks, quality, time_lo_s < time_s and time_s < time_hi_s from predictions where kind = 'kernel' and clocks <> 'as run'")" \
        "highest clocks under 700 W on NVIDIA H200|extrapolated|1"
    assert_near "$(kernwatt predict --target-model h200 --by shape --format json | jq '[.[].time_s] | add')" "$(query_db "select sum(time_s) from predictions where clocks <> 'as run'")" 0.01
}

@test "--target-model rejects a model without peak rates, and utilisations" {
    write_target_model 1000
    jq 'del(.models[0].terms[].peak_rate)' next.json >old.json
    run -1 kernwatt predict --target-model old.json
    assert_output_contains "no peak rates" calibrate
    run -1 kernwatt predict --target-model h200
    assert_output_contains "counter source"
    jq '.models[0].utilisations.inst_executed = "core_clock"' next.json >relative.json
    run -1 kernwatt predict --target-model relative.json
    assert_output_contains "utilisations of one GPU"
}

@test "compare sets the candidate GPUs beside the run's own" {
    kernwatt import "$EXAMPLES/h100-resnet.kwcap"
    kernwatt compare --target-model h200 --target-model h100 resnet --format json >rows
    assert_equal "$(jq -c 'map(.device)' rows)" '["NVIDIA H100 80GB HBM3","NVIDIA H200","NVIDIA H100 80GB HBM3"]'
    assert_near "$(jq '.[1].energy_j' rows)" "$(kernwatt predict --target-model h200 --by workload --format json | jq '.[0].energy_j')" 0.001
    assert_sql_true "$(jq -r '"\(.[0].speedup) = 1 and \(.[1].speedup) between 1.03 and 1.42"' rows)"
    assert_near "$(jq '.[2].energy_ratio' rows)" 1 0.5
    assert_equal "$(kernwatt compare --target-model h200 --by kernel resnet --format json | jq length)" "$(query_db "select 2 * count(*) from activity")"
    run -2 kernwatt compare --target-model h200 1 2
    run -2 kernwatt compare --target-model h200 --fail-above 5 resnet
}

@test "a further extrapolation does not narrow an interval" {
    kernwatt import "$DATA/h200-steps.kwcap"
    get_width() { kernwatt predict --by workload --format json "$@" | jq '.[0] | .energy_hi_j / .energy_j - 1'; }
    for clocks in 1980,2619 1700,2619; do
        assert_sql_true "$(get_width --model h100 --any-device --clocks $clocks) >= $(get_width --model h100 --any-device)"
    done
    assert_sql_true "$(get_width --target-model h100 --clocks 1700) > $(get_width --target-model h100)"
}

@test "the bundled time model follows an H200's own clock changes" {
    type -P python3 >/dev/null || skip "no Python"
    assert_sql_true "$(run_benchmark ticks "$DATA"/sensors/h200-{c84e3524,d33eee87}.csv.gz | awk -F, '$1 == "mean" { print $2 }') < 3"
}

@test "the bundled models agree with a real H200 at 1,095 MHz and under 350 W" {
    type -P python3 >/dev/null || skip "no Python"
    tables=("$EXAMPLES/h100-calibration.csv")
    [ ! -d "$SHARED/data" ] || tables+=("$SHARED"/data/h[12]00.csv)
    run_benchmark bundled "${tables[@]}" >rows
    assert_equal "$(awk -F, '$2 > 0.61 && $2 < 0.71 && $3 < 0.66 && $4 > 0.66 && $5 > 1.19 && $5 < 1.33' rows | wc -l)" ${#tables[@]}
}

@test "each public sweep is within 3%, and the H100's gives the bundled voltage curve" {
    needs_shared_data
    assert_equal "$(run_benchmark sweeps "$SHARED"/data/sweeps/*.csv | awk -F, '$2 < 3' | wc -l)" 4
    kernwatt import --db h100.db "$SHARED/data/sweeps/h100-sweep.csv"
    kernwatt train --db h100.db -o h100.json
    assert_sql_true "$(jq -s 'map(.models[0] | .voltage_squared + [.locked_clock_ratio]) | transpose | map(.[0] - .[1] | fabs) | max' h100.json "$SOURCE/models/bundled/h200.json") < 0.002"
}

@test "scaled to the measured power, the other clocks of two public sets are within 2.5%" {
    needs_shared_data
    for table in gtx980-low gtx1080ti; do
        rm kernwatt.db
        kernwatt import "$SHARED/data/$table.csv"
        kernwatt train
        kernwatt predict --scale-to-measured --clocks all >/dev/null
        assert_sql_true "$(query_db "select avg(abs(p.power_w / m.power_w - 1)) from predictions p join measurements m using (run, core_mhz, mem_mhz) where kernel = workload") < 0.025"
    done
}
