/* Predicts the duration of work on another GPU, from the peak rates of the two GPUs' models. */
#pragma once

#include "common/error.h"
#include "models/power/model.h"

/* A ratio is the source's peak rate over the target's, so it is the slowdown of work that is bound
 * by that resource. */
typedef struct {
    const kw_model *source, *target;
    double term_ratios[KW_MAX_TERMS]; /* for each of the source's terms; 0 if it bounds no time */
    double sm_ratio, l2_ratio, dram_ratio;
} kw_transfer;

/* Fails if a model has no peak rates of the core or the DRAM, or counts fractions of its own peaks.
 * `transfer` points to the two models. */
bool kw_prepare_transfer(const kw_model *source, const kw_model *target, kw_transfer *transfer,
                         kw_error *err);

/* Returns the target's input at its highest clocks, for kw_predict_at_clocks. source_input and
 * target_input are the same recorded work, each with the counters of its model. Idle time and
 * copies over PCIe depend on the host, and keep their duration. If the target's
 * power limit is unknown, throttled work keeps its fraction of the highest clock. */
kw_model_input kw_transfer_input(const kw_transfer *transfer, const kw_model_input *source_input,
                                 const kw_model_input *target_input);
