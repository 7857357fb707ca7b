#include "db/delete_runs.h"

#include "common/embed.h"
#include "common/log.h"
#include "db/stored_models.h"
#include "models/power/bundled.h"

#include <inttypes.h>

KW_EMBED(delete_runs_sql, "db/delete_runs.sql");

static bool is_secondary_track(kw_db *db, int64_t run)
{
    return kw_db_query_integer(
        db,
        "SELECT 1 FROM run t JOIN run r ON r.identity = substr(t.identity, 1, "
        "length(t.identity) - length(' track 1')) "
        "WHERE t.id = ? AND t.identity GLOB '* track [0-9]'",
        KW_VALUES(KW_INT(run)));
}

/* Adds the run to temp.deleted_run. Secondary tracks have their primary run's name, and do not make
 * it ambiguous. */
static bool select_run(kw_db *db, const char *id_or_name, GPtrArray *messages, kw_error *err)
{
    g_autoptr(GArray) ids = kw_find_runs(db, id_or_name, err);
    if (!ids)
        return false;
    g_autoptr(GString) id_list = g_string_new("");
    guint match_count = 0;
    for (guint i = 0; i < ids->len; i++) {
        const int64_t id = g_array_index(ids, int64_t, i);
        if (ids->len > 1 && is_secondary_track(db, id))
            continue;
        match_count++;
        g_string_append_printf(id_list, " %" PRId64, id);
        kw_db_execute(db, "INSERT OR IGNORE INTO deleted_run (id) VALUES (?)",
                      KW_VALUES(KW_INT(id)));
        if (sqlite3_changes(db->handle))
            g_ptr_array_add(messages, g_strdup_printf("deleted run %" PRId64, id));
    }
    return match_count == 1 ||
           kw_fail(err, "%u runs are named %.200s; pass the ids of those to delete:%.500s",
                   match_count, id_or_name, id_list->str);
}

/* Removes each training workload of `document` that only deleted runs had. Returns true if there
 * was one. */
static bool remove_workload_names(kw_db *db, json_t *document, const char *device)
{
    bool is_modified = false;
    size_t index;
    const json_t *model;
    json_array_foreach (json_object_get(document, "models"), index, model) {
        json_t *names = json_object_get(json_object_get(model, "origin"), "workloads");
        for (size_t i = json_array_size(names); i-- > 0;)
            if (kw_db_query_integer(
                    db,
                    "SELECT 1 FROM deleted_workload WHERE workload = ?1 AND device = ?2 AND NOT "
                    "EXISTS (SELECT 1 FROM observation WHERE workload = ?1) LIMIT 1",
                    KW_VALUES(KW_TEXT(json_string_value(json_array_get(names, i))),
                              KW_TEXT(device))))
                is_modified |= json_array_remove(names, i) == 0;
    }
    return is_modified;
}

static bool is_bundled_model(const char *name, const char *device, const char *counter_source)
{
    json_auto_t *bundled = kw_find_bundled_model(device, counter_source);
    g_autofree char *bundled_name =
        bundled ? kw_compute_model_name(bundled, counter_source) : nullptr;
    return g_strcmp0(name, bundled_name) == 0;
}

/* Models are kept, since other runs' predictions use them. A workload's name can be a command line,
 * so it is removed from their documents. */
static void update_models(kw_db *db, GPtrArray *messages)
{
    enum { ID, NAME, DEVICE, SOURCE, DOCUMENT, IS_AFFECTED };
    sqlite3_stmt *row = kw_db_query(db,
                                    "SELECT id, name, device, counter_source, document, id IN "
                                    "affected_model FROM model ORDER BY id",
                                    nullptr);
    while (kw_db_step(db, row)) {
        const int64_t id = sqlite3_column_int64(row, ID);
        const bool is_affected = sqlite3_column_int(row, IS_AFFECTED);
        g_autofree char *name = g_strdup(kw_get_column_text(row, NAME));
        g_autofree char *source = g_strdup(kw_get_column_text(row, SOURCE));
        const char *device = kw_get_column_text(row, DEVICE);
        json_auto_t *document = json_loads(kw_get_column_text(row, DOCUMENT), 0, nullptr);
        if (remove_workload_names(db, document, device) &&
            !is_bundled_model(name, device, source)) {
            g_autofree char *new_name = kw_replace_model_document(db, id, document, source);
            g_ptr_array_add(
                messages, g_strdup_printf(
                              "the model %s is now %s, without the names of the deleted workloads",
                              name, new_name));
            g_free(name);
            name = g_steal_pointer(&new_name);
        }
        if (is_affected)
            g_ptr_array_add(messages,
                            g_strdup_printf("the model %s was trained on deleted data, and keeps "
                                            "its coefficients; run kernwatt train to replace it",
                                            name));
    }
}

/* secure_delete zeroes only what this transaction frees. VACUUM also drops the copies that earlier
 * transactions left in free space, and the checkpoint empties a write-ahead log. */
static bool erase_free_space(kw_db *db, kw_error *err)
{
    kw_db_execute_script(db, "VACUUM");
    const bool is_busy = kw_db_query_integer(db, "PRAGMA wal_checkpoint(TRUNCATE)", nullptr);
    if (kw_db_check(db, err) && !is_busy)
        return true;
    return kw_fail(err,
                   "the runs are deleted, but their data may remain in the free space of %s (%s). "
                   "Run VACUUM on it in the sqlite3 shell",
                   db->path, is_busy ? "another program is reading it" : err->message);
}

bool kw_delete_runs(kw_db *db, char *const *runs, kw_error *err)
{
    /* Enforcing a foreign key scans an unindexed child table once for each deleted parent row. */
    kw_db_execute_script(db, "PRAGMA foreign_keys = OFF; PRAGMA secure_delete = ON");
    kw_db_begin(db);
    kw_db_execute_script(db, "CREATE TEMP TABLE deleted_run (id INTEGER PRIMARY KEY)");
    g_autoptr(GPtrArray) messages = g_ptr_array_new_with_free_func(g_free);
    for (; *runs; runs++)
        if (!select_run(db, *runs, messages, err))
            return kw_wrap_error(err, "%s. Nothing was deleted.", err->message);
    kw_db_execute_script(db, delete_runs_sql);
    kw_db_execute_script(
        db, "CREATE INDEX temp.deleted_workload_by_name ON deleted_workload (workload)");
    update_models(db, messages);
    if (!kw_db_commit(db, err))
        return kw_wrap_error(err, "%s. Nothing was deleted.", err->message);
    for (guint i = 0; i < messages->len; i++)
        kw_log_message("%s", (const char *)messages->pdata[i]);
    return erase_free_space(db, err);
}
