#!/usr/bin/env bats
# train, validate and predict, on a table whose true model is known.
load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    print_fake_table >fake.csv
    kernwatt import fake.csv
}

@test "train finds picojoules per event, and fills the views" {
    run -0 kernwatt train -o m.json
    assert_output_contains "R squared 1.0000" RMSE "condition number" "constant guess"
    assert_near "$(query_db "select value from coefficients where term = 'dram_read' and unit = 'pJ' and value between value_lo and value_hi")" 100 1
    assert_near "$(query_db "select predicted_w from residuals where workload = 'w5-7'")" 320 0.5
    assert_equal "$(jq -c '[.version, .device, .models[0].counter_source, .models[0].scope]' m.json)" '[1,"Fake GPU","pm-sampling","board"]'
    kernwatt predict --model m.json
    assert_equal "$(query_db "select count(*) from models")" 1
}

@test "--features and --method change the fit" {
    kernwatt train --features dram --method ols
    assert_equal "$(query_db "select group_concat(term) from coefficients")" static,dram_read
    all_features_error=$(kernwatt validate --format json | jq '.[0].error_percent')
    one_feature_error=$(kernwatt validate --features sm__inst_executed.sum --format json | jq '.[0].error_percent')
    assert_sql_true "$all_features_error < 1 and $one_feature_error > 15"
}

@test "validate tests one group and trains on all other rows" {
    { print_fake_table | head -n 1 && echo "Fake GPU,real,odd,1000,2000,1,500,5e11,0"; } >real.csv
    kernwatt import real.csv
    kernwatt validate --group real --format json >result
    assert_equal "$(jq '.[0].rows' result)" 1
    assert_near "$(jq '.[0].bias_percent' result)" -50 1
    run -1 kernwatt validate --group nothing
    assert_output_contains "group nothing"
}

@test "the held-out error of train, residuals and the model file is that of validate" {
    print_fake_table | awk -F, -v OFS=, 'NR > 1 { $7 *= 1 + 0.08 * sin(NR * NR) } 1' >noisy.csv
    rm kernwatt.db
    kernwatt import noisy.csv
    expected=$(kernwatt validate --format json | jq '.[0].error_percent')
    assert_sql_true "$expected > 2"
    run -0 kernwatt train -o m.json
    assert_output_contains "$(printf '%.1f%% mean' "$expected")"
    assert_near "$(jq '.models[0].validation.mean_error_percent' m.json)" "$expected" 0.001
    assert_near "$(query_db "select 100 * avg(abs(held_out_w / measured_w - 1)) from residuals")" "$expected" 0.001
}

@test "a row in kilowatts, or ten times too high, has no held-out prediction and does not change the robust fit" {
    coefficients="select term, value from coefficients"
    grep -v w5-7 fake.csv >without.csv
    kernwatt import --db without.db without.csv
    kernwatt train --db without.db
    for factor in 0.001 10; do
        awk -F, -v OFS=, -v factor=$factor '$3 == "w5-7" { $7 *= factor } 1' fake.csv >outlier.csv
        rm kernwatt.db
        kernwatt import outlier.csv
        kernwatt train
        assert_equal "$(query_db "$coefficients")" "$(sqlite3 without.db "$coefficients")"
        assert_equal "$(query_db "select workload from residuals where held_out_w is null")" w5-7
        assert_sql_true "$(kernwatt validate --format json | jq -r '.[0] | "\(.rows) = 11 and \(.error_percent) < 1"')"
    done
}

@test "validate does not test a model on its training rows" {
    kernwatt train -o m.json
    run -1 kernwatt validate --model m.json
    assert_output_contains "not trained on"
}

@test "predict reads no measured power, and replaces its own rows" {
    kernwatt train -o m.json
    kernwatt predict --format csv >first
    awk -F, -v OFS=, 'NR > 1 { $7 = "" } 1' fake.csv >blank.csv
    kernwatt import blank.csv
    assert_equal "$(kernwatt predict --format csv)" "$(cat first)"
    kernwatt predict --run fake.csv
    assert_equal "$(query_db "select count(*) from predictions; select distinct run from latest_predictions")" $'24\n1'
    assert_near "$(query_db "select energy_j from latest_predictions where kernel = 'w10-20' and energy_j between energy_lo_j and energy_hi_j")" 300 0.5
    run -1 kernwatt predict --run 9
    assert_output_contains "no run 9"
}

@test "--explain splits the joules by unit" {
    kernwatt train --method nnls
    kernwatt predict --explain --format json | jq '.[] | select(.workload == "w2-20")' >row
    assert_near "$(jq .static_j row)" 50 0.01
    assert_near "$(jq .issue_j row)" 30 0.01
    assert_near "$(jq .dram_j row)" 100 0.01
    assert_equal "$(jq -r .bound_by row)" dram
}

@test "train --from adapts a model to a GPU with few rows" {
    kernwatt train -o m.json
    awk -F, -v OFS=, 'NR > 1 { $1 = "Next GPU"; $7 += 40 } NR == 1 || NR % 2' fake.csv >next.csv
    kernwatt import --db next.db next.csv
    kernwatt train --db next.db --from m.json -o next.json
    assert_equal "$(jq -r '.device, .models[0].origin.method' next.json)" $'Next GPU\nadapted'
    assert_near "$(jq '.models[0].terms[0].coefficient' next.json)" 140 4
}

