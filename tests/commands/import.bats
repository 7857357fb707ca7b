#!/usr/bin/env bats
# Tests the import of workload tables.
# shellcheck disable=SC2016 # $ is in sed addresses
load common

dump_table_views() {
    sqlite3 "$1" "select * from measurements; select * from kernel_counters"
}

@test "a table fills the views, and keeps unknown counters and empty fields" {
    printf '%s\n' device,group,workload,core_mhz,mem_mhz,time_s,power_w,my_counter \
        'card,real,"a, ""b""",1000,,0.25,200,7' 'card,real,"a, ""b""",500,,,NA,' >t.csv
    kernwatt import t.csv
    assert_equal "$(query_db "select workload, core_mhz, quote(mem_mhz), quote(power_w), quote(energy_j) from measurements")" \
        $'a, "b"|1000.0|NULL|200.0|50.0\na, "b"|500.0|NULL|NULL|NULL'
    assert_equal "$(query_db "select counter, value from kernel_counters")" "my_counter|7.0"
    run -1 kernwatt train
    assert_output_contains "none of the counters"
}

@test "delimiters, line endings, quoting and a title do not change the imported table" {
    print_fake_table >clean.csv
    kernwatt import --db clean.db clean.csv
    sed 's/,/;/g; 2,$s/\./,/g' clean.csv >semicolons.csv
    tr , '\t' <clean.csv >tabs.csv
    { printf '\xef\xbb\xbf' && sed 's/$/\r/' clean.csv; } >windows.csv
    tr '\n' '\r' <clean.csv >mac.csv
    { echo 'Power of "our GPU, March,,' && echo && sed 'G; 3s/$/,,,,,,,,/' clean.csv; } >titled.csv
    sed '1s/device,group,workload/Device,GROUP,Workload/; s/,/ , /g; s/$/,,/' clean.csv >typed.csv
    printf %s "$(sed 's/[^,]*/"&"/g' clean.csv)" >quoted.csv
    sed '1s/$/,Remarks/; 2,$s/$/,checked/' clean.csv >remarks.csv
    for file in semicolons tabs windows mac titled typed quoted remarks; do
        kernwatt import --db $file.db $file.csv
        assert_equal "$(dump_table_views $file.db)" "$(dump_table_views clean.db)"
    done
    kernwatt import --db piped.db /dev/stdin < <(cat clean.csv)
    assert_equal "$(dump_table_views piped.db)" "$(dump_table_views clean.db)"
}

@test "importing a table twice stores it once" {
    print_fake_table >a.csv
    sed 's/$/\r/' a.csv >b.csv
    kernwatt import a.csv
    run -0 kernwatt import a.csv b.csv
    assert_output_contains "already stored"
    assert_equal "$(query_db "select count(*) from runs; select count(*) from measurements")" $'1\n12'
}

# usage: assert_edit_rejected SED_SCRIPT MESSAGE_SUBSTRING...
assert_edit_rejected() {
    sed "$1" good.csv >bad.csv
    run -1 kernwatt import good.csv bad.csv
    assert_output_contains bad.csv "${@:2}"
    assert_equal "$(query_db "select count(*) from runs")" 0
}

@test "an invalid table is rejected with the cause and the line, and nothing is imported" {
    print_fake_table >good.csv
    assert_edit_rejected '4s/,0.5,/,0.5 s,/' "line 4" time_s "0.5 s"
    assert_edit_rejected '5s/,0.5,/,0,/' "line 5" "above 0"
    assert_edit_rejected '6s/,[^,]*$//' "line 6" "8 fields"
    assert_edit_rejected '5s/,1000,/,1e9,/' "line 5" "in MHz"
    assert_edit_rejected '6s/$/,1/' "line 6" "10 fields"
    assert_edit_rejected '7s/,[^,]*$/,-1/' "line 7" negative
    assert_edit_rejected '8s/,w[^,]*,/,,/' "line 8" workload
    assert_edit_rejected '9s/^/"/' "line 9" quote
    assert_edit_rejected '3s/,0.5,/,inf,/' "line 3"
    assert_edit_rejected '1s/power_w/watts/' "no power_w column"
    assert_edit_rejected '1s/dram__bytes_read.sum/TIME_S/' "two columns"
    assert_edit_rejected '1!d' "no rows"
    assert_edit_rejected '1d' "header"
    assert_edit_rejected '2s/w/\xe9/' UTF-8
    assert_edit_rejected 's/,/;/g; 3s/0\.5/0,5/' "one decimal mark"
    assert_edit_rejected 's/,/;/g; s/;0.5;/;1;/; s/\.0;/;/; s/;1000;/;1.000;/' "line 2" "thousands separator"
    run -1 kernwatt import missing.csv
    assert_output_contains "No such file"
    run -1 kernwatt import /dev/zero
    assert_output_contains "not UTF-8"
}

@test "a table with over 4096 columns is rejected" {
    { print_fake_table | head -n 1 | tr -d '\n' && seq -f ,c%g 5000 | tr -d '\n'; } >wide.csv
    run -1 kernwatt import wide.csv
    assert_output_contains "over 4096 columns"
}

@test "every row of the public tables is imported" {
    [ -d "$SHARED/data" ] || skip "../shared is absent"
    for name in h100 h200 gtx980-low gtx1080ti v100 v100-dcgm titanx jetson-tx1; do
        run=$(kernwatt import --format json "$SHARED/data/$name.csv" | jq '.[0].run')
        assert_equal "$(query_db "select count(*) + 1 from measurements where run = $run")" "$(wc -l <"$SHARED/data/$name.csv")"
    done
}

