#include "cli/output/compare/gate.h"

#include "cli/output/compare/kernels.h"

static void print_regression(const kw_invocation *invocation, kw_comparison *comparison,
                             const kw_regression *regression, double limit_percent)
{
    const kw_pair *pair = regression->pair;
    g_autofree char *job = kw_format_job_name(pair->candidate);
    kw_print_caption(invocation,
                     "FAILED: the energy of %s grew by %.1f%%, beyond %g%% and the noise", job,
                     100 * (regression->energy_ratio - 1), limit_percent);
    if (pair->candidate->representative.benchmark)
        return;
    const kw_kernel_changes changes = kw_compare_kernels(comparison, pair);
    kw_print_significant_kernels(invocation, &changes);
    g_ptr_array_unref(changes.kernels);
}

int kw_print_gate_result(const kw_invocation *invocation, kw_comparison *comparison,
                         const kw_gate_result *result, double limit_percent)
{
    for (guint i = 0; i < result->regressions->len; i++)
        print_regression(invocation, comparison,
                         &g_array_index(result->regressions, kw_regression, i), limit_percent);
    for (guint i = 0; i < result->causes->len; i++)
        kw_print_caption(invocation, "Inconclusive: %s", (const char *)result->causes->pdata[i]);
    if (result->regressions->len)
        return KW_EXIT_REGRESSION;
    if (result->causes->len)
        return KW_EXIT_INCONCLUSIVE;
    kw_print_caption(invocation, "Passed: energy did not grow by over %g%%", limit_percent);
    return 0;
}
