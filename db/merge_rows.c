#include "db/merge_rows.h"

/* The target's row for a row of the source. */
typedef struct {
    int64_t source_id, target_id;
    bool is_new;
} row_mapping;

typedef struct {
    GArray *rows;   /* row_mapping, sorted by source_id */
    int64_t offset; /* target_id - source_id for KW_MATCH_NONE, which has no `rows` */
} id_map;

typedef struct {
    kw_db *target, *source;
    id_map *id_maps; /* by table index */
    GPtrArray *warnings;

    /* The state of the table that is being copied. */
    const kw_merge_table *table;
    kw_value *values;    /* the current row, which follows the batch's last */
    GHashTable *cursors; /* a row's keys as text -> the last rowid that matched them */
    size_t conflict_count;
    bool has_orphan;
    int64_t max_id; /* for KW_MATCH_NONE: the target's highest id, including those of the batch */
    kw_row_batch *batch; /* new rows that are not inserted yet */
} merge_context;

static void read_value(sqlite3_value *source, kw_value *value)
{
    *value = (kw_value){};
    value->type = sqlite3_value_type(source);
    if (value->type == SQLITE_INTEGER)
        value->integer = sqlite3_value_int64(source);
    else if (value->type == SQLITE_FLOAT)
        value->real = sqlite3_value_double(source);
    else if (value->type == SQLITE_TEXT)
        value->bytes = sqlite3_value_text(source);
    else if (value->type == SQLITE_BLOB)
        *value = sqlite3_value_bytes(source)
                     ? KW_BLOB(sqlite3_value_blob(source), sqlite3_value_bytes(source))
                     : KW_BLOB("", 0);
}

static int compare_mappings(const void *left, const void *right)
{
    const row_mapping *a = left, *b = right;
    return (a->source_id > b->source_id) - (a->source_id < b->source_id);
}

/* Returns NULL if there is none. Ids are usually consecutive, which makes a search unnecessary. */
static const row_mapping *find_mapping(const id_map *ids, int64_t source_id)
{
    if (!ids->rows->len)
        return nullptr;
    const row_mapping *rows = &g_array_index(ids->rows, row_mapping, 0);
    const uint64_t index = (uint64_t)source_id - (uint64_t)rows->source_id;
    if (index < ids->rows->len && rows[index].source_id == source_id)
        return &rows[index];
    return bsearch(&(row_mapping){.source_id = source_id}, rows, ids->rows->len, sizeof *rows,
                   compare_mappings);
}

typedef enum { ROW_MAY_EXIST, ROW_IS_NEW, ROW_EXISTS, ROW_IS_ORPHAN } row_status;

/* Reads the row into merge->values, with each parent's id replaced by its id in the target. */
static row_status translate_row(const merge_context *merge, sqlite3_value **columns)
{
    row_status status = merge->table->match == KW_MATCH_NONE ? ROW_EXISTS : ROW_MAY_EXIST;
    for (guint i = 0; i < merge->table->columns->len; i++) {
        const kw_merge_column *column = &g_array_index(merge->table->columns, kw_merge_column, i);
        kw_value *value = &merge->values[i];
        read_value(columns[i], value);
        if (!column->parent || value->type == SQLITE_NULL)
            continue;
        const id_map *ids = &merge->id_maps[column->parent->index];
        if (value->type != SQLITE_INTEGER)
            return ROW_IS_ORPHAN;
        if (column->parent->match == KW_MATCH_NONE) {
            if (__builtin_add_overflow(value->integer, ids->offset, &value->integer))
                return ROW_IS_ORPHAN;
            if (column->is_owner &&
                !kw_db_query_integer(merge->target, column->parent->exists_sql, KW_VALUES(*value)))
                return ROW_EXISTS;
            status =
                column->is_owner ? ROW_IS_NEW : status; /* only new rows have ids above offset */
            continue;
        }
        const row_mapping *parent = find_mapping(ids, value->integer);
        if (!parent)
            return ROW_IS_ORPHAN;
        value->integer = parent->target_id;
        status = parent->is_new && column->is_key ? ROW_IS_NEW : status;
    }
    return status;
}

