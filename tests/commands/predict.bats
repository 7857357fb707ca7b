#!/usr/bin/env bats
# predict, train and report: inputs that must give a correct number, NULL or an error.
load common
load report

query_page_data() {
    sed -n 's|^<script id="data" type="application/json">\(.*\)</script>$|\1|p' page.html | jq -cr "$1"
}

# Runs a command without root's permission to write to read-only files.
run_unprivileged() {
    local prefix=()
    [ "$(id -u)" != 0 ] || prefix=(setpriv '--bounding-set=-dac_override,-dac_read_search')
    "${prefix[@]}" "$@"
}

@test "predict works on a read-only database, stores nothing and says so" {
    run_unprivileged true || skip "root cannot drop its capabilities here"
    mkdir data
    kernwatt import --db data/read-only.db "$DATA/h200-steps.kwcap"
    cp data/read-only.db kernwatt.db
    cp kernwatt.db before.db
    for target in data/read-only.db data; do
        chmod a-w $target
        for by in kernel range; do
            run -0 --separate-stderr run_unprivileged kernwatt predict --db data/read-only.db --by $by --format csv
            assert_equal "$output" "$(kernwatt predict --by $by --format csv)"
            # shellcheck disable=SC2154 # run sets stderr
            output=$stderr assert_output_contains "is read-only" "not stored"
        done
        chmod u+w $target
    done
    cmp data/read-only.db before.db
}

@test "report rejects an output file whose extension is not HTML" {
    require_report
    kernwatt import "$EXAMPLES/h100-resnet.kwcap"
    run -2 kernwatt report -o page.pdf
    assert_output_contains page.pdf .html
    [ ! -e page.pdf ]
    for name in page.HTM page; do
        kernwatt report -o $name
        grep -qi '<!doctype html' $name
    done
}

@test "a kernel that lacks a counter has no energy, and the other kernels keep theirs" {
    kernwatt import "$EXAMPLES/h100-resnet.kwcap"
    query_db "update card set power_limit_w = null"
    kernwatt predict >/dev/null
    others="select kernel, energy_j from latest_predictions where kernel is not (select min(name) from activity) order by 1"
    expected=$(query_db "$others")
    query_db "delete from part_count where counter = (select id from counter where name like '%dram__bytes_read%')
        and part in (select p.id from part p join activity a on a.id = p.activity where name = (select min(name) from activity))"
    run -0 kernwatt predict
    assert_output_contains "lacks the counter dram__bytes_read"
    assert_equal "$(query_db "$others")" "$expected"
    assert_equal "$(query_db "select count(*) - count(energy_j) from latest_predictions")" 1
    assert_equal "$(query_db "select predicted_energy_j is null from runs")" 1
}

@test "table rows keep distinct power limits, and share one detail of the report" {
    require_report
    write_fake_model
    print_fake_table | awk '{ print $0 "," (NR == 1 ? "power_limit_w" : 398 + NR) }' >limits.csv
    kernwatt import limits.csv
    kernwatt predict --model fake.json >/dev/null
    assert_near "$(query_db "select power_w from predictions where kernel = 'w10-7'")" 410 0.1
    assert_near "$(query_db "select power_w from predictions where kernel = 'w10-20'")" 411 0.1
    kernwatt report -o page.html
    assert_equal "$(query_page_data '.details.rows | map(.kernels.rows | length) | join(",")')" 12
}

@test "a trial with --any-device does not change the run's energy or the report's model" {
    require_report
    kernwatt import "$EXAMPLES/h100-resnet.kwcap"
    kernwatt predict >/dev/null
    expected=$(query_db "select predicted_energy_j from runs")
    kernwatt predict --model h200 --any-device >/dev/null
    assert_equal "$(query_db "select predicted_energy_j from runs")" "$expected"
    kernwatt report -o page.html
    assert_near "$(query_page_data '.details.rows[0].total.energy_j')" "$expected" 0.001
}

@test "a clock that the model does not support is rejected, and nothing is stored" {
    kernwatt import "$EXAMPLES/h100-resnet.kwcap"
    for clocks in 50000 3000 20 1410,9000; do
        run -2 kernwatt predict --clocks $clocks
        assert_output_contains "${clocks#*,} MHz"
    done
    assert_equal "$(query_db "select count(*) from predictions")" 0
}

@test "a model that is worse than the bundled one does not become the default" {
    head -n 9 "$EXAMPLES/h100-calibration.csv" >few.csv
    kernwatt import few.csv "$EXAMPLES/h100-resnet.kwcap"
    run -0 kernwatt train -o few.json
    assert_output_contains "does not become the default" "bundled model"
    run -0 kernwatt predict
    assert_output_contains "bundled models"
    run -0 kernwatt predict --model few.json
    assert_output_contains "from few.json"
}

@test "a model that is better than the bundled one becomes the default" {
    awk -F, -v OFS=, 'NR > 1 { $7 *= 0.6 } 1' "$EXAMPLES/h100-calibration.csv" >efficient.csv
    kernwatt import efficient.csv "$EXAMPLES/h100-resnet.kwcap"
    run -0 kernwatt train --method nnls
    assert_output_contains "is now the default"
    run -0 kernwatt predict
    assert_output_contains "from kernwatt.db"
}

@test "a model that is worse than a constant leaves the previous default" {
    print_fake_table >good.csv
    awk -F, -v OFS=, 'NR > 1 { $2 = "noise"; $3 = "n" NR; $7 = 200 + NR * 7 % 5 * 10 } 1' good.csv >noise.csv
    kernwatt import good.csv noise.csv
    kernwatt train --method nnls --run 1
    run -0 kernwatt train --method ols --run 2
    assert_output_contains "does not become the default" "a constant"
    kernwatt predict --run 1 >/dev/null
    assert_near "$(query_db "select power_w from predictions where kernel = 'w10-20'")" 600 0.1
}

@test "repeated --run and --group options add up in train and validate" {
    for name in a b c; do
        print_fake_table | sed "s/,micro,w/,$name,$name/" >$name.csv
        kernwatt import $name.csv
    done
    for options in "--run 1 --run 3" "--group a --group c"; do
        read -ra arguments <<<"$options"
        run -0 kernwatt train --method nnls "${arguments[@]}"
        assert_output_contains "24 rows"
        assert_equal "$(kernwatt validate --method nnls --by workload --format json "${arguments[@]}" |
            jq -r 'map(.workload[0:1]) | "\(length) \(unique | join(""))"')" "24 ac"
    done
    run -1 kernwatt train --run 9
    assert_output_contains "no run 9"
}

@test "train and validate name an outlier" {
    print_fake_table | awk -F, -v OFS=, '$3 == "w5-7" { $7 *= 5 } 1' >outlier.csv
    kernwatt import outlier.csv
    for command in train validate; do
        run -0 kernwatt $command
        assert_output_contains "outlier w5-7" "1600 W"
    done
}
