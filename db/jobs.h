/* Stores the job of a run, and lists jobs. */
#pragma once

#include "db/db.h"
#include "profiler/capture/job_rank.h"

/* Does nothing if rank->job is NULL. */
void kw_store_job(kw_db *db, int64_t run, const kw_rank *rank);

/* Returns a query of the view `jobs`, or NULL if there is no job. */
sqlite3_stmt *kw_query_jobs(kw_db *db);
