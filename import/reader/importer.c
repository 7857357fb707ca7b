#include "import/reader/importer.h"

void kw_hash_text(GChecksum *identity, const char *text)
{
    text = text ? text : "";
    g_checksum_update(identity, (const guchar *)text, (gssize)strlen(text) + 1);
}

void kw_hash_number(GChecksum *identity, double value)
{
    value = isnan(value) ? NAN : value;
    g_checksum_update(identity, (const guchar *)&value, sizeof value);
}

int64_t kw_insert_imported_run(const kw_import_job *job, const char *identity)
{
    g_autofree char *name = g_filename_display_basename(job->reader->path);
    return kw_db_execute(job->db,
                         "INSERT INTO run (identity, origin, name, complete) VALUES (?, ?, ?, 1)",
                         KW_VALUES(KW_TEXT(identity), KW_TEXT(job->format), KW_TEXT(name)));
}

kw_stored_run kw_find_or_insert_run(const kw_import_job *job, GChecksum *identity)
{
    kw_stored_run stored = kw_find_stored_run(job->db, g_checksum_get_string(identity));
    if (stored.is_new)
        stored.run = kw_insert_imported_run(job, g_checksum_get_string(identity));
    g_array_append_val(job->stored_runs, stored);
    return stored;
}

int64_t kw_find_or_insert_gpu(kw_db *db, int64_t run, const char *device, const char *scope)
{
    const kw_value *values = KW_VALUES(KW_INT(run), KW_TEXT(device), KW_TEXT(scope));
    const int64_t gpu_id = kw_db_query_integer(
        db, "SELECT id FROM card WHERE run = ? AND device IS ? AND scope IS ?", values);
    return gpu_id ? gpu_id
                  : kw_db_execute(db, "INSERT INTO card (run, device, scope) VALUES (?, ?, ?)",
                                  values);
}

void kw_apply_device_option(const kw_import_job *job, int64_t run)
{
    kw_db_execute(job->db, "UPDATE card SET device = coalesce(?, device) WHERE run = ?",
                  KW_VALUES(KW_TEXT(job->options->device), KW_INT(run)));
}
