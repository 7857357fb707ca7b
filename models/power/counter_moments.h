/* A summary of a model's training rows, from which missing counters are estimated. It is the
 * optional key "counter_moments" of a model in a file. */
#pragma once

#include "models/power/model.h"

#include <jansson.h>

typedef struct {
    double workload_count;
    /* The mean product of two counters' counts per joule, in the order of the model's counters. */
    double products[KW_MAX_MODEL_COUNTERS][KW_MAX_MODEL_COUNTERS];
} kw_counter_moments;

/* Adds a row. `moments` starts as zeros, and the weights of all rows sum to 1. */
void kw_counter_moments_add_row(kw_counter_moments *moments, const kw_model *model,
                                const kw_model_input *input, double power_w, double weight);

/* Stores `moments` in the entry of `model` in `document`. */
void kw_write_counter_moments(json_t *document, const kw_model *model,
                              const kw_counter_moments *moments);

/* Returns false if the entry of `model` has no valid moments of all its counters. */
bool kw_read_counter_moments(const json_t *document, const kw_model *model,
                             kw_counter_moments *moments);
