#include "models/power/timing.h"

#include "models/power/rates.h"

#include <math.h>
#include <string.h>

constexpr double LIGHT_DRAM_LOAD = 0.2;
constexpr double MIN_TRAINED_CLOCK_RATIO = 1.1; /* a narrower range is the drift of one clock */

bool kw_is_dram_traffic(const kw_term *term)
{
    return term->is_throughput && strcmp(term->unit, "dram") == 0;
}

bool kw_is_l2_traffic(const kw_term *term)
{
    return term->is_throughput && strcmp(term->unit, "l2") == 0;
}

void kw_compute_throughput_rates(const kw_model *model, const kw_model_input *input, double *rates)
{
    kw_compute_term_rates(model, input, rates);
    kw_scale_rates_to_max_clocks(model, input, rates, rates);
    for (size_t t = 0; t < model->term_count; t++) {
        const kw_term *term = &model->terms[t];
        if (!(term->is_throughput && term->follows_voltage) && !kw_is_dram_traffic(term))
            rates[t] = 0;
    }
}

kw_bottlenecks kw_compute_bottlenecks(const kw_model *model, const double *rates)
{
    const kw_time_model *timing = &model->timing;
    double dram_load = 0, core_load = 0, core = 0;
    for (size_t t = 0; t < model->term_count; t++) {
        const double load = rates[t] * model->terms[t].time_per_event_s;
        if (load == 0)
            continue;
        if (!model->terms[t].follows_voltage) {
            dram_load += load;
        } else {
            core += pow(load, timing->norm_exponent);
            core_load = fmax(core_load, load);
        }
    }
    core += pow(timing->dram_core_fraction * dram_load, timing->norm_exponent);
    const double dram = pow(dram_load, timing->norm_exponent), total = fmax(1, core + dram);
    const double logit = timing->latency_weights[0] + timing->latency_weights[1] * dram_load +
                         timing->latency_weights[2] * core_load;
    /* DRAM latency tends to 0 with the DRAM load. */
    const double dram_latency = dram_load / (dram_load + LIGHT_DRAM_LOAD) / (1 + exp(logit));
    return (kw_bottlenecks){.core = core / total,
                            .dram = dram / total,
                            .latency = 1 - (core + dram) / total,
                            .core_latency_fraction = 1 - dram_latency};
}

double kw_compute_log_slowdown(const kw_time_model *timing, kw_bottlenecks bottlenecks,
                               double log_core, double log_dram)
{
    const double p = timing->norm_exponent;
    const double latency = bottlenecks.core_latency_fraction * exp(log_core) +
                           (1 - bottlenecks.core_latency_fraction) * exp(log_dram);
    return log(bottlenecks.core * exp(p * log_core) + bottlenecks.dram * exp(p * log_dram) +
               bottlenecks.latency * pow(latency, p)) /
           p;
}

static double interpolate_curve(const kw_clock_curve *curve, double mhz)
{
    size_t upper_knot = 0;
    while (upper_knot + 1 < curve->knot_count && curve->mhz[upper_knot] < mhz)
        upper_knot++;
    if (!upper_knot || mhz >= curve->mhz[upper_knot])
        return curve->log_slowdown[upper_knot];
    const double fraction =
        (mhz - curve->mhz[upper_knot - 1]) / (curve->mhz[upper_knot] - curve->mhz[upper_knot - 1]);
    return fraction * curve->log_slowdown[upper_knot] +
           (1 - fraction) * curve->log_slowdown[upper_knot - 1];
}

static double compute_curve_change(const kw_clock_curve *curve, double from_mhz, double to_mhz)
{
    return !curve->knot_count || isnan(from_mhz + to_mhz)
               ? 0
               : interpolate_curve(curve, to_mhz) - interpolate_curve(curve, from_mhz);
}

static double compute_log_ratio(double from_mhz, double to_mhz)
{
    return from_mhz > 0 && to_mhz > 0 && from_mhz != to_mhz ? log(from_mhz / to_mhz) : 0;
}

void kw_compute_clock_slowdowns(const kw_time_model *timing, kw_clocks from, kw_clocks to,
                                double *log_core, double *log_dram)
{
    *log_core = timing->core_exponent * compute_log_ratio(from.core_mhz, to.core_mhz) +
                compute_curve_change(&timing->core_curve, from.core_mhz, to.core_mhz);
    *log_dram = timing->mem_exponent * compute_log_ratio(from.mem_mhz, to.mem_mhz) +
                compute_curve_change(&timing->dram_curve, from.mem_mhz, to.mem_mhz) +
                compute_curve_change(&timing->dram_by_core_curve, from.core_mhz, to.core_mhz);
}

