#!/usr/bin/env bats
# The dependency rules between directories and files.
load common

# Prints "FILE HEADER" for each #include of a project header in the product's source.
list_includes() (
    cd "$SOURCE" && grep -r --include='*.[ch]' '^#include "' analysis app cli common db import lib \
        models prediction profiler report | sed -E 's/:#include "(.*)".*/ \1/'
)

@test "each directory's library links against the lower layers alone" {
    env -u MAKEFLAGS -u MAKELEVEL make -s -C "$BUILD" check-layers
}

@test "no modules include each other in a cycle" {
    list_includes | sed -E 's/\.[ch]\b//g' | tsort >order
    grep -qx common/error order
}

@test "no directories include each other in a cycle" {
    list_includes | grep -v -e ' config.h' -e '^cli/main.c' | sed -E 's#/[^/ ]*( |$)#\1#g' | tsort >order
    grep -qx common order
}

@test "cli/ contains no SQL, and only cli/ uses popt" {
    cd "$SOURCE"
    run -1 grep -rlE --include='*.[ch]' '"(SELECT|INSERT|UPDATE|DELETE) |kw_db_(query|run|integer)' cli
    run -1 grep -rl --include='*.[ch]' 'popt' analysis app common db import lib models prediction profiler report
}
