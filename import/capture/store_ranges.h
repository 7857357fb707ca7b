/* Stores a GPU's NVTX ranges, their instances, and their shares of the slices. */
#pragma once

#include "analysis/analysis.h"
#include "db/db.h"

/* `counter_ids` has an id for each of the GPU's counters, and `slice_ids` for each slice. */
void kw_store_ranges(kw_db *db, int64_t gpu_id, const kw_capture *capture,
                     const kw_gpu_analysis *result, const int64_t *counter_ids,
                     const int64_t *slice_ids);
