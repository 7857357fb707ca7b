#!/usr/bin/env bats
# monitor, and the jobs view, on the fake GPU.
load common
load coarse

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    use_fake_gpu
    export FAKE_GPU_NVML=gpm,utilisation
}

teardown() {
    [ ! -e kernwatt.db-monitor-7 ] || kernwatt monitor --job 7 --stop
}

@test "each GPU has live watts and cumulative joules, idle included, and nothing is counted" {
    kernwatt monitor --interval 0.25 --duration 1.1 --format json >out.json
    assert_sql_true "$(jq length out.json) >= 4"
    assert_near "$(jq '.[-2].energy_j' out.json)" 110 2
    assert_near "$(jq '.[-1].energy_j' out.json)" 165 2
    assert_near "$(jq '[.[].power_w | numbers] | sort[length / 4 | floor]' out.json)" 100 15
    assert_equal "$(jq -c '.[-1] | [.energy_from, .scope, .counter_source, .predicted_w]' out.json)" '["measured","board","gpm",null]'
    assert_equal "$(ls)" $'fake.log\nout.json'
}

@test "with no meter the model predicts, from GPM or else utilisation" {
    export CUDA_VISIBLE_DEVICES=0
    write_coarse_model gpm
    write_coarse_model utilisation
    write_fake_model
    fake-program 30 k,1000,0,1e9 3>&- &
    wait_until 60 test -s fake.log
    sleep 0.3
    FAKE_GPU_FAULT=no-meter kernwatt monitor --db gpm.db --duration 1 --format json >1.json
    export FAKE_GPU_FAULT=meter-forbidden
    FAKE_GPU_NVML=utilisation kernwatt monitor --no-meter --model utilisation.json --duration 1 --format json >2.json
    kernwatt monitor --counters pm-sampling --model fake.json --duration 1 --format json >3.json
    kill $!
    assert_equal "$(jq -r '.[-1] | .energy_from + " " + .counter_source' [123].json)" $'predicted gpm\npredicted utilisation\npredicted pm-sampling'
    for file in [123].json; do assert_near "$(jq '.[-1] | .energy_j / .covered_s' "$file")" 200 5; done
    run -1 kernwatt monitor --no-meter
    assert_output_contains "no model for Fake GPU with gpm"
}

@test "the Prometheus file passes promtool, is replaced atomically, and no port is opened" {
    use_unpacked_packages
    command -v promtool || skip "promtool is not installed"
    kernwatt monitor --interval 0.25 --prometheus gpu.prom --job $'a"b\\c\nd' >out 3>&- &
    wait_until 60 grep -qs '^kernwatt_gpu_power_watts' gpu.prom
    ln gpu.prom hard_link
    cp hard_link copy
    wait_until 60 test ! gpu.prom -ef hard_link
    assert_equal "$(find /proc/$!/fd -lname 'socket:*' -not -name '[012]')" ""
    kill -TERM $!
    wait $!
    cmp hard_link copy
    promtool check metrics <hard_link
    promtool check metrics <gpu.prom
    grep -F 'batch_job="a\"b\\c\nd"' gpu.prom
    assert_equal "$(grep -c '^kernwatt_gpu_energy_joules_total{' gpu.prom) $(grep -c '^kernwatt_gpu_power' gpu.prom)" "2 0"
    assert_equal "$(query_db "select complete from runs") $(ls kernwatt.db*)" "1 kernwatt.db"
}

