/* Derives from the schema how each table is merged, so that a new table needs no new code. */
#pragma once

#include "db/statement.h"

#define KW_TABLES_SQL                                                                              \
    "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY 1"

typedef struct kw_merge_table kw_merge_table;

typedef struct {
    const char *name;
    const kw_merge_table *parent; /* the table whose ids it holds, or NULL */
    bool is_owner;                /* the row cannot exist without that parent */
    bool is_key;                  /* rows are looked up by this column */
} kw_merge_column;

/* How an input's row is matched with a row of the target. */
typedef enum {
    KW_MATCH_KEY,      /* by a unique key */
    KW_MATCH_POSITION, /* by its index among the rows with the same owners */
    KW_MATCH_NONE,     /* never: rows are copied with a new owner, and their ids get an offset */
} kw_match;

/* An SQL aggregate function that takes a row's id or 0, and then its columns. It receives rows
 * faster than sqlite3_step returns them. ATTACH would be faster still, but one transaction can read
 * only 10 attached databases. */
#define KW_MERGE_ROW_FUNCTION "merge_row"

/* In the statements, the N columns are parameters 1 to N, and a rowid is parameter N + 1. */
struct kw_merge_table {
    const char *name;
    guint index;
    GArray *columns;     /* kw_merge_column, without the table's own id */
    const char *id_name; /* its surrogate key, or NULL */
    kw_match match;
    const char *scan_sql; /* passes each row to KW_MERGE_ROW_FUNCTION, in stored order */
    const char *insert_sql, *insert_with_id_sql, *update_sql;
    const char *batch_insert_sql; /* inserts the rows of KW_ROW_BATCH_TABLE */
    const char
        *find_sql; /* returns the rowid or 0, whether the row differs, and whether to update it */
    const char *max_id_sql, *exists_sql;
    const char
        *identity_sql; /* if not NULL, returns a text that find_sql takes in place of a rowid */
};

/* Returns an array of kw_merge_table in which parents precede their children, or NULL. Its strings
 * are interned. */
GPtrArray *kw_build_merge_plan(kw_db *target, kw_error *err);

/* Returns NULL if `tables` has none of that name. */
const kw_merge_table *kw_find_merge_table(const GPtrArray *tables, const char *name);
