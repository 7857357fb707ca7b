/* Maps hardware counters to the terms of a model. */
#pragma once

#include "models/power/model.h"

/* Removes the chip-specific parts of a counter name: "TPC.Group.x__y_realtime.sum" becomes "x__y".
 * Free the result with g_free. */
char *kw_normalize_counter_name(const char *name);

/* Returns the index of the model's counter that is called `name` before normalisation, or else of
 * an equivalent one, such as sm_efficiency for sm_activity. Returns -1 if there is none. */
int kw_find_model_counter(const kw_model *model, const char *name);

/* Sets the model's terms: the static ones, and each one whose counters are in `keys`. If `features`
 * is not NULL, it must contain a term's name, unit or first counter. Both lists are
 * NULL-terminated. */
void kw_model_select_terms(kw_model *model, const char *const *keys, const char *const *features);

/* True if `name` is the name, unit or first counter of any term. */
bool kw_is_feature(const char *name);
