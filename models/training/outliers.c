#include "models/training/outliers.h"

#include "models/training/prepared_rows.h"

#include <glib.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

constexpr double MIN_OUTLIER_RATIO = 3;
constexpr double MIN_MEDIAN_ERRORS = 8; /* an outlier's log error, in median log errors */
constexpr double LOSS_SCALE = 0.7;      /* of the Geman-McClure loss on the log error */
constexpr double RIDGE = 1e-3;          /* per row, on the counter terms */
constexpr double MIN_PREDICTION = 1e-3; /* of the median power, so that its logarithm is finite */
constexpr int ROUNDS = 5;

/* Returns term_count rates per row, at the prior voltage. Each column has a root mean square of 1.
 */
static double *build_design_matrix(const kw_model *model, const kw_prepared_rows *prepared)
{
    const size_t term_count = model->term_count;
    double *design = g_new(double, prepared->row_count *term_count), squares[KW_MAX_TERMS] = {};
    for (size_t r = 0; r < prepared->row_count; r++) {
        const kw_model_input *input = &prepared->rows[r].metered;
        const double voltage = kw_compute_voltage_factor(model, input);
        double *rates = design + r * term_count;
        kw_compute_term_rates(model, input, rates);
        for (size_t t = 0; t < term_count; t++) {
            rates[t] *= model->terms[t].follows_voltage ? voltage : 1;
            squares[t] += rates[t] * rates[t];
        }
    }
    for (size_t t = 0; t < term_count; t++) {
        const double rms = sqrt(squares[t] / (double)prepared->row_count);
        for (size_t r = 0; rms > 0 && r < prepared->row_count; r++)
            design[r * term_count + t] /= rms;
    }
    return design;
}

/* One round of iteratively reweighted least squares, which updates `predicted`. A residual is
 * divided by the larger of the two powers, so it is below 1 in both directions. */
static void refit_predictions(const kw_model *model, const double *design, const double *measured,
                              size_t row_count, double *predicted)
{
    const size_t term_count = model->term_count;
    g_autofree double *equations = g_new(double, row_count *(term_count + 1)),
                      *weights = g_new(double, row_count);
    for (size_t r = 0; r < row_count; r++) {
        const double scaled_error = log(predicted[r] / measured[r]) / LOSS_SCALE;
        weights[r] = pow((1 + scaled_error * scaled_error) * fmax(predicted[r], measured[r]), -2);
        memcpy(equations + r * (term_count + 1), design + r * term_count,
               term_count * sizeof *design);
        equations[r * (term_count + 1) + term_count] = measured[r];
    }
    kw_normal_equations normal = {.size = term_count};
    kw_normal_add_rows(&normal, equations, weights, row_count);
    for (size_t t = 0; t < term_count; t++)
        if (model->terms[t].basis == KW_BASIS_COUNTERS)
            normal.gram[t][t] += RIDGE * (double)row_count;
    double x[KW_MAX_UNKNOWNS] = {};
    if (!kw_solve_nnls(&normal, 0, x))
        return; /* the regression fails on the same rows, and reports it */
    for (size_t r = 0; r < row_count; r++) {
        double sum = 0;
        for (size_t t = 0; t < term_count; t++)
            sum += design[r * term_count + t] * x[t];
        predicted[r] = fmax(sum, MIN_PREDICTION);
    }
}

void kw_find_outliers(const kw_model *unfitted, const kw_training_row *rows, size_t row_count,
                      kw_fit_options options, bool *is_outlier)
{
    memset(is_outlier, 0, row_count * sizeof *is_outlier);
    if (options.method != KW_ROBUST || !row_count)
        return;
    g_autofree kw_model *model = g_memdup2(unfitted, sizeof *model);
    kw_prepared_rows prepared = kw_prepare_rows(model, rows, row_count, options);
    g_autofree double *design = build_design_matrix(model, &prepared);
    kw_prepared_rows_free(&prepared);

    /* Powers are relative to the median, which is also the first prediction of every row. */
    g_autofree double *measured = g_new(double, row_count), *predicted = g_new(double, row_count),
                      *scratch = g_new(double, row_count);
    for (size_t r = 0; r < row_count; r++)
        scratch[r] = rows[r].power_w;
    const double median_w = gsl_stats_median(scratch, 1, row_count);
    for (size_t r = 0; r < row_count; r++) {
        measured[r] = rows[r].power_w / median_w;
        predicted[r] = 1;
    }
    for (int round = 0; round < ROUNDS; round++)
        refit_predictions(model, design, measured, row_count, predicted);

    for (size_t r = 0; r < row_count; r++)
        scratch[r] = fabs(log(predicted[r] / measured[r]));
    const double max_error =
        fmax(log(MIN_OUTLIER_RATIO), MIN_MEDIAN_ERRORS * gsl_stats_median(scratch, 1, row_count));
    for (size_t r = 0; r < row_count; r++)
        is_outlier[r] = fabs(log(predicted[r] / measured[r])) > max_error;
}