static kw_bottlenecks compute_input_bottlenecks(const kw_model *model, const kw_model_input *input)
{
    double rates[KW_MAX_TERMS];
    kw_compute_throughput_rates(model, input, rates);
    return kw_compute_bottlenecks(model, rates);
}

void kw_precompute_input(const kw_model *model, kw_model_input *input, kw_input_cache *cache)
{
    kw_compute_term_events(model, input->counts, cache->events);
    input->events = cache->events;
    cache->bottlenecks = compute_input_bottlenecks(model, input);
    input->bottlenecks = &cache->bottlenecks;
}

/* Whether `input` is a table's row in which the GPU almost never had work. Its time is a wait. */
static bool is_idle_call(const kw_model *model, const kw_model_input *input, double core_mhz)
{
    constexpr double MAX_BUSY_FRACTION = 0.01;
    for (size_t t = 0; input->is_call && t < model->term_count; t++) {
        if (strcmp(model->terms[t].name, "busy") != 0)
            continue;
        double rates[KW_MAX_TERMS];
        kw_compute_term_rates(model, input, rates);
        return rates[t] < MAX_BUSY_FRACTION * core_mhz * 1e6;
    }
    return false;
}

kw_model_input kw_scale_input_to_clocks(const kw_model *model, const kw_model_input *input,
                                        kw_clocks clocks)
{
    const kw_clocks from = {kw_resolve_clock_mhz(input->core_mhz, model->core_mhz),
                            kw_resolve_clock_mhz(input->mem_mhz, model->mem_mhz)};
    kw_model_input scaled_input = *input;
    scaled_input.is_capped = false;
    scaled_input.is_throttled = (isnan(clocks.core_mhz) || clocks.core_mhz == from.core_mhz) &&
                                (input->is_capped || input->is_throttled);
    scaled_input.bottlenecks = nullptr;
    scaled_input.core_mhz = isnan(clocks.core_mhz) ? from.core_mhz : clocks.core_mhz;
    scaled_input.mem_mhz = isnan(clocks.mem_mhz) ? from.mem_mhz : clocks.mem_mhz;
    if (input->is_idle || is_idle_call(model, input, from.core_mhz)) {
        scaled_input.core_mhz =
            fmin(scaled_input.core_mhz, from.core_mhz); /* an idle GPU does not raise its clock */
        return scaled_input;
    }
    kw_bottlenecks bottlenecks =
        input->bottlenecks ? *input->bottlenecks : compute_input_bottlenecks(model, input);
    double log_core, log_dram;
    kw_compute_clock_slowdowns(&model->timing, from,
                               (kw_clocks){scaled_input.core_mhz, scaled_input.mem_mhz}, &log_core,
                               &log_dram);
    if (input->is_copy) {
        bottlenecks.core_latency_fraction = 1;
        log_core = 0;
    }
    /* If counts are missing, assume core-bound work, so that the run's total time is not NAN. */
    const double log_slowdown =
        kw_compute_log_slowdown(&model->timing, bottlenecks, log_core, log_dram);
    const double slowdown = exp(isnan(log_slowdown) ? log_core : log_slowdown);
    scaled_input.time_s *= slowdown;
    scaled_input.extra_cycle_fraction =
        (1 + input->extra_cycle_fraction) * slowdown /
            exp(compute_log_ratio(from.core_mhz, scaled_input.core_mhz)) -
        1;
    return scaled_input;
}

bool kw_has_clock_training(const kw_model *model)
{
    return model->timing.core_mhz[1] > MIN_TRAINED_CLOCK_RATIO * model->timing.core_mhz[0];
}

double kw_compute_clock_distance(const kw_model_input *from, const kw_model_input *to)
{
    return hypot(compute_log_ratio(from->core_mhz, to->core_mhz),
                 compute_log_ratio(from->mem_mhz, to->mem_mhz));
}

static double compute_untrained_log_ratio(double from_mhz, double to_mhz,
                                          const double trained_mhz[2])
{
    const double trained_log_ratio = compute_log_ratio(
        fmin(fmax(from_mhz, to_mhz), trained_mhz[1]), fmax(fmin(from_mhz, to_mhz), trained_mhz[0]));
    return fmax(0, fabs(compute_log_ratio(from_mhz, to_mhz)) -
                       (isnan(trained_mhz[0]) ? 0 : fmax(0, trained_log_ratio)));
}

double kw_compute_untrained_distance(const kw_model *model, const kw_model_input *from,
                                     const kw_model_input *to)
{
    return hypot(compute_untrained_log_ratio(from->core_mhz, to->core_mhz, model->timing.core_mhz),
                 compute_untrained_log_ratio(from->mem_mhz, to->mem_mhz, model->timing.mem_mhz));
}
