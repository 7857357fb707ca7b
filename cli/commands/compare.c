/* kernwatt compare: compares runs, devices, variants, databases or the scenarios of a sweep. */
#include "app/compare/comparison.h"
#include "cli/cost_options.h"
#include "cli/host_power_option.h"
#include "cli/model_options.h"
#include "cli/output/compare/gate.h"
#include "cli/output/compare/kernels.h"
#include "cli/output/compare/sweep.h"
#include "cli/output/compare/targets.h"

#include <math.h>

static char *by_text, *scaling_text, *workers, *size_parameter, *limit_text, *range;
static const char **target_names;
static int top_count = 15;
static double dimensions = 1;

static struct poptOption options[] = {
    {"by", 0, POPT_ARG_STRING, &by_text, 0, "group the output rows by this key (default: case)",
     "case|level|dwarf|factor|kernel|range"},
    {"range", 0, POPT_ARG_STRING, &range, 0,
     "compare only this NVTX range, per unit of its work or else per instance", "PATH"},
    {"top", 0, POPT_ARG_INT, &top_count, 0,
     "the number of kernels in an aligned table (default: 15; 0 for all)", "N"},
    {"target-model", 0, POPT_ARG_ARGV, (void *)&target_names, 0,
     "predict one run on the GPU of this model, beside its own; may be repeated", "MODEL"},
    {"fail-above", 0, POPT_ARG_STRING, &limit_text, 0,
     "exit 3 if B's energy exceeds A's by more than this, and 4 if that is inconclusive",
     "PERCENT"},
    {"scaling", 0, POPT_ARG_STRING, &scaling_text, 0,
     "compare each case with the one that has the fewest workers", "strong|weak"},
    {"workers", 0, POPT_ARG_STRING, &workers, 0,
     "comma-separated: the sweep parameters that count workers, or a count for each side", "LIST"},
    {"size", 0, POPT_ARG_STRING, &size_parameter, 0,
     "the sweep parameter that holds the job size (default: size)", "NAME"},
    {"dimensions", 0, POPT_ARG_DOUBLE, &dimensions, 0,
     "for weak scaling: work is proportional to size to this power (default: 1)", "D"},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_host_power_options, 0, nullptr, nullptr},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_cost_options, 0, nullptr, nullptr},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_model_options, 0, nullptr, nullptr},
    POPT_TABLEEND};

typedef struct {
    kw_compare_by by;
    kw_scenario_options scenarios;
    double limit_percent;
    kw_selection selection;
} output_options;

/* Returns NAN unless `text` is a finite number with an optional percent sign. */
static double parse_percent(const char *text)
{
    char *end;
    const double percent = g_ascii_strtod(text, &end);
    return end > text && (!*end || strcmp(end, "%") == 0) && isfinite(percent) ? percent : NAN;
}

static bool check_target_options(guint side_count, const output_options *output, kw_error *err)
{
    double host_power_w;
    if (!kw_parse_host_power(&host_power_w, err) || !kw_check_cost_options(err))
        return false;
    if (side_count != 1)
        return kw_fail_usage(err, "--target-model needs one operand: a run's number or name");
    if (output->by != KW_BY_CASE && output->by != KW_BY_KERNEL)
        return kw_fail_usage(err, "--target-model needs --by case, kernel or range");
    return !(limit_text || scaling_text || workers || size_parameter || !isnan(host_power_w) ||
             kw_list_cost_columns(kw_get_cost_rates(), (kw_cost_column[KW_MAX_COST_COLUMNS]){})) ||
           kw_fail_usage(err, "--target-model cannot be combined with --fail-above, or with the "
                              "options for scaling, host power or cost");
}

