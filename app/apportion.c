#include "app/apportion.h"

#include "app/meter_blocks.h"
#include "app/range_energies.h"
#include "common/embed.h"
#include "models/numeric/confidence_interval.h"
#include "models/power/nearest_model.h"
#include "prediction/inputs.h"

#include <math.h>

KW_EMBED(reclaim_shared_sql, "app/reclaim_shared.sql");

/* The error factors that the parts share. Each hardware unit has one. */
enum { CONSTANT_FACTOR, CLOCK_FACTOR, DYNAMIC_FACTOR, CAPPED_FACTOR, FIRST_UNIT_FACTOR };

/* Prior standard deviations, as fractions of the energy that each factor scales. */
typedef struct {
    double static_sd, dynamic_sd, unit_sd;
} model_errors;

static const model_errors same_device_errors = {0.08, 0.1, 0.08},
                          other_device_errors = {0.4, 0.5, 0.4};
constexpr double CAPPED_SD = 0.1;
constexpr double UNCOUNTED_SD = 0.5; /* of a part that has no counts */
constexpr double MAX_DYNAMIC_SCALE = 30;

static double read_metered_j(kw_db *db, int64_t gpu_id)
{
    double metered_j = NAN;
    for (sqlite3_stmt *row =
             kw_db_query(db, "SELECT metered_j FROM card WHERE id = ?", KW_VALUES(KW_INT(gpu_id)));
         kw_db_step(db, row);)
        metered_j = kw_get_column_real(row, 0);
    return metered_j;
}

/* Returns an estimate for each part, with no power limit. Free it with g_free. */
static kw_estimate *predict_parts(const kw_prediction_input *input)
{
    kw_estimate *estimates = g_new(kw_estimate, input->model_inputs->len);
    kw_predict_energy(&input->gpu->model, kw_get_part(input, 0), input->model_inputs->len, NAN,
                      estimates);
    return estimates;
}

/* Scales another device's model so that it gives the run about its measured energy. */
static void rescale_model(kw_model *model, const kw_prediction_input *input, double metered_j)
{
    kw_scale_static_power(model, input->limit_w);
    g_autofree kw_estimate *estimates = predict_parts(input);
    double static_j = 0, dynamic_j = 0, counted_s = 0, time_s = 0;
    for (guint p = 0; p < input->model_inputs->len; p++) {
        time_s += estimates[p].time_s;
        if (isnan(estimates[p].energy_j))
            continue;
        counted_s += estimates[p].time_s;
        dynamic_j += kw_get_dynamic_energy_j(model, &estimates[p]);
        static_j += estimates[p].energy_j - kw_get_dynamic_energy_j(model, &estimates[p]);
    }
    const double factor = (metered_j * counted_s / time_s - static_j) / dynamic_j;
    if (factor > 1 / MAX_DYNAMIC_SCALE)
        kw_scale_dynamic_power(model, fmin(factor, MAX_DYNAMIC_SCALE));
}

static size_t find_unit_factor(const kw_model *model, const kw_term *term)
{
    const char *units[KW_MAX_TERMS];
    const size_t unit_count = kw_list_units(model, units);
    size_t index = 0;
    while (index < unit_count && strcmp(units[index], term->unit) != 0)
        index++;
    return MIN(FIRST_UNIT_FACTOR + index, KW_MAX_ERROR_FACTORS - 1);
}

/* `term_factors` has the find_unit_factor of each term. */
static kw_fitted_part describe_part(const kw_modelled_gpu *gpu, const size_t *term_factors,
                                    const kw_model_input *input, kw_estimate estimate,
                                    double attribution_uncertainty)
{
    const kw_model *model = &gpu->model;
    const model_errors *errors = gpu->is_other_device ? &other_device_errors : &same_device_errors;
    kw_fitted_part part = {.energy_j = estimate.energy_j};
    for (size_t t = 0; t < model->term_count; t++) {
        const kw_basis basis = model->terms[t].basis;
        if (basis != KW_BASIS_COUNTERS) {
            part.factor_sds_j[basis == KW_BASIS_CONSTANT ? CONSTANT_FACTOR : CLOCK_FACTOR] +=
                errors->static_sd * estimate.term_j[t];
            continue;
        }
        part.factor_sds_j[term_factors[t]] += errors->unit_sd * estimate.term_j[t];
        part.factor_sds_j[DYNAMIC_FACTOR] += errors->dynamic_sd * estimate.term_j[t];
        part.factor_sds_j[CAPPED_FACTOR] += input->is_capped * CAPPED_SD * estimate.term_j[t];
    }
    if (gpu->is_other_device) /* its trained rates and clocks are not this GPU's */
        estimate.extrapolated_j = 0;
    part.item_sd_j = kw_compute_half_width_j(model, &estimate, fmin(attribution_uncertainty, 1)) /
                     KW_NORMAL_QUANTILE;
    return part;
}

