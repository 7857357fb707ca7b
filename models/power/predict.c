#include "models/power/predict.h"

#include "common/counter_source.h"
#include "models/power/clock_residuals.h"
#include "models/power/model_input.h"

#include <math.h>
#include <string.h>

/* Counter sampling draws about 5% of the limit, so the estimate of a capped run is low by that plus
 * the model's error. A larger deficit means that the driver's capped flag is stale. */
constexpr double MAX_SCALE_TO_LIMIT = 1.2;
constexpr double MAX_COARSE_SCALE_TO_LIMIT = 2.5; /* such a source's error is far larger */
constexpr double AT_LIMIT_HALF_WIDTH = 0.02;
constexpr double MEASURED_HALF_WIDTH = 0.02;
/* A measurement scales the core terms by at most this factor or its inverse, and all terms by the
 * remainder. */
constexpr double MAX_CORE_SCALE = 2;
/* The relative variation of static power with temperature and between GPUs, before multiplication
 * by interval_scale. */
constexpr double STATIC_POWER_UNCERTAINTY = 0.12;
/* Fetching and issuing instructions toggles the same wires whatever the operands are. */
constexpr double CONTROL_DATA_DEPENDENCE = 0.3;
constexpr double MIN_CORRECTION_FACTOR = 0.05;
/* Temperatures are read with counters on, whose power varies between workloads. */
constexpr double MIN_THERMAL_HALF_WIDTH = 0.02;
constexpr double EXTRAPOLATED_FRACTION = 0.1;
constexpr double CLOCK_MARGIN = 0.02;
constexpr double MIN_CLOCK_FRACTION = 0.15; /* of the maximum; about the lowest that GPUs support */
constexpr int CLOCK_STEP_MHZ = 1;
/* The clocks that may be requested, as fractions of the highest in training. Idle clocks are about
 * 8% of the maximum, and the voltage curve is extrapolated above it. */
constexpr double MIN_REQUESTED_FRACTION = 0.05;
constexpr double MAX_REQUESTED_FRACTION = 1.25;

/* The distance of `mhz` from the trained range less CLOCK_MARGIN, as a fraction of the maximum. */
static double compute_range_excess(double mhz, const double trained_mhz[2])
{
    return fmax(0,
                fmax(trained_mhz[0] - mhz, mhz - trained_mhz[1]) / trained_mhz[1] - CLOCK_MARGIN);
}

double kw_get_default_data_dependence(const kw_model *model, const kw_term *term)
{
    if (term->basis != KW_BASIS_COUNTERS)
        return 0;
    /* A coarse source's busy time stands for all the units that it cannot see. */
    return (term->is_throughput && strcmp(term->unit, "issue") != 0) ||
                   kw_is_coarse(model->counter_source)
               ? 1
               : CONTROL_DATA_DEPENDENCE;
}

static double get_data_dependence(const kw_model *model, const kw_term *term)
{
    return term->data_variation > 0 ? term->data_variation
                                    : kw_get_default_data_dependence(model, term);
}

double kw_get_data_dependent_energy_j(const kw_model *model, const kw_estimate *estimate)
{
    double energy_j = 0;
    for (size_t t = 0; t < model->term_count; t++)
        energy_j += get_data_dependence(model, &model->terms[t]) * estimate->term_j[t];
    return energy_j;
}

double kw_compute_correction_factor(const kw_model *model, const kw_term *term, double change)
{
    return fmax(MIN_CORRECTION_FACTOR, 1 + change * get_data_dependence(model, term));
}

