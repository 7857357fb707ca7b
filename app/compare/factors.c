#include "app/compare/factors.h"

#include <math.h>

constexpr int MAX_BENCHMARKS = 256; /* per scenario; the fit is O(n^3) in this count */

static size_t find_or_add_level(GPtrArray *levels, const char *interned_value)
{
    guint index = levels->len;
    if (!g_ptr_array_find(levels, interned_value, &index))
        g_ptr_array_add(levels, (char *)interned_value);
    return index;
}

/* Appends each repeat's response to `responses`, and its `factor_count` level indices to `design`.
 * Effects are multiplicative, so the response is a logarithm. */
static void build_design(const GPtrArray *cases, size_t factor_count, GArray *responses,
                         GArray *design, kw_factor_analysis *analysis)
{
    g_autoptr(GPtrArray) levels = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (size_t f = 0; f + 1 < factor_count; f++)
        g_ptr_array_add(levels, g_ptr_array_new());
    g_autofree size_t *row = g_new0(size_t, factor_count);
    size_t *benchmark_index = &row[factor_count - 1];
    const char *scope = nullptr;
    for (guint c = 0; c < cases->len; c++) {
        const kw_case *job_case = cases->pdata[c], *previous_case = cases->pdata[c ? c - 1 : 0];
        const kw_result *current = &job_case->representative,
                        *previous = &previous_case->representative;
        if (c && previous->scenario == current->scenario)
            *benchmark_index += previous->device == current->device || current->benchmark;
        else
            *benchmark_index = 0;
        for (guint i = 0; *benchmark_index < MAX_BENCHMARKS && i < job_case->results->len; i++) {
            const kw_result *result = &g_array_index(job_case->results, kw_result, i);
            const double response = log(analysis->has_energy ? result->energy_j : result->time_s);
            if (!isfinite(response) || result->is_shared)
                continue;
            for (guint p = 0; p < MIN(levels->len, job_case->parameters->len); p++)
                row[p] = find_or_add_level(
                    levels->pdata[p], g_array_index(job_case->parameters, kw_parameter, p).value);
            g_array_append_val(responses, response);
            g_array_append_vals(design, row, (guint)factor_count);
            analysis->has_mixed_scopes |=
                analysis->has_energy && scope && g_strcmp0(scope, result->scope) != 0;
            scope = result->scope;
        }
    }
}

kw_factor_analysis kw_analyze_factors(const GPtrArray *cases)
{
    const size_t factor_count = ((const kw_case *)cases->pdata[0])->parameters->len + 1;
    g_autoptr(GArray) responses = g_array_new(FALSE, FALSE, sizeof(double)),
                      design = g_array_new(FALSE, FALSE, sizeof(size_t));
    kw_factor_analysis analysis = {.has_energy = true};
    build_design(cases, factor_count, responses, design, &analysis);
    analysis.has_energy = responses->len > 0;
    if (!analysis.has_energy)
        build_design(cases, factor_count, responses, design, &analysis);
    if (responses->len)
        analysis.effects =
            kw_compute_anova((const double *)(void *)responses->data,
                             (const size_t *)(void *)design->data, responses->len, factor_count);
    if (analysis.effects && analysis.effects->len < 2) /* only the residual */
        g_clear_pointer(&analysis.effects, g_array_unref);
    return analysis;
}
