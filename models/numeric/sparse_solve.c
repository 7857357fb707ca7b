#include "models/numeric/sparse_solve.h"

#include <glib.h>
#include <math.h>

constexpr int W = KW_BLOCK_WIDTH;

/* Projected gradient descent with momentum and adaptive restart. A factorisation would fill in, and
 * coordinate descent converges slowly on nearly collinear columns. */
void kw_solve_sparse_ridge(const kw_sparse_gram *gram, double ridge, const double *b,
                           double lower_bound, double tolerance, size_t max_steps, double *x)
{
    const size_t n = gram->size;
    g_autofree double *lookahead = g_memdup2(x, n * W * sizeof *x), *delta = g_new(double, n *W);
    /* Row sums bound the matrix from above, so their inverses are safe step sizes. */
    g_autofree double *step = g_new(double, n);
    for (size_t i = 0; i < n; i++) {
        double sum = ridge;
        for (size_t e = gram->row_starts[i]; e < gram->row_starts[i + 1]; e++)
            sum += gram->values[e];
        step[i] = 1 / sum;
    }

    double steps_since_restart[W] = {};
    for (size_t iteration = 0; iteration < max_steps; iteration++) {
        double restart_criterion[W] = {}, max_delta = 0;
        for (size_t i = 0; i < n; i++) {
            double gradient[W];
            for (size_t j = 0; j < W; j++)
                gradient[j] = ridge * lookahead[i * W + j] - b[i * W + j];
            for (size_t e = gram->row_starts[i]; e < gram->row_starts[i + 1]; e++) {
                const double value = gram->values[e],
                             *other = lookahead + (size_t)gram->columns[e] * W;
#pragma GCC unroll 8
                for (size_t j = 0; j < W; j++)
                    gradient[j] += value * other[j];
            }
            for (size_t j = 0; j < W; j++) {
                const size_t k = i * W + j;
                const double next = MAX(lower_bound, lookahead[k] - step[i] * gradient[j]);
                delta[k] = next - x[k];
                restart_criterion[j] += (lookahead[k] - next) * delta[k] / step[i];
                max_delta = MAX(max_delta, fabs(delta[k]));
                x[k] = next;
            }
        }
        if (max_delta < tolerance)
            break;
        double momentum[W];
        for (size_t j = 0; j < W; j++) {
            steps_since_restart[j] = restart_criterion[j] > 0 ? 0 : steps_since_restart[j] + 1;
            momentum[j] = steps_since_restart[j] / (steps_since_restart[j] + 3);
        }
        for (size_t k = 0; k < n * W; k++)
            lookahead[k] = x[k] + momentum[k % W] * delta[k];
    }
}
