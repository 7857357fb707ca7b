#!/usr/bin/env bats
# Sweeps of programs: the grid, substitution, resumption, and benchmark results.
# shellcheck disable=SC2016 # the swept shells expand these
load common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    export CUDA_VISIBLE_DEVICES=''
}

# Writes ./hpl, which prints HPL's result line for the size in $1, at 50 GFLOPS per thread.
write_fake_hpl() {
    cat >hpl <<'END'
#!/bin/sh
echo "T/V                N    NB     P     Q               Time                 Gflops"
awk -v n="$1" -v t="${threads:-1}" 'BEGIN { printf "WR11C2R4 %d 128 1 %d %.4f %e\n", n, t, 2 / 3 * n ^ 3 / 50e9 / t, 50 * t }'
END
    chmod +x hpl
}

@test "each scenario runs once for each repeat, in shuffled rounds, and can be queried" {
    run -0 --separate-stderr kernwatt sweep --param a=1,2,3,10 --param b=x,y,z --repeat 3 -- echo '{a}-{b}'
    assert_equal "$(sort <<<"$output" | uniq -c | awk '{ n += $1 == 3 } END { print NR, n }')" "12 12"
    assert_equal "$(head -n 12 <<<"$output" | sort -u | wc -l)" 12
    [ "$(head -n 12 <<<"$output")" != "$(tail -n 12 <<<"$output")" ]
    # shellcheck disable=SC2154 # run sets stderr
    output=$stderr assert_output_contains "[##########..........] 19/36" "a x b" "Best: a="
    assert_equal "$(query_db "select count(*), count(distinct scenario), max(repeat), count(energy_j) from sweep_runs")" "36|12|3|0"
    assert_equal "$(query_db "select distinct command from runs join parameters a using (run) join parameters b using (run)
                where a.name = 'a' and a.number > 9 and b.value = 'y'")" "echo 10-y"
}

@test "values reach the program unchanged, in arguments, the environment and templates" {
    printf 'size {v} {other} ${v}\r\n' >input.in
    run -0 --separate-stderr kernwatt sweep --param 'v=$(touch a); b\,c {w}' --param w=1 --env 'X=<{v}|{w}>' \
        --template input.in -- sh -c 'printf "%s\n" "$1" "${v}" "$X"; cat input' - '{v}'
    value='$(touch a); b,c {w}'
    assert_equal "$output" "$value"$'\n'"$value"$'\n'"<$value|1>"$'\n'"size $value {other} \${v}"$'\r'
    [ ! -e a ]
}

@test "credentials reach the program, but not the database or the log" {
    run_sweep() {
        kernwatt sweep "${@:2}" --name "eval --password=$1" --param "hf_token=${1}a,${1}b" --param "k=${1}c" \
            --param "url=postgres://user:$1@host/db" --param "v=${1}d" --env 'API_SECRET={v}' --param n=1,2 -- \
            sh -c 'echo "$* $API_SECRET"' - --api-key '{k}' "--token=$1" '{hf_token}' '{url}' --max-new-tokens '{n}'
    }
    run_sweep hunter2 >stdout 2>stderr
    grep -qx -- "--api-key hunter2c --token=hunter2 hunter2b postgres://user:hunter2@host/db --max-new-tokens 2 hunter2d" stdout
    run -1 grep -c hunter2 kernwatt.db stderr
    assert_equal "$(query_db "select count(distinct scenario) from sweep_runs")" 4
    assert_equal "$(query_db "select distinct name || '=' || value from parameters where name != 'url' order by 1" | xargs)" \
        "hf_token=REDACTED#1 hf_token=REDACTED#2 k=REDACTED n=1 n=2 v=REDACTED"
    run -0 run_sweep rotated --resume
    assert_output_contains "4 of 4 runs are done"
}

@test "an interrupted sweep resumes, even if the program catches the signal" {
    script='trap "exit 0" INT TERM; echo {n} >>started
        if [ "$(wc -l <started)" = 3 ]; then kill -"$SIGNAL" "$(cat pid)"; for i in $(seq 600); do sleep 0.1; done; fi'
    for SIGNAL in INT TERM KILL; do
        export SIGNAL
        rm -rf kernwatt.db* started
        command=(sh -c 'echo $$ >pid; exec "$@"' - env --default-signal kernwatt sweep --param "n=1,2,3" --repeat 2 -- sh -c "$script")
        run "${command[@]}"
        assert_equal "$status $(query_db "select count(*) from sweep_runs; select complete from sweeps")" "$((128 + $(kill -l $SIGNAL))) 2"$'\n0'
        [ $SIGNAL = KILL ] || assert_equal "$(query_db "select complete from runs where run = 3")" 0
        run -0 "${command[@]}"
        assert_output_contains "2 of 6 runs are done"
        assert_equal "$(wc -l <started) $(query_db "select count(distinct scenario || repeat), count(*), max(sweep) from sweep_runs")" "7 6|6|1"
    done
}

