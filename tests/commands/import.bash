# Helpers for the tests of the importers. The files in $FORMATS are synthetic.
load common

export FORMATS=$DATA/formats TZ=UTC

# usage: assert_import_rejected MESSAGE_SUBSTRING ARGUMENT...
assert_import_rejected() {
    run -1 kernwatt import --db rejected.db "${@:2}"
    assert_output_contains "$1"
    assert_equal "$(sqlite3 rejected.db "select count(*) from runs")" 0
}

# usage: assert_same_import REFERENCE_FILE FILE...
# Asserts that each FILE has the identity, and so the parsed values, of REFERENCE_FILE.
assert_same_import() {
    kernwatt import --db same.db "$1" >/dev/null 2>&1
    for file in "${@:2}"; do
        run -0 kernwatt import --db same.db "$file"
        assert_output_contains "already stored"
    done
}
