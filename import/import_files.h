/* Imports a list of files in one transaction, and attaches the power logs among them to a run. */
#pragma once

#include "import/import.h"
#include "import/power_logs/attach.h"

typedef struct {
    char *const *paths; /* NULL-terminated */
    kw_import_options options;
    const char *attach_run;           /* the number or name of a run; NULL attaches nothing */
    kw_attach_options attach_options; /* its `run` is ignored */
} kw_import_request;

typedef struct {
    const char *path, *format; /* `format` is an interned string */
    kw_stored_run stored;
    int64_t workload_count, launch_count, reading_count, result_count;
} kw_imported_run;

/* Waits a few seconds for processes that write to a capture directory among `paths`, and fails if
 * one remains: the import of a partial capture would mark the whole capture as stored. */
bool kw_wait_for_capture_writers(char *const *paths, kw_error *err);

/* Returns an array of kw_imported_run, and appends lines about the attachments to `report`. On
 * failure it returns NULL and leaves the transaction uncommitted, for kw_db_close to roll back. */
GArray *kw_import_files(kw_db *db, const kw_import_request *request, GString *report,
                        kw_error *err);
