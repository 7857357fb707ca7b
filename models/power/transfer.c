#include "models/power/transfer.h"

#include "common/base.h"
#include "common/counter_source.h"
#include "models/power/predict.h"

#include <stdlib.h>
#include <string.h>

/* These three are fitted to micro-benchmarks that ran on both an H100 and an H200. Work is fully
 * bound by a memory level from that level's saturating load, as a fraction of its peak rate. */
constexpr double NORM_EXPONENT = 3;
constexpr double SATURATING_DRAM_LOAD = 0.85;
constexpr double SATURATING_L2_LOAD = 0.7;

/* The peak rates of SM units that scale together differ by up to this factor between calibrations,
 * since the power limit lowers the clock of some workloads. */
constexpr double SM_RATIO_TOLERANCE = 1.2;

/* A higher load shows that training did not saturate the unit, so its peak rate bounds nothing. */
constexpr double MAX_PLAUSIBLE_LOAD = 1.15;

/* The 90% bound of the relative time error: between two runs of one GPU, and per unit of log ratio
 * of the memory, for work that uses it, and of the SMs. The memory's scale is calibrated on
 * real workloads of the same two GPUs. */
constexpr double REPEAT_HALF_WIDTH = 0.03;
constexpr double MEMORY_INTERVAL_SCALE = 0.55;
constexpr double SM_INTERVAL_SCALE = 0.5;

static double find_peak_rate(const kw_model *model, const kw_term *like)
{
    for (const kw_term *term = model->terms; term < model->terms + model->term_count; term++)
        if (strcmp(term->name, like->name) == 0 && strcmp(term->unit, like->unit) == 0)
            return term->peak_rate;
    return 0;
}

static bool is_sm_throughput(const kw_term *term)
{
    return term->is_throughput && term->follows_voltage && !kw_is_l2_traffic(term);
}

