/* Measures a model's error on rows or runs that took no part in its training. */
#pragma once

#include "app/training.h"
#include "models/training/accuracy.h"
#include "prediction/model_resolver.h"

typedef struct {
    GPtrArray *sets; /* kw_training_set */
    /* For each set, a kw_test_result array with an entry for each row. An untested row's
     * predicted_w is NAN. */
    GPtrArray *outcomes;
} kw_validation;

/* Tests the rows of options->groups. With resolver->named, it tests that model on the workloads
 * that did not train it. Otherwise it cross-validates by workload, and the rows of every group
 * train. Fails if no row can be tested. Clear `result` after a failure too. */
bool kw_validate_rows(kw_model_resolver *resolver, const kw_training_options *options,
                      kw_validation *result, kw_error *err);

void kw_validation_clear(kw_validation *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_validation, kw_validation_clear)

/* True if the row is a benchmark whose kernels are also calibration workloads, so that holding it
 * out does not hold its kernels out. */
bool kw_shares_calibration(const kw_training_set *set, guint row_index);

/* False for a run with no meter, or with only a host's meter while counters drew power. */
bool kw_has_metered_energy(kw_db *db, int64_t run);

/* Predicts and stores `counted_run`, and returns a one-row query that compares it with
 * `metered_run`: the same run, or another of the same program. NULL on failure. */
sqlite3_stmt *kw_validate_run(kw_model_resolver *resolver, int64_t counted_run, int64_t metered_run,
                              kw_error *err);
