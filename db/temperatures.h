/* Reads stored temperatures, and the power to fit them to. */
#pragma once

#include "db/db.h"
#include "models/thermal/features.h"

/* False for an older database that the SQL extension reads, since it cannot migrate one. */
bool kw_has_temperature_tables(kw_db *db);

bool kw_has_log_temperatures(kw_db *db, int64_t run);

/* Each returns an array of kw_temperature_sample, by time. */
GArray *kw_read_gpu_temperatures(kw_db *db, int64_t gpu_id);
GArray *kw_read_log_temperatures(kw_db *db, int64_t source_id);

/* The lowest core temperature of a log's GPU, less the mean of those of its other GPUs. It shows
 * the GPU's position in the air flow. NAN if there are no others. */
double kw_read_position_offset_c(kw_db *db, int64_t source_id);

/* The rows of a query of one id, which gives the start, the length and the watts of intervals.
 * Returns the mean power of each period from origin_s on, or NAN where they leave a part of it
 * uncovered. */
double *kw_read_period_power(kw_db *db, const char *sql, int64_t id, double origin_s,
                             double period_s, size_t period_count);
