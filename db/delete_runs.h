/* Deletes runs, and erases their data from the database file. */
#pragma once

#include "db/db.h"

/* Deletes the runs in one transaction, and logs each of them and each model that was trained on
 * one. `runs` is a NULL-terminated list of ids or names. If one is unknown or ambiguous, nothing is
 * deleted. Call it outside a transaction, and close `db` afterwards. */
bool kw_delete_runs(kw_db *db, char *const *runs, kw_error *err);
