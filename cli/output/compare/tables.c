#include "cli/output/compare/tables.h"

#include "cli/cost_options.h"
#include "cli/output/compare/interval_table.h"

#include <math.h>

/* Whole numbers become integers, which print without an exponent. */
static kw_value number_to_value(double number)
{
    return fabs(number) < 1e15 && number == floor(number) ? KW_INT(number) : KW_REAL(number);
}

static const char *get_scope_name(const kw_case *job_case)
{
    return job_case->representative.scope ? job_case->representative.scope : "unknown";
}

static const char *format_caveat(const kw_pair *pair)
{
    if (!pair->baseline)
        return "no baseline";
    if (kw_has_mixed_scopes(pair)) {
        g_autofree char *text = g_strdup_printf("%s against %s", get_scope_name(pair->candidate),
                                                get_scope_name(pair->baseline));
        return g_intern_string(text);
    }
    const kw_result *a = &pair->candidate->representative, *b = &pair->baseline->representative;
    if (a->is_shared || b->is_shared)
        return a->is_shared ? "shared GPU" : "baseline shared GPU";
    if (g_strcmp0(a->benchmark, b->benchmark) != 0)
        return "another job";
    if (pair->work_ratio != 1)
        return "per unit of work";
    return islessgreater(a->size, b->size) ? "another size" : nullptr;
}

static void add_ratio_cells(kw_interval_table *table, kw_ratios ratios)
{
    kw_add_interval_cell(table, "speedup", "", ratios.speedup);
    kw_add_interval_cell(table, "efficiency", "", ratios.efficiency);
    kw_add_interval_cell(table, "energy_ratio", "", ratios.energy);
    kw_add_interval_cell(table, "edp_ratio", "", ratios.edp);
}

static void add_pair_row(kw_interval_table *table, const kw_pair *pair, kw_format format)
{
    const kw_case *job_case = pair->candidate;
    const kw_result *result = &job_case->representative;
    const bool is_aligned = format == KW_FORMAT_TABLE,
               needs_name = !result->benchmark && job_case->side->selector != KW_SELECT_NAME &&
                            job_case->side->selector != KW_SELECT_SWEEP;
    if (result->range) {
        kw_add_label_cell(table, "range", result->range);
        kw_add_label_cell(table, "per", result->work_unit);
    }
    kw_add_label_cell(table, "side", job_case->side->operand);
    kw_add_value_cell(
        table, "name",
        KW_TEXT(needs_name || (!is_aligned && !result->benchmark) ? result->name : nullptr));
    kw_add_value_cell(table, "scenario",
                      KW_TEXT(needs_name && is_aligned ? nullptr : result->parameters));
    kw_add_label_cell(table, "benchmark", result->benchmark);
    kw_add_value_cell(table, "size", number_to_value(result->size));
    kw_add_label_cell(table, "variant", result->variant);
    kw_add_value_cell(table, "host_share", KW_REAL(result->host_share));
    kw_add_label_cell(table, "device", result->device);
    kw_add_value_cell(table, "repeats", KW_INT(job_case->results->len));
    kw_add_interval_cell(table, "time", "_s", job_case->time);
    kw_add_interval_cell(table, "energy", "_j", kw_add_model_error(job_case, job_case->energy));
    kw_cost_column costs[KW_MAX_COST_COLUMNS];
    for (size_t c = 0, count = kw_list_cost_columns(kw_get_cost_rates(), costs); c < count; c++)
        kw_add_value_cell(table, costs[c].name,
                          KW_REAL(job_case->energy.value * costs[c].per_joule));
    kw_add_label_cell(table, "energy_from", result->energy_from);
    kw_add_label_cell(table, "scope", result->scope);
    if (!is_aligned) {
        kw_add_value_cell(table, "level", number_to_value(result->level));
        kw_add_value_cell(table, "dwarf", KW_TEXT(result->dwarf));
        kw_add_value_cell(table, "workers", number_to_value(pair->worker_count));
        kw_add_interval_cell(table, "edp", "_js",
                             isnan(job_case->edp.error)
                                 ? job_case->edp
                                 : kw_add_model_error(job_case, job_case->edp));
        kw_add_interval_cell(table, "gflops", "", job_case->gflops);
    }
    kw_add_interval_cell(table, "throughput", "", job_case->throughput);
    kw_add_label_cell(table, "throughput_unit", result->throughput_unit);
    kw_add_interval_cell(table, "gflops_per_w", "",
                         kw_add_model_error(job_case, job_case->gflops_per_w));
    add_ratio_cells(table, kw_compute_ratios(pair));
    kw_add_label_cell(table, "caveat", format_caveat(pair));
    kw_end_row(table);
}

