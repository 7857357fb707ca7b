/* Stores a GPU's temperatures, and what a prediction needs to use them. */
#pragma once

#include "analysis/analysis.h"
#include "db/db.h"

/* `part_ids` is indexed by activity, and then by clock state. */
void kw_store_temperatures(kw_db *db, int64_t gpu_id, const kw_capture *capture,
                           const kw_gpu_analysis *result, const int64_t *part_ids);