/* Returns the prior of each part. One with no counts gets the run's mean power. */
static kw_fitted_part *describe_parts(const kw_prediction_input *input, double metered_j)
{
    const kw_model *model = &input->gpu->model;
    size_t term_factors[KW_MAX_TERMS];
    for (size_t t = 0; t < model->term_count; t++)
        term_factors[t] = find_unit_factor(model, &model->terms[t]);
    g_autofree kw_estimate *estimates = predict_parts(input);
    kw_fitted_part *parts = g_new0(kw_fitted_part, input->model_inputs->len);
    double time_s = 0;
    for (guint p = 0; p < input->model_inputs->len; p++)
        time_s += estimates[p].time_s;
    for (guint i = 0; i < input->items->len; i++) {
        const kw_prediction_item *item = &g_array_index(input->items, kw_prediction_item, i);
        for (guint p = item->first_index; p < item->end_index; p++) {
            const double mean_j = metered_j * estimates[p].time_s / time_s;
            parts[p] =
                estimates[p].energy_j > 0
                    ? describe_part(input->gpu, term_factors, kw_get_part(input, p), estimates[p],
                                    item->attribution_uncertainty)
                    : (kw_fitted_part){.energy_j = mean_j, .item_sd_j = UNCOUNTED_SD * mean_j};
            parts[p].item_index = i;
        }
    }
    return parts;
}

/* The items are the GPU's activities that have a part, in order. The half-widths also get the
 * total's. */
static void store_items(kw_db *db, const kw_prediction_input *input, const kw_fitted_part *parts,
                        const double *item_sds_j)
{
    enum { ACTIVITY_ID, TOTAL_UNCERTAINTY };
    const kw_value *gpu_id = KW_VALUES(KW_INT(input->gpu_id));
    kw_db_execute(db,
                  "UPDATE activity SET metered_j = 0, metered_half_width_j = 0, metered_s = 0 "
                  "WHERE card = ?",
                  gpu_id);
    sqlite3_stmt *row = kw_db_query(
        db,
        "SELECT a.id, c.metered_half_width_j / c.metered_j FROM card c JOIN activity a ON a.card = "
        "c.id WHERE c.id = ? AND EXISTS (SELECT 1 FROM part WHERE activity = a.id) ORDER BY a.id",
        gpu_id);
    for (guint i = 0; kw_db_step(db, row); i++) {
        if (i >= input->items->len)
            continue;
        const kw_prediction_item *item = &g_array_index(input->items, kw_prediction_item, i);
        double energy_j = 0, time_s = 0;
        for (guint p = item->first_index; p < item->end_index; p++) {
            energy_j += parts[p].energy_j;
            time_s += kw_get_part(input, p)->time_s;
        }
        kw_db_execute(
            db,
            "UPDATE activity SET metered_j = ?, metered_half_width_j = ?, metered_s = ? WHERE id = "
            "?",
            KW_VALUES(KW_REAL(energy_j),
                      KW_REAL(hypot(KW_NORMAL_QUANTILE * item_sds_j[i],
                                    energy_j * sqlite3_column_double(row, TOTAL_UNCERTAINTY))),
                      KW_REAL(time_s), KW_INT(sqlite3_column_int64(row, ACTIVITY_ID))));
    }
}

static void store_ranges(kw_db *db, const kw_prediction_input *input, const kw_fitted_part *parts,
                         const double *item_sds_j)
{
    g_autofree double *items_j = g_new0(double, input->items->len);
    g_autofree kw_part_energy *energies = g_new(kw_part_energy, input->model_inputs->len);
    for (guint p = 0; p < input->model_inputs->len; p++)
        items_j[parts[p].item_index] += parts[p].energy_j;
    for (guint p = 0; p < input->model_inputs->len; p++) {
        const size_t i = parts[p].item_index;
        energies[p] = (kw_part_energy){parts[p].energy_j, items_j[i] > 0
                                                              ? KW_NORMAL_QUANTILE * item_sds_j[i] *
                                                                    parts[p].energy_j / items_j[i]
                                                              : 0};
    }
    kw_store_modelled_ranges(db, input, energies);
}

