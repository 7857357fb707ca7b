#include "report/run.h"

#include "prediction/predict_run.h"
#include "report/clocks.h"
#include "report/ranges.h"
#include "report/timeline.h"

#include <math.h>

constexpr size_t MAX_NOTES_BYTES = 20 * KW_KB;
constexpr size_t MAX_ROWS_BYTES = 350 * KW_KB;
constexpr size_t MAX_CURVES_BYTES = 300 * KW_KB;

/* Adds `row`, and its `name` to `names` if the row fits. */
static void add_kernel_row(kw_list *list, GPtrArray *names, const char *name, json_t *row)
{
    kw_list_add(list, row);
    if (!list->omitted_count)
        g_ptr_array_add(names, g_strdup(name));
}

static json_t *unit_energies_to_json(const kw_prediction *row)
{
    const kw_model *model = &row->input->gpu->model;
    json_t *units = json_object();
    for (size_t t = 0; row->quality && row->input->is_timed && t < model->term_count; t++) {
        const char *unit = model->terms[t].unit;
        if (row->estimate.term_j[t] > 0)
            json_object_set_new(units, unit,
                                kw_number_to_json(json_number_value(json_object_get(units, unit)) +
                                                  row->estimate.term_j[t]));
    }
    return units;
}

static json_t *prediction_to_json(const kw_prediction *row)
{
    const kw_bounded_estimate values = kw_bound_prediction(row);
    return json_pack(
        "{ss so so so ss? so so so so so so so so}", "kind", row->item.kind, "name",
        kw_text_to_json(row->item.kernel), "brief", kw_short_name_to_json(row->item.kernel),
        "launches", row->item.launch_count ? json_integer(row->item.launch_count) : json_null(),
        "quality", row->quality, "time_s", kw_number_to_json(values.time_s), "power_w",
        kw_number_to_json(values.power_w), "power_lo_w", kw_number_to_json(values.power_lo_w),
        "power_hi_w", kw_number_to_json(values.power_hi_w), "energy_j",
        kw_number_to_json(values.energy_j), "energy_lo_j", kw_number_to_json(values.energy_lo_j),
        "energy_hi_j", kw_number_to_json(values.energy_hi_j), "units", unit_energies_to_json(row));
}

static int compare_energies_descending(const void *left, const void *right)
{
    const double a = fmax(((const kw_prediction *)left)->estimate.energy_j, -1),
                 b = fmax(((const kw_prediction *)right)->estimate.energy_j, -1);
    return (a < b) - (a > b);
}

static void add_predictions(json_t *detail, const GPtrArray *inputs,
                            const kw_optional_inputs *optional, GPtrArray *names)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(kw_prediction));
    for (guint s = 0; s < inputs->len; s++) {
        const kw_prediction total =
            kw_predict_items(inputs->pdata[s], (kw_operating_point){.as_run = true}, rows);
        if (!optional->inputs->is_table)
            json_object_set_new(detail, "total", prediction_to_json(&total));
    }
    g_array_sort(rows, compare_energies_descending);
    kw_list list = kw_list_open(MAX_ROWS_BYTES);
    for (guint r = 0; r < rows->len; r++) {
        const kw_prediction *row = &g_array_index(rows, kw_prediction, r);
        if (strcmp(row->item.kind, "idle") == 0)
            json_object_set_new(detail, "idle", prediction_to_json(row));
        if (!kw_list_skip_if_full(&list))
            add_kernel_row(&list, names, row->item.kernel, prediction_to_json(row));
    }
    json_object_set_new(detail, "kernels", kw_list_close(&list));
    if (!optional->inputs->is_table) {
        json_object_set_new(detail, "stacks", kw_predict_stacks(inputs->pdata[0], names));
        json_object_set_new(detail, "limit_advice", kw_advise_power_limit(inputs->pdata[0]));
    }

    const kw_modelled_gpu *gpu = ((const kw_prediction_input *)inputs->pdata[0])->gpu;
    const kw_model *model = &gpu->model;
    g_autofree char *origin = g_path_get_basename(optional->model_origin);
    json_object_set_new(detail, "model",
                        json_pack("{ss so so so sb}", "signals", gpu->signals, "device",
                                  kw_text_to_json(model->device), "scope",
                                  kw_text_to_json(model->scope), "from", kw_text_to_json(origin),
                                  "saw_clocks", kw_has_clock_training(model)));
}

