#!/usr/bin/env bats
# Meters other than NVML: RAPL, hwmon, Jetson rails and commands.
load common
load meters

setup() {
    use_fake_sysfs
    export CUDA_VISIBLE_DEVICES=''
}

query_meter_power() {
    query_db "select energy_j / time_s from log_sources join runs using (run) where source = '$1'"
}

@test "RAPL: packages add up across wrap-around, and cores and memory are not added to them" {
    create_rapl_zone 0 package-0 40 50000000
    create_rapl_zone 1 package-1 60
    create_rapl_zone 0:0 core 30
    create_rapl_zone 1:0 dram 7
    write_attributes class/powercap/intel-rapl-mmio:0 name=package-0 energy_uj=5
    run -3 kernwatt record -- sh -c 'sleep 3; exit 3'
    assert_output_contains "only the host" "dram-1 (rail)"
    assert_equal "$(query_db "select count(*), scope, complete from runs; select group_concat(source) from (select * from log_sources order by source)")" \
        $'1|package|1\ndram-1,package-0,package-1'
    assert_near "$(query_db "select measured_energy_j / time_s from runs")" 100 8
    assert_near "$(query_meter_power package-0)" 40 8
    assert_near "$(query_meter_power dram-1)" 7 8
    assert_near "$(query_db "select sum(power_w * time_s) from power_samples where scope = 'package'")" \
        "$(query_db "select measured_energy_j from runs")" 8
    assert_equal "$(ls -d kernwatt*)" kernwatt.db
}

@test "a counter that is reset, stalls or hangs gives no energy, and does not affect other meters" {
    create_rapl_zone 0 package-0 40 262143328850 reset
    write_attributes class/hwmon/hwmon0 name=power_meter power1_input=200000000
    write_attributes class/hwmon/hwmon1 name=stuck energy1_input=12345
    write_attributes class/hwmon/hwmon2 name=hung
    mkfifo sys/class/hwmon/hwmon2/power1_input
    write_attributes class/hwmon/hwmon3 name=junk power1_input=soon power2_input=0
    run -0 kernwatt record -- sh -c 'sleep 0.7; touch reset; sleep 0.7'
    assert_output_contains "package-0 was reset" "no package energy"
    assert_equal "$(query_scope_power)" "machine|200.0"
    assert_equal "$(query_db "select count(*), count(energy_j) from log_sources; select scope, complete from runs")" $'6|1\nmachine|1'
}

@test "an unreadable RAPL zone is reported with a hint, and the other packages give no total" {
    as_user=()
    [ "$(id -u)" != 0 ] || as_user=(setpriv '--bounding-set=-dac_override,-dac_read_search')
    "${as_user[@]}" true || skip "root cannot drop its capabilities here"
    create_rapl_zone 0 package-0 40
    write_attributes class/powercap/intel-rapl:1 name=package-1 energy_uj=1
    chmod 0 sys/class/powercap/intel-rapl:1/energy_uj
    run -1 "${as_user[@]}" kernwatt record --meter package -- touch ran
    assert_output_contains "package-1 cannot be read" "chmod a+r"
    run -1 "${as_user[@]}" kernwatt record -- touch ran
    assert_output_contains GPU
    [ ! -e ran ]
}

@test "hwmon: ACPI's meter is the machine's, unless it is a socket's or has a long averaging interval" {
    write_attributes class/hwmon/hwmon0/device name=power_meter power1_average=310000000 power1_average_interval=1000
    write_attributes class/hwmon/hwmon1/device name=power_meter power1_average=90000000 "power1_oem_info=Grace Power Socket 0"
    write_attributes class/hwmon/hwmon2 name=amdgpu power1_average=50000000 power1_input=45000000 power1_label=PPT
    write_attributes class/hwmon/hwmon3 name=nct6775 curr1_input=100 in1_input=100 temp1_input=40000
    kernwatt record -- sleep 1.6
    assert_equal "$(query_source_power)" "PPT|board|45.0 power_meter-power1|machine|310.0 power_meter-power1-2|rail|90.0"
    assert_equal "$(query_scope_power)" "machine|310.0"
    kernwatt record --meter PPT -- sleep 0.8
    assert_equal "$(query_scope_power) $(query_source_power)" "board|45.0 PPT|board|45.0"
    write_attributes class/hwmon/hwmon0/device power1_average_interval=300000
    run -1 kernwatt record -- true
    run -1 kernwatt record --meter machine -- true
    assert_output_contains "no meter for machine" "PPT (board)" --meter-command
    run -1 kernwatt record --meter PPT,power_meter-power1 -- true
    assert_output_contains "one scope"
}

