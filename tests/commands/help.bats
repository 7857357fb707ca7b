#!/usr/bin/env bats
# Help, suggestions, the man page, completion, and output to terminals and pipes.
load common

commands() {
    kernwatt --help | sed -n 's/^  \([a-z]*\) .*/\1/p'
}

options_of() {
    kernwatt "$1" --help | sed -nE 's/^ {2,6}(-[a-zA-Z], )?(--?[a-z-]+).*/\2/p'
}

# What bash offers for the last of the words; "files" where it is left to offer those.
offers() (
    # shellcheck disable=SC1090
    source <(kernwatt --bash-completion)
    # shellcheck disable=SC2317 # the completion calls it
    compopt() { printf files; }
    COMP_WORDS=(kernwatt "$@") COMP_CWORD=$#
    set +e
    _kernwatt
    echo "${COMPREPLY[*]}"
)

@test "each command's help has an example, whose options it takes" {
    for command in $(commands); do
        example=$(kernwatt help "$command" | tail -n 1)
        [[ $example == "  kernwatt $command"* ]]
        xargs kernwatt "$command" --help <<<"${example#*"$command"}" >/dev/null
    done
}

@test "a mistyped command, option or value gets a suggestion" {
    for case in "prdict:predict" "Train:train" "slq:sql" "cal:calibrate" "help advice:advise" "--verison:--version" \
        "predict --modle x:--model" "predict --limit=3:--power-limit" "sql -format csv:--format" \
        "advise --by kernal:kernel" "doctor --format jsno:json" "bench triadd:triad"; do
        read -ra words <<<"${case%:*}"
        run -2 kernwatt "${words[@]}"
        assert_output_contains "Did you mean ${case#*:}?"
    done
    for line in xylophone "train --xylophone" "predict --top many" "$(printf 'x%.0s' {1..999})"; do
        read -ra words <<<"$line"
        run -2 kernwatt "${words[@]}"
        [[ $output != *"Did you mean"* ]]
    done
}

@test "the man page has each command, option and example" {
    command -v groff >/dev/null || skip "no groff"
    kernwatt --man-page | groff -man -ww -Tutf8 -P-cbou -rLL=200n >page 2>warnings
    assert_equal "$(cat warnings)" ""
    for command in $(commands); do
        output=$(sed -n '/^OPTIONS/,/^COMMANDS/p' page; sed -n "/^   $command\$/,/^ \{0,3\}[a-zA-Z]/p" page)
        mapfile -t options < <(options_of "$command")
        assert_output_contains "${options[@]}" "$(kernwatt "$command" --help | tail -n 1)"
    done
}

@test "bash completes commands, options, values, files and programs" {
    assert_equal "$(offers pre)" predict
    assert_equal "$(offers help adv)" advise
    for command in $(commands); do
        mapfile -t options < <(options_of "$command")
        output=$(offers "$command" -) assert_output_contains "${options[@]}"
    done
    assert_equal "$(offers predict --explain --pow)" --power-limit
    assert_equal "$(offers advise --objective '')" "energy edp"
    assert_equal "$(offers sql --format = j)" json
    assert_equal "$(offers sql --format =)" "table csv json"
    assert_equal "$(offers predict --run '')" ""
    assert_equal "$(offers predict --model '') $(offers train -o '') $(offers import '')" "files files files"
    [[ $(offers record --name = x -- kernwat) == fileskernwatt* ]]
    assert_equal "$(offers record --name x python3 --no)" files
}

@test "a terminal gets lines that fit, a pipe whole ones, and neither gets colour" {
    kernwatt import "$EXAMPLES/h100-resnet.kwcap"
    query="select kernel, launches from kernels"
    script -qec "stty cols 60; kernwatt sql '$query'" /dev/null </dev/null | tr -d '\r' >terminal
    kernwatt sql "$query" | cat >pipe
    assert_equal "$(wc -L <terminal) $(wc -l <terminal)" "60 $(wc -l <pipe)"
    grep -qF "$(query_db "select kernel from kernels order by length(kernel) desc limit 1")" pipe
    NO_COLOR=1 script -qec "kernwatt predict; kernwatt --help; kernwatt prdict" /dev/null </dev/null >>terminal || true
    grep -q "Did you mean" terminal
    run -1 grep -c $'\e' terminal pipe
}

@test "an endless query ends when its reader does" {
    fake_table >t.csv
    kernwatt import t.csv
    query="with recursive n (i) as (select 1 union all select i + 1 from n) select i from n"
    assert_equal "$(env --default-signal=PIPE kernwatt sql --format csv "$query" 2>errors | head -n 2; cat errors)" $'i\n1'
    assert_equal "$(trap '' PIPE; kernwatt sql --format csv "$query" 2>errors | head -n 2)" $'i\n1'
    grep -q "cannot write" errors
}