static int64_t *get_cursor(const merge_context *merge)
{
    g_autoptr(GString) keys = g_string_new("");
    for (guint i = 0; i < merge->table->columns->len; i++) {
        const kw_value *value = &merge->values[i];
        if (g_array_index(merge->table->columns, kw_merge_column, i).is_key)
            g_string_append_printf(keys, "%" G_GINT64_FORMAT " %a %s\n", value->integer,
                                   value->real,
                                   value->type == SQLITE_TEXT ? (const char *)value->bytes : "");
    }
    int64_t *cursor = g_hash_table_lookup(merge->cursors, keys->str);
    if (!cursor) {
        cursor = g_new0(int64_t, 1);
        g_hash_table_insert(merge->cursors, g_strdup(keys->str), cursor);
    }
    return cursor;
}

/* Sets the statement parameter that follows the current row's columns; {} is none. */
static void set_last_parameter(const merge_context *merge, kw_value value)
{
    merge->values[merge->table->columns->len] = value;
    merge->values[merge->table->columns->len + 1] = (kw_value){};
}

/* Looks up the current row in the target, and updates it if the source's version is preferred.
 * Returns false if the target has no such row. */
static bool reconcile_row(merge_context *merge, row_mapping *mapping, const int64_t *cursor)
{
    enum { ROWID, DIFFERS, NEEDS_UPDATE };
    const kw_merge_table *table = merge->table;
    g_autofree char *identity = nullptr;
    set_last_parameter(merge, cursor ? KW_INT(*cursor) : (kw_value){});
    if (table->identity_sql) {
        sqlite3_stmt *row =
            kw_db_query(merge->source, table->identity_sql, KW_VALUES(KW_INT(mapping->source_id)));
        while (kw_db_step(merge->source, row))
            identity = g_strdup(kw_get_column_text(row, 0));
        set_last_parameter(merge, KW_TEXT(identity));
    }
    bool exists = false, needs_update = false;
    sqlite3_stmt *match = kw_db_query(merge->target, table->find_sql, merge->values);
    while (kw_db_step(merge->target, match)) {
        exists = true;
        mapping->target_id = sqlite3_column_int64(match, ROWID);
        merge->conflict_count += (size_t)sqlite3_column_int(match, DIFFERS);
        needs_update = sqlite3_column_int(match, NEEDS_UPDATE);
    }
    set_last_parameter(merge, cursor ? KW_INT(mapping->target_id) : (kw_value){});
    if (needs_update)
        kw_db_execute(merge->target, table->update_sql, merge->values);
    return exists;
}

static void flush_batch(const merge_context *merge)
{
    kw_flush_batch(merge->batch, merge->target, merge->table->batch_insert_sql);
}

static void append_to_batch(const merge_context *merge)
{
    if (kw_append_batch_row(merge->batch))
        flush_batch(merge);
}

/* A row of the batch has no id, and SQLite assigns it max_id + 1, without searching the table. */
static void copy_offset_row(merge_context *merge, int64_t source_id)
{
    const kw_merge_table *table = merge->table;
    const kw_value id = KW_INT((uint64_t)source_id + (uint64_t)merge->id_maps[table->index].offset);
    if (id.integer > merge->max_id && id.integer - 1 == merge->max_id) {
        append_to_batch(merge);
    } else {
        flush_batch(merge);
        set_last_parameter(merge, id);
        kw_db_execute(merge->target, table->insert_with_id_sql, merge->values);
    }
    merge->max_id = MAX(merge->max_id, id.integer);
}

static void copy_row(merge_context *merge, int64_t source_id, row_status status)
{
    const kw_merge_table *table = merge->table;
    const id_map *ids = &merge->id_maps[table->index];
    if (status == ROW_IS_NEW && !table->id_name) {
        append_to_batch(merge);
        return;
    }
    flush_batch(merge);
    int64_t *cursor =
        status == ROW_MAY_EXIST && table->match == KW_MATCH_POSITION ? get_cursor(merge) : nullptr;
    row_mapping mapping = {.source_id = source_id};
    mapping.is_new = status == ROW_IS_NEW || !reconcile_row(merge, &mapping, cursor);
    set_last_parameter(merge, (kw_value){});
    if (mapping.is_new)
        mapping.target_id = kw_db_execute(merge->target, table->insert_sql, merge->values);
    if (cursor)
        *cursor = mapping.target_id;
    if (table->id_name)
        g_array_append_val(ids->rows, mapping);
}

