/* Fits a model's coefficients, voltage curve and intervals to measured power. */
#pragma once

#include "common/error.h"
#include "models/training/regression.h"

/* Statistics of a fit. The caller allocates fitted_w and held_out_w, with one element per row. */
typedef struct {
    double *fitted_w, *held_out_w; /* held_out_w[r] is NAN if row r is an outlier */
    size_t outlier_count; /* rows that are excluded from the fit and from these statistics */
    kw_accuracy held_out;
    double r_squared, rmse_w, condition;
    double inflation[KW_MAX_TERMS]; /* variance inflation factors; NAN for a constant term */
} kw_fit_report;

/* The model's terms must be selected. The held-out errors and the interval scales come from
 * kw_cross_validate. If `report` is not NULL, the coefficients also get bootstrap intervals. */
bool kw_fit_model(kw_model *model, const kw_training_row *rows, size_t row_count,
                  kw_fit_options options, kw_fit_report *report, kw_error *err);
