#!/usr/bin/env bats
# How bootstrap and configure report unsupported compilers.
load common

@test "configure rejects GCC 12, and names the remedy" {
    run -1 "$SOURCE/configure" --without-cuda CC="cc -U__GNUC__ -D__GNUC__=12"
    assert_output_contains "needs GCC 13" CC=gcc-16
}

@test "bootstrap rejects an unsupported compiler before it installs anything" {
    mkdir bin
    printf '#!/bin/sh\ntouch "%s/called"\n' "$PWD" | tee bin/apt-get >bin/dpkg-query
    chmod +x bin/*
    PATH=$PWD/bin:$PATH BUILD=$PWD/build run -1 "$SOURCE/bootstrap" check CC=gcc-0
    assert_output_contains "needs GCC 13" gcc-0
    [ ! -e called ]
    [ ! -e build ]
}

@test "nvcc gets the next compiler if it refuses the first, and with none the reason is given" {
    needs_cuda
    eval "set -- $("$BUILD/config.status" --config)"
    mkdir bin && ln -s /bin/false bin/g++
    PATH=$PWD/bin:$PATH run -0 "$SOURCE/configure" --with-cuda "$@" NVCC_CCBIN=
    grep -E '^NVCC_HOST = -ccbin (g\+\+-|/usr/bin/g\+\+)' Makefile
    run -1 "$SOURCE/configure" --with-cuda "$@" NVCC_CCBIN=g++-0
    assert_output_contains "nvcc takes none of g++-0" NVCC_CCBIN=
}