/* The step of the aggregate KW_MERGE_ROW_FUNCTION, whose arguments are an id and the columns. */
static void on_source_row(sqlite3_context *context, int, sqlite3_value **arguments)
{
    merge_context *merge = sqlite3_user_data(context);
    if (merge->has_orphan || merge->target->failed)
        return;
    merge->values = merge->batch->values + merge->batch->value_count;
    const row_status status = translate_row(merge, arguments + 1);
    if (status == ROW_IS_ORPHAN)
        merge->has_orphan = true;
    else if (status == ROW_IS_NEW && merge->table->match == KW_MATCH_NONE)
        copy_offset_row(merge, sqlite3_value_int64(arguments[0]));
    else if (status != ROW_EXISTS)
        copy_row(merge, sqlite3_value_int64(arguments[0]), status);
}

static void on_source_end(sqlite3_context *context)
{
    flush_batch(sqlite3_user_data(context));
}

static bool copy_table(merge_context *merge, const kw_merge_table *table, kw_error *err)
{
    g_autoptr(GHashTable) cursors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    merge->table = table;
    merge->batch->column_count = table->columns->len;
    merge->cursors = cursors;
    merge->conflict_count = 0;
    merge->max_id = merge->id_maps[table->index].offset;
    kw_db_execute(merge->source, table->scan_sql, nullptr);
    if (merge->has_orphan)
        return kw_fail(err,
                       "%s is damaged: a row of its table %s refers to a missing row; "
                       "restore it from a backup, or omit it",
                       merge->source->path, table->name);
    if (merge->conflict_count)
        g_ptr_array_add(
            merge->warnings,
            g_strdup_printf("%s has other versions of rows of the table %s (%zu); the version with "
                            "fewer NULLs, or else the greater one, is kept",
                            merge->source->path, table->name, merge->conflict_count));
    return kw_db_check(merge->source, err) && kw_db_check(merge->target, err);
}

static void report_foreign_tables(const merge_context *merge, const GPtrArray *plan)
{
    for (sqlite3_stmt *row = kw_db_query(merge->source, KW_TABLES_SQL, nullptr);
         kw_db_step(merge->source, row);)
        if (!kw_find_merge_table(plan, kw_get_column_text(row, 0)))
            g_ptr_array_add(
                merge->warnings,
                g_strdup_printf("%s has a table %s that is not kernwatt's; it is skipped",
                                merge->source->path, kw_get_column_text(row, 0)));
}

bool kw_merge_rows(kw_db *target, kw_db *source, const GPtrArray *plan, kw_row_batch *batch,
                   GPtrArray *warnings, kw_error *err)
{
    g_autofree id_map *id_maps = g_new0(id_map, plan->len);
    for (guint i = 0; i < plan->len; i++) {
        const kw_merge_table *table = plan->pdata[i];
        id_maps[table->index] =
            (id_map){.rows = g_array_new(FALSE, FALSE, sizeof(row_mapping)),
                     .offset = table->match == KW_MATCH_NONE
                                   ? kw_db_query_integer(target, table->max_id_sql, nullptr)
                                   : 0};
    }
    merge_context merge = {.target = target,
                           .source = source,
                           .id_maps = id_maps,
                           .warnings = warnings,
                           .batch = batch};
    kw_db_execute(source, "BEGIN",
                  nullptr); /* one snapshot, since another process may be writing */
    if (sqlite3_create_function(source->handle, KW_MERGE_ROW_FUNCTION, -1,
                                SQLITE_UTF8 | SQLITE_DIRECTONLY, &merge, nullptr, on_source_row,
                                on_source_end) != SQLITE_OK)
        kw_db_record_failure(source);
    report_foreign_tables(&merge, plan);
    bool ok = true;
    for (guint i = 0; ok && i < plan->len; i++)
        ok = copy_table(&merge, plan->pdata[i], err);
    for (guint i = 0; i < plan->len; i++)
        g_array_unref(id_maps[i].rows);
    return ok;
}
