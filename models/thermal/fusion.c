/* The difference between the filter's power and the counters' has causes in the machine and in the
 * workload. A Kalman smoother separates them by how each varies in time. Idle time and time at the
 * power limit anchor the machine's, since the workload has no effect then. */
#include "models/thermal/fusion.h"

#include <glib.h>
#include <math.h>

enum {
    INLET,      /* watts: the inlet temperature, which drifts */
    START_HEAT, /* watts: heat stored before the run, which decays */
    SINK_HEAT,  /* watts: the same in the heat sink, which decays more slowly */
    GAIN,       /* the error of the filter's scale */
    PLATE_GAIN, /* the same for the response of the heat sink's base, in a few seconds */
    SLOW_GAIN,  /* the same for the heat sink's response, which the chassis and its fans decide */
    FAN,        /* the change of that response from a stopped fan to one at full speed */
    NEIGHBOUR,  /* degrees at the inlet for each degree of the hottest other GPU */
    RUN_DATA,   /* the counters' relative error that all of the program shares */
    PHASE_DATA, /* the rest of it, which changes with the workload */
    HOT_SPOT,   /* the filter's relative error, which changes with the workload */
    STATE_COUNT
};
static_assert(STATE_COUNT == KW_KALMAN_STATES);

/* Standard deviations of the priors. */
constexpr double INLET_SD_W = 1000;
constexpr double START_HEAT_SD_W = 120;
constexpr double SINK_HEAT_SD_C = 5;
constexpr double FAN_SD = 0.6;
/* In a public log of eight H800s, those in an exhaust warm by this fraction of the others' rise. */
constexpr double NEIGHBOUR_SD = 0.3;
constexpr double RUN_DATA_SD = 0.12;
constexpr double PHASE_DATA_SD = 0.25;
static const double gain_sds[] = {
    [KW_THERMAL_OTHER_GPU] = 0.1, [KW_THERMAL_REFERENCE] = 0.06, [KW_THERMAL_METER] = 0.03};
static const double slow_gain_sds[] = {
    [KW_THERMAL_OTHER_GPU] = 0.3, [KW_THERMAL_REFERENCE] = 0.2, [KW_THERMAL_METER] = 0.06};
constexpr double PLATE_GAIN_TIME_S = 5;
constexpr double SLOW_GAIN_TIME_S = 40;
constexpr double INLET_DRIFT_W = 1; /* in one second; it grows with the root of the time */
/* A filter's noise_w is of 0.5 s, and includes the steps that STEP_NOISE_FRACTION accounts for. */
constexpr double NOISE_PERIOD_S = 0.32;
/* Heat in the die from before the run leaves within a second. */
constexpr double START_NOISE_W = 60;
constexpr double START_NOISE_TIME_S = 0.7;
constexpr double AVERAGED_S = 1; /* a correction's interval is for a mean over this long */
/* The fraction of a step in power that the sensors' lag can move to the adjacent period. */
constexpr double STEP_NOISE_FRACTION = 0.3;
constexpr double STATIC_POWER_SD_W = 5; /* of the idle power that anchors INLET */

/* The workload is new once the terms' shares of the power have moved by this much in total. */
constexpr double MIN_SHARE_CHANGE = 0.1;
constexpr double FULL_SHARE_CHANGE = 0.4;
/* A coarse source misses most changes of workload, so each period counts as having moved this much.
 */
constexpr double COARSE_SHARE_CHANGE = 0.12;
constexpr double MIN_BUSY_W = 20;
/* Data can change while the counters do not. An innovation of this many deviations shows it. */
constexpr double DATA_CHANGE_SIGMAS = 3;
constexpr double OUTLIER_SIGMAS = 1.5;

/* The counters' error is usually within their interval, but unusual data takes it far outside. */
constexpr double UNUSUAL_PROBABILITY = 0.2;
constexpr double USUAL_SD_FRACTION = 0.7; /* the rest of the interval is for unusual data */
constexpr double UNUSUAL_SD = 0.35;
constexpr double SIGMAS_AT_90_PERCENT = 1.645;

/* Data changes the power of long wires most, and those are far from the core's sensor. So the part
 * of a change that the filter sees is that of the dynamic power, raised to this exponent. */
constexpr double SEEN_EXPONENT = 1.5;

constexpr double LEAKAGE_PER_DEGREE = 0.0075; /* of idle power, as on H100s and H200s */
constexpr double MAX_LEAKAGE_DEGREES = 20;

