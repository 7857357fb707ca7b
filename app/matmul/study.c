#include "app/matmul/study.h"

#include "app/model_check.h"
#include "app/record/calibration_pass.h"
#include "common/counter_source.h"
#include "common/log.h"
#include "kernels/calibration/arguments.h"
#include "prediction/clock_options.h"

#include <math.h>

#define GROUP "matmul"

static bool validate_sizes(const char *sizes, kw_error *err)
{
    g_auto(GStrv) texts = g_strsplit(sizes, ",", -1);
    bool ok = *texts && g_strv_length(texts) <= KW_MATMUL_MAX_SIZE_COUNT;
    guint64 size;
    for (char **text = texts; ok && *text; text++)
        ok = g_ascii_string_to_unsigned(*text, 10, KW_MATMUL_STEP, KW_MATMUL_MAX_SIZE, &size,
                                        nullptr) &&
             size % KW_MATMUL_STEP == 0;
    return ok || kw_fail_usage(
                     err, "invalid --sizes %s: expected up to %d multiples of %d, each at most %d",
                     sizes, KW_MATMUL_MAX_SIZE_COUNT, KW_MATMUL_STEP, KW_MATMUL_MAX_SIZE);
}

static bool record_passes(kw_db *db, const kw_matmul_options *options, kw_error *err)
{
    g_auto(kw_gpu_capabilities) gpu = {};
    if (!kw_probe_first_gpu(&gpu, err) ||
        !kw_require_device_model(
            options->resolver, &(kw_sampled_device){.name = gpu.device, .source = KW_SOURCE_REPLAY},
            err))
        return false;
    /* Without sizes, kernwatt-workloads chooses them for the GPU. */
    g_autofree char *workload_set = g_strjoin(",", "matmul", options->sizes, nullptr);
    kw_pass replayed = kw_make_replayed_pass(workload_set, options->capture_prefix),
            metered = kw_make_metered_pass(workload_set, options->capture_prefix, gpu.period_s);
    replayed.group = metered.group = GROUP;
    kw_log_message("counting events by replay");
    if (!kw_record_pass(db, replayed, &(int64_t){}, err))
        return false;
    kw_log_message(gpu.period_s > 0 ? "measuring power, with counters off"
                                    : "this GPU has no meter, so its energy is only predicted");
    return gpu.period_s == 0 || kw_record_pass(db, metered, &(int64_t){}, err);
}

/* Returns the energy of `workload` in the first metered run after `replayed_run`, or NAN. */
static double query_measured_energy_j(kw_db *db, int64_t replayed_run, const char *workload)
{
    double energy_j = NAN;
    sqlite3_stmt *row = kw_db_query(
        db, "SELECT energy_j FROM measurements WHERE workload = ? AND run > ? ORDER BY run LIMIT 1",
        KW_VALUES(KW_TEXT(workload), KW_INT(replayed_run)));
    while (kw_db_step(db, row))
        energy_j = kw_get_column_real(row, 0);
    return energy_j;
}

static void add_row(GArray *rows, kw_db *db, int64_t run, const kw_prediction_input *input)
{
    g_auto(GStrv) fields = g_strsplit(input->name, " ", 3); /* "matmul SIZE KERNEL" */
    if (g_strv_length(fields) < 3)
        return;
    g_autoptr(GArray) predictions = g_array_new(FALSE, FALSE, sizeof(kw_prediction));
    const kw_prediction total =
        kw_predict_items(input, (kw_operating_point){.as_run = true}, predictions);
    const kw_bounded_estimate predicted = kw_bound_prediction(&total);
    const kw_prediction_item *item = &g_array_index(input->items, kw_prediction_item, 0);

    const kw_clock_predictions clock_predictions = kw_predict_clock_pairs(input);
    const kw_objective objective = {.max_slowdown = INFINITY};
    const kw_clock_candidate *as_run = clock_predictions.candidates,
                             *best = kw_choose_best_candidate(
                                 as_run, as_run + 1, clock_predictions.pair_count, objective, 0);
    const kw_relative_change change = kw_compute_relative_change(as_run, best, objective);

    const double size = g_ascii_strtod(fields[1], nullptr), gflop = 2e-9 * pow(size, 3),
                 measured_j = query_measured_energy_j(db, run, input->name);
    const kw_matmul_row row = {.size = (int64_t)size,
                               .kernel = g_intern_string(fields[2]),
                               .time_s = predicted.time_s,
                               .gflops = gflop / predicted.time_s,
                               .l1_hit_percent = kw_compute_item_hit_percent(input, item, 1),
                               .l2_hit_percent = kw_compute_item_hit_percent(input, item, 2),
                               .measured_j = measured_j,
                               .predicted_j = predicted.energy_j,
                               .gflops_per_w =
                                   gflop / (isnan(measured_j) ? predicted.energy_j : measured_j),
                               .best_core_mhz = best->clocks.core_mhz,
                               .saving = change.saving,
                               .saving_half_width = change.saving_half_width,
                               .slowdown = change.slowdown};
    g_array_append_val(rows, row);
    g_free(clock_predictions.candidates);
}

static bool load_study(kw_db *db, kw_model_resolver *resolver, kw_matmul_study *study,
                       kw_error *err)
{
    int64_t run;
    if (!kw_find_run(db, GROUP ", replayed", &run, err))
        return false;
    g_autoptr(kw_prediction_inputs) inputs =
        kw_read_prediction_inputs(resolver, run, (kw_input_options){.by_window = true}, err);
    if (!inputs)
        return false;
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(kw_matmul_row));
    for (guint i = 0; i < inputs->entries->len; i++)
        add_row(rows, db, run, &g_array_index(inputs->entries, kw_prediction_input, i));
    if (!kw_db_check(db, err))
        return false;
    const kw_model *model = &((const kw_modelled_gpu *)inputs->gpus->pdata[0])->model;
    *study = (kw_matmul_study){.rows = g_steal_pointer(&rows),
                               .device = g_intern_string(model->device),
                               .scope = g_intern_string(model->scope),
                               .extrapolates_clocks = isnan(model->timing.core_mhz[0])};
    return true;
}

bool kw_run_matmul_study(const kw_matmul_options *options, kw_matmul_study *study, kw_error *err)
{
    if (options->sizes && !validate_sizes(options->sizes, err))
        return false;
    g_autoptr(kw_db) db =
        kw_db_open(options->db_path, options->uses_stored_runs ? KW_DB_READ : KW_DB_CREATE, err);
    options->resolver->db = db;
    const bool ok = db && (options->uses_stored_runs || record_passes(db, options, err)) &&
                    load_study(db, options->resolver, study, err);
    options->resolver->db = nullptr;
    return ok;
}
