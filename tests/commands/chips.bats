#!/usr/bin/env bats
# The counters selected for each chip, through the real CUPTI's host API. It needs no GPU.
load common

# usage: list_chips OUTPUT_FILE [VARIABLE=VALUE]
list_chips() {
    env "${@:2}" "$BUILD/libexec/kernwatt/kernwatt-sampler" --chips >"$1.all" || return
    grep -E '^(TU|GA|GH|AD|GB)' "$1.all" >"$1"
}

# Lists the chips of the build's CUPTI in `chips`, and those of each $BUILD/cupti-VERSION in
# `chips-VERSION`. The sampler prefers the newest soname, so each library is linked under that name.
setup_file() {
    [ -x "$BUILD/libexec/kernwatt/kernwatt-sampler" ] || return 0
    cd "$BATS_FILE_TMPDIR" || return
    list_chips chips || echo $? >exit_status
    for library in "$BUILD"/cupti-*/lib/libcupti.so.1[0-9]; do
        [ -e "$library" ] || continue
        version=${library##*/cupti-} version=${version%%/*}
        mkdir "$version" && ln -s "$library" "$version/libcupti.so.13"
        list_chips "chips-$version" LD_LIBRARY_PATH="$PWD/$version"
    done
}

setup() {
    needs_cuda
    cd "$BATS_TEST_TMPDIR" || return
    if [ -e "$BATS_FILE_TMPDIR/exit_status" ]; then
        [ "$(<"$BATS_FILE_TMPDIR/exit_status")" = 139 ] && [ -z "${CI:-}" ] &&
            skip "this CUPTI crashes where there is no driver, as 13.2 does"
        false
    fi
    cp "$BATS_FILE_TMPDIR"/chips* .
    rm ./*.all
}

needs_cupti() {
    [ -e "chips-$1" ] || skip "there is no $BUILD/cupti-$1"
}

# usage: assert_main_counters CHIPS_FILE
assert_main_counters() {
    for chip in TU102 TU116 GA100 GA102 GA10B GH100 AD102 GB100 GB10B GB202; do
        grep -q "^$chip" "$1"
    done
    while IFS=$'\t' read -r chip passes output _; do
        assert_equal "$chip $passes" "$chip 1"
        assert_output_contains sm__inst_executed gr__cycles_active
        [[ $output =~ sm__pipe_(tensor|shared)_cycles_active ]]
        case $chip in
        GB20B) ;; # it has no DRAM counter, and none for L2 before CUPTI 13.0
        G?10B) assert_output_contains lts__t_sectors mcc_dram_read_cycles mcc_dram_write_cycles ;;
        *) [[ $output =~ dram__bytes(_op)?_read.*dram__bytes(_op)?_write.*lts__t_sectors ]] ;;
        esac
    done <"$1"
}

# usage: assert_converted_counters CHIPS_FILE
assert_converted_counters() {
    while IFS=$'\t' read -r chip passes output _; do
        assert_equal "$chip $passes" "$chip 1"
        assert_output_contains sm__inst_executed gr__cycles_active
        [[ $output =~ sm__pipe_(tensor|shared)_cycles_active ]]
        [[ $chip == TU* || $chip == *B ]] || assert_output_contains dram__bytes_read dram__bytes_write
        [[ $chip == G[AH]100 ]] || assert_output_contains lts_sector_cycles
    done <"$1"
    assert_equal "$(grep -cE '^(TU102|GA100|GA102|AD102)' "$1") $(grep ^GH100 "$1" | cut -f 4)" "4 l2_request l2_from_sm"
    assert_equal "$(grep ^GH100 "$1" | cut -f 3)" \
        "$(grep ^GH100 chips | cut -f 3 | sed -E 's/ lts__t_(requests|sectors_srcnode_gpc).sum//g')"
}

@test "every chip from Turing to Blackwell has one pass with instructions, tensor, L2 and DRAM" {
    assert_main_counters chips
}

@test "CUPTI 12.9 has the same counters" {
    needs_cupti 12.9
    assert_main_counters chips-12.9
    assert_equal "$(grep -v ^GB20B chips-12.9 | grep -vxFf chips)" ""
}

@test "CUPTI 12.8 has DRAM and L2 as throughputs, in the same pass" {
    needs_cupti 12.8
    assert_converted_counters chips-12.8
}

@test "CUPTI 12.6 has DRAM and L2 as throughputs, in the same pass" {
    needs_cupti 12.6
    assert_converted_counters chips-12.6
}

@test "another release's libnvperf_host.so on LD_LIBRARY_PATH changes no counter" {
    needs_cupti 12.6
    mkdir perfworks && ln -s "$BUILD"/cupti-12.6/lib/libnvperf_*.so perfworks
    list_chips shadowed LD_LIBRARY_PATH="$PWD/perfworks"
    diff chips shadowed
}

@test "the model has a term for every counter of every chip, except the clock counter" {
    while IFS=$'\t' read -r chip _ counters _; do
        rm -f kernwatt.db
        echo "device,group,workload,core_mhz,mem_mhz,time_s,power_w,${counters// /,}" >table.csv
        for row in 1 2 3 4 5; do
            echo "$chip,micro,w$row,1000,,1,10$row,$(sed -E "s/[^ ]+/${row}e9/g; s/ /,/g" <<<"$counters")" >>table.csv
        done
        kernwatt import table.csv
        kernwatt train -o model.json
        used=$(jq '[.models[0].terms[].events // {} | keys[]] | unique | length' model.json)
        assert_equal "$chip $((used + 1))" "$chip $(wc -w <<<"$counters")"
    done < <(sort -u -t $'\t' -k 3,3 chips*)
}

@test "the docs list what each chip lacks" {
    while IFS=$'\t' read -r chip _ _ missing_units; do
        line=$(grep "^| .*$chip" "$SOURCE/docs/install.md") || continue
        for unit in $missing_units; do # a newer CUPTI may lack less
            output=$line assert_output_contains " $unit "
        done
        listed_count=$((${listed_count:-0} + 1))
    done <chips
    assert_sql_true "$listed_count >= 20"
}
