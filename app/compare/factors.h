/* Ranks the parameters of a sweep by their effect on energy, by analysis of variance. */
#pragma once

#include "app/compare/cases.h"
#include "models/numeric/anova.h"

typedef struct {
    /* kw_anova_effect, or NULL if no factor varies; the caller frees it. Factor i is the sweep's
     * parameter i, and the last factor is the benchmark's index within its scenario. */
    GArray *effects;
    bool has_energy; /* the response is log(energy); otherwise it is log(time) */
    bool has_mixed_scopes;
} kw_factor_analysis;

/* `cases` holds the kw_case of one sweep, in grid order. Runs that shared a GPU are skipped. */
kw_factor_analysis kw_analyze_factors(const GPtrArray *cases);
