#include "models/thermal/filter.h"

#include <math.h>

constexpr double MIN_COVERED_FRACTION = 0.95;
constexpr double START_WINDOW_S = 20; /* in which a rise of power is evidence of an idle start */
/* That evidence grows from none to proof between these fractions of the range of power. */
constexpr double MIN_RISE_FRACTION = 0.15;
constexpr double IDLE_RISE_FRACTION = 0.5;
constexpr double MIN_AVERAGED_S = 1.5; /* a shorter mean has the noise of whole degrees */

const kw_thermal_filter *kw_select_thermal_filter(const kw_thermal_model *thermal, bool has_memory,
                                                  bool has_units)
{
    const kw_thermal_filter *best = nullptr;
    for (size_t i = 0; i < thermal->filter_count; i++) {
        const kw_thermal_filter *filter = &thermal->filters[i];
        if ((has_memory || !filter->uses_memory) && (has_units || !filter->uses_units) &&
            (!best || 2 * filter->uses_memory + filter->uses_units >
                          2 * best->uses_memory + best->uses_units))
            best = filter;
    }
    return best;
}

double kw_apply_thermal_filter(const kw_thermal_filter *filter, const kw_thermal_features *features)
{
    double power_w = filter->offset_w;
    for (int s = 0; s <= filter->uses_memory; s++)
        for (int f = 0; f < KW_SENSOR_FEATURES; f++)
            power_w += filter->coefficients[s][f] * features->values[s][f];
    return power_w;
}

/* The power that would hold the first temperatures steady; NAN if no period has readings. */
static double compute_start_power_w(const kw_thermal_filter *filter,
                                    const kw_thermal_features *features, size_t period_count)
{
    double power_w = NAN;
    for (size_t p = 0; p < period_count && isnan(power_w); p++) {
        kw_thermal_features steady = {};
        for (int s = 0; s < KW_SENSOR_COUNT; s++) /* the slowest low-pass filter has barely moved */
            steady.values[s][0] =
                features[p].values[s][0] - features[p].values[s][KW_SENSOR_FEATURES - 1];
        power_w = kw_apply_thermal_filter(filter, &steady);
    }
    return power_w;
}

typedef struct {
    double min_w, early_max_w; /* the latter is of the first START_WINDOW_S */
} power_extremes;

static power_extremes find_extremes(const kw_thermal_filter *filter,
                                    const kw_thermal_features *features, size_t period_count,
                                    double period_s)
{
    const size_t width = (size_t)ceil(MIN_AVERAGED_S / period_s);
    power_extremes extremes = {.min_w = NAN, .early_max_w = NAN};
    for (size_t p = 0; p + width <= period_count; p++) {
        double mean_w = 0;
        for (size_t i = p; i < p + width; i++)
            mean_w += kw_apply_thermal_filter(filter, &features[i]) / (double)width;
        extremes.min_w = fmin(extremes.min_w, mean_w);
        if ((double)p * period_s < START_WINDOW_S)
            extremes.early_max_w = fmax(extremes.early_max_w, mean_w);
    }
    return extremes;
}

/* A GPU that is still hot from earlier work reads as if it drew power. If the estimate then rises
 * steeply, the GPU was idle, and its excess at the start was stored heat, which is subtracted.
 * Otherwise that excess may be either heat or work, and widens the interval. */
kw_thermal_estimate kw_estimate_log_power(const kw_thermal_filter *filter,
                                          const kw_thermal_features *features, size_t period_count,
                                          double period_s)
{
    double sum_w = 0, covered_count = 0;
    for (size_t p = 0; p < period_count; p++) {
        const double power_w = kw_apply_thermal_filter(filter, &features[p]);
        if (!isnan(power_w)) {
            sum_w += power_w;
            covered_count++;
        }
    }
    const power_extremes extremes = find_extremes(filter, features, period_count, period_s);
    const double start_w = compute_start_power_w(filter, features, period_count),
                 rise_fraction =
                     (extremes.early_max_w - start_w) / (filter->max_w - filter->idle_w),
                 idle_weight = fmin(1, fmax(0, rise_fraction - MIN_RISE_FRACTION) /
                                           (IDLE_RISE_FRACTION - MIN_RISE_FRACTION)),
                 true_start_w = start_w + idle_weight * (filter->idle_w - start_w),
                 time_s = (double)period_count * period_s,
                 transient_fraction =
                     KW_START_TRANSIENT_S * -expm1(-time_s / KW_START_TRANSIENT_S) / time_s;
    const double mean_w = sum_w / covered_count - (start_w - true_start_w) * transient_fraction;
    if (!(covered_count >= MIN_COVERED_FRACTION * (double)period_count) || isnan(mean_w))
        return (kw_thermal_estimate){.power_w = NAN, .half_width_w = NAN};
    const double power_w = fmax(mean_w, filter->idle_w);
    return (kw_thermal_estimate){
        .power_w = power_w,
        .min_power_w = extremes.min_w,
        .half_width_w = hypot(fmax(filter->log_half_width * power_w, kw_get_degree_w(filter) / 2),
                              fmax(0, true_start_w - filter->idle_w) * transient_fraction)};
}
