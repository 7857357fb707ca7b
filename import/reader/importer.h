/* The interface of a file format's importer, and the functions with which importers add runs. */
#pragma once

#include "db/db.h"
#include "import/reader/csv_fields.h"
#include "import/reader/import_options.h"
#include "import/reader/parse_number.h"

typedef struct {
    kw_db *db;
    kw_line_reader *reader; /* an importer reports errors through it */
    const kw_import_options *options;
    const char *format;
    GArray *stored_runs; /* kw_stored_run */
} kw_import_job;

typedef struct {
    const char *name;
    /* True for a line that identifies the format. May be NULL. */
    bool (*has_signature)(const char *line);
    /* Starts at the file's first line. It can be called a second time, after a rollback. */
    void (*import_file)(kw_import_job *job);
    /* A weaker test, used only if no line has any format's signature. May be NULL. */
    bool (*is_candidate)(const char *line);
} kw_importer;

/* A run's identity is a hash of the parsed values, not of the file's bytes, so it does not depend
 * on the encoding or the delimiter. A NULL `text` is hashed as "". */
void kw_hash_text(GChecksum *identity, const char *text);
void kw_hash_number(GChecksum *identity, double value);

/* Inserts a run that is named after the file, and returns its id. */
int64_t kw_insert_imported_run(const kw_import_job *job, const char *identity);

/* Finds or inserts the run with this identity, and appends it to job->stored_runs. */
kw_stored_run kw_find_or_insert_run(const kw_import_job *job, GChecksum *identity);

/* The id of the row of `card` with this device and scope, either of which may be NULL. */
int64_t kw_find_or_insert_gpu(kw_db *db, int64_t run, const char *device, const char *scope);

/* Sets the device of the run's GPUs to the value of --device, if that was given. */
void kw_apply_device_option(const kw_import_job *job, int64_t run);
