/* Predicts each item of one prediction input at one GPU setting. */
#pragma once

#include "prediction/inputs.h"
#include "prediction/operating_point.h"

typedef struct {
    const kw_prediction_input *input;
    kw_prediction_item item; /* a total has the input's name, and the kind "total" */
    const char *quality;     /* NULL if the energy is unknown */
    double core_mhz, mem_mhz;
    kw_estimate estimate;
} kw_prediction;

/* Appends a kw_prediction to `rows` for each item of `input`, and returns their total. */
kw_prediction kw_predict_items(const kw_prediction_input *input, kw_operating_point setting,
                               GArray *rows);

/* Returns the value of the column `quality`, or NULL if the energy is unknown. */
const char *kw_classify_quality(const kw_prediction *row);

/* Returns the values that are printed and stored. Unknown values are NAN. */
kw_bounded_estimate kw_bound_prediction(const kw_prediction *row);
