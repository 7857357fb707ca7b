#include "cli/output/compare/sweep.h"

#include "app/compare/comparison.h"
#include "app/compare/factors.h"
#include "app/compare/ranking.h"
#include "cli/model_options.h"
#include "cli/output/compare/interval_table.h"

#include <math.h>

static const char *get_factor_name(const GArray *parameters, size_t factor)
{
    if (factor == KW_NO_FACTOR)
        return nullptr;
    return factor < parameters->len ? g_array_index(parameters, kw_parameter, factor).name
                                    : "(benchmark)";
}

/* If no parameter varies, prints nothing and returns false. */
static bool print_factors(const kw_invocation *invocation, const GPtrArray *cases)
{
    const kw_factor_analysis analysis = kw_analyze_factors(cases);
    g_autoptr(GArray) effects = analysis.effects;
    if (!effects)
        return false;
    const GArray *parameters = ((const kw_case *)cases->pdata[0])->parameters;
    kw_interval_table table = {};
    for (guint i = 0; i < effects->len; i++) {
        const kw_anova_effect *effect = &g_array_index(effects, kw_anova_effect, i);
        const char *first = get_factor_name(parameters, effect->first_factor),
                   *second = get_factor_name(parameters, effect->second_factor);
        g_autofree char *name = g_strjoin(" x ", first ? first : "(residual)", second, nullptr);
        kw_add_value_cell(&table, "factor", KW_TEXT(g_intern_string(name)));
        kw_add_value_cell(&table, "share_percent", KW_REAL(100 * effect->fraction));
        kw_add_value_cell(&table, "sum_of_squares", KW_REAL(effect->squares));
        kw_add_value_cell(&table, "freedom", KW_INT(effect->degrees_of_freedom));
        kw_add_value_cell(&table, "f", KW_REAL(effect->f));
        kw_add_value_cell(&table, "p", KW_REAL(effect->p));
        kw_add_label_cell(&table, "response", analysis.has_energy ? "log energy" : "log time");
        kw_end_row(&table);
    }
    kw_print_caption(invocation, "Factors by their effect on %s (analysis of variance)%s",
                     analysis.has_energy ? "energy" : "time, as energy is not known",
                     analysis.has_mixed_scopes ? "; the energies differ in scope" : "");
    kw_print_interval_table(invocation, &table);
    return true;
}

/* Includes the variant only if it differs from that of `other`. */
static char *format_scenario(const kw_case *job_case, const kw_case *other)
{
    const kw_result *result = &job_case->representative;
    return result->variant && result->variant != other->representative.variant
               ? g_strdup_printf("%s, variant %s", result->parameters, result->variant)
               : g_strdup(result->parameters);
}

static const char *describe_significance(kw_interval_bounds bounds)
{
    if (isnan(bounds.low))
        return "; the noise is unknown without repeats";
    return bounds.low <= 1 && bounds.high >= 1 ? ", which is within the noise" : "";
}

static void print_ranking(const kw_invocation *invocation, const kw_ranking *ranking)
{
    const kw_pair *pair = &ranking->pair;
    g_autofree char *job = kw_format_benchmark(pair->baseline),
                    *best = format_scenario(pair->baseline, pair->candidate),
                    *second = format_scenario(pair->candidate, pair->baseline);
    kw_print_caption(
        invocation, "Best%s%s: %s, with %.4g %s%s; the next (%s) takes %.3g%% more%s%s",
        job ? " for " : "", job ? job : "", best, ranking->best_cost,
        ranking->has_energy ? "J" : "s, as energy is not known",
        ranking->omits_cases ? " (of those with a valid measurement)" : "", second,
        100 * (ranking->cost_ratio - 1), kw_has_mixed_scopes(pair) ? " in another scope" : "",
        describe_significance(ranking->bounds));
}

bool kw_print_sweep(const kw_invocation *invocation, const GPtrArray *cases, kw_compare_by by,
                    const kw_scenario_options *options, kw_error *err)
{
    if (by == KW_BY_FACTOR)
        return print_factors(invocation, cases) ||
               kw_fail(err, "no parameter varies between the sweep's valid runs, so there is "
                            "nothing to rank; give "
                            "a --param several values");
    g_autoptr(GArray) pairs = kw_pair_scenarios(cases, options, err);
    if (!pairs || !kw_print_pairs(invocation, pairs, by, err))
        return false;
    if (by != KW_BY_CASE || options->scaling)
        return true;
    if (invocation->format == KW_FORMAT_TABLE) {
        fputc('\n', invocation->out);
        if (print_factors(invocation, cases))
            fputc('\n', invocation->out);
    }
    g_autoptr(GArray) rankings = kw_rank_scenarios(pairs);
    for (guint i = 0; i < rankings->len; i++)
        print_ranking(invocation, &g_array_index(rankings, kw_ranking, i));
    return true;
}

bool kw_print_sweep_summary(const kw_invocation *invocation, int64_t sweep_id, kw_error *err)
{
    g_autofree char *operand = g_strdup_printf("sweep:%" G_GINT64_FORMAT, sweep_id);
    g_auto(kw_model_resolver) models = {};
    g_auto(kw_comparison) comparison = {};
    const kw_compare_options options = {
        .db_path = invocation->db_path, .models = &models, .host_power_w = NAN};
    return kw_parse_model_options(&models, err) &&
           kw_comparison_load(&comparison, &options, (char *[]){operand, nullptr}, err) &&
           kw_print_sweep(invocation, kw_get_side(&comparison, 0)->cases, KW_BY_CASE,
                          &(kw_scenario_options){}, err);
}
