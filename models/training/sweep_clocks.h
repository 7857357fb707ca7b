/* Finds the clocks at which the rows of a sweep really ran. A requested clock is not reached if the
 * power limit or the driver holds it down, and a row of a power-limit sweep has no clock. */
#pragma once

#include "models/training/training_rows.h"

/* What a sweep shows of the GPU's own bounds on its clock. */
typedef struct {
    double max_mhz;        /* the highest clock of any row */
    double max_locked_mhz; /* a higher lock changes neither time nor power */
    double limit_w;        /* the power at which the clock sweep levels off; NAN if it does not */
} kw_sweep_bounds;

constexpr int KW_MIN_SWEPT_CLOCKS = 3;

/* True if one workload's rows have KW_MIN_SWEPT_CLOCKS distinct clocks. In every function here, a
 * workload's rows are sorted by clock, and those without a clock come first. */
bool kw_is_clock_sweep(const kw_training_row *rows, size_t row_count);

kw_sweep_bounds kw_find_sweep_bounds(const kw_training_row *rows, size_t row_count);

/* Writes the real state of each row of one workload; core_mhz is NAN if it cannot be inferred. Of
 * the powers, it reads only the last row's. Returns the fraction of the workload's time that does
 * not follow the clock. */
double kw_infer_sweep_clocks(const kw_training_row *rows, size_t row_count, kw_sweep_bounds bounds,
                             kw_model_input *states);
