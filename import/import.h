/* Detects a file's format and imports it. */
#pragma once

#include "db/db.h"
#include "import/reader/import_options.h"

/* The formats' names, separated by '|'. Free the result with g_free. */
char *kw_list_import_formats(void);

/* Appends a kw_stored_run to `runs` for each run in the file. Call it inside a transaction, and do
 * not commit if it fails. */
bool kw_import_file(kw_db *db, const char *path, const kw_import_options *options, GArray *runs,
                    kw_error *err);
