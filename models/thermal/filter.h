/* A thermal model: linear filters that give a GPU's power from its temperatures. */
#pragma once

#include "models/thermal/features.h"

#include <stdint.h>

/* The units whose heat the sensors see only in part: they are far from the core's sensor. */
enum { KW_L2_UNIT, KW_DRAM_UNIT, KW_REMOTE_UNIT_COUNT };

constexpr double KW_MAX_WAKE_WEIGHT = 0.6;

typedef struct {
    bool uses_memory; /* it needs the memory's sensor */
    bool uses_units;  /* it needs the power of the remote units, from counters */
    double coefficients[KW_SENSOR_COUNT][KW_SENSOR_FEATURES]; /* watts per degree */
    double unit_weights[KW_REMOTE_UNIT_COUNT]; /* the fraction of a unit's power that is unseen */
    double wake_weight;   /* likewise, of the first kw_get_wake_w of the dynamic power */
    double offset_w;      /* at the inlet temperature of the training data */
    double idle_w, max_w; /* the range of power in the training data */
    /* The standard deviations of the error that is new in each half second, and of the error that
     * lasts as long as a workload does, as a fraction of the power above idle. */
    double noise_w, hot_spot_fraction;
    double log_half_width; /* of the 90% interval of a log's energy, as a fraction */
} kw_thermal_filter;

/* What the filters were fitted to. */
typedef enum {
    KW_THERMAL_OTHER_GPU, /* another GPU of the same kind */
    KW_THERMAL_REFERENCE, /* this GPU's predicted power on the reference workloads */
    KW_THERMAL_METER      /* this GPU's meter */
} kw_thermal_level;

constexpr int KW_MAX_THERMAL_FILTERS = 4;

/* Plain data: it may be copied, and needs no freeing. */
typedef struct {
    kw_thermal_level level;
    int64_t fitted_s;  /* the Unix time of the training data's end; 0 if unknown */
    double counting_w; /* the power that PM sampling adds */
    double idle_c;     /* the core temperature at which the lab measured idle power; 0 if unknown */
    size_t filter_count;
    kw_thermal_filter filters[KW_MAX_THERMAL_FILTERS];
} kw_thermal_model;

/* Returns the best filter that needs no more than the available inputs, or NULL. */
const kw_thermal_filter *kw_select_thermal_filter(const kw_thermal_model *thermal, bool has_memory,
                                                  bool has_units);

/* The watts for each degree of a lasting change at the inlet. */
static inline double kw_get_degree_w(const kw_thermal_filter *filter)
{
    return filter->coefficients[KW_CORE_SENSOR][0] + filter->coefficients[KW_MEMORY_SENSOR][0];
}

/* Excludes the unseen power. NAN if a feature that the filter needs is. */
double kw_apply_thermal_filter(const kw_thermal_filter *filter,
                               const kw_thermal_features *features);

/* The error from an unknown thermal state at the start decays with this time constant. */
constexpr double KW_START_TRANSIENT_S = 8;

typedef struct {
    double power_w, half_width_w; /* the mean power, and its 90% interval */
    double min_power_w;           /* the lowest mean over a second or two */
} kw_thermal_estimate;

/* Estimates the mean power of period_count periods from temperatures alone. The power is NAN if
 * readings cover too few of them. */
kw_thermal_estimate kw_estimate_log_power(const kw_thermal_filter *filter,
                                          const kw_thermal_features *features, size_t period_count,
                                          double period_s);
