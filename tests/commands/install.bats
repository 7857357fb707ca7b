#!/usr/bin/env bats
# make install, and what it installs, used from a prefix that has been moved.
load common

# Runs make without the variables of the make that runs the tests.
run_make() {
    env -u MAKEFLAGS -u MAKELEVEL make -s -C "$BUILD" "$@"
}

setup_file() {
    export PREFIX=$BATS_FILE_TMPDIR/moved
    run_make install prefix="/opt/first place" DESTDIR="$BATS_FILE_TMPDIR/stage"
    mv "$BATS_FILE_TMPDIR/stage/opt/first place" "$PREFIX"
    export PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig
}

# usage: compile_example COMPILER OPTION_OF_PKG_CONFIG...
compile_example() {
    read -ra flags < <(pkg-config "${@:2}" --cflags --libs kernwatt)
    "$1" -std=c11 -Wall -Wextra -Wpedantic -Werror "$PREFIX/share/doc/kernwatt/predict.c" "${flags[@]}" -o predict
}

@test "it finds its models, also through a link, and has its manual and completion" {
    ln -s "$PREFIX/bin/kernwatt" link
    ./link import "$PREFIX/share/doc/kernwatt/h100-resnet.kwcap"
    run -0 ./link predict
    assert_output_contains "bundled models" total
    assert_equal "$(sqlite3 kernwatt.db ".load '$(pkg-config --variable=sqlite_extension kernwatt)'" \
        "select sum(energy_j) from what_if")" "$(query_db "select predicted_energy_j from runs")"
    cmp "$PREFIX/share/man/man1/kernwatt.1" <(kernwatt --man-page)
    cmp "$PREFIX/share/bash-completion/completions/kernwatt" <(kernwatt --bash-completion)
    cmp "$PREFIX/share/doc/kernwatt/docs/sql.md" "$SOURCE/docs/sql.md"
}

@test "a bundled model can be named, and a file of that name comes first" {
    kernwatt import "$PREFIX"/share/doc/kernwatt/h100-{calibration.csv,resnet.kwcap}
    predict=(kernwatt predict --format csv --any-device --model)
    "${predict[@]}" "$PREFIX/share/kernwatt/models/h200.json" >by-file
    "${predict[@]}" h200 | cmp - by-file
    kernwatt train --from h200 -o h200
    "${predict[@]}" h200 >adapted
    run -1 cmp adapted by-file
    run -1 kernwatt predict --model h300
    assert_output_contains "No such file"
}

@test "it records with its own helpers" {
    use_fake_gpu
    run -0 "$PREFIX/bin/kernwatt" record --no-counters -- sh -c 'env | grep CUDA_INJECTION'
    assert_output_contains "$(realpath "$PREFIX")/libexec/kernwatt/kernwatt-tracer.so"
    assert_equal "$(query_db "select complete from runs")" 1
}

@test "the C example builds with pkg-config, and gives predict's numbers" {
    compile_example cc
    readelf -d predict | grep -qF '[libkernwatt.so.0]'
    LD_LIBRARY_PATH=$PREFIX/lib ./predict | tail -n +2 | cut -c 14- >actual
    sed -n '1p; /,fft_fp32,/p' "$EXAMPLES/h100-calibration.csv" >fft.csv
    kernwatt import fft.csv
    kernwatt predict
    kernwatt predict --clocks 1410
    kernwatt predict --power-limit 350
    query_db "select core_mhz, 1e3 * time_s, power_w, energy_j, energy_lo_j, energy_hi_j,
              iif(quality = 'extrapolated', ', extrapolated', '') from predictions order by forecast" |
        awk -F'|' '{ printf "%4.0f MHz  %.4g ms  %.4g W  %.4g J (%.4g to %.4g)%s\n", $1, $2, $3, $4, $5, $6, $7 }' |
        diff actual -
    LD_LIBRARY_PATH=$PREFIX/lib run -1 ./predict fft.csv
    assert_output_contains "not a kernwatt model"
}

@test "the static library links, and the header is C++ too" {
    cp -r "$PREFIX" static
    rm static/lib/libkernwatt.so*
    PKG_CONFIG_PATH=static/lib/pkgconfig compile_example cc --static
    run -0 ./predict "$PREFIX/share/kernwatt/models/h200.json"
    assert_output_contains "NVIDIA H200, board power" "under 350 W"
    command -v c++ >/dev/null || skip "no C++ compiler"
    echo 'int main() { kernwatt_free(nullptr); }' |
        c++ -Wall -Wpedantic -Werror -include "$PREFIX/include/kernwatt.h" -x c++ - -L"$PREFIX/lib" -lkernwatt
}

@test "the libraries link no GSL or SQLite, never print or exit, and keep no variables" {
    for case in "libkernwatt.so:^kernwatt_" "kernwatt/kernwatt.so:^sqlite3_kernwatt_init$"; do
        library=$PREFIX/lib/${case%:*}
        ldd "$library" >links
        nm "$library" >symbols
        grep -q jansson links
        grep -q kw_predict_energy symbols
        run -1 grep -E 'gsl|blas|libsqlite|libcuda' <(cut -d= -f1 links) symbols
        run -1 grep -E ' U (_*v?f?printf|f?puts|f?putc|f?write|perror|std(out|err)|g_print|g_log|g_assert|_?exit|abort)' symbols
        run -1 grep -v "${case#*:}" <(nm -D --defined-only "$library" | cut -d' ' -f3)
        # Those that are left are the C runtime's, the pointer that SQLite gives each extension, and the
        # extension's log handler, which it never sets. The extension's reference schema and the patterns
        # of short names are constant after their one initialisation.
        run -1 grep -vE ' (__dso_handle|__TMC_END__|completed\.[0-9]+|sqlite3_api|log_handler|(reference_cache|patterns)\.[0-9]+)$' \
            <(objdump -t "$library" | grep -E ' O \.t?(data|bss)\s')
    done
}

@test "make uninstall leaves no file" {
    run_make install prefix="$PWD/a prefix" libdir="$PWD/a prefix/lib/arch"
    [ -e "$(cd "a prefix" && realpath "$(PKG_CONFIG_PATH=lib/arch/pkgconfig pkg-config --variable=includedir kernwatt)")/kernwatt.h" ]
    run_make uninstall prefix="$PWD/a prefix" libdir="$PWD/a prefix/lib/arch"
    assert_equal "$(find "a prefix" ! -type d -o -name '*kernwatt*')" ""
}
