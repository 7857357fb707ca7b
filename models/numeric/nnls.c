#include "models/numeric/nnls.h"

#include <math.h>
#include <string.h>

/* Relative increase of the diagonal, so that duplicate columns do not make the matrix singular. */
constexpr double JITTER = 1e-13;
constexpr double TOLERANCE = 1e-11;
constexpr int LANES = 8;           /* elements that are accumulated together in registers */
constexpr int MAX_BATCH_SIZE = 32; /* equations per pass over the matrix */

constexpr int BLOCK_ROWS = 4; /* rows of the Gram matrix that are accumulated together */
/* An equation with a higher leverage leaves too few digits for the Sherman-Morrison formula. */
constexpr double MAX_LEVERAGE = 0.999;
constexpr double MIN_RELATIVE_PIVOT = 1e-7; /* below it, a column is collinear with others */

static_assert(KW_MAX_UNKNOWNS % LANES == 0, "KW_MAX_UNKNOWNS must be a multiple of LANES");

/* Compiles a function for AVX2 and FMA too, which the dynamic loader selects if the CPU has them.
 */
#if defined __x86_64__ && defined __GLIBC__ && !defined __clang__
#define VECTORIZED [[gnu::flatten, gnu::target_clones("arch=x86-64-v3", "default")]]
#else
#define VECTORIZED
#endif

typedef double matrix_row[KW_MAX_UNKNOWNS];

static size_t round_up_to_lanes(size_t width)
{
    return (width + LANES - 1) / LANES * LANES;
}

/* Adds factors[k] * rows[k] for each k to `sum`, over `width` elements rounded up to LANES. */
static void add_scaled_rows(double *sum, size_t width, const matrix_row *rows,
                            const double *factors, size_t count)
{
    for (size_t offset = 0; offset < width; offset += LANES) {
        double cells[LANES];
#pragma GCC unroll 8
        for (size_t lane = 0; lane < LANES; lane++)
            cells[lane] = sum[offset + lane];
        for (size_t k = 0; k < count; k++) {
#pragma GCC unroll 8
            for (size_t lane = 0; lane < LANES; lane++)
                cells[lane] += factors[k] * rows[k][offset + lane];
        }
#pragma GCC unroll 8
        for (size_t lane = 0; lane < LANES; lane++)
            sum[offset + lane] = cells[lane];
    }
}

/* Equations, padded with zeros. */
typedef struct {
    alignas(64) matrix_row rows[MAX_BATCH_SIZE], weighted_rows[MAX_BATCH_SIZE];
    double values[MAX_BATCH_SIZE];
    size_t count, width; /* the columns from `width` on are zero in every row */
} equation_batch;

/* Copies the equation's first batch->width factors, rounded up to LANES, to row k. */
static void load_equation(equation_batch *batch, size_t k, const double *restrict equation,
                          size_t size, double weight)
{
    double *restrict row = batch->rows[k], *restrict weighted = batch->weighted_rows[k];
    size_t offset = 0;
    for (; offset < batch->width && offset + LANES <= size; offset += LANES)
#pragma GCC unroll 8
        for (size_t lane = 0; lane < LANES; lane++) {
            row[offset + lane] = equation[offset + lane];
            weighted[offset + lane] = weight * equation[offset + lane];
        }
    for (; offset < round_up_to_lanes(batch->width); offset++) {
        row[offset] = offset < size ? equation[offset] : 0;
        weighted[offset] = weight * row[offset];
    }
    batch->values[k] = equation[size];
}

/* Adds to BLOCK_ROWS by LANES elements of the Gram matrix. GSL's BLAS is too slow here: with
 * gsl_blas_dsyrk, `train --method nnls` of 1,000 workloads takes over 1.6 times as long. */
