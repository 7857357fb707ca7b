/* Nested cross-validation over workloads: each fold repeats the whole fit, including model
 * selection, without its workloads. It is the source of every held-out error and interval scale. */
#pragma once

#include "common/error.h"
#include "models/training/regression.h"

constexpr int KW_MIN_WORKLOADS = 5;

/* Leave-one-out validation is O(n^2) in the workload count. Above KW_MAX_LEAVE_ONE_OUT workloads,
 * the micro-benchmarks are split into KW_FOLD_COUNT folds. So are the targets, if they alone exceed
 * it. */
constexpr int KW_MAX_LEAVE_ONE_OUT = 128;
constexpr int KW_FOLD_COUNT = 10;

/* True if kw_cross_validate holds a tested workload out together with others. NULL tests all rows.
 */
bool kw_uses_grouped_folds(const kw_training_row *rows, const bool *tested, size_t row_count);

/* Writes a result for each row. A tested row is predicted by a copy of `unfitted` that is fitted to
 * the other folds, with intervals calibrated on their errors; the result does not depend on which
 * other rows are tested. Untested rows and outliers get a predicted_w of NAN. */
bool kw_cross_validate(const kw_model *unfitted, const kw_training_row *rows, const bool *tested,
                       size_t row_count, kw_fit_options options, kw_test_result *results,
                       kw_error *err);
