#!/bin/sh
# Prints the option that selects C23, which GCC 13 spells -std=c2x. Fails unless the compiler is
# GCC 13 or later, or Clang 22 or later (for the fuzzers). bootstrap and configure both run it.
#
# usage: get-c23-flag.sh COMPILER [ARGUMENT...]
for flag in -std=c23 -std=c2x; do
    if printf '#if __GNUC__ < 13 && __clang_major__ < 22\n#error\n#endif\n' |
        "$@" $flag -E -x c - >/dev/null 2>&1; then
        echo $flag
        exit
    fi
done
echo "kernwatt needs GCC 13 or later, and \"$*\" is older or missing; install one, and name it with CC=, as in CC=gcc-16" >&2
exit 1
