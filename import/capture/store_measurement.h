/* Stores what a GPU's meter measured. */
#pragma once

#include "analysis/measurement.h"
#include "db/db.h"

/* Stores the total, the power samples and the split by process of the `card` row gpu_id. */
void kw_store_measurement(kw_db *db, int64_t gpu_id, kw_span run,
                          const kw_measurement *measurement);

/* Replaces the GPU's processes, and its segments from the first of split->segments on. */
void kw_store_process_split(kw_db *db, int64_t gpu_id, int64_t run_start_ns,
                            const kw_process_split *split);
