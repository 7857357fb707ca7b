#include "db/merge_plan.h"

#include "db/row_batch.h"
#include "db/schema.h"

/* These references have no foreign key, which makes inserts faster. */
#define WITH_UNDECLARED_SQL                                                                        \
    "WITH undeclared (child, \"from\", parent) AS (VALUES ('launch', 'shape', 'shape'),"           \
    "  ('launch_count', 'launch', 'launch'), ('card', 'first_launch', 'launch'),"                  \
    "  ('card', 'last_launch', 'launch')) "

/* Returns the parent of column ?2 of table ?1. */
static const char references_sql[] = WITH_UNDECLARED_SQL
    "SELECT \"table\", coalesce(\"to\", (SELECT name FROM pragma_table_info(\"table\")"
    "  WHERE pk = seq + 1)), on_delete = 'CASCADE' FROM pragma_foreign_key_list(?1) "
    "WHERE \"from\" = ?2 "
    "UNION ALL SELECT parent, 'id', 0 FROM undeclared WHERE child = ?1 AND \"from\" = ?2";

/* A GPU refers to its launches by a range of ids, so those ids get a constant offset. */
#define OFFSET_ID_TABLE "launch"

/* A sweep has no unique key, so the identity of its first run identifies it. */
#define KEYLESS_TABLE "sweep"
#define SWEEP_IDENTITY_SQL(sweep)                                                                  \
    "(SELECT r.identity FROM scenario s JOIN trial t ON t.scenario = s.id"                         \
    " JOIN trial_run l ON l.trial = t.id JOIN run r ON r.id = l.run"                               \
    " WHERE s.sweep = " sweep " ORDER BY t.id, r.identity LIMIT 1)"

static const char id_sql[] = /* returns the table's surrogate key column */
    "SELECT name FROM pragma_table_info(?1) WHERE pk AND upper(type) = 'INTEGER' "
    "AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk') "
    "AND name NOT IN (SELECT \"from\" FROM pragma_foreign_key_list(?1))";

/* Returns the columns of table ?1 other than ?2. The key is the primary key's index, or else the
 * first unique index, or else the rowid. */
static const char columns_sql[] = WITH_UNDECLARED_SQL
    ", key AS (SELECT name FROM pragma_index_list(?1) WHERE \"unique\" AND NOT partial"
    "  ORDER BY origin <> 'pk', name LIMIT 1) "
    "SELECT name, \"notnull\" OR pk,"
    "  iif(EXISTS (SELECT 1 FROM key), name IN (SELECT i.name FROM key, "
    "pragma_index_info(key.name) i), pk),"
    "  name IN (SELECT \"from\" FROM pragma_foreign_key_list(?1)"
    "    UNION ALL SELECT \"from\" FROM undeclared WHERE child = ?1) "
    "FROM pragma_table_info(?1) WHERE name IS NOT ?2";

static const char *query_interned_text(kw_db *db, const char *sql, const char *table)
{
    const char *text = nullptr;
    for (sqlite3_stmt *row = kw_db_query(db, sql, KW_VALUES(KW_TEXT(table))); kw_db_step(db, row);)
        text = g_intern_string(kw_get_column_text(row, 0));
    return text;
}

const kw_merge_table *kw_find_merge_table(const GPtrArray *tables, const char *name)
{
    for (guint i = 0; i < tables->len; i++)
        if (g_ascii_strcasecmp(((kw_merge_table *)tables->pdata[i])->name, name) == 0)
            return tables->pdata[i];
    return nullptr;
}

/* Sets column->parent, following a chain of foreign keys to a surrogate key. */
static void resolve_parent(kw_db *db, const GPtrArray *tables, const char *table,
                           kw_merge_column *column)
{
    enum { PARENT_TABLE, PARENT_COLUMN, CASCADES };
    const char *name = column->name;
    for (guint step = 0; table && !column->parent && step < tables->len; step++) {
        sqlite3_stmt *row =
            kw_db_query(db, references_sql, KW_VALUES(KW_TEXT(table), KW_TEXT(name)));
        for (table = nullptr; kw_db_step(db, row);) {
            table = g_intern_string(kw_get_column_text(row, PARENT_TABLE));
            name = g_intern_string(kw_get_column_text(row, PARENT_COLUMN));
            column->is_owner |= !step && sqlite3_column_int(row, CASCADES);
        }
        const kw_merge_table *parent = table ? kw_find_merge_table(tables, table) : nullptr;
        if (parent && parent->id_name == name)
            column->parent = parent;
    }
    column->is_owner &= column->parent != nullptr;
}

