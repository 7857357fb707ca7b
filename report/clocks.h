/* Time and energy across clocks, with the Pareto front: lists of Curve in page/data.d.ts. */
#pragma once

#include "prediction/inputs.h"

/* Returns the Advice on the power limit of a whole run, or JSON null without a range of clocks. */
json_t *kw_advise_power_limit(const kw_prediction_input *input);

/* `inputs` holds kw_prediction_input pointers. */
json_t *kw_predict_curves(const GPtrArray *inputs, size_t max_bytes);

/* Returns a curve for each workload that was measured at clocks over 10% apart. */
json_t *kw_read_measured_curves(kw_db *db, size_t max_bytes);