@test "Jetson: the rails of each generation" {
    write_attributes class/hwmon/hwmon1 name=ina3221 in1_label=VDD_IN in1_input=5000 curr1_input=2400 \
        in2_label=VDD_CPU_GPU_CV in2_input=5000 curr2_input=1000 in3_label=NC in3_input=0 curr3_input=0 \
        in4_input=77 curr4_input=3400
    kernwatt record -- sleep 0.8
    assert_equal "$(query_scope_power) $(query_source_power)" "machine|12.0 rail|5.0 VDD_CPU_GPU_CV|rail|5.0 VDD_IN|machine|12.0"
    assert_equal "$(query_db "select scope from runs")" machine

    rm -r sys
    write_attributes bus/i2c/drivers/ina3221x/1-0040/iio:device0 rail_name_0=GPU in_power0_input=9500 \
        rail_name_1=CPU in_power1_input=1500
    kernwatt record -- sleep 0.8
    assert_equal "$(query_scope_power) $(query_source_power)" "rail|9.5 CPU|rail|1.5 GPU|rail|9.5"
    kernwatt record --meter GPU,CPU -- sleep 0.8
    assert_equal "$(query_scope_power)" "rail|11.0"

    rm -r sys
    write_attributes bus/i2c/drivers/ina230/1-0041 name=ina230 rail_name=VDD_GPU power1_input=3200000
    mkdir -p sys/class/hwmon/hwmon0
    ln -s ../../../bus/i2c/drivers/ina230/1-0041 sys/class/hwmon/hwmon0/device
    kernwatt record -- sleep 0.8
    assert_equal "$(query_scope_power) $(query_source_power)" "rail|3.2 VDD_GPU|rail|3.2"
}

@test "commands: those of one scope are summed, common formats are parsed, and they are terminated" {
    write_attributes class/hwmon/hwmon0 name=power_meter power1_input=999000000
    printf '%s\n' 'printf "\n  Instantaneous power reading:   220 Watts\n  Minimum: 80 Watts\n  Period: 5 s\n"' >bmc
    kernwatt record --meter-command "echo \$\$ >pid; $(make_meter_command 100,5) # secret" --meter-command "sh bmc" \
        --meter-command "board:$(make_meter_command "mic0 Total Power: ... 0.107 kW")" \
        --meter-command "rail:$(make_meter_command 2500mW) | grep W" -- sleep 2.5
    assert_equal "$(query_scope_power)" "board|107.0 machine|320.5 rail|2.5"
    assert_equal "$(query_db "select scope from runs")" machine
    assert_equal "$(tr -d "\\0" 2>/dev/null <"/proc/$(cat pid)/cmdline")" ""
    run -1 grep secret kernwatt.db
}

@test "a command that never gives watts stops the run before it starts" {
    for case in "no-such-meter:status 127" "true:no reading" "echo 1,234:not watts" "echo -5 W:not watts" \
        "echo 12.5 Wh:not watts" "echo 0:0 W" "head -c 3000 /dev/zero | tr '\\0' 9:no reading"; do
        run -1 kernwatt record --meter-command "${case%:*}" -- touch ran
        assert_output_contains "${case##*:}"
    done
    [ ! -e ran ]
    run -1 compgen -G "kernwatt*"
}

@test "invalid lines between readings are skipped, and a meter that dies or stalls gives no energy" {
    run -0 kernwatt record --meter-command "$(make_meter_command $'50\nERR \xff')" -- sleep 0.8
    assert_output_contains "not watts"
    assert_equal "$(query_scope_power)" "machine|50.0"
    # shellcheck disable=SC2016 # the meter's shell expands it
    until_started='for _ in $(seq 3000); do [ ! -e started ] || break; echo 50; sleep 0.02; done; echo 50; sleep 0.02; echo 50; rm started'
    for case in "exit 4:status 4" "sleep 600:no machine energy" "sleep 2; $(make_meter_command 50):is silent"; do
        run -0 kernwatt record --meter-command "echo 50; sleep 0.02; $until_started; ${case%:*}" \
            -- sh -c 'sleep 1; touch started; sleep 3'
        assert_output_contains "${case##*:}"
        assert_equal "$(query_scope_power)" ""
    done
    assert_equal "$(query_db "select count(distinct run) from power_samples; select sum(complete) from runs")" $'4\n4'
}

@test "readings are in a --capture file, and in the capture directory of a killed recording" {
    kernwatt record --db first.db --capture kept.kwcap --meter-command "$(make_meter_command 75)" -- sleep 0.6
    kernwatt import kept.kwcap kept.kwcap
    assert_equal "$(query_scope_power)" "machine|75.0"
    assert_equal "$(query_db "select * from power_samples")" "$(sqlite3 first.db "select * from power_samples")"

    # shellcheck disable=SC2016 # the program's shell expands it
    run -137 kernwatt record --meter-command "$(make_meter_command 80)" -- sh -c 'sleep 3; kill -KILL $PPID'
    kernwatt import kernwatt.db-capture-*
    assert_equal "$(query_db "select complete, time_s >= 2, (select count(*) > 10 from power_samples where run = 2 and power_w = 80)
                from runs where run = 2")" "0|1|1"
}

