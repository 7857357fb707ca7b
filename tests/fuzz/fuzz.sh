#!/bin/bash
# Fuzzes parsers under ASan and UBSan, one after the other. It needs clang-22 and
# libclang-rt-22-dev.
#
# usage: fuzz.sh DIRECTORY SECONDS [capture|import|model|table|windows]...
# DIRECTORY gets the build, a corpus for each parser, and any findings. Run autoreconf first.
set -eu
source=$(cd "$(dirname "$0")/../.." && pwd)
data=$source/tests/data
mkdir -p "$1"
cd "$1"
seconds=$2
shift 2
(($#)) || set -- capture import model table windows

# Writes the initial corpus of parser $1 to the current directory.
write_seed_corpus() {
    case $1 in
    capture)
        for file in "$data"/h100-{matmul-metered,matmul-replayed,streams}.kwcap; do
            gzip -dc <"$file" | head -c 30000 >"${file##*/}"
        done
        for lines in '1002000000 1028000000 10 all' '1002000000 1015000000 1 half'; do
            echo "$lines" >../windows.txt
            (cd .. && tests/fuzz/fuzz_windows windows.txt 2>/dev/null)
            cat ../capture/*.stream >"small-${lines##* }"
        done
        ;;
    import) cp "$data"/formats/* . ;;
    model)
        short='.clock_pairs |= .[:3] | .models[] |= (.origin.workloads |= .[:2] | .terms |= .[:3] + .[-3:])'
        gzip -dc <"$data/version-1-model.json.gz" | jq -c "$short" >old.json
        jq -c "$short" "$source/models/bundled/h100.json" >h100.json
        ;;
    table)
        head -n 3 "$source/examples/h100-calibration.csv" >real.csv
        echo 'device,group,workload,core_mhz,mem_mhz,time_s,power_w,scope,inst_executed
a,micro,"w, 1",1000,2000,0.5,100.5,board,5e10
a,real,w2,900,,,90,rail,' >small.csv
        tr ',.' ';,' <small.csv | iconv -t UTF-16 >saved.csv
        ;;
    windows) printf '1002000000 1020000000 10 first\r\n1010000000 1029000000 1 second\n' >two ;;
    esac
}

[ -e Makefile ] || "$source/configure" --quiet --without-cuda --enable-sanitizers CC=clang-22 \
    CFLAGS='-g -O1 -fsanitize=fuzzer-no-link'
make -s tests/fuzz/fuzz_{capture,import,model,table,windows}
for parser in "$@"; do
    rm -f fuzz.db fuzz.db-journal
    mkdir -p "corpus-$parser"
    (cd "corpus-$parser" && write_seed_corpus "$parser")
    "tests/fuzz/fuzz_$parser" -max_total_time="$seconds" -max_len=30000 -timeout=10 \
        -artifact_prefix="$parser-" "corpus-$parser"
done
