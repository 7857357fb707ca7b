#!/bin/sh
# Shows kernwatt's main job on ResNet-50: live if this machine can, else on a recording.
set -eu
examples=$(cd "$(dirname "$0")" && pwd)
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory"
cp "$examples/resnet.py" "$examples/h100-calibration.csv" "$examples/h100-resnet.kwcap" .

run_and_echo() {
    printf '\n$ kernwatt'
    for word in "$@"; do
        case $word in *' '*) printf ' "%s"' "$word" ;; *) printf ' %s' "$word" ;; esac
    done
    echo
    kernwatt "$@"
}

is_working() {
    printf '%s\n' "$doctor_report" | grep -q ",$1,yes,"
}

doctor_report=$(kernwatt doctor --format csv 2>/dev/null)
if is_working counters && { is_working model || is_working meter; } && python3 -c 'import torchvision' 2>/dev/null; then
    is_working model || run_and_echo calibrate
    run_and_echo predict -- python3 resnet.py
else
    echo "This machine lacks a GPU that kernwatt can count on, or PyTorch (see kernwatt doctor)."
    echo "So this is a recording: ResNet-50 and a calibration, both from a real H100."
    run_and_echo import h100-calibration.csv h100-resnet.kwcap
    run_and_echo train -o h100.json
    run_and_echo predict --model h100.json
fi
run_and_echo sql "select substr(kernel, 1, 70) as kernel, energy_j from latest_predictions where kind = 'kernel' order by 2 desc limit 5"