/* A period is corrected if the measurements have removed this much of the prior variance. */
constexpr double MIN_VARIANCE_REDUCTION = 0.5;
/* All-zero data saves about half of the dynamic power, and no data adds that much. */
constexpr double MAX_PLAUSIBLE_FRACTION = 0.7;
constexpr double MAX_IMPLAUSIBLE_TIME_FRACTION = 0.2;
constexpr double MAX_MEAN_SQUARED_INNOVATION = 4;
constexpr double MAX_GAIN_ERROR = 0.3;
constexpr double MIN_CORRECTED_S = 1;
constexpr double MAX_SAVED_FRACTION = 0.95;

static double square(double value)
{
    return value * value;
}

static double compute_wake_w(const kw_thermal_filter *filter, const kw_counted_period *period)
{
    return filter->wake_weight * fmin(period->dynamic_w, period->max_wake_w);
}

/* The measurement assumed the unseen wake power of the predicted load. This returns error_w with
 * that of the load which the temperatures show. */
static double correct_wake_error_w(const kw_thermal_filter *filter, const kw_counted_period *period,
                                   double error_w)
{
    const double seen_w = period->dynamic_w + error_w - compute_wake_w(filter, period);
    return seen_w - period->dynamic_w +
           filter->wake_weight * CLAMP(seen_w / (1 - filter->wake_weight), 0, period->max_wake_w);
}

static double compute_unseen_w(const kw_thermal_filter *filter, const kw_counted_period *period)
{
    double unseen_w = 0;
    for (int u = 0; u < KW_REMOTE_UNIT_COUNT; u++)
        unseen_w += filter->unit_weights[u] * period->remote_unit_w[u];
    return unseen_w;
}

/* From 0 for the same workload to 1 for an unrelated one. */
static double compute_workload_change(const kw_counted_period *previous,
                                      const kw_counted_period *period)
{
    if (!(previous->dynamic_w > MIN_BUSY_W && period->dynamic_w > MIN_BUSY_W))
        return 1;
    double share_change = period->is_coarse ? COARSE_SHARE_CHANGE : 0;
    for (size_t t = 0; t < KW_MAX_TERMS; t++)
        share_change +=
            fabs(period->term_w[t] / period->dynamic_w - previous->term_w[t] / previous->dynamic_w);
    /* A coarse source has so few terms that a new workload may show only in their sum. */
    share_change += fabs(1 - previous->dynamic_w / period->dynamic_w) / 2;
    return CLAMP((share_change - MIN_SHARE_CHANGE) / (FULL_SHARE_CHANGE - MIN_SHARE_CHANGE), 0, 1);
}

/* The power of which the counters' error is a fraction. For a coarse source it follows the
 * interval, since light work can draw several times the predicted dynamic power. */
static double compute_error_scale_w(const kw_counted_period *period)
{
    const double interval_scale_w = period->half_width_w / SIGMAS_AT_90_PERCENT / RUN_DATA_SD;
    return period->free_dynamic_w *
           fmax(1, interval_scale_w /
                       (period->is_coarse ? period->dynamic_w + MIN_BUSY_W : period->power_w));
}

/* A coarse source only approximates the remote units' power. */
static double get_hot_spot_sd(const kw_thermal_filter *filter, const kw_counted_period *period)
{
    return filter->hot_spot_fraction * (period->is_coarse && filter->uses_units ? 3 : 1);
}

/* With a coarse source only the power limit shows the gains, and hot spots bias that. So the
 * coefficients are trusted more. */
static void start_fusion(kw_thermal_fusion *fusion, bool is_coarse)
{
    const kw_thermal_level level = fusion->thermal->level;
    const double sink_degree_w =
        fusion->filter->coefficients[KW_CORE_SENSOR][KW_SENSOR_FEATURES - 1] +
        fusion->filter->coefficients[KW_MEMORY_SENSOR][KW_SENSOR_FEATURES - 1];
    const double slow_gain_sd = slow_gain_sds[level] / (is_coarse ? 3 : 1);
    const double sds[STATE_COUNT] = {[INLET] = INLET_SD_W,
                                     [START_HEAT] = START_HEAT_SD_W,
                                     [SINK_HEAT] = SINK_HEAT_SD_C * sink_degree_w,
                                     [GAIN] = gain_sds[level] /
                                              (is_coarse && level != KW_THERMAL_OTHER_GPU ? 2 : 1),
                                     [PLATE_GAIN] = slow_gain_sd / 2,
                                     [SLOW_GAIN] = slow_gain_sd,
                                     [FAN] = FAN_SD,
                                     [NEIGHBOUR] = NEIGHBOUR_SD,
                                     [RUN_DATA] = RUN_DATA_SD};
    for (int i = 0; i < STATE_COUNT; i++)
        fusion->state.covariance[i][i] = square(sds[i]);
}

