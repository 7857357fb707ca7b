#include "models/training/prepared_rows.h"

#include "models/power/rates.h"
#include "models/training/fit_timing.h"
#include "models/training/voltage_priors.h"

#include <glib.h>
#include <math.h>

constexpr double DEFAULT_CLOCK_FRACTION = 0.35; /* of static power, at the highest core clock */
constexpr double TIMING_MICRO_WEIGHT = 0.15;
constexpr double MIN_SWEPT_CLOCK_RATIO = 1.1;
constexpr double MIN_IDLE_CLOCK_RATIO = 2; /* of the highest core clock to an idle one */
constexpr int MIN_PEAK_WORKLOADS = 64; /* fewer, as in calibrate --quick, leave units unsaturated */

static void extend_range(double range[2], double value)
{
    range[0] = fmin(range[0], value);
    range[1] = fmax(range[1], value);
}

/* Power of machine scope includes the host's, which the GPU's limit and clock do not affect. */
static bool includes_host(const kw_model *model)
{
    return strcmp(model->scope, "machine") == 0;
}

static void summarize_rows(kw_model *model, const kw_training_row *rows, size_t row_count,
                           bool adapt)
{
    const double previous_max_mhz = model->core_mhz[1];
    model->mem_mhz[0] = NAN;
    model->mem_mhz[1] = NAN;
    if (!adapt) {
        model->core_mhz[0] = NAN;
        model->core_mhz[1] = NAN;
        model->limit_fraction = 1;
    }
    double capped_rows = 0, limit_fraction_sum = 0, min_limit_fraction = NAN;
    model->mean_power_w = 0;
    model->limit_w = NAN;
    for (const kw_training_row *row = rows; row < rows + row_count; row++) {
        model->mean_power_w += row->power_w / (double)row_count;
        extend_range(model->core_mhz, row->metered.core_mhz);
        extend_range(model->mem_mhz, row->metered.mem_mhz);
        model->limit_w = fmax(model->limit_w, row->limit_w);
        min_limit_fraction = fmin(min_limit_fraction, row->power_w / row->limit_w);
        if (row->metered.is_capped && row->limit_w > 0) {
            limit_fraction_sum += row->power_w / row->limit_w;
            capped_rows++;
            model->limit_fraction = limit_fraction_sum / capped_rows;
        }
    }
    if (includes_host(model) && !capped_rows && isfinite(min_limit_fraction))
        model->limit_fraction = 1 + min_limit_fraction;
    /* The voltage curve and the coefficients are relative to the maximum clock. */
    if (adapt)
        model->core_mhz[1] = previous_max_mhz;
}

/* The term of a constant clock is collinear with the constant term. Without a sweep, only an idle
 * clock separates the core clock's term from it: a few throttled rows would fit it to their errors.
 */
static void drop_fixed_clocks(kw_model *model, bool is_swept)
{
    size_t retained_count = 0;
    model->clock_fraction = 0;
    for (size_t t = 0; t < model->term_count; t++) {
        const kw_basis basis = model->terms[t].basis;
        const double *range = basis == KW_BASIS_CORE_CLOCK ? model->core_mhz : model->mem_mhz;
        const double min_ratio = basis == KW_BASIS_CORE_CLOCK && !is_swept ? MIN_IDLE_CLOCK_RATIO
                                                                           : 1 + KW_CLOCK_TOLERANCE;
        if ((basis != KW_BASIS_CORE_CLOCK && basis != KW_BASIS_MEM_CLOCK) ||
            range[1] > min_ratio * range[0])
            model->terms[retained_count++] = model->terms[t];
        else if (basis == KW_BASIS_CORE_CLOCK && !includes_host(model))
            model->clock_fraction = DEFAULT_CLOCK_FRACTION;
    }
    model->term_count = retained_count;
}

void kw_compute_row_weights(const kw_prepared_rows *prepared, double micro_weight, double *weights)
{
    double total = 0;
    for (size_t r = 0; r < prepared->row_count; r++) {
        weights[r] = prepared->rows[r].is_target ? 1 : micro_weight;
        total += weights[r];
    }
    for (size_t r = 0; r < prepared->row_count; r++)
        weights[r] *= (double)prepared->row_count / total;
}

/* A workload's rows at different clocks have the same profile, and share one cache. */
static void precompute_events(const kw_model *model, const kw_prepared_rows *prepared)
{
    for (size_t r = 0; r < prepared->row_count; r++) {
        kw_training_row *row = &prepared->rows[r];
        if (r && row[-1].profiled.counts == row->profiled.counts) {
            row->profiled = row[-1].profiled;
        } else {
            kw_compute_term_events(model, row->profiled.counts, prepared->caches[r].events);
            row->profiled.events = prepared->caches[r].events;
        }
        if (row->metered.counts == row->profiled.counts)
            row->metered.events = row->profiled.events;
    }
}

/* Only a row that is scaled to other clocks uses its bottlenecks, which need the time model. */
static void precompute_bottlenecks(const kw_model *model, const kw_prepared_rows *prepared)
{
    for (size_t r = 0; r < prepared->row_count; r++) {
        kw_training_row *row = &prepared->rows[r];
        if (r && row[-1].profiled.counts == row->profiled.counts && row[-1].profiled.bottlenecks)
            row->profiled = row[-1].profiled;
        else if (!row->is_timed || kw_row_changes_clocks(row))
            kw_precompute_input(model, &row->profiled, &prepared->caches[r]);
    }
}

