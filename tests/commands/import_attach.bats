#!/usr/bin/env bats
# Attaching an external meter's log to a run.
load import

START=1706954430 # of the first solve in hpl.txt, read as UTC

# usage: print_wall_log FIRST_TIME START-END:WATTS...
# Prints 300 s of readings at 1 Hz: WATTS in each START-END interval, relative to FIRST_TIME, and 50 W elsewhere.
print_wall_log() {
    awk -v first="$1" -v busy="${*:2}" 'BEGIN {
        print "time,watts"
        for (t = 0.5; t < 300; t++) {
            watts = 50
            for (i = split(busy, intervals, " "); i; i--)
                if (split(intervals[i], f, /[-:]/) && t > f[1] && t < f[2]) watts = f[3]
            printf "%.1f,%d\n", first + t, watts
        }
    }'
}

attach_logs() {
    run -0 kernwatt import --scope machine --attach "$@"
}

query_benchmark_power() {
    query_db "select group_concat(round(power_w)) from benchmark_results"
}

@test "each solve gets its energy, with a wrong meter clock or time zone" {
    kernwatt import "$FORMATS/hpl.txt"
    for error in 0 -17 45 14400 -19807; do
        print_wall_log $((START - 100 + error)) 100-120:250 130-140:200 >wall.csv
        attach_logs hpl.txt wall.csv
        assert_equal "$(query_benchmark_power)" 250.0,200.0
        assert_sql_true "abs($(query_db "select offset_s from attachments") + $error) < 0.3"
    done
    assert_near "$(query_db "select gflops_per_w from benchmark_results limit 1")" 266.67/250 0.5
    assert_near "$(query_db "select measured_energy_j from runs where run = 1 and scope = 'machine'")" 7500 0.2
    assert_equal "$(query_db "select count(*), round(min(t_s), 1), max(scope) from power_samples where run = 1")" "40|0.5|machine"
}

@test "an explicit offset is used unchanged, and the shifted log must cover the run" {
    kernwatt import "$FORMATS/hpl.txt"
    print_wall_log $((START - 100)) 100-120:250 130-140:200 >wall.csv
    attach_logs 1 --offset 10 wall.csv
    assert_equal "$(query_benchmark_power) $(query_db "select offset_s, quote(correlation) from attachments")" "150.0,50.0 10.0|NULL"
    run -1 kernwatt import --scope machine --attach 1 --offset 200 wall.csv
    assert_output_contains "wall.csv cannot be attached" "100.5 to 399.5 s after"
    assert_equal "$(query_benchmark_power)" 150.0,50.0
}

@test "an ambiguous offset estimate is rejected" {
    head -n 5 "$FORMATS/hpl.txt" >one.txt
    kernwatt import one.txt
    print_wall_log $((START + 300)) 100-120:250 >late.csv
    run -1 kernwatt import --scope machine --attach 1 late.csv
    assert_output_contains "offset of -400." "no time zone"
    attach_logs 1 --offset auto late.csv
    assert_equal "$(query_benchmark_power)" 250.0
    print_wall_log 0 100-120:250 200-220:300 >twice.csv
    run -1 kernwatt import --scope machine --attach 1 twice.csv
    assert_output_contains both -100. -200.
    print_wall_log $((START - 200)) 100-120:250 200-220:300 >dated.csv
    attach_logs 1 dated.csv
    assert_equal "$(query_benchmark_power)" 300.0
    print_wall_log 0 >flat.csv
    run -1 kernwatt import --scope machine --attach 1 flat.csv
    assert_output_contains "cannot be estimated"
    print_wall_log $((START - 100)) >flat.csv
    attach_logs 1 flat.csv
    assert_output_contains "used unchanged"
    assert_equal "$(query_benchmark_power)" 50.0
}

@test "a gap in the log is not treated as idle time in the offset search" {
    head -n 5 "$FORMATS/hpl.txt" >one.txt
    { print_wall_log 0 100-120:250 && seq -f %.0f,250 900000000 900000021 && echo 999000000,50; } >wall.csv
    attach_logs one.txt one.txt wall.csv
    assert_equal "$(query_db "select round(offset_s) from attachments")" -100.0
}

