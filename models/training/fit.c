#include "models/training/fit.h"

#include "models/training/cross_validation.h"
#include "models/training/data_variation.h"
#include "models/training/fit_clock_residuals.h"
#include "models/training/interval_scales.h"
#include "models/training/model_selection.h"

#include <glib.h>
#include <math.h>

static double predict_metered_power_w(const kw_model *model, const kw_training_row *row)
{
    kw_estimate estimate;
    kw_predict_energy(model, &row->metered, 1, NAN, &estimate);
    return estimate.energy_j / estimate.time_s;
}

/* `prepared` has those of `rows` that are not outliers. */
static void fill_report(const kw_model *model, const kw_prepared_rows *prepared,
                        const kw_training_row *rows, const kw_test_result *held_out,
                        size_t row_count, kw_fit_report *report)
{
    g_autofree double *rates = g_new(double, prepared->row_count * model->term_count);
    double residual_squares = 0, total_squares = 0;
    for (size_t r = 0, inlier_index = 0; r < row_count; r++) {
        report->held_out_w[r] = held_out[r].predicted_w;
        if (held_out[r].is_outlier) {
            report->fitted_w[r] = kw_evaluate_row(model, &rows[r]).predicted_w;
            continue;
        }
        const kw_training_row *row = &prepared->rows[inlier_index];
        report->fitted_w[r] = predict_metered_power_w(model, row);
        residual_squares += pow(report->fitted_w[r] - row->power_w, 2);
        total_squares += pow(row->power_w - model->mean_power_w, 2);
        kw_compute_term_rates(model, &row->metered, rates + inlier_index * model->term_count);
        inlier_index++;
    }
    report->outlier_count = row_count - prepared->row_count;
    report->r_squared = 1 - residual_squares / total_squares;
    report->rmse_w = sqrt(residual_squares / (double)prepared->row_count);
    report->held_out = kw_compute_accuracy(held_out, row_count);
    report->condition =
        kw_compute_collinearity(rates, prepared->row_count, model->term_count, report->inflation);
}

bool kw_fit_model(kw_model *model, const kw_training_row *rows, size_t row_count,
                  kw_fit_options options, kw_fit_report *report, kw_error *err)
{
    g_autofree bool *all_rows = g_new(bool, row_count);
    for (size_t r = 0; r < row_count; r++)
        all_rows[r] = true;
    g_autofree kw_test_result *held_out = g_new(kw_test_result, row_count);
    if (!kw_cross_validate(model, rows, all_rows, row_count, options, held_out, err))
        return false;

    g_autofree kw_training_row *inliers = g_new(kw_training_row, row_count);
    size_t inlier_count = 0;
    for (size_t r = 0; r < row_count; r++)
        if (!held_out[r].is_outlier)
            inliers[inlier_count++] = rows[r];
    kw_prepared_rows prepared = kw_prepare_rows(model, inliers, inlier_count, options);
    g_autofree kw_regression *regression = g_new(kw_regression, 1);
    const bool is_solved = kw_select_and_fit(model, &prepared, options, regression, err);
    if (is_solved) {
        kw_fit_data_variation(model, prepared.rows, prepared.row_count);
        kw_calibrate_intervals(model, rows, held_out, all_rows, row_count, options);
        kw_fit_clock_residuals(model, prepared.rows, prepared.row_count);
    }
    if (is_solved && report) {
        kw_bootstrap_coefficients(regression);
        fill_report(model, &prepared, rows, held_out, row_count, report);
    }
    kw_regression_free(regression);
    kw_prepared_rows_free(&prepared);
    return is_solved;
}