static json_t *read_kernels(kw_db *db, int64_t gpu_id, GPtrArray *names)
{
    enum { NAME };
    kw_list list = kw_list_open(MAX_ROWS_BYTES);
    sqlite3_stmt *row = kw_db_query(
        db, "SELECT name, kind, launches, time_s FROM activity WHERE card = ? ORDER BY time_s DESC",
        KW_VALUES(KW_INT(gpu_id)));
    while (kw_db_step(db, row)) {
        if (kw_list_skip_if_full(&list))
            continue;
        json_t *kernel = kw_row_to_json(row);
        json_object_set_new(kernel, "brief", kw_short_name_to_json(kw_get_column_text(row, NAME)));
        add_kernel_row(&list, names, kw_get_column_text(row, NAME), kernel);
    }
    return kw_list_close(&list);
}

/* Adds the nearest metered run of the same name and device. Both runs must have a single GPU,
 * since the page shows it beside one GPU's prediction. */
static void add_metered_run(json_t *detail, kw_db *db, int64_t run)
{
    sqlite3_stmt *row = kw_db_query(
        db,
        "SELECT m.run, m.time_s, m.measured_energy_j, m.scope, (SELECT sum(launches) FROM kernels "
        "WHERE run = m.run) AS launches FROM runs r JOIN runs m "
        "ON m.name = r.name AND m.device = r.device WHERE r.run = ? AND r.measured_energy_j IS "
        "NULL AND m.measured_energy_j NOT NULL AND m.complete AND (SELECT count(*) FROM card "
        "WHERE run IN (r.run, m.run)) = 2 ORDER BY abs(m.run - r.run) LIMIT 1",
        KW_VALUES(KW_INT(run)));
    while (kw_db_step(db, row))
        json_object_set_new(detail, "twin", kw_row_to_json(row));
}

static bool has_rows(const json_t *detail, const char *key)
{
    return json_array_size(json_object_get(json_object_get(detail, key), "rows")) > 0;
}

void kw_add_details(kw_list *details, kw_db *db, int64_t run, const kw_optional_inputs *optional)
{
    enum { GPU_ID, GPU_UUID };
    sqlite3_stmt *row = kw_db_query(
        db,
        "SELECT c.id AS card, c.gpu, r.run, r.name, r.command, r.started_at, r.time_s, r.complete, "
        "r.exit_status, r.origin, c.device, c.counter_source, c.measured_energy_j AS card_energy_j,"
        "c.scope AS card_scope, r.measured_energy_j, r.scope, (SELECT sum(launches) FROM activity "
        "WHERE card = c.id AND kind = 'kernel') AS launches, (SELECT sum(time_s) FROM activity "
        "WHERE card = c.id AND kind = 'idle') AS idle_s "
        "FROM runs r LEFT JOIN card c ON c.id IN (SELECT min(id) FROM card WHERE run = ?1 GROUP BY "
        "device, counter_source, iif((SELECT origin FROM run WHERE id = ?1) = 'table', 0, id)) "
        "WHERE r.run = ?1 ORDER BY c.id",
        KW_VALUES(KW_INT(run)));
    while (kw_db_step(db, row)) {
        const int64_t gpu_id = sqlite3_column_int64(row, GPU_ID);
        g_autoptr(GPtrArray) inputs = kw_select_gpu_inputs(optional, gpu_id);
        json_auto_t *detail = kw_row_to_json(row);
        g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
        if (inputs->len)
            add_predictions(detail, inputs, optional, names);
        else
            json_object_set_new(detail, "kernels", read_kernels(db, gpu_id, names));
        add_metered_run(detail, db, run);
        json_object_set_new(detail, "problem", kw_text_to_json(optional->error_message));
        json_object_set_new(detail, "notes",
                            kw_query_list(db, "SELECT note FROM notes WHERE run = ?",
                                          KW_VALUES(KW_INT(run)), MAX_NOTES_BYTES));
        json_object_set_new(detail, "power",
                            kw_read_power(db, run, kw_get_column_text(row, GPU_UUID)));
        json_object_set_new(
            detail, "timeline",
            kw_read_timeline(db, gpu_id, inputs->len ? inputs->pdata[0] : nullptr, names));
        json_object_set_new(detail, "ranges", kw_read_range_instances(db, gpu_id));
        json_object_set_new(detail, "curves", kw_predict_curves(inputs, MAX_CURVES_BYTES));
        if (has_rows(detail, "kernels") || has_rows(detail, "power") || optional->error_message)
            kw_list_add(details, json_incref(detail));
    }
}