static void apply_correction(const kw_model *model, kw_thermal_correction correction,
                             kw_estimate *estimate)
{
    double change_j = 0;
    for (size_t t = 0; correction.change != 0 && t < model->term_count; t++) {
        const double term_change_j =
            (kw_compute_correction_factor(model, &model->terms[t], correction.change) - 1) *
            estimate->term_j[t];
        estimate->term_j[t] += term_change_j;
        change_j += term_change_j;
    }
    estimate->energy_j += change_j;
    for (size_t t = 0; correction.static_change != 0 && t < model->term_count; t++) {
        if (model->terms[t].basis == KW_BASIS_COUNTERS)
            continue;
        estimate->energy_j += correction.static_change * estimate->term_j[t];
        estimate->term_j[t] *= 1 + correction.static_change;
    }
    estimate->thermal_share = correction.share;
    estimate->thermal_change_j = fabs(change_j);
    estimate->thermal_half_width_j = correction.half_width * estimate->energy_j;
}

static double compute_clock_excess(const kw_model *model, const kw_model_input *input)
{
    return compute_range_excess(input->core_mhz, model->core_mhz) +
           compute_range_excess(input->mem_mhz, model->mem_mhz);
}

static double sum_power_w(const kw_model *model, const double *rates, double voltage)
{
    double power_w = 0;
    for (size_t t = 0; t < model->term_count; t++)
        power_w += rates[t] * model->terms[t].coefficient *
                   (model->terms[t].follows_voltage ? voltage : 1);
    return power_w;
}

static double compute_loaded_voltage(const kw_model *model, const kw_model_input *input,
                                     const double *rates)
{
    const double voltage = kw_compute_voltage_factor(model, input);
    if (!(model->heavy_load.lost_fraction > 0 && voltage < 1))
        return voltage;
    /* A coarse source cannot tell heavy work from light, but the driver's flag does. */
    const double power_w = input->is_capped && kw_is_coarse(model->counter_source)
                               ? INFINITY
                               : sum_power_w(model, rates, voltage);
    return voltage +
           model->heavy_load.lost_fraction * kw_compute_heavy_load_excess(model, voltage, power_w);
}

/* The factor that heavy_load.throttled_fraction puts on the core terms of `recorded`. */
static double compute_throttled_scale(const kw_model *model, const kw_model_input *recorded)
{
    const double fraction = model->heavy_load.throttled_fraction;
    if (!(fraction > 0 && (recorded->is_capped || recorded->is_throttled)))
        return 1;
    double rates[KW_MAX_TERMS];
    kw_compute_term_rates(model, recorded, rates);
    kw_weight_rates(model, recorded, rates);
    const double voltage = kw_compute_voltage_factor(model, recorded),
                 excess =
                     kw_compute_heavy_load_excess(model, voltage, sum_power_w(model, rates, 1));
    return fmax(1, (voltage + fraction * excess) / compute_loaded_voltage(model, recorded, rates));
}

/* `input` is `recorded`, at the same or at other clocks. */
static void estimate_without_limit(const kw_model *model, const kw_model_input *recorded,
                                   const kw_model_input *input, kw_estimate *estimate)
{
    *estimate = (kw_estimate){.time_s = input->time_s};
    double rates[KW_MAX_TERMS], max_clock_rates[KW_MAX_TERMS], energy_j = 0, extrapolated_j = 0;
    kw_compute_term_rates(model, input, rates);
    kw_scale_rates_to_max_clocks(model, input, rates, max_clock_rates);
    kw_weight_rates(model, input, rates);
    const double voltage =
        compute_loaded_voltage(model, input, rates) * compute_throttled_scale(model, recorded);
    for (size_t t = 0; t < model->term_count; t++) {
        const kw_term *term = &model->terms[t];
        const double load = max_clock_rates[t] / term->max_rate;
        estimate->loads[t] = load * input->time_s;
        estimate->term_j[t] =
            rates[t] * term->coefficient * (term->follows_voltage ? voltage : 1) * input->time_s;
        energy_j += estimate->term_j[t];
        if (term->basis == KW_BASIS_COUNTERS && load > 1)
            extrapolated_j += (1 - 1 / load) * fabs(estimate->term_j[t]);
    }
    estimate->energy_j = energy_j;
    estimate->extrapolated_j = extrapolated_j + fabs(energy_j) * compute_clock_excess(model, input);
    apply_correction(model, input->correction, estimate);
}

