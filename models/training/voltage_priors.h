/* The voltage curve that a fit starts from. Without a clock sweep, the fit keeps it. */
#pragma once

#include "models/power/model.h"

/* Sets the voltage curve and locked_clock_ratio: those of sweep_model, or if that is NULL, those of
 * the public sweeps of the model's device, or else general ones. core_mhz must be set. */
void kw_set_prior_voltage(kw_model *model, const kw_model *sweep_model);

/* In a fitted model of one clock, sets clock_fraction so that the power which does not follow the
 * clock is sweep_model's. It does nothing if sweep_model is NULL. */
void kw_split_static_power(kw_model *model, const kw_model *sweep_model);
