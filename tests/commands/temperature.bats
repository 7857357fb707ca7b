#!/usr/bin/env bats
# Predictions that use the GPU's temperatures: on the sensor logs of real GPUs, and on the fake GPU.
# shellcheck disable=SC2030,SC2031 # each test has its own environment
load common

export PYTHONPATH=$SOURCE/tests/bench PYTHONDONTWRITEBYTECODE=1

# usage: import_sensor_log [PYTHON_STATEMENTS]
# Imports an H200's counted pass. The statements may change `rows` and `options` first.
import_sensor_log() {
    rm -f kernwatt.db
    python3 - <<END
import json, pathlib, sensor_logs
rows = sensor_logs.read_passes("$DATA/sensors/h200-d33eee87.csv.gz")["tuning", True]
thermal = json.load(open("$SOURCE/models/bundled/h200.json"))["thermal"] | {"fitted_s": 1_800_000_000}
options = {}
${1:-}
sensor_logs.write_capture(pathlib.Path("run.kwcap"), rows, "pm-sampling", **options)
END
    kernwatt import run.kwcap
}

query_power_w() {
    query_db "select power_w from latest_predictions where kernel = '$1'"
}

assert_counters_only() {
    kernwatt predict --no-temperature --format csv >expected.csv
    run -0 kernwatt predict
    assert_output_contains "Signals: counters (temperatures are not used: " "$1"
    kernwatt predict --format csv | cmp - expected.csv
    assert_equal "$(query_db "select distinct signals from latest_predictions")" counters
}

# The meter read 457 W for gemm_fp32/zeros, and 707 W for gemm_fp32/normal.
@test "temperatures tell zeros from random data, and --no-temperature does not" {
    import_sensor_log
    run -0 kernwatt predict --no-temperature
    assert_near "$(query_power_w gemm_fp32/zeros)" 680 3
    assert_equal "$(query_db "select distinct signals from latest_predictions")" counters
    run -0 kernwatt predict
    assert_output_contains "Signals: counters, temperature (core and memory, with coefficients from the model's lab GPU)"
    assert_near "$(query_power_w gemm_fp32/zeros)" 457 8
    assert_near "$(query_power_w gemm_fp32/normal)" 707 5
    assert_equal "$(query_db "select distinct signals from latest_predictions")" "counters, temperature"
    assert_near "$(query_db "select sum(energy_j) from latest_predictions")" \
        "$(kernwatt predict --by workload --format json | jq '.[0].energy_j')" 1e-6
    assert_equal "$(query_db "select count(*) > 1000, min(core_c), max(memory_c) from temperature_samples")" "1|43.0|62.0"
}

@test "each GPU's error is within its limit, with the other GPU's coefficients" {
    "$SOURCE/tests/bench/thermal.py" "$BUILD/tests/commands/fit_reference" >errors.csv
    sqlite3 kernwatt.db ".import --csv errors.csv error"
    while IFS='|' read -r case set max_mean max_worst; do
        assert_equal "$(query_db "select mean + 0 <= $max_mean and worst + 0 <= $max_worst from error
            where \"case\" = '$case' and \"set\" = '$set'")|$case|$set" "1|$case|$set"
    done <<'END'
level 1|workloads|2.4|10
level 2|workloads|2.4|10
level 3|workloads|2.2|10
level 2 with a hot start|workloads|2.6|12
level 2 with the core sensor|workloads|3.2|11
utilisation at level 2|workloads|4|14
level 1|distributions|4.5|20
level 2|distributions|4.5|20
END
}

@test "the correction carries over to ranges, other clocks and what_if" {
    import_sensor_log 'options["uses_ranges"] = True'
    kernwatt predict
    assert_near "$(query_db "select power_w from ranges where path = 'gemm_fp32/zeros'")" 457 8
    assert_near "$(query_db "select power_w from ranges where path = 'gemm_fp32/normal'")" 707 5
    assert_near "$(query_db "select sum(energy_j) from range_kernels where kernel = 'gemm_fp32'")" \
        "$(query_db "select energy_j from latest_predictions where kernel = 'gemm_fp32'")" 1

    import_sensor_log
    filter='.[] | select(.kernel == "gemm_fp32/zeros").energy_j'
    counters_j=$(kernwatt predict --clocks 1410 --no-temperature --format json | jq "$filter")
    fused_j=$(kernwatt predict --clocks 1410 --format json | jq "$filter")
    assert_sql_true "$fused_j < 0.8 * $counters_j"
    assert_near "$(kernwatt sql --format json "select kernel, energy_j from what_if
        where of_run = 1 and at_core_mhz = 1410" | jq "$filter")" "$fused_j" 1e-6
}

