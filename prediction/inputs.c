#include "prediction/inputs.h"

#include "db/stored_models.h"
#include "db/temperatures.h"
#include "models/power/anchor.h"
#include "models/power/predict.h"
#include "prediction/log_inputs.h"
#include "prediction/selection.h"
#include "prediction/temperature.h"

#include <math.h>

static const char gpus_sql[] =
    "SELECT c.id, c.gpu, c.device, coalesce(c.counter_source, ?2), c.power_limit_w, r.name, "
    "r.origin = 'table' FROM card c JOIN run r ON r.id = c.run WHERE r.id = ?1 ORDER BY c.id";
enum { GPU_ID, GPU_UUID, DEVICE, COUNTER_SOURCE, LIMIT_W, RUN_NAME, IS_TABLE };

static const char *intern_string(const kw_prediction_inputs *inputs, const char *text)
{
    return text ? g_string_chunk_insert_const(inputs->strings, text) : nullptr;
}

/* `gpu_row` is the current row of gpus_sql. */
static kw_prediction_input *add_input(kw_prediction_inputs *inputs, const kw_modelled_gpu *gpu,
                                      sqlite3_stmt *gpu_row, const char *name)
{
    const kw_prediction_input input = {
        .gpu = gpu,
        .gpu_id = sqlite3_column_int64(gpu_row, GPU_ID),
        .limit_w = kw_get_column_real(gpu_row, LIMIT_W),
        .name = intern_string(inputs, name),
        .is_timed = true,
        .items = g_array_new(FALSE, FALSE, sizeof(kw_prediction_item)),
        .model_inputs = g_array_new(FALSE, FALSE, sizeof(kw_model_input))};
    g_array_append_val(inputs->entries, input);
    return &g_array_index(inputs->entries, kw_prediction_input, inputs->entries->len - 1);
}

/* Adds one input, with an item for each activity of the GPU. */
static void read_activities(kw_db *db, kw_prediction_inputs *inputs, kw_modelled_gpu *gpu,
                            sqlite3_stmt *gpu_row)
{
    enum { ACTIVITY_ID, KIND, NAME, LAUNCHES, UNCERTAINTY, PART_ID, MODEL_INPUT };
    kw_prediction_input *input =
        add_input(inputs, gpu, gpu_row, kw_get_column_text(gpu_row, RUN_NAME));
    sqlite3_stmt *row = kw_db_query(
        db,
        "SELECT a.id, a.kind, a.name, a.launches, a.doubt, p.id, p.time_s, p.core_mhz, p.mem_mhz, "
        "p.capped FROM activity a JOIN part p ON p.activity = a.id WHERE a.card = ? "
        "ORDER BY a.id, p.id",
        KW_VALUES(KW_INT(input->gpu_id)));
    for (int64_t previous_id = 0; kw_db_step(db, row);
         previous_id = sqlite3_column_int64(row, ACTIVITY_ID)) {
        if (!input->items->len || sqlite3_column_int64(row, ACTIVITY_ID) != previous_id) {
            const kw_prediction_item new_item = {
                .kind = intern_string(inputs, kw_get_column_text(row, KIND)),
                .kernel = intern_string(inputs, kw_get_column_text(row, NAME)),
                .launch_count = sqlite3_column_int64(row, LAUNCHES),
                .attribution_uncertainty = kw_get_column_real(row, UNCERTAINTY),
                .first_index = input->model_inputs->len};
            g_array_append_val(input->items, new_item);
        }
        kw_prediction_item *item =
            &g_array_index(input->items, kw_prediction_item, input->items->len - 1);
        kw_input_conditions conditions = kw_read_input_conditions(row, MODEL_INPUT);
        conditions.is_idle = g_strcmp0(item->kind, "idle") == 0;
        conditions.is_copy = g_strcmp0(item->kind, "copy") == 0;
        const kw_model_input model_input = kw_read_model_input(
            &gpu->counts, KW_PART_COUNTS, sqlite3_column_int64(row, PART_ID), conditions);
        g_array_append_val(input->model_inputs, model_input);
        item->end_index = input->model_inputs->len;
    }
}

