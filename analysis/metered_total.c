#include "analysis/metered_total.h"

#include "analysis/run_edges.h"
#include "analysis/spans.h"
#include "models/numeric/confidence_interval.h"
#include "models/power/devices.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

/* The priors of the counters' power. Hopper's is the median over an H200's workloads, and other
 * GPUs get the same fraction of their power limit. */
constexpr double HOPPER_COUNTING_W = 28;
constexpr double HOPPER_COUNTING_SD_W = 5;
constexpr double HOPPER_LIMIT_W = 700;
/* On an H200 the counters draw 35 W at 1980 MHz and 3 W at 345 MHz. */
constexpr double CLOCK_EXPONENT = 1.4;
/* Standard deviations, as fractions of the counters' power: between the workloads of one run, and
 * at the power limit, where counting lowers the clock instead. */
constexpr double WORKLOAD_SD = 0.06;
constexpr double CAPPED_SD = 0.3;

/* A step in power is measured from the ticks within this time of a switch. */
constexpr int64_t STEP_WINDOW_NS = 700 * KW_MS;
constexpr int MAX_STEP_TICKS = 64;
constexpr double MIN_TICK_SD_FRACTION = 0.01; /* of the power; a few ticks can agree by chance */
constexpr double MAX_STEADY_CHANGE = 0.25;
constexpr double MIN_STEP_SCALE = 0.3;
constexpr double MAX_STEP_DEVIATIONS = 3;
constexpr double EDGE_HALF_WIDTH = 0.5; /* as a fraction of the correction of the two edge ticks */
constexpr double DELAY_SD = 0.3;        /* as a fraction of the energy of the tracer's delay */

typedef struct {
    double mean, variance;
} gaussian;

/* The mean over an interval of the counters' power relative to that at the highest clock, and of
 * the same for the time at the power limit, which `scale` omits. */
typedef struct {
    double scale, capped_scale;
} counting_scale;

static counting_scale compute_scale(const kw_capture_gpu *gpu, kw_span span)
{
    counting_scale sum = {};
    const kw_rec_state *end, *first = kw_find_states(gpu, span, &end);
    for (const kw_rec_state *state = first; state < end; state++) {
        const double clock_fraction =
            state->core_mhz > 0 && gpu->attributes.max_core_mhz
                ? fmin(1, state->core_mhz / (double)gpu->attributes.max_core_mhz)
                : 1;
        if (kw_is_capped(state, &gpu->attributes))
            sum.capped_scale += 1 / (double)(end - first);
        else
            sum.scale += pow(clock_fraction, CLOCK_EXPONENT) / (double)(end - first);
    }
    return first < end ? sum : (counting_scale){.scale = 1};
}

/* Moves the values near the median to the front, and returns their count. A slow call of NVML can
 * shift a tenth of a tick's energy to its neighbour. */
static size_t remove_outliers(double *powers_w, size_t count)
{
    double workspace[MAX_STEP_TICKS];
    const double spread_w = gsl_stats_mad(powers_w, 1, count, workspace),
                 median_w = gsl_stats_median(powers_w, 1, count),
                 max_deviation_w =
                     MAX_STEP_DEVIATIONS * fmax(spread_w, MIN_TICK_SD_FRACTION * median_w);
    size_t retained_count = 0;
    for (size_t i = 0; i < count; i++)
        if (fabs(powers_w[i] - median_w) <= max_deviation_w)
            powers_w[retained_count++] = powers_w[i];
    return retained_count;
}

/* The mean power of the intervals inside `span`, with the variance of that mean; NAN for fewer
 * than two. They are read from the switch outwards, which `direction` gives as 1 or -1, until the
 * program's power changes. */
static gaussian measure_power(const GArray *intervals, kw_span span, int direction)
{
    double powers_w[MAX_STEP_TICKS];
    size_t count = 0;
    for (guint i = kw_count_spans_until(intervals, direction > 0 ? span.start_ns : span.end_ns);
         i < intervals->len && count < MAX_STEP_TICKS; i += (guint)direction) {
        const kw_interval *interval = &g_array_index(intervals, kw_interval, i);
        const double power_w = interval->energy_j / interval->time_s;
        const bool starts_inside = interval->span.start_ns >= span.start_ns,
                   ends_inside = interval->span.end_ns <= span.end_ns;
        if (!(direction > 0 ? ends_inside : starts_inside))
            break;
        if (!starts_inside || !ends_inside || isnan(power_w))
            continue;
        if (count >= 2 && fabs(power_w / powers_w[0] - 1) > MAX_STEADY_CHANGE)
            break;
        powers_w[count++] = power_w;
    }
    count = count ? remove_outliers(powers_w, count) : 0;
    if (count < 2)
        return (gaussian){NAN, NAN};
    const double mean_w = gsl_stats_mean(powers_w, 1, count);
    const double variance =
        gsl_stats_variance_m(powers_w, 1, count, mean_w) + pow(MIN_TICK_SD_FRACTION * mean_w, 2);
    return (gaussian){mean_w, variance / (double)count};
}

