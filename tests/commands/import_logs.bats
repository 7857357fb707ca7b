#!/usr/bin/env bats
# Importing power logs.
load import

query_samples() {
    query_db "select source || ' ' || group_concat(quote(t_s) || ':' || power_w, ' ') from power_samples
       where run = (select max(run) from runs) group by source"
}

query_summary() {
    query_db "select origin, started_at, time_s, measured_energy_j, scope from runs order by run desc limit 1"
}

@test "nvidia-smi's GPUs add up, and a missing reading is not zero" {
    kernwatt import "$FORMATS/nvidia-smi.csv"
    assert_equal "$(query_samples)" $'GPU 0 0.0:100.0 1.0:200.0 2.0:400.0\nGPU 1 0.0:50.0 2.0:50.0'
    assert_equal "$(query_summary)" "nvidia-smi|2024-02-03T10:00:00.000Z|2.0|550.0|board"
    assert_equal "$(query_db "select device from runs")" "Fake GPU"
    kernwatt import --source "GPU 1" --time-zone Europe/Paris "$FORMATS/nvidia-smi.csv"
    assert_equal "$(query_summary)" "nvidia-smi|2024-02-03T09:00:00.000Z|2.0|100.0|board"
    assert_equal "$(query_db "select count(*) from runs; select count(*) from power_samples")" $'1\n5'
    assert_import_rejected "one of: GPU 0, GPU 1" --source "GPU 2" "$FORMATS/nvidia-smi.csv"
}

@test "nvidia-smi reads the same with no units, no header or no index, and from a terminal" {
    smi=$FORMATS/nvidia-smi.csv
    sed 's/ W//g' "$smi" >nounits.csv
    sed 1d "$smi" >noheader.csv
    cut -d, -f1,3- "$smi" >noindex.csv
    { printf '\e]0;title\a\e[32m$\e[0m nvidia-smi --query-gpu=index,power.draw\r\n' && sed 's/$/\r/' "$smi" && echo '^C$ exit'; } >terminal.txt
    { cut -d, -f1-4 nounits.csv && printf '2024/02/03 10:00:03.000, 0, Fake GPU, 4'; } >stopped.csv
    sed 's/, /;/g; 2,$s/\./,/g' nounits.csv >spreadsheet.csv
    assert_same_import "$smi" nounits.csv noheader.csv noindex.csv terminal.txt stopped.csv spreadsheet.csv
    printf 'index, utilization.gpu [%%]\n0, 5 %%\n' >unmetered.csv
    assert_import_rejected "put power.draw in" unmetered.csv
}

@test "dmon's times of day continue past midnight" {
    kernwatt import "$FORMATS/nvidia-smi-dmon.log"
    assert_equal "$(query_samples)" "GPU 0 0.0:100.0 1.0:200.0 2.0:400.0"
    assert_equal "$(query_summary)" "nvidia-smi-dmon||2.0|450.0|board"
    printf '[2024-02-03 10:00:0%s\n' '0] # gpu pwr sm' '0] 0 100 5' '2] 0 300 9' >wrapped.log
    kernwatt import wrapped.log
    assert_equal "$(query_summary)" "nvidia-smi-dmon|2024-02-03T10:00:00.000Z|2.0|400.0|board"
}

@test "a log with no times has no energy until its period is given" {
    run -0 kernwatt import "$FORMATS/wattsup-serial.txt"
    assert_output_contains --period
    assert_equal "$(query_samples; query_summary)" $'Watts NULL:100.5 NULL:200.5\nwattsup||||machine'
    kernwatt import --period 2 "$FORMATS/wattsup-serial.txt"
    assert_equal "$(query_samples; query_summary; query_db "select count(*) from notes")" $'Watts 0.0:100.5 2.0:200.5\nwattsup||2.0|301.0|machine\n0'
    kernwatt import "$FORMATS/wattsup-logger.txt"
    assert_equal "$(query_summary)" "wattsup|2024-02-03T10:00:00.500Z|2.0|301.0|machine"
}

