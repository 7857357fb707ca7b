/* Assigns a timestamp to each reading of a source. */
#pragma once

#include "import/power_logs/log.h"

/* Sorts the readings by time. If any has no timestamp, all are placed `period_s` apart, or get NAN
 * if `period_s` is 0. Readings that share one integer second are spread evenly over it. */
void kw_assign_timestamps(kw_source *source, double period_s);
