/* Turns the results of whole runs into results of their NVTX ranges, per unit of work. */
#pragma once

#include "app/compare/cases.h"

/* Replaces each kw_result of `results` with one for each range that comparison->selection selects.
 * Runs with no such range are skipped. Fails if no run of `side` has one. */
bool kw_expand_range_results(kw_comparison *comparison, const kw_side *side, GArray *results,
                             kw_error *err);

/* Divides the time and energy of each range's results by its work. If any result of a range has no
 * work, all are divided by their instance counts. Call it after every side is loaded. */
void kw_normalize_range_results(kw_comparison *comparison);

/* Returns the number of `result`'s units in the same range of `run`; 1 if `result` is no range. */
double kw_read_unit_count(kw_comparison *comparison, kw_db *db, int64_t run,
                          const kw_result *result);

/* Sets the energy of `result`, a repeat of `job_case`, to its range's prediction per unit, and adds
 * that to job_case->prediction. A run's ranges are predicted together, and cached. */
bool kw_predict_range_result(kw_comparison *comparison, kw_case *job_case, kw_result *result,
                             kw_error *err);