static void scale_energy(kw_estimate *estimate, double factor)
{
    estimate->energy_j *= factor;
    estimate->extrapolated_j *= factor;
    for (size_t t = 0; t < KW_MAX_TERMS; t++)
        estimate->term_j[t] *= factor;
}

void kw_limited_sums_add(kw_limited_sums *sums, const kw_model_input *input,
                         const kw_estimate *estimate, double fraction)
{
    if (input->is_idle) {
        sums->idle_j += fraction * estimate->energy_j;
        sums->idle_s += fraction * estimate->time_s;
    } else {
        sums->work_j += fraction * estimate->energy_j;
        sums->work_s += fraction * estimate->time_s;
    }
}

double kw_compute_limit_factor(const kw_model *model, kw_limited_sums sums, double capped_power_w,
                               bool is_capped)
{
    /* Idle time may lie within the capped load or after it, so any factor between the two is valid.
     */
    const double max_factor =
                     (capped_power_w * (sums.work_s + sums.idle_s) - sums.idle_j) / sums.work_j,
                 min_factor = capped_power_w * sums.work_s / sums.work_j;
    const double max_scale =
        kw_is_coarse(model->counter_source) ? MAX_COARSE_SCALE_TO_LIMIT : MAX_SCALE_TO_LIMIT;
    if (!(sums.work_j > 0 && max_factor > 0) || (is_capped && min_factor >= max_scale))
        return NAN;
    return max_factor < 1 ? max_factor : is_capped && min_factor > 1 ? min_factor : 1;
}

static double sum_core_energy_j(const kw_model *model, const kw_estimate *estimate)
{
    double energy_j = 0;
    for (size_t t = 0; t < model->term_count; t++)
        energy_j += model->terms[t].follows_voltage ? estimate->term_j[t] : 0;
    return energy_j;
}

/* Scales `estimate`, which is of `recorded` at the clocks of `input`. The difference from the
 * measurement goes to the core terms: static and DRAM power vary less between workloads. */
static void scale_to_measurement(const kw_model *model, const kw_model_input *recorded,
                                 const kw_model_input *input, kw_estimate *estimate)
{
    const kw_model_input uncapped = kw_clear_capped_flag(*recorded);
    kw_estimate unscaled;
    estimate_without_limit(model, &uncapped, &uncapped, &unscaled);
    const double measured_j = recorded->energy_scale * unscaled.energy_j,
                 core_j = sum_core_energy_j(model, &unscaled),
                 unbounded_scale = core_j > 0 ? 1 + (measured_j - unscaled.energy_j) / core_j : 1,
                 core_scale = fmin(MAX_CORE_SCALE, fmax(1 / MAX_CORE_SCALE, unbounded_scale));
    estimate->energy_j += (core_scale - 1) * sum_core_energy_j(model, estimate);
    for (size_t t = 0; t < model->term_count; t++)
        estimate->term_j[t] *= model->terms[t].follows_voltage ? core_scale : 1;
    scale_energy(estimate, measured_j / (unscaled.energy_j + (core_scale - 1) * core_j) *
                               exp(kw_interpolate_clock_residual(model, input) -
                                   kw_interpolate_clock_residual(model, recorded)));
    estimate->measured_fraction = recorded->measured_fraction;
}

typedef enum { CAPPED_INPUTS, ALL_INPUTS } limit_scope;

/* Scales the non-idle estimates in `scope` so that the mean power in it is capped_power_w. */
static void apply_power_limit(const kw_model *model, const kw_model_input *inputs, size_t count,
                              limit_scope scope, double capped_power_w, kw_estimate *estimates)
{
    const bool capped_only = scope == CAPPED_INPUTS;
    kw_limited_sums sums = {};
    for (size_t i = 0; i < count; i++) {
        if ((capped_only && !inputs[i].is_capped) || isnan(estimates[i].energy_j))
            continue;
        kw_limited_sums_add(&sums, &inputs[i], &estimates[i], 1);
    }
    const double factor = kw_compute_limit_factor(model, sums, capped_power_w, capped_only);
    if (isnan(factor) || factor == 1)
        return;
    for (size_t i = 0; i < count; i++) {
        if (inputs[i].is_idle || (capped_only && !inputs[i].is_capped))
            continue;
        const double fraction = estimates[i].energy_j / sums.work_j;
        scale_energy(&estimates[i], factor);
        /* The limit determines only the sum, so weight each kernel by its fraction of the sum. */
        if (capped_only)
            estimates[i].power_capped_j = fraction * estimates[i].energy_j;
    }
}

