#include "prediction/prediction_set.h"

#include "prediction/labels.h"
#include "prediction/predict_ranges.h"

#include <math.h>

constexpr int MAX_ALL_CLOCKS_ROWS = 500000;

/* Formats the column forecast.clocks. `row` is one of the predicted rows. Views take only the
 * exact text "as run" as the run's own prediction. */
static char *format_setting(const kw_predict_options *options, const kw_prediction *row)
{
    const kw_operating_point setting = options->setting;
    const double mem_mhz = row->mem_mhz;
    const bool has_target = options->adjustment.target_model != nullptr;
    GString *text = g_string_new(!setting.as_run && !isnan(setting.clocks.core_mhz) ? ""
                                 : has_target ? "highest clocks"
                                              : "as run");
    if (!text->len)
        g_string_printf(text, isnan(mem_mhz) ? "%g" : "%g,%.0f", setting.clocks.core_mhz, mem_mhz);
    if (!setting.as_run && !isnan(setting.limit_w))
        g_string_append_printf(text, " under %g W", setting.limit_w);
    if (has_target)
        g_string_append_printf(text, " on %s", row->input->gpu->model.device);
    if (options->adjustment.scales_to_measured)
        g_string_append(text, ", scaled to measured");
    return g_string_free(text, FALSE);
}

/* Returns the id of the forecast with this setting. The first call for a setting replaces the
 * forecast of the same run and model, and adds `setting_text` to `forecast_ids`, which owns it. */
static int64_t open_forecast(kw_db *db, const kw_prediction_inputs *inputs, char *setting_text,
                             GHashTable *forecast_ids)
{
    int64_t id = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(forecast_ids, setting_text));
    if (!id) {
        const kw_modelled_gpu *first_gpu = inputs->gpus->pdata[0];
        const kw_value *key =
            KW_VALUES(KW_INT(inputs->run), KW_INT(first_gpu->model_id), KW_TEXT(setting_text));
        kw_db_execute(db, "DELETE FROM forecast WHERE run = ? AND model = ? AND clocks = ?", key);
        id = kw_db_execute(db, "INSERT INTO forecast (run, model, clocks) VALUES (?, ?, ?)", key);
    }
    g_hash_table_insert(forecast_ids, setting_text, GSIZE_TO_POINTER(id));
    return id;
}

static void store_row(kw_db *db, int64_t forecast, const kw_prediction *row)
{
    const kw_bounded_estimate values = kw_bound_prediction(row);
    kw_db_execute(
        db,
        "INSERT INTO prediction (forecast, model, card, kind, kernel, quality, launches, "
        "core_mhz, mem_mhz, time_s, power_w, power_lo_w, power_hi_w, energy_j, energy_lo_j, "
        "energy_hi_j, signals, time_lo_s, time_hi_s) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        KW_VALUES(KW_INT(forecast), KW_INT(row->input->gpu->model_id), KW_INT(row->input->gpu_id),
                  KW_TEXT(row->item.kind), KW_TEXT(row->item.kernel), KW_TEXT(row->quality),
                  row->item.launch_count ? KW_INT(row->item.launch_count) : KW_NULL,
                  KW_REAL(row->core_mhz), KW_REAL(row->mem_mhz), KW_REAL(values.time_s),
                  KW_REAL(values.power_w), KW_REAL(values.power_lo_w), KW_REAL(values.power_hi_w),
                  KW_REAL(values.energy_j), KW_REAL(values.energy_lo_j),
                  KW_REAL(values.energy_hi_j), KW_TEXT(row->input->gpu->signals),
                  KW_REAL(values.time_lo_s), KW_REAL(values.time_hi_s)));
}

/* Stores the last rows of `set`, which are those of `input` at options->setting. */
static void store_input_rows(kw_db *db, const kw_prediction_set *set,
                             const kw_prediction_input *input, const kw_predict_options *options,
                             GHashTable *forecast_ids)
{
    const guint row_count = input->items->len;
    if (!row_count)
        return;
    const kw_prediction *rows =
        &g_array_index(set->rows, kw_prediction, set->rows->len - row_count);
    const int64_t forecast =
        open_forecast(db, set->inputs, format_setting(options, rows), forecast_ids);
    for (guint r = 0; r < row_count; r++)
        store_row(db, forecast, &rows[r]);
    if (options->setting.as_run && !kw_is_adjusted(options->adjustment) && !set->inputs->is_table) {
        kw_store_range_predictions(db, forecast, input);
        kw_store_label_predictions(db, forecast, input);
    }
}

