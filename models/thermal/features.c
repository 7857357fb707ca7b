#include "models/thermal/features.h"

#include <math.h>

static const double time_constants_s[KW_SENSOR_FEATURES] = {[1] = 0.3, 1.5, 5, 40};

/* A reading describes the die this much earlier than the middle of the 100 ms that it holds for. */
constexpr double SENSOR_LAG_S = 0.15;
constexpr double HEAT_SINK_TIME_S = 20;
constexpr double DEFAULT_MAX_GAP_S = 3;
constexpr double MAX_GAP_INTERVALS = 3; /* the limit for a log whose interval is long */
constexpr double MIN_COVERED_FRACTION = 0.5;
constexpr double MAX_CELSIUS = 125;
/* A step of a GPU's whole power moves a sensor by about 15 degrees in a second. */
constexpr double MAX_STEP_C = 35;
constexpr double MAX_STEP_S = 1.5;
constexpr double STUCK_RANGE_C = 6; /* of one sensor, while the other never changes */

static bool is_valid_reading(double celsius)
{
    return celsius > 0 && celsius < MAX_CELSIUS;
}

/* Integrates the features exactly, for a temperature that is constant until until_s. */
static void integrate_sensor(kw_thermal_history *history, int sensor_index, double until_s)
{
    typeof(*history->sensors) *sensor = &history->sensors[sensor_index];
    const double elapsed_s = until_s - sensor->integrated_s;
    if (sensor->celsius == 0 || elapsed_s <= 0)
        return;
    const bool is_covered =
        until_s > history->period_start_s &&
        until_s - sensor->reading_s <= fmax(history->max_gap_s, DEFAULT_MAX_GAP_S);
    for (int f = 1; f < KW_SENSOR_FEATURES; f++) {
        const double rise =
            (sensor->celsius - sensor->low_pass[f]) * -expm1(-elapsed_s / time_constants_s[f]);
        sensor->low_pass[f] += rise;
        sensor->integrals[f] += is_covered * rise * time_constants_s[f];
    }
    sensor->integrals[0] += is_covered * sensor->celsius * elapsed_s;
    sensor->covered_s += is_covered * elapsed_s;
    sensor->integrated_s = until_s;
}

void kw_add_temperature_sample(kw_thermal_history *history, kw_temperature_sample sample)
{
    const double t_s = sample.t_s - SENSOR_LAG_S;
    for (int i = 0; i < KW_COOLING_INPUT_COUNT; i++) {
        if (!history->has_sample)
            history->cooling[i].first = sample.cooling[i];
        history->cooling[i].latest = sample.cooling[i];
    }
    history->has_sample = true;
    for (int s = 0; s < KW_SENSOR_COUNT; s++) {
        if (!is_valid_reading(sample.celsius[s]))
            continue;
        typeof(*history->sensors) *sensor = &history->sensors[s];
        integrate_sensor(history, s, fmin(t_s, history->period_start_s));
        integrate_sensor(history, s, t_s);
        if (sensor->celsius == 0) {
            sensor->integrated_s = t_s;
            for (int f = 1; f < KW_SENSOR_FEATURES; f++)
                sensor->low_pass[f] = sample.celsius[s];
        }
        sensor->celsius = sample.celsius[s];
        sensor->reading_s = t_s;
    }
}

kw_thermal_features kw_end_thermal_period(kw_thermal_history *history, double end_s)
{
    kw_thermal_features features;
    for (int s = 0; s < KW_SENSOR_COUNT; s++) {
        typeof(*history->sensors) *sensor = &history->sensors[s];
        integrate_sensor(history, s, history->period_start_s);
        integrate_sensor(history, s, end_s);
        const bool is_covered =
            sensor->covered_s > MIN_COVERED_FRACTION * (end_s - history->period_start_s);
        for (int f = 0; f < KW_SENSOR_FEATURES; f++) {
            features.values[s][f] = is_covered ? sensor->integrals[f] / sensor->covered_s : NAN;
            sensor->integrals[f] = 0;
        }
        sensor->covered_s = 0;
    }
    for (int i = 0; i < KW_COOLING_INPUT_COUNT; i++) {
        typeof(*history->cooling) *input = &history->cooling[i];
        input->low_pass_change += (input->latest - input->first - input->low_pass_change) *
                                  -expm1((history->period_start_s - end_s) / HEAT_SINK_TIME_S);
        features.cooling_changes[i] = input->low_pass_change;
    }
    history->period_start_s = end_s;
    return features;
}

void kw_compute_thermal_features(const kw_temperature_sample *samples, size_t sample_count,
                                 double period_s, size_t period_count,
                                 kw_thermal_features *features)
{
    const double mean_interval_s =
        sample_count > 1
            ? (samples[sample_count - 1].t_s - samples->t_s) / (double)(sample_count - 1)
            : 0;
    kw_thermal_history history = {.max_gap_s = MAX_GAP_INTERVALS * mean_interval_s};
    for (size_t p = 0, i = 0; p < period_count; p++) {
        const double end_s = (double)(p + 1) * period_s;
        for (; i < sample_count && samples[i].t_s - SENSOR_LAG_S <= end_s; i++)
            kw_add_temperature_sample(&history, samples[i]);
        features[p] = kw_end_thermal_period(&history, end_s);
    }
}

typedef struct {
    size_t valid_count;
    double range_c;
    bool has_jump;
} sensor_summary;

static sensor_summary summarize_sensor(const kw_temperature_sample *samples, size_t sample_count,
                                       int sensor)
{
    sensor_summary summary = {};
    double min_c = NAN, max_c = NAN;
    const kw_temperature_sample *previous = nullptr;
    for (size_t i = 0; i < sample_count; i++) {
        const double celsius = samples[i].celsius[sensor];
        if (!is_valid_reading(celsius))
            continue;
        summary.valid_count++;
        summary.has_jump |= previous && samples[i].t_s - previous->t_s < MAX_STEP_S &&
                            fabs(celsius - previous->celsius[sensor]) > MAX_STEP_C;
        min_c = fmin(min_c, celsius);
        max_c = fmax(max_c, celsius);
        previous = &samples[i];
    }
    summary.range_c = max_c - min_c;
    return summary;
}

const char *kw_find_sensor_fault(const kw_temperature_sample *samples, size_t sample_count,
                                 int sensor)
{
    const sensor_summary summary = summarize_sensor(samples, sample_count, sensor),
                         other = summarize_sensor(samples, sample_count, !sensor);
    if (2 * summary.valid_count <= sample_count)
        return "has no valid readings";
    if (summary.has_jump)
        return "jumps implausibly";
    return summary.range_c == 0 && other.range_c >= STUCK_RANGE_C ? "is stuck" : nullptr;
}
