/* Stores the activities of a DCGM log as counters, from which a `dcgm` model predicts. */
#pragma once

#include "import/power_logs/log.h"

/* Call it after kw_log_store. It does nothing unless the log has activities and timestamps. A run
 * that already has them changes only if --period or --source is given, and loses its predictions.
 */
void kw_store_dcgm_activities(const kw_log *log, kw_stored_run stored);
