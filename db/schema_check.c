#include "db/schema_check.h"

#include "db/schema.h"

/* An sqlite3_set_authorizer callback. `object` and `detail` are a table and a column for
 * SQLITE_READ, and `detail` is the function for SQLITE_FUNCTION. */
static int on_authorize(void *references, int action, const char *object, const char *detail,
                        const char *, const char *)
{
    if (action == SQLITE_FUNCTION || action == SQLITE_CREATE_VTABLE ||
        (action == SQLITE_READ && !g_str_has_prefix(object, "sqlite_")))
        g_string_append_printf(references, "%s.%s ", object ? object : "", detail);
    return SQLITE_OK;
}

/* Compiles `sql` in the empty database `scratch` without executing it, and sets `references` to the
 * functions, columns and modules that its expressions use. No pragma lists CHECK constraints, but
 * the authorizer sees them. Returns false if `sql` does not compile. */
static bool list_references(kw_db *scratch, const char *sql, GString *references)
{
    sqlite3_stmt *statement = nullptr;
    sqlite3_set_authorizer(scratch->handle, on_authorize, g_string_truncate(references, 0));
    const int status = sqlite3_prepare_v2(scratch->handle, sql, -1, &statement, nullptr);
    sqlite3_finalize(statement);
    return status == SQLITE_OK;
}

static bool has_function_default(kw_db *db, kw_db *scratch, const char *table)
{
    g_autoptr(GString) references = g_string_new("");
    bool has_function = false;
    sqlite3_stmt *row = kw_db_query(db,
                                    "SELECT 'SELECT ' || dflt_value FROM pragma_table_xinfo(?, "
                                    "'main') WHERE dflt_value NOT NULL",
                                    KW_VALUES(KW_TEXT(table)));
    while (kw_db_step(db, row)) {
        list_references(scratch, kw_get_column_text(row, 0), references);
        has_function |= references->len > 0;
    }
    return has_function;
}

/* A user may add plain columns, so `sql` is compared with the reference by its expressions. */
static bool has_foreign_expression(kw_db *db, const kw_reference_schema *reference,
                                   const char *table, const char *sql)
{
    g_autoptr(kw_db) scratch = kw_db_open_memory();
    g_autoptr(GString) actual = g_string_new(""), expected = g_string_new("");
    if (scratch->failed || !list_references(scratch, sql, actual) ||
        has_function_default(db, scratch, table))
        return true;
    g_autoptr(GList) statements = g_hash_table_get_keys(reference->statements);
    for (const GList *statement = statements; statement; statement = statement->next)
        if (list_references(scratch, statement->data, expected) && g_string_equal(actual, expected))
            return false;
    return true;
}

/* pragma_index_xinfo gives cid -2 for an indexed expression. */
static bool is_expression_index(kw_db *db, const char *table, const char *index)
{
    return kw_db_query_integer(
        db,
        "SELECT 1 FROM pragma_index_list(?, 'main') l, pragma_index_xinfo(l.name, 'main') x "
        "WHERE l.name = ? AND (l.partial OR x.cid = -2)",
        KW_VALUES(KW_TEXT(table), KW_TEXT(index)));
}

/* A row of sqlite_schema. `type` and `table` are in lower case. */
typedef struct {
    const char *type, *table, *name, *sql;
} schema_object;

static bool is_foreign_object(kw_db *db, const kw_reference_schema *reference, schema_object object)
{
    /* A table or view with the name of a table-valued function shadows that function. */
    if (!g_hash_table_contains(reference->tables, object.table))
        return strcmp(object.table, "what_if") == 0 || g_str_has_prefix(object.table, "pragma_") ||
               g_hash_table_contains(reference->views, object.table);
    if (g_hash_table_contains(reference->statements, object.sql))
        return false;
    if (strcmp(object.type, "index") == 0)
        return !db->is_read_only && is_expression_index(db, object.table, object.name);
    return strcmp(object.type, "table") != 0 ||
           has_foreign_expression(db, reference, object.table, object.sql);
}

bool kw_check_schema(kw_db *db, bool *has_stale_views, kw_error *err)
{
    *has_stale_views = false;
    if (kw_has_unmodified_schema(db))
        return true;
    const kw_reference_schema *reference = kw_get_reference_schema(err);
    if (!reference)
        return false;
    /* Triggers are disabled. Names that shadow a pragma come first, before a check can use one. */
    enum { TYPE, TABLE, NAME, SQL };
    sqlite3_stmt *row = kw_db_query(db,
                                    "SELECT lower(coalesce(type, '')), lower(coalesce(tbl_name, "
                                    "'')), name, sql FROM main.sqlite_schema "
                                    "WHERE sql <> '' AND lower(type) IS NOT 'trigger' ORDER BY "
                                    "lower(tbl_name) NOT GLOB 'pragma_*'",
                                    nullptr);
    bool ok = true;
    guint current_view_count = 0;
    while (kw_db_step(db, row)) {
        const schema_object object = {.type = kw_get_column_text(row, TYPE),
                                      .table = kw_get_column_text(row, TABLE),
                                      .name = kw_get_column_text(row, NAME),
                                      .sql = kw_get_column_text(row, SQL)};
        const char *view_sql = g_hash_table_lookup(reference->views, object.table);
        if (view_sql && strcmp(object.type, "view") == 0)
            current_view_count += strcmp(object.sql, view_sql) == 0;
        else if (ok && is_foreign_object(db, reference, object))
            ok = kw_fail(err,
                         "in %s, the %s %s differs from kernwatt's schema, and could execute its "
                         "own SQL; undo that change in the sqlite3 shell, or use another file",
                         db->path, object.type, object.name);
    }
    *has_stale_views = current_view_count != g_hash_table_size(reference->views);
    return ok && kw_db_check(db, err);
}