@test "a run keeps the calibration that applied to it, in merged databases too" {
    import_sensor_log 'options["calibration"] = json.dumps({"thermal": thermal})'
    run -0 kernwatt predict
    assert_output_contains "coefficients from this GPU's meter"
    kernwatt predict --format csv >expected.csv
    kernwatt merge --db merged.db kernwatt.db
    kernwatt predict --db merged.db --format csv | cmp - expected.csv
    kernwatt delete 1
    assert_equal "$(query_db "select count(*) from temperature_sample union all select count(*) from part_period
        union all select count(*) from period_count" | xargs)" "0 0 0"
}

@test "a missing or stuck memory sensor leaves the core's" {
    for change in 'options["has_memory_sensor"] = False' 'for row in rows: row["memory_c"] = 50'; do
        import_sensor_log "$change"
        run -0 kernwatt predict
        assert_output_contains "counters, temperature (core only"
        assert_near "$(query_power_w gemm_fp32/zeros)" 457 12
    done
}

@test "a faulty sensor falls back to the counters, and says so" {
    import_sensor_log 'for row in rows: row["core_c"] = 50'
    assert_counters_only "sensor is stuck"
    import_sensor_log 'for row in rows: row["core_c"] = row["memory_c"] = 50'
    assert_counters_only "do not follow the load"
    import_sensor_log 'for row in rows: row["core_c"] = 255'
    assert_counters_only "no valid readings"
    import_sensor_log 'rows[500]["core_c"] = 120'
    assert_counters_only "jumps implausibly"
    import_sensor_log 'for row in rows: row["core_c"] = 110 - int(row["core_c"])'
    assert_counters_only "do not follow the load"
}

@test "a short run, a shared GPU and a bad calibration fall back to the counters, and say so" {
    import_sensor_log 'rows = rows[400:409]'
    assert_counters_only "needs idle time and a second of work"
    import_sensor_log
    query_db "update card set shared_s = 1"
    assert_counters_only "another process"
    import_sensor_log 'options["calibration"] = json.dumps({"thermal": thermal | {"fitted_s": 1_700_000_000}})'
    assert_counters_only "over 180 days old"
    import_sensor_log 'options["calibration"] = "{"'
    assert_counters_only "calibration is damaged"
    import_sensor_log 'for row in rows: row["core_c"] = 3 * int(row["core_c"]) - 110'
    assert_counters_only "do not follow the load"
}

# Installs a copy of kernwatt in ./prefix, whose calibration workloads are for the fake GPU.
use_thermal_fake_gpu() {
    use_fake_gpu
    export CUDA_VISIBLE_DEVICES=0 FAKE_GPU_TEMPERATURE=30 FAKE_GPU_WATTS_PER_DEGREE=10
    install_fake_workloads <<'END'
#!/bin/sh
for k in "" k,5000,5e9,0 k,5000,0,5e9 k,5000,2.5e9,5e9 k,5000,1e9,0 k,5000,0,1e10 k,5000,1e9,1e10; do
    fake-program 1.7 $k "window=w$k" >/dev/null
done
END
}