static void add_gram_block(kw_normal_equations *normal, const equation_batch *batch, size_t row,
                           size_t column)
{
    double cells[BLOCK_ROWS][LANES] = {};
    for (size_t k = 0; k < batch->count; k++) {
#pragma GCC unroll 4
        for (size_t i = 0; i < BLOCK_ROWS; i++)
#pragma GCC unroll 8
            for (size_t lane = 0; lane < LANES; lane++)
                cells[i][lane] += batch->rows[k][row + i] * batch->weighted_rows[k][column + lane];
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < BLOCK_ROWS; i++)
#pragma GCC unroll 8
        for (size_t lane = 0; lane < LANES; lane++)
            normal->gram[row + i][column + lane] += cells[i][lane];
}

VECTORIZED static void add_equations(kw_normal_equations *normal, const double *equations,
                                     const double *weights, size_t count)
{
    const size_t size = normal->size;
    equation_batch batch;
    for (size_t e = 0; e < count;) {
        batch.count = 0;
        batch.width = 0;
        size_t indices[MAX_BATCH_SIZE] = {};
        for (; e < count && batch.count < MAX_BATCH_SIZE; e++) {
            indices[batch.count] = e;
            batch.count += weights[e] != 0;
        }
        for (size_t k = 0; k < batch.count; k++)
            for (size_t i = batch.width; i < size; i++)
                if (equations[indices[k] * (size + 1) + i] != 0)
                    batch.width = i + 1;
        for (size_t k = 0; k < batch.count; k++)
            load_equation(&batch, k, equations + indices[k] * (size + 1), size,
                          weights[indices[k]]);
        add_scaled_rows(normal->rhs, batch.width, batch.weighted_rows, batch.values, batch.count);
        for (size_t row = 0; row < batch.width; row += BLOCK_ROWS)
            for (size_t column = 0; column <= row; column += LANES)
                add_gram_block(normal, &batch, row, column);
    }
}

void kw_normal_add_rows(kw_normal_equations *normal, const double *equations, const double *weights,
                        size_t count)
{
    add_equations(normal, equations, weights, count);
}

void kw_normal_add_row(kw_normal_equations *normal, const double *row, double value, double weight)
{
    double equation[KW_MAX_UNKNOWNS + 1];
    memcpy(equation, row, normal->size * sizeof *row);
    equation[normal->size] = value;
    kw_normal_add_rows(normal, equation, &weight, 1);
}

void kw_normal_copy(kw_normal_equations *destination, const kw_normal_equations *source)
{
    destination->size = source->size;
    memcpy(destination->rhs, source->rhs, sizeof destination->rhs);
    for (size_t i = 0; i < round_up_to_lanes(source->size); i++)
        memcpy(destination->gram[i], source->gram[i], round_up_to_lanes(i + 1) * sizeof(double));
}

/* Solves the normal equations of the passive unknowns by LDL decomposition, from the last unknown
 * to the first, and sets the others to 0. With gsl_linalg_cholesky_decomp1 instead, `validate
 * --method nnls` of 105 workloads takes twice as long. */
VECTORIZED static bool solve_passive_set(const kw_normal_equations *normal, const bool *is_passive,
                                         double *z)
{
    size_t passive_indices[KW_MAX_UNKNOWNS], n = 0;
    for (size_t i = 0; i < normal->size; i++) {
        z[i] = 0;
        if (is_passive[i])
            passive_indices[n++] = i;
    }
    matrix_row cells[KW_MAX_UNKNOWNS], inverses, solution;
    for (size_t i = n; i--;) {
        memset(cells[i] + i / LANES * LANES, 0, LANES * sizeof(double));
        for (size_t j = 0; j <= i; j++)
            cells[i][j] = normal->gram[passive_indices[i]][passive_indices[j]];
        cells[i][i] *= 1 + JITTER;
        matrix_row factors;
        double value = normal->rhs[passive_indices[i]];
        for (size_t k = i + 1; k < n; k++) {
            factors[k] = -cells[k][i] * inverses[k];
            value += factors[k] * solution[k];
        }
        add_scaled_rows(cells[i], i + 1, cells + i + 1, factors + i + 1, n - i - 1);
        if (!(cells[i][i] > 0))
            return false;
        inverses[i] = 1 / cells[i][i];
        solution[i] = value;
    }
    for (size_t i = 0; i < n; i++) {
        double value = solution[i];
        for (size_t j = 0; j < i; j++)
            value -= cells[i][j] * solution[j];
        solution[i] = value * inverses[i];
        z[passive_indices[i]] = solution[i];
        if (!isfinite(solution[i]))
            return false;
    }
    return true;
}