@test "dcgmi's profiling fields are stored and suppress the energy, and a MIG instance has no power" {
    kernwatt import --period 1 "$FORMATS/dcgmi.txt"
    assert_equal "$(query_db "select source, t_s, counter, value from counter_samples")" \
        $'GPU 0|1.0|SMACT|0.5\nGPU-I 1|0.0|SMACT|0.25\nGPU-I 1|1.0|SMACT|0.75'
    assert_equal "$(query_samples; query_summary)" $'GPU 0 0.0:100.0 1.0:200.0\ndcgmi||1.0||board'
    assert_equal "$(query_db "select distinct counters_on from power_samples")" 1
    sed s/SMACT/TMPTR/ "$FORMATS/dcgmi.txt" >uncounted.txt
    kernwatt import --period 1 uncounted.txt
    assert_equal "$(query_summary)" "dcgmi||1.0|150.0|board"
}

@test "rails and channels that overlap are never added" {
    kernwatt import "$FORMATS/tegrastats.log"
    assert_equal "$(query_samples)" $'VDD_CPU_GPU_CV 0.0:1.0 0.5:3.0 1.0:2.0\nVDD_IN 0.0:4.0 0.5:8.0 1.0:6.0'
    assert_equal "$(query_summary)" "tegrastats|2024-02-03T10:00:00.500Z|1.0|6.5|machine"
    assert_import_rejected "different scopes" --source VDD_IN,VDD_CPU_GPU_CV "$FORMATS/tegrastats.log"
    kernwatt import "$FORMATS/ptdaemon.txt"
    assert_equal "$(query_summary)" "ptdaemon|2024-02-03T10:00:00.250Z|2.0|800.0|machine"
    kernwatt import "$FORMATS/pmt.log"
    assert_equal "$(query_summary)" "pmt|2024-02-03T10:00:00.000Z|0.5|40.0|package"
    assert_equal "$(query_db "select source, scope, energy_j, is_chosen from log_sources where run = 3")" \
        $'dram|rail|2.5|0\npackage-0|package|30.0|1\npackage-1|package|10.0|1'
}

@test "perf's sockets add up, and each of its runs is a run" {
    kernwatt import "$FORMATS/perf.txt"
    assert_equal "$(query_summary)" "perf|2024-02-03T10:00:00.000Z|10.0|2000.5|package"
    kernwatt import "$FORMATS/perf-interval.csv"
    assert_equal "$(query_samples; query_summary)" $'power/energy-pkg/ 0.25:20.0 1.0:50.0\npower/energy-ram/ 1.0:5.0\nperf||1.5|60.0|package'
    sed 's/\.00,J/,00,J/' "$FORMATS/perf-interval.csv" >comma.csv
    sed 's/,/  /g' "$FORMATS/perf-interval.csv" >plain.txt
    assert_same_import "$FORMATS/perf-interval.csv" comma.csv plain.txt
    printf '%s,Joules,power/energy-pkg/,1,100.00\n' 7.50 8.50 >untimed.csv
    kernwatt import untimed.csv
    assert_equal "$(query_db "select measured_energy_j, quote(time_s) from runs where run > 2")" $'7.5|NULL\n8.5|NULL'
    printf " Performance counter stats for 'true':\n 5 cycles\n 0.1 seconds time elapsed\n" >cycles.txt
    assert_import_rejected "no energy event" cycles.txt
}

@test "a CSV log reads the same with other delimiters, a title, no header or other units" {
    printf '%s\n' time,watts 0,1200.125 0.5,100.25 2,300 >clean.csv
    kernwatt import clean.csv
    assert_equal "$(query_samples; query_db "select measured_energy_j, quote(scope) from runs")" $'watts 0.0:1200.125 0.5:100.25 2.0:300.0\n625.28125|NULL'
    sed 's/,/;/; s/\./,/g; s/1200/1.200/' clean.csv >semicolons.csv
    tr , '\t' <clean.csv >tabs.csv
    { printf '\xef\xbb\xbfPower over time, bench 3\r\n\r\n' && sed 's/$/\r\n,\r/; s/time/TIME/' clean.csv; } >titled.csv
    sed 1d clean.csv >bare.csv
    printf '%s\n' 'volts,watts,Time (ms)' '230,1.200125 kW,0' '230,100.25 W,500' '230,300,2000' >units.csv
    assert_same_import clean.csv semicolons.csv tabs.csv titled.csv bare.csv units.csv
}

