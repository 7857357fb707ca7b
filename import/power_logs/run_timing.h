/* Reads the times of the run to which power readings are attached. */
#pragma once

#include "db/db.h"

typedef struct {
    int64_t run;
    int64_t start_ns;   /* since 1970; 0 if unknown */
    double time_s;      /* NAN if unknown */
    bool is_contiguous; /* the run is one time interval, unlike a profile or a table */
    bool counters_on;   /* its counter source draws power */
} kw_run_timing;

kw_run_timing kw_read_run_timing(kw_db *db, int64_t run);

/* Returns the kw_span of each launch, or else of each benchmark result, or else of the whole run,
 * relative to the run's start and sorted by start. The run must be contiguous. */
GArray *kw_read_busy_spans(kw_db *db, const kw_run_timing *timing);
