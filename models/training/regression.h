/* Weighted regression of the coefficients and the voltage curve.
 *
 * Power is bilinear in the two, so each round linearises it at the previous round's solution. */
#pragma once

#include "models/numeric/nnls.h"
#include "models/training/training_rows.h"

/* Every method minimises relative error. KW_ROBUST is non-negative, uses a Huber loss, and selects
 * its hyperparameters by held-out error. */
typedef enum { KW_ROBUST, KW_NNLS, KW_RIDGE, KW_OLS } kw_fit_method;

typedef struct {
    kw_fit_method method;
    bool adapt; /* use the model's current coefficients, from another GPU, as the prior */
    const kw_model *sweep_model; /* the prior of the voltage curve; NULL selects one by device */
} kw_fit_options;

typedef struct {
    kw_model *model;
    const kw_training_row *rows;
    size_t row_count;
    double *row_weights; /* their mean is 1; kw_regression_free frees them */
    kw_fit_options options;
    double pooling;    /* the weight of a prior that the core's units draw equal power */
    bool fits_voltage; /* if false, the voltage curve stays at its prior */

    /* Private. The unknowns are the coefficients, each times its scale, then the curve's steps. */
    size_t term_count, unknown_count;
    double scale[KW_MAX_TERMS]; /* root mean square of rate / power; 0 excludes the term */
    bool on_core[KW_MAX_TERMS]; /* it follows the voltage */
    double *rates;              /* term_count per row, divided by scale and the row's power */
    double *equations; /* unknown_count + 1 per row: the factors, then the right-hand side */
    double *weights;
    kw_normal_equations priors, normal;
    double x[KW_MAX_UNKNOWNS];
} kw_regression;

/* Fits the model, starting from its voltage curve. Call kw_regression_free afterwards. */
bool kw_regression_solve(kw_regression *fit, int round_count);

/* Repeats the last round without the rows [first_row, end_row), and writes the solution to `model`.
 * The method must be KW_ROBUST, and `tableau` is that of fit->normal and fit->x. */
bool kw_regression_solve_without(const kw_regression *fit, const kw_nnls_tableau *tableau,
                                 size_t first_row, size_t end_row, kw_model *model);

/* Sets each coefficient's 90% interval by resampling workloads. */
void kw_bootstrap_coefficients(const kw_regression *fit);

void kw_regression_free(kw_regression *fit);