@test "a CSV log's timestamps may have UTC offsets, be unsorted, and cross the end of daylight saving time" {
    printf '%s\n' 'timestamp,power_mw' 2024-02-03T11:00:02+01:00,3000 2024-02-03T10:00:00Z,1000 >zoned.csv
    kernwatt import --time-zone Asia/Tokyo zoned.csv
    assert_equal "$(query_summary)" "watts|2024-02-03T10:00:00.000Z|2.0|4.0|"
    printf '%s\n' time,watts 1706954400000,5 1706954402000,7 >epoch.csv
    kernwatt import --scope rail epoch.csv
    assert_equal "$(query_summary)" "watts|2024-02-03T10:00:00.000Z|2.0|12.0|rail"
    printf '%s\n' Date,Time,Watts 27.10.2024,02:59:59,10 27.10.2024,02:00:00,10 >autumn.csv
    kernwatt import --time-zone Europe/Berlin autumn.csv
    assert_equal "$(query_summary)" "watts|2024-10-27T00:59:59.000Z|1.0|10.0|"
    printf '%s\n' time,watts '03/02/2024 10:00:00,1' '03/02/2024 10:00:01,1' >ambiguous.csv
    assert_import_rejected 'line 2: "03/02/2024" could have the month or the day first' ambiguous.csv
    kernwatt import --dates dmy ambiguous.csv
    assert_equal "$(query_summary)" "watts|2024-02-03T10:00:00.000Z|1.0|1.0|"
}

@test "a long gap is not interpolated" {
    { echo time,watts && seq -f %g,10 0 9 && seq -f %g,10 100 109; } >gap.csv
    run -0 kernwatt import gap.csv
    assert_output_contains "silent for 90 of its 109 s"
    assert_equal "$(query_summary)" "watts||109.0||"
}

# usage: assert_log_rejected TEXT LINE...
assert_log_rejected() {
    printf '%s\n' "${@:2}" >bad.csv
    assert_import_rejected "$1" "$FORMATS/hpl.txt" bad.csv
}

@test "an invalid log is rejected with the cause and the line, and nothing is imported" {
    assert_log_rejected 'line 2: "1,250" could have a decimal mark' 'time;watts' '0;1,250' '1;1,300'
    assert_log_rejected 'line 3 has 3 fields' time,watts 0,5 1,5,5
    assert_log_rejected 'line 3: the power is "5 V"' time,watts 0,5 '1,5 V'
    assert_log_rejected 'line 4 goes back in time' time,watts 0,5 9,5 0,5
    assert_log_rejected "spreadsheet's days" time,watts 45325.41667,5 45325.41668,5
    assert_log_rejected 'names no time and power' size,speed 1,2 3,4
    assert_log_rejected 'no results' time,watts
    assert_log_rejected 'no format that kernwatt reads' 'Dear all,' 'see you soon'
    printf '\xe9\x01\n1,2\n\xf0\x02\n' >binary.bin
    assert_import_rejected "not UTF-8" binary.bin
    : >empty.csv
    assert_import_rejected "is empty" empty.csv
    seq -f ,power_%g 2000 | tr -d '\n' | sed 's/^/time/; s/$/\n0,1\n/' >wide.csv
    assert_import_rejected "over 1024 meters" wide.csv
}

# usage: assert_energy JOULES IMPORT_ARGUMENT...
# Imports into a new database. JOULES may be NULL.
assert_energy() {
    rm -f kernwatt.db
    run -0 kernwatt import "${@:2}"
    if [ "$1" = NULL ]; then
        assert_equal "$(query_db "select quote(measured_energy_j) from runs")" NULL
    else
        assert_near "$(query_db "select sum(measured_energy_j) from runs")" "$1" 0.1
    fi
}

# usage: write_log HEADER LAST_TIME FORMAT...
# Writes log.csv, with a row of each printf FORMAT for each time from 0 to LAST_TIME.
write_log() {
    echo "$1" >log.csv
    for ((t = 0; t <= $2; t++)); do
        for format in "${@:3}"; do
            # shellcheck disable=SC2059 # the format is a parameter
            printf "$format\n" $t >>log.csv
        done
    done
}