@test "a job is accounted from --detach to --stop, and a recording inside it does not count twice" {
    kernwatt monitor --job 7 --detach 3>&-
    run -1 kernwatt monitor --job 7 --detach
    assert_output_contains "already has a monitor"
    SLURM_JOB_ID=7 kernwatt record --no-counters -- fake-program 1 k,100,1e8,0
    kernwatt monitor --job 7 --stop
    assert_equal "$(query_db "select job, hosts, gpus, energy_from, scope from jobs; select count(*) from job_runs")" $'7|1|2|measured|board\n2'
    assert_near "$(query_db "select energy_j - 250 * time_s from jobs")" 300 3
    assert_near "$(query_db "select covered_share from jobs")" 1 0.1
    assert_near "$(query_db "select measured_energy_j from runs where run = 1")" "$(query_db "select energy_j from jobs")" 0.001
    run -1 kernwatt monitor --job 7 --stop
    assert_output_contains "has no monitor"
}

@test "a killed monitor leaves its energy, and the fraction of the job that it covers" {
    kernwatt monitor --job 7 --interval 0.25 >out 3>&- &
    wait_until 60 awk 'END { exit NR < 7 }' out
    kill -KILL $!
    sleep 2
    kernwatt monitor --job 7 --stop
    assert_sql_true "$(query_db "select covered_share > 0 and time_s * (1 - covered_share) >= 2 from jobs")"
    assert_near "$(query_db "select energy_j / covered_share / time_s from jobs")" 250 5
    assert_equal "$(query_db "select complete, quote(measured_energy_j) from runs")" "0|NULL"
}

@test "the view jobs sums over hosts, and separates clusters and scopes" {
    kernwatt monitor --job 0 --duration 0.3
    query_db "insert into run (id, identity, origin, name, host, started_ns, time_s, complete) values
         (11, 'a', 'capture', 'a', 'n1', 0, 10, 1), (12, 'b', 'capture', 'b', 'n2', 0, 5, 1),
         (13, 'c', 'capture', 'c', 'n1', 5e9, 15, 1), (14, 'd', 'capture', 'd', 'n1', 0, 1, 1);
       insert into card (run, gpu, scope, measured_energy_j) values (11, 'A', 'board', 1000),
         (12, 'B', 'board', 70), (13, 'A', 'board', 300), (14, 'A', 'board', 5), (14, 'B', 'rail', 5);
       insert into job_run (run, cluster, job, rank) values (11, 'x', '1', 0), (12, 'x', '1', 1),
         (13, 'x', '1', 0), (14, 'y', '1', 0);
       insert into attachment (run, scope, energy_j) values (11, 'package', 100), (13, 'package', 150)"
    assert_equal "$(query_db "select host, scope, energy_j from job_energies where gpu is null")" "n1|package|200.0"
    assert_equal "$(query_db "select cluster, time_s, hosts, ranks, gpus, energy_j, covered_share from jobs where job = '1'")" \
        $'x|20.0|2|2|2|1270.0|0.625\ny|1.0|1|1|2||1.0'
}

@test "monitor rejects invalid options and reports failures with their cause" {
    for options in "--interval 0" "--duration -1" --detach --stop "--job 1 --stop --detach" "--counters x"; do
        read -ra arguments <<<"$options"
        run -2 kernwatt monitor "${arguments[@]}"
    done
    run -1 kernwatt monitor --prometheus missing/gpu.prom
    assert_output_contains "cannot write"
    CUDA_VISIBLE_DEVICES='' run -1 kernwatt monitor --job 7 --detach
    assert_output_contains "no GPU"
    FAKE_GPU_FAULT=sampler-crashes run -1 kernwatt monitor --counters pm-sampling --job 8
    assert_output_contains "sampler ended"
    assert_equal "$(query_db "select complete from runs") $(ls kernwatt.db*)" "0 kernwatt.db"
}

@test "an energy counter that resets and then recovers adds no energy" {
    FAKE_GPU_FAULT=meter-resets FAKE_GPU_WHILE=fault_active kernwatt monitor --interval 0.25 --format json >rows.json 3>&- &
    for step in "touch fault_active" "rm fault_active" "kill $!"; do
        sleep 1
        $step
    done
    wait $!
    assert_near "$(jq '.[-2] | .energy_j / .covered_s' rows.json)" 100 5
}
