#!/usr/bin/env bats
# The report command and the data in its page. tests/browser/ tests what the page shows.
# shellcheck disable=SC2016 # jq expands these
load common
load report

query_page_data() {
    sed -n 's|^<script id="data" type="application/json">\(.*\)</script>$|\1|p' page.html | jq -cr "$1"
}

@test "a counted run has the numbers that predict stores, and the database is unchanged" {
    require_report
    kernwatt import "$EXAMPLES/h100-resnet.kwcap" "$DATA/h100-resnet-metered.kwcap"
    cp kernwatt.db before.db
    kernwatt report -o page.html
    cmp kernwatt.db before.db
    kernwatt predict --run 1 >/dev/null
    energy=$(query_db "select sum(energy_j) from latest_predictions")
    assert_near "$(query_page_data '.details.rows[1].timeline | (.power_w | add) * .end_s / .bin_count')" "$energy" 0.1
    assert_near "$(query_page_data '[.details.rows[1].stacks.rows[].leaves[][1]] | add')" "$energy" 0.001
    assert_near "$(query_page_data '.details.rows[1].kernels.rows[0].energy_hi_j')" \
        "$(query_db "select energy_hi_j from latest_predictions order by energy_j desc limit 1")" 0.001
    # No point dominates a point of the front, and the front weakly dominates every other point.
    assert_equal "$(query_page_data '.details.rows[1].curves.rows[0].points | map(select(.[6])) as $front | [($front | length > 1),
        all($front[] as $f | .[] | .[2] >= $f[2] or .[3] >= $f[3]; .),
        all(.[]; . as $p | any($front[]; .[2] <= $p[2] and .[3] <= $p[3]))]')" "[true,true,true]"
}

@test "each --run is shown, and only those runs are compared" {
    require_report
    kernwatt import "$EXAMPLES/h100-resnet.kwcap" "$DATA"/h100-{resnet-metered,graph}.kwcap
    kernwatt report -o page.html
    assert_equal "$(query_page_data '.comparisons.rows | map(.runs)')" "[[1,2],[2,3],[1,3]]"
    kernwatt report -o page.html --run 3 --run 1
    assert_equal "$(query_page_data '[(.details.rows | map(.run)), (.comparisons.rows | map(.runs))]')" "[[3,1],[[1,3]]]"
}

@test "failed runs are neither compared nor ranked" {
    require_report
    export CUDA_VISIBLE_DEVICES=''
    kernwatt import "$EXAMPLES/h100-resnet.kwcap" "$DATA/h100-resnet-metered.kwcap"
    query_db "update run set exit_status = 1 where id = 2"
    run -1 kernwatt sweep --param n=0,00,1 --repeat 2 --host-only --host-power 100 -- sh -c 'exit {n}'
    kernwatt report -o page.html
    assert_equal "$(query_page_data '[.comparisons.rows, (.scenarios.rows | map(.scenario) | sort)]')" '[[],["n=0","n=00"]]'
    assert_near "$(query_page_data '.scenarios.rows[] | select(.is_best).energy_j[0]')" \
        "$(query_db "select avg(energy_j) from sweep_runs where exit_status = 0 group by scenario order by 1 limit 1")" 0.001
}

@test "a run keeps the model that it was predicted with, unless another is named" {
    require_report
    kernwatt import "$EXAMPLES/h100-resnet.kwcap"
    other=(--model "$SOURCE/models/bundled/h200.json" --any-device)
    kernwatt predict "${other[@]}" >/dev/null
    kernwatt report -o page.html
    assert_near "$(query_page_data '.details.rows[0].total.energy_j')" "$(query_db "select predicted_energy_j from runs")" 0.001
    kernwatt report -o page.html --model "$SOURCE/models/bundled/h100.json"
    assert_equal "$(query_page_data '.details.rows[0].model.from')" h100.json
    run -1 kernwatt report -o page.html --run 1 "${other[@]:0:2}"
    assert_output_contains "the model is for the device"
}

@test "a run with no model is reported with the cause" {
    require_report
    create_small_run '(1, 0, 250000000, 7)'
    query_db "update card set counter_source = 'pm-sampling'"
    run -0 kernwatt report -o page.html
    assert_output_contains "no model for Card"
}

@test "a failed report names the cause and leaves the old page unchanged" {
    require_report
    echo old >page.html
    run -1 kernwatt report -o page.html
    assert_output_contains "there is no database"
    create_small_run '(1, 0, 500, 7)'
    run -1 kernwatt report -o page.html --run other
    assert_output_contains "has no run other"
    run -1 kernwatt report -o kernwatt.db
    assert_output_contains "left as it is"
    run -2 kernwatt report -o page.html --format json
    run -2 kernwatt report -o page.html --format markdown
    assert_equal "$(cat page.html*)" old
}

@test "a build without its script reports why the report command is unavailable" {
    grep -q '^#define KW_REPORT_PROBLEM' "$BUILD/config.h" || skip "built with report"
    run -1 kernwatt report -o page.html
    assert_output_contains "left out of this build" ./bootstrap
}
