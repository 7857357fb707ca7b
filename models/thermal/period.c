#include "models/thermal/period.h"

#include "common/counter_source.h"

#include <math.h>
#include <string.h>

static const char *const remote_units[] = {[KW_L2_UNIT] = "l2", [KW_DRAM_UNIT] = "dram"};

/* Without a CUDA context the core clock is below this fraction of the maximum, and PM sampling
 * then adds no measurable power. */
constexpr double MIN_COUNTING_CLOCK_FRACTION = 0.6;

void kw_period_sum_add(kw_period_sum *sum, const kw_model *model, const kw_model_input *input,
                       const kw_estimate *estimate, double fraction)
{
    kw_estimate_add_scaled(input->is_capped && !input->is_idle ? &sum->capped : &sum->free,
                           estimate, fraction);
    if (input->is_capped)
        kw_limited_sums_add(&sum->limited, input, estimate, fraction);
    if (!(input->core_mhz < MIN_COUNTING_CLOCK_FRACTION * model->core_mhz[1]) || input->is_capped)
        sum->counting_s += fraction * estimate->time_s;
}

static double sum_dynamic_energy_j(const kw_model *model, const kw_period_sum *sum)
{
    return kw_get_dynamic_energy_j(model, &sum->free) +
           kw_get_dynamic_energy_j(model, &sum->capped);
}

void kw_period_sum_rescale(kw_period_sum *sum, const kw_model *model, const kw_estimate *actual,
                           const kw_estimate *expected)
{
    const double before_j = sum_dynamic_energy_j(model, sum);
    for (size_t t = 0; t < model->term_count; t++) {
        const double excess = actual->term_j[t] / expected->term_j[t] - 1;
        if (!isfinite(excess) || model->terms[t].basis != KW_BASIS_COUNTERS)
            continue;
        sum->free.energy_j += excess * sum->free.term_j[t];
        sum->free.term_j[t] *= 1 + excess;
        sum->limited.work_j += excess * sum->capped.term_j[t];
        sum->capped.energy_j += excess * sum->capped.term_j[t];
        sum->capped.term_j[t] *= 1 + excess;
    }
    sum->count_excess = before_j > 0 ? sum_dynamic_energy_j(model, sum) / before_j - 1 : 0;
}

kw_counted_period kw_summarize_period(const kw_model *model, const kw_period_sum *sum,
                                      double limit_w)
{
    limit_w *= model->limit_fraction;
    const double factor = kw_compute_limit_factor(model, sum->limited, limit_w, true),
                 capped_j = isnan(factor) ? 0 : kw_get_data_dependent_energy_j(model, &sum->capped);
    const bool is_limited = capped_j > 0;
    kw_estimate total = sum->free;
    kw_estimate_add_scaled(&total, &sum->capped, is_limited ? factor : 1);
    total.time_s = sum->free.time_s + sum->capped.time_s;
    const kw_estimate *estimate = &total, *free_work = is_limited ? &sum->free : &total;
    const double time_s = total.time_s,
                 counting_s = sum->counting_s - is_limited * sum->capped.time_s;
    kw_counted_period period = {
        .time_s = time_s,
        .limit_w = limit_w,
        .power_w = estimate->energy_j / time_s,
        .half_width_w = kw_compute_half_width_w(model, estimate, 0),
        .dynamic_w = kw_get_dynamic_energy_j(model, estimate) / time_s,
        .free_dynamic_w = kw_get_dynamic_energy_j(model, free_work) / time_s,
        .data_dependent_w = kw_get_data_dependent_energy_j(model, free_work) / time_s,
        .capped_data_dependent_w = capped_j / time_s,
        .capped_change = is_limited ? (factor - 1) * sum->capped.energy_j / capped_j : 0,
        .max_wake_w = kw_get_wake_w(model),
        .count_excess = sum->count_excess,
        .is_coarse = kw_is_coarse(model->counter_source),
        .counting_fraction = kw_draws_power(model->counter_source) * counting_s / time_s};
    kw_compute_remote_unit_w(model, estimate, period.remote_unit_w);
    for (size_t t = 0; t < model->term_count; t++)
        if (model->terms[t].basis == KW_BASIS_COUNTERS)
            period.term_w[t] = estimate->term_j[t] / time_s;
    return period;
}

void kw_compute_remote_unit_w(const kw_model *model, const kw_estimate *estimate,
                              double power_w[KW_REMOTE_UNIT_COUNT])
{
    for (int u = 0; u < KW_REMOTE_UNIT_COUNT; u++)
        power_w[u] = kw_get_unit_energy_j(model, estimate, remote_units[u]) / estimate->time_s;
    if (kw_is_coarse(model->counter_source))
        power_w[KW_L2_UNIT] = power_w[KW_DRAM_UNIT];
}

bool kw_has_remote_units(const kw_model *model, bool has_memory_sensor)
{
    const char *unit = remote_units[has_memory_sensor ? KW_L2_UNIT : KW_DRAM_UNIT];
    for (size_t t = 0; t < model->term_count; t++)
        if (strcmp(model->terms[t].unit, unit) == 0)
            return true;
    return false;
}