@test "units are read from the header, from a row of units, and from options" {
    write_log 'Delta,Time (milliseconds),GPU0_POWER (mWatts)' 10 1000,%d000,120000
    assert_energy 1200 log.csv
    write_log 'Time [min];Power [µW]' 10 '%d;5000000'
    assert_energy 3000 log.csv
    write_log $'time,power\nms,mW' 10 %d000,100000
    assert_energy 1000 log.csv
    write_log $'Time,GPU Temperature [\xb0C],3VSB [V],GPU Power [W]' 10 10:00:%02d.250,61.0,3.3,150.0
    assert_energy 1500 log.csv
    write_log 'timestamp, power.draw [mW]' 10 '2026/02/10 10:00:%02d.000, 2000'
    assert_energy 20 log.csv
    write_log 'time,power (foo)' 10 %d,2
    assert_import_rejected '"power (foo)", whose unit is unknown' log.csv
    assert_energy 20000 --power-unit kW log.csv
    write_log 'time (ticks),watts' 10 %d,2
    assert_import_rejected '"time (ticks)", whose unit is unknown' log.csv
    assert_energy 1200 --time-unit min log.csv
}

@test "a column or a file that is not a power log is rejected by name" {
    for column in 'Power (%)' power_dBm energy_Wh; do
        assert_log_rejected "\"$column\" is not a power reading" "time,$column" 0,5 1,5
    done
    assert_log_rejected CodeCarbon timestamp,duration,emissions,gpu_power,energy_consumed \
        2026-02-10T10:00:36,36.0,0.0003,50.0,0.001 2026-02-10T11:00:36,72.0,0.0018,250.0,0.006
    assert_log_rejected 'a row for each job' timestamp,job_id,duration,power 0,a,5,100 9,b,5,200
    assert_log_rejected 'line 3 is a second header' time,power_w 0,5 time,power_mw 1,5000
    assert_log_rejected 'line break within quotes' time,power 's,"m' 'W"' 0,5 1,5
    assert_log_rejected 'the time 0 in every row' 0,120 0,130 0,120
}

@test "options name the columns that cannot be detected" {
    write_log Zeit,Spannung,Leistung 10 %d,230,50
    assert_import_rejected "--time-column and --power-column" log.csv
    assert_energy 500 --time-column Zeit --power-column leistung --power-unit W log.csv
    assert_import_rejected "has no column volts" --time-column Zeit --power-column 3 --power-unit W --id-column volts log.csv
    write_log '' 10 %d,0,230,50 %d,1,230,70
    assert_import_rejected "4 columns and no header" log.csv
    assert_energy 1200 --time-column 1 --id-column 2 --power-column 4 log.csv
    write_log '' 4 '2026/02/10 10:00:%02d.000, 300.00 W, 120.00 W'
    assert_import_rejected "both column 2 and column 3" log.csv
    assert_energy 480 --power-column 3 log.csv
    sed -i '4s/120/140/' log.csv # the column that varies is the draw
    assert_energy 500 log.csv
}

@test "a column of unknown name whose values rotate is not ignored" {
    write_log time,rig,watts 10 %d.1,left,100 %d.6,right,200
    assert_import_rejected "--id-column 2" log.csv
    assert_energy 3000 --id-column rig log.csv
    write_log time,rig,watts 10 %d.1,1,100 %d.6,2,200
    assert_import_rejected "--id-column 2" log.csv
    write_log 'time;rig;watts' 10 '%d,1;1;0,2' '%d,6;2;0,9' # the powers differ only after the comma
    assert_import_rejected "--id-column 2" log.csv
    write_log time,half,watts 10 %d.0,0,100 %d.5,1,100
    assert_energy 1050 log.csv
}

@test "an id column splits the rows into sources" {
    write_log timestamp,gpu_index,temperature_C,power_W 10 2026-02-10T10:00:%02d.250Z,{0\,55\,100,1\,55\,300}
    assert_energy 4000 log.csv
    assert_energy 3000 --source "gpu_index 1" log.csv
    { head -n 1 log.csv && sed 1d log.csv | sort -s -t, -k2,2; } >grouped.csv
    assert_energy 4000 grouped.csv
    write_log time,host,gpu,watts 10 %d.1,a,0,10 %d.2,a,1,20 %d.3,b,0,30 %d.4,b,1,40
    assert_energy 1000 log.csv
    write_log time,sensor,watts 10 %d,psu1,100 %d,psu2,200 %d,total,310
    assert_energy 3100 log.csv
    printf '%s\n' index,time,watts 0,0,100 1,1,100 2,2,100 >numbered.csv
    assert_energy 200 numbered.csv
}

