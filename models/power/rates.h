/* Computes the event rates of a model's terms, and its voltage factor. */
#pragma once

#include "models/power/model.h"

#include <math.h>

static inline double kw_resolve_clock_mhz(double mhz, const double trained_mhz[2])
{
    return isnan(mhz) ? trained_mhz[1] : mhz;
}

/* This and the next three functions write one value for each term. */
void kw_compute_term_events(const kw_model *model, const double *counts, double *events);

/* Events per second: 1 for the constant term, and the frequency in Hz for a clock term. */
void kw_compute_term_rates(const kw_model *model, const kw_model_input *input, double *rates);

/* Scales `rates` from the input's clocks to the model's maximum. The two arrays may be the same. */
void kw_scale_rates_to_max_clocks(const kw_model *model, const kw_model_input *input,
                                  const double *rates, double *scaled_rates);

/* Applies the load exponent, the duty cycle and clock_fraction to `rates`, in place. The results
 * multiply the coefficients, together with the voltage factor. */
void kw_weight_rates(const kw_model *model, const kw_model_input *input, double *rates);

/* Returns the step of the voltage curve that contains the input's voltage. step_fraction is the
 * position in it: 0 to 1, or more above the maximum clock, where the last step is extrapolated. */
size_t kw_find_voltage_step(const kw_model *model, const kw_model_input *input,
                            double *step_fraction);

/* Energy per event at the input's core clock, relative to that at the model's maximum clock. A
 * clock that no power limit chose is taken as locked. */
double kw_compute_voltage_factor(const kw_model *model, const kw_model_input *input);

/* What model->heavy_load adds to the voltage factor `voltage`, per unit of its lost_fraction.
 * power_w is the power without that addition. */
double kw_compute_heavy_load_excess(const kw_model *model, double voltage, double power_w);