@test "a completed sweep starts again, unless --resume retries failures or adds repeats" {
    command=(--param "n=1,2" -- sh -c 'test {n} = 1 || test -e fixed || exit 7')
    run -7 kernwatt sweep "${command[@]}"
    assert_output_contains "1 of 2 runs failed"
    assert_equal "$(kernwatt compare sweep:1 --format json | jq -c 'map(.scenario)')" '["n=1"]'
    touch fixed
    kernwatt sweep --resume --repeat 2 "${command[@]}"
    assert_equal "$(query_db "select count(*), sum(exit_status), max(sweep) from sweep_runs")" "5|7|1"
    kernwatt sweep "${command[@]}"
    assert_equal "$(query_db "select count(*) from sweep_runs where sweep = 2")" 2
    query_db "update sweep set complete = 0"
    kernwatt sweep --restart "${command[@]}"
    assert_equal "$(query_db "select count(*) from sweep_runs where sweep = 3")" 2
}

@test "an invalid sweep is rejected before anything runs" {
    values=$(seq -s, 100)
    for options in "--param n" "--param n=" "--param n=1,,2" "--param n=1,1" "--param 1n=1" "--param n=1 --param n=2" \
        "--param m=1" "--param n=1 --repeat 0" "--param n=1 --env X" "--param n=$(seq -s, 300)" \
        "--param n=$values --param a=$values --param b=$values" "--param n=1 --host-power 0" "--resume --restart" \
        "--lock-core fast" "--cap-power 0" "--host-only --lock-core 500"; do
        read -ra arguments <<<"$options"
        run -2 kernwatt sweep "${arguments[@]}" -- touch 'ran{n}'
    done
    for template in missing.in kernwatt.db.in plain; do
        [ $template = missing.in ] || echo '{n}' >$template
        run -1 kernwatt sweep --param n=1 --template $template -- touch ran
        rm -f $template
    done
    assert_equal "$(ls)" ""
    run -1 kernwatt sweep --param n=1 -- no-such-program
    assert_output_contains "no such executable"
}

@test "energy is measured with counters off, and the best scenario is named" {
    use_fake_gpu
    run -0 kernwatt sweep --param load=2e8,0 --repeat 2 -- fake-program 0.5 'k,100,{load},0'
    assert_output_contains "Best: load=0" "effect on energy"
    assert_equal "$(query_db "select distinct energy_from, scope from sweep_runs; select count(counter_source) from runs")" $'measured|board\n0'
    assert_near "$(query_db "select avg(energy_j - 100 * time_s) from sweep_runs where scenario = 'load=2e8'")" 300 15
    [ ! -e fake.log.changes ]

    write_fake_hpl
    kernwatt sweep -- sh -c './hpl 1000; fake-program 0.3 k,100,1e8,0'
    assert_equal "$(query_db "select abs(gflops_per_w * measured_energy_j / r.time_s - 50) < 0.01, energy_from from benchmark_results join runs r using (run)")" "1|prorated"
}

@test "with no meter, energy is predicted and marked as predicted, or else is NULL" {
    use_fake_gpu
    export FAKE_GPU_FAULT=no-meter
    run -0 kernwatt sweep --param load=1e8 -- fake-program 0.3 'k,100,{load},0'
    assert_output_contains "cannot be predicted" "no model for Fake GPU"
    write_fake_model
    kernwatt sweep --model fake.json --param load=1e8 -- fake-program 0.3 'k,100,{load},0'
    assert_equal "$(query_db "select sweep, energy_from from sweep_runs")" $'1|\n2|predicted'
    assert_near "$(query_db "select energy_j - 100 * time_s from sweep_runs where sweep = 2")" 90 5
    assert_near "$(kernwatt compare sweep:2 --format json | jq '.[0].energy_j')" "$(query_db "select max(energy_j) from sweep_runs")" 0.001
}

@test "a program that uses no GPU is charged --host-power, and not an idle GPU's power" {
    use_fake_gpu
    kernwatt sweep --device "Xeon Phi 7120" --host-power 200 --param s=0.05 -- sleep '{s}'
    assert_equal "$(query_db "select device, round(energy_j / time_s), energy_from, scope from sweep_runs")" "Xeon Phi 7120|200.0|stated|host"
    write_fake_hpl
    run -0 kernwatt sweep --param n=1,2 -- sh -c './hpl 1000; sleep 0.2'
    assert_output_contains "energy is not known"
    assert_equal "$(query_db "select count(measured_energy_j), count(s.energy_j), count(b.energy_j) from runs
                join sweep_runs s using (run) join benchmark_results b using (run)")" "2|0|0"
}

@test "kernwatt as the program records itself, and its runs join the sweep" {
    kernwatt sweep --db other.db --param n=1,2 -- kernwatt record --no-meter --no-counters -- echo '{n}'
    assert_equal "$(sqlite3 other.db "select scenario, command from sweep_runs join runs using (run) order by 1")" $'n=1|echo 1\nn=2|echo 2'
    twice='for i in 1 2; do kernwatt record --db "$0" --no-meter --no-counters -- true; done'
    kernwatt sweep --records-itself --param n=1,2 -- sh -c "$twice" kernwatt.db
    assert_equal "$(query_db "select count(*), (select count(*) from runs) from sweep_runs")" "4|4"
    run -1 kernwatt sweep --records-itself --param n=1,2 -- sh -c "$twice" other.db
    assert_output_contains "stored no run in kernwatt.db"
}

