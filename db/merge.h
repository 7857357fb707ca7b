/* Copies into a database the rows of other databases that it lacks. */
#pragma once

#include "db/db.h"

/* Checks the databases in the NULL-terminated `paths`, except target_path itself. Returns an array
 * for kw_merge_databases, or NULL. It is ordered by first run, so that run ids do not depend on
 * file names. */
GArray *kw_open_merge_inputs(char *const *paths, const char *target_path, kw_error *err);

/* Merges all inputs in one transaction, or none. Logs the number of new runs, each table that has
 * conflicting rows, and each table that is not kernwatt's. */
bool kw_merge_databases(kw_db *target, GArray *inputs, kw_error *err);