static void complete_metered_input(const kw_model *model, kw_training_row *row)
{
    kw_model_input *input = &row->metered;
    if (kw_row_changes_clocks(row))
        input->is_throttled = false;
    if (!row->is_timed) {
        const bool is_capped = input->is_capped;
        *input = kw_scale_input_to_clocks(model, &row->profiled,
                                          (kw_clocks){input->core_mhz, input->mem_mhz});
        input->is_throttled |= is_capped;
    } else if (kw_row_changes_clocks(row) && input->core_mhz > 0 && row->profiled.core_mhz > 0) {
        input->extra_cycle_fraction =
            input->time_s * input->core_mhz / (row->profiled.time_s * row->profiled.core_mhz) - 1;
    }
}

static void update_max_rates(kw_model *model, const kw_model_input *input, bool measures_peaks)
{
    double rates[KW_MAX_TERMS];
    kw_compute_term_rates(model, input, rates);
    kw_scale_rates_to_max_clocks(model, input, rates, rates);
    for (size_t t = 0; t < model->term_count; t++) {
        kw_term *term = &model->terms[t];
        if (rates[t] > term->max_rate)
            term->max_rate = rates[t];
        if (measures_peaks && term->is_throughput && rates[t] > term->peak_rate)
            term->peak_rate = rates[t];
    }
}

static bool has_micro_rows(const kw_training_row *rows, size_t row_count)
{
    for (size_t r = 0; r < row_count; r++)
        if (rows[r].is_micro)
            return true;
    return false;
}

/* The power-capped workloads of a calibration each have one clock. They cannot separate the voltage
 * curve from the errors of their own terms, so they are no sweep. Many workloads, each at
 * another locked clock, are one. */
static bool has_clock_sweep(const kw_training_row *rows, size_t row_count)
{
    size_t swept_count = 0;
    double max_mhz = NAN;
    for (size_t first_row = 0, end_row; first_row < row_count; first_row = end_row) {
        end_row = kw_find_workload_end(rows, row_count, first_row);
        double range_mhz[2] = {NAN, NAN};
        for (size_t r = first_row; r < end_row; r++)
            extend_range(range_mhz, rows[r].metered.core_mhz);
        max_mhz = fmax(max_mhz, range_mhz[1]);
        swept_count += range_mhz[1] > MIN_SWEPT_CLOCK_RATIO * range_mhz[0];
    }
    size_t lowered_count = 0;
    for (size_t r = 0; r < row_count; r++)
        lowered_count += !rows[r].metered.is_capped &&
                         MIN_SWEPT_CLOCK_RATIO * rows[r].metered.core_mhz < max_mhz;
    return swept_count >= KW_MIN_SWEPT_WORKLOADS || 3 * lowered_count > row_count;
}

kw_prepared_rows kw_prepare_rows(kw_model *model, const kw_training_row *rows, size_t row_count,
                                 kw_fit_options options)
{
    const bool adapt = options.adapt;
    kw_prepared_rows prepared = {.rows = g_memdup2(rows, row_count * sizeof *rows),
                                 .row_count = row_count,
                                 .separates_micro = kw_separates_micro(rows, row_count),
                                 .has_clock_sweep = has_clock_sweep(rows, row_count),
                                 .caches = g_new(kw_input_cache, row_count)};
    for (size_t r = 0; r < row_count; r++)
        prepared.rows[r].is_target |= !prepared.separates_micro;
    summarize_rows(model, rows, row_count, adapt);
    if (!adapt)
        drop_fixed_clocks(model, prepared.has_clock_sweep);
    if (!adapt || options.sweep_model)
        kw_set_prior_voltage(model, options.sweep_model);
    g_autofree double *weights = g_new(double, row_count), *calls_s = g_new(double, row_count);
    kw_compute_row_weights(&prepared, TIMING_MICRO_WEIGHT, weights);
    precompute_events(model, &prepared);
    kw_fit_timing(model, prepared.rows, weights, row_count, adapt, has_micro_rows(rows, row_count));
    precompute_bottlenecks(model, &prepared);

    for (size_t t = 0; t < model->term_count; t++) {
        model->terms[t].peak_rate = 0;
        if (!adapt)
            model->terms[t].max_rate = 0;
    }
    const bool measures_peaks = !adapt || kw_count_workloads(rows, row_count) >= MIN_PEAK_WORKLOADS;
    size_t call_count = 0;
    for (kw_training_row *row = prepared.rows; row < prepared.rows + row_count; row++) {
        complete_metered_input(model, row);
        update_max_rates(model, &row->metered, measures_peaks);
        if (row->metered.is_call && row->is_target)
            calls_s[call_count++] = row->profiled.time_s;
    }
    prepared.median_call_s = kw_compute_quantile(calls_s, call_count, 0.5);
    return prepared;
}

void kw_prepared_rows_free(kw_prepared_rows *prepared)
{
    g_free(prepared->rows);
    g_free(prepared->caches);
}