static kw_kalman_step build_step(const kw_thermal_fusion *fusion, const kw_counted_period *period,
                                 const kw_thermal_features *features, double change)
{
    const kw_thermal_filter *filter = fusion->filter;
    const double unseen_w = compute_unseen_w(filter, period), seen_w = period->dynamic_w - unseen_w,
                 error_scale_w =
                     compute_error_scale_w(period) * seen_w / fmax(period->dynamic_w, 1),
                 step_w = period->power_w - fusion->previous.power_w;
    kw_kalman_step step = {
        .factors = {[INLET] = 1,
                    [START_HEAT] = exp(-period->time_s / KW_START_TRANSIENT_S),
                    [SINK_HEAT] = exp(-period->time_s / SLOW_GAIN_TIME_S),
                    [GAIN] = 1,
                    [PLATE_GAIN] = 1,
                    [SLOW_GAIN] = 1,
                    [FAN] = 1,
                    [NEIGHBOUR] = 1,
                    [RUN_DATA] = 1,
                    [PHASE_DATA] = sqrt(1 - change),
                    [HOT_SPOT] = sqrt(1 - change)},
        .process_variances = {[INLET] = square(INLET_DRIFT_W) * period->time_s,
                              [PHASE_DATA] = square(PHASE_DATA_SD) * change,
                              [HOT_SPOT] = square(get_hot_spot_sd(filter, period)) * change},
        .measurement = NAN,
        .noise_variance = 1};
    if (isnan(period->power_w))
        return step;
    const double weights[STATE_COUNT] = {
        [INLET] = 1,
        [START_HEAT] = 1,
        [SINK_HEAT] = 1,
        [GAIN] = seen_w,
        [PLATE_GAIN] = fusion->plate_w,
        [SLOW_GAIN] = fusion->slow_w,
        [FAN] = fusion->slow_w * features->cooling_changes[KW_FAN_PERCENT] / 100,
        [NEIGHBOUR] = kw_get_degree_w(filter) * features->cooling_changes[KW_NEIGHBOUR_C],
        [RUN_DATA] = error_scale_w,
        [PHASE_DATA] = error_scale_w,
        [HOT_SPOT] = seen_w};
    memcpy(step.weights, weights, sizeof weights);
    step.measurement = kw_apply_thermal_filter(filter, features) + unseen_w +
                       compute_wake_w(filter, period) - period->power_w -
                       fusion->thermal->counting_w * period->counting_fraction;
    step.noise_variance =
        square(filter->noise_w) * NOISE_PERIOD_S / period->time_s +
        (fusion->previous.power_w > 0 ? square(STEP_NOISE_FRACTION * step_w) : 0) +
        square(START_NOISE_W *
               exp(-fusion->measurement_count * period->time_s / START_NOISE_TIME_S));
    return step;
}

static void track_changes(kw_thermal_fusion *fusion, double power_w, double core_c)
{
    if (fusion->measurement_count == 0) {
        fusion->first_power_w = power_w;
        fusion->first_core_c = core_c;
    }
    fusion->has_core_changed |= fabs(core_c - fusion->first_core_c) > 0.5;
    fusion->has_power_changed |=
        fabs(power_w - fusion->first_power_w) > 0.5 * fusion->first_power_w;
}

