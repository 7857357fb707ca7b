/* A virtual table over rows in memory. One INSERT ... SELECT from it is faster than an INSERT for
 * each row. */
#pragma once

#include "db/statement.h"

/* Its columns are named c1, c2 and so on. */
#define KW_ROW_BATCH_TABLE "temp.row_batch"
constexpr guint KW_MAX_BATCH_COLUMNS = 64;
constexpr guint KW_MAX_BATCH_VALUES = 1024;

typedef struct kw_row_batch {
    guint column_count, value_count;
    GStringChunk *strings; /* the text and blobs of the values */
    /* Row after row. The next row is built in place, and may be followed by two more values. */
    kw_value values[KW_MAX_BATCH_VALUES + KW_MAX_BATCH_COLUMNS + 2];
} kw_row_batch;

/* Returns the connection's batch, and creates KW_ROW_BATCH_TABLE if it is missing, as after a
 * rollback. The result is NULL if `db` has failed. */
kw_row_batch *kw_get_row_batch(kw_db *db);

/* Appends the row at values + value_count, and returns whether the batch is full. */
bool kw_append_batch_row(kw_row_batch *batch);

/* Executes insert_sql, which selects from KW_ROW_BATCH_TABLE, and empties the batch. */
void kw_flush_batch(kw_row_batch *batch, kw_db *db, const char *insert_sql);

/* Inserts rows through the connection's batch. Only one may have pending rows at a time. */
typedef struct {
    kw_db *db;
    kw_row_batch *batch;    /* NULL if `db` has failed */
    const char *insert_sql; /* selects from KW_ROW_BATCH_TABLE */
} kw_batch_insert;

kw_batch_insert kw_begin_batch_insert(kw_db *db, const char *insert_sql);

void kw_insert_batch_row(kw_batch_insert *insert, const kw_value *row, guint column_count);

#define KW_INSERT_ROW(insert, ...)                                                                 \
    kw_insert_batch_row(insert, (const kw_value[]){__VA_ARGS__},                                   \
                        sizeof((const kw_value[]){__VA_ARGS__}) / sizeof(kw_value))

/* Inserts the pending rows. */
void kw_end_batch_insert(kw_batch_insert *insert);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_batch_insert, kw_end_batch_insert)