@test "rows that may be from several sources are rejected until --id-column decides" {
    write_log time,which,watts 10 %d,a,100 %d,b,101
    assert_import_rejected "--id-column 2" log.csv
    assert_energy 2010 --id-column which log.csv
    write_log time,watts 10 %d.25,100 %d.251,101
    assert_import_rejected "2 rows in each sampling period" log.csv
    write_log time,gpu,watts 10 %d.0,99,100 %d.25,99,100 %d.5,100,100 %d.75,100,100
    assert_import_rejected 'the column "gpu"' log.csv
    assert_energy 1075 --id-column none log.csv
}

@test "power columns add up, a total counts alone, and a possible overlap is rejected" {
    write_log time,node1_watts,node2_watts,cpu_temp 10 %d,400,500,60
    assert_energy 9000 log.csv
    write_log time,node1_watts,node2_watts,total_watts 10 %d,400,500,910
    assert_energy 9100 log.csv
    write_log time,cpu_power,gpu_power,power_limit,power_source 10 %d,40,250,700,AC
    assert_energy 2900 log.csv
    write_log time,power_avg_w,power_w,power_mw 10 %d,90,100,100000
    assert_energy 1000 log.csv
    write_log time,package_w,core_w 10 %d,100,60
    assert_import_rejected '"package_w" and "core_w"' log.csv
    assert_energy 1000 --source package_w log.csv
    write_log time,cpu_w,gpu_w,pkg_w 10 %d,50,100,60
    assert_import_rejected '"cpu_w" and "pkg_w"' log.csv
}

@test "nvidia-smi's GPUs are separated without an index, despite a late or dropped row" {
    write_log 'timestamp, power.draw [W]' 10 '2026/02/10 10:00:%02d.'{'000, 100.00 W','005, 300.00 W'}
    for edit in s/05.005/05.305/ s/05.005/05.805/ /05.000/d /05.005/d /00.000/d /10.005/d; do
        sed $edit log.csv >edited.csv
        assert_energy 4000 edited.csv
        assert_equal "$(query_db "select distinct source, power_w from power_samples")" $'GPU 0|100.0\nGPU 1|300.0'
    done
    write_log 'name, power.draw [W]' 10 '%.0sA40, 250.00 W' '%.0sL4, 50.00 W'
    assert_energy 3000 --period 1 log.csv
    write_log '' 10 '%.0spower.draw [W]' '%.0s70.00 W' '%.0s71.00 W'
    assert_energy 1410 --period 1 log.csv
    write_log 'timestamp, temperature.gpu, power.draw [W]' 10 '2026/02/10 10:00:%02d.'{'000, 48, 75.00 W','500, 36, 74.00 W'}
    assert_import_rejected "add index to --query-gpu" log.csv
    write_log 'timestamp, power.draw [W]' 59 '2026/02/10 10:00:%02d.'{'000, 310','250, 300','500, 316','750, 303'}
    assert_import_rejected "add index to --query-gpu" log.csv
    assert_energy 18358 --id-column none log.csv
}

@test "a meter that dies or reads 0 W never lowers the total" {
    for value in N/A 0; do
        { echo time,watts && seq -f %g,100 0 10 && seq -f "%g,$value" 11 100; } >log.csv
        assert_energy NULL log.csv
        assert_output_contains "silent for 90 of its 100 s"
        write_log time,watts 100 %d,100
        sed -i "50,53s|,100|,$value|" log.csv
        assert_energy 10000 log.csv
        assert_output_contains "4 of 100 s; its power is interpolated"
        write_log time,gpu0_w,gpu1_w 10 "%d,100,$value"
        assert_energy NULL log.csv
        assert_energy 1000 --source gpu0_w log.csv
    done
    write_log 'timestamp, index, power.draw [W]' 59 '2026/02/10 10:00:%02d.000, '{0,1}', 100.00 W'
    sed -i '60,${/, 1,/d}' log.csv
    assert_energy NULL log.csv
    printf '%s\n' time,watts 0,0 1,0 2,0 3,10 >rail.csv
    assert_energy 5 --scope rail rail.csv
}

@test "a stall of a few seconds in a long log is interpolated and reported" {
    { echo time,watts && seq -f %g,200 0 0.1 30 && seq -f %g,100 34 0.1 60; } >log.csv
    assert_energy 9200 log.csv
    assert_output_contains "3.9 of 60 s; its power is interpolated"
    sed -n '1p; 280,330p' log.csv >short.csv
    assert_energy NULL short.csv
}