void kw_predict_energy(const kw_model *model, const kw_model_input *inputs, size_t count,
                       double limit_w, kw_estimate *estimates)
{
    bool is_measured = false, includes_limit = false;
    for (size_t i = 0; i < count; i++) {
        includes_limit |= inputs[i].correction.includes_limit;
        if (inputs[i].measured_fraction > 0) {
            const kw_model_input input = kw_clear_capped_flag(inputs[i]);
            estimate_without_limit(model, &input, &input, &estimates[i]);
            scale_to_measurement(model, &input, &input, &estimates[i]);
            is_measured = true;
        } else {
            estimate_without_limit(model, &inputs[i], &inputs[i], &estimates[i]);
        }
    }
    if (is_measured) /* the scales include the effect of the limit */
        return;
    if (!includes_limit)
        apply_power_limit(model, inputs, count, CAPPED_INPUTS, model->limit_fraction * limit_w,
                          estimates);
    apply_power_limit(model, inputs, count, ALL_INPUTS, model->limit_fraction * limit_w, estimates);
}

static bool is_below_max_clock(const kw_model *model, double core_mhz)
{
    return core_mhz < (1 - CLOCK_MARGIN) * model->core_mhz[1];
}

/* What chose the core clock of estimate_at_clocks. */
typedef enum {
    AS_REQUESTED,
    BY_LIMIT,       /* the limit lowered the highest clock */
    BY_LIMIT_AS_RUN /* the limit lowered the recorded clock, which may have been locked */
} clock_origin;

/* Returns the mean power of the non-idle inputs. */
static double estimate_at_clocks(const kw_model *model, const kw_model_input *inputs, size_t count,
                                 kw_clocks clocks, clock_origin chosen_by, kw_estimate *estimates)
{
    double work_j = 0, work_s = 0;
    for (size_t i = 0; i < count; i++) {
        const kw_model_input *input = &inputs[i];
        kw_model_input scaled_input = kw_scale_input_to_clocks(model, input, clocks);
        scaled_input.is_throttled |=
            chosen_by == BY_LIMIT ||
            (chosen_by == BY_LIMIT_AS_RUN && (input->is_capped || input->is_throttled ||
                                              !is_below_max_clock(model, input->core_mhz)));
        const kw_model_input origin = {
            .core_mhz = kw_resolve_clock_mhz(input->core_mhz, model->core_mhz),
            .mem_mhz = kw_resolve_clock_mhz(input->mem_mhz, model->mem_mhz)};
        const double untrained = kw_compute_untrained_distance(model, &origin, &scaled_input),
                     trained =
                         fmax(0, kw_compute_clock_distance(&origin, &scaled_input) - untrained);
        kw_estimate *estimate = &estimates[i];
        estimate_without_limit(model, input, &scaled_input, estimate);
        if (input->measured_fraction > 0)
            scale_to_measurement(model, input, &scaled_input, estimate);
        else if (input->energy_scale > 0)
            scale_energy(estimate, input->energy_scale);
        /* Moving an input into the trained range does not undo its extrapolation. */
        estimate->extrapolated_j +=
            fabs(estimate->energy_j) * fmax(0, compute_clock_excess(model, &origin) -
                                                   compute_clock_excess(model, &scaled_input));
        estimate->untrained_j = untrained * estimate->energy_j;
        estimate->saving_half_width_j = (model->timing.saving_interval_scale * sqrt(trained) +
                                         KW_UNTRAINED_INTERVAL_SCALE * untrained) *
                                        estimate->energy_j;
        if (input->is_idle || isnan(estimate->energy_j))
            continue;
        estimate->time_half_width_s =
            (model->timing.time_interval_scale * trained + KW_UNTRAINED_INTERVAL_SCALE * untrained +
             input->transfer_uncertainty) *
            scaled_input.time_s;
        estimate->transfer_half_width_s = input->transfer_uncertainty * scaled_input.time_s;
        work_j += estimate->energy_j;
        work_s += estimate->time_s;
    }
    return work_j / work_s;
}

