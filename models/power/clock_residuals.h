/* The model's mean error at each pair of clocks in training, which its smooth curves cannot follow.
 */
#pragma once

#include "models/power/model.h"

/* Returns the logarithm of the factor on the power at the input's clocks; 0 if the model has no
 * residuals. It uses the nearest memory clock, is linear between core clocks, and is constant
 * outside them. Only the difference between two inputs' values is meaningful. */
double kw_interpolate_clock_residual(const kw_model *model, const kw_model_input *input);
