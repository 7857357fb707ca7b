/* The queries of `predict` about a database and a run, apart from the prediction itself. */
#pragma once

#include "db/db.h"

/* True if the file exists, and it or the directory for its journal cannot be written. */
bool kw_is_database_read_only(const char *path);

/* False for a rank whose GPUs were recorded by another rank. */
bool kw_run_has_gpu(kw_db *db, int64_t run);

/* Returns the measured energy of a run that also has counters, or NAN. `scope` receives its scope,
 * which the caller frees with g_free. */
double kw_read_measured_energy_j(kw_db *db, int64_t run, char **scope);
