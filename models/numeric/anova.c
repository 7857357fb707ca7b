#include "models/numeric/anova.h"

#include <gsl/gsl_blas.h>
#include <gsl/gsl_cdf.h>
#include <gsl/gsl_linalg.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

constexpr int MAX_COLUMNS_WITH_INTERACTIONS = 300;
constexpr double RELATIVE_TOLERANCE =
    1e-11; /* of the largest pivot, or of the total sum of squares */

/* A term has a column for each level but the first, or for each pair of such levels. */
typedef struct {
    size_t first_factor, second_factor, first_column, column_count;
} term;

/* The normal equations. Column 0 is the intercept. */
typedef struct {
    GArray *terms;
    size_t column_count;
    double *gram, *rhs;
} design;

typedef struct {
    double squares, rank;
} fit_result;

static void add_term(design *equations, size_t first, size_t second, size_t column_count)
{
    if (column_count)
        g_array_append_vals(equations->terms,
                            (&(term){.first_factor = first,
                                     .second_factor = second,
                                     .first_column = equations->column_count,
                                     .column_count = column_count}),
                            1);
    equations->column_count += column_count;
}

static void build_normal_equations(design *equations, const double *values, const size_t *levels,
                                   size_t row_count, size_t factor_count, const size_t *max_levels)
{
    equations->gram = g_new0(double, equations->column_count * equations->column_count);
    equations->rhs = g_new0(double, equations->column_count);
    const double mean = gsl_stats_mean(values, 1, row_count);
    g_autofree size_t *nonzero_columns = g_new0(size_t, equations->terms->len + 1);
    for (size_t r = 0; r < row_count; r++) {
        const size_t *level = levels + r * factor_count;
        size_t count = 1;
        for (guint t = 0; t < equations->terms->len; t++) {
            const term *candidate = &g_array_index(equations->terms, term, t);
            const size_t second =
                candidate->second_factor == KW_NO_FACTOR ? 1 : level[candidate->second_factor];
            if (level[candidate->first_factor] && second)
                nonzero_columns[count++] = candidate->first_column +
                                           level[candidate->first_factor] - 1 +
                                           (second - 1) * max_levels[candidate->first_factor];
        }
        for (size_t i = 0; i < count; i++) {
            equations->rhs[nonzero_columns[i]] += values[r] - mean;
            for (size_t j = 0; j < count; j++)
                equations
                    ->gram[nonzero_columns[i] * equations->column_count + nonzero_columns[j]]++;
        }
    }
}

/* The terms of a fit. Omitting a main effect also omits its interactions. */
typedef enum { ALL_TERMS, WITHOUT_INTERACTIONS, WITHOUT_TERM } term_selection;

static bool is_term_selected(const term *candidate, term_selection selection, const term *tested)
{
    if (selection == ALL_TERMS)
        return true;
    if (candidate == tested)
        return selection != WITHOUT_TERM;
    return tested->second_factor != KW_NO_FACTOR ||
           (candidate->first_factor != tested->first_factor &&
            candidate->second_factor != tested->first_factor);
}

/* Returns the explained sum of squares and the rank. Missing cells make the equations singular, so
 * the QR decomposition pivots. */
static fit_result fit_terms(const design *equations, term_selection selection, const term *tested)
{
    g_autofree size_t *selected_columns = g_new0(size_t, equations->column_count);
    size_t n = 1;
    for (guint t = 0; t < equations->terms->len; t++) {
        const term *candidate = &g_array_index(equations->terms, term, t);
        for (size_t c = 0;
             is_term_selected(candidate, selection, tested) && c < candidate->column_count; c++)
            selected_columns[n++] = candidate->first_column + c;
    }
    gsl_matrix *gram = gsl_matrix_alloc(n, n), *workspace = gsl_matrix_alloc(4, n);
    gsl_permutation *order = gsl_permutation_alloc(n);
    gsl_vector_view rhs = gsl_matrix_row(workspace, 0), tau = gsl_matrix_row(workspace, 1),
                    solution = gsl_matrix_row(workspace, 2), scratch = gsl_matrix_row(workspace, 3);
    for (size_t i = 0; i < n; i++) {
        gsl_vector_set(&rhs.vector, i, equations->rhs[selected_columns[i]]);
        for (size_t j = 0; j < n; j++)
            gsl_matrix_set(gram, i, j,
                           equations->gram[selected_columns[i] * equations->column_count +
                                           selected_columns[j]]);
    }
    gsl_linalg_QRPT_decomp(gram, &tau.vector, order, &(int){}, &scratch.vector);
    const size_t rank =
        gsl_linalg_QRPT_rank(gram, RELATIVE_TOLERANCE * fabs(gsl_matrix_get(gram, 0, 0)));
    gsl_linalg_QRPT_lssolve2(gram, &tau.vector, order, &rhs.vector, rank, &solution.vector,
                             &scratch.vector);
    fit_result result = {0, (double)rank};
    gsl_blas_ddot(&rhs.vector, &solution.vector, &result.squares);
    gsl_permutation_free(order);
    gsl_matrix_free(workspace);
    gsl_matrix_free(gram);
    return result;
}

