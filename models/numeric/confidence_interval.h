/* Positive quantities with their uncertainty, and the confidence intervals of their ratios. */
#pragma once

#include <stddef.h>

constexpr double KW_CONFIDENCE = 0.9;
/* The half-width of a KW_CONFIDENCE interval of a normal variable, in standard errors. */
constexpr double KW_NORMAL_QUANTILE = 1.6448536269514722;

typedef struct {
    double value;
    double error;              /* the standard error of its logarithm; NAN if unknown */
    double degrees_of_freedom; /* INFINITY unless `error` is estimated from repetitions */
} kw_quantity;

typedef struct {
    double low, high;
} kw_interval_bounds;

/* The mean of repeated measurements, skipping NANs. With a single value, the error is NAN. */
kw_quantity kw_compute_mean(const double *values, size_t count);

/* Combines the quantity's error with an independent relative error. */
kw_quantity kw_add_relative_error(kw_quantity quantity, double error);

/* These two assume independent quantities, and use the Welch-Satterthwaite degrees of freedom. */
kw_quantity kw_divide_quantities(kw_quantity numerator, kw_quantity denominator);
kw_quantity kw_compute_geometric_mean(const kw_quantity *quantities, size_t count); /* skips NANs */

/* Student's t interval, computed on the logarithm. The bounds are NAN if the error is unknown. */
kw_interval_bounds kw_compute_confidence_interval(kw_quantity quantity, double confidence);