static bool apportion_gpu(kw_db *db, kw_modelled_gpu *gpu, const kw_prediction_input *input,
                          kw_error *err)
{
    const double metered_j = read_metered_j(db, input->gpu_id);
    if (!(metered_j > 0) || !input->items->len)
        return true;
    gpu->is_other_device |= strcmp(gpu->model.scope, "board") != 0;
    if (gpu->is_other_device)
        rescale_model(&gpu->model, input, metered_j);
    g_auto(kw_counted_run) run = kw_read_counted_run(db, input);
    g_auto(kw_meter_blocks) blocks = kw_read_meter_blocks(db, &run, metered_j);
    g_autofree kw_fitted_part *parts = describe_parts(input, metered_j);
    g_autofree double *item_sds_j = g_new(double, input->items->len);
    const kw_meter_fit fit = {.parts = parts,
                              .part_count = input->model_inputs->len,
                              .shares = (const void *)blocks.shares->data,
                              .share_count = blocks.shares->len,
                              .blocks = (const void *)blocks.blocks->data,
                              .block_count = blocks.blocks->len,
                              .item_count = input->items->len};
    if (!kw_fit_to_meter(&fit, item_sds_j))
        return kw_fail(err, "the model of %s cannot be fitted to the meter of %s",
                       gpu->model.device, gpu->uuid);
    store_items(db, input, parts, item_sds_j);
    kw_db_execute(db, "UPDATE card SET split_by = ? WHERE id = ?",
                  KW_VALUES(KW_TEXT(gpu->model.device), KW_INT(input->gpu_id)));
    kw_db_execute(db, reclaim_shared_sql, KW_VALUES(KW_INT(input->gpu_id)));
    store_ranges(db, input, parts, item_sds_j);
    return true;
}

/* Returns the nearest bundled model of the run's first GPU that has no model, or NULL. */
static json_t *find_substitute_model(kw_model_resolver *resolver, int64_t run)
{
    enum { DEVICE, SOURCE, LIMIT_W, CORE_MHZ, MEM_MHZ };
    json_t *nearest = nullptr;
    sqlite3_stmt *row = kw_db_query(
        resolver->db,
        "SELECT device, counter_source, power_limit_w, max_core_mhz, (SELECT max(mem_mhz) FROM "
        "activity a JOIN part p ON p.activity = a.id WHERE a.card = c.id) FROM card c "
        "WHERE run = ? AND counter_source NOT NULL ORDER BY id",
        KW_VALUES(KW_INT(run)));
    while (kw_db_step(resolver->db, row)) {
        const char *source = kw_get_column_text(row, SOURCE);
        json_auto_t *document =
            kw_resolve_model(resolver, run, kw_get_column_text(row, DEVICE), source, &(kw_error){});
        if (!document && !nearest)
            nearest = kw_find_nearest_bundled_model(
                source, (kw_gpu_ratings){.limit_w = kw_get_column_real(row, LIMIT_W),
                                         .core_mhz = kw_get_column_real(row, CORE_MHZ),
                                         .mem_mhz = kw_get_column_real(row, MEM_MHZ)});
    }
    return nearest;
}

static bool apportion_gpus(kw_model_resolver *resolver, int64_t run, kw_error *err)
{
    kw_db *db = resolver->db;
    /* The meter says all that the temperatures could. */
    g_auto(kw_model_resolver)
        adapting = {.db = db,
                    .named = resolver->named ? json_incref(resolver->named)
                                             : find_substitute_model(resolver, run),
                    .any_device = resolver->any_device || !resolver->named,
                    .ignores_temperatures = true,
                    .is_for_meter = true};
    g_autoptr(kw_prediction_inputs) inputs =
        kw_read_prediction_inputs(&adapting, run, (kw_input_options){}, err);
    bool ok = inputs != nullptr;
    for (guint g = 0; ok && g < inputs->gpus->len; g++) {
        kw_modelled_gpu *gpu = inputs->gpus->pdata[g];
        ok = apportion_gpu(db, gpu, &g_array_index(inputs->entries, kw_prediction_input, g), err);
    }
    return ok;
}

bool kw_apportion_run(kw_model_resolver *resolver, int64_t run, kw_error *err)
{
    kw_db *db = resolver->db;
    const kw_value *run_id = KW_VALUES(KW_INT(run));
    kw_db_begin(db);
    kw_db_execute(
        db,
        "UPDATE nvtx_range SET metered_j = NULL WHERE card IN (SELECT id FROM card WHERE run = ?)",
        run_id);
    const bool is_counted = kw_db_query_integer(
        db, "SELECT count(counter_source) FROM card WHERE run = ? AND metered_j NOT NULL", run_id);
    const bool ok = !is_counted || apportion_gpus(resolver, run, err);
    kw_store_measured_ranges(db, run);
    return kw_db_commit(db, err) && ok;
}
