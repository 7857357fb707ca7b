/* Applies a GPU setting to the model inputs of one prediction input. */
#pragma once

#include "models/power/predict.h"
#include "prediction/input_types.h"

typedef struct {
    bool as_run;      /* use the recorded clocks and power limit, and ignore the other fields */
    kw_clocks clocks; /* NAN keeps the recorded clock */
    double limit_w;   /* NAN keeps the recorded power limit */
} kw_operating_point;

/* Writes an estimate for each model input of `input`. Returns the clocks that the power limit
 * allows; NAN is the recorded clock. */
kw_clocks kw_estimate_model_inputs(const kw_prediction_input *input, kw_operating_point setting,
                                   kw_estimate *estimates);