/* Advances fusion->state by one period, and returns the predicted step. */
static kw_kalman_step filter_period(kw_thermal_fusion *fusion, const kw_counted_period *period,
                                    const kw_thermal_features *features)
{
    if (fusion->state.covariance[GAIN][GAIN] == 0)
        start_fusion(fusion, period->is_coarse);
    if (!isnan(period->power_w)) {
        fusion->plate_w +=
            (period->dynamic_w - fusion->plate_w) * -expm1(-period->time_s / PLATE_GAIN_TIME_S);
        fusion->slow_w +=
            (period->dynamic_w - fusion->slow_w) * -expm1(-period->time_s / SLOW_GAIN_TIME_S);
    }
    kw_kalman_step step =
        build_step(fusion, period, features, compute_workload_change(&fusion->previous, period));
    kw_kalman_predict(&fusion->state, &step);
    if (square(step.innovation) > square(DATA_CHANGE_SIGMAS) * step.innovation_variance) {
        step = build_step(fusion, period, features, 1);
        kw_kalman_predict(&fusion->state, &step);
    }
    if (!isnan(step.innovation)) {
        fusion->innovation_squares += square(step.innovation) / step.innovation_variance;
        track_changes(fusion, period->power_w, features->values[KW_CORE_SENSOR][0]);
        fusion->measurement_count++;
        if (period->dynamic_w < MIN_BUSY_W) {
            fusion->idle_s += period->time_s;
            fusion->idle_core_c += (features->values[KW_CORE_SENSOR][0] - fusion->idle_core_c) *
                                   period->time_s / fusion->idle_s;
        }
    }
    /* The counters' error has heavy tails. A remaining outlier must not move the machine's states.
     */
    const double excess = square(step.innovation / OUTLIER_SIGMAS) - step.innovation_variance;
    if (excess > 0 && period->free_dynamic_w > MIN_BUSY_W) {
        step.process_variances[PHASE_DATA] += excess / square(step.weights[PHASE_DATA]);
        kw_kalman_predict(&fusion->state, &step);
    }
    fusion->state = kw_kalman_update(&step);
    fusion->previous = *period;
    return step;
}

typedef struct {
    double mean, variance;
} gaussian;

/* Returns what the measurements alone say about the counters' error, in watts: the estimate in
 * `state` with its Gaussian prior divided out. The mean is NAN if they say too little. */
static gaussian measure_error(const kw_thermal_filter *filter, const kw_counted_period *period,
                              const kw_kalman_step *step, const kw_kalman_state *state)
{
    double weights[STATE_COUNT] = {}, variance;
    memcpy(weights + RUN_DATA, step->weights + RUN_DATA,
           (STATE_COUNT - RUN_DATA) * sizeof *weights);
    const double mean = kw_kalman_project(state, weights, &variance),
                 hot_spot_variance = square(get_hot_spot_sd(filter, period) * weights[HOT_SPOT]),
                 prior_variance = square(RUN_DATA_SD * weights[RUN_DATA]) +
                                  square(PHASE_DATA_SD * weights[PHASE_DATA]) + hot_spot_variance,
                 reduction = 1 - variance / prior_variance,
                 seen_fraction = pow(weights[HOT_SPOT] / period->dynamic_w,
                                     period->is_coarse ? 1 : SEEN_EXPONENT) *
                                 (1 + state->mean[GAIN]);
    if (isnan(step->measurement) || !(period->data_dependent_w > 0) ||
        !(reduction >= MIN_VARIANCE_REDUCTION))
        return (gaussian){.mean = NAN};
    /* The part of the variance that comes from this period's own noise averages out. */
    const double new_variance = step->process_variances[PHASE_DATA] * square(weights[PHASE_DATA]),
                 noise_gain = new_variance / (new_variance + step->noise_variance);
    variance -= fmin(variance, square(noise_gain) * step->noise_variance) *
                fmax(0, 1 - period->time_s / AVERAGED_S);
    return (gaussian){
        .mean = correct_wake_error_w(filter, period, mean / reduction / seen_fraction),
        .variance = (variance / reduction + hot_spot_variance + square(STATIC_POWER_SD_W)) /
                    square(seen_fraction)};
}

/* The posterior of the counters' error under a mixture of two zero-mean priors. So a small
 * disagreement is shared between the two signals, and a large one is the counters' fault. */
static gaussian combine_with_prior(const kw_counted_period *period, gaussian measured)
{
    const double usual_sd = (period->is_coarse ? 1 : USUAL_SD_FRACTION) * period->half_width_w /
                            SIGMAS_AT_90_PERCENT * period->free_dynamic_w / period->dynamic_w;
    const double prior_variances[] = {
        square(usual_sd), square(fmax(UNUSUAL_SD * period->free_dynamic_w, 2 * usual_sd))};
    double log_odds = log(UNUSUAL_PROBABILITY / (1 - UNUSUAL_PROBABILITY));
    gaussian parts[2];
    for (int i = 0; i < 2; i++) {
        const double total = prior_variances[i] + measured.variance;
        log_odds += (i ? -0.5 : 0.5) * (square(measured.mean) / total + log(total));
        parts[i] = (gaussian){.mean = measured.mean * prior_variances[i] / total,
                              .variance = measured.variance * prior_variances[i] / total};
    }
    const double unusual = 1 / (1 + exp(-log_odds)), usual = 1 - unusual;
    return (gaussian){.mean = usual * parts[0].mean + unusual * parts[1].mean,
                      .variance = usual * parts[0].variance + unusual * parts[1].variance +
                                  usual * unusual * square(parts[1].mean - parts[0].mean)};
}

