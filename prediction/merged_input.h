/* Reduces a prediction input for predicting its total at many clocks. */
#pragma once

#include "prediction/inputs.h"

/* Up to this number of model inputs, nothing is merged and the total is exact. */
constexpr int KW_MAX_UNMERGED_INPUTS = 2000;

typedef struct {
    kw_prediction_input input;   /* has a single item, which spans all of its model inputs */
    kw_input_cache *precomputed; /* the model inputs point into this array */
} kw_merged_input;

/* Sums the model inputs that have similar clocks and bottlenecks. Such inputs slow down by similar
 * factors, so the error in total time and energy is of second order. */
kw_merged_input kw_merge_input(const kw_prediction_input *input);

void kw_merged_input_clear(kw_merged_input *merged);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_merged_input, kw_merged_input_clear)
