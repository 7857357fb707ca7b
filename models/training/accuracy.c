#include "models/training/accuracy.h"

#include "models/numeric/nnls.h"

#include <glib.h>
#include <gsl/gsl_eigen.h>
#include <gsl/gsl_errno.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

double kw_compute_quantile(double *values, size_t count, double probability)
{
    if (!count)
        return NAN;
    const double rank = probability * (double)(count - 1);
    const size_t index = (size_t)rank;
    const double fraction = rank - (double)index, lower = gsl_stats_select(values, 1, count, index);
    return fraction > 0
               ? (1 - fraction) * lower + fraction * gsl_stats_select(values, 1, count, index + 1)
               : lower;
}

kw_accuracy kw_compute_accuracy(const kw_test_result *results, size_t count)
{
    g_autofree double *errors = g_new(double, count), *widths = g_new(double, count);
    kw_accuracy sum = {};
    double timed_count = 0;
    for (size_t i = 0; i < count; i++) {
        const kw_test_result *result = &results[i];
        const double error = result->predicted_w / result->measured_w - 1;
        if (isnan(error))
            continue;
        sum.bias += error;
        errors[sum.row_count] = fabs(error);
        sum.mean_error += fabs(error);
        sum.coverage += fabs(result->predicted_w - result->measured_w) <= result->half_width_w;
        sum.constant_guess_error += fabs(result->constant_guess_w / result->measured_w - 1);
        widths[sum.row_count++] = result->half_width_w / result->predicted_w;
        if (!(result->measured_s > 0))
            continue;
        const double measured_j = result->measured_w * result->measured_s,
                     error_j = fabs(result->predicted_w * result->predicted_s - measured_j);
        timed_count++;
        sum.time_error += fabs(result->predicted_s / result->measured_s - 1);
        sum.energy_error += error_j / measured_j;
        sum.energy_coverage += error_j <= result->half_width_j;
    }
    const double n = (double)sum.row_count;
    return (kw_accuracy){.mean_error = sum.mean_error / n,
                         .p90_error = kw_compute_quantile(errors, sum.row_count, 0.9),
                         .bias = sum.bias / n,
                         .coverage = sum.coverage / n,
                         .half_width = kw_compute_quantile(widths, sum.row_count, 0.5),
                         .constant_guess_error = sum.constant_guess_error / n,
                         .time_error = sum.time_error / timed_count,
                         .energy_error = sum.energy_error / timed_count,
                         .energy_coverage = sum.energy_coverage / timed_count,
                         .row_count = sum.row_count};
}

/* Adds the products of the mean-centred columns to products->gram. */
static void compute_scatter_matrix(const double *matrix, size_t row_count, const double *means,
                                   kw_normal_equations *products)
{
    const size_t column_count = products->size;
    g_autofree double *centred = g_new0(double, row_count *(column_count + 1)),
                      *ones = g_new(double, row_count);
    for (size_t r = 0; r < row_count; r++) {
        ones[r] = 1;
        for (size_t c = 0; c < column_count; c++)
            centred[r * (column_count + 1) + c] = matrix[r * column_count + c] - means[c];
    }
    kw_normal_add_rows(products, centred, ones, row_count);
}

double kw_compute_collinearity(const double *matrix, size_t row_count, size_t column_count,
                               double *inflation)
{
    double means[KW_MAX_UNKNOWNS], norms[KW_MAX_UNKNOWNS];
    for (size_t c = 0; c < column_count; c++)
        means[c] = gsl_stats_mean(matrix + c, column_count, row_count);
    kw_normal_equations products = {.size = column_count};
    compute_scatter_matrix(matrix, row_count, means, &products);
    size_t varying[KW_MAX_UNKNOWNS], n = 0;
    for (size_t c = 0; c < column_count; c++) {
        inflation[c] = NAN;
        norms[c] = sqrt(products.gram[c][c]);
        if (norms[c] / sqrt((double)row_count - 1) > 1e-9 * means[c])
            varying[n++] = c;
    }
    if (!n)
        return NAN;
    gsl_set_error_handler_off();
    gsl_matrix *correlation = gsl_matrix_alloc(n, n), *vectors = gsl_matrix_alloc(n, n);
    gsl_vector *values = gsl_vector_alloc(n);
    gsl_eigen_symmv_workspace *workspace = gsl_eigen_symmv_alloc(n);
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j <= i; j++)
            gsl_matrix_set(correlation, i, j,
                           products.gram[varying[i]][varying[j]] / norms[varying[i]] /
                               norms[varying[j]]);
    gsl_eigen_symmv(correlation, values, vectors, workspace);

    /* The factors are the diagonal of the correlation matrix's inverse. */
    const double max_eigenvalue = gsl_vector_max(values), min_eigenvalue = 1e-15 * max_eigenvalue;
    for (size_t i = 0; i < n; i++) {
        inflation[varying[i]] = 0;
        for (size_t k = 0; k < n; k++)
            inflation[varying[i]] += pow(gsl_matrix_get(vectors, i, k), 2) /
                                     fmax(min_eigenvalue, gsl_vector_get(values, k));
    }
    const double condition = sqrt(max_eigenvalue / fmax(min_eigenvalue, gsl_vector_min(values)));
    gsl_eigen_symmv_free(workspace);
    gsl_vector_free(values);
    gsl_matrix_free(vectors);
    gsl_matrix_free(correlation);
    return condition;
}
