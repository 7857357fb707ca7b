/* Builds training rows by pairing measured power with counts of the same workload. */
#pragma once

#include "db/training_rows.h"
#include "profiler/capture/format.h"

/* Returns the sweep of this device and scope as an array of one kw_training_set, or an empty one.
 */
GPtrArray *kw_find_device_sweep(kw_db *db, const char *device, const char *scope);

/* Returns a non-empty array of kw_training_set, or NULL on failure. Sweeps come last, and the
 * others have no rows yet. */
GPtrArray *kw_find_training_sets(kw_db *db, const kw_training_filter *filter, kw_error *err);

/* Selects the terms whose counters at least 90% of the set's pairs have. `features` is passed to
 * kw_model_select_terms. */
bool kw_choose_training_terms(kw_db *db, kw_training_set *set, const char *const *features,
                              kw_error *err);

/* Fills set->rows and set->origins, with the counters of set->model. */
bool kw_read_training_rows(kw_db *db, kw_training_set *set, kw_error *err);
