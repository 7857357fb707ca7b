#include "db/row_batch.h"

#include <math.h>

typedef struct {
    sqlite3_vtab base;
    const kw_row_batch *batch;
} batch_table;

typedef struct {
    sqlite3_vtab_cursor base;
    const kw_value *row, *end;
    guint column_count;
} batch_cursor;

static int on_connect(sqlite3 *handle, void *batch, int, const char *const *, sqlite3_vtab **table,
                      char **)
{
    g_autoptr(GString) sql = g_string_new("CREATE TABLE x (c1");
    for (guint i = 2; i <= KW_MAX_BATCH_COLUMNS; i++)
        g_string_append_printf(sql, ", c%u", i);
    const int status = sqlite3_declare_vtab(handle, g_string_append_c(sql, ')')->str);
    if (status == SQLITE_OK)
        *table = g_memdup2(&(batch_table){.batch = batch}, sizeof(batch_table));
    return status;
}

static int on_disconnect(sqlite3_vtab *table)
{
    g_free(table);
    return SQLITE_OK;
}

static int on_best_index(sqlite3_vtab *, sqlite3_index_info *)
{
    return SQLITE_OK;
}

static int on_open(sqlite3_vtab *, sqlite3_vtab_cursor **cursor)
{
    *cursor = g_malloc0(sizeof(batch_cursor));
    return SQLITE_OK;
}

static int on_close(sqlite3_vtab_cursor *cursor)
{
    g_free(cursor);
    return SQLITE_OK;
}

static int on_filter(sqlite3_vtab_cursor *base, int, const char *, int, sqlite3_value **)
{
    const kw_row_batch *batch = ((batch_table *)base->pVtab)->batch;
    *(batch_cursor *)base = (batch_cursor){.base = *base,
                                           .row = batch->values,
                                           .end = batch->values + batch->value_count,
                                           .column_count = batch->column_count};
    return SQLITE_OK;
}

static int on_next(sqlite3_vtab_cursor *base)
{
    batch_cursor *cursor = (batch_cursor *)base;
    cursor->row += cursor->column_count;
    return SQLITE_OK;
}

static int on_eof(sqlite3_vtab_cursor *base)
{
    const batch_cursor *cursor = (batch_cursor *)base;
    return cursor->row == cursor->end;
}

/* The result is NULL unless it is set. As in kw_db_query, an infinity is NULL. */
static int on_column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column)
{
    const kw_value *value = &((batch_cursor *)cursor)->row[column];
    if (value->type == SQLITE_INTEGER)
        sqlite3_result_int64(context, value->integer);
    else if (value->type == SQLITE_FLOAT && isfinite(value->real))
        sqlite3_result_double(context, value->real);
    else if (value->type == SQLITE_TEXT)
        sqlite3_result_text(context, value->bytes, -1, SQLITE_STATIC);
    else if (value->type == SQLITE_BLOB)
        sqlite3_result_blob64(context, value->bytes, (uint64_t)value->integer, SQLITE_STATIC);
    return SQLITE_OK;
}

static void free_batch(void *batch)
{
    g_string_chunk_free(((kw_row_batch *)batch)->strings);
    g_free(batch);
}

kw_row_batch *kw_get_row_batch(kw_db *db)
{
    static const sqlite3_module module = {.xCreate = on_connect,
                                          .xConnect = on_connect,
                                          .xBestIndex = on_best_index,
                                          .xDisconnect = on_disconnect,
                                          .xDestroy = on_disconnect,
                                          .xOpen = on_open,
                                          .xClose = on_close,
                                          .xFilter = on_filter,
                                          .xNext = on_next,
                                          .xEof = on_eof,
                                          .xColumn = on_column};
    if (!db->row_batch && !db->failed) {
        db->row_batch = g_new0(kw_row_batch, 1);
        db->row_batch->strings = g_string_chunk_new(4096);
        if (sqlite3_create_module_v2(db->handle, "row_batch", &module, db->row_batch, free_batch) !=
            SQLITE_OK)
            kw_db_record_failure(db);
    }
    kw_db_execute_script(db, "CREATE VIRTUAL TABLE IF NOT EXISTS " KW_ROW_BATCH_TABLE
                             " USING row_batch");
    return db->failed ? nullptr : db->row_batch;
}

bool kw_append_batch_row(kw_row_batch *batch)
{
    kw_value *row = batch->values + batch->value_count;
    for (kw_value *value = row; value < row + batch->column_count; value++)
        if (value->bytes)
            value->bytes = g_string_chunk_insert_len(
                batch->strings, value->bytes, value->type == SQLITE_BLOB ? value->integer : -1);
    batch->value_count += batch->column_count;
    return batch->value_count >= KW_MAX_BATCH_VALUES;
}

void kw_flush_batch(kw_row_batch *batch, kw_db *db, const char *insert_sql)
{
    if (!batch->value_count)
        return;
    kw_db_execute(db, insert_sql, nullptr);
    batch->value_count = 0;
    g_string_chunk_clear(batch->strings);
}

kw_batch_insert kw_begin_batch_insert(kw_db *db, const char *insert_sql)
{
    return (kw_batch_insert){.db = db, .batch = kw_get_row_batch(db), .insert_sql = insert_sql};
}

void kw_insert_batch_row(kw_batch_insert *insert, const kw_value *row, guint column_count)
{
    kw_row_batch *batch = insert->batch;
    if (!batch)
        return;
    batch->column_count = column_count;
    memcpy(batch->values + batch->value_count, row, column_count * sizeof *row);
    if (kw_append_batch_row(batch))
        kw_flush_batch(batch, insert->db, insert->insert_sql);
}

void kw_end_batch_insert(kw_batch_insert *insert)
{
    if (insert->batch)
        kw_flush_batch(insert->batch, insert->db, insert->insert_sql);
}