static bool parse_output_options(guint side_count, output_options *output, kw_error *err)
{
    static const char *const by_choices[] = {[KW_BY_CASE] = "case",
                                             [KW_BY_LEVEL] = "level",
                                             [KW_BY_DWARF] = "dwarf",
                                             [KW_BY_FACTOR] = "factor",
                                             [KW_BY_KERNEL] = "kernel",
                                             [KW_BY_RANGE] = "range",
                                             nullptr};
    static const char *const scaling_choices[] = {[KW_NO_SCALING] = "none",
                                                  [KW_STRONG_SCALING] = "strong",
                                                  [KW_WEAK_SCALING] = "weak",
                                                  nullptr};
    size_t by = KW_BY_CASE, scaling = KW_NO_SCALING;
    if (!kw_parse_choice("--by", by_text, by_choices, &by, err) ||
        !kw_parse_choice("--scaling", scaling_text, scaling_choices, &scaling, err))
        return false;
    *output = (output_options){
        .by = by == KW_BY_RANGE ? KW_BY_CASE : (kw_compare_by)by,
        .selection = {range, by == KW_BY_RANGE ? KW_GROUP_BY_RANGE : KW_GROUP_BY_KERNEL},
        .scenarios = {.scaling = (kw_scaling)scaling,
                      .worker_parameters = workers,
                      .size_parameter = size_parameter,
                      .dimensions = dimensions},
        .limit_percent = limit_text ? parse_percent(limit_text) : 0};
    if (!(output->limit_percent >= 0))
        return kw_fail_usage(err, "invalid --fail-above %s: expected a percentage of 0 or more",
                             limit_text);
    if (!(dimensions > 0))
        return kw_fail_usage(err, "invalid --dimensions %g: expected above 0", dimensions);
    if (top_count < 0)
        return kw_fail_usage(err, "invalid --top %d: expected 0 or more", top_count);
    if (target_names)
        return check_target_options(side_count, output, err);
    if (side_count != 2 && (limit_text || by == KW_BY_KERNEL))
        return kw_fail_usage(err, "--fail-above and --by kernel need two operands: BEFORE AFTER");
    if (side_count > 1 && (by == KW_BY_FACTOR || size_parameter))
        return kw_fail_usage(err, "--by factor and --size need one sweep, such as sweep:1");
    if (side_count < 2 && by == KW_BY_RANGE)
        return kw_fail_usage(
            err,
            "--by range needs two or more operands; for a sweep, select one range with --range");
    if (scaling == KW_WEAK_SCALING && !kw_is_default_selection(output->selection))
        return kw_fail_usage(err, "--scaling weak cannot be combined with ranges, which are "
                                  "already compared per unit; use --scaling strong");
    if (output->by != KW_BY_CASE &&
        kw_list_cost_columns(kw_get_cost_rates(), (kw_cost_column[KW_MAX_COST_COLUMNS]){}))
        return kw_fail_usage(err,
                             "--carbon-intensity, --price and --pue need --by case or --by range");
    return kw_check_cost_options(err);
}

/* Sets counts[s] for each side, to NAN if --workers is absent. */
static bool parse_worker_counts(double *counts, guint side_count, kw_scaling scaling, kw_error *err)
{
    g_auto(GStrv) texts = g_strsplit(workers ? workers : "", ",", -1);
    bool ok = workers ? g_strv_length(texts) == side_count : scaling == KW_NO_SCALING;
    for (guint s = 0; ok && s < side_count; s++) {
        guint64 count = 0;
        ok = !workers || g_ascii_string_to_unsigned(texts[s], 10, 1, G_MAXUINT32, &count, nullptr);
        counts[s] = workers ? (double)count : NAN;
    }
    return ok || kw_fail_usage(err, "--workers needs a count for each of the %u sides, such as 1,2",
                               side_count);
}

static bool print_kernel_changes(const kw_invocation *invocation, kw_comparison *comparison,
                                 const GArray *pairs, kw_error *err)
{
    const kw_pair *pair = &g_array_index(pairs, kw_pair, pairs->len - 1);
    if (pairs->len == 2 && !pair->candidate->representative.benchmark) {
        const kw_kernel_changes changes = kw_compare_kernels(comparison, pair);
        g_autoptr(GPtrArray) kernels = changes.kernels;
        if (kernels->len) {
            kw_print_kernel_table(invocation, &changes, (guint)top_count);
            return true;
        }
        if (range)
            return kw_fail(err,
                           "a side has no kernels in the range %s: an earlier kernwatt stored it, "
                           "or no instance was measured; record it again",
                           range);
    }
    return kw_fail(err, "--by kernel needs one program on each side, recorded on a GPU; pass two "
                        "run numbers or names");
}

