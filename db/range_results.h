/* Finds a run's NVTX ranges, and reads their totals over its GPUs. */
#pragma once

#include "db/db.h"

/* An SQL condition: `path` is that of the range `ancestor`, or of one nested in it. */
#define KW_IS_WITHIN_SQL(path, ancestor)                                                           \
    "substr(" path " || ' > ', 1, length(" ancestor ") + 3) = " ancestor " || ' > '"

/* An SQL expression for the range `r`: the work that its time and energy represent. It differs from
 * r.work if the stored instances are a sample. */
#define KW_MEASURED_WORK_SQL                                                                       \
    "(SELECT r.count * sum(weight * work) / sum(weight) FROM instance "                            \
    " WHERE nvtx_range = r.id AND r.work NOT NULL)"

/* Sets `path` to that of the run's range whose path is `text`, or else ends with the names in
 * `text`; NULL if there is none. Free it with g_free. Fails if several paths end with `text`. */
bool kw_match_range_path(kw_db *db, int64_t run, const char *text, char **path, kw_error *err);

/* Like kw_match_range_path, but returns the path, and fails with NULL if there is none. */
char *kw_find_range_path(kw_db *db, int64_t run, const char *text, kw_error *err);

/* Fails, with a hint, if the run has no NVTX range. */
bool kw_check_has_ranges(kw_db *db, int64_t run, kw_error *err);

/* Fails if an earlier version stored ranges of the run, without their kernels. */
bool kw_check_range_kernels(kw_db *db, int64_t run, kw_error *err);

/* Totals over all instances. Unknown values are NAN. */
typedef struct {
    const char *path;
    double instance_count, work; /* work is above 0 */
    double time_s;               /* the maximum over the GPUs */
    /* From the board's meter, if the instances fill the ticks that they overlap. */
    double measured_j;
    double resolution_j; /* the part of measured_j that comes from ticks shared with other work */
} kw_range_result;

/* Returns a kw_range_result for the range `path`, and with includes_nested for those in it. A NULL
 * `path` selects all ranges. The paths are interned in `strings`. */
GArray *kw_read_range_results(kw_db *db, int64_t run, const char *path, bool includes_nested,
                              GStringChunk *strings);
