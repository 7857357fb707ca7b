#!/usr/bin/env bats
# A run that lacks some of a model's counters is predicted by the reduced model, or refused by name.
load common
load report

MEMORY_DETAILS='lts__t_requests|srcnode_gpc|lsu_writeback|pipe_l1tex'

# usage: import_calibration PATTERN
# Imports the H100's calibration without the columns that match PATTERN. The workloads are renamed,
# since validate skips those that trained the model.
import_calibration() {
    awk -F, -v OFS=, -v pattern="$1" '
        NR == 1 { for (i = 1; i <= NF; i++) is_kept[i] = $i !~ pattern }
        NR > 1 { $3 = "renamed_" $3 }
        { line = $1; for (i = 2; i <= NF; i++) if (is_kept[i]) line = line "," $i; print line }
    ' "$EXAMPLES/h100-calibration.csv" >table.csv
    kernwatt import table.csv
}

# usage: delete_counters GLOB...
delete_counters() {
    local table glob
    for table in part_count instance_count observation_count; do
        for glob in "$@"; do
            query_db "delete from $table where counter in (select id from counter where name glob '$glob')"
        done
    done
}

# usage: get_validation MODEL COLUMN
get_validation() {
    kernwatt validate --model "$1" --run "$(query_db "select max(run) from runs")" --format json | jq ".[0].$2"
}

@test "a reduced model keeps its coverage with a wider interval, with or without stored moments" {
    jq 'del(.models[].counter_moments)' "$SOURCE/models/bundled/h100.json" >without-moments.json
    import_calibration '^$'
    full_width=$(get_validation h100 half_width_percent)
    for pattern in "$MEMORY_DETAILS" fp64 'hmma|imma' pipe_fma; do
        import_calibration "$pattern"
        for model in h100 without-moments.json; do
            assert_equal "$(get_validation $model rows)" 105
            assert_sql_true "$(get_validation $model error_percent) < 10"
            assert_sql_true "$(get_validation $model coverage_percent) >= 88"
            assert_sql_true "$(get_validation $model half_width_percent) > $full_width"
        done
        assert_sql_true "$(get_validation h100 error_percent) < $(get_validation without-moments.json error_percent)"
    done
}

@test "validate reduces the model for each run separately" {
    import_calibration '^$'
    expected=$(kernwatt validate --model h100 --by workload --format csv)
    import_calibration "$MEMORY_DETAILS"
    run -0 --separate-stderr kernwatt validate --model h100 --by workload --format csv
    assert_equal "${#lines[@]}" 211
    assert_equal "$(grep -vxFf <(echo "$output") <<<"$expected")" ""
}

@test "every command predicts a recording that lacks counters, and names them once" {
    kernwatt import "$DATA/h200-steps.kwcap"
    kernwatt predict >/dev/null
    full_j=$(query_db "select predicted_energy_j from runs")
    width_sql="select sum(energy_hi_j - energy_j) / sum(energy_j) from latest_predictions"
    full_width=$(query_db "$width_sql")
    range_sql="select sum(energy_j) from range_prediction"
    full_range_j=$(query_db "$range_sql")
    delete_counters '*lts__t_requests*' '*srcnode_gpc*' '*lsu_writeback*' '*pipe_l1tex*'

    for command in predict "predict --clocks 1500" advise; do
        # shellcheck disable=SC2086 # a command with its options
        run -0 kernwatt $command
        assert_equal "$(grep -c 'reduced to 21 of its 25 counters.*lts__t_requests' <<<"$output")" 1
    done
    kernwatt predict >/dev/null
    reduced_j=$(query_db "select predicted_energy_j from runs")
    assert_near "$reduced_j" "$full_j" 5
    assert_near "$(query_db "$range_sql")" "$full_range_j" 5
    assert_sql_true "$(query_db "$width_sql") > $full_width"
    assert_near "$(sqlite3 -cmd ".load $BUILD/lib/kernwatt/kernwatt" kernwatt.db \
        "select sum(energy_j) from what_if(1)")" "$reduced_j" 0.001
}

@test "report and compare predict runs that lack counters" {
    kernwatt import "$EXAMPLES/h100-resnet.kwcap"
    kernwatt import --db other.db "$DATA/h100-graph.kwcap"
    kernwatt merge other.db
    delete_counters '*lts__t_requests*'
    run -0 kernwatt compare 1 2
    assert_output_contains "reduced to 24 of its 25 counters" predicted
    require_report
    run -0 kernwatt report --run 1 --model h100 -o page.html
    assert_output_contains "reduced to 24 of its 25 counters"
}

@test "a whole missing unit is refused by name" {
    for unit in DRAM:dram__ L2:lts__ tensor:pipe_tensor "DRAM or L2:dram__|lts__"; do
        rm -f kernwatt.db
        import_calibration "${unit#*:}"
        for command in predict advise "validate --model h100"; do
            # shellcheck disable=SC2086 # a command with its options
            run -1 kernwatt $command
            assert_output_contains "no counter of the ${unit%:*} unit"
        done
        run -1 kernwatt sql "select * from what_if(1)"
        assert_output_contains "no counter of the ${unit%:*} unit"
    done
}

