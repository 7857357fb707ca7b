/* Executes statements on an SQLite connection.
 *
 * A failure is sticky: later statements do nothing, and kw_db_commit or kw_db_check reports the
 * first failure. The code between them needs no checks of its own. */
#pragma once

#include "common/base.h"
#include "common/error.h"

#include <glib.h>

/* The loadable extension calls the SQLite of the program that loads it, and links none. */
#ifndef KW_SQL_EXTENSION
#define SQLITE_CORE
#endif
#include <sqlite3ext.h>
SQLITE_EXTENSION_INIT3

typedef struct {
    sqlite3 *handle;
    char *path;
    GHashTable *statements;         /* the address of the SQL text -> its prepared statement */
    struct kw_row_batch *row_batch; /* NULL until kw_get_row_batch; `handle` owns it */
    bool is_borrowed, is_read_only, failed;
    kw_error failure;
    int64_t lock_wait_ms, mtime_ns; /* time waited for a lock while the file had this mtime */
} kw_db;

/* The caller sets `handle`. `path` names the database in messages. */
kw_db *kw_db_new(const char *path);

/* Opens an empty in-memory database. A failure to open it is sticky. */
kw_db *kw_db_open_memory(void);

/* Rolls back an open transaction. A borrowed handle stays open. */
void kw_db_close(kw_db *db);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kw_db, kw_db_close)

/* A bound parameter. NAN and NULL bind as SQL NULL. */
typedef struct {
    int type;
    int64_t integer; /* for a blob, its size in bytes */
    double real;
    const void *bytes;
} kw_value;

#define KW_INT(value) ((kw_value){.type = SQLITE_INTEGER, .integer = (int64_t)(value)})
#define KW_REAL(value) ((kw_value){.type = SQLITE_FLOAT, .real = (value)})
#define KW_TEXT(value) ((kw_value){.type = SQLITE_TEXT, .bytes = (value)})
#define KW_BLOB(value, size)                                                                       \
    ((kw_value){.type = SQLITE_BLOB, .bytes = (value), .integer = (int64_t)(size)})
#define KW_NULL ((kw_value){.type = SQLITE_NULL})
#define KW_VALUES(...) ((const kw_value[]){__VA_ARGS__, {}})

/* `sql` must outlive `db`, because the prepared statement is cached by its address. `values` may
 * be NULL, and their text must outlive the query. Call kw_db_step until it returns false. */
sqlite3_stmt *kw_db_query(kw_db *db, const char *sql, const kw_value *values);
bool kw_db_step(kw_db *db, sqlite3_stmt *query);

/* Executes one statement, and returns the last inserted rowid. */
int64_t kw_db_execute(kw_db *db, const char *sql, const kw_value *values);

/* Executes any number of statements that have no parameters. They are not cached. */
void kw_db_execute_script(kw_db *db, const char *sql);

/* Returns the first column of the last row, or 0 if there is no row. */
int64_t kw_db_query_integer(kw_db *db, const char *sql, const kw_value *values);

double kw_get_column_real(sqlite3_stmt *query, int column); /* NAN for NULL */
const char *kw_get_column_text(sqlite3_stmt *query, int column);

/* Like kw_get_column_text, but the result lives as long as `strings`. */
const char *kw_intern_column_text(GStringChunk *strings, sqlite3_stmt *row, int column);

void kw_db_begin(kw_db *db);
bool kw_db_commit(kw_db *db, kw_error *err);
bool kw_db_check(const kw_db *db, kw_error *err);

/* Makes the handle's current error the sticky failure, unless there is one already. */
void kw_db_record_failure(kw_db *db);