static int compare_doubles(const void *first, const void *second)
{
    const double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

/* The median ratio of the source's terms that `is_selected` accepts; NAN if none has a ratio. */
static double compute_median_ratio(const kw_transfer *transfer, bool is_selected(const kw_term *))
{
    double ratios[KW_MAX_TERMS];
    size_t count = 0;
    for (size_t t = 0; t < transfer->source->term_count; t++)
        if (is_selected(&transfer->source->terms[t]) && transfer->term_ratios[t] > 0)
            ratios[count++] = transfer->term_ratios[t];
    qsort(ratios, count, sizeof *ratios, compare_doubles);
    return count ? sqrt(ratios[(count - 1) / 2] * ratios[count / 2]) : NAN;
}

static bool check_peak_rates(const kw_model *model, kw_error *err)
{
    bool has_sm_peak = false, has_dram_peak = false,
         is_relative = kw_is_coarse(model->counter_source);
    for (const kw_term *term = model->terms; term < model->terms + model->term_count; term++) {
        has_sm_peak |= is_sm_throughput(term) && term->peak_rate > 0;
        has_dram_peak |= kw_is_dram_traffic(term) && term->peak_rate > 0;
        is_relative |=
            term->is_throughput &&
            model->counter_bases[term->events.addends[0].counter_index] != KW_BASIS_COUNTERS;
    }
    if (is_relative)
        return kw_fail(err,
                       "%s counters are utilisations of one GPU, and do not give the work on "
                       "another; record with sampled or replayed counters",
                       model->counter_source);
    return (has_sm_peak && has_dram_peak) ||
           kw_fail(err,
                   "the model of %s has no peak rates of the core and the DRAM; create it again "
                   "with kernwatt calibrate without --quick, or with kernwatt train",
                   model->device);
}

bool kw_prepare_transfer(const kw_model *source, const kw_model *target, kw_transfer *transfer,
                         kw_error *err)
{
    if (strcmp(source->scope, target->scope) != 0)
        return kw_fail(err,
                       "the run's model is of scope %s, and the target's of scope %s; name two "
                       "models of one scope",
                       source->scope, target->scope);
    if (!check_peak_rates(source, err) || !check_peak_rates(target, err))
        return false;
    *transfer = (kw_transfer){.source = source, .target = target};
    for (size_t t = 0; t < source->term_count; t++) {
        const double target_rate = find_peak_rate(target, &source->terms[t]);
        transfer->term_ratios[t] = target_rate > 0 ? source->terms[t].peak_rate / target_rate : 0;
    }
    transfer->sm_ratio = compute_median_ratio(transfer, is_sm_throughput);
    transfer->l2_ratio = compute_median_ratio(transfer, kw_is_l2_traffic);
    transfer->dram_ratio = compute_median_ratio(transfer, kw_is_dram_traffic);
    if (isnan(transfer->sm_ratio + transfer->dram_ratio))
        return kw_fail(err,
                       "the models of %s and %s have no term of the core or of the DRAM in common; "
                       "train both on the same counters",
                       source->device, target->device);
    if (isnan(transfer->l2_ratio))
        transfer->l2_ratio = transfer->sm_ratio;
    for (size_t t = 0; t < source->term_count; t++)
        if (is_sm_throughput(&source->terms[t]) && transfer->term_ratios[t] > 0 &&
            fabs(log(transfer->term_ratios[t] / transfer->sm_ratio)) < log(SM_RATIO_TOLERANCE))
            transfer->term_ratios[t] = transfer->sm_ratio;
    return true;
}

/* Fractions of the source's peak rates, and the ratios that apply to them. */
typedef struct {
    double dram, l2, sm;
    double dram_ratio, sm_ratio; /* of this mix of reads and writes, and of the busiest SM unit */
    double min_slowdown;         /* at which no SM unit of the target exceeds its peak rate */
} resource_loads;

static resource_loads compute_loads(const kw_transfer *transfer, const kw_model_input *input)
{
    const kw_model *source = transfer->source;
    double rates[KW_MAX_TERMS], target_dram_load = 0;
    kw_compute_term_rates(source, input, rates);
    resource_loads loads = {.sm_ratio = transfer->sm_ratio};
    for (size_t t = 0; t < source->term_count; t++) {
        const kw_term *term = &source->terms[t];
        const double ratio = transfer->term_ratios[t], load = rates[t] / term->peak_rate;
        if (!(ratio > 0 && load > 0))
            continue;
        if (kw_is_dram_traffic(term)) {
            loads.dram += load;
            target_dram_load += load * ratio;
        } else if (kw_is_l2_traffic(term)) {
            loads.l2 = fmax(loads.l2, load);
        } else if (is_sm_throughput(term) && load < MAX_PLAUSIBLE_LOAD) {
            loads.min_slowdown = fmax(loads.min_slowdown, fmin(1, load) * ratio);
            loads.sm_ratio = load > loads.sm ? ratio : loads.sm_ratio;
            loads.sm = fmax(loads.sm, load);
        }
    }
    loads.dram_ratio = loads.dram > 0 ? target_dram_load / loads.dram : transfer->dram_ratio;
    return loads;
}

static double compute_bound_fraction(double load, double saturating_load)
{
    return pow(fmin(1, load / saturating_load), NORM_EXPONENT);
}

/* The DRAM, the L2 and the busiest SM unit each bound a fraction of what the one before leaves. The
 * rest is latency, which follows the SMs, or in a copy the host. */
static double compute_slowdown(const kw_transfer *transfer, resource_loads loads, bool is_copy)
{
    const double fractions[] = {compute_bound_fraction(loads.dram, SATURATING_DRAM_LOAD),
                                compute_bound_fraction(loads.l2, SATURATING_L2_LOAD),
                                compute_bound_fraction(loads.sm, 1), 1},
                 ratios[] = {loads.dram_ratio, transfer->l2_ratio, loads.sm_ratio,
                             is_copy ? 1 : transfer->sm_ratio};
    double remainder = 1, sum = 0;
    for (size_t i = 0; i < KW_COUNT(fractions); i++) {
        sum += remainder * fractions[i] * pow(ratios[i], NORM_EXPONENT);
        remainder *= 1 - fractions[i];
    }
    return fmax(pow(sum, 1 / NORM_EXPONENT), loads.min_slowdown);
}

static double compute_uncertainty(const kw_transfer *transfer, resource_loads loads, bool is_copy)
{
    const double memory_distance = fmax(sqrt(fmin(1, loads.dram)) * fabs(log(loads.dram_ratio)),
                                        sqrt(fmin(1, loads.l2)) * fabs(log(transfer->l2_ratio)));
    const double sm_distance = is_copy ? 0 : fabs(log(transfer->sm_ratio));
    return hypot(REPEAT_HALF_WIDTH,
                 hypot(MEMORY_INTERVAL_SCALE * memory_distance, SM_INTERVAL_SCALE * sm_distance));
}

kw_model_input kw_transfer_input(const kw_transfer *transfer, const kw_model_input *source_input,
                                 const kw_model_input *target_input)
{
    const kw_model *source = transfer->source, *target = transfer->target;
    const double recorded_mhz = kw_resolve_clock_mhz(source_input->core_mhz, source->core_mhz);
    kw_model_input result = *target_input;
    result.core_mhz = target->core_mhz[1];
    result.mem_mhz = target->mem_mhz[1];
    result.is_capped = false;
    result.is_throttled = false;
    result.bottlenecks = nullptr;
    result.energy_scale = source_input->energy_scale;
    result.measured_fraction = 0;
    /* What temperatures show of the data holds on the target too, but narrows no interval there. */
    result.correction = (kw_thermal_correction){.change = source_input->correction.change};
    if (source_input->is_idle) {
        result.core_mhz *= fmin(1, recorded_mhz / source->core_mhz[1]);
        return result;
    }
    const kw_model_input fastest = kw_scale_input_to_clocks(
        source, source_input, (kw_clocks){source->core_mhz[1], source->mem_mhz[1]});
    const resource_loads loads = compute_loads(transfer, &fastest);
    result.time_s = fastest.time_s * compute_slowdown(transfer, loads, source_input->is_copy);
    const double clock_ratio = result.core_mhz / recorded_mhz;
    result.extra_cycle_fraction =
        result.time_s / source_input->time_s * (isnan(clock_ratio) ? 1 : clock_ratio) - 1;
    const kw_model_input recorded = {
        .core_mhz = recorded_mhz,
        .mem_mhz = kw_resolve_clock_mhz(source_input->mem_mhz, source->mem_mhz)};
    result.transfer_uncertainty =
        hypot(compute_uncertainty(transfer, loads, source_input->is_copy),
              source->timing.time_interval_scale * kw_compute_clock_distance(&recorded, &fastest));
    if (isnan(target->limit_w) && (source_input->is_capped || source_input->is_throttled)) {
        const double core_mhz = result.core_mhz * fmin(1, recorded_mhz / source->core_mhz[1]);
        result = kw_scale_input_to_clocks(target, &result, (kw_clocks){core_mhz, NAN});
        result.is_throttled = true;
    }
    return result;
}
