#include "import/power_logs/coverage.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

/* A stall may be interpolated if it is within one of these limits, or KW_MAX_STEP_PERIODS. */
constexpr double MAX_STALL_S = 10;
constexpr double MAX_NEGLIGIBLE_FRACTION = 0.001;
/* A gap that loses up to this many periods is one dropped reading. */
constexpr double MAX_DROPPED_PERIODS = 1.5;
/* Sources that are polled in turn start and end less than one period apart. */
constexpr double MAX_STAGGER_PERIODS = 0.9;
/* An energy counter can stay constant for less than this, and then catch up. */
constexpr double MIN_DEAD_COUNTER_S = 0.999;
/* A gap between the intervals of an energy counter is interpolated only in a series this long. */
constexpr double MIN_COUNTER_SERIES_S = 10;
constexpr double MAX_ROUNDING_S = 5e-6;
constexpr guint MIN_PERIOD_READINGS = 4;

/* The time between two valid readings, or between a valid reading and an end of the range. */
typedef struct {
    kw_time_range *previous, *next; /* their spans; NULL at an end of the range */
    kw_time_range range;
    double margin_s; /* how far a reading extends into the gap without interpolation */
    double lost_s;   /* the time beyond those margins */
    bool is_stall;   /* it is interpolated only within the limits on stalls */
} reading_gap;

static const kw_reading *get_reading(const GArray *readings, guint index)
{
    return &g_array_index(readings, kw_reading, index);
}

static kw_time_range get_measured_range(const kw_reading *reading)
{
    const double half_s = isnan(reading->time_s) ? 0 : reading->time_s / 2;
    return (kw_time_range){reading->t_s - half_s, reading->t_s + half_s};
}

/* Uses the readings whose element of `spans` is not NAN, or all of them if `spans` is NULL. */
static double compute_median_step_s(const GArray *readings, const kw_time_range *spans)
{
    g_autofree double *steps_s = g_new(double, readings->len);
    size_t step_count = 0;
    double previous_s = NAN;
    for (guint i = 0; i < readings->len; i++) {
        if (spans && isnan(spans[i].start_s))
            continue;
        if (!isnan(previous_s))
            steps_s[step_count++] = get_reading(readings, i)->t_s - previous_s;
        previous_s = get_reading(readings, i)->t_s;
    }
    return step_count ? gsl_stats_median(steps_s, 1, step_count) : NAN;
}

double kw_get_median_period_s(const GArray *readings)
{
    return compute_median_step_s(readings, nullptr);
}

/* True if readings[first..end), which are all 0 W, show that the meter was not measuring. */
static bool is_meter_dead(const GArray *readings, guint first, guint end)
{
    const kw_reading *reading = get_reading(readings, first);
    return isnan(reading->time_s) || end - first == readings->len ||
           get_measured_range(get_reading(readings, end - 1)).end_s -
                   get_measured_range(reading).start_s >=
               MIN_DEAD_COUNTER_S;
}

/* Sets the span of each valid reading to the range that it measured, and the others to NAN. */
static void initialize_spans(const kw_series *series, kw_coverage *coverage)
{
    const GArray *readings = series->readings;
    for (guint i = 0; i < readings->len;) {
        guint end = i;
        while (end < readings->len && get_reading(readings, end)->power_w == 0)
            end++;
        const bool is_dead = end > i && !series->is_zero_valid && is_meter_dead(readings, i, end);
        for (end = MAX(end, i + 1); i < end; i++) {
            const kw_reading *reading = get_reading(readings, i);
            const bool is_valid = !is_dead && !isnan(reading->power_w);
            coverage->spans[i] = is_valid ? get_measured_range(reading) : (kw_time_range){NAN, NAN};
            coverage->valid_count += is_valid;
            coverage->zero_count += is_dead;
        }
    }
}

static void close_gap(const reading_gap *gap)
{
    const double middle_s = (gap->range.start_s + gap->range.end_s) / 2;
    if (gap->previous)
        gap->previous->end_s = gap->next ? middle_s : gap->range.end_s;
    if (gap->next)
        gap->next->start_s = gap->previous ? middle_s : gap->range.start_s;
}

/* Appends the gap at one end of the range to `gaps`, unless it is normal for a polled source. */
static void add_edge_gap(GArray *gaps, reading_gap gap, const kw_reading *reading, double period_s)
{
    gap.lost_s = gap.range.end_s - gap.range.start_s;
    gap.is_stall = !(gap.lost_s <= MAX_DROPPED_PERIODS * period_s);
    if (gap.lost_s > (isnan(reading->time_s) ? MAX_STAGGER_PERIODS * period_s : 0) + MAX_ROUNDING_S)
        g_array_append_val(gaps, gap);
}

