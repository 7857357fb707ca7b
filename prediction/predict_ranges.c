#include "prediction/predict_ranges.h"

#include "models/power/model_input.h"
#include "prediction/predict_run.h"
#include "prediction/slices.h"
#include "prediction/temperature.h"

#include <math.h>

/* The predicted energy of one stored instance, which represents `weight` instances. */
typedef struct {
    double energy_j, weight;
} instance_energy;

/* A range instance is predicted from its summed counts, whereas kernels are predicted separately
 * and under the power limit. Returns the factor on dynamic energy that makes both agree on the
 * run's model inputs with this `is_capped`. `estimates` has one entry for each model input. */
static double compute_correction(const kw_prediction_input *input, const kw_estimate *estimates,
                                 bool is_capped)
{
    const kw_model *model = &input->gpu->model;
    g_autofree double *counts = g_new0(double, model->counter_count);
    kw_model_input sum = {.counts = counts};
    double separate_j = 0;
    for (guint i = 0; i < input->model_inputs->len; i++) {
        const kw_model_input *addend = &g_array_index(input->model_inputs, kw_model_input, i);
        if (addend->is_idle || addend->is_capped != is_capped || isnan(estimates[i].energy_j))
            continue;
        separate_j += estimates[i].energy_j;
        kw_model_input_add(model, &sum, counts, addend);
    }
    kw_estimate combined;
    kw_predict_energy(model, &sum, 1, NAN, &combined);
    const double factor =
        1 + (separate_j - combined.energy_j) / kw_get_dynamic_energy_j(model, &combined);
    return isfinite(factor) && factor > 0 ? factor : 1;
}

/* `corrections` is indexed by whether the work was power-capped. */
static void compute_corrections(const kw_prediction_input *input, double corrections[2])
{
    g_autofree kw_estimate *estimates = g_new(kw_estimate, input->model_inputs->len);
    kw_predict_energy(&input->gpu->model, (const kw_model_input *)(void *)input->model_inputs->data,
                      input->model_inputs->len, input->limit_w, estimates);
    corrections[false] = compute_correction(input, estimates, false);
    corrections[true] = compute_correction(input, estimates, true);
}

static int compare_energies(const void *left, const void *right)
{
    const instance_energy *a = left, *b = right;
    return (a->energy_j > b->energy_j) - (a->energy_j < b->energy_j);
}

/* `instances` is sorted by energy. A quantile that falls between two instances is their mean. */
static double compute_quantile_j(const GArray *instances, double total_weight, double fraction)
{
    const instance_energy *current = (const instance_energy *)(void *)instances->data,
                          *last = current + instances->len - 1;
    double cumulative_weight = current->weight;
    while (current < last && cumulative_weight < fraction * total_weight) {
        current++;
        cumulative_weight += current->weight;
    }
    return current < last && cumulative_weight == fraction * total_weight
               ? (current->energy_j + current[1].energy_j) / 2
               : current->energy_j;
}

/* Stores the energy of each activity of the range, and returns their sum. Its time is 0 if the
 * range has no slices. `estimates` comes from kw_estimate_slices. */
static kw_estimate store_range_kernels(kw_db *db, int64_t forecast, int64_t range,
                                       const kw_slices *slices, const kw_estimate *estimates)
{
    enum { ACTIVITY_ID, IS_LAST, SHARE };
    kw_estimate total = {};
    double kernel_j = 0;
    sqlite3_stmt *row = kw_db_query(
        db,
        "SELECT p.activity, p.activity IS NOT lead(p.activity) OVER (ORDER BY p.activity), "
        "  x.slice, x.time_s, x.count_fraction, x.nvtx_range "
        "FROM range_slice x JOIN slice s ON s.id = x.slice JOIN part p ON p.id = s.part "
        "WHERE x.nvtx_range = ? ORDER BY p.activity",
        KW_VALUES(KW_INT(range)));
    while (kw_db_step(db, row)) {
        kw_share share;
        if (kw_read_share(slices, row, SHARE, &share)) {
            const kw_estimate estimate = kw_estimate_share(slices, estimates, share);
            kw_estimate_add(&total, &estimate);
            kernel_j += estimate.energy_j;
        }
        if (!sqlite3_column_int(row, IS_LAST))
            continue;
        kw_db_execute(db,
                      "INSERT INTO range_kernel_prediction (forecast, nvtx_range, activity, "
                      "energy_j) VALUES (?, ?, ?, ?)",
                      KW_VALUES(KW_INT(forecast), KW_INT(range),
                                KW_INT(sqlite3_column_int64(row, ACTIVITY_ID)), KW_REAL(kernel_j)));
        kernel_j = 0;
    }
    return total;
}

/* `instance_count` includes the instances that were counted but not stored. `kernel_sum` is the
 * result of store_range_kernels. If it has an energy, the instances give only the distribution. */
