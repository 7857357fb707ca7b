/* Fits the error that all workloads share at a pair of clocks. */
#pragma once

#include "models/training/training_rows.h"

/* Sets model->clock_residuals from the target rows, after the model's other parameters are fitted.
 * It sets none unless they reduce the error of workloads that are left out of them. */
void kw_fit_clock_residuals(kw_model *model, const kw_training_row *rows, size_t row_count);