/* Appends the rows and the total of each input at each setting. `db` is used only to store them. */
static bool predict_entries(kw_db *db, kw_predict_options options, kw_prediction_set *result,
                            kw_error *err)
{
    g_autoptr(GHashTable) forecast_ids =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (guint i = 0; i < result->inputs->entries->len; i++) {
        const kw_prediction_input *input =
            &g_array_index(result->inputs->entries, kw_prediction_input, i);
        const GArray *pairs = input->gpu->clock_pairs;
        /* Rows under a requested limit report the clocks that it allows. */
        if (options.adjustment.target_model && isnan(options.setting.limit_w))
            options.setting.limit_w = input->limit_w;
        if (options.all_clocks &&
            result->rows->len + (size_t)pairs->len * input->items->len > MAX_ALL_CLOCKS_ROWS)
            return kw_fail(err,
                           "--clocks all would produce over %d rows; name one pair with --clocks, "
                           "or use kernwatt advise",
                           MAX_ALL_CLOCKS_ROWS);
        for (guint p = 0; p < (options.all_clocks ? pairs->len : 1); p++) {
            if (options.all_clocks)
                options.setting.clocks = g_array_index(pairs, kw_clocks, p);
            const kw_prediction total = kw_predict_items(input, options.setting, result->rows);
            g_array_append_val(result->totals, total);
            if (options.stores_rows)
                store_input_rows(db, result, input, &options, forecast_ids);
        }
    }
    return true;
}

bool kw_predict_run(kw_model_resolver *resolver, int64_t run, kw_predict_options options,
                    kw_prediction_set *result, kw_error *err)
{
    if (options.stores_rows)
        kw_db_begin(resolver->db);
    *result = (kw_prediction_set){
        .inputs = kw_read_adjusted_inputs(resolver, run,
                                          (kw_input_options){.stores_models = options.stores_rows},
                                          options.adjustment, err),
        .rows = g_array_new(FALSE, FALSE, sizeof(kw_prediction)),
        .totals = g_array_new(FALSE, FALSE, sizeof(kw_prediction))};
    if (!result->inputs || (options.all_clocks && !kw_check_clock_pairs(result->inputs, err)))
        return false;
    if (!options.setting.as_run && !options.all_clocks &&
        !kw_check_requested_clocks(result->inputs, options.setting.clocks, err))
        return false;
    return predict_entries(resolver->db, options, result, err) &&
           (!options.stores_rows || kw_db_commit(resolver->db, err));
}

bool kw_select_predictions(kw_prediction_set *set, kw_predict_options options,
                           kw_selection selection, kw_error *err)
{
    if (kw_is_default_selection(selection))
        return true;
    g_array_set_size(set->rows, 0);
    g_array_set_size(set->totals, 0);
    options.stores_rows = false;
    return kw_select_inputs(set->inputs, selection, err) &&
           predict_entries(nullptr, options, set, err);
}

bool kw_check_any_energy(const kw_prediction_set *set, kw_error *err)
{
    bool has_work = false, has_idle_energy = false;
    for (guint i = 0; i < set->rows->len; i++) {
        const kw_prediction *row = &g_array_index(set->rows, kw_prediction, i);
        const bool is_idle = strcmp(row->item.kind, "idle") == 0,
                   has_energy = !isnan(row->estimate.energy_j);
        if (has_energy && !is_idle)
            return true;
        has_work |= !is_idle;
        has_idle_energy |= has_energy;
    }
    return (has_idle_energy && !has_work) ||
           kw_fail(err,
                   "the prediction has no joules, since no kernel of run %lld has both counts and "
                   "a time; kernwatt doctor checks the counters",
                   (long long)set->inputs->run);
}

void kw_prediction_set_clear(kw_prediction_set *result)
{
    g_clear_pointer(&result->inputs, kw_prediction_inputs_free);
    g_clear_pointer(&result->rows, g_array_unref);
    g_clear_pointer(&result->totals, g_array_unref);
}
