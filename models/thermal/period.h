/* What the counters predict for one period of a run, in the terms that a thermal model needs. */
#pragma once

#include "models/power/predict.h"
#include "models/thermal/filter.h"

constexpr double KW_THERMAL_PERIOD_S = 0.25;

/* Sums over the period. It starts as zeros. */
typedef struct {
    kw_estimate free, capped; /* the latter is the work that the driver reported as capped */
    kw_limited_sums limited;
    double counting_s;   /* the time in which PM sampling adds to the power */
    double count_excess; /* the fraction by which kw_period_sum_rescale raised the dynamic energy */
} kw_period_sum;

/* Adds `fraction` of an input and its estimate with no power limit. */
void kw_period_sum_add(kw_period_sum *sum, const kw_model *model, const kw_model_input *input,
                       const kw_estimate *estimate, double fraction);

/* Multiplies each dynamic term of `sum` by its ratio in `actual` to `expected`, where that is
 * finite.
 */
void kw_period_sum_rescale(kw_period_sum *sum, const kw_model *model, const kw_estimate *actual,
                           const kw_estimate *expected);

/* Mean powers. They are NAN if the period has no prediction. */
typedef struct {
    double time_s;
    double power_w, half_width_w; /* of the program without counters */
    double limit_w;               /* the power at the limit; NAN if it is unknown */
    double dynamic_w;
    /* The dynamic power that the limit does not determine, and its data-dependent part. */
    double free_dynamic_w, data_dependent_w;
    /* The latter for the work at the limit, and the `change` that puts that work at the limit. Both
     * are 0 if the limit determines none. */
    double capped_data_dependent_w, capped_change;
    double remote_unit_w[KW_REMOTE_UNIT_COUNT];
    double max_wake_w; /* kw_get_wake_w */
    double counting_fraction;
    double count_excess;         /* as in kw_period_sum */
    bool is_coarse;              /* the counter source */
    double term_w[KW_MAX_TERMS]; /* of the dynamic terms; 0 for the others */
} kw_counted_period;

kw_counted_period kw_summarize_period(const kw_model *model, const kw_period_sum *sum,
                                      double limit_w);

/* The first watts above idle wake the memory's interface and the buses, and barely warm a sensor.
 */
static inline double kw_get_wake_w(const kw_model *model)
{
    return 0.13 * model->mean_power_w;
}

void kw_compute_remote_unit_w(const kw_model *model, const kw_estimate *estimate,
                              double power_w[KW_REMOTE_UNIT_COUNT]);

/* True if the model's counters give the power that a filter does not see. With the memory's sensor
 * that is the L2's. Without, a coarse source's DRAM terms stand for both units. */
bool kw_has_remote_units(const kw_model *model, bool has_memory_sensor);
