#include "report/page.h"

#include "common/embed.h"
#include "common/log.h"
#include "config.h"
#include "report/comparisons.h"
#include "report/run.h"
#include "report/studies.h"
#include "report/sweeps.h"

constexpr int MAX_DETAIL_COUNT = 24;
constexpr size_t MAX_DETAILS_BYTES = 2300 * KW_KB;

KW_EMBED(page_html, "report/page/page.html");
KW_EMBED(page_css, "report/page/page.css");
KW_EMBED(page_script, "report/script.js");

static bool is_selected(const GArray *selected_runs, int64_t run)
{
    for (guint i = 0; i < selected_runs->len; i++)
        if (g_array_index(selected_runs, int64_t, i) == run)
            return true;
    return !selected_runs->len;
}

/* A log with temperatures and no power has no counters, but a thermal model can predict it. */
static void read_temperature_inputs(kw_model_resolver *resolver, int64_t run,
                                    kw_optional_inputs *optional)
{
    if (optional->inputs || optional->error_message ||
        !kw_db_query_integer(resolver->db,
                             "SELECT measured_energy_j IS NULL AND origin <> 'capture' AND EXISTS "
                             "(SELECT 1 FROM temperature_samples WHERE run = ?1) "
                             "FROM runs WHERE run = ?1",
                             KW_VALUES(KW_INT(run))))
        return;
    kw_error error;
    optional->inputs = kw_read_prediction_inputs(resolver, run, (kw_input_options){}, &error);
    optional->model_origin = resolver->origin;
    optional->error_message = optional->inputs ? nullptr : g_strdup(error.message);
}

/* Appends the runs that got a detail to `shown_runs`. */
static bool add_details(json_t *report, kw_model_resolver *resolver, const GArray *selected_runs,
                        GArray *shown_runs, kw_error *err)
{
    kw_db *db = resolver->db;
    kw_list details = kw_list_open(MAX_DETAILS_BYTES);
    bool ok = true;
    sqlite3_stmt *row = kw_db_query(db, "SELECT id FROM run ORDER BY id DESC", nullptr);
    while (kw_db_step(db, row)) {
        const int64_t run = sqlite3_column_int64(row, 0);
        const size_t detail_count = json_array_size(details.rows);
        if (!is_selected(selected_runs, run))
            continue;
        if (!ok || details.omitted_count || detail_count >= MAX_DETAIL_COUNT) {
            details.omitted_count++;
            continue;
        }
        g_auto(kw_optional_inputs) optional = {};
        ok = kw_read_optional_inputs(resolver, run, selected_runs->len > 0, &optional, err);
        read_temperature_inputs(resolver, run, &optional);
        if (ok && optional.error_message)
            kw_log_message("run %lld is shown with no prediction: %s", (long long)run,
                           optional.error_message);
        kw_add_details(&details, db, run, &optional);
        if (json_array_size(details.rows) > detail_count)
            g_array_append_val(shown_runs, run);
    }
    json_object_set_new(report, "details", kw_list_close(&details));
    return ok;
}

bool kw_write_page(FILE *out, kw_model_resolver *resolver, const GArray *selected_runs,
                   kw_error *err)
{
    kw_db *db = resolver->db;
    g_autofree char *name = g_filename_display_basename(db->path);
    json_auto_t *report = kw_read_overview(db);
    json_object_set_new(report, "database", kw_text_to_json(name));
    json_object_set_new(report, "version", json_string(PACKAGE_STRING));
    g_autoptr(GArray) shown_runs = g_array_new(FALSE, FALSE, sizeof(int64_t));
    if (!add_details(report, resolver, selected_runs, shown_runs, err))
        return false;
    json_object_set_new(report, "comparisons", kw_compare_run_pairs(resolver, shown_runs));
    json_object_set_new(report, "scenarios", kw_read_scenarios(resolver));
    if (!kw_db_check(db, err))
        return false;

    g_autofree char *data = kw_serialize_for_script(report);
    const void *const substitutions[] = {page_css, data, page_script};
    g_auto(GStrv) pieces = g_strsplit(page_html, "/* filled in */", -1);
    for (size_t i = 0; pieces[i]; i++)
        fprintf(out, "%s%s", pieces[i],
                i < KW_COUNT(substitutions) ? (const char *)substitutions[i] : "");
    return true;
}
