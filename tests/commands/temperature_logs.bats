#!/usr/bin/env bats
# Temperatures in imported logs: training on logs with power, and predicting those without.
load import

# usage: write_thermal_log FILE WATTS [INLET_C [START_HEAT_C [GPU_COUNT]]]
# Writes 100 s of a GPU that idles at 50 W for 10 s at each end. Its die is 0.05 K/W above its heat
# sink, which is 0.1 K/W above the inlet with a time constant of 20 s.
write_thermal_log() {
    awk -v load="$2" -v inlet="${3:-25}" -v heat="${4:-0}" -v gpus="${5:-1}" 'BEGIN {
        print "timestamp, index, name, temperature.gpu, temperature.memory, power.draw [W]"
        sink = 5 + heat
        for (i = 0; i <= 500; i++) {
            t = i / 5; watts = t > 10 && t <= 90 ? load : 50
            sink += (0.1 * watts - sink) * 0.01
            for (gpu = 0; gpu < gpus; gpu++)
                printf "2026/02/10 10:%02d:%06.3f, %d, Test GPU, %d, %d, %.2f W\n", t / 60, t - 60 * int(t / 60), gpu,
                    inlet + sink + 0.05 * watts + 0.5, inlet + sink + 0.02 * watts + 3.5, watts
        }
    }' >"$1"
}

train_on_logs() {
    for watts in 150 220 300 350; do write_thermal_log $watts.csv $watts; done
    kernwatt import --db lab.db {150,220,300,350}.csv
    run -0 kernwatt train --db lab.db -o model.json
}

# usage: predict_without_power FILE [COLUMNS]
predict_without_power() {
    cut -d, -f"${2:-1-5}" "$1" >temperatures.csv
    kernwatt import temperatures.csv && kernwatt predict --model model.json
}

assert_predicted_j() {
    assert_near "$(query_db "select sum(energy_j) from latest_predictions")" "$1" "$2"
    assert_equal "$(query_db "select $1 between sum(energy_lo_j) and sum(energy_hi_j), min(signals)
        from latest_predictions")" "1|temperature"
}

@test "nvidia-smi, dmon and DCGM logs give temperature_samples" {
    write_thermal_log smi.csv 200
    printf '# gpu pwr gtemp mtemp\n0 100 41 45\n0 100 42 -\n' >dmon.txt
    printf '#Entity TMPTR MMTMP\nID C C\nGPU 0 51 55\nGPU 0 52 N/A\n' >dcgm.txt
    kernwatt import smi.csv
    kernwatt import --period 2 dmon.txt dcgm.txt
    assert_equal "$(query_db "select count(*), min(core_c), min(memory_c) from temperature_samples where run = 1")" "501|33.0|34.0"
    assert_equal "$(query_db "select source, t_s, core_c, memory_c from temperature_samples where run > 1")" \
        $'GPU 0|0.0|41.0|45.0\nGPU 0|2.0|42.0|\nGPU 0|0.0|51.0|55.0\nGPU 0|2.0|52.0|'
    kernwatt delete 1
    assert_equal "$(query_db "select count(*) from log_temperature")" 4
}

@test "train fits logs with power, and predict gives the energy of a log with none" {
    train_on_logs
    assert_output_contains "Test GPU: board power from the core and memory temperatures, 4 logs" "each log left out"
    write_thermal_log new.csv 260
    predict_without_power new.csv
    assert_predicted_j 21800 2
    assert_equal "$(query_db "select measured_energy_j is null, predicted_energy_j > 0 from runs")" "1|1"
    predict_without_power new.csv 1-4
    write_thermal_log hot.csv 260 25 15
    predict_without_power hot.csv
    assert_predicted_j 21800 3
    write_thermal_log pair.csv 260 25 0 2
    predict_without_power pair.csv
    assert_predicted_j 43600 2
    assert_equal "$(query_db "select kernel from latest_predictions" | xargs)" "GPU 0 GPU 1"
}

@test "a GPU in another's exhaust gets coefficients of its own" {
    for watts in 150 350 260; do
        write_thermal_log pair.csv $watts 25 0 2
        awk -F ', ' -v OFS=', ' '$2 == "1" { $4 += 10; $5 += 10 } 1' pair.csv >$watts.csv
    done
    kernwatt import --db lab.db 150.csv 350.csv
    run -0 kernwatt train --db lab.db -o model.json
    assert_output_contains "Each of 2 GPUs"
    predict_without_power 260.csv
    for gpu in 0 1; do
        assert_near "$(query_db "select energy_j from latest_predictions where kernel = 'GPU $gpu'")" 21800 3
    done
    # On another machine the GPUs have other names, and are matched by how their temperatures compare.
    awk -F ', ' -v OFS=', ' 'NR > 1 { $2 = 7 - $2 } 1' 260.csv >other.csv
    predict_without_power other.csv
    for gpu in 6 7; do
        assert_near "$(query_db "select energy_j from latest_predictions where kernel = 'GPU $gpu'")" 21800 3
    done
}

@test "the power in a log is no input of its prediction" {
    train_on_logs
    write_thermal_log new.csv 260
    predict_without_power new.csv
    expected_j=$(query_db "select energy_j from latest_predictions")
    sed 's/[0-9.]* W$/77.00 W/' new.csv >wrong_power.csv
    kernwatt import wrong_power.csv
    kernwatt predict --model model.json
    assert_equal "$(query_db "select run, energy_j from latest_predictions")" "2|$expected_j"
}

@test "a log that the model cannot describe is refused with the cause" {
    train_on_logs
    write_thermal_log new.csv 260
    for inlet_c in 5 70; do
        write_thermal_log other.csv 260 $inlet_c
        run -1 predict_without_power other.csv
        assert_output_contains "at this inlet temperature"
    done
    sed 100,200d new.csv >gap.csv
    run -1 predict_without_power gap.csv
    assert_output_contains "has gaps"
    head -n 10 new.csv >short.csv
    run -1 predict_without_power short.csv
    assert_output_contains "shorter than 5 s"
    run -1 predict_without_power new.csv 2-5
    assert_output_contains "no timestamps"
    predict_without_power new.csv
    run -1 kernwatt predict --model model.json --power-limit 200
    assert_output_contains "only temperatures"
    run -1 kernwatt advise --model model.json
    run -1 kernwatt predict --model h200 --any-device
}

@test "a log of steady power trains no model" {
    write_thermal_log idle.csv 50
    kernwatt import idle.csv
    run -1 kernwatt train
    assert_output_contains "both idle time and load"
}

@test "the public logs are predicted from their GPU's other logs" {
    [ -d "$SHARED/data/thermal" ] || skip "no ../shared"
    for gpu in a100-pcie h100-pcie h20; do
        mkdir $gpu && cp "$SHARED/data/thermal/$gpu"/* $gpu && gunzip $gpu/*
        kernwatt import --db $gpu.db $gpu/*
        run -0 kernwatt train --db $gpu.db
        [[ $output =~ ([0-9.]+)%\ mean,\ ([0-9.]+)%\ worst ]]
        assert_sql_true "${BASH_REMATCH[1]} <= 2.5 and ${BASH_REMATCH[2]} <= 5"
    done
}
