/* Builds the page's data of NVTX ranges: lists of Stack and of Range in page/data.d.ts. */
#pragma once

#include "prediction/inputs.h"

/* Divides the predicted energy of `input` among range paths and kernels. `names` is as for
 * kw_read_timeline. Under 300 kB. */
json_t *kw_predict_stacks(const kw_prediction_input *input, const GPtrArray *names);

/* Reads the instances of each range on one GPU, the outermost ranges first. Under 250 kB. */
json_t *kw_read_range_instances(kw_db *db, int64_t gpu_id);
