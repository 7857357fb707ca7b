/* Averages the ratios of benchmark pairs by level or by dwarf. */
#pragma once

#include "app/compare/pairs.h"

typedef enum {
    KW_BY_CASE,
    KW_BY_LEVEL,
    KW_BY_DWARF,
    KW_BY_FACTOR,
    KW_BY_KERNEL,
    KW_BY_RANGE
} kw_compare_by;

typedef struct {
    GPtrArray *pairs;   /* kw_pair of one side, scenario, device, energy source and scope */
    guint energy_count; /* pairs that have an energy ratio */
    kw_ratios ratios;   /* geometric means */
    kw_quantity gflops_per_w;
} kw_pair_group;

/* Returns kw_pair_group, sorted by the key that `by` selects: KW_BY_LEVEL or KW_BY_DWARF. Baselines
 * with no candidate are omitted, so that the means of all sides cover the same jobs. */
GArray *kw_group_pairs(const GArray *pairs, kw_compare_by by);