kw_clocks kw_predict_at_clocks(const kw_model *model, const kw_model_input *inputs, size_t count,
                               kw_clocks clocks, double limit_w, kw_estimate *estimates)
{
    const double capped_power_w = model->limit_fraction * limit_w;
    if (!(estimate_at_clocks(model, inputs, count, clocks, AS_REQUESTED, estimates) >
          capped_power_w))
        return clocks;
    const clock_origin chosen_by = isnan(clocks.core_mhz)                       ? BY_LIMIT_AS_RUN
                                   : is_below_max_clock(model, clocks.core_mhz) ? AS_REQUESTED
                                                                                : BY_LIMIT;
    double too_high_mhz = kw_resolve_clock_mhz(clocks.core_mhz, model->core_mhz);
    clocks.core_mhz = fmin(too_high_mhz, floor(MIN_CLOCK_FRACTION * model->core_mhz[1]));
    while (too_high_mhz - clocks.core_mhz > CLOCK_STEP_MHZ) {
        const kw_clocks middle = {ceil((clocks.core_mhz + too_high_mhz - CLOCK_STEP_MHZ) / 2),
                                  clocks.mem_mhz};
        if (estimate_at_clocks(model, inputs, count, middle, chosen_by, estimates) > capped_power_w)
            too_high_mhz = middle.core_mhz;
        else
            clocks.core_mhz = middle.core_mhz;
    }
    estimate_at_clocks(model, inputs, count, clocks, chosen_by, estimates);
    return clocks;
}

double kw_predict_throttled(const kw_model *model, const kw_model_input *inputs, size_t count,
                            double core_mhz, kw_estimate *estimates)
{
    return estimate_at_clocks(model, inputs, count, (kw_clocks){core_mhz, NAN}, BY_LIMIT_AS_RUN,
                              estimates) /
           model->limit_fraction;
}

static bool check_clock(const kw_model *model, const char *domain, double mhz,
                        double max_trained_mhz, kw_error *err)
{
    const double min_mhz = floor(MIN_REQUESTED_FRACTION * max_trained_mhz),
                 max_mhz = ceil(MAX_REQUESTED_FRACTION * max_trained_mhz);
    return !(mhz < min_mhz || mhz > max_mhz) ||
           kw_fail_usage(err,
                         "a %s clock of %g MHz is outside the range of the model of %s, %.0f to "
                         "%.0f MHz; choose a clock in it, or train a model near that clock",
                         domain, mhz, model->device, min_mhz, max_mhz);
}

bool kw_check_model_clocks(const kw_model *model, kw_clocks clocks, kw_error *err)
{
    return check_clock(model, "core", clocks.core_mhz, model->core_mhz[1], err) &&
           check_clock(model, "memory", clocks.mem_mhz, model->mem_mhz[1], err);
}

void kw_estimate_add_scaled(kw_estimate *sum, const kw_estimate *addend, double factor)
{
    sum->time_s += factor * addend->time_s;
    sum->energy_j += factor * addend->energy_j;
    sum->extrapolated_j += factor * addend->extrapolated_j;
    for (size_t t = 0; t < KW_MAX_TERMS; t++)
        sum->term_j[t] += factor * addend->term_j[t];
}

