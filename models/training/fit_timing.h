/* Fits the time model to the rows whose metered and profiled clocks differ. */
#pragma once

#include "models/training/training_rows.h"

/* The time model of a GPU whose work was never timed at two clocks. */
kw_time_model kw_get_prior_timing(void);

/* Without enough such rows, the parameters keep their priors. `weights` has one element per row.
 * The model's clock ranges must be set. The interval scales are left at 0. With `adapt`, the terms'
 * max_rate are those of the base model. */
void kw_fit_timing(kw_model *model, const kw_training_row *rows, const double *weights,
                   size_t row_count, bool adapt, bool has_micro_rows);