static void store_range(kw_db *db, int64_t forecast, const kw_prediction_input *input,
                        int64_t range, double instance_count, const double corrections[2],
                        const kw_estimate *kernel_sum)
{
    enum { INSTANCE_ID, WEIGHT, UNCERTAINTY, START, END, MODEL_INPUT };
    const kw_model *model = &input->gpu->model;
    /* The copy has its own vectors, which are freed after each range. */
    g_autoptr(GPtrArray) vectors = g_ptr_array_new_with_free_func(g_free);
    kw_count_reader counts = input->gpu->counts;
    counts.vectors = vectors;
    g_autoptr(GArray) instances = g_array_new(FALSE, FALSE, sizeof(instance_energy));
    kw_prediction sum = {.input = input};
    double total_weight = 0, sum_of_squares = 0, uncertain_s = 0;
    for (sqlite3_stmt *row =
             kw_db_query(db,
                         "SELECT id, weight, doubt, start_s, end_s, time_s, core_mhz, mem_mhz, "
                         "capped FROM instance WHERE nvtx_range = ?",
                         KW_VALUES(KW_INT(range)));
         kw_db_step(db, row);) {
        kw_model_input model_input =
            kw_read_model_input(&counts, KW_INSTANCE_COUNTS, sqlite3_column_int64(row, INSTANCE_ID),
                                kw_read_input_conditions(row, MODEL_INPUT));
        model_input.correction = kw_get_interval_correction(
            input->gpu, kw_get_column_real(row, START), kw_get_column_real(row, END));
        kw_estimate estimate = {};
        if (model_input.time_s > 0)
            kw_predict_energy(model, &model_input, 1, NAN, &estimate);
        kw_scale_dynamic_energy(model, &estimate, corrections[model_input.is_capped]);
        const double weight = kw_get_column_real(row, WEIGHT);
        g_array_append_vals(instances, (&(instance_energy){estimate.energy_j, weight}), 1);
        kw_estimate_add_scaled(&sum.estimate, &estimate, weight);
        uncertain_s += weight * estimate.time_s * kw_get_column_real(row, UNCERTAINTY);
        sum_of_squares += weight * estimate.energy_j * estimate.energy_j;
        total_weight += weight;
    }
    if (!instances->len || isnan(sum.estimate.energy_j))
        return;
    g_array_sort(instances, compare_energies);
    sum.item.attribution_uncertainty = uncertain_s > 0 ? uncertain_s / sum.estimate.time_s : 0;
    const double mean_j = sum.estimate.energy_j / total_weight,
                 variance = (sum_of_squares - total_weight * mean_j * mean_j) / (total_weight - 1);
    double scale = instance_count / total_weight, instance_scale = 1;
    if (kernel_sum->energy_j > 0 && mean_j > 0) {
        sum.estimate = *kernel_sum;
        scale = 1;
        instance_scale = kernel_sum->energy_j / (instance_count * mean_j);
    }
    const kw_bounded_estimate values =
        sum.estimate.time_s > 0 ? kw_bound_prediction(&sum) : (kw_bounded_estimate){.power_w = NAN};
    kw_db_execute(
        db,
        "INSERT INTO range_prediction (forecast, nvtx_range, quality, power_w, median_j, "
        "p05_j, p95_j, sd_j, energy_j, energy_lo_j, energy_hi_j) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        KW_VALUES(KW_INT(forecast), KW_INT(range), KW_TEXT(kw_classify_quality(&sum)),
                  KW_REAL(values.power_w),
                  KW_REAL(instance_scale * compute_quantile_j(instances, total_weight, 0.5)),
                  KW_REAL(instance_scale * compute_quantile_j(instances, total_weight, 0.05)),
                  KW_REAL(instance_scale * compute_quantile_j(instances, total_weight, 0.95)),
                  KW_REAL(instances->len > 1 ? instance_scale * sqrt(fmax(variance, 0)) : NAN),
                  KW_REAL(scale * values.energy_j), KW_REAL(scale * values.energy_lo_j),
                  KW_REAL(scale * values.energy_hi_j)));
}

void kw_store_range_predictions(kw_db *db, int64_t forecast, const kw_prediction_input *input)
{
    enum { RANGE_ID, INSTANCE_COUNT };
    double corrections[2];
    g_autoptr(kw_slices) slices = nullptr;
    g_autofree kw_estimate *estimates = nullptr;
    for (sqlite3_stmt *row = kw_db_query(db, "SELECT id, count FROM nvtx_range WHERE card = ?",
                                         KW_VALUES(KW_INT(input->gpu_id)));
         kw_db_step(db, row);) {
        if (!slices) { /* computed lazily, since most runs have no range */
            compute_corrections(input, corrections);
            slices = kw_read_slices(input);
            estimates =
                kw_estimate_slices(slices, (kw_operating_point){.as_run = true}, &(kw_clocks){});
        }
        const int64_t range = sqlite3_column_int64(row, RANGE_ID);
        const kw_estimate kernel_sum = store_range_kernels(db, forecast, range, slices, estimates);
        store_range(db, forecast, input, range, kw_get_column_real(row, INSTANCE_COUNT),
                    corrections, &kernel_sum);
    }
}
