#!/usr/bin/env bats
# Output files are replaced atomically and never overwrite an input, and failures leave no files.
# shellcheck disable=SC2030,SC2031,SC2094 # tests set their own environment, and alias files on purpose
load common

INFINITE_QUERY="with recursive n (i) as (select 1 union all select i + 1 from n) select i from n"

import_table() {
    print_fake_table >table.csv
    kernwatt import table.csv
}

# usage: assert_input_protected FILE ARGUMENT...
assert_input_protected() {
    local checksum
    checksum=$(cksum <"$1")
    run -1 kernwatt "${@:2}"
    assert_output_contains "would overwrite"
    assert_equal "$(cksum <"$1")" "$checksum"
}

# usage: has_written PID
has_written() {
    awk '$1 == "wchar:" { exit $2 < 100000 }' "/proc/$1/io"
}

@test "an output file cannot be an operand or the value of a file option" {
    import_table
    write_fake_model
    echo "select 1" >query.sql
    echo '{n}' >input.in
    echo result >result.txt
    assert_input_protected table.csv import --output table.csv table.csv
    assert_input_protected query.sql sql --file query.sql --output ./query.sql
    assert_input_protected query.sql sql --output query.sql <query.sql
    assert_input_protected fake.json predict --model fake.json --output fake.json
    assert_input_protected fake.json export --model fake.json -o fake.json
    assert_input_protected fake.json train --from fake.json -o fake.json
    assert_input_protected input.in sweep --param n=1 --template input.in --output input.in -- true
    assert_input_protected result.txt sweep --results 'res*.txt' --output result.txt -- true
    assert_input_protected table.csv record --capture table.csv -- cat table.csv
    assert_input_protected query.sql record --output query.sql -- echo --script=query.sql
}

@test "an input is also protected through symbolic and hard links" {
    print_fake_table >table.csv
    ln -s table.csv symbolic
    ln table.csv hard
    ln -s . directory
    for path in symbolic hard directory/table.csv; do
        assert_input_protected table.csv import --output $path table.csv
        assert_input_protected table.csv import --output table.csv $path
    done
}

@test "an output file cannot be a database that does not exist yet, or another output" {
    print_fake_table >table.csv
    ln -s . directory
    ln -s kernwatt.db dangling
    for path in directory/kernwatt.db dangling kernwatt.db-journal; do
        run -1 kernwatt import --output $path table.csv
        assert_output_contains "is a database"
    done
    kernwatt import table.csv
    run -1 kernwatt train -o model.json --output ./model.json
    assert_output_contains "would overwrite"
    kernwatt train -o /dev/null --output /dev/null
}

@test "--output keeps the old contents on failure, and the mode and symbolic link on success" {
    import_table
    echo old >results
    chmod 600 results
    ln -s results link
    run -1 kernwatt sql --output link "select nothing"
    (trap '' XFSZ && ulimit -f 1 && run -1 kernwatt sql --format csv --output link "$INFINITE_QUERY")
    assert_equal "$(cat results)" old
    kernwatt sql --format csv --output link "select 1 as n"
    assert_equal "$(cat results) $(stat -c %a results) $(readlink link)" $'n\n1 600 results'
    assert_equal "$(find . -mindepth 1 | sort | xargs)" "./kernwatt.db ./link ./results ./table.csv"
}

@test "--output /dev/stdout appends to a redirected standard output" {
    import_table
    {
        echo first
        kernwatt sql --format csv --output /dev/stdout "select 1 as n"
        echo last
    } >results
    assert_equal "$(xargs <results)" "first n 1 last"
}

@test "a signal during the write leaves the old file and no temporary file" {
    import_table
    mkdir output
    echo old >output/results
    for signal in INT TERM KILL; do
        env --default-signal kernwatt sql --format csv --output output/results "$INFINITE_QUERY" 3>&- &
        wait_until 60 has_written $! || { kill -KILL $! && false; }
        kill -$signal $!
        wait $! && false
        assert_equal "$(ls -A output) $(cat output/results)" "results old"
    done
}

