/* Reads and runs the user's SQL statements, with what_if registered. */
#pragma once

#include "db/db.h"

typedef struct {
    /* If true, the statements run in one transaction. If false, none runs unless all are queries.
     */
    bool allows_writes;
    /* Must step through `statement` with kw_db_step, which executes it. */
    void (*on_statement)(void *context, kw_db *db, sqlite3_stmt *statement);
    void *context;
} kw_script_options;

/* Reads a UTF-8 or UTF-16LE file, or standard input if `path` is NULL. Returns UTF-8 text to free
 * with g_free, or NULL. */
char *kw_read_sql_script(const char *path, kw_error *err);

bool kw_run_sql_script(kw_db *db, const char *script, kw_script_options options, kw_error *err);
