#include "db/stored_models.h"

#include "config.h"
#include "models/power/model_file.h"

#include <math.h>

static char *document_to_text(const json_t *document)
{
    return json_dumps(document, JSON_COMPACT | KW_MODEL_PRECISION);
}

static char *format_model_name(const char *text, const char *counter_source)
{
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    return g_strdup_printf("%s-%.10s", counter_source, hash);
}

char *kw_compute_model_name(const json_t *document, const char *counter_source)
{
    g_autofree char *text = document_to_text(document);
    return format_model_name(text, counter_source);
}

int64_t kw_store_model(kw_db *db, const json_t *document, const kw_model *model)
{
    g_autofree char *text = document_to_text(document),
                    *name = format_model_name(text, model->counter_source);
    int64_t id =
        kw_db_query_integer(db, "SELECT id FROM model WHERE name = ?", KW_VALUES(KW_TEXT(name)));
    if (id)
        return id;
    id = kw_db_execute(
        db,
        "INSERT INTO model (name, device, counter_source, scope, document) VALUES (?, ?, ?, ?, ?)",
        KW_VALUES(KW_TEXT(name), KW_TEXT(model->device), KW_TEXT(model->counter_source),
                  KW_TEXT(model->scope), KW_TEXT(text)));
    for (const kw_term *term = model->terms; term < model->terms + model->term_count; term++) {
        const double scale = kw_term_get_display_scale(term);
        kw_db_execute(
            db,
            "INSERT INTO coefficient (model, term, unit, value, value_lo, value_hi) "
            "VALUES (?, ?, ?, ?, ?, ?)",
            KW_VALUES(KW_INT(id), KW_TEXT(term->name), KW_TEXT(kw_term_get_display_unit(term)),
                      KW_REAL(scale * term->coefficient), KW_REAL(scale * term->coefficient_lo),
                      KW_REAL(scale * term->coefficient_hi)));
    }
    return id;
}

char *kw_replace_model_document(kw_db *db, int64_t model_id, const json_t *document,
                                const char *counter_source)
{
    g_autofree char *text = document_to_text(document);
    char *name = format_model_name(text, counter_source);
    if (kw_db_query_integer(db, "SELECT 1 FROM model WHERE name = ?", KW_VALUES(KW_TEXT(name)))) {
        g_autofree char *duplicate_name = name;
        name = g_strdup_printf("%s-%" G_GINT64_FORMAT, duplicate_name, model_id);
    }
    kw_db_execute(db, "UPDATE model SET name = ?, document = ? WHERE id = ?",
                  KW_VALUES(KW_TEXT(name), KW_TEXT(text), KW_INT(model_id)));
    return name;
}

void kw_set_default_model(kw_db *db, int64_t model_id)
{
    kw_db_execute(db,
                  "UPDATE model SET training = (SELECT coalesce(max(training), 0) + 1 FROM model) "
                  "WHERE id = ?",
                  KW_VALUES(KW_INT(model_id)));
}

int64_t kw_store_trained_model(kw_db *db, const json_t *document, const kw_training_set *set,
                               const kw_fit_report *report)
{
    const int64_t id = kw_store_model(db, document, &set->model);
    kw_db_execute(db, "UPDATE model SET training = NULL WHERE id = ?", KW_VALUES(KW_INT(id)));
    kw_db_execute(db, "DELETE FROM residual WHERE model = ?", KW_VALUES(KW_INT(id)));
    for (guint r = 0; r < set->rows->len; r++)
        if (!isnan(report->fitted_w[r])) /* a sweep's row may have no clock */
            kw_db_execute(
                db,
                "INSERT INTO residual (model, observation, predicted_w, held_out_w) "
                "VALUES (?, ?, ?, ?)",
                KW_VALUES(KW_INT(id),
                          KW_INT(g_array_index(set->origins, kw_row_origin, r).observation),
                          KW_REAL(report->fitted_w[r]), KW_REAL(report->held_out_w[r])));
    return id;
}

