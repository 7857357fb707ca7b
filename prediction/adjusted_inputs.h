/* Reads a run's prediction inputs, scaled to its measured power or moved to another GPU. */
#pragma once

#include "prediction/inputs.h"

/* A zeroed adjustment changes nothing. */
typedef struct {
    bool scales_to_measured;
    json_t *target_model; /* the document of the GPU to predict for, or NULL */
} kw_adjustment;

static inline bool kw_is_adjusted(kw_adjustment adjustment)
{
    return adjustment.scales_to_measured || adjustment.target_model;
}

/* Like kw_read_prediction_inputs. With a target, the result has that model, its highest clocks and
 * its power limit, and must not be predicted with kw_operating_point.as_run. */
kw_prediction_inputs *kw_read_adjusted_inputs(kw_model_resolver *resolver, int64_t run,
                                              kw_input_options options, kw_adjustment adjustment,
                                              kw_error *err);
