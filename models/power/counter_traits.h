/* Derives the properties of a model's counters from its terms. */
#pragma once

#include "models/power/model.h"

typedef struct {
    const char *unit;    /* of the term that counts it; NULL if it only modifies other terms */
    bool is_on_core;     /* that term is in the core's clock domain */
    size_t parent_index; /* a counter that includes this one's events, or its own index */
    double max_rate;     /* the highest rate in training; for a parent, an upper bound of that */
    double energy_j;     /* the derivative of energy by its count, with all at their max_rate */
} kw_counter_traits;

/* Writes the traits of each of the model's counters. They point into `model`. */
void kw_derive_counter_traits(const kw_model *model, kw_counter_traits *traits);
