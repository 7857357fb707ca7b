/* Reads what a command reports about a run that it has just stored. */
#pragma once

#include "db/db.h"

/* Logs the run's rows of the view notes. */
void kw_log_run_notes(kw_db *db, int64_t run);

/* Returns a query with one row: the run's device, time, kernel and launch counts, and energy. */
sqlite3_stmt *kw_query_run_summary(kw_db *db, int64_t run);