static int compare_squares_descending(const void *a, const void *b)
{
    const double x = ((const kw_anova_effect *)a)->squares,
                 y = ((const kw_anova_effect *)b)->squares;
    return (x < y) - (x > y);
}

static GArray *test_terms(const design *equations, fit_result full_fit, double total,
                          double row_count)
{
    const double residual_squares =
        total - full_fit.squares > RELATIVE_TOLERANCE * total ? total - full_fit.squares : 0;
    const kw_anova_effect residual = {.first_factor = KW_NO_FACTOR,
                                      .second_factor = KW_NO_FACTOR,
                                      .squares = residual_squares,
                                      .fraction = residual_squares / total,
                                      .degrees_of_freedom = row_count - full_fit.rank,
                                      .f = NAN,
                                      .p = NAN};
    GArray *effects = g_array_new(FALSE, FALSE, sizeof(kw_anova_effect));
    for (guint t = 0; t < equations->terms->len; t++) {
        const term *candidate = &g_array_index(equations->terms, term, t);
        const fit_result with_term = candidate->second_factor == KW_NO_FACTOR
                                         ? fit_terms(equations, WITHOUT_INTERACTIONS, candidate)
                                         : full_fit,
                         without_term = fit_terms(equations, WITHOUT_TERM, candidate);
        const double gain = with_term.squares - without_term.squares,
                     squares = gain > RELATIVE_TOLERANCE * total ? gain : 0,
                     degrees_of_freedom = with_term.rank - without_term.rank;
        const double f =
            degrees_of_freedom > 0 && residual.degrees_of_freedom > 0
                ? squares / degrees_of_freedom / (residual_squares / residual.degrees_of_freedom)
                : NAN;
        const double p = isfinite(f)
                             ? gsl_cdf_fdist_Q(f, degrees_of_freedom, residual.degrees_of_freedom)
                         : isinf(f) ? 0
                                    : NAN;
        const kw_anova_effect effect = {.first_factor = candidate->first_factor,
                                        .second_factor = candidate->second_factor,
                                        .squares = squares,
                                        .fraction = squares / total,
                                        .degrees_of_freedom = degrees_of_freedom,
                                        .f = f,
                                        .p = p};
        g_array_append_val(effects, effect);
    }
    g_array_sort(effects, compare_squares_descending);
    return g_array_append_val(effects, residual);
}

GArray *kw_compute_anova(const double *values, const size_t *levels, size_t row_count,
                         size_t factor_count)
{
    gsl_set_error_handler_off();
    g_autofree size_t *max_levels = g_new0(size_t, factor_count);
    for (size_t r = 0; r < row_count; r++)
        for (size_t f = 0; f < factor_count; f++)
            max_levels[f] = MAX(max_levels[f], levels[r * factor_count + f]);
    g_autoptr(GArray) terms = g_array_new(FALSE, FALSE, sizeof(term));
    design equations = {.terms = terms, .column_count = 1};
    for (size_t f = 0; f < factor_count; f++)
        add_term(&equations, f, KW_NO_FACTOR, max_levels[f]);
    const guint main_terms = terms->len;
    const size_t main_columns = equations.column_count;
    for (size_t f = 0; f < factor_count; f++)
        for (size_t g = f + 1; g < factor_count; g++)
            add_term(&equations, f, g, max_levels[f] * max_levels[g]);
    if (equations.column_count > MAX_COLUMNS_WITH_INTERACTIONS) {
        g_array_set_size(terms, main_terms);
        equations.column_count = main_columns;
    }
    build_normal_equations(&equations, values, levels, row_count, factor_count, max_levels);
    fit_result full_fit = fit_terms(&equations, ALL_TERMS, nullptr);
    if (full_fit.rank >= (double)row_count) {
        g_array_set_size(terms, main_terms);
        full_fit = fit_terms(&equations, ALL_TERMS, nullptr);
    }
    GArray *effects =
        test_terms(&equations, full_fit, gsl_stats_tss(values, 1, row_count), (double)row_count);
    g_free(equations.gram);
    g_free(equations.rhs);
    return effects;
}
