/* Stores a GPU's launch shapes, launches and launch totals. */
#pragma once

#include "analysis/analysis.h"
#include "db/db.h"

/* `activity_ids` has the row id of each of the result's activities. Returns the row id of each of
 * `shapes`, or 0 for one that the GPU did not launch. Free it with g_free. */
int64_t *kw_store_shapes(kw_db *db, const GArray *shapes, const kw_gpu_analysis *result,
                         const int64_t *activity_ids);

void kw_store_launches(kw_db *db, int64_t gpu_id, const kw_capture *capture,
                       const kw_gpu_analysis *result, const int64_t *activity_ids,
                       const int64_t *shape_ids);