@test "calibrate --no-meter reads no meter, and its file serves predict, monitor and doctor" {
    use_thermal_fake_gpu
    write_fake_model
    export FAKE_GPU_FAULT=meter-forbidden
    run -0 prefix/bin/kernwatt calibrate --no-meter --from fake.json
    calibration=$XDG_STATE_HOME/kernwatt/thermal/GPU-aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa.json
    assert_output_contains "core and memory temperatures" "$calibration"
    FAKE_GPU_FAULT='' run -0 kernwatt doctor
    assert_output_contains "this GPU's reference workloads. To reset them, delete $calibration"

    # The model predicts 400 W, and this data draws 250 W.
    export FAKE_GPU_DATA_PERCENT=50
    program=(sh -c 'sleep 2; fake-program 5 k,5000,5e9,0; sleep 2')
    kernwatt predict --model fake.json -- "${program[@]}"
    power_w=$(query_power_w k)
    assert_near "$power_w" 250 20
    # The monitor is ready before the load starts, so it sees idle time.
    kernwatt monitor --model fake.json --no-meter --counters pm-sampling --interval 1 --format csv >monitor.csv 3>&- &
    wait_until 120 grep -q GPU- monitor.csv
    "${program[@]}"
    kill $! && wait $!
    assert_near "$(sqlite3 :memory: ".import --csv monitor.csv t" "select predicted_w from t
        where predicted_w <> '' order by predicted_w + 0 desc limit 1 offset 2")" 250 25

    mkdir site && mv "$XDG_STATE_HOME/kernwatt/thermal" site
    kernwatt predict --model fake.json
    assert_equal "$(query_power_w k)" "$power_w"
    FAKE_GPU_FAULT='' run -0 kernwatt doctor
    assert_output_contains "no thermal coefficients for this GPU; run kernwatt calibrate --no-meter"
    FAKE_GPU_FAULT='' KERNWATT_SITE_STATE=$PWD/site run -0 kernwatt doctor
    assert_output_contains "delete $PWD/site/thermal/"
}

@test "calibrate fits the temperatures to the meter, for the model file and for this GPU" {
    use_thermal_fake_gpu
    prefix/bin/kernwatt calibrate --no-exact -o model.json
    assert_near "$(jq '.thermal.filters[0] | [(.core, .memory) | .[0, 3, 4]] | add' model.json)" 10 20
    assert_near "$(jq .thermal.counting_w model.json)" 30 40
    run -0 kernwatt doctor
    assert_output_contains "coefficients from this GPU's meter"
}

@test "calibrate --no-meter rejects a GPU with no model or no sensor, and options that need a meter" {
    use_thermal_fake_gpu
    run -2 prefix/bin/kernwatt calibrate --no-meter -o model.json
    run -1 prefix/bin/kernwatt calibrate --no-meter
    assert_output_contains "no model for Fake GPU"
    write_fake_model
    sed -i 's/ 1.7 / 0.05 /' prefix/libexec/kernwatt/kernwatt-workloads
    FAKE_GPU_TEMPERATURE=0 run -1 prefix/bin/kernwatt calibrate --no-meter --from fake.json
    assert_output_contains "no usable temperatures"
    [ ! -e "$XDG_STATE_HOME" ]
}

@test "a run stores the fan's speed and the hottest other GPU" {
    use_thermal_fake_gpu
    FAKE_GPU_FAN=35 kernwatt record --no-meter -- true
    kernwatt record --no-meter -- true
    assert_equal "$(query_db "select distinct run, fan_percent, neighbour_c from temperature_samples")" $'1|35.0|45.0\n2||45.0'
}

@test "work at the power limit is predicted at the limit" {
    import_sensor_log
    kernwatt predict
    for kernel in conv3x3_fp16 fft_fp64/normal; do assert_near "$(query_power_w $kernel)" 700 2; done
}

@test "level 2 corrects the reference workloads by the lab's measurements" {
    python3 - <<END
import pathlib, sensor_logs
rows = sensor_logs.read_passes("$DATA/sensors/h200-d33eee87.csv.gz")["reference", False]
sensor_logs.write_capture(pathlib.Path("run.kwcap"), rows, "utilisation")
END
    kernwatt import run.kwcap
    jq 'del(.models[].origin, .models[].reference_factors)' "$SOURCE/models/bundled/h200.json" >unknown.json
    factors=$(kernwatt validate --model unknown.json --by workload --format json | jq 'map({(.workload): (.measured_w / .power_w)}) | add')
    jq ".models[-1].reference_factors = $factors" unknown.json >known.json
    gain='.thermal.filters[0] | [(.core, .memory) | .[0, 3, 4]] | add'
    known_gain=$("$BUILD/tests/commands/fit_reference" kernwatt.db known.json | jq "$gain")
    assert_near "$known_gain" "$(jq "$gain" known.json)" 12
    jq '.models[-1].reference_factors |= with_entries(if .key == "idle" then . else .value *= 1.2 end)' known.json >higher.json
    assert_sql_true "$("$BUILD/tests/commands/fit_reference" kernwatt.db higher.json | jq "$gain") > 1.1 * $known_gain"
}
