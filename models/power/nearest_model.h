/* Gives a GPU that has no model a first approximation of one, for a meter's readings to correct. */
#pragma once

#include "models/power/model_file.h"

/* A value that is not positive, NAN included, is unknown. */
typedef struct {
    double limit_w, core_mhz, mem_mhz; /* the power limit, and the highest clocks */
} kw_gpu_ratings;

/* Returns the bundled document whose model for counter_source is nearest in ratings, or NULL. */
json_t *kw_find_nearest_bundled_model(const char *counter_source, kw_gpu_ratings ratings);

/* Scales the static power of another device's model by the ratio of the power limits. */
void kw_scale_static_power(kw_model *model, double limit_w);

void kw_scale_dynamic_power(kw_model *model, double factor);
