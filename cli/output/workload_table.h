/* Writes the stored workloads as a CSV table that `import` reads back without loss. */
#pragma once

#include "cli/table.h"

/* Writes `run`, or all runs if it is 0. Fails before it writes anything if there is no row. */
bool kw_write_workload_table(FILE *out, kw_db *db, int64_t run, const char *range, kw_error *err);