/* Moves x towards the solution on the passive set, and removes the unknowns that reach zero. */
static bool step_to_feasible_solution(const kw_normal_equations *normal, size_t unbounded_count,
                                      bool *is_passive, double *x)
{
    for (;;) {
        double z[KW_MAX_UNKNOWNS], step = 1;
        size_t blocking = normal->size;
        if (!solve_passive_set(normal, is_passive, z))
            return false;
        for (size_t i = unbounded_count; i < normal->size; i++) {
            if (z[i] < 0 && x[i] / (x[i] - z[i]) <= step) {
                step = x[i] / (x[i] - z[i]);
                blocking = i;
            }
        }
        for (size_t i = 0; i < normal->size; i++) {
            x[i] += step * (z[i] - x[i]);
            x[i] = i < unbounded_count || x[i] > 0 ? x[i] : 0;
        }
        if (blocking == normal->size)
            return true;
        is_passive[blocking] = false;
        x[blocking] = 0;
    }
}

/* Lawson and Hanson's active set method. */
bool kw_solve_nnls(const kw_normal_equations *normal, size_t unbounded_count, double *x)
{
    const size_t n = normal->size;
    bool is_passive[KW_MAX_UNKNOWNS], is_excluded[KW_MAX_UNKNOWNS] = {false};
    double gradient_scale = 0;
    for (size_t i = 0; i < n; i++) {
        if (!isfinite(normal->gram[i][i]) || !isfinite(normal->rhs[i]))
            return false;
        is_excluded[i] = normal->gram[i][i] <= 0;
        is_passive[i] = !is_excluded[i] && (i < unbounded_count || x[i] > 0);
        x[i] = is_passive[i] ? x[i] : 0;
        gradient_scale =
            is_excluded[i] ? gradient_scale
                           : fmax(gradient_scale, fabs(normal->rhs[i]) / sqrt(normal->gram[i][i]));
    }
    for (size_t added = n, iteration = 0; iteration < 10 * n + 1; iteration++) {
        if (!step_to_feasible_solution(normal, unbounded_count, is_passive, x))
            return false;
        if (added < n && !is_passive[added])
            is_excluded[added] = true; /* its gradient was rounding error */
        double max_gradient = TOLERANCE * gradient_scale;
        added = n;
        for (size_t i = 0; i < n; i++) {
            if (is_passive[i] || is_excluded[i])
                continue;
            double gradient = normal->rhs[i];
            for (size_t j = 0; j < i; j++)
                gradient -= normal->gram[i][j] * x[j];
            for (size_t j = i; j < n; j++)
                gradient -= normal->gram[j][i] * x[j];
            if (gradient / sqrt(normal->gram[i][i]) > max_gradient) {
                max_gradient = gradient / sqrt(normal->gram[i][i]);
                added = i;
            }
        }
        if (added == n)
            break;
        is_passive[added] = true;
    }
    return true;
}

/* Exchanges the roles of unknown k and its gradient: the symmetric sweep operator, or its
 * inverse if the unknown is passive. Returns false if its pivot is not above min_pivot. */
