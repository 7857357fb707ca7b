#!/bin/sh
# usage: tools/check-wheel.sh BUILD_DIRECTORY
# Installs the portable wheel, and the Git commit, with pip outside the checkout, and runs the main
# job of each on the fake GPU. BUILD_DIRECTORY is that of ./bootstrap check.
set -eu
cd "$(dirname "$0")/.."
source_directory=$PWD build=$(realpath "$1")
# shellcheck source=tools/packages.sh
. tools/packages.sh
directory=$(mktemp -d)
trap 'rm -rf "$directory"' EXIT

run_quietly() {
    "$@" >"$directory/log" 2>&1 || { tail -n 40 "$directory/log" && false; }
}

# usage: check_installation NAME PYTHON LD_LIBRARY_PATH PIP_ARGUMENT...
check_installation() (
    cd "$directory" && "$2" -m venv "$1" && cd "$1" && library_path=$3 && shift 3
    cupti_directory=$(echo lib/python3*/site-packages)/nvidia/cu13/lib # as PyTorch's wheels install it
    mkdir -p "$cupti_directory" && ln -s "$build/tests/fakes/lib/libcupti.so.13" "$cupti_directory"
    run_quietly bin/pip install --no-index --no-cache-dir "$@"
    run_quietly env -i PATH=/usr/bin:/bin HOME="$PWD" KERNWATT_SYSFS=/dev/null KERNWATT_SITE_STATE=/dev/null \
        LD_LIBRARY_PATH="$library_path" FAKE_GPU_LOG="$PWD/fake.log" FAKE_GPU_FAULT=no-meter \
        PYTHONDONTWRITEBYTECODE=1 \
        bin/python "$source_directory/tests/python/installed.py"
)

mkdir "$directory/driver"
ln -s "$build/tests/fakes/lib/libcuda.so.1" "$build/tests/fakes/lib/libnvidia-ml.so.1" "$directory/driver"

# This tests the packaging, so it compiles as fast as it can. The oldest supported Python gets the
# commit, and the latest gets the wheel.
install_conda_packages "$build/python-3.12" python=3.12
run_quietly tools/build-wheel.sh "$build/wheel" CFLAGS=-O0 CUDA_ARCHS=75
check_installation wheel "$build/wheel/toolchain/bin/python3" "$directory/driver" "$build"/wheel/kernwatt-*.whl
run_quietly "$directory/wheel/bin/kernwatt" bench --check --variant host --size 64 gemm fft
# OpenBLAS would start threads in the recorder, and those would take its signals.
if ldd "$directory"/wheel/lib/python3*/site-packages/kernwatt/_prefix/bin/kernwatt | grep openblas; then exit 1; fi
check_installation commit "$build/python-3.12/bin/python3" "$build/tests/fakes/lib" \
    "git+file://$source_directory@$(git rev-parse HEAD)" --config-settings configure-args="--with-cuda CFLAGS=-O0 CUDA_ARCHS=75"