@test "devices and scopes are never mixed" {
    sed 's/Fake GPU/Other GPU/' fake.csv >other.csv
    sed '1s/$/,scope/; 2,$s/$/,machine/; s/micro/wall/' fake.csv >wall.csv
    kernwatt import other.csv wall.csv
    run -1 kernwatt train -o m.json
    assert_output_contains --device
    kernwatt train
    assert_equal "$(query_db "select group_concat(device || ' ' || scope, '; ') from (select * from models order by 2, 4)")" \
        "Fake GPU board; Fake GPU machine; Other GPU board"
    kernwatt train --device "Other GPU" -o m.json
    run -1 kernwatt predict --model m.json --run 1
    assert_output_contains "Other GPU" "Fake GPU" calibrate
    assert_equal "$(query_db "select count(*) from predictions")" 0
    kernwatt predict --model m.json --run 1 --any-device
    assert_equal "$(query_db "select distinct quality from predictions")" extrapolated
}

# usage: assert_model_rejected JQ_FILTER TEXT...
assert_model_rejected() {
    jq "$1" m.json >bad.json
    run -1 kernwatt predict --model bad.json
    assert_output_contains "${@:2}"
}

@test "a file that is not a usable model is rejected with the cause, and stored predictions remain" {
    kernwatt train -o m.json
    kernwatt predict
    assert_model_rejected '.version = 99' newer upgrade
    assert_model_rejected '{}' "not a kernwatt model"
    assert_model_rejected '.models = []' invalid
    assert_model_rejected '.models[0].terms[1].coefficient = "much"' invalid
    assert_model_rejected '.models[0].terms[1].events = {}' invalid
    assert_model_rejected '.models[0].terms |= [limit(99; .[] | repeat(.))]' "1 to 48 terms"
    assert_model_rejected '.models[0].voltage_squared = [1]' invalid
    assert_model_rejected '.models[0].clock_residuals = [[1000, 0, 50]]' "invalid clock_residuals"
    assert_model_rejected '.models[0].clock_residuals = [range(257) | [. + 1, 0, 0]]' "invalid clock_residuals"
    assert_model_rejected '.models[0].heavy_load = {power_w: [1, 2], lost_fraction: 0, throttled_fraction: 2}' "invalid heavy_load"
    assert_model_rejected '.models[0].counter_source = "gpm"' gpm pm-sampling
    assert_model_rejected '.models[0].terms[1].events = {"exotic": 1}' "They are: exotic"
    for file in fake.csv kernwatt.db . missing.json; do
        run -1 kernwatt predict --model $file
        assert_output_contains $file calibrate
    done
    assert_equal "$(query_db "select count(*) from latest_predictions; select count(*) from models")" $'12\n1'
}

@test "too few rows and rows with missing values are reported" {
    head -n 4 fake.csv >few.csv
    kernwatt import --db few.db few.csv
    run -1 kernwatt train --db few.db
    assert_output_contains "needs 5 workloads"
    sed '3s/,[^,]*$/,/; 4s/,0.5,/,,/' fake.csv >gaps.csv
    kernwatt import --db gaps.db gaps.csv
    run -0 kernwatt train --db gaps.db
    assert_output_contains "10 rows" "w0-7: it lacks the counter dram__bytes_read" "w0-20: it has no time_s"
    assert_equal "$(kernwatt predict --db gaps.db --format json | jq '[.[] | select(.energy_j == null)] | length')" 2
}

@test "real workloads of the public H100 table beat a constant guess threefold" {
    [ -d "$SHARED/data" ] || skip "../shared is absent"
    kernwatt import "$SHARED/data/h100.csv"
    kernwatt train --device h100 --group micro -o m.json
    kernwatt validate --device h100 --group real --model m.json --format json >result
    assert_sql_true "$(jq -r '.[0] | "\(.rows) = 29 and \(.error_percent) < 6.9 and 3 * \(.error_percent) < \(.constant_guess_percent)"' result)"
}

@test "a 3 us kernel does not get the DRAM writes of untraced work in its sample" {
    kernwatt import --db steps.db "$DATA/h200-steps.kwcap"
    kernwatt predict --db steps.db
    assert_sql_true "$(sqlite3 steps.db "select max(power_w) from predictions where time_s < 1e-5") < 1000"
    assert_near "$(sqlite3 steps.db "select max(power_w) from predictions")" 1054 1
    assert_near "$(sqlite3 steps.db "select sum(energy_j) from predictions")" 628.04 0.01
}

@test "pairs of micro-benchmarks with equal counts show how each unit's energy varies with the data" {
    awk 'BEGIN {
        print "device,group,workload,core_mhz,mem_mhz,time_s,power_w,sm__inst_executed_pipe_fma.sum,dram__bytes_read.sum"
        for (i = 0; i < 12; i++)
            for (sparse = 0; sparse < 2; sparse++) {
                fma = 400 - 33 * i; dram = 30 + 30 * (5 * i % 12)
                printf "Test GPU,micro,w%d-%d,1500,2000,1,%g,%ge9,%ge9\n", i, sparse,
                    100 + fma * (1 - 0.3 * sparse) + dram * (1 - 0.05 * sparse), fma, dram
            }
    }' >pairs.csv
    kernwatt import --db pairs.db pairs.csv
    kernwatt train --db pairs.db -o pairs.json
    assert_near "$(jq '.models[0].terms[] | select(.name == "fp32").data_variation' pairs.json)" 0.35 25
    # The prior moves DRAM's 0.05 towards the common factor.
    assert_sql_true "$(jq '.models[0].terms[] | select(.name == "dram_read").data_variation' pairs.json) < 0.35 / 2"
    grep -v -- '-1,' pairs.csv >single.csv
    kernwatt import --db single.db single.csv
    kernwatt train --db single.db -o single.json
    assert_equal "$(jq '[.models[0].terms[].data_variation // empty] | length' single.json)" 0
}