static void read_columns(kw_db *db, const GPtrArray *tables, kw_merge_table *table)
{
    sqlite3_stmt *row =
        kw_db_query(db, columns_sql, KW_VALUES(KW_TEXT(table->name), KW_TEXT(table->id_name)));
    enum { NAME, IS_REQUIRED, IS_KEY, IS_REFERENCE };
    bool has_key = false, has_owner = false;
    while (kw_db_step(db, row)) {
        kw_merge_column column = {.name = g_intern_string(kw_get_column_text(row, NAME)),
                                  .is_key = sqlite3_column_int(row, IS_KEY)};
        if (sqlite3_column_int(row, IS_REFERENCE)) {
            column.is_owner = sqlite3_column_int(row, IS_REQUIRED);
            resolve_parent(db, tables, table->name, &column);
        }
        has_key |= column.is_key;
        has_owner |= column.is_owner;
        g_array_append_val(table->columns, column);
    }
    table->match = has_key                                     ? KW_MATCH_KEY
                   : strcmp(table->name, OFFSET_ID_TABLE) == 0 ? KW_MATCH_NONE
                                                               : KW_MATCH_POSITION;
    for (guint i = 0; !has_key && i < table->columns->len; i++) {
        kw_merge_column *column = &g_array_index(table->columns, kw_merge_column, i);
        column->is_key = column->is_owner || !has_owner; /* with no owner, all columns are keys */
    }
}

static const char *format_interned(const char *format, ...) G_GNUC_PRINTF(1, 2);
static const char *format_interned(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_intern_string(text);
}

typedef enum { ALL, KEYS, VALUES } column_filter;

/* Joins `form` for each selected column, with @ replaced by its name and # by its number, from 1.
 */
static const char *join_columns(const kw_merge_table *table, column_filter filter, const char *form,
                                const char *separator)
{
    g_autoptr(GString) text = g_string_new("");
    for (guint i = 0; i < table->columns->len; i++) {
        const kw_merge_column *column = &g_array_index(table->columns, kw_merge_column, i);
        const bool is_range = column->parent && column->parent->match == KW_MATCH_NONE;
        if ((filter == KEYS && !column->is_key) ||
            (filter == VALUES && is_range && !column->is_owner))
            continue;
        g_string_append(text, text->len ? separator : "");
        for (const char *symbol = form; *symbol; symbol++) {
            if (*symbol == '@')
                g_string_append_c(g_string_append(g_string_append_c(text, '"'), column->name), '"');
            else if (*symbol == '#')
                g_string_append_printf(text, "%u", i + 1);
            else
                g_string_append_c(text, *symbol);
        }
    }
    return g_intern_string(text->str);
}

/* Returns two SQL expressions: whether two versions of a row differ, and whether the new one wins.
 * The one with fewer NULLs wins, and then the greater, so the order of inputs does not matter. */
static const char *format_comparison(const kw_merge_table *table)
{
    return format_interned(
        "(%s) IS NOT (%s), (%s, %s) < (%s, %s)", join_columns(table, VALUES, "@", ","),
        join_columns(table, VALUES, "?#", ","), join_columns(table, VALUES, "(@ NOT NULL)", "+"),
        join_columns(table, VALUES, "ifnull(@, '')", ","),
        join_columns(table, VALUES, "(?# NOT NULL)", "+"),
        join_columns(table, VALUES, "ifnull(?#, '')", ","));
}

/* OR FAIL saves SQLite a statement journal; after a failure the transaction is rolled back anyway.
 */
static void format_inserts(kw_merge_table *table)
{
    const char *start = format_interned("INSERT OR FAIL INTO \"%s\" (%s", table->name,
                                        join_columns(table, ALL, "@", ",")),
               *parameters = join_columns(table, ALL, "?", ",");
    table->insert_sql = format_interned("%s) VALUES (%s)", start, parameters);
    table->insert_with_id_sql = format_interned("%s, rowid) VALUES (%s, ?)", start, parameters);
    g_assert(table->columns->len <= KW_MAX_BATCH_COLUMNS);
    table->batch_insert_sql = format_interned("%s) SELECT %s FROM " KW_ROW_BATCH_TABLE, start,
                                              join_columns(table, ALL, "c#", ","));
}

