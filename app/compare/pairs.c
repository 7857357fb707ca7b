#include "app/compare/pairs.h"

#include "app/compare/multimap.h"

#include <math.h>

constexpr double WORK_TOLERANCE = 1e-4; /* relative; benchmarks print rounded values */

/* A single prediction has no error between repeats, but still gets the model's interval. */
static kw_quantity impute_repeat_error(const kw_case *job_case, kw_quantity metric)
{
    if (job_case->prediction.half_width_j > 0 && isnan(metric.error))
        metric.error = 0;
    return metric;
}

kw_quantity kw_add_model_error(const kw_case *job_case, kw_quantity metric)
{
    return kw_add_relative_error(impute_repeat_error(job_case, metric),
                                 job_case->prediction.half_width_j / KW_NORMAL_QUANTILE /
                                     job_case->energy.value);
}

static kw_quantity scale_quantity(kw_quantity quantity, double factor)
{
    quantity.value *= factor;
    return quantity;
}

static bool have_same_rate_unit(const kw_case *a, const kw_case *b)
{
    return kw_has_rate(&a->representative) &&
           a->representative.throughput_unit == b->representative.throughput_unit;
}

double kw_compute_work_ratio(const kw_case *candidate, const kw_case *baseline, double fallback)
{
    const kw_result *a = &candidate->representative, *b = &baseline->representative;
    const double ratio = kw_compute_result_work(a) / kw_compute_result_work(b);
    if (isnan(ratio) || !have_same_rate_unit(candidate, baseline) || a->benchmark != b->benchmark)
        return fallback;
    return fabs(ratio - 1) < WORK_TOLERANCE ? 1 : ratio;
}

kw_ratios kw_compute_ratios(const kw_pair *pair)
{
    static const kw_quantity unknown = {.value = NAN, .error = NAN, .degrees_of_freedom = INFINITY};
    const kw_case *a = pair->candidate, *b = pair->baseline;
    if (!b)
        return (kw_ratios){
            .speedup = unknown, .efficiency = unknown, .energy = unknown, .edp = unknown};
    kw_ratios ratios = {
        .speedup = scale_quantity(kw_divide_quantities(b->time, a->time), pair->work_ratio)};
    if (isnan(ratios.speedup.value) && have_same_rate_unit(a, b))
        ratios.speedup = kw_divide_quantities(a->throughput, b->throughput);
    ratios.efficiency =
        scale_quantity(ratios.speedup, pair->baseline_worker_count / pair->worker_count);
    const double model_error =
        kw_compute_difference_half_width_j(&a->prediction, &b->prediction,
                                           a->energy.value / b->energy.value) /
        KW_NORMAL_QUANTILE / a->energy.value;
    const kw_quantity energy =
        kw_divide_quantities(impute_repeat_error(a, a->energy), impute_repeat_error(b, b->energy));
    ratios.energy =
        scale_quantity(kw_add_relative_error(energy, model_error), 1 / pair->work_ratio);
    ratios.edp =
        scale_quantity(kw_add_relative_error(kw_divide_quantities(a->edp, b->edp), model_error),
                       1 / (pair->work_ratio * pair->work_ratio));
    if (a == b)
        ratios.speedup.error = ratios.efficiency.error = ratios.energy.error = ratios.edp.error =
            NAN;
    return ratios;
}

bool kw_has_mixed_scopes(const kw_pair *pair)
{
    if (!pair->baseline)
        return false;
    const kw_result *a = &pair->candidate->representative, *b = &pair->baseline->representative;
    return a->energy_from && b->energy_from && g_strcmp0(a->scope, b->scope) != 0;
}

char *kw_format_benchmark(const kw_case *job_case)
{
    const kw_result *result = &job_case->representative;
    return result->benchmark && !isnan(result->size)
               ? g_strdup_printf("%s of size %.15g", result->benchmark, result->size)
               : g_strdup(result->benchmark);
}

static const char *get_job_name(const kw_case *job_case)
{
    const kw_result *result = &job_case->representative;
    if (result->benchmark || result->range)
        return result->benchmark ? result->benchmark : result->range;
    return job_case->side->selector == KW_SELECT_SWEEP ? result->parameters : result->name;
}

