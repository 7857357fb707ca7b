#include "models/power/reduction.h"

#include "common/base.h"
#include "models/numeric/confidence_interval.h"
#include "models/power/counter_moments.h"
#include "models/power/counter_traits.h"
#include "models/power/terms.h"

#include <glib.h>
#include <math.h>

/* The prior: each counter's RMS rate is the same fraction of its highest, and two counters have
 * these uncentred correlations. A file without moments is reduced by the prior alone. */
constexpr double SAME_UNIT_CORRELATION = 0.7;
constexpr double OTHER_UNIT_CORRELATION = 0.2;
/* The prior's weight. It keeps the moments of a few workloads from giving an exact fit. */
constexpr double PRIOR_WORKLOAD_COUNT = 1;
/* Widens the bound of the prior alone, which is too low for about a fifth of the calibration
 * workloads when a DRAM counter is missing. */
constexpr double PRIOR_ONLY_SCALE = 1.5;
/* A counter with only background events in training can be far above its trained rates. */
constexpr double MAX_RATE_FACTOR = 2;
constexpr int MAX_SWEEPS = 5000;
constexpr double STEP_TOLERANCE = 1e-7;

/* No other counter bounds the power of these units. The L1's requests are reported under "l2", but
 * do not measure the cache. */
static const struct {
    const char *unit, *display_name, *ignored_prefix;
} required_units[] = {{.unit = "dram", .display_name = "DRAM"},
                      {.unit = "l2", .display_name = "L2", .ignored_prefix = "l1tex__"},
                      {.unit = "tensor", .display_name = "tensor"}};

void kw_mark_present_counters(const kw_model *model, const double *counts, bool *is_present)
{
    for (size_t c = 0; c < model->counter_count; c++)
        is_present[c] |= !isnan(counts[c]);
}

int kw_mark_named_counter(const kw_model *model, const char *name, bool *is_present)
{
    const int index = kw_find_model_counter(model, name);
    if (index >= 0)
        is_present[index] = true;
    return index;
}

char *kw_list_missing_counters(const kw_model *model, const bool *is_present)
{
    GString *names = g_string_new("");
    for (size_t c = 0; c < model->counter_count; c++)
        if (!is_present[c])
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", model->counters[c]);
    return g_string_free(names, FALSE);
}

/* Returns the names of the required units that the model has and that have no counter present. */
static char *list_missing_units(const kw_model *model, const kw_counter_traits *traits,
                                const bool *is_present)
{
    GString *names = g_string_new("");
    for (size_t u = 0; u < KW_COUNT(required_units); u++) {
        const char *prefix = required_units[u].ignored_prefix;
        bool is_modelled = false, is_counted = false;
        for (size_t c = 0; c < model->counter_count; c++)
            if (g_strcmp0(traits[c].unit, required_units[u].unit) == 0 &&
                !(prefix && g_str_has_prefix(model->counters[c], prefix))) {
                is_modelled = true;
                is_counted |= is_present[c];
            }
        if (is_modelled && !is_counted)
            g_string_append_printf(names, "%s%s", names->len ? " or " : "",
                                   required_units[u].display_name);
    }
    return g_string_free(names, FALSE);
}

/* A missing counter needs a term of its own, for its range, and a counter to be estimated from. For
 * one of the core, that must be of the core too. */
static bool can_impute(const kw_model *model, const kw_counter_traits *traits,
                       const bool *is_present)
{
    for (size_t c = 0; c < model->counter_count; c++) {
        bool has_predictor = false;
        for (size_t i = 0; i < model->counter_count; i++)
            has_predictor |= is_present[i] && traits[i].max_rate > 0 &&
                             (traits[i].is_on_core || !traits[c].is_on_core);
        if (!is_present[c] && !(traits[c].unit && has_predictor))
            return false;
    }
    return true;
}

/* The mean square of the sum of the counts times `weights`. */
static double compute_mean_square(const kw_model *model, const kw_counter_moments *moments,
                                  const double *weights)
{
    double sum = 0;
    for (size_t i = 0; i < model->counter_count; i++)
        for (size_t j = 0; j < model->counter_count; j++)
            sum += weights[i] * moments->products[i][j] * weights[j];
    return sum;
}

/* Adds `addend` to `sum`, scaled so that the mean square of its dynamic energy is its
 * workload count. */
static void add_normalized_moments(const kw_model *model, const double *energies_j,
                                   const kw_counter_moments *addend, kw_counter_moments *sum)
{
    const double mean_square = compute_mean_square(model, addend, energies_j);
    if (!(mean_square > 0))
        return;
    for (size_t i = 0; i < model->counter_count; i++)
        for (size_t j = 0; j < model->counter_count; j++)
            sum->products[i][j] += addend->workload_count * addend->products[i][j] / mean_square;
    sum->workload_count += addend->workload_count;
}

/* Returns the sum of the prior and the stored moments. Free it with g_free. */
static kw_counter_moments *combine_moments(const json_t *document, const kw_model *model,
                                           const kw_counter_traits *traits,
                                           const double *energies_j)
{
    kw_counter_moments *sum = g_new0(kw_counter_moments, 1);
    g_autofree kw_counter_moments *addend = g_new0(kw_counter_moments, 1);
    addend->workload_count = PRIOR_WORKLOAD_COUNT;
    for (size_t i = 0; i < model->counter_count; i++)
        for (size_t j = 0; j < model->counter_count; j++) {
            const double correlation = g_strcmp0(traits[i].unit, traits[j].unit) == 0
                                           ? SAME_UNIT_CORRELATION
                                           : OTHER_UNIT_CORRELATION;
            addend->products[i][j] =
                traits[i].max_rate * traits[j].max_rate * (i == j ? 1 : correlation);
        }
    add_normalized_moments(model, energies_j, addend, sum);
    if (kw_read_counter_moments(document, model, addend))
        add_normalized_moments(model, energies_j, addend, sum);
    return sum;
}

