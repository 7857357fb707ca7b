#include "models/power/rates.h"

static double sum_counts(const kw_counter_sum *sum, const double *counts)
{
    double total = 0;
    for (size_t i = 0; i < sum->addend_count; i++)
        total += sum->addends[i].weight * counts[sum->addends[i].counter_index];
    return total < 0 ? 0 : total; /* a missing count stays NAN */
}

/* Trained models have only these three exponents, and pow is several times slower than sqrt. */
static double raise_to_power(double value, double exponent)
{
    if (exponent == 1)
        return value;
    if (exponent == 0.5)
        return sqrt(value);
    return exponent == 0.75 ? sqrt(value * sqrt(value)) : pow(value, exponent);
}

void kw_compute_term_events(const kw_model *model, const double *counts, double *events)
{
    for (size_t t = 0; t < model->term_count; t++) {
        const kw_term *term = &model->terms[t];
        events[t] = sum_counts(&term->events, counts);
        if (!term->denominator.addend_count)
            continue;
        const double numerator = sum_counts(&term->numerator, counts),
                     denominator = sum_counts(&term->denominator, counts);
        events[t] *= raise_to_power(
            numerator >= term->max_ratio * denominator ? term->max_ratio : numerator / denominator,
            term->exponent);
    }
}

void kw_compute_term_rates(const kw_model *model, const kw_model_input *input, double *rates)
{
    if (!input->events)
        kw_compute_term_events(model, input->counts, rates);
    const double *events = input->events ? input->events : rates, per_s = 1 / input->time_s;
    const double static_rates[] = {
        [KW_BASIS_CONSTANT] = 1,
        [KW_BASIS_CORE_CLOCK] = 1e6 * kw_resolve_clock_mhz(input->core_mhz, model->core_mhz),
        [KW_BASIS_MEM_CLOCK] = 1e6 * kw_resolve_clock_mhz(input->mem_mhz, model->mem_mhz)};
    for (size_t t = 0; t < model->term_count; t++) {
        const kw_term *term = &model->terms[t];
        rates[t] = term->basis == KW_BASIS_COUNTERS ? events[t] * per_s : static_rates[term->basis];
        if (term->basis == KW_BASIS_COUNTERS && !term->is_throughput &&
            input->extra_cycle_fraction != 0)
            rates[t] *= raise_to_power(1 + input->extra_cycle_fraction, 1 - term->exponent);
    }
}

typedef struct {
    double core, mem;
} clock_factors;

/* The ratios of the model's maximum clocks to the input's clocks. */
static clock_factors compute_clock_headroom(const kw_model *model, const kw_model_input *input)
{
    const double core = input->core_mhz / model->core_mhz[1],
                 mem = input->mem_mhz / model->mem_mhz[1];
    return (clock_factors){core > 0 ? 1 / core : 1, mem > 0 ? 1 / mem : 1};
}

void kw_scale_rates_to_max_clocks(const kw_model *model, const kw_model_input *input,
                                  const double *rates, double *scaled_rates)
{
    const clock_factors headroom = compute_clock_headroom(model, input);
    for (size_t t = 0; t < model->term_count; t++) {
        const kw_term *term = &model->terms[t];
        scaled_rates[t] = rates[t] * (term->basis != KW_BASIS_COUNTERS ? 1
                                      : term->follows_voltage          ? headroom.core
                                                                       : headroom.mem);
    }
}

void kw_weight_rates(const kw_model *model, const kw_model_input *input, double *rates)
{
    const double core_headroom = compute_clock_headroom(model, input).core,
                 duty_cycle = input->is_call ? input->time_s / (input->time_s + model->gap_s) : 1;
    const bool static_follows_clock =
        model->clock_fraction > 0 && input->core_mhz > 0 && model->core_mhz[1] > 0;
    for (size_t t = 0; t < model->term_count; t++) {
        const kw_term *term = &model->terms[t];
        if (term->basis == KW_BASIS_CONSTANT && static_follows_clock)
            rates[t] = 1 + model->clock_fraction *
                               (kw_compute_voltage_factor(model, input) / core_headroom - 1);
        if (term->basis != KW_BASIS_COUNTERS)
            continue;
        if (model->load_exponent != 1 && term->follows_voltage && term->max_rate > 0) {
            const double max_rate = term->max_rate / core_headroom;
            rates[t] = max_rate * raise_to_power(rates[t] / max_rate, model->load_exponent);
        }
        rates[t] *= duty_cycle;
    }
}

size_t kw_find_voltage_step(const kw_model *model, const kw_model_input *input,
                            double *step_fraction)
{
    double fraction = input->core_mhz / model->core_mhz[1];
    if (model->locked_clock_ratio > 1 && fraction < 1 && !input->is_capped && !input->is_throttled)
        fraction = fmin(1, fraction * model->locked_clock_ratio);
    const double steps = (fraction > 0 ? fraction : 1) * KW_VOLTAGE_STEPS;
    const size_t step = steps < KW_VOLTAGE_STEPS ? (size_t)steps : KW_VOLTAGE_STEPS - 1;
    *step_fraction = steps - (double)step;
    return step;
}

double kw_compute_voltage_factor(const kw_model *model, const kw_model_input *input)
{
    double step_fraction;
    const double *step_ends =
        &model->voltage_squared[kw_find_voltage_step(model, input, &step_fraction)];
    return step_ends[0] + step_fraction * (step_ends[1] - step_ends[0]);
}

double kw_compute_heavy_load_excess(const kw_model *model, double voltage, double power_w)
{
    const double *range_w = model->heavy_load.power_w;
    return range_w[1] > 0 && voltage < 1 && power_w > range_w[0]
               ? (1 - voltage) * fmin(1, (power_w - range_w[0]) / (range_w[1] - range_w[0]))
               : 0;
}
