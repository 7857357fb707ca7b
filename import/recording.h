/* Stores a capture, with the readings of the meters other than the GPUs' own. */
#pragma once

#include "db/db.h"

/* Calls kw_store_capture, then stores each meter as a source of the run, and an attachment for each
 * scope. Call it inside a transaction. */
bool kw_store_recording(kw_db *db, const char *path, kw_stored_run *stored, kw_error *err);
