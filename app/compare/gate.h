/* The regression gate: tests whether energy grew beyond a limit. */
#pragma once

#include "app/compare/pairs.h"

typedef struct {
    const kw_pair *pair;
    double energy_ratio;
} kw_regression;

/* The gate fails if `regressions` is not empty. Otherwise it is inconclusive if `causes` is not
 * empty, and passes if both are empty. */
typedef struct {
    GArray *regressions; /* kw_regression: the energy's interval is entirely above the limit */
    GPtrArray *causes;   /* char *: messages */
} kw_gate_result;

/* `pairs` comes from kw_pair_sides. Fails if scopes differ. Clear `result` in any case. */
bool kw_evaluate_gate(const kw_comparison *comparison, const GArray *pairs, double limit_percent,
                      kw_gate_result *result, kw_error *err);

void kw_gate_result_clear(kw_gate_result *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_gate_result, kw_gate_result_clear)

/* Returns the benchmark and scenario, or else the run's name. Free it with g_free. */
char *kw_format_job_name(const kw_case *job_case);
