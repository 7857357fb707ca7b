#!/usr/bin/env bash
# Builds all host code as for a Jetson: for aarch64, against the headers of CUDA 12.6. Then runs it
# under QEMU, and compares its output with a native build's. It compiles no device code.
#
# usage: cross-check.sh NATIVE_BUILD_DIRECTORY
set -euo pipefail
native=$(realpath "$1")
source_directory=$(realpath "$(dirname "$0")/..")
# shellcheck source=tools/packages.sh
. "$source_directory/tools/packages.sh"
cross=$native/aarch64
sysroot=$cross/sysroot

install_conda_packages "$cross/gcc" gcc_impl_linux-aarch64
install_conda_packages "$cross/cuda" --no-deps cuda-version=12.6 cuda-nvcc-{impl,tools} cuda-nvvm-{impl,tools} \
    cuda-{nvcc-dev,crt-dev,cudart-dev,cccl}_linux-64 cuda-{cupti,nvml}-dev libcu{blas,fft,solver,sparse}-dev
ln -sfn ../../nvvm "$(echo "$cross"/cuda/targets/*)/nvvm" # where this nvcc looks for it
install_conda_packages "$cross/nvtx" --no-deps 'cuda-nvtx-dev<12.7' # 12.6 is not on every mirror
unpack_packages "$cross/qemu" qemu-user
unpack_sysroot "$sysroot" arm64 libglib2.0-dev libgsl-dev libsqlite3-dev libjansson-dev libpopt-dev \
    libcsv-dev libiberty-dev zlib1g-dev libfftw3-dev libopenblas-openmp-dev libcmocka-dev

tool_prefix=$cross/gcc/bin/aarch64-conda-linux-gnu
libraries=$sysroot/usr/lib/aarch64-linux-gnu
library_path=$libraries:$sysroot/lib/aarch64-linux-gnu:$libraries/openblas-openmp
mkdir -p "$cross/build" && cd "$cross/build"
"$source_directory/configure" --quiet --host=aarch64-linux-gnu --enable-werror --with-cuda="$cross/cuda" \
    CC="$tool_prefix-gcc --sysroot=$sysroot -B$libraries" AR="$tool_prefix-ar" RANLIB="$tool_prefix-ranlib" \
    CPPFLAGS="-isystem $sysroot/usr/include/aarch64-linux-gnu -isystem $(echo "$cross"/nvtx/targets/*/include)" \
    CFLAGS=-O0 LDFLAGS="-Wl,-rpath-link,$library_path" \
    PKG_CONFIG="env PKG_CONFIG_SYSROOT_DIR=$sysroot pkg-config" \
    PKG_CONFIG_LIBDIR="$libraries/pkgconfig:$sysroot/usr/share/pkgconfig:$libraries/openblas-openmp/pkgconfig"

# Empty files replace the device code. The two helpers that link CUDA's libraries are only compiled.
mkdir -p kernels/{bench,calibration}
touch kernels/{bench,calibration}/device.fatbin kernels/bench/gpu_cub.o
unit_tests=(tests/unit/test_{line_grouper,names,parse_number,parse_time,redact,schema,workload_sizing})
make -s -j"$(nproc)" all libexec/kernwatt/kernwatt-{sampler,tracer.so,bench-host,bench-gpu} "${unit_tests[@]}" \
    libexec_kernwatt_kernwatt_{workloads,bench_gpu}_LINK=: >make.log

run_emulated() {
    PATH=$cross/qemu/usr/bin:$PATH LD_LIBRARY_PATH=$(echo "$cross"/qemu/usr/lib/*-linux-gnu) \
        qemu-aarch64 -L "$sysroot" -E LD_LIBRARY_PATH="$library_path" "$@"
}

for unit_test in "${unit_tests[@]}"; do
    run_emulated "$unit_test" >unit.log || { cat unit.log && exit 1; }
done

# Plain char is unsigned on aarch64, and the models, the schema and the manual are embedded files.
print_results() {
    rm -f kernwatt.db*
    "$@" --man-page
    "$@" --bash-completion
    printf '\xef\xbb\xbf' | cat - "$source_directory/examples/h100-calibration.csv" | sed 's/,fft_fp32,/,fft_µ,/' >table.csv
    for file in table.csv "$source_directory/tests/data/h100-streams.kwcap"; do
        "$@" import "$file"
        "$@" predict
    done
}
print_results "$native/bin/kernwatt" >expected 2>&1 || { tail expected && exit 1; }
print_results run_emulated bin/kernwatt >actual 2>&1 || { tail actual && exit 1; }
diff expected actual