VECTORIZED static bool sweep_tableau(kw_nnls_tableau *tableau, size_t k, double min_pivot)
{
    if (!tableau->is_passive[k] && !(tableau->cells[k][k] > min_pivot))
        return false;
    const size_t n = tableau->size;
    const double inverse = 1 / tableau->cells[k][k], sign = tableau->is_passive[k] ? -1 : 1,
                 value = tableau->values[k];
    matrix_row pivot_row;
    memcpy(pivot_row, tableau->cells[k], sizeof pivot_row);
    for (size_t i = 0; i < n; i++) {
        const double factor = -pivot_row[i] * inverse;
        add_scaled_rows(tableau->cells[i], n, &pivot_row, &factor, 1);
        tableau->values[i] += factor * value;
    }
    for (size_t i = 0; i < n; i++) {
        tableau->cells[i][k] = sign * pivot_row[i] * inverse;
        tableau->cells[k][i] = tableau->cells[i][k];
    }
    tableau->cells[k][k] = -inverse;
    tableau->values[k] = sign * value * inverse;
    tableau->is_passive[k] = !tableau->is_passive[k];
    return true;
}

void kw_build_tableau(const kw_normal_equations *normal, const double *x, kw_nnls_tableau *tableau)
{
    *tableau = (kw_nnls_tableau){.size = normal->size};
    for (size_t i = 0; i < normal->size; i++) {
        tableau->values[i] = normal->rhs[i];
        tableau->min_pivots[i] = MIN_RELATIVE_PIVOT * normal->gram[i][i];
        for (size_t j = 0; j <= i; j++) {
            tableau->cells[i][j] = normal->gram[i][j];
            tableau->cells[j][i] = normal->gram[i][j];
        }
    }
    for (size_t i = 0; i < normal->size; i++)
        if (x[i] > 0 && !sweep_tableau(tableau, i, tableau->min_pivots[i]))
            tableau->is_singular = true;
}

/* Returns the first unknown that is negative, or is zero with a positive gradient; else `size`. */
static size_t find_violation(const double *values, const bool *is_passive, size_t size)
{
    size_t i = 0;
    while (i < size && (is_passive[i] ? values[i] >= 0 : values[i] <= 0))
        i++;
    return i;
}

/* Removing an equation adds a matrix of rank 1 to the tableau (Sherman and Morrison). If that
 * changes the passive set, Murty's principal pivoting method finds the new one. */
VECTORIZED static bool solve_downdated(const kw_nnls_tableau *tableau, const double *equation,
                                       double weight, double *x)
{
    const size_t n = tableau->size;
    matrix_row direction = {}, passive_factors, values;
    double residual = equation[n], leverage = 0;
    for (size_t i = 0; i < n; i++) {
        passive_factors[i] = tableau->is_passive[i] ? -equation[i] : 0;
        direction[i] = equation[i] + passive_factors[i];
        residual += passive_factors[i] * tableau->values[i];
    }
    add_scaled_rows(direction, n, tableau->cells, passive_factors, n);
    for (size_t i = 0; i < n; i++)
        leverage -= weight * passive_factors[i] * direction[i];
    if (!(leverage < MAX_LEVERAGE))
        return false;
    const double scale = -weight / (1 - leverage);
    for (size_t i = 0; i < n; i++)
        values[i] = tableau->values[i] + scale * residual * direction[i];

    const bool *is_passive = tableau->is_passive;
    kw_nnls_tableau changed;
    size_t k = find_violation(values, is_passive, n);
    if (k < n) {
        changed.size = n;
        memcpy(changed.cells, tableau->cells, n * sizeof(matrix_row));
        memcpy(changed.values, values, sizeof values);
        is_passive = memcpy(changed.is_passive, is_passive, sizeof changed.is_passive);
        for (size_t i = 0; i < n; i++)
            add_scaled_rows(changed.cells[i], n, &direction, &(double){scale * direction[i]}, 1);
    }
    for (size_t pivot_count = 0; k < n; k = find_violation(values, is_passive, n)) {
        if (pivot_count++ == n || !sweep_tableau(&changed, k, tableau->min_pivots[k]))
            return false;
        memcpy(values, changed.values, sizeof values);
    }
    for (size_t i = 0; i < n; i++)
        x[i] = is_passive[i] ? values[i] : 0;
    return true;
}

bool kw_solve_without_equation(const kw_nnls_tableau *tableau, const double *equation,
                               double weight, double *x)
{
    return !tableau->is_singular && solve_downdated(tableau, equation, weight, x);
}