@test "a trained model recovers a missing counter that is proportional to another" {
    print_fake_table | awk -F, '{ print $0 "," (NR == 1 ? "sm__inst_executed_pipe_alu_realtime.sum" : $8 / 2) }' >both.csv
    kernwatt import --db model.db both.csv
    kernwatt train --db model.db -o model.json
    assert_equal "$(jq -c '[.version, .models[0].counter_moments.workloads]' model.json)" "[1,12]"
    cut -d, -f1-7,9- both.csv >reduced.csv
    kernwatt import reduced.csv
    kernwatt predict --model model.json >/dev/null
    assert_near "$(query_db "select power_w from predictions where kernel = 'w10-0'")" 400 5
    assert_near "$(query_db "select power_w from predictions where kernel = 'w0-20'")" 300 3
}

@test "a model file of the first release is reduced" {
    zcat "$DATA/version-1-model.json.gz" >old.json
    import_calibration lts__t_requests
    run -0 kernwatt predict --model old.json
    assert_output_contains "the run lacks lts__t_requests"
    assert_equal "$(query_db "select count(energy_j) from predictions")" 105
}

@test "malformed moments are ignored" {
    import_calibration "$MEMORY_DETAILS"
    jq 'del(.models[].counter_moments)' "$SOURCE/models/bundled/h100.json" >without-moments.json
    expected=$(get_validation without-moments.json half_width_percent)
    for change in '.correlations = []' '.counters[3] = 7' '.correlations[2][1] = -1' '.workloads = 0' '"text"'; do
        jq ".models[0].counter_moments |= ($change)" "$SOURCE/models/bundled/h100.json" >malformed.json
        assert_equal "$(get_validation malformed.json half_width_percent)" "$expected"
    done
}

@test "an equivalent counter name gives the same prediction, in both directions" {
    for name in sm_efficiency sm_activity; do
        print_fake_table | awk -F, -v OFS=, -v name=$name '
            NR == 1 { $8 = name; $9 = "dram_read_transactions" } NR > 1 { $8 /= 5e11 } 1' >$name.csv
        kernwatt import --db $name.db $name.csv
        kernwatt train --db $name.db --method nnls -o $name.json
    done
    expected=$(kernwatt predict --db sm_efficiency.db --model sm_efficiency.json --format csv | cut -d, -f2-)
    for names in sm_efficiency:sm_activity sm_activity:sm_efficiency; do
        run -0 --separate-stderr kernwatt predict --db "${names%:*}.db" --model "${names#*:}.json" --format csv
        assert_equal "$(cut -d, -f2- <<<"$output")" "$expected"
        # shellcheck disable=SC2154 # run sets stderr
        [[ $stderr != *reduced* ]]
    done
}

@test "a counter that is only proportional does not serve a trained model" {
    write_fake_model
    sed 's/dram__bytes_read.sum/mcc_dram_read_cycles/' fake.csv >renamed.csv
    kernwatt import renamed.csv
    run -1 kernwatt predict --model fake.json
    assert_output_contains "no counter of the DRAM unit"
}

@test "a prediction with no joules fails" {
    kernwatt import "$EXAMPLES/h100-resnet.kwcap"
    query_db "update activity set doubt = null where kind != 'idle';
        delete from part_count where part in (select p.id from part p join activity a on a.id = p.activity where kind != 'idle')"
    run -1 kernwatt predict
    assert_output_contains "has no joules"
    query_db "update activity set doubt = null; delete from part_count"
    run -1 kernwatt predict
    assert_output_contains "has no joules"
}

# usage: write_model_with_term NAME UNIT COUNTER
write_model_with_term() {
    write_fake_model
    jq --arg name "$1" --arg unit "$2" --arg counter "$3" \
        '.models[0].terms += [.models[0].terms[1] | .name = $name | .unit = $unit | .events = {($counter): 1} | .coefficient = 1]' \
        fake.json >extended.json
}

@test "a model that the GPU's counters cannot serve is refused before the program runs" {
    use_fake_gpu
    write_model_with_term l2 l2 lts__unavailable
    for command in predict validate; do
        run -1 kernwatt $command --model extended.json -- touch started
        assert_output_contains "no counter of the L2 unit" lts__unavailable
        [ ! -e started ]
    done
}

@test "a program is predicted and monitored by a reduced model, and keeps its own status" {
    use_fake_gpu
    write_model_with_term special fp32 sm__unavailable
    run -0 kernwatt predict --model extended.json -- fake-program 0.3 k,130,1.3e8,0
    assert_output_contains "the run lacks sm__unavailable"
    assert_sql_true "$(query_db "select sum(energy_j) from latest_predictions where kind = 'kernel'") > 0"
    run -7 kernwatt predict --model extended.json -- sh -c 'exit 7'
    run -0 kernwatt monitor --counters pm-sampling --no-meter --model extended.json --duration 1 --format json
    assert_output_contains "the run lacks sm__unavailable"
    assert_output_contains '"predicted"'
}
