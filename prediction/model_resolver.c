#include "prediction/model_resolver.h"

#include "common/counter_source.h"
#include "common/log.h"
#include "db/stored_models.h"
#include "models/power/bundled.h"

json_t *kw_open_model(const char *file_or_name, kw_error *err)
{
    json_t *bundled = g_file_test(file_or_name, G_FILE_TEST_EXISTS)
                          ? nullptr
                          : kw_load_bundled_model(file_or_name);
    return bundled ? bundled : kw_model_load(file_or_name, err);
}

static bool check_named_model(const kw_model_resolver *resolver, const char *device,
                              const char *counter_source, kw_error *err)
{
    /* kw_model_extract is called only for its error message. */
    if (!kw_model_has_source(resolver->named, counter_source))
        return kw_model_extract(resolver->named, counter_source, &(kw_model){}, err);
    const char *model_device = json_string_value(json_object_get(resolver->named, "device"));
    return !device || strcmp(model_device, device) == 0 || resolver->any_device ||
           kw_fail(err,
                   "the model is for the device \"%s\", but the GPU is \"%s\"; calibrate on that "
                   "device, or %s if the two are equivalent",
                   model_device, device,
                   resolver->is_for_sql ? "set any_device = 1" : "pass --any-device");
}

/* The order is that of the view `runs`: predictions at the recorded clocks first, and among them
 * those with a model of the run's device. A model of another device is never shared, and a
 * --target-model is never the run's. */
static json_t *read_latest_model(const kw_model_resolver *resolver, int64_t run, const char *device,
                                 const char *counter_source, kw_error *err)
{
    json_t *document = nullptr;
    sqlite3_stmt *row =
        kw_db_query(resolver->db,
                    "SELECT m.document FROM forecast f JOIN model m ON m.counter_source = ?3 "
                    "WHERE f.run = ?1 AND f.clocks NOT LIKE '% on %' AND (m.device = coalesce(?2, "
                    "m.device) OR NOT ?4) AND EXISTS ("
                    "  SELECT 1 FROM prediction p JOIN card c ON c.id = p.card"
                    "  WHERE p.forecast = f.id AND p.model = m.id AND c.device IS ?2) "
                    "ORDER BY f.clocks = 'as run' DESC, m.device IS ?2 DESC, f.id DESC LIMIT 1",
                    KW_VALUES(KW_INT(run), KW_TEXT(device), KW_TEXT(counter_source),
                              KW_INT(resolver->shares_models)));
    while (kw_db_step(resolver->db, row))
        document = kw_model_parse(kw_get_column_text(row, 0), resolver->db->path, err);
    return document;
}

/* Applies rules 3 to 5. */
static json_t *find_default_model(kw_model_resolver *resolver, int64_t run, const char *device,
                                  const char *counter_source, kw_error *err)
{
    const char *model_option = resolver->is_for_sql ? "by_model" : "--model";
    json_t *document = resolver->reuses_latest_model && run
                           ? read_latest_model(resolver, run, device, counter_source, err)
                           : nullptr;
    resolver->origin = "the run's latest prediction";
    if (document)
        return document;
    if (!device) {
        kw_error_set(err,
                     "the run does not name its device; name a model with %s, or import the run "
                     "with --device",
                     model_option);
        return nullptr;
    }
    if (resolver->db) {
        document = kw_find_default_model(resolver->db, device, counter_source);
        resolver->origin = resolver->db->path;
    }
    if (!document) {
        document = kw_find_bundled_model(device, counter_source);
        resolver->origin = "kernwatt's bundled models";
    }
    if (!document)
        kw_error_set(err,
                     "there is no model for %s with %s counters; create one with kernwatt "
                     "calibrate or train, or name one with %s%s",
                     device, counter_source, model_option,
                     kw_is_coarse(counter_source) ? ". If the GPU has a meter, kernwatt record "
                                                    "measures the energy without a model"
                                                  : "");
    return document;
}

static void free_document(void *document)
{
    json_decref(document);
}

json_t *kw_resolve_model(kw_model_resolver *resolver, int64_t run, const char *device,
                         const char *counter_source, kw_error *err)
{
    if (resolver->named) {
        resolver->origin = resolver->named_origin;
        return check_named_model(resolver, device, counter_source, err)
                   ? json_incref(resolver->named)
                   : nullptr;
    }
    if (!resolver->shares_models || !device)
        return find_default_model(resolver, run, device, counter_source, err);

    if (!resolver->shared_documents)
        resolver->shared_documents =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_document);
    g_autofree char *key = g_strjoin("\n", device, counter_source, nullptr);
    json_t *document = g_hash_table_lookup(resolver->shared_documents, key);
    resolver->origin = "an earlier run";
    if (!document) {
        document = find_default_model(resolver, run, device, counter_source, err);
        g_hash_table_insert(resolver->shared_documents, g_steal_pointer(&key), document);
    }
    return json_incref(document);
}

bool kw_reduce_resolved_model(kw_model_resolver *resolver, const json_t *document, kw_model *model,
                              const bool *is_present, kw_reduction *reduction, kw_error *err)
{
    if (resolver->is_for_meter)
        return kw_reduce_model_for_meter(document, model, is_present, reduction, err);
    if (!kw_reduce_model(document, model, is_present, reduction, err))
        return false;
    g_autofree char *names = kw_list_missing_counters(model, is_present);
    if (*names && g_str_hash(names) != resolver->logged_reduction) {
        resolver->logged_reduction = g_str_hash(names);
        kw_log_message("the model is reduced to %zu of its %zu counters, with wider intervals; the "
                       "run lacks %s",
                       model->counter_count - reduction->imputed_count, model->counter_count,
                       names);
    }
    return true;
}

void kw_model_resolver_clear(kw_model_resolver *resolver)
{
    json_decref(g_steal_pointer(&resolver->named));
    g_clear_pointer(&resolver->shared_documents, g_hash_table_unref);
}
