#include "import/capture/store_observations.h"

#include <math.h>

void kw_store_observation(kw_db *db, int64_t gpu_id, const kw_observation *observation,
                          const int64_t *counter_ids, size_t counter_count)
{
    const double *counts = observation->counts;
    const int64_t id = kw_db_execute(
        db,
        "INSERT INTO observation (card, workload_group, workload, core_mhz, mem_mhz, time_s, "
        "power_w, temperature_c, capped, busy, counted) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        KW_VALUES(KW_INT(gpu_id), KW_TEXT(observation->group), KW_TEXT(observation->workload),
                  KW_REAL(observation->core_mhz), KW_REAL(observation->mem_mhz),
                  KW_REAL(observation->time_s), KW_REAL(observation->power_w),
                  KW_REAL(observation->temperature_c), KW_INT(observation->capped),
                  KW_REAL(observation->busy), KW_INT(counts != nullptr)));
    for (size_t c = 0; counts && c < counter_count; c++)
        if (!isnan(counts[c]))
            kw_db_execute(
                db, "INSERT INTO observation_count (observation, counter, value) VALUES (?, ?, ?)",
                KW_VALUES(KW_INT(id), KW_INT(counter_ids[c]), KW_REAL(counts[c])));
}