@test "meters of one scope add up, and those of two never do" {
    head -n 5 "$FORMATS/hpl.txt" >one.txt
    print_wall_log $((START - 100)) 100-120:250 >left.csv
    print_wall_log $((START - 90)) 100-120:150 >right.csv
    attach_logs one.txt one.txt left.csv right.csv left.csv
    assert_equal "$(query_benchmark_power)" 400.0
    print_wall_log $((START - 100)) 100-120:90 >cpu.csv
    kernwatt import --scope package --attach one.txt cpu.csv
    assert_equal "$(query_db "select distinct scope, round(energy_j) from attachments order by 1")" $'machine|8000.0\npackage|1800.0'
    assert_equal "$(query_db "select round(measured_energy_j), scope from runs where run = 1; select scope from benchmark_results")" \
        $'1800.0|package\npackage'
}

@test "a failed attachment reports its cause" {
    print_wall_log $((START - 100)) 100-120:250 130-140:200 >wall.csv
    assert_import_rejected "pass --scope" --attach hpl.txt "$FORMATS/hpl.txt" wall.csv
    assert_import_rejected "has no run other" --attach other "$FORMATS/hpl.txt" wall.csv
    assert_import_rejected "requires a power log" --attach hpl.txt "$FORMATS/hpl.txt"
    assert_import_rejected "pass --period" --attach hpl.txt "$FORMATS"/{hpl.txt,wattsup-serial.txt}
    assert_import_rejected "not one time interval" --scope machine --attach npb.txt "$FORMATS/npb.txt" wall.csv
    sed 105,125d wall.csv >gap.csv
    assert_import_rejected "no readings during" --scope machine --attach hpl.txt --offset 0 "$FORMATS/hpl.txt" gap.csv
}

@test "a stall is interpolated only if it is a small part of the run" {
    head -n 5 "$FORMATS/hpl.txt" >one.txt
    { echo time,watts && seq -f %.1f,250 $((START - 100)) 0.1 $((START + 100)); } >wall.csv
    sed 1050,1062d wall.csv >short.csv
    attach_logs one.txt --offset 0 one.txt short.csv
    assert_output_contains interpolated "used 5000 J"
    sed 1050,1130d wall.csv >long.csv
    assert_import_rejected "no readings during" --scope machine --attach one.txt --offset 0 one.txt long.csv
}

@test "an imported benchmark's label pairs with counts of the same name" {
    print_fake_table | sed '1s/$/,scope/; 2,$s/$/,machine/; $s/w10-20/HPL/; $s/600.0//' >table.csv
    head -n 5 "$FORMATS/hpl.txt" >one.txt
    print_wall_log $((START - 100)) 100-120:600 >wall.csv
    attach_logs one.txt --device "Fake GPU" table.csv one.txt wall.csv
    kernwatt train --method nnls
    assert_equal "$(query_db "select measured_w, round(predicted_w) from residuals where workload = 'HPL'")" "600.0|600.0"
}

# usage: print_run_log WATTS
# Prints a log that covers the latest recording, with a clock 3 s ahead: WATTS during its launches, and 300 W elsewhere.
print_run_log() {
    sqlite3 -csv -header kernwatt.db "
        with latest as (select id, started_ns / 1e9 as run_start_s, time_s from run where origin = 'capture' order by id desc limit 1),
        work as (select min(start_s) as first, max(start_s + time_s) as last from launches where run = (select id from latest))
        select printf('%.3f', run_start_s + 3 + value / 20.0) as time, iif(value / 20.0 between first and last, $1, 300) as watts
        from latest, work, generate_series(-200, 2000) where value / 20.0 < time_s + 10"
}