static bool compare_sides(kw_invocation *invocation, kw_comparison *comparison,
                          const output_options *output, kw_error *err)
{
    const kw_scaling scaling = output->scenarios.scaling;
    g_autofree double *worker_counts = g_new(double, comparison->sides->len);
    if (!parse_worker_counts(worker_counts, comparison->sides->len, scaling, err))
        return false;
    g_autoptr(GArray) pairs = kw_pair_sides(comparison, worker_counts, scaling);
    if (!(output->by == KW_BY_KERNEL ? print_kernel_changes(invocation, comparison, pairs, err)
                                     : kw_print_pairs(invocation, pairs, output->by, err)))
        return false;
    if (!limit_text)
        return true;
    g_auto(kw_gate_result) result = {};
    if (!kw_evaluate_gate(comparison, pairs, output->limit_percent, &result, err))
        return false;
    invocation->exit_status =
        kw_print_gate_result(invocation, comparison, &result, output->limit_percent);
    return true;
}

static bool compare_targets(const kw_invocation *invocation, kw_model_resolver *models,
                            const output_options *output, kw_error *err)
{
    g_autoptr(kw_db) db = kw_db_open(invocation->db_path, KW_DB_READ, err);
    models->db = db;
    models->reuses_latest_model = true;
    const kw_target_options request = {.run_name = *invocation->operands,
                                       .target_names = target_names,
                                       .selection = output->selection};
    g_autoptr(GArray) sets = db ? kw_predict_targets(models, &request, err) : nullptr;
    if (sets)
        kw_print_targets(invocation, sets,
                         output->selection.grouping == KW_GROUP_BY_RANGE ? "range"
                         : output->by == KW_BY_KERNEL                    ? "kernel"
                                                                         : nullptr,
                         (guint)top_count);
    return sets != nullptr;
}

static bool run_compare(kw_invocation *invocation, kw_error *err)
{
    output_options output;
    g_auto(kw_model_resolver) models = {};
    g_auto(kw_comparison) comparison = {};
    kw_compare_options load_options = {.db_path = invocation->db_path, .models = &models};
    if (!parse_output_options(g_strv_length((GStrv)invocation->operands), &output, err) ||
        !kw_parse_host_power(&load_options.host_power_w, err) ||
        !kw_parse_model_options(&models, err))
        return false;
    if (target_names)
        return compare_targets(invocation, &models, &output, err);
    load_options.selection = output.selection;
    if (!kw_comparison_load(&comparison, &load_options, invocation->operands, err)) {
        if (!limit_text || !kw_has_only_failed_side(&comparison))
            return false;
        invocation->exit_status = KW_EXIT_INCONCLUSIVE;
        return kw_wrap_error(err, "inconclusive: %s", err->message);
    }
    if (comparison.sides->len > 1)
        return compare_sides(invocation, &comparison, &output, err);
    const kw_side *side = kw_get_side(&comparison, 0);
    if (side->selector != KW_SELECT_SWEEP)
        return kw_fail_usage(err, "compare needs two or more sides, or one sweep, such as sweep:1");
    return kw_print_sweep(invocation, side->cases, output.by, &output.scenarios, err);
}

const kw_command kw_compare_command = {
    .name = "compare",
    .summary = "Compares runs, devices, variants, databases or the scenarios of a sweep.",
    .usage = "[OPTION...] A B... | SWEEP",
    .example = "kernwatt compare --fail-above 5 before after",
    .operand_mode = KW_REQUIRED_OPERANDS,
    .options = options,
    .run = run_compare};
