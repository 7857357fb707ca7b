/* Parses the results that HPL, Intel LINPACK, HPCG, NPB and SHOC print. */
#pragma once

#include "db/db.h"

/* True if the file is the output of one of them, even if it ends before the first result. */
bool kw_is_benchmark_output(const char *path);

/* Stores all of the file's results for `gpu_id`, or none. Fails if the file has no result.
 * Timestamps are parsed in the local time zone. */
bool kw_store_benchmark_output(kw_db *db, int64_t gpu_id, const char *path, kw_error *err);