@test "of the ranks on a host, only the first reads its meters" {
    write_attributes class/hwmon/hwmon0 name=ina226 power1_label=VDD_IN power1_input=20000000
    SLURM_LOCALID=1 kernwatt record -- sleep 0.8
    SLURM_LOCALID=0 OMPI_COMM_WORLD_LOCAL_RANK=2 kernwatt record -- sleep 0.8
    SLURM_LOCALID=0 kernwatt record -- sleep 0.8
    assert_equal "$(query_db "select count(*) from runs; select run from run_energies")" $'3\n3'
}

@test "--delay and --duration bound the energy" {
    echo 10 >watts
    kernwatt record --delay 2 --duration 1 --meter-command 'while cat watts; do sleep 0.02; done' \
        -- sh -c 'echo 30 >new; mv new watts; sleep 4.5; echo 90 >new; mv new watts; sleep 0.5'
    assert_near "$(query_db "select measured_energy_j from runs")" 30 0.1
}

@test "beside a GPU, scopes are stored separately, and only a requested meter gives a label" {
    use_fake_gpu
    write_attributes class/hwmon/hwmon0 name=power_meter power1_input=700000000
    kernwatt record --no-counters -- fake-program 1.5 k,100,1e8,0
    assert_equal "$(query_db "select scope from runs; select scope from measurements; select scope from run_energies")" \
        $'board\nboard\nboard\nmachine'
    kernwatt record --no-counters --meter machine --group mine -- fake-program 2.5 k,100,1e8,0
    assert_equal "$(query_scope_power)" "machine|700.0"
    assert_equal "$(query_db "select scope, round(power_w), workload_group, core_mhz from measurements where run = 2")" "machine|700.0|mine|1000.0"
    run -0 kernwatt record -- fake-program 0.6 k,100,1e8,0
    assert_output_contains --no-counters
    assert_equal "$(query_scope_power) $(query_db "select min(counters_on) from power_samples where run = 3 and scope = 'machine'")" " 1"
    FAKE_GPU_FAULT=no-meter kernwatt record --no-counters -- fake-program 0.8 k,100,1e8,0
    assert_equal "$(query_scope_power)" "machine|700.0"
}

@test "predict and --no-meter read no meter" {
    use_fake_gpu
    write_fake_model
    write_attributes class/hwmon/hwmon0 name=power_meter power1_input=700000000
    kernwatt predict --model fake.json -- fake-program 0.3 k,100,1e8,0
    kernwatt record --no-meter -- fake-program 0.3 k,100,1e8,0
    assert_equal "$(query_db "select count(*) from log_sources")" 0
    run -2 kernwatt predict --model fake.json --meter-command "touch ran" -- true
    run -2 kernwatt record --no-meter --meter-command "touch ran" -- true
    [ ! -e ran ]
}

@test "sweep ranks a program that uses no GPU by its packages' joules" {
    create_rapl_zone 0 package-0 50
    run -0 kernwatt sweep --param t=1,2 --host-power 500 -- sleep '{t}'
    assert_output_contains package
    assert_equal "$(query_db "select distinct energy_from, scope from sweep_runs")" "measured|package"
    assert_near "$(query_db "select sum(energy_j) / sum(time_s) from sweep_runs")" 50 10
    kernwatt sweep --param t=0.5 --meter-command "$(make_meter_command 200)" -- sleep '{t}'
    assert_equal "$(query_db "select scope, round(energy_j / time_s) from sweep_runs where sweep = 2")" "machine|200.0"
}

@test "beside idle GPUs, a sweep's joules are the packages' too" {
    use_fake_gpu
    create_rapl_zone 0 package-0 50
    kernwatt sweep --param t=2 --format json --output out -- sleep '{t}'
    assert_equal "$(jq -r '.[0].scope' out)" package
    assert_near "$(jq '.[0] | .energy_j / .time_s' out)" 50 10
}

@test "bench measures a host variant with RAPL, or with --meter" {
    [ -x "$BUILD/libexec/kernwatt/kernwatt-bench-host" ] || skip "built without the host variants"
    create_rapl_zone 0 package-0 45
    create_rapl_zone 1 package-1 45
    write_attributes class/hwmon/hwmon0 name=power_meter power1_input=250000000
    export OMP_NUM_THREADS=1
    kernwatt bench --variant host --size 4096 --window 2 --host-power 500 triad
    assert_equal "$(query_db "select energy_from, scope, energy_sd_j > 0 from benchmark_results")" "measured|package|1"
    assert_near "$(query_db "select power_w from benchmark_results")" 90 10
    kernwatt bench --variant host --size 4096 --meter machine triad
    assert_equal "$(query_db "select scope, round(power_w) from benchmark_results where run = 2")" "machine|250.0"
}