@test "an implausible reading counts as missing" {
    write_log 'timestamp, power.draw [W], power.limit [W]' 10 '2026/02/10 10:00:%02d.000, 20.00 W, 80.00 W'
    sed -i '6s/20.00/600.00/' log.csv
    assert_energy 200 log.csv
    assert_output_contains "implausibly high"
    write_log time,watts 10 %d,100
    sed -i '6s/100/65535/' log.csv
    assert_energy 1000 log.csv
}

@test "perf's summary is not a second run, and its JSON, grouped digits and 0 J are read" {
    title=" Performance counter stats for 'system wide':"
    printf '%s Joules power/energy-pkg/\n' {1,2}'.000000000 50.00' >intervals.txt
    printf '%s\n' "$title" '100.00 Joules power/energy-pkg/' '2.0 seconds time elapsed' >total.txt
    cat intervals.txt total.txt >summary.txt
    assert_energy 100 summary.txt
    sed s/100.00/130.00/ summary.txt >two-runs.txt
    assert_energy 230 two-runs.txt
    sed 's/100.00/1 250,50/; s/2.0 /2,0 /' total.txt >grouped.txt
    assert_energy 1250.5 grouped.txt
    sed s/100.00/0.00/ total.txt >zero.txt
    assert_energy NULL zero.txt
    printf '{"interval" : %s, "socket" : "S0", "counter-value" : "25.000000", "unit" : "Joules", "event" : "power/energy-pkg/"}\n' 1.0 2.0 >perf.json
    assert_energy 50 perf.json
    printf '%s Joules power/energy-pkg/\n' 'S0 1 50.00' 'S1 1 <not counted>' >socket.txt
    assert_energy NULL socket.txt
}

@test "DCGM's numeric field ids are read, and every profiling field means counters on" {
    write_log '#Entity 150 155 203' 10 '%.0sGPU 0 47 90.000 60'
    assert_energy 900 --period 1 log.csv
    assert_equal "$(query_db "select distinct counter from counter_samples order by 1")" $'GPUTL\nTMPTR'
    for field in THMMA INTAC NVDEC3 NVL12T 1014 1085; do
        write_log "#Entity POWER $field" 2 '%.0sGPU 0 120.000 0.500'
        assert_energy NULL --period 1 log.csv
        assert_equal "$(query_db "select counters_on from log_sources")" 1
    done
}

@test "a dcgm model predicts from a DCGM log's activities" {
    echo device,group,workload,core_mhz,mem_mhz,time_s,power_w,sm_active,dram_active >table.csv
    for sm in 0 2 5 9; do
        for dram in 0 3 8; do
            echo "Fake GPU,micro,w$sm-$dram,1000,2000,0.5,$((50 + 20 * sm + 10 * dram)).0,0.$sm,0.$dram"
        done
    done >>table.csv
    kernwatt import --db model.db table.csv
    kernwatt train --db model.db --method nnls -o model.json
    write_log '#Entity SMACT 1005 SMCLK MMCLK' 20 '%.0sGPU 0 0.500 0.300 1000 2000' '%.0sGPU 1 0.000 0.000 1000 2000'
    sed -i '6s/0.500/N\/A/' log.csv
    kernwatt import --period 0.5 --device "Fake GPU" log.csv
    kernwatt predict --model model.json
    assert_equal "$(query_db "select gpu, round(power_w), time_s from latest_predictions")" $'GPU 0|180.0|10.0\nGPU 1|50.0|10.0'
    assert_near "$(query_db "select predicted_energy_j from runs")" 2300 0.5
    kernwatt import --period 1 --source "GPU 0" log.csv
    kernwatt predict --model model.json
    assert_near "$(query_db "select predicted_energy_j from runs")" 3600 0.5
    sed '20,$s/0.500/N\/A/' log.csv >interrupted.csv
    kernwatt import --period 1 --device "Fake GPU" interrupted.csv
    kernwatt predict --model model.json
    assert_equal "$(query_db "select quote(predicted_energy_j) from runs where run = 2")" NULL
}

@test "invalid options are usage errors" {
    for options in "--as word" "--scope rack" "--period 0" "--time-zone Mars/Olympus" "--dates ymd" \
        "--power-unit Wh" "--time-unit W" "--offset 3" "--attach 1 --offset soon" --device=; do
        # shellcheck disable=SC2086 # options holds several arguments
        run -2 kernwatt import $options "$FORMATS/watts.csv"
    done
    [ ! -e kernwatt.db ]
}