/* Appends the step across `change`, scaled to the highest clock, if it can be measured. `bounds`
 * reaches from the previous switch to the next. */
static void measure_step(const kw_capture_gpu *gpu, const GArray *intervals, kw_span change,
                         kw_span bounds, double sign, GArray *steps)
{
    const kw_span before = {MAX(bounds.start_ns, change.start_ns - STEP_WINDOW_NS),
                            change.start_ns},
                  after = {change.end_ns, MIN(bounds.end_ns, change.end_ns + STEP_WINDOW_NS)};
    const gaussian before_w = measure_power(intervals, before, -1),
                   after_w = measure_power(intervals, after, 1);
    const counting_scale scale = compute_scale(gpu, (kw_span){before.start_ns, after.end_ns});
    const gaussian step = {sign * (after_w.mean - before_w.mean) / scale.scale,
                           (before_w.variance + after_w.variance) / pow(scale.scale, 2)};
    if (isfinite(step.mean) && step.variance > 0 && scale.scale >= MIN_STEP_SCALE &&
        scale.capped_scale == 0)
        g_array_append_val(steps, step);
}

static GArray *measure_steps(const kw_capture_gpu *gpu, const GArray *intervals)
{
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(gaussian));
    const kw_counting_interval *bursts = (const void *)gpu->counting_intervals->data;
    for (guint i = 0, count = gpu->counting_intervals->len; i < count; i++) {
        measure_step(
            gpu, intervals, bursts[i].enabling,
            (kw_span){i ? bursts[i - 1].disabling.end_ns : 0, bursts[i].disabling.start_ns}, 1,
            steps);
        measure_step(gpu, intervals, bursts[i].disabling,
                     (kw_span){bursts[i].enabling.end_ns,
                               i + 1 < count ? bursts[i + 1].enabling.start_ns : KW_END_OF_TIME_NS},
                     -1, steps);
    }
    return steps;
}

static gaussian get_prior(const kw_capture_gpu *gpu)
{
    if (gpu->device && kw_is_hopper(gpu->device))
        return (gaussian){HOPPER_COUNTING_W, pow(HOPPER_COUNTING_SD_W, 2)};
    const double limit_w =
                     gpu->attributes.power_limit_mw ? gpu->attributes.power_limit_mw / 1e3 : NAN,
                 mean_w = HOPPER_COUNTING_W * fmin(1, limit_w / HOPPER_LIMIT_W);
    return (gaussian){mean_w, pow(mean_w / 2, 2)};
}

/* The program's own power can change at a switch. So a step counts only if it agrees with the
 * median of the prior and of all the steps that are more precise than the prior. */
static gaussian estimate_counting_w(const kw_capture_gpu *gpu, const GArray *intervals)
{
    g_autoptr(GArray) steps = measure_steps(gpu, intervals);
    const gaussian prior = get_prior(gpu), *items = (const gaussian *)(void *)steps->data;
    g_autofree double *means_w = g_new(double, steps->len + 1);
    size_t precise_count = 0;
    for (guint i = 0; i < steps->len; i++)
        if (items[i].variance < prior.variance)
            means_w[precise_count++] = items[i].mean;
    const bool has_majority = precise_count >= 2;
    means_w[has_majority ? precise_count : 0] = prior.mean;
    const double median_w = gsl_stats_median(means_w, 1, has_majority ? precise_count + 1 : 1),
                 median_variance = has_majority ? pow(WORKLOAD_SD * median_w, 2) : prior.variance;
    double weight = 1 / prior.variance, weighted_w = weight * prior.mean;
    for (guint i = 0; i < steps->len; i++) {
        if (fabs(items[i].mean - median_w) >
            MAX_STEP_DEVIATIONS * sqrt(items[i].variance + median_variance))
            continue;
        weight += 1 / items[i].variance;
        weighted_w += items[i].mean / items[i].variance;
    }
    const double mean_w = fmax(0, weighted_w / weight);
    return (gaussian){mean_w, 1 / weight + pow(WORKLOAD_SD * mean_w, 2)};
}