void kw_estimate_add(kw_estimate *sum, const kw_estimate *addend)
{
    kw_estimate_add_scaled(sum, addend, 1);
    sum->power_capped_j += addend->power_capped_j;
    sum->time_half_width_s += addend->time_half_width_s;
    sum->saving_half_width_j += addend->saving_half_width_j;
    sum->untrained_j += addend->untrained_j;
    sum->thermal_share += addend->thermal_share;
    sum->thermal_change_j += addend->thermal_change_j;
    sum->thermal_half_width_j += addend->thermal_half_width_j;
    sum->transfer_half_width_s += addend->transfer_half_width_s;
    sum->measured_fraction += addend->measured_fraction;
    for (size_t t = 0; t < KW_MAX_TERMS; t++)
        sum->loads[t] += addend->loads[t];
}

double kw_get_dynamic_energy_j(const kw_model *model, const kw_estimate *estimate)
{
    double energy_j = 0;
    for (size_t t = 0; t < model->term_count; t++)
        if (model->terms[t].basis == KW_BASIS_COUNTERS)
            energy_j += estimate->term_j[t];
    return energy_j;
}

void kw_scale_dynamic_energy(const kw_model *model, kw_estimate *estimate, double factor)
{
    estimate->energy_j += (factor - 1) * kw_get_dynamic_energy_j(model, estimate);
    for (size_t t = 0; t < model->term_count; t++)
        if (model->terms[t].basis == KW_BASIS_COUNTERS)
            estimate->term_j[t] *= factor;
}

double kw_get_unit_energy_j(const kw_model *model, const kw_estimate *estimate, const char *unit)
{
    double energy_j = 0;
    for (size_t t = 0; t < model->term_count; t++)
        if (strcmp(model->terms[t].unit, unit) == 0)
            energy_j += estimate->term_j[t];
    return energy_j;
}

size_t kw_list_units(const kw_model *model, const char *units[KW_MAX_TERMS])
{
    size_t unit_count = 0;
    for (size_t t = 0; t < model->term_count; t++) {
        size_t index = 0;
        while (index < unit_count && strcmp(units[index], model->terms[t].unit) != 0)
            index++;
        if (index == unit_count)
            units[unit_count++] = model->terms[t].unit;
    }
    return unit_count;
}

/* The errors of energies per event partly cancel between units, so they count as the
 * energy-weighted mean term. Unusual data changes all units in one direction, so its variations
 * add. */
double kw_compute_half_width_w(const kw_model *model, const kw_estimate *estimate,
                               double attribution_uncertainty)
{
    double static_j = 0, dynamic_j = 0, squares = 0, variation_j = 0;
    for (size_t t = 0; t < model->term_count; t++) {
        const double magnitude_j = fabs(estimate->term_j[t]);
        if (model->terms[t].basis == KW_BASIS_COUNTERS) {
            dynamic_j += magnitude_j;
            squares += magnitude_j * magnitude_j;
            variation_j += model->terms[t].data_variation * magnitude_j;
        } else {
            static_j += magnitude_j;
        }
    }
    double fitted_j =
        model->interval_scale * hypot(hypot(dynamic_j > 0 ? squares / dynamic_j : 0, variation_j),
                                      STATIC_POWER_UNCERTAINTY * static_j);
    if (model->reduction_half_width > 0)
        fitted_j = hypot(fitted_j, model->reduction_half_width * dynamic_j);
    /* Temperatures show the sum of the kernels that run together, and not which one has changed.
     * A share near 1 lacks only the edges of its periods, so the rest vanishes linearly there. */
    const double thermal_share = fmin(estimate->thermal_share, 1),
                 unresolved_fraction = 1 - thermal_share * thermal_share,
                 counters_j =
                     hypot(fitted_j + estimate->extrapolated_j, estimate->thermal_change_j),
                 thermal_j = hypot(estimate->thermal_half_width_j,
                                   MIN_THERMAL_HALF_WIDTH * estimate->energy_j),
                 uncapped_j = thermal_share > 0 ? hypot(unresolved_fraction * counters_j,
                                                        sqrt(thermal_share) * thermal_j)
                                                : counters_j;
    const double capped_fraction =
        estimate->power_capped_j > 0 ? fmin(1, estimate->power_capped_j / estimate->energy_j) : 0;
    double model_j =
        (1 - capped_fraction) * uncapped_j + AT_LIMIT_HALF_WIDTH * estimate->power_capped_j;
    /* A measurement determines only the sum of its inputs, and only at the recorded clocks. */
    const double measured_fraction = fmin(1, estimate->measured_fraction);
    if (measured_fraction > 0)
        model_j =
            (1 - measured_fraction) * model_j +
            measured_fraction * hypot(MEASURED_HALF_WIDTH * estimate->energy_j,
                                      estimate->saving_half_width_j -
                                          KW_UNTRAINED_INTERVAL_SCALE * estimate->untrained_j);
    return hypot(hypot(model_j, KW_UNTRAINED_INTERVAL_SCALE * estimate->untrained_j),
                 unresolved_fraction * attribution_uncertainty * fmax(dynamic_j, static_j)) /
           estimate->time_s;
}

