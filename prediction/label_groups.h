/* Groups the shares of a GPU's slices by PyTorch operator, or by module. */
#pragma once

#include "prediction/labels.h"

/* The strings are interned. `name` is NULL unless `kind` is "operator" or "module". */
typedef struct {
    const char *kind, *name;
    const char *detail; /* an operator's pass, or a module's root */
    double launch_count;
    GArray *shares; /* kw_share, one for each slice */
} kw_label_group;

/* Returns kw_label_group for the whole run if range_id is 0, and otherwise for that range, whose
 * path is `path`. The groups add up to it. The array owns their shares. */
GArray *kw_group_by_label(const kw_slices *slices, int64_t range_id, const char *path,
                          bool is_by_module);