/* Adds an input with one item for each counted observation of the GPU. */
static void read_workloads(kw_db *db, kw_prediction_inputs *inputs, kw_modelled_gpu *gpu,
                           sqlite3_stmt *gpu_row)
{
    enum { OBSERVATION_ID, WORKLOAD, MODEL_INPUT };
    sqlite3_stmt *row = kw_db_query(db,
                                    "SELECT id, workload, time_s, core_mhz, mem_mhz, capped FROM "
                                    "observation WHERE card = ? AND counted",
                                    KW_VALUES(KW_INT(sqlite3_column_int64(gpu_row, GPU_ID))));
    while (kw_db_step(db, row)) {
        kw_prediction_input *input =
            add_input(inputs, gpu, gpu_row, kw_get_column_text(row, WORKLOAD));
        kw_input_conditions conditions = kw_read_input_conditions(row, MODEL_INPUT);
        conditions.is_call = true;
        input->observation_id = sqlite3_column_int64(row, OBSERVATION_ID);
        input->is_timed = !isnan(conditions.time_s);
        if (!input->is_timed && !kw_model_needs_time(&gpu->model))
            conditions.time_s = 1;
        const kw_model_input model_input =
            kw_read_model_input(&gpu->counts, KW_OBSERVATION_COUNTS,
                                sqlite3_column_int64(row, OBSERVATION_ID), conditions);
        g_array_append_val(input->model_inputs, model_input);
        const kw_prediction_item item = {.kind = "kernel", .kernel = input->name, .end_index = 1};
        g_array_append_val(input->items, item);
    }
}

/* Returns the kw_model_input pointers of the counted items of `gpu`. */
static GPtrArray *select_counted_inputs(const kw_prediction_inputs *inputs,
                                        const kw_modelled_gpu *gpu, bool kernels_only)
{
    GPtrArray *selected = g_ptr_array_new();
    for (guint i = 0; i < inputs->entries->len; i++) {
        const kw_prediction_input *input = &g_array_index(inputs->entries, kw_prediction_input, i);
        for (guint j = 0; input->gpu == gpu && j < input->items->len; j++) {
            const kw_prediction_item *item = &g_array_index(input->items, kw_prediction_item, j);
            if (isnan(item->attribution_uncertainty) || (kernels_only && !item->kernel))
                continue;
            for (guint k = item->first_index; k < item->end_index; k++)
                g_ptr_array_add(selected, &g_array_index(input->model_inputs, kw_model_input, k));
        }
    }
    return selected;
}

/* Fails unless some element of `counted`, which is not empty, has all of the model's counters. */
static bool check_any_complete(const kw_model *model, const GPtrArray *counted, kw_error *err)
{
    const char *missing = nullptr;
    for (guint i = 0; i < counted->len; i++) {
        missing = kw_find_nan_counter(model, ((const kw_model_input *)counted->pdata[i])->counts);
        if (!missing)
            return true;
    }
    return kw_fail(err,
                   "each kernel of the run lacks a counter that another has, such as %s; collect "
                   "the same counters for all (see kernwatt doctor)",
                   missing);
}

/* Reduces the model to the counters that any kernel of `gpu` has. An item that lacks one of those
 * gets no prediction. */
static bool reduce_model(kw_model_resolver *resolver, const kw_prediction_inputs *inputs,
                         kw_modelled_gpu *gpu, kw_error *err)
{
    g_autoptr(GPtrArray) kernels = select_counted_inputs(inputs, gpu, true),
                         items = select_counted_inputs(inputs, gpu, false);
    const GPtrArray *counted = kernels->len ? kernels : items;
    if (!counted->len)
        return true;
    bool is_present[KW_MAX_MODEL_COUNTERS] = {};
    for (guint i = 0; i < counted->len; i++)
        kw_mark_present_counters(&gpu->model, ((const kw_model_input *)counted->pdata[i])->counts,
                                 is_present);
    if (!kw_reduce_resolved_model(resolver, gpu->document, &gpu->model, is_present, &gpu->reduction,
                                  err))
        return false;
    gpu->counts.reduction = &gpu->reduction;
    for (guint i = 0; i < items->len; i++)
        kw_impute_input(&gpu->model, &gpu->reduction, items->pdata[i]);
    return check_any_complete(&gpu->model, counted, err);
}

static void free_gpu(void *pointer)
{
    kw_modelled_gpu *gpu = pointer;
    kw_count_reader_close(&gpu->counts);
    g_array_unref(gpu->clock_pairs);
    json_decref(gpu->document);
    g_free(gpu->thermal.detail);
    g_free(gpu->thermal.corrections);
    g_free(gpu->thermal.part_offsets);
    g_clear_pointer(&gpu->thermal.part_periods, g_array_unref);
    g_clear_pointer(&gpu->thermal.periods, g_array_unref);
    g_free(gpu);
}

