#!/bin/sh
# usage: tools/build-prefix.sh BUILD_DIRECTORY PREFIX [CONFIGURE_ARGUMENT...]
# Builds kernwatt, and installs it in the absolute path PREFIX. The Python package's build runs it.
# Unlike bootstrap, it installs no system package.
set -eu
cd "$(dirname "$0")/.."
source_directory=$PWD build=$1 prefix=$2
shift 2
# shellcheck source=tools/packages.sh
. tools/packages.sh
# shellcheck source=tools/report.sh
. tools/report.sh

case " $* " in
*" --without-report "*) ;;
*) [ -f report/prebuilt.js ] || ! command -v npm >/dev/null || install_report_packages build ;;
esac
case " $* " in
*" --with-nvml="* | *" --without-cuda "*) ;;
*)
    nvml_directory=$(install_missing_nvml_header "$build/nvml")
    [ -z "$nvml_directory" ] || set -- --with-nvml="$nvml_directory" "$@"
    ;;
esac
[ -f Makefile.in ] || autoreconf --install
mkdir -p "$build"
cd "$build"
"$source_directory/configure" --prefix=/ --libdir=/lib --disable-dependency-tracking CFLAGS=-O2 "$@"
make -s -j"$(nproc)" V=0 install-strip DESTDIR="$prefix"
