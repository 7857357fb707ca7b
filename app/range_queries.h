/* The queries behind the tables of NVTX ranges. They read a run's stored prediction. */
#pragma once

#include "app/energy_cost.h"
#include "prediction/model_resolver.h"

typedef struct {
    int64_t run;
    const char *path; /* selects this range and those nested in it; NULL for all */
    kw_cost_rates cost_rates;
} kw_range_query;

int64_t kw_count_ranges(kw_db *db, const kw_range_query *query);

/* Returns every column of each range, in the order of their first use. */
sqlite3_stmt *kw_query_ranges(kw_db *db, const kw_range_query *query);

/* Returns a summary of the max_count ranges with the most energy (0 for all), ordered by path. */
sqlite3_stmt *kw_query_top_ranges(kw_db *db, const kw_range_query *query, int max_count);

/* Predicts and stores `counted_run`, and returns a one-row query that compares its range `range`
 * with the meter's energy of that range in `metered_run`. NULL on failure. */
sqlite3_stmt *kw_validate_range(kw_model_resolver *resolver, int64_t counted_run,
                                int64_t metered_run, const char *range, kw_error *err);