static void add_group_row(kw_interval_table *table, const kw_pair_group *group, kw_compare_by by)
{
    const char *caveat = nullptr;
    for (guint i = 0; i < group->pairs->len; i++)
        if (!caveat || kw_has_mixed_scopes(group->pairs->pdata[i]))
            caveat = format_caveat(group->pairs->pdata[i]);
    const kw_case *first = ((const kw_pair *)group->pairs->pdata[0])->candidate;
    const kw_result *result = &first->representative;
    kw_add_value_cell(table, by == KW_BY_LEVEL ? "level" : "dwarf",
                      by == KW_BY_LEVEL ? number_to_value(result->level) : KW_TEXT(result->dwarf));
    kw_add_label_cell(table, "side", first->side->operand);
    kw_add_value_cell(
        table, "scenario",
        KW_TEXT(first->side->selector == KW_SELECT_SWEEP ? result->parameters : nullptr));
    kw_add_label_cell(table, "device", result->device);
    kw_add_label_cell(table, "energy_from", result->energy_from);
    kw_add_label_cell(table, "scope", result->scope);
    kw_add_value_cell(table, "cases", KW_INT(group->pairs->len));
    kw_add_value_cell(table, "with_energy", KW_INT(group->energy_count));
    kw_add_interval_cell(table, "gflops_per_w", "", group->gflops_per_w);
    add_ratio_cells(table, group->ratios);
    kw_add_label_cell(table, "caveat", caveat);
    kw_end_row(table);
}

static void log_warnings(const GArray *pairs)
{
    const kw_pair *mixed = nullptr;
    size_t unpaired_count = 0;
    for (guint i = 0; i < pairs->len; i++) {
        const kw_pair *pair = &g_array_index(pairs, kw_pair, i);
        mixed = pair->baseline && kw_has_mixed_scopes(pair) ? pair : mixed;
        unpaired_count += !pair->baseline;
    }
    if (mixed)
        kw_log_message("scopes differ: energy of scope %s is compared with scope %s, which covers "
                       "other parts of the machine",
                       get_scope_name(mixed->candidate), get_scope_name(mixed->baseline));
    if (unpaired_count)
        kw_log_message("%zu cases have no ratios: the first side has no matching job",
                       unpaired_count);
}

bool kw_print_pairs(const kw_invocation *invocation, const GArray *pairs, kw_compare_by by,
                    kw_error *err)
{
    kw_interval_table table = {};
    if (by == KW_BY_CASE) {
        for (guint i = 0; i < pairs->len; i++)
            add_pair_row(&table, &g_array_index(pairs, kw_pair, i), invocation->format);
    } else {
        g_autoptr(GArray) groups = kw_group_pairs(pairs, by);
        for (guint g = 0; g < groups->len; g++)
            add_group_row(&table, &g_array_index(groups, kw_pair_group, g), by);
    }
    if (!table.column_count)
        return kw_fail(err,
                       "the sides have no benchmark with a level or a dwarf in common; compare "
                       "results of kernwatt bench, or omit --by");
    if (invocation->format == KW_FORMAT_TABLE)
        kw_print_caption(invocation, "%s to the baseline above (+-%%: 90%% interval)",
                         by == KW_BY_CASE ? "Means, and ratios" : "Geometric means of ratios");
    kw_print_cost_caption(invocation, "each row's scope of");
    kw_print_interval_table(invocation, &table);
    log_warnings(pairs);
    return true;
}
