/* Selects the hyperparameters of the power regression, and fits it. */
#pragma once

#include "common/error.h"
#include "models/training/prepared_rows.h"
#include "models/training/regression.h"

/* Fits the model's coefficients and voltage curve to rows prepared with it. On success the caller
 * may bootstrap `regression`. In either case, call kw_regression_free. */
bool kw_select_and_fit(kw_model *model, const kw_prepared_rows *prepared, kw_fit_options options,
                       kw_regression *regression, kw_error *err);
