#include "models/training/interval_scales.h"

#include <glib.h>
#include <math.h>

constexpr double COVERAGE = 0.9;
/* The median absolute value of a normal error, divided by its 90% bound. */
constexpr double NORMAL_MEDIAN_FRACTION = 0.41;

/* Capped rows get no power score, since the limit determines their power. The error of a saving is
 * the row's log energy error minus that of its workload at the profiled clocks. */
void kw_score_workload(const kw_training_row *rows, size_t row_count, kw_test_result *results)
{
    double baseline_error = NAN;
    for (size_t r = 0; r < row_count; r++)
        if (!kw_row_changes_clocks(&rows[r]))
            baseline_error = log(results[r].predicted_w / rows[r].power_w);
    for (size_t r = 0; r < row_count; r++) {
        const kw_training_row *row = &rows[r];
        kw_test_result *result = &results[r];
        const double distance = kw_row_changes_clocks(row)
                                    ? kw_compute_clock_distance(&row->profiled, &row->metered)
                                    : NAN,
                     time_error = log(result->predicted_s / result->measured_s),
                     energy_error = log(result->predicted_w / row->power_w) + time_error;
        result->is_scored = true;
        result->scores[KW_POWER_SCORE] =
            row->profiled.is_capped
                ? NAN
                : fabs(result->predicted_w - row->power_w) / result->half_width_w;
        result->scores[KW_TIME_SCORE] = fabs(time_error) / distance;
        result->scores[KW_SAVING_SCORE] = fabs(energy_error - baseline_error) / sqrt(distance);
    }
}

static double choose_positive(double value, double default_value)
{
    return value > 0 ? value : default_value;
}

void kw_calibrate_intervals(kw_model *model, const kw_training_row *rows,
                            const kw_test_result *results, const bool *is_included,
                            size_t row_count, kw_fit_options options)
{
    /* The errors of a workload's rows are correlated, so the finite-sample correction counts
     * workloads. */
    double workload_count = 0;
    const kw_training_row *previous = nullptr;
    for (size_t r = 0; r < row_count; r++) {
        if (!is_included[r] || !results[r].is_scored)
            continue;
        workload_count += !previous || previous->workload != rows[r].workload;
        previous = &rows[r];
    }
    const double probability = fmin(1, COVERAGE * (1 + 1 / workload_count));

    g_autofree double *scores = g_new(double, row_count);
    double bounds[KW_SCORE_COUNT], median_saving = NAN;
    for (size_t s = 0; s < KW_SCORE_COUNT; s++) {
        size_t score_count = 0;
        for (size_t r = 0; r < row_count; r++)
            if (is_included[r] && results[r].is_scored && isfinite(results[r].scores[s]))
                scores[score_count++] = results[r].scores[s];
        bounds[s] = kw_compute_quantile(scores, score_count, probability);
        if (s == KW_SAVING_SCORE)
            median_saving = kw_compute_quantile(scores, score_count, 0.5);
    }
    if (!options.adapt)
        model->interval_scale = isnan(bounds[KW_POWER_SCORE]) ? 1 : bounds[KW_POWER_SCORE];
    kw_time_model *timing = &model->timing;
    if (isnan(timing->core_mhz[0]) && isnan(timing->mem_mhz[0])) { /* the time model is a prior */
        bounds[KW_TIME_SCORE] = NAN;
        bounds[KW_SAVING_SCORE] = NAN;
    }
    timing->time_interval_scale =
        choose_positive(bounds[KW_TIME_SCORE], KW_UNTRAINED_INTERVAL_SCALE);
    timing->saving_interval_scale =
        choose_positive(bounds[KW_SAVING_SCORE], KW_UNTRAINED_INTERVAL_SCALE);
    timing->median_error_fraction =
        choose_positive(median_saving / bounds[KW_SAVING_SCORE], NORMAL_MEDIAN_FRACTION);
}