@test "GFLOPS are read from standard output, and give scaling and GFLOPS per watt" {
    write_fake_hpl
    run -0 kernwatt sweep --host-power 100 --param size=10000,12600 --param threads=1,2 -- ./hpl '{size}'
    assert_output_contains WR11C2R4 "Best for HPL of size 12600: size=12600 threads=2"
    assert_equal "$(query_db "select size, gflops, round(gflops_per_w, 2), energy_from from benchmark_results where gflops > 50 order by 1")" \
        $'10000|100.0|1.0|stated\n12600|100.0|1.0|stated'
    kernwatt compare sweep:1 --scaling weak --format json >rows
    assert_equal "$(jq -c 'map(.scenario)' rows)" '["size=10000 threads=1","size=12600 threads=2"]'
    assert_near "$(jq '.[1].efficiency' rows)" 1 0.1
}

@test "a results file counts once, whether it is appended to, rewritten or new" {
    write_fake_hpl
    for case in '>>added:added' '>same:same' '>new-$$.txt:new-*.txt'; do
        rm -f kernwatt.db
        kernwatt sweep --param n=1000,2000 --repeat 2 --results "${case#*:}" -- sh -c "./hpl {n} ${case%:*}"
        assert_equal "$(query_db "select count(*), sum(size = number) from benchmark_results join parameters using (run)")" "4|4"
    done
    run -0 kernwatt sweep --results added -- true
    assert_output_contains "wrote no results"
}

@test "the real output of each benchmark is read" {
    [ -d "$SHARED/formats/benchmarks" ] || skip "no ../shared"
    kernwatt sweep --param f=hpcg-3.1-quickpath.txt,hpl-haswell-hpl-run.txt,intel-linpack-many-sizes.txt,npb-3.4-mpi-five-benchmarks.log,shoc-stencil2d-log.txt \
        -- cat "$SHARED/formats/benchmarks/{f}" >/dev/null
    assert_equal "$(query_db "select count(distinct run) from benchmark_results where throughput > 0")" 5
}

@test "processes go through mpirun, and hpcc's HPL results are read" {
    use_unpacked_packages
    example=/usr/share/doc/hpcc/examples/_hpccinf.txt
    [ ! -e "$PACKAGES$example" ] || example=$PACKAGES$example
    command -v mpirun >/dev/null && command -v hpcc >/dev/null && [ -e "$example" ] || skip "no Open MPI or hpcc"
    sed -E 's/^[0-9]+( +Ns)/{size}\1/; s/^[0-9]+( +Ps)/1\1/; s/^[0-9]+( +Qs)/{np}\1/' \
        "$example" >hpccinf.txt.in
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OPENBLAS_NUM_THREADS=1 \
        kernwatt sweep --param size=400 --param np=1,2 --template hpccinf.txt.in --results hpccoutf.txt -- \
        mpirun --oversubscribe --mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1 -np '{np}' hpcc
    assert_equal "$(query_db "select value, size, gflops > 0, passed, variant like '% 1x' || value from benchmark_results
                join parameters using (run) where name = 'np' order by 1")" $'1|400|1|1|1\n2|400|1|1|1'
    assert_equal "$(kernwatt compare sweep:1 --scaling strong --format json | jq -c 'map([.workers, .efficiency > 0])')" '[[1,true],[2,true]]'
}

@test "a sweep of kernwatt bench compares its results" {
    [ -x "$BUILD/libexec/kernwatt/kernwatt-bench-host" ] || skip "built without the host's benchmarks"
    run -0 kernwatt sweep --host-power 100 --param size=64,128 --param threads=1,2 --env 'OMP_NUM_THREADS={threads}' -- \
        kernwatt bench --variant host --window 0.05 --size '{size}' gemm
    assert_output_contains "Best for gemm of size 64" "Best for gemm of size 128"
    assert_equal "$(query_db "select count(*), sum(size = number) from benchmark_results join parameters using (run) where name = 'size'")" "4|4"
    assert_equal "$(kernwatt compare sweep:1 --format json | jq -c 'map([.energy_from, .gflops_per_w > 0]) | unique')" '[["stated",true]]'
}

@test "an external meter's log gives a swept run its energy" {
    kernwatt sweep --device "Tesla K80" --param s=0.5 -- sleep '{s}'
    query_db "with recursive n(i) as (select -20 union all select i + 1 from n limit 200)
       select 'timestamp,watts' union all
       select strftime('%Y-%m-%dT%H:%M:%fZ', started_at, (i / 10.0) || ' seconds') || ',250' from n, runs" >wall.csv
    kernwatt import --attach 1 --scope machine --offset 0 wall.csv
    assert_equal "$(query_db "select round(energy_j / time_s), energy_from, scope from sweep_runs")" "250.0|measured|machine"
    assert_equal "$(kernwatt compare sweep:1 --format json | jq -c 'map([(.energy_j / .time_s | round), .scope])')" '[[250,"machine"]]'
}