static bool is_implausible(const kw_counted_period *period, gaussian measured)
{
    return fabs(measured.mean) - 2 * sqrt(measured.variance) >
           MAX_PLAUSIBLE_FRACTION * compute_error_scale_w(period);
}

static kw_thermal_correction compute_correction(const kw_counted_period *period, gaussian measured)
{
    if (isnan(measured.mean) || is_implausible(period, measured))
        return (kw_thermal_correction){.half_width = period->half_width_w / period->power_w};
    const gaussian error = combine_with_prior(period, measured);
    const double change = fmax(fmin(error.mean, period->limit_w - period->power_w),
                               -MAX_SAVED_FRACTION * period->free_dynamic_w) /
                          period->data_dependent_w;
    return (kw_thermal_correction){.change = change,
                                   .half_width =
                                       SIGMAS_AT_90_PERCENT * sqrt(error.variance) /
                                       (period->power_w + change * period->data_dependent_w),
                                   .share = 1};
}

/* The temperatures give power relative to idle, so they miss the leakage of a warmer idle GPU. */
static double compute_static_change(const kw_thermal_fusion *fusion)
{
    const double excess_c = fusion->idle_core_c - fusion->thermal->idle_c;
    return fusion->thermal->idle_c > 0 && fusion->idle_s > 0
               ? LEAKAGE_PER_DEGREE * CLAMP(excess_c, -MAX_LEAKAGE_DEGREES, MAX_LEAKAGE_DEGREES)
               : 0;
}

static bool is_inconsistent(const kw_thermal_fusion *fusion)
{
    const bool is_stuck = fusion->has_power_changed && !fusion->has_core_changed;
    return is_stuck ||
           fusion->innovation_squares > MAX_MEAN_SQUARED_INNOVATION * fusion->measurement_count ||
           fabs(fusion->state.mean[GAIN]) > MAX_GAIN_ERROR;
}

const char *kw_fuse_periods(kw_thermal_fusion fusion, const kw_counted_period *periods,
                            const kw_thermal_features *features, size_t period_count,
                            kw_thermal_correction *corrections)
{
    g_autofree kw_kalman_step *steps = g_new(kw_kalman_step, period_count);
    for (size_t p = 0; p < period_count; p++)
        steps[p] = filter_period(&fusion, &periods[p], &features[p]);
    kw_kalman_smooth(steps, period_count);
    double corrected_s = 0, implausible_s = 0;
    for (size_t p = 0; p < period_count; p++) {
        const gaussian measured =
            measure_error(fusion.filter, &periods[p], &steps[p], &steps[p].state);
        corrections[p] = compute_correction(&periods[p], measured);
        corrections[p].static_change = compute_static_change(&fusion);
        corrected_s += corrections[p].share * periods[p].time_s;
        implausible_s += is_implausible(&periods[p], measured) * periods[p].time_s;
    }
    if (is_inconsistent(&fusion) ||
        implausible_s > MAX_IMPLAUSIBLE_TIME_FRACTION * (corrected_s + implausible_s))
        return "the temperatures do not follow the load as the thermal model expects";
    return corrected_s < MIN_CORRECTED_S
               ? "the run needs idle time and a second of work below the power limit"
               : nullptr;
}

kw_thermal_correction kw_fuse_next_period(kw_thermal_fusion *fusion,
                                          const kw_counted_period *period,
                                          const kw_thermal_features *features)
{
    const kw_kalman_step step = filter_period(fusion, period, features);
    if (is_inconsistent(fusion))
        return compute_correction(period, (gaussian){.mean = NAN});
    kw_thermal_correction correction =
        compute_correction(period, measure_error(fusion->filter, period, &step, &fusion->state));
    correction.static_change = compute_static_change(fusion);
    return correction;
}
