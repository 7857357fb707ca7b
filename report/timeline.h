/* Builds the data of a run's charts over time: PowerSource and Timeline of page/data.d.ts. */
#pragma once

#include "prediction/inputs.h"

/* Reads the meter of `gpu`, which is a UUID or NULL, and every log attached to `run`. */
json_t *kw_read_power(kw_db *db, int64_t run, const char *gpu);

/* `names` has the name, or NULL, of each row in the page's list of kernels, to which lanes refer by
 * index. `input` may be NULL. Returns JSON null if no launch has a time. */
json_t *kw_read_timeline(kw_db *db, int64_t gpu_id, const kw_prediction_input *input,
                         const GPtrArray *names);
