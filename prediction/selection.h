/* Narrows prediction inputs to an NVTX range, and regroups their items by shape, range or PyTorch
 * label. */
#pragma once

#include "prediction/input_types.h"

typedef enum {
    KW_GROUP_BY_KERNEL,
    KW_GROUP_BY_SHAPE,
    KW_GROUP_BY_RANGE,
    KW_GROUP_BY_OPERATOR,
    KW_GROUP_BY_MODULE
} kw_grouping;

static inline bool kw_is_by_label(kw_grouping grouping)
{
    return grouping == KW_GROUP_BY_OPERATOR || grouping == KW_GROUP_BY_MODULE;
}

/* A zeroed selection is the whole run, by kernel. */
typedef struct {
    const char *range; /* see kw_find_range_path; NULL for the whole run */
    kw_grouping grouping;
} kw_selection;

static inline bool kw_is_default_selection(kw_selection selection)
{
    return !selection.range && selection.grouping == KW_GROUP_BY_KERNEL;
}

/* Describes an item that is a launch configuration, a range or a label. Unknown values are NULL or
 * NAN. */
typedef struct kw_item_details {
    const char *grid, *block;
    const char *label_detail; /* an operator's pass, or a module's root */
    double shared_bytes, register_count;
    double instance_count;
    double work;          /* the sum of the range's payloads */
    double measured_work; /* the work that its energy represents; see KW_MEASURED_WORK_SQL */
} kw_item_details;

/* Replaces inputs->entries with one input for each GPU that has the selected rows. With a range,
 * an input's name is its path, and its `details` are the range's.
 *
 * With KW_GROUP_BY_RANGE, each item is a range of the kind "range", whose `kernel` is its path.
 * Ranges overlap, so the total of such an input is valid only for its clocks.
 *
 * By operator or module, the items are those of kw_group_by_label.
 *
 * Call it at most once. Fails if the run has no such rows. */
bool kw_select_inputs(kw_prediction_inputs *inputs, kw_selection selection, kw_error *err);

/* Returns a table from each kernel name of `inputs` to its distinct short name. */
GHashTable *kw_shorten_input_names(const kw_prediction_inputs *inputs);

void kw_selected_data_free(struct kw_selected_data *data);