@test "stray bytes in an unused column change neither a table nor a log" {
    export LC_ALL=C
    print_fake_table >clean.csv
    kernwatt import --db clean.db clean.csv
    for bytes in '20 \xb0C' '\xff\xfe\x01' 'a\x00b' 'x\x1b]y' 'x\x1b['; do
        sed "1s/^/Gr\xf6\xdfe,/; 2,\$s/^/$bytes,/" clean.csv >table.csv
        sed "1s/,/,note,/; 2,\$s/,/,$bytes,/" <<<$'time,watts\n0,100\n5,100\n10,100' >log.csv
        rm -f kernwatt.db
        kernwatt import table.csv
        assert_equal "$(dump_table_views kernwatt.db)" "$(dump_table_views clean.db)"
        kernwatt import log.csv
        assert_near "$(query_db "select measured_energy_j from runs where run = 2")" 1000 0.001
    done
    seq 100000 | gzip >log.csv.gz
    run -1 kernwatt import log.csv.gz
    assert_output_contains "not UTF-8"
}

@test "a log with times to the minute is imported" {
    printf '%s\n' 'DateTime;Power/W' '20/02/2026 09:0'{0,1,2}';50.0' >minutes.csv
    kernwatt import --time-zone UTC minutes.csv
    assert_near "$(query_db "select measured_energy_j from runs")" "50 * 120" 0.001
    assert_equal "$(query_db "select started_at from runs")" 2026-02-20T09:00:00.000Z
}

# usage: scale_column INDEX FACTOR <TABLE
scale_column() {
    awk -F, -v OFS=, -v c="$1" -v factor="$2" 'NR > 1 { $c *= factor } 1'
}

@test "a column in the wrong unit is rejected by name" {
    print_fake_table >good.csv
    assert_edit_rejected 's/,1000,/,1.0,/' "line 2: core_mhz is 1," "in MHz"
    assert_edit_rejected '7s/,2000,/,2,/' "line 7: mem_mhz is 2," "in MHz"
    assert_edit_rejected '2,$s/\.0,/000,/' "line 2: power_w is 100000," "not mW"
    assert_edit_rejected '1a ,,,GHz,GHz,ms,mW,,' "line 2 is a row of units"
    assert_edit_rejected '1s/$/,power_limit_w/; 2,$s/$/,700000/' "power_limit_w is 700000" "in watts"
    assert_edit_rejected '1s/$/,temperature_c/; 2,$s/$/,330/' "temperature_c is 330" Celsius
    assert_edit_rejected '1s/$/,busy_share/; 2,$s/$/,95/' "busy_share is 95" fraction
    scale_column 7 0.001 <good.csv >kilowatts.csv
    run -1 kernwatt import kilowatts.csv
    assert_output_contains "power_w is 0.1," "not kW"
    { cat good.csv && scale_column 7 1000 <good.csv | sed '1d; s/Fake/Other/'; } >two-devices.csv
    run -1 kernwatt import two-devices.csv
    assert_output_contains "line 14: power_w" "12 of 12 rows"
}

@test "a single outlier, a rail's power and a server's power are imported" {
    print_fake_table | sed '3s/\.0,/000,/; 4s/,300.0,/,0.3,/' >outliers.csv
    print_fake_table | scale_column 7 0.002 | sed '1s/$/,scope/; 2,$s/$/,rail/' >rail.csv
    print_fake_table | scale_column 7 20 | sed '1s/$/,scope/; 2,$s/$/,machine/' >server.csv
    kernwatt import outliers.csv rail.csv server.csv
    assert_equal "$(query_db "select max(power_w) from measurements group by run")" $'170000.0\n1.2\n12000.0'
}

@test "an extra column changes neither the counter source nor the model" {
    { print_fake_table && echo 'Fake GPU,micro,w0-7,800,2000,0.5,150.0,,'; } >clean.csv
    local query='select counter_source from runs; select term, round(value, 6) from coefficients'
    kernwatt import --db clean.db clean.csv
    kernwatt train --db clean.db --method nnls
    for column in energy_j,50 nvml_power,7 gpm_id,1 offset,-3 date,2024-03-15 driver,570.86.15 version,'"1,5"'; do
        sed "1s/\$/,${column%%,*}/; 2,\$s/\$/,${column#*,}/" clean.csv >extra.csv
        rm -f kernwatt.db
        kernwatt import extra.csv
        kernwatt train --method nnls
        assert_equal "$(query_db "$query")" "$(sqlite3 clean.db "$query")"
    done
}

@test "each row keeps its own power limit" {
    print_fake_table | awk -v OFS=, '{ print $0, NR == 1 ? "power_limit_w" : 700 - NR % 3 }' >limits.csv
    kernwatt import limits.csv
    assert_equal "$(query_db "select power_limit_w, count(*) from card c join observation on card = c.id group by c.id order by 1")" \
        $'698.0|4\n699.0|4\n700.0|4'
}

@test "line endings and NUL bytes are handled at any offset in the file" {
    { echo time,watts && seq -f '%g,100' 0 3000; } >lf.csv
    sed 's/$/\r/' lf.csv >crlf.csv
    tr '\n' '\r' <lf.csv >cr.csv
    sed 's/,1/,1\x00/' lf.csv >nul.csv
    { printf '\xff\xfe' && iconv -t UTF-16LE crlf.csv; } >utf16.csv
    kernwatt import lf.csv crlf.csv cr.csv nul.csv utf16.csv <(cat utf16.csv)
    assert_equal "$(query_db "select measured_energy_j from runs")" 300000.0
    sed '2999s/100/many/' crlf.csv >invalid.csv
    run -1 kernwatt import invalid.csv
    assert_output_contains "line 2999"
}
