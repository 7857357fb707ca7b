/* Builds a model's input. To add an input that is not a counter, such as a temperature, add a
 * field to kw_input_conditions for which 0 means unknown, and copy it in kw_build_model_input. */
#pragma once

#include "models/power/model.h"

/* The duration of a time interval, and the GPU's state during it. Use designated initialisers. */
typedef struct {
    double time_s;
    double core_mhz, mem_mhz; /* 0 or NAN if unknown */
    bool is_capped;           /* the driver reported that the power limit lowered the clock */
    bool is_idle;
    bool is_copy; /* a memory copy, whose duration does not depend on the core clock */
    bool is_call; /* one iteration of a benchmark loop, as in a table's row */
} kw_input_conditions;

/* `counts` has a value for each of the model's counters, NAN where one is missing. Utilisations in
 * it are converted to cycle counts in place. The result points to it. It may be NULL. */
kw_model_input kw_build_model_input(const kw_model *model, kw_input_conditions conditions,
                                    double *counts);

/* Adds the time and counts of `addend` to `sum`, whose clocks become the time-weighted means. `sum`
 * and sum_counts start as zeros, and `sum` points to sum_counts afterwards. */
void kw_model_input_add(const kw_model *model, kw_model_input *sum, double *sum_counts,
                        const kw_model_input *addend);

/* Returns the same work at the same clock and voltage, as a prediction at other clocks starts from
 * it: no longer known to be at the power limit. */
static inline kw_model_input kw_clear_capped_flag(kw_model_input input)
{
    input.is_throttled |= input.is_capped;
    input.is_capped = false;
    return input;
}
