/* Non-negative least squares, from the normal equations. GSL has none. */
#pragma once

#include <stddef.h>

constexpr int KW_MAX_UNKNOWNS = 64;

/* A'A and A'y of a problem with `size` unknowns. Columns should be of similar scale. */
typedef struct {
    size_t size;
    double gram[KW_MAX_UNKNOWNS][KW_MAX_UNKNOWNS]; /* only the lower triangle is valid */
    double rhs[KW_MAX_UNKNOWNS];
} kw_normal_equations;

/* Adds the equation row . x = value with `weight` on its squared residual. A negative weight
 * removes it. */
void kw_normal_add_row(kw_normal_equations *normal, const double *row, double value, double weight);

/* Adds `count` equations, each of which is normal->size factors and then the right-hand side. */
void kw_normal_add_rows(kw_normal_equations *normal, const double *equations, const double *weights,
                        size_t count);

void kw_normal_copy(kw_normal_equations *destination, const kw_normal_equations *source);

/* Minimises |Ax - y| with x >= 0, except that the first unbounded_count unknowns may have any sign.
 * x holds the starting point, which may be zero. Returns false if a value is not finite. */
bool kw_solve_nnls(const kw_normal_equations *normal, size_t unbounded_count, double *x);

/* Normal equations with the passive (positive) unknowns eliminated. */
typedef struct {
    size_t size;
    double cells[KW_MAX_UNKNOWNS][KW_MAX_UNKNOWNS];
    double values[KW_MAX_UNKNOWNS]; /* a passive unknown's solution, and another's gradient */
    double min_pivots[KW_MAX_UNKNOWNS];
    bool is_passive[KW_MAX_UNKNOWNS];
    bool is_singular;
} kw_nnls_tableau;

/* `x` is kw_solve_nnls's solution of `normal`. */
void kw_build_tableau(const kw_normal_equations *normal, const double *x, kw_nnls_tableau *tableau);

/* Writes the non-negative solution without one equation, in O(size^2) for each unknown that enters
 * or leaves the passive set. Returns false if that is inaccurate or fails; use kw_solve_nnls then.
 */
bool kw_solve_without_equation(const kw_nnls_tableau *tableau, const double *equation,
                               double weight, double *x);