/* An error in the time leaves the event counts unchanged, so it affects only the energy of the
 * terms that are not throughputs. */
double kw_compute_half_width_j(const kw_model *model, const kw_estimate *estimate,
                               double attribution_uncertainty)
{
    double static_j = 0;
    for (size_t t = 0; t < model->term_count; t++)
        static_j += model->terms[t].is_throughput ? 0 : estimate->term_j[t];
    return hypot(kw_compute_half_width_w(model, estimate, attribution_uncertainty) *
                     estimate->time_s,
                 static_j * estimate->time_half_width_s / estimate->time_s);
}

/* Unlike fmax, it preserves NAN. */
static double clamp_to_nonnegative(double value)
{
    return value < 0 ? 0 : value;
}

kw_bounded_estimate kw_bound_estimate(const kw_model *model, const kw_estimate *estimate,
                                      double attribution_uncertainty)
{
    /* The same events in another time have another power. */
    const double transfer_w = estimate->transfer_half_width_s > 0
                                  ? kw_get_dynamic_energy_j(model, estimate) *
                                        estimate->transfer_half_width_s / pow(estimate->time_s, 2)
                                  : 0;
    const double power_w = estimate->energy_j / estimate->time_s,
                 half_width_w = hypot(
                     kw_compute_half_width_w(model, estimate, attribution_uncertainty), transfer_w),
                 half_width_j = kw_compute_half_width_j(model, estimate, attribution_uncertainty);
    return (kw_bounded_estimate){
        .time_s = estimate->time_s,
        .time_lo_s = clamp_to_nonnegative(estimate->time_s - estimate->time_half_width_s),
        .time_hi_s = estimate->time_s + estimate->time_half_width_s,
        .power_w = power_w,
        .power_lo_w = clamp_to_nonnegative(power_w - half_width_w),
        .power_hi_w = power_w + half_width_w,
        .energy_j = estimate->energy_j,
        .energy_lo_j = clamp_to_nonnegative(estimate->energy_j - half_width_j),
        .energy_hi_j = estimate->energy_j + half_width_j};
}

bool kw_is_extrapolated(const kw_estimate *estimate)
{
    return estimate->extrapolated_j > EXTRAPOLATED_FRACTION * estimate->energy_j ||
           estimate->untrained_j > CLOCK_MARGIN * estimate->energy_j;
}

const kw_term *kw_find_bottleneck_term(const kw_model *model, const kw_estimate *estimate)
{
    const kw_term *bottleneck = nullptr;
    double max_load = 0.5;
    for (size_t t = 0; t < model->term_count; t++) {
        const kw_term *term = &model->terms[t];
        double load = 0;
        /* DRAM reads and writes share one bus, so their loads add. */
        for (size_t other = 0; other < model->term_count; other++)
            if (other == t ||
                (kw_is_dram_traffic(term) && kw_is_dram_traffic(&model->terms[other])))
                load += estimate->loads[other] / estimate->time_s;
        if (term->is_throughput && term->max_rate > 0 && load > max_load) {
            bottleneck = term;
            max_load = load;
        }
    }
    return bottleneck;
}
