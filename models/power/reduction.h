/* Reduces a model to the counters that a run has. Each missing counter becomes a non-negative
 * linear combination of the others, and the error of that widens the model's intervals. */
#pragma once

#include "common/error.h"
#include "models/power/model.h"

#include <jansson.h>

typedef struct {
    size_t counter_index, parent_index;    /* see kw_counter_traits */
    double weights[KW_MAX_MODEL_COUNTERS]; /* of each counter; 0 for the missing ones */
} kw_imputed_counter;

/* Plain data. A zero-initialised reduction imputes nothing. */
typedef struct {
    size_t imputed_count;
    kw_imputed_counter imputed[KW_MAX_MODEL_COUNTERS];
    double max_rates[KW_MAX_MODEL_COUNTERS]; /* a counter's rate is clamped to this in the sums */
} kw_reduction;

/* Sets is_present[c] for each counter whose count is not NAN. */
void kw_mark_present_counters(const kw_model *model, const double *counts, bool *is_present);

/* Sets is_present for the counter that kw_find_model_counter finds, and returns its index or -1. */
int kw_mark_named_counter(const kw_model *model, const char *name, bool *is_present);

/* Fills `reduction`, and sets model->reduction_half_width. `model` is from `document`, and
 * `is_present` has an element for each of its counters. Fails, and names the unit, if no counter of
 * the model's DRAM, L2 or tensor unit is present. */
bool kw_reduce_model(const json_t *document, kw_model *model, const bool *is_present,
                     kw_reduction *reduction, kw_error *err);

/* The same, but it imputes whole units too: a meter then corrects the model. */
bool kw_reduce_model_for_meter(const json_t *document, kw_model *model, const bool *is_present,
                               kw_reduction *reduction, kw_error *err);

/* Overwrites the missing counters in `counts`, which is that of a kw_model_input of `time_s`. */
void kw_impute_counts(const kw_model *model, const kw_reduction *reduction, double time_s,
                      double *counts);

/* Returns the names of the counters that are not present, joined by commas. Free it with g_free. */
char *kw_list_missing_counters(const kw_model *model, const bool *is_present);
