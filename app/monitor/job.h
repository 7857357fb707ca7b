/* Stores a monitor's totals as a batch job's run, and stops the monitor from the job's epilog. */
#pragma once

#include "app/monitor/live_energy.h"

typedef enum { KW_JOB_PARTIAL, KW_JOB_COMPLETE } kw_job_state;

/* Takes the lock that allows one monitor of `job` in this database, until this process exits. */
bool kw_job_lock(const char *db_path, const char *job, kw_error *err);

/* For a monitor that is not detached; otherwise kw_job_stop removes the file. */
void kw_job_remove_lock_file(const char *db_path, const char *job);

/* Stores the current totals. If `run` is 0, it inserts a run and sets `run` to its id. */
bool kw_job_store(kw_db *db, const char *job, const kw_live_energy *live, kw_job_state state,
                  int64_t *run, kw_error *err);

/* Terminates the monitor of `job` and waits for it. If the monitor exited earlier, the run's time
 * is extended to now and the run is marked as partial. */
bool kw_job_stop(const char *db_path, const char *job, kw_error *err);
