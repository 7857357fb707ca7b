/* Turns temperature readings into the inputs of a thermal filter. */
#pragma once

#include <stddef.h>

enum { KW_CORE_SENSOR, KW_MEMORY_SENSOR, KW_SENSOR_COUNT };

/* What changes a GPU's cooling: its fan, and the core of the machine's hottest other GPU. */
enum { KW_FAN_PERCENT, KW_NEIGHBOUR_C, KW_COOLING_INPUT_COUNT };

/* A sensor's features are its temperature, and then its excess over each of four low-pass filters
 * of it, whose time constants are 0.3, 1.5, 5 and 40 s. */
constexpr int KW_SENSOR_FEATURES = 5;

/* A reading holds until the next one. NAN is a sensor that gave none. */
typedef struct {
    double t_s;
    double celsius[KW_SENSOR_COUNT];
    double cooling[KW_COOLING_INPUT_COUNT]; /* 0 if there is none */
} kw_temperature_sample;

/* The means over a time interval, in degrees. A sensor's are NAN if its readings do not cover it.
 */
typedef struct {
    double values[KW_SENSOR_COUNT][KW_SENSOR_FEATURES];
    double cooling_changes[KW_COOLING_INPUT_COUNT]; /* since the first reading, low-passed */
} kw_thermal_features;

/* Writes the features of period_count consecutive periods, the first of which starts at time 0.
 * `samples` is sorted by time. The filters start in the steady state of the first reading. */
void kw_compute_thermal_features(const kw_temperature_sample *samples, size_t sample_count,
                                 double period_s, size_t period_count,
                                 kw_thermal_features *features);

/* The low-pass filters' state, for readings that arrive one at a time. It starts as zeros. */
typedef struct {
    struct {
        double celsius; /* of the latest valid reading; 0 before the first */
        double reading_s, integrated_s;
        double low_pass[KW_SENSOR_FEATURES];
        double integrals[KW_SENSOR_FEATURES], covered_s;
    } sensors[KW_SENSOR_COUNT];
    struct {
        double first, latest, low_pass_change;
    } cooling[KW_COOLING_INPUT_COUNT];
    bool has_sample;
    double max_gap_s; /* a reading holds for at most this long; 0 selects the default */
    double period_start_s;
} kw_thermal_history;

void kw_add_temperature_sample(kw_thermal_history *history, kw_temperature_sample sample);

/* Returns the features of the time from the previous call, or from 0, to end_s. */
kw_thermal_features kw_end_thermal_period(kw_thermal_history *history, double end_s);

/* Returns NULL if `sensor` is usable, and otherwise the fault, such as "is stuck". */
const char *kw_find_sensor_fault(const kw_temperature_sample *samples, size_t sample_count,
                                 int sensor);
