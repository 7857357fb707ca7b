/* Stores a capture as one run, plus one run for each secondary counter track. */
#pragma once

#include "db/db.h"

/* Call it inside a transaction. `path` is a capture file or directory. */
bool kw_store_capture(kw_db *db, const char *path, kw_stored_run *stored, kw_error *err);
