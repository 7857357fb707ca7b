#include "db/statement.h"

#include <math.h>

void kw_db_record_failure(kw_db *db)
{
    static const struct {
        int code;
        const char *hint;
    } hints[] = {
        {SQLITE_NOTADB, "name a kernwatt database, or a new file, with --db"},
        {SQLITE_CORRUPT, "restore it from a backup, or try the sqlite3 shell's .recover"},
        {SQLITE_CANTOPEN,
         "check that its directory exists and is accessible, or name another file with --db"},
        {SQLITE_READONLY, "get permission to write the file and its directory, or use a copy"},
        {SQLITE_FULL, "free some disk space; previously stored data is intact"},
        {SQLITE_BUSY, "close the program that holds the lock"},
    };
    if (db->failed)
        return;
    db->failed = true;
    const char *hint = db->is_read_only ? nullptr : "previously stored data is intact";
    for (size_t i = 0; i < KW_COUNT(hints); i++)
        if (hints[i].code == sqlite3_errcode(db->handle))
            hint = hints[i].hint;
    kw_error_set(&db->failure, "%s: %s%s%s", db->path, sqlite3_errmsg(db->handle), hint ? "; " : "",
                 hint ? hint : "");
}

void kw_db_execute_script(kw_db *db, const char *sql)
{
    if (!db->failed && sqlite3_exec(db->handle, sql, nullptr, nullptr, nullptr) != SQLITE_OK)
        kw_db_record_failure(db);
}

static void finalize_statement(void *statement)
{
    sqlite3_finalize(statement);
}

kw_db *kw_db_new(const char *path)
{
    kw_db *db = g_new0(kw_db, 1);
    db->path = g_strdup(path);
    db->statements = g_hash_table_new_full(nullptr, nullptr, nullptr, finalize_statement);
    return db;
}

kw_db *kw_db_open_memory(void)
{
    kw_db *db = kw_db_new(":memory:");
    if (sqlite3_open(db->path, &db->handle) != SQLITE_OK)
        kw_db_record_failure(db);
    return db;
}

void kw_db_close(kw_db *db)
{
    g_hash_table_unref(db->statements);
    if (!db->is_borrowed)
        sqlite3_close(db->handle);
    g_free(db->path);
    g_free(db);
}

static int bind_value(sqlite3_stmt *query, int index, const kw_value *value)
{
    switch (value->type) {
    case SQLITE_INTEGER:
        return sqlite3_bind_int64(query, index, value->integer);
    case SQLITE_FLOAT:
        return isfinite(value->real) ? sqlite3_bind_double(query, index, value->real)
                                     : sqlite3_bind_null(query, index);
    case SQLITE_TEXT:
        return sqlite3_bind_text(query, index, value->bytes, -1, SQLITE_STATIC);
    case SQLITE_BLOB:
        return sqlite3_bind_blob64(query, index, value->bytes, (uint64_t)value->integer,
                                   SQLITE_STATIC);
    default:
        return sqlite3_bind_null(query, index);
    }
}

sqlite3_stmt *kw_db_query(kw_db *db, const char *sql, const kw_value *values)
{
    sqlite3_stmt *query = g_hash_table_lookup(db->statements, sql);
    if (!query && !db->failed) {
        if (sqlite3_prepare_v3(db->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &query, nullptr) ==
            SQLITE_OK)
            g_hash_table_insert(db->statements, (void *)sql, query);
        else
            kw_db_record_failure(db);
    }
    for (int i = 0; !db->failed && values && values[i].type; i++)
        if (bind_value(query, i + 1, &values[i]) != SQLITE_OK)
            kw_db_record_failure(db);
    return query;
}

bool kw_db_step(kw_db *db, sqlite3_stmt *query)
{
    const int result = db->failed ? SQLITE_DONE : sqlite3_step(query);
    if (result == SQLITE_ROW)
        return true;
    if (result != SQLITE_DONE)
        kw_db_record_failure(db);
    sqlite3_reset(query);
    return false;
}

int64_t kw_db_query_integer(kw_db *db, const char *sql, const kw_value *values)
{
    int64_t value = 0;
    for (sqlite3_stmt *query = kw_db_query(db, sql, values); kw_db_step(db, query);)
        value = sqlite3_column_int64(query, 0);
    return value;
}

int64_t kw_db_execute(kw_db *db, const char *sql, const kw_value *values)
{
    kw_db_query_integer(db, sql, values);
    return sqlite3_last_insert_rowid(db->handle);
}

double kw_get_column_real(sqlite3_stmt *query, int column)
{
    return sqlite3_column_type(query, column) == SQLITE_NULL ? NAN
                                                             : sqlite3_column_double(query, column);
}

const char *kw_get_column_text(sqlite3_stmt *query, int column)
{
    return (const char *)sqlite3_column_text(query, column);
}

const char *kw_intern_column_text(GStringChunk *strings, sqlite3_stmt *row, int column)
{
    const char *text = kw_get_column_text(row, column);
    return text ? g_string_chunk_insert_const(strings, text) : nullptr;
}

void kw_db_begin(kw_db *db)
{
    kw_db_execute_script(db, "BEGIN IMMEDIATE");
}

bool kw_db_commit(kw_db *db, kw_error *err)
{
    kw_db_execute_script(db, "COMMIT");
    return kw_db_check(db, err);
}

bool kw_db_check(const kw_db *db, kw_error *err)
{
    if (db->failed)
        *err = db->failure;
    return !db->failed;
}