@test "attached logs train a model of their own scope" {
    use_fake_gpu
    for counts in 0,0 1e7,0 4e7,0 0,1e8 0,2e8 2e7,1e8; do
        kernwatt record --name "w$counts" -- fake-program 0.3 "k,100,$counts"
        kernwatt record --name "w$counts" --no-counters -- fake-program 1.6 "k,100,$counts"
        print_run_log "320 + 3e-6 * ${counts%,*} + 1e-6 * ${counts#*,}" >wall.csv
        attach_logs "w$counts" --group wall wall.csv
        assert_output_contains "has a training label"
    done
    assert_near "$(query_db "select avg(offset_s) from attachments")" -3 3
    assert_equal "$(query_db "select scope, workload_group, count(*) from measurements group by 1, 2")" $'board|real|6\nmachine|wall|6'
    assert_equal "$(query_db "select distinct scope from runs where origin = 'capture'")" board
    kernwatt train --method nnls --features instructions,dram_read
    assert_equal "$(query_db "select scope, count(*) from models join residuals using (model) group by 1")" $'board|6\nmachine|6'
    assert_near "$(query_db "select value from coefficients join models using (model) where scope = 'machine' and term = 'static'")" 320 3
    assert_near "$(query_db "select value from coefficients join models using (model) where scope = 'machine' and term = 'instructions'")" 300 8
    run -1 kernwatt predict # the latest recording, which is metered, and not the log after it
    assert_output_contains "run $(query_db "select max(run) from runs where origin = 'capture'") has no counters"
    kernwatt predict --run 1
    assert_equal "$(query_db "select distinct scope from latest_predictions")" board
    run -1 kernwatt train --method nnls -o model.json
    assert_output_contains --scope
    run -1 kernwatt train --scope rail
    assert_output_contains "of scope rail"
    kernwatt train --scope machine --method nnls --features instructions,dram_read -o model.json
    assert_sql_true "$(jq '.models[0] | .limit_share * 700' model.json) > 1000 and $(jq '.models[0].clock_share' model.json) = 0"
    attach_logs w2e7,1e8 --offset -3 wall.csv
    assert_equal "$(query_db "select count(*) from measurements where scope = 'machine'; pragma foreign_key_check")" 6
}

@test "launch totals count as busy time" {
    use_fake_gpu
    kernwatt record --no-meter --no-counters --detail 0.3 -- fake-program 4 k,100,1e7,0
    assert_sql_true "$(query_db "select count(*) from launch_totals") > 0"
    print_run_log 300 >wall.csv
    attach_logs 1 wall.csv
    assert_near "$(query_db "select busy * time_s from observation where attachment")" "$(query_db "select time_s from kernels")" 2
}

@test "a run with no meter gets the log's energy, unless counters were on" {
    use_fake_gpu
    kernwatt record --no-meter --no-counters -- fake-program 0.5 k,100,1e7,0
    print_run_log 300 >wall.csv
    attach_logs 1 wall.csv
    assert_output_contains "too short for the 1 s warm-up"
    assert_near "$(query_db "select measured_energy_j / time_s from runs where run = 1 and scope = 'machine'")" 300 0.01
    kernwatt record --no-meter -- fake-program 1.6 k,100,1e7,0
    print_run_log 400 >wall.csv
    attach_logs 3 wall.csv
    assert_output_contains "counters were on"
    assert_equal "$(query_db "select quote(measured_energy_j) from runs where run = 3; select count(*) from measurements;
        select distinct counters_on from power_samples where run = 3")" $'NULL\n0\n1'
}

@test "GPUs that the run did not use are excluded from its energy" {
    use_fake_gpu
    kernwatt record --no-meter --no-counters -- fake-program 0.3 k,100,1e7,0
    print_run_log 300 | awk -F, 'NR == 1 { print "timestamp, index, power.draw [W]"; next }
        { print $1 ", 0, " $2; print $1 ", 1, 70" }' >smi.csv
    run -1 kernwatt import --attach 1 smi.csv
    assert_output_contains "used 1 GPUs, and 2 are logged" --source
    kernwatt import --attach 1 --source "GPU 0" smi.csv
    assert_near "$(query_db "select measured_energy_j / time_s from runs where run = 1 and scope = 'board'")" 300 0.01
}
