/* Fits the voltage curve, and the split of static and clock power, to sweeps without counters.
 *
 * power = static + V(f)^2 x clock power + workload power x (speed x (u + (1 - u) x V(f)^2) + a). A
 * workload's factor follows from its power at its highest clock. Its uncore fraction u is
 * proportional to the fraction of its time that does not follow the clock. */
#pragma once

#include "models/training/fit.h"

/* The rows are ordered as sweep_clocks.h requires, and have KW_MIN_SWEPT_WORKLOADS workloads or
 * more. Sets the terms of `model`. `report` may be NULL. */
bool kw_fit_sweep_model(kw_model *model, const kw_training_row *rows, size_t row_count,
                        kw_fit_report *report, kw_error *err);

/* Predicts each workload's power at its lower clocks from its times and its power at the highest,
 * with a fit to the other workloads. Every other row gets a predicted_w of NAN. */
bool kw_cross_validate_sweep(const kw_training_row *rows, size_t row_count, kw_test_result *results,
                             kw_error *err);
