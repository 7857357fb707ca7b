/* Stores capture directories in the database: the current recording's, and orphans. */
#pragma once

#include "db/db.h"
#include "profiler/capture/directory.h"

/* Stores the capture at `path` in one transaction. The directory is not deleted. */
bool kw_store_capture_directory(kw_db *db, const char *path, kw_stored_run *stored, kw_error *err);

/* Stores and deletes the captures that killed or failed recordings left beside the database.
 * Failures are only logged. Call it outside a transaction. */
void kw_store_orphans(const kw_db *db);

/* Makes kw_store_orphans skip `directory`. */
void kw_disable_recovery(const kw_capture_directory *directory);

/* Calls kw_db_open and then kw_store_orphans, for a command that writes. */
kw_db *kw_open_writable_db(const char *path, kw_db_mode mode, kw_error *err);