@test "RAPL: dies that mirror one counter count once, and separate dies are summed" {
    create_rapl_zone 0 package-0-die-0 60
    write_attributes class/powercap/intel-rapl:1 name=package-0-die-1
    ln -s ../intel-rapl:0/energy_uj sys/class/powercap/intel-rapl:1/energy_uj
    write_attributes class/powercap/intel-rapl:2 name=package-1-die-0 energy_uj=1000000
    write_attributes class/powercap/intel-rapl:3 name=package-1-die-1 energy_uj=1000001
    run -0 kernwatt record --meter package-0-die-0 -- sleep 1.5
    assert_near "$(query_db "select measured_energy_j / time_s from runs")" 60 8
    kernwatt record -- sleep 0.3
    assert_equal "$(query_db "select source from log_sources where run = 2 order by 1" | xargs)" \
        "package-0-die-0 package-1-die-0 package-1-die-1"
}

@test "Jetson Thor: the unlabelled INA238 is the machine's input, but only on a Jetson" {
    write_attributes class/hwmon/hwmon2 name=ina238 power1_input=30000000 in1_input=28000 curr1_input=1071
    run -1 kernwatt record -- true
    assert_output_contains "ina238-power1 (rail)"
    write_attributes class/hwmon/hwmon1 name=ina3221 in1_label=VDD_GPU in1_input=20000 curr1_input=500
    kernwatt record -- sleep 0.8
    assert_equal "$(query_scope_power) $(query_source_power)" "machine|30.0 rail|10.0 VDD_GPU|rail|10.0 VIN|machine|30.0"
    rm -r sys/class/hwmon/hwmon1
    write_attributes firmware/devicetree/base compatible=nvidia,tegra264
    kernwatt record -- sleep 0.8
    assert_equal "$(query_scope_power)" "machine|30.0"
}

@test "if the only meter is another vendor's GPU, the error names --meter" {
    write_attributes class/hwmon/hwmon1 name=xe power1_label=card power1_input=120000000
    run -1 kernwatt record --no-counters -- touch ran
    assert_output_contains "--meter with one of: card (board)"
    [ ! -e ran ]
    kernwatt record --no-counters --meter card -- sleep 0.8
    assert_equal "$(query_scope_power)" "board|120.0"
}

@test "the lines of one reading are summed, whether the command exits or keeps running" {
    kernwatt record --meter-command 'board:printf "100.00 W\n300.00 W\n"' \
        --meter-command "$(make_meter_command $'PSU 1: 250 W\nPSU 2: 350 W')" \
        --meter-command 'rail:while printf "10\n20\n"; do sleep 0.1; done' -- sleep 2.5
    assert_equal "$(query_scope_power)" "board|400.0 machine|600.0 rail|30.0"
}

@test "a command whose lines are ambiguous is rejected before the program starts" {
    run -1 kernwatt record --meter-command 'echo 100; sleep 0.4; echo 300' -- touch ran
    assert_output_contains "sources or samples"
    run -1 kernwatt record --meter-command 'printf "Input: 110 W\nOutput: 100 W\n"' -- touch ran
    assert_output_contains "several labels" grep
    [ ! -e ran ]
}

@test "a meter that drops to 0 W or stops counting does not lower the total" {
    write_attributes class/hwmon/hwmon0 name=power_meter power1_input=200000000
    printf '100\n300\n' >watts
    run -0 kernwatt record --meter-command 'board:while cat watts; do sleep 0.1; done' -- sh -c \
        'sleep 1; echo 0 >sys/class/hwmon/hwmon0/power1_input; printf "100\n0\n" >new; mv new watts; sleep 3'
    assert_output_contains "1 lines above 0 W instead of 2" "no machine energy" "no board energy"
    assert_equal "$(query_db "select distinct power_w from power_samples order by 1" | xargs)" "200.0 400.0"

    rm -r sys
    write_attributes class/powercap/intel-rapl:0 name=package-0 energy_uj=0
    # shellcheck disable=SC2016 # the program's shell expands it
    run -0 kernwatt record -- sh -c 'for i in $(seq 20); do
        echo "${i}000000" >new; mv new "$0"; sleep 0.05; [ "$i" != 10 ] || sleep 2; done' \
        sys/class/powercap/intel-rapl:0/energy_uj
    assert_output_contains "package-0 stopped counting"
    assert_equal "$(query_db "select count(*) > 5, sum(time_s > 1.9 and power_w < 1) from power_samples where run = 2")" "1|0"
}
