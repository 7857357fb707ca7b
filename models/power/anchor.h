/* Scales a model's inputs to a power that is known, from a meter or from the power limit. Most of a
 * model's error is one factor for each workload, and this carries that factor to other clocks. */
#pragma once

#include "models/power/model.h"

/* Makes kw_predict_at_clocks start from the power that kw_predict_energy gives capped inputs under
 * limit_w, the recorded limit. It does nothing if no input is capped. */
void kw_anchor_to_limit(const kw_model *model, kw_model_input *inputs, size_t count,
                        double limit_w);

/* Scales the `count` inputs of one GPU's run so that their mean power at the recorded clocks is
 * measured_w. Inputs without counts are left out of that mean. Returns the factor, or NAN, with the
 * inputs unchanged, if they have no positive energy. */
double kw_anchor_to_measurement(const kw_model *model, kw_model_input *inputs, size_t count,
                                double limit_w, double measured_w);
