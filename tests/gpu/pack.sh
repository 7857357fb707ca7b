#!/bin/sh
# Installs a build into a prefix that also holds the libraries that kernwatt and the benchmarks
# link, so that it can be copied to a GPU machine that lacks them. NVIDIA's libraries and the
# compiler's are left to that machine. It also writes PREFIX.tar.gz, which is a third of the size.
# It needs patchelf.
#
# usage: pack.sh BUILD_DIRECTORY PREFIX
set -eu
mkdir -p "$2/lib"
prefix=$(cd "$2" && pwd)
make -s -C "$1" install-strip prefix="$prefix" >/dev/null
for program in "$prefix/bin/kernwatt" "$prefix"/libexec/kernwatt/kernwatt-bench-*; do
    [ -e "$program" ] || continue
    ldd "$program" |
        awk '$3 ~ /^\// && $1 !~ /^lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\+\+|gomp)\.so|^lib(cu|nv)/ { print $3 }' |
        xargs cp -L -t "$prefix/lib"
    old_rpath=$(patchelf --print-rpath "$program")
    libraries=$(realpath --relative-to="$(dirname "$program")" "$prefix/lib")
    patchelf --force-rpath --set-rpath "\$ORIGIN/$libraries${old_rpath:+:$old_rpath}" "$program"
done
strip --strip-unneeded "$prefix"/lib/*.so*
tar -czf "$prefix.tar.gz" -C "$(dirname "$prefix")" "$(basename "$prefix")"
du -sh "$prefix" "$prefix.tar.gz"
