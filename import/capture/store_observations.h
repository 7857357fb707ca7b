/* Stores observations, from which training rows are made. */
#pragma once

#include "analysis/observations.h"
#include "db/db.h"

/* `counter_ids` has the row id of each of observation->counts. A count of NAN is not stored. */
void kw_store_observation(kw_db *db, int64_t gpu_id, const kw_observation *observation,
                          const int64_t *counter_ids, size_t counter_count);