@test "a failed recording removes the database only if it created it" {
    export CUDA_VISIBLE_DEVICES=''
    for command in record predict validate; do
        run -1 kernwatt $command -- true
        SLURM_JOB_ID=1 SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_NTASKS=2 run -1 kernwatt $command -- true
        assert_equal "$(ls -A)" ""
    done
    run -3 kernwatt record --no-meter --no-counters -- sh -c 'exit 3'
    query_db "delete from card; delete from note; delete from run"
    run -1 kernwatt record -- true
    [ -s kernwatt.db ]
}

@test "a failed recording keeps a new database that another recorder is using" {
    export CUDA_VISIBLE_DEVICES=''
    # The first recorder fails when its program exits before --delay.
    kernwatt record --no-meter --no-counters --delay 600 -- \
        timeout 60 sh -c 'touch first; until [ -e second ]; do sleep 0.02; done' 3>&- &
    wait_until 60 test -e first
    kernwatt record --no-meter --no-counters -- \
        timeout 60 sh -c "touch second; tail --pid=$! -s 0.02 -f /dev/null"
    assert_equal "$(query_db "select count(*) from runs")" 1
}

SPECIAL_QUERY="select '[a]|*b* _c_ d_e <i>&amp; \`f\` \$g\$ \\ #{1}%~^ -- http://h' || char(10) as \"x|y\", 1.23456789 as time_s, null as n"

@test "--format markdown escapes text, and aligns numbers on the right" {
    import_table
    run -0 kernwatt sql --format markdown "$SPECIAL_QUERY"
    # shellcheck disable=SC2016 # literal text
    assert_equal "$output" '| x\|y | time_s | n |
|---|---:|---|
| \[a\]\|\*b\* \_c\_ d_e \<i\>\&amp; \`f\` \$g\$ \\ \#{1}%\~^ -- http\://h\\x0a | 1.23457 |  |'
}

@test "--format latex escapes text, and needs no package" {
    import_table
    run -0 kernwatt sql --format latex "$SPECIAL_QUERY"
    # shellcheck disable=SC2016 # literal text
    assert_equal "$output" '\begin{tabular}{lrl}
\hline
x\textbar{}y & time\_s & n \\
\hline
{[}a]\textbar{}{*}b{*} \_c\_ d\_e \textless{}i\textgreater{}\&amp; \textasciigrave{}f\textasciigrave{} \$g\$ \textbackslash{} \#\{1\}\%\textasciitilde{}\textasciicircum{} -{}- http://h\textbackslash{}x0a & 1.23457 &  \\
\hline
\end{tabular}'
}

@test "Markdown and LaTeX have the cells and captions of each command's aligned tables" {
    kernwatt import "$EXAMPLES/h100-resnet.kwcap" "$DATA/h100-resnet-metered.kwcap"
    for command in "predict --run 1" "advise --run 1" "compare 1 2" "compare 1 2 --by kernel"; do
        read -ra arguments <<<"$command"
        expected=$(kernwatt "${arguments[@]}" | tr -cd '0-9')
        kernwatt "${arguments[@]}" --format markdown >table.md
        kernwatt "${arguments[@]}" --format latex >table.tex
        assert_equal "$(tr -cd '0-9' <table.md)" "$expected"
        assert_equal "$(tr -cd '0-9' <table.tex)" "$expected"
        # Each table starts after an empty line, and no caption is typeset.
        assert_equal "$(grep -B2 '^|---' table.md | grep -c '^$')" "$(grep -c '^\\begin{tabular}' table.tex)"
        run -1 grep -v -e '^%' -e '^\\[bhe]' -e '\\\\$' -e '^$' table.tex
    done
}

@test "export rejects a format that it does not write" {
    import_table
    run -2 kernwatt export --format latex
    assert_output_contains "omit --format"
}