static void format_statements(kw_merge_table *table)
{
    const char *name = format_interned("\"%s\"", table->name),
               *names = join_columns(table, ALL, "@", ","),
               *keys = join_columns(table, KEYS, "@ IS ?#", " AND "),
               *id = table->id_name ? "rowid" : "0",
               *rowid = format_interned("?%u", table->columns->len + 1);
    const bool is_keyed = table->match == KW_MATCH_KEY;
    table->scan_sql = format_interned(
        "SELECT " KW_MERGE_ROW_FUNCTION "(%s, %s) FROM %s NOT INDEXED", id, names, name);
    format_inserts(table);
    table->update_sql = format_interned("UPDATE %s SET %s WHERE %s", name,
                                        join_columns(table, VALUES, "@ = ?#", ","),
                                        is_keyed ? keys : format_interned("rowid = %s", rowid));
    table->max_id_sql = format_interned("SELECT max(rowid) FROM %s", name);
    table->exists_sql = format_interned("SELECT 1 FROM %s WHERE rowid = ?", name);
    if (strcmp(table->name, KEYLESS_TABLE) == 0) {
        table->identity_sql = "SELECT " SWEEP_IDENTITY_SQL("?");
        keys = format_interned("plan = ?1 AND " SWEEP_IDENTITY_SQL("sweep.id") " IS %s", rowid);
    } else if (!is_keyed) {
        keys = format_interned("%s AND rowid > %s ORDER BY rowid", keys, rowid);
    }
    table->find_sql =
        format_interned("SELECT %s, %s FROM %s WHERE %s LIMIT 1", is_keyed ? id : "rowid",
                        format_comparison(table), name, keys);
}

/* True if the table's parents are in `ordered`. An id range needs only its parent's offset. */
static bool are_parents_ordered(const kw_merge_table *table, GPtrArray *ordered)
{
    for (guint i = 0; i < table->columns->len; i++) {
        const kw_merge_column *column = &g_array_index(table->columns, kw_merge_column, i);
        if (column->parent && column->parent != table &&
            (column->is_owner || column->parent->match != KW_MATCH_NONE) &&
            !g_ptr_array_find(ordered, column->parent, nullptr))
            return false;
    }
    return true;
}

static void free_table(void *table)
{
    g_array_unref(((kw_merge_table *)table)->columns);
    g_free(table);
}

static GPtrArray *read_plan(kw_db *db, kw_error *err)
{
    g_autoptr(GPtrArray) pending = g_ptr_array_new_with_free_func(free_table),
                         ordered = g_ptr_array_new_with_free_func(free_table);
    for (sqlite3_stmt *row = kw_db_query(db, KW_TABLES_SQL, nullptr); kw_db_step(db, row);) {
        const char *name = g_intern_string(kw_get_column_text(row, 0));
        const kw_merge_table table = {.name = name,
                                      .id_name = query_interned_text(db, id_sql, name),
                                      .index = pending->len,
                                      .columns =
                                          g_array_new(FALSE, FALSE, sizeof(kw_merge_column))};
        g_ptr_array_add(pending, g_memdup2(&table, sizeof table));
    }
    for (guint i = 0; i < pending->len; i++)
        read_columns(db, pending, pending->pdata[i]);
    for (guint i = 0; i < pending->len;) {
        if (!are_parents_ordered(pending->pdata[i++], ordered))
            continue;
        format_statements(pending->pdata[i - 1]);
        g_ptr_array_add(ordered, g_ptr_array_steal_index(pending, i - 1));
        i = 0;
    }
    if (pending->len)
        kw_error_set(err, "the schema's tables refer to each other in a cycle");
    return kw_db_check(db, err) && !pending->len ? g_steal_pointer(&ordered) : nullptr;
}

GPtrArray *kw_build_merge_plan(kw_db *target, kw_error *err)
{
    if (kw_has_unmodified_schema(target))
        return read_plan(target, err);
    g_autoptr(kw_db) db = kw_db_open_memory(); /* without the user's tables and columns */
    return kw_migrate_schema(db, 0, err) ? read_plan(db, err) : nullptr;
}
