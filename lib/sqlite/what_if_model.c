#include "lib/sqlite/what_if_model.h"

#include "db/stored_models.h"
#include "models/power/bundled.h"

static json_t *read_named_model(kw_db *db, const char *by_model, kw_error *err)
{
    if (strchr(by_model, '{'))
        return kw_model_parse(by_model, "by_model", err);
    g_autofree char *stored = nullptr;
    for (sqlite3_stmt *row = kw_db_query(db, "SELECT document FROM model WHERE name = ? LIMIT 1",
                                         KW_VALUES(KW_TEXT(by_model)));
         kw_db_step(db, row);)
        stored = g_strdup(kw_get_column_text(row, 0));
    if (stored)
        return kw_model_parse(stored, db->path, err);
    json_t *bundled = kw_load_bundled_model(by_model);
    if (!bundled)
        kw_error_set(err,
                     "there is no model %s; by_model must be a name from the view models, a "
                     "bundled model's name such as 'h100', or the contents of a model file",
                     by_model);
    return bundled;
}

kw_requested_model *kw_requested_model_new(kw_db *db, const char *by_model, bool any_device,
                                           kw_error *err)
{
    json_t *named = by_model ? read_named_model(db, by_model, err) : nullptr;
    if (by_model && !named)
        return nullptr;
    kw_requested_model *requested = g_new(kw_requested_model, 1);
    requested->resolver = (kw_model_resolver){.db = db,
                                              .named = named,
                                              .any_device = any_device,
                                              .shares_models = true,
                                              .is_for_sql = true};
    requested->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return requested;
}

void kw_requested_model_free(kw_requested_model *requested)
{
    kw_model_resolver_clear(&requested->resolver);
    g_hash_table_unref(requested->names);
    g_free(requested);
}

const char *kw_get_resolved_model_name(kw_requested_model *requested, const kw_model *model)
{
    g_autofree char *key = g_strjoin("\n", model->device, model->counter_source, nullptr);
    char *name = g_hash_table_lookup(requested->names, key);
    if (!name) {
        json_auto_t *document = kw_resolve_model(&requested->resolver, 0, model->device,
                                                 model->counter_source, &(kw_error){});
        name = document ? kw_compute_model_name(document, model->counter_source) : nullptr;
        g_hash_table_insert(requested->names, g_steal_pointer(&key), name);
    }
    return name;
}
