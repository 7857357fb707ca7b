/* Summary statistics of prediction errors, and collinearity diagnostics of a design matrix. */
#pragma once

#include "models/power/model.h"

/* A score is a held-out error divided by its interval's half-width at a scale of 1. */
enum { KW_POWER_SCORE, KW_TIME_SCORE, KW_SAVING_SCORE, KW_SCORE_COUNT };

typedef struct {
    double measured_w, predicted_w, half_width_w;
    double constant_guess_w;                      /* the mean power of the training rows */
    double measured_s, predicted_s, half_width_j; /* NAN without times */
    double power_lo_w, power_hi_w;                /* the bounds of predicted_w */
    bool is_outlier; /* the row is excluded from training and testing, and predicted_w is NAN */
    bool is_scored;  /* the row is held out and a target, so it calibrates the intervals */
    double scores[KW_SCORE_COUNT];
} kw_test_result;

/* Reorders `values` in place. Returns NAN if `count` is 0. */
double kw_compute_quantile(double *values, size_t count, double probability);

/* Results whose predicted_w is NAN are skipped. */
kw_accuracy kw_compute_accuracy(const kw_test_result *results, size_t count);

/* Returns the condition number of the standardised columns of a row-major matrix, and writes each
 * column's variance inflation factor. Constant columns are skipped and get NAN. column_count is at
 * most KW_MAX_UNKNOWNS. */
double kw_compute_collinearity(const double *matrix, size_t row_count, size_t column_count,
                               double *inflation);
