#include "db/runs.h"

kw_stored_run kw_find_stored_run(kw_db *db, const char *identity)
{
    const int64_t run = kw_db_query_integer(db, "SELECT id FROM run WHERE identity = ?",
                                            KW_VALUES(KW_TEXT(identity)));
    return (kw_stored_run){.run = run, .is_new = !run};
}

GArray *kw_find_runs(kw_db *db, const char *id_or_name, kw_error *err)
{
    g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    sqlite3_stmt *row = kw_db_query(
        db,
        "WITH by_id AS (SELECT id FROM run WHERE id = ?1 AND CAST(id AS TEXT) = ?1) "
        "SELECT id FROM by_id UNION ALL "
        "SELECT id FROM run WHERE name = ?1 AND NOT EXISTS (SELECT 1 FROM by_id) ORDER BY 1",
        KW_VALUES(KW_TEXT(id_or_name)));
    while (kw_db_step(db, row))
        g_array_append_vals(ids, &(int64_t){sqlite3_column_int64(row, 0)}, 1);
    if (!kw_db_check(db, err))
        return nullptr;
    if (ids->len)
        return g_steal_pointer(&ids);
    kw_error_set(err,
                 "%s has no run %s; list them with: kernwatt sql \"select run, name from runs\"",
                 db->path, id_or_name);
    return nullptr;
}

int64_t kw_db_intern_counter(kw_db *db, const char *name)
{
    const int64_t id =
        kw_db_query_integer(db, "SELECT id FROM counter WHERE name = ?", KW_VALUES(KW_TEXT(name)));
    return id ? id
              : kw_db_execute(db, "INSERT INTO counter (name) VALUES (?)",
                              KW_VALUES(KW_TEXT(name)));
}

void kw_add_note(kw_db *db, int64_t run, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    kw_db_execute(db, "INSERT INTO note (run, text) VALUES (?, ?)",
                  KW_VALUES(KW_INT(run), KW_TEXT(text)));
}