/* Adds the GPU of `gpu_row`, with its model from `document`. NULL on failure. */
static kw_modelled_gpu *add_gpu(kw_db *db, kw_prediction_inputs *inputs, sqlite3_stmt *gpu_row,
                                json_t *document, kw_input_options options, kw_error *err)
{
    kw_modelled_gpu *gpu = g_new0(kw_modelled_gpu, 1);
    g_ptr_array_add(inputs->gpus, gpu);
    gpu->document = json_incref(document);
    gpu->signals = KW_SIGNALS_COUNTERS;
    gpu->first_gpu_id = sqlite3_column_int64(gpu_row, GPU_ID);
    gpu->device = intern_string(inputs, kw_get_column_text(gpu_row, DEVICE));
    gpu->counter_source = intern_string(inputs, kw_get_column_text(gpu_row, COUNTER_SOURCE));
    gpu->uuid = intern_string(inputs, kw_get_column_text(gpu_row, GPU_UUID));
    g_autofree kw_clocks *pairs = g_new(kw_clocks, KW_MAX_CLOCK_PAIRS);
    gpu->clock_pairs = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof *pairs), pairs,
                                           (guint)kw_model_get_clock_pairs(document, pairs));
    if (!kw_model_extract(document, kw_get_column_text(gpu_row, COUNTER_SOURCE), &gpu->model, err))
        return nullptr;
    gpu->is_other_device = gpu->device && strcmp(gpu->model.device, gpu->device) != 0;
    gpu->model_id = options.stores_models ? kw_store_model(db, document, &gpu->model) : 0;
    gpu->counts = kw_count_reader_open(db, &gpu->model);
    return gpu;
}

/* Returns the earlier GPU of a table that `gpu_row` shares its model with, or NULL. */
static kw_modelled_gpu *find_table_gpu(const kw_prediction_inputs *inputs, sqlite3_stmt *gpu_row)
{
    for (guint g = 0; sqlite3_column_int(gpu_row, IS_TABLE) && g < inputs->gpus->len; g++) {
        kw_modelled_gpu *gpu = inputs->gpus->pdata[g];
        if (g_strcmp0(gpu->device, kw_get_column_text(gpu_row, DEVICE)) == 0 &&
            g_strcmp0(gpu->counter_source, kw_get_column_text(gpu_row, COUNTER_SOURCE)) == 0)
            return gpu;
    }
    return nullptr;
}

kw_prediction_inputs *kw_read_prediction_inputs(kw_model_resolver *resolver, int64_t run,
                                                kw_input_options options, kw_error *err)
{
    kw_db *db = resolver->db;
    g_autoptr(kw_prediction_inputs) inputs = g_new(kw_prediction_inputs, 1);
    *inputs =
        (kw_prediction_inputs){.run = run,
                               .is_table = options.by_window,
                               .gpus = g_ptr_array_new_with_free_func(free_gpu),
                               .entries = g_array_new(FALSE, FALSE, sizeof(kw_prediction_input)),
                               .strings = g_string_chunk_new(4096)};
    bool ok = true;
    const char *uncounted_gpu = nullptr;
    const bool uses_temperatures = !resolver->ignores_temperatures && kw_has_temperature_tables(db);
    const char *default_source =
        uses_temperatures && kw_has_log_temperatures(db, run) ? KW_SOURCE_TEMPERATURE : nullptr;
    for (sqlite3_stmt *row =
             kw_db_query(db, gpus_sql, KW_VALUES(KW_INT(run), KW_TEXT(default_source)));
         kw_db_step(db, row);) {
        const char *uuid = kw_get_column_text(row, GPU_UUID),
                   *device = kw_get_column_text(row, DEVICE),
                   *source = kw_get_column_text(row, COUNTER_SOURCE);
        if (!source)
            uncounted_gpu = intern_string(inputs, uuid ? uuid : device ? device : "its GPU");
        if (!source || !ok)
            continue;
        kw_modelled_gpu *gpu = find_table_gpu(inputs, row);
        json_auto_t *document =
            gpu ? nullptr : kw_resolve_model(resolver, run, device, source, err);
        if (document)
            gpu = add_gpu(db, inputs, row, document, options, err);
        inputs->is_table |= sqlite3_column_int(row, IS_TABLE);
        ok = gpu != nullptr;
        if (ok && strcmp(source, KW_SOURCE_TEMPERATURE) == 0)
            ok = kw_read_log_items(db, run, gpu,
                                   add_input(inputs, gpu, row, kw_get_column_text(row, RUN_NAME)),
                                   inputs->strings, err);
        else if (ok)
            (inputs->is_table ? read_workloads : read_activities)(db, inputs, gpu, row);
    }
    for (guint g = 0; ok && g < inputs->gpus->len; g++)
        ok = reduce_model(resolver, inputs, inputs->gpus->pdata[g], err);
    /* A recording has one input for each GPU. */
    for (guint g = 0; ok && !inputs->is_table && uses_temperatures && g < inputs->gpus->len; g++)
        kw_apply_temperatures(db, inputs->gpus->pdata[g],
                              &g_array_index(inputs->entries, kw_prediction_input, g));
    if (!ok || !kw_db_check(db, err))
        return nullptr;
    if (uncounted_gpu || !inputs->gpus->len) {
        kw_error_set(err,
                     "run %lld has no counters on %s, so it cannot be predicted; choose another "
                     "run with --run, or record it with counters",
                     (long long)run, uncounted_gpu ? uncounted_gpu : "any GPU");
        return nullptr;
    }
    for (guint i = 0; i < inputs->entries->len; i++) {
        const kw_prediction_input *input = &g_array_index(inputs->entries, kw_prediction_input, i);
        kw_anchor_to_limit(&input->gpu->model, (kw_model_input *)(void *)input->model_inputs->data,
                           input->model_inputs->len, input->limit_w);
    }
    return g_steal_pointer(&inputs);
}

