/* Analysis of variance of a factorial design, which may be unbalanced or incomplete. */
#pragma once

#include <glib.h>

constexpr size_t KW_NO_FACTOR = G_MAXSIZE;

typedef struct {
    /* second_factor is KW_NO_FACTOR for a main effect; both are for the residual. */
    size_t first_factor, second_factor;
    double squares, fraction; /* the sum of squares, and its fraction of the total */
    /* f and p are NAN if the residual has no degrees of freedom. */
    double degrees_of_freedom, f, p;
} kw_anova_effect;

/* `levels` has row_count rows of factor_count zero-based levels.
 *
 * Returns an array of kw_anova_effect: the effects by descending type II sum of squares, then the
 * residual. Two-factor interactions are included if they leave the residual a degree of freedom and
 * need at most 300 columns. */
GArray *kw_compute_anova(const double *values, const size_t *levels, size_t row_count,
                         size_t factor_count);
