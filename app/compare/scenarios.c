#include "app/compare/scenarios.h"

#include "app/compare/multimap.h"

#include <math.h>

constexpr double WEAK_SCALING_TOLERANCE = 0.05; /* of the work per worker; sizes are rounded */

/* In each mask, bit i selects the sweep's parameter i. */
typedef struct {
    const kw_scenario_options *options;
    guint worker_mask, size_mask;
} pairing_context;

static const kw_parameter *get_parameter(const kw_case *job_case, guint index)
{
    return &g_array_index(job_case->parameters, kw_parameter, index);
}

static guint names_to_mask(const kw_case *job_case, const char *const *names)
{
    guint mask = 0;
    for (guint p = 0; p < job_case->parameters->len; p++)
        mask |= (guint)g_strv_contains(names, get_parameter(job_case, p)->name) << p;
    return mask;
}

/* Returns NAN if `mask` is 0 or the product is not positive. */
static double multiply_parameters(const kw_case *job_case, guint mask)
{
    double product = mask ? 1 : NAN;
    for (guint p = 0; p < job_case->parameters->len; p++)
        product *= mask >> p & 1 ? get_parameter(job_case, p)->number : 1;
    return product > 0 ? product : NAN;
}

static bool find_parameter_masks(const kw_case *job_case, pairing_context *context, kw_error *err)
{
    static const char *const default_names[] = {"threads", "processes", "nodes",           "ranks",
                                                "np",      "workers",   "OMP_NUM_THREADS", nullptr};
    const char *workers = context->options->worker_parameters,
               *size = context->options->size_parameter;
    g_auto(GStrv) names = workers ? g_strsplit(workers, ",", -1) : nullptr;
    context->worker_mask =
        names_to_mask(job_case, names ? (const char *const *)names : default_names);
    context->size_mask = names_to_mask(job_case, (const char *[]){size ? size : "size", nullptr});
    const guint match_count = (guint)__builtin_popcount(context->worker_mask);
    if ((names && match_count != g_strv_length(names)) || (size && !context->size_mask))
        return kw_fail(err, "--workers and --size must name parameters of the sweep, which has: %s",
                       job_case->representative.parameters);
    if (!names && match_count > 1)
        context->worker_mask = 0; /* ambiguous: `processes` can be per node or in total */
    return context->worker_mask || !context->options->scaling ||
           kw_fail(err, "--scaling needs a worker count; name its parameter with --workers");
}

static double get_job_size(const kw_case *job_case, const pairing_context *context)
{
    const double size = job_case->representative.size;
    return isnan(size) ? multiply_parameters(job_case, context->size_mask) : size;
}

/* Cases with equal keys have the same baselines. */
static char *build_group_key(const kw_case *job_case, const pairing_context *context)
{
    const kw_scaling scaling = context->options->scaling;
    const guint masks[] = {[KW_NO_SCALING] = context->size_mask,
                           [KW_STRONG_SCALING] = ~context->worker_mask,
                           [KW_WEAK_SCALING] = ~(context->worker_mask | context->size_mask)};
    GString *key = g_string_new(job_case->representative.benchmark);
    g_string_append_printf(key, "\n%.17g",
                           scaling == KW_WEAK_SCALING ? 0 : job_case->representative.size);
    for (guint p = 0; p < job_case->parameters->len; p++)
        g_string_append_printf(key, "\n%s",
                               masks[scaling] >> p & 1 ? get_parameter(job_case, p)->value : "");
    return g_string_free(key, FALSE);
}

/* Returns NAN if the pair's work is not proportional to its worker count. */
static double compute_weak_work_ratio(const kw_pair *pair, const pairing_context *context)
{
    const double worker_ratio = pair->worker_count / pair->baseline_worker_count,
                 size_ratio =
                     get_job_size(pair->candidate, context) / get_job_size(pair->baseline, context),
                 dimensions = context->options->dimensions > 0 ? context->options->dimensions : 1;
    const double work_ratio =
        kw_compute_work_ratio(pair->candidate, pair->baseline,
                              isnan(size_ratio) ? worker_ratio : pow(size_ratio, dimensions));
    return fabs(work_ratio / worker_ratio - 1) <= WEAK_SCALING_TOLERANCE ? work_ratio : NAN;
}

/* Variants may differ only if `baselines` lacks the candidate's variant. HPL needs that, since its
 * variant names the process grid. */
static bool is_variant_compatible(const kw_pair *pair, const GPtrArray *baselines)
{
    const char *variant = pair->candidate->representative.variant;
    for (guint b = 0; variant != pair->baseline->representative.variant && b < baselines->len; b++)
        if (((const kw_case *)baselines->pdata[b])->representative.variant == variant)
            return false;
    return true;
}

/* With scaling, the baselines are the cases with the fewest workers; otherwise the first case. */
static void pair_group(GArray *pairs, const GPtrArray *cases, const pairing_context *context)
{
    const kw_scaling scaling = context->options->scaling;
    const guint mask = context->worker_mask;
    double min_worker_count = NAN;
    for (guint c = 0; c < cases->len; c++)
        min_worker_count = fmin(min_worker_count, multiply_parameters(cases->pdata[c], mask));
    g_autoptr(GPtrArray) baselines = g_ptr_array_new();
    for (guint c = 0; c < cases->len; c++)
        if (scaling ? multiply_parameters(cases->pdata[c], mask) == min_worker_count : c == 0)
            g_ptr_array_add(baselines, cases->pdata[c]);
    for (guint b = 0; b < baselines->len; b++) {
        kw_pair pair = {.baseline = baselines->pdata[b],
                        .baseline_worker_count = multiply_parameters(baselines->pdata[b], mask),
                        .job_index = pairs->len};
        for (guint c = 0; c < cases->len; c++) {
            pair.candidate = cases->pdata[c];
            pair.worker_count = multiply_parameters(pair.candidate, mask);
            if (scaling && pair.candidate != pair.baseline &&
                !(pair.worker_count > min_worker_count && is_variant_compatible(&pair, baselines)))
                continue;
            pair.work_ratio = scaling == KW_WEAK_SCALING
                                  ? compute_weak_work_ratio(&pair, context)
                                  : kw_compute_work_ratio(pair.candidate, pair.baseline, 1);
            if (!isnan(pair.work_ratio))
                g_array_append_val(pairs, pair);
        }
        if (scaling && pairs->len == pair.job_index + 1)
            g_array_set_size(pairs, pair.job_index); /* a baseline alone shows no scaling */
    }
}

GArray *kw_pair_scenarios(const GPtrArray *cases, const kw_scenario_options *options, kw_error *err)
{
    pairing_context context = {.options = options};
    if (!find_parameter_masks(cases->pdata[0], &context, err))
        return nullptr;
    g_auto(kw_multimap) groups = kw_multimap_create();
    for (guint c = 0; c < cases->len; c++) {
        g_autofree char *key = build_group_key(cases->pdata[c], &context);
        kw_multimap_add(&groups, key, cases->pdata[c]);
    }
    g_autoptr(GArray) pairs = g_array_new(FALSE, FALSE, sizeof(kw_pair));
    for (guint g = 0; g < groups.lists->len; g++)
        pair_group(pairs, groups.lists->pdata[g], &context);
    if (pairs->len)
        return g_steal_pointer(&pairs);
    kw_error_set(err, options->scaling == KW_WEAK_SCALING
                          ? "no size of the sweep is proportional to its worker count; sweep such "
                            "sizes, or pass --dimensions D if work grows as size to the power D"
                          : "the sweep has fewer than two worker counts; check --workers");
    return nullptr;
}
