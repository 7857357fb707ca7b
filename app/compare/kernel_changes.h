/* Computes each kernel's change between two cases that are whole runs or ranges. */
#pragma once

#include "app/compare/pairs.h"

enum { KW_BEFORE, KW_AFTER, KW_SIDE_COUNT };

/* Means over each case's runs. */
typedef struct {
    char *kind, *name; /* `name` is NULL for idle and unattributed time */
    double launch_count[KW_SIDE_COUNT], time_s[KW_SIDE_COUNT];
    kw_predicted_energy energy[KW_SIDE_COUNT];
    double growth;       /* in joules if has_energy, else in seconds */
    double half_width_j; /* of `growth` */
    bool is_significant; /* it is among the kernels that account for most of the growth */
} kw_kernel_change;

typedef struct {
    GPtrArray *kernels;    /* kw_kernel_change, by the size of the change; the caller frees it */
    bool has_energy;       /* both cases have a counted run and a model */
    const char *work_unit; /* for a range, what the values are per; otherwise NULL */
} kw_kernel_changes;

kw_kernel_changes kw_compare_kernels(kw_comparison *comparison, const kw_pair *pair);

/* Returns the sum of the kernels from first_index on. It has no kind or name. */
kw_kernel_change kw_sum_kernel_changes(const kw_kernel_changes *changes, guint first_index);