static bool has_one_program(const kw_side *side)
{
    const kw_case *first = side->cases->pdata[0];
    for (guint c = 1; c < side->cases->len; c++)
        if (((const kw_case *)side->cases->pdata[c])->representative.name !=
            first->representative.name)
            return false;
    return true;
}

/* Weights in descending order: size, parameters, variant, device.
 * Returns -1 if the cases are not comparable. Strings are interned, so addresses are compared. */
static int score_similarity(const kw_case *candidate, const kw_case *baseline)
{
    const kw_result *a = &candidate->representative, *b = &baseline->representative;
    const bool is_same_size = !islessgreater(a->size, b->size),
               is_same_variant =
                   a->variant == b->variant && !islessgreater(a->host_share, b->host_share);
    if (!is_same_size && isnan(kw_compute_work_ratio(candidate, baseline, NAN)))
        return -1;
    /* Unrelated programs can have a range of the same path. */
    if (a->range && a->name != b->name &&
        !(has_one_program(candidate->side) && has_one_program(baseline->side)))
        return -1;
    int score = is_same_size ? 1000 : 0;
    for (guint i = 0; i < candidate->parameters->len; i++) {
        for (guint j = 0; j < baseline->parameters->len; j++) {
            const kw_parameter *x = &g_array_index(candidate->parameters, kw_parameter, i),
                               *y = &g_array_index(baseline->parameters, kw_parameter, j);
            score += x->name == y->name && x->value == y->value ? 4 : 0;
        }
    }
    return score + 2 * is_same_variant + (a->device == b->device);
}

/* Returns the element of `indices` (may be NULL) whose baseline is most similar to `candidate`, or
 * baselines->len if none is comparable. */
static guint find_baseline_index(const kw_case *candidate, const GPtrArray *baselines,
                                 const GPtrArray *indices)
{
    guint best_index = baselines->len;
    int best_score = -1;
    for (guint i = 0; indices && i < indices->len; i++) {
        const guint index = GPOINTER_TO_UINT(indices->pdata[i]);
        const int score = score_similarity(candidate, baselines->pdata[index]);
        best_index = score > best_score ? index : best_index;
        best_score = MAX(best_score, score);
    }
    return best_index;
}

static int compare_job_indices(const void *a, const void *b)
{
    const guint x = ((const kw_pair *)a)->job_index, y = ((const kw_pair *)b)->job_index;
    return (x > y) - (x < y);
}

GArray *kw_pair_sides(const kw_comparison *comparison, const double *worker_counts,
                      kw_scaling scaling)
{
    const GPtrArray *baselines = kw_get_side(comparison, 0)->cases;
    GArray *pairs = g_array_new(FALSE, FALSE, sizeof(kw_pair));
    g_auto(kw_multimap) jobs = kw_multimap_create();
    for (guint c = 0; c < baselines->len; c++)
        kw_multimap_add(&jobs, get_job_name(baselines->pdata[c]), GUINT_TO_POINTER(c));
    for (guint s = 0; s < comparison->sides->len; s++) {
        const GPtrArray *cases = kw_get_side(comparison, s)->cases;
        const double work_ratio =
            scaling == KW_WEAK_SCALING ? worker_counts[s] / worker_counts[0] : 1;
        for (guint c = 0; c < cases->len; c++) {
            kw_pair pair = {.candidate = cases->pdata[c],
                            .work_ratio = NAN,
                            .worker_count = worker_counts[s],
                            .baseline_worker_count = worker_counts[0],
                            .job_index = c};
            /* Two sides with one case each are paired even if the job names differ. */
            if (s > 0 && (baselines->len > 1 || cases->len > 1))
                pair.job_index = find_baseline_index(
                    pair.candidate, baselines,
                    g_hash_table_lookup(jobs.by_key, get_job_name(pair.candidate)));
            if (pair.job_index < baselines->len) {
                pair.baseline = baselines->pdata[pair.job_index];
                pair.work_ratio = kw_compute_work_ratio(pair.candidate, pair.baseline, work_ratio);
            }
            g_array_append_val(pairs, pair);
        }
    }
    g_array_sort(pairs, compare_job_indices);
    return pairs;
}