json_t *kw_find_default_model(kw_db *db, const char *device, const char *counter_source)
{
    json_t *document = nullptr;
    kw_error ignored;
    sqlite3_stmt *row =
        kw_db_query(db,
                    "SELECT document FROM model WHERE device = ? AND counter_source = ? AND "
                    "training ORDER BY training DESC LIMIT 1",
                    KW_VALUES(KW_TEXT(device), KW_TEXT(counter_source)));
    while (kw_db_step(db, row))
        document = kw_model_parse(kw_get_column_text(row, 0), db->path, &ignored);
    return document;
}

GArray *kw_read_supported_clocks(kw_db *db, int64_t gpu_id)
{
    GArray *pairs = g_array_new(FALSE, FALSE, sizeof(kw_clocks));
    sqlite3_stmt *row = kw_db_query(db, "SELECT supported_clocks FROM card WHERE id = ?",
                                    KW_VALUES(KW_INT(gpu_id)));
    while (kw_db_step(db, row)) {
        const char *bytes = sqlite3_column_blob(row, 0);
        uint32_t mhz[2];
        for (size_t offset = 0; offset + sizeof mhz <= (size_t)sqlite3_column_bytes(row, 0);
             offset += sizeof mhz) {
            memcpy(mhz, bytes + offset, sizeof mhz);
            g_array_append_vals(pairs, (&(kw_clocks){mhz[0], mhz[1]}), 1);
        }
    }
    return pairs;
}

static void add_clock_pair(json_t *pairs, GHashTable *visited, double core_mhz, double mem_mhz)
{
    if (!isnan(core_mhz) &&
        g_hash_table_add(visited, g_strdup_printf("%.0f %.0f", core_mhz, mem_mhz)))
        json_array_append_new(
            pairs, json_pack("[Io]", (json_int_t)llround(core_mhz),
                             isnan(mem_mhz) ? json_null() : json_integer(llround(mem_mhz))));
}

/* Returns the clock pairs that the GPUs support, and those of table rows. A recorded row's clocks
 * are means, and are not listed. */
static json_t *list_clock_pairs(kw_db *db, const kw_training_set *set)
{
    json_t *pairs = json_array();
    g_autoptr(GHashTable) visited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    g_autoptr(GHashTable) visited_gpus = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint r = 0; r < set->rows->len; r++) {
        const kw_model_input *input = &g_array_index(set->rows, kw_training_row, r).metered;
        int64_t *gpu_id = &g_array_index(set->origins, kw_row_origin, r).gpu_id;
        if (input->is_call)
            add_clock_pair(pairs, visited, input->core_mhz, input->mem_mhz);
        if (!g_hash_table_add(visited_gpus, gpu_id))
            continue;
        g_autoptr(GArray) supported = kw_read_supported_clocks(db, *gpu_id);
        for (guint i = 0; i < supported->len; i++)
            add_clock_pair(pairs, visited, g_array_index(supported, kw_clocks, i).core_mhz,
                           g_array_index(supported, kw_clocks, i).mem_mhz);
    }
    return pairs;
}

json_t *kw_build_model_document(kw_db *db, const kw_training_set *set, const kw_fit_report *report,
                                const char *method)
{
    json_t *workloads = json_array();
    const kw_row_origin *origins = (const kw_row_origin *)(void *)set->origins->data;
    for (guint r = 0; r < set->origins->len; r++)
        if (!r || origins[r].workload != origins[r - 1].workload)
            json_array_append_new(workloads, json_string(origins[r].workload));
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *date = g_date_time_format(now, "%F");
    json_t *origin = json_pack("{ss ss ss so}", "kernwatt", PACKAGE_VERSION, "date", date, "method",
                               method, "workloads", workloads);
    return kw_model_to_json(&set->model, &report->held_out, list_clock_pairs(db, set), origin);
}
