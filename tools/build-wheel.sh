#!/bin/sh
# usage: tools/build-wheel.sh [BUILD_DIRECTORY [CONFIGURE_ARGUMENT...]]
# Writes a wheel for glibc 2.28 and later, with the libraries that it needs, to BUILD_DIRECTORY
# (default: build-wheel). It needs micromamba, a CUDA toolkit, and what ./bootstrap installs.
set -eu
cd "$(dirname "$0")/.."
build=$(realpath -m "${1:-build-wheel}")
[ $# = 0 ] || shift
# shellcheck source=tools/packages.sh
. tools/packages.sh

machine=$(uname -m)
case $machine in x86_64) platform=linux-64 ;; *) platform=linux-$machine ;; esac
toolchain=$build/toolchain
CONDA_OVERRIDE_GLIBC=2.28 install_conda_packages "$toolchain" "gxx_impl_$platform" \
    "sysroot_$platform=2.28" glib gsl libsqlite jansson popt zlib fftw 'openblas=*=openmp*' patchelf 'python>=3.12'

# conda-forge lacks libcsv and libiberty. Its shared GSL would load OpenBLAS, and so start threads.
static=$build/static
mkdir -p "$static"
ln -sf "/usr/lib/$machine-linux-gnu/libcsv.a" "/usr/lib/$machine-linux-gnu/libiberty.a" \
    /usr/include/csv.h /usr/include/libiberty "$toolchain/lib/libgsl.a" "$toolchain/lib/libgslcblas.a" "$static"
ln -sf "$toolchain/lib/libgslcblas.a" "$static/libcblas.a"

rm -rf "$build/objects" "$build/prefix" "$build"/kernwatt-*.whl
PKG_CONFIG_LIBDIR=$toolchain/lib/pkgconfig tools/build-prefix.sh "$build/objects" "$build/prefix" \
    --with-cuda CC="$toolchain/bin/$machine-conda-linux-gnu-gcc" \
    CPPFLAGS="-isystem $static -isystem $toolchain/include" \
    LDFLAGS="-L$static -L$toolchain/lib -Wl,-rpath,$toolchain/lib,--as-needed" "$@"
PATH=$toolchain/bin:$PATH python3 -B python/portable_wheel.py "$build/prefix" "$toolchain" "$build" \
    --static-library gsl --static-library /usr/share/doc/libcsv-dev/copyright \
    --static-library /usr/share/doc/libiberty-dev/copyright