bool kw_check_clock_pairs(const kw_prediction_inputs *inputs, kw_error *err)
{
    for (guint g = 0; g < inputs->gpus->len; g++) {
        const kw_modelled_gpu *gpu = inputs->gpus->pdata[g];
        if (!gpu->clock_pairs->len)
            return kw_fail(err,
                           "the model of %s lists no clocks; train it on a GPU or a table that "
                           "reports its clocks",
                           gpu->model.device);
    }
    return true;
}

bool kw_check_requested_clocks(const kw_prediction_inputs *inputs, kw_clocks clocks, kw_error *err)
{
    for (guint g = 0; g < inputs->gpus->len; g++) {
        const kw_modelled_gpu *gpu = inputs->gpus->pdata[g];
        if (strcmp(gpu->counter_source, KW_SOURCE_TEMPERATURE) == 0)
            return kw_fail(err,
                           "run %lld has only temperatures, which do not say how it would run at "
                           "another clock or limit; record it with counters",
                           (long long)inputs->run);
        if (!kw_check_model_clocks(&gpu->model, clocks, err))
            return false;
    }
    return true;
}

const char *kw_find_missing_counter(const kw_prediction_input *input,
                                    const kw_prediction_item *item)
{
    const char *name = nullptr;
    for (guint i = item->first_index;
         !name && !isnan(item->attribution_uncertainty) && i < item->end_index; i++)
        name = kw_find_nan_counter(&input->gpu->model,
                                   g_array_index(input->model_inputs, kw_model_input, i).counts);
    return name;
}

double kw_compute_item_hit_percent(const kw_prediction_input *input, const kw_prediction_item *item,
                                   int level)
{
    return kw_compute_hit_percent(
        &input->gpu->model, &g_array_index(input->model_inputs, kw_model_input, item->first_index),
        item->end_index - item->first_index, level);
}

bool kw_find_run(kw_db *db, const char *number_or_name, int64_t *run, kw_error *err)
{
    /* Among runs of one name, prefer one with counters. Imported power logs and benchmark output
     * come last, since they cannot be predicted. */
    *run = kw_db_query_integer(
        db,
        "SELECT id FROM (SELECT id, name, origin, EXISTS (SELECT 1 FROM card WHERE run = run.id "
        "  AND counter_source NOT NULL) AS has_counters FROM run) "
        "WHERE ?1 IS NULL OR CAST(id AS TEXT) = ?1 OR name = ?1 "
        "ORDER BY CAST(id AS TEXT) IS ?1 DESC, name IS ?1 AND has_counters DESC, "
        "  origin IN ('capture', 'table') OR has_counters DESC, id DESC LIMIT 1",
        KW_VALUES(KW_TEXT(number_or_name)));
    if (!kw_db_check(db, err))
        return false;
    if (*run)
        return true;
    return number_or_name
               ? kw_fail(err,
                         "%s has no run %s; list them with: kernwatt sql \"select run, name from "
                         "runs\"",
                         db->path, number_or_name)
               : kw_fail(err, "%s has no run yet; record or import one first", db->path);
}

void kw_prediction_inputs_free(kw_prediction_inputs *inputs)
{
    kw_free_input_array(inputs->entries);
    g_clear_pointer(&inputs->selected_data, kw_selected_data_free);
    g_ptr_array_unref(inputs->gpus);
    g_string_chunk_free(inputs->strings);
    g_free(inputs);
}
