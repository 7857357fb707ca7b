/* Stores the power readings of one source, and reads them back as time intervals. */
#pragma once

#include "db/db.h"
#include "import/power_logs/coverage.h"

/* Replaces the readings of a row of log_source with `readings` (kw_reading). Returns their energy,
 * or NAN unless they cover `range` (see kw_series). For a chosen source, the run gets a note about
 * any time that is interpolated or not covered. */
double kw_store_readings(kw_db *db, int64_t source_id, const GArray *readings, kw_time_range range);

/* Returns an array of kw_interval, relative to the start of the source's run. */
GArray *kw_read_power_intervals(kw_db *db, int64_t source_id);

/* Replaces the stored temperatures of a source. */
void kw_store_log_temperatures(kw_db *db, int64_t source_id, const GArray *readings);
