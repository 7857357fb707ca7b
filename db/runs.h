/* Looks up runs, and inserts the notes and counter names that every importer needs. */
#pragma once

#include "db/statement.h"

typedef struct {
    int64_t run;
    bool is_new; /* false if the database already had the run */
} kw_stored_run;

/* Looks up the run with this identity. If there is none, `run` is 0 and `is_new` is true. */
kw_stored_run kw_find_stored_run(kw_db *db, const char *identity);

/* Returns the ids (int64_t, ascending) of the run whose id is id_or_name, or else of all runs of
 * that name. Returns NULL if there is none. */
GArray *kw_find_runs(kw_db *db, const char *id_or_name, kw_error *err);

/* Returns the id of the counter `name`, which is inserted if it is new. */
int64_t kw_db_intern_counter(kw_db *db, const char *name);

void kw_add_note(kw_db *db, int64_t run, const char *format, ...) G_GNUC_PRINTF(3, 4);