/* Non-negative least squares by coordinate descent, since this layer has no GSL. */
static void fit_weights(const kw_model *model, const kw_counter_moments *moments,
                        const bool *is_predictor, kw_imputed_counter *imputed)
{
    const size_t target = imputed->counter_index;
    const double tolerance = STEP_TOLERANCE * sqrt(moments->products[target][target]);
    double max_step = INFINITY;
    for (int sweep = 0; sweep < MAX_SWEEPS && max_step > tolerance; sweep++) {
        max_step = 0;
        for (size_t i = 0; i < model->counter_count; i++) {
            const double *products = moments->products[i];
            if (!is_predictor[i] || !(products[i] > 0))
                continue;
            double residual = products[target];
            for (size_t j = 0; j < model->counter_count; j++)
                residual -= products[j] * imputed->weights[j];
            const double step = fmax(-imputed->weights[i], residual / products[i]);
            imputed->weights[i] += step;
            max_step = fmax(max_step, fabs(step) * sqrt(products[i]));
        }
    }
}

/* Returns the 90% bound of the imputation's error, as a fraction of the dynamic energy. */
static double fit_reduction(const json_t *document, const kw_model *model,
                            const kw_counter_traits *traits, const bool *is_present,
                            kw_reduction *reduction)
{
    double energies_j[KW_MAX_MODEL_COUNTERS], errors_j[KW_MAX_MODEL_COUNTERS] = {};
    bool is_predictor[KW_MAX_MODEL_COUNTERS];
    for (size_t c = 0; c < model->counter_count; c++) {
        energies_j[c] = traits[c].energy_j;
        is_predictor[c] = is_present[c] && traits[c].max_rate > 0;
        reduction->max_rates[c] = MAX_RATE_FACTOR * traits[c].max_rate;
    }
    g_autofree kw_counter_moments *moments = combine_moments(document, model, traits, energies_j);
    for (size_t c = 0; c < model->counter_count; c++) {
        if (is_present[c])
            continue;
        kw_imputed_counter *imputed = &reduction->imputed[reduction->imputed_count++];
        *imputed = (kw_imputed_counter){
            .counter_index = c,
            .parent_index = is_present[traits[c].parent_index] ? traits[c].parent_index : c};
        fit_weights(model, moments, is_predictor, imputed);
        errors_j[c] -= energies_j[c];
        for (size_t i = 0; i < model->counter_count; i++)
            errors_j[i] += energies_j[c] * imputed->weights[i];
    }
    return (moments->workload_count > PRIOR_WORKLOAD_COUNT ? 1 : PRIOR_ONLY_SCALE) *
           KW_NORMAL_QUANTILE *
           sqrt(compute_mean_square(model, moments, errors_j) / moments->workload_count);
}

static bool reduce_model(const json_t *document, kw_model *model, const bool *is_present,
                         bool requires_units, kw_reduction *reduction, kw_error *err)
{
    reduction->imputed_count = 0;
    model->reduction_half_width = 0;
    g_autofree char *missing_counters = kw_list_missing_counters(model, is_present);
    if (!*missing_counters)
        return true;
    kw_counter_traits traits[KW_MAX_MODEL_COUNTERS];
    kw_derive_counter_traits(model, traits);
    g_autofree char *missing_units =
        requires_units ? list_missing_units(model, traits, is_present) : g_strdup("");
    if (!*missing_units && can_impute(model, traits, is_present)) {
        model->reduction_half_width = fit_reduction(document, model, traits, is_present, reduction);
        if (isfinite(model->reduction_half_width))
            return true;
    }
    g_autofree char *cause =
        *missing_units ? g_strdup_printf("it has no counter of the %s unit", missing_units)
                       : g_strdup("they cannot be estimated from its others");
    return kw_fail(
        err,
        "the run lacks counters that the model needs, and %s; collect them (see kernwatt "
        "doctor), or train a model on this run's counters. They are: %s",
        cause, missing_counters);
}

bool kw_reduce_model(const json_t *document, kw_model *model, const bool *is_present,
                     kw_reduction *reduction, kw_error *err)
{
    return reduce_model(document, model, is_present, true, reduction, err);
}

bool kw_reduce_model_for_meter(const json_t *document, kw_model *model, const bool *is_present,
                               kw_reduction *reduction, kw_error *err)
{
    return reduce_model(document, model, is_present, false, reduction, err);
}

void kw_impute_counts(const kw_model *model, const kw_reduction *reduction, double time_s,
                      double *counts)
{
    for (size_t i = 0; i < reduction->imputed_count; i++) {
        const kw_imputed_counter *imputed = &reduction->imputed[i];
        double count = 0;
        /* Unlike fmin, MIN returns its second argument if that is NAN. */
        for (size_t c = 0; c < model->counter_count; c++)
            if (imputed->weights[c] > 0)
                count += imputed->weights[c] * MIN(reduction->max_rates[c] * time_s, counts[c]);
        if (imputed->parent_index != imputed->counter_index)
            count = MIN(counts[imputed->parent_index], count);
        counts[imputed->counter_index] = count;
    }
}