/* Closes the gaps that are normal for the sampling period, and returns the others. */
static GArray *find_gaps(const GArray *readings, kw_time_range *spans, kw_time_range range,
                         double period_s)
{
    GArray *gaps = g_array_new(FALSE, FALSE, sizeof(reading_gap));
    kw_time_range *previous = nullptr;
    for (guint i = 0; i < readings->len; i++) {
        if (isnan(spans[i].start_s))
            continue;
        const kw_reading *reading = get_reading(readings, i);
        reading_gap gap = {.previous = previous,
                           .next = &spans[i],
                           .range = {previous ? previous->end_s : range.start_s, spans[i].start_s}};
        previous = &spans[i];
        if (!gap.previous) {
            add_edge_gap(gaps, gap, reading, period_s);
            continue;
        }
        const double step_s = gap.range.end_s - gap.range.start_s;
        const bool is_instant = isnan(reading->time_s);
        const bool has_invalid_reading = gap.next - gap.previous > 1;
        gap.margin_s = is_instant ? period_s / 2 : 0;
        gap.lost_s = step_s - 2 * gap.margin_s;
        const bool is_short = gap.lost_s <= MAX_DROPPED_PERIODS * period_s;
        const bool is_jitter =
            has_invalid_reading ? gap.lost_s <= gap.margin_s : is_short || step_s <= KW_MAX_STEP_S;
        gap.is_stall =
            !is_instant ||
            (!is_short && (has_invalid_reading || step_s > KW_MAX_STEP_PERIODS * period_s));
        if (is_instant ? is_jitter : step_s <= MAX_ROUNDING_S)
            close_gap(&gap);
        else
            g_array_append_val(gaps, gap);
    }
    if (previous)
        add_edge_gap(gaps,
                     (reading_gap){.previous = previous, .range = {previous->end_s, range.end_s}},
                     get_reading(readings, (guint)(previous - spans)), period_s);
    return gaps;
}

static void interpolate_gaps(const GArray *gaps, double period_s, kw_coverage *coverage)
{
    const double max_stall_s = fmax(fmax(MAX_STALL_S, KW_MAX_STEP_PERIODS * period_s),
                                    MAX_NEGLIGIBLE_FRACTION * coverage->time_s);
    double stalled_s = 0;
    for (guint i = 0; i < gaps->len; i++) {
        const reading_gap *gap = &g_array_index(gaps, reading_gap, i);
        if (gap->is_stall && gap->lost_s <= max_stall_s)
            stalled_s += gap->lost_s;
    }
    const bool has_few_stalls = stalled_s <= KW_MAX_STALL_FRACTION * coverage->time_s;
    for (guint i = 0; i < gaps->len; i++) {
        const reading_gap *gap = &g_array_index(gaps, reading_gap, i);
        const bool is_counter_gap = gap->previous && gap->next && gap->margin_s == 0;
        if (!gap->is_stall || (has_few_stalls && gap->lost_s <= max_stall_s &&
                               (!is_counter_gap || coverage->time_s >= MIN_COUNTER_SERIES_S))) {
            close_gap(gap);
            coverage->interpolated_s += gap->lost_s;
            continue;
        }
        coverage->uncovered_s += gap->lost_s;
        if (gap->previous)
            gap->previous->end_s += gap->margin_s;
        if (gap->next)
            gap->next->start_s -= gap->margin_s;
    }
}

kw_coverage kw_compute_coverage(const kw_series *series)
{
    const GArray *readings = series->readings;
    kw_coverage coverage = {.spans = g_new(kw_time_range, readings->len)};
    initialize_spans(series, &coverage);
    if (!coverage.valid_count)
        return coverage;
    kw_time_range range = series->range;
    if (isnan(range.start_s))
        range = (kw_time_range){get_measured_range(get_reading(readings, 0)).start_s,
                                get_measured_range(get_reading(readings, readings->len - 1)).end_s};
    coverage.time_s = range.end_s - range.start_s;
    /* The columns of one file can be sampled at different rates, so the period is that of the valid
     * readings where there are enough of them. */
    const double period_s = compute_median_step_s(
        readings, coverage.valid_count >= MIN_PERIOD_READINGS ? coverage.spans : nullptr);
    g_autoptr(GArray) gaps = find_gaps(readings, coverage.spans, range, period_s);
    interpolate_gaps(gaps, period_s, &coverage);
    return coverage;
}

void kw_coverage_clear(kw_coverage *coverage)
{
    g_clear_pointer(&coverage->spans, g_free);
}