/* Seconds of counting inside the run, weighted by the fields of counting_scale. */
typedef struct {
    double scaled_s, capped_s;
    double switch_variance; /* of scaled_s, since a switch is not located exactly */
} counting_time;

/* Fills total->corrections. A switch is taken to be in the middle of its span. */
static counting_time correct_intervals(const kw_capture_gpu *gpu, kw_span run,
                                       kw_metered_total *total)
{
    counting_time sum = {};
    for (guint b = 0; b < gpu->counting_intervals->len; b++) {
        const kw_counting_interval burst =
            g_array_index(gpu->counting_intervals, kw_counting_interval, b);
        const kw_span on = {kw_get_middle_ns(burst.enabling), kw_get_middle_ns(burst.disabling)};
        sum.switch_variance += (pow(kw_compute_overlap_s(burst.enabling, run), 2) +
                                pow(kw_compute_overlap_s(burst.disabling, run), 2)) /
                               12;
        for (guint i = kw_count_spans_until(total->intervals, burst.enabling.start_ns);
             i < total->intervals->len; i++) {
            const kw_span span = g_array_index(total->intervals, kw_interval, i).span;
            if (span.start_ns >= burst.disabling.end_ns)
                break;
            const counting_scale scale = compute_scale(gpu, span);
            const double on_s = kw_compute_overlap_s(span, on),
                         run_fraction = kw_compute_overlap_s(span, run) / kw_get_span_s(span);
            kw_meter_correction *correction =
                &g_array_index(total->corrections, kw_meter_correction, i);
            correction->is_counting = true;
            correction->counting_j += total->counting_w * scale.scale * on_s;
            sum.scaled_s += run_fraction * scale.scale * on_s;
            sum.capped_s += run_fraction * scale.capped_scale * on_s;
        }
    }
    return sum;
}

kw_metered_total kw_compute_metered_total(const kw_capture_gpu *gpu, GArray *intervals, kw_span run)
{
    const gaussian counting_w = gpu->counting_intervals->len && intervals->len
                                    ? estimate_counting_w(gpu, intervals)
                                    : (gaussian){};
    kw_metered_total total = {
        .counting_w = counting_w.mean,
        .counting_half_width_w = KW_NORMAL_QUANTILE * sqrt(counting_w.variance),
        .intervals = intervals,
        .corrections = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(kw_meter_correction)),
                                        intervals->len)};
    const counting_time time = correct_intervals(gpu, run, &total);
    total.energy_j = kw_integrate_energy_j(intervals, run) - counting_w.mean * time.scaled_s;
    total.half_width_j =
        KW_NORMAL_QUANTILE *
        sqrt(counting_w.variance * pow(time.scaled_s, 2) +
             pow(counting_w.mean, 2) * (pow(CAPPED_SD * time.capped_s, 2) + time.switch_variance));
    if (!(total.energy_j >= 0) || kw_is_replayed(gpu))
        total.energy_j = total.half_width_j = NAN;
    g_autoptr(GArray) corrected = kw_subtract_counting(&total);
    const double edges_j = kw_compute_edge_correction_j(gpu, corrected, run);
    total.energy_j += edges_j;
    total.half_width_j = hypot(total.half_width_j, EDGE_HALF_WIDTH * edges_j);
    return total;
}

void kw_subtract_tracer_delay(kw_metered_total *total, double delay_j)
{
    if (!(delay_j < total->energy_j))
        return;
    total->energy_j -= delay_j;
    total->half_width_j = hypot(total->half_width_j, KW_NORMAL_QUANTILE * DELAY_SD * delay_j);
}

double kw_get_measured_energy_j(const kw_metered_total *total)
{
    return total->counting_w == 0 ||
                   total->half_width_j < KW_MAX_CORRECTION_UNCERTAINTY * total->energy_j
               ? total->energy_j
               : NAN;
}

GArray *kw_subtract_counting(const kw_metered_total *total)
{
    GArray *intervals = g_array_copy(total->intervals);
    for (guint i = 0; i < intervals->len; i++)
        g_array_index(intervals, kw_interval, i).energy_j -=
            g_array_index(total->corrections, kw_meter_correction, i).counting_j;
    return intervals;
}

void kw_metered_total_clear(kw_metered_total *total)
{
    g_array_unref(total->intervals);
    g_array_unref(total->corrections);
}
