/* Divides a GPU's predicted energy among stacks of a range path, a PyTorch module and operator,
 * and a kernel, for flame graphs. */
#pragma once

#include "prediction/inputs.h"

/* What a kernel did in a range, outside the ranges that are nested in it. */
typedef struct {
    char *path; /* NULL for work outside every range */
    /* Interned, as in kw_stored_label. All are NULL for idle and unattributed time, and on a GPU
     * without labels. */
    const char *root, *module, *operator_name, *pass;
    const char *kind, *kernel; /* as in kw_prediction_item */
    double time_s, energy_j;   /* energy_j is NAN for a kernel with no counts */
} kw_stack;

/* Returns the stack's root, and each name of its module's path. An index stays with its list, as in
 * "layers.3". Free it with g_strfreev. */
char **kw_list_module_frames(const kw_stack *stack);

/* Returns NULL if the stack has no operator. Free it with g_free. */
char *kw_format_operator_frame(const kw_stack *stack);

/* Returns kw_stack for the whole run `input`, at the recorded clocks; the array owns the paths. The
 * stacks add up to the run, and those of one path and module are adjacent. Where ranges of one
 * parent overlap, as in concurrent threads, they are scaled to fit it. A run that was stored
 * without slices has only stacks with no path. */
GArray *kw_compute_stacks(const kw_prediction_input *input);

/* Returns the stacks within the range `path`, which add up to that range. NULL is the whole run. */
GArray *kw_compute_range_stacks(const kw_prediction_input *input, const char *path);
