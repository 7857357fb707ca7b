/* Calibrates a model's 90% intervals on held-out errors, by conformal prediction. */
#pragma once

#include "models/training/regression.h"

/* Sets the scores of one workload's results, which must be from a model with an interval_scale
 * of 1. The scores of a row that says nothing of that kind of error are NAN. */
void kw_score_workload(const kw_training_row *rows, size_t row_count, kw_test_result *results);

/* Sets the model's interval scales from the scored results of the rows with is_included[r] set. An
 * adapted model keeps its scale for power. */
void kw_calibrate_intervals(kw_model *model, const kw_training_row *rows,
                            const kw_test_result *results, const bool *is_included,
                            size_t row_count, kw_fit_options options);
