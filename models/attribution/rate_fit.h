/* Fits each class's counter rates to rows of the overlap matrix. */
#pragma once

#include "models/attribution/class_rates.h"

/* Rows that have a sample, and contain neither totals nor untraced work. */
typedef struct {
    size_t count;
    kw_slot *slots;
    size_t *starts; /* row i has the entries from starts[i] to starts[i + 1] */
    kw_overlap_entry *entries;
} kw_sampled_rows;

kw_attribution kw_fit_rates(const kw_overlap *overlap, const kw_sampled_rows *rows,
                            size_t counter_count);
