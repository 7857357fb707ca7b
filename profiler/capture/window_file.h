/* Writes the lines with which kernwatt's workloads declare windows to the enclosing recording. */
#pragma once

#include <inttypes.h>
#include <stdio.h>

/* `windows` is the file at $KERNWATT_WINDOWS, opened for appending. Sets errno on failure. */
static inline bool kw_declare_window(FILE *windows, int64_t start_ns, int64_t end_ns, int64_t calls,
                                     const char *name)
{
    return fprintf(windows, "%" PRId64 " %" PRId64 " %" PRId64 " %s\n", start_ns, end_ns, calls,
                   name) > 0 &&
           fflush(windows) == 0;
}
