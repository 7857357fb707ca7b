/* Predicts the time and energy of one input at each clock pair that its model lists. */
#pragma once

#include "models/power/advice.h"
#include "prediction/predict_run.h"

typedef struct {
    const kw_prediction_input *input;
    size_t pair_count;              /* the number of clock pairs */
    kw_clock_candidate *candidates; /* the recorded clocks, and then each pair */
} kw_clock_predictions;

/* Predicts the total of `input`. Free the result's array with g_free. */
kw_clock_predictions kw_predict_clock_pairs(const kw_prediction_input *input);

/* Like kw_predict_clock_pairs, with a candidate for each of several lower power limits. A limit
 * acts on a GPU's whole run, so `input` must not be from kw_select_inputs. */
kw_clock_predictions kw_predict_power_limits(const kw_prediction_input *input);

/* `predictions` is valid only during the call. */
typedef void kw_item_callback(void *context, const kw_prediction_item *item,
                              const kw_clock_predictions *predictions);

/* Predicts each item of `input` in turn. The power limit applies to the whole input. */
void kw_predict_item_clock_pairs(const kw_prediction_input *input, kw_item_callback *on_item,
                                 void *context);
