#include "profiler/capture/energy_counter.h"

#include "common/base.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

constexpr int MIN_STEADY_INTERVALS = 3;
constexpr int MAX_POWER_W = 20000; /* a higher implied power means that the counter jumped */
constexpr double STALL_PERIODS = 2.5;
constexpr double MIN_STALL_POWER_FRACTION =
    0.6; /* of the lower power of the two adjacent intervals */
constexpr double MIN_SPLIT_LIMIT_S = 0.25;

int64_t kw_get_edge_ns(const kw_rec_tick *tick)
{
    return tick->after_ns + (tick->before_ns - tick->after_ns) / 2;
}

static double get_bracket_s(const kw_rec_tick *tick)
{
    return kw_ns_to_s(tick->before_ns - tick->after_ns);
}

double kw_compute_tick_energy_j(const kw_rec_tick *from, const kw_rec_tick *to)
{
    /* Unsigned subtraction handles a wraparound. Any other decrease gives a huge value. */
    const double energy_j = 1e-3 * (double)(to->energy_mj - from->energy_mj);
    return !to->is_rejected &&
                   energy_j <= MAX_POWER_W * fmax(1, kw_ns_to_s(to->before_ns - from->after_ns))
               ? energy_j
               : NAN;
}

static double get_mean_power_w(const GArray *intervals, guint index)
{
    const kw_interval *elements = (const kw_interval *)(void *)intervals->data;
    return index < intervals->len ? elements[index].energy_j / elements[index].time_s : NAN;
}

/* A stalled counter can resume without the energy of the stall. Sets energy_j to NAN for each
 * interval with a stall (`stall_s`) whose power is far below that of its neighbours. */
static void invalidate_stalled_intervals(GArray *intervals, const double *stall_s, double period_s)
{
    for (guint i = 0; i < intervals->len; i++)
        if (stall_s[i] > STALL_PERIODS * period_s &&
            get_mean_power_w(intervals, i) <
                MIN_STALL_POWER_FRACTION *
                    fmin(get_mean_power_w(intervals, i - 1), get_mean_power_w(intervals, i + 1)))
            g_array_index(intervals, kw_interval, i).energy_j = NAN;
}

/* The counter is periodic, so rounds each time_s within `tolerance_s` of a multiple of the period
 * to that multiple. Returns the median time between ticks. */
static double snap_to_period(GArray *intervals, double tolerance_s)
{
    kw_interval *elements = (kw_interval *)(void *)intervals->data;
    g_autofree double *times_s = g_new(double, intervals->len);
    for (guint i = 0; i < intervals->len; i++)
        times_s[i] = elements[i].time_s;
    const double median_s = gsl_stats_median(times_s, 1, intervals->len);
    double periods = 0, total_s = 0;
    for (guint i = 0; i < intervals->len; i++) {
        if (fabs(remainder(elements[i].time_s, median_s)) <= tolerance_s) {
            periods += round(elements[i].time_s / median_s);
            total_s += elements[i].time_s;
        }
    }
    const double period_s = total_s / periods;
    for (guint i = 0; i < intervals->len; i++)
        if (elements[i].time_s > period_s / 2 &&
            fabs(remainder(elements[i].time_s, period_s)) <= tolerance_s)
            elements[i].time_s = round(elements[i].time_s / period_s) * period_s;
    return median_s;
}

GArray *kw_compute_energy_intervals(const kw_rec_tick *ticks, size_t count)
{
    GArray *intervals = g_array_new(FALSE, FALSE, sizeof(kw_interval));
    if (count < 2)
        return intervals;
    g_autofree double *brackets_s = g_new(double, count);
    for (size_t i = 0; i < count; i++)
        brackets_s[i] = get_bracket_s(&ticks[i]);
    const double median_bracket_s = gsl_stats_median(brackets_s, 1, count);

    const kw_rec_tick *from = ticks;
    g_autofree double *stall_s = g_new0(double, count); /* for each interval */
    bool was_reset = false;
    for (const kw_rec_tick *to = ticks + 1; to < ticks + count; to++) {
        was_reset |= isnan(kw_compute_tick_energy_j(to - 1, to));
        if (!to->follows_skip)
            stall_s[intervals->len] =
                fmax(stall_s[intervals->len], kw_ns_to_s(to->after_ns - to[-1].before_ns));
        /* Skip an edge that a slow NVML call located imprecisely: its energy goes to the next
         * interval. */
        if ((get_bracket_s(to) > 3 * median_bracket_s && to + 1 < ticks + count) ||
            kw_get_edge_ns(to) <= kw_get_edge_ns(from))
            continue;
        const kw_interval interval = {
            .span = {kw_get_edge_ns(from), kw_get_edge_ns(to)},
            .time_s = kw_ns_to_s(kw_get_edge_ns(to) - kw_get_edge_ns(from)),
            .energy_j = was_reset ? NAN : kw_compute_tick_energy_j(from, to)};
        g_array_append_val(intervals, interval);
        from = to;
        was_reset = false;
    }
    if (intervals->len)
        invalidate_stalled_intervals(intervals, stall_s,
                                     snap_to_period(intervals, median_bracket_s));
    return intervals;
}

static bool is_inside_span(const kw_interval *interval, kw_span span)
{
    return interval->span.start_ns >= span.start_ns && interval->span.end_ns <= span.end_ns;
}

/* The maximum duration that can be split off an interval by assuming constant power. */
static double compute_max_split_s(const GArray *intervals)
{
    const kw_interval *elements = (const kw_interval *)(void *)intervals->data;
    const int64_t total_ns = elements[intervals->len - 1].span.end_ns - elements[0].span.start_ns;
    return fmax(MIN_SPLIT_LIMIT_S, STALL_PERIODS * kw_ns_to_s(total_ns) / intervals->len);
}

double kw_integrate_energy_j(const GArray *intervals, kw_span span)
{
    double energy_j = 0;
    int64_t covered_ns = 0;
    bool contains_interval = false;
    for (guint i = 0; i < intervals->len; i++) {
        const kw_interval *interval = &g_array_index(intervals, kw_interval, i);
        const int64_t overlap_ns =
            MIN(interval->span.end_ns, span.end_ns) - MAX(interval->span.start_ns, span.start_ns);
        if (overlap_ns <= 0)
            continue;
        const int64_t length_ns = interval->span.end_ns - interval->span.start_ns;
        if (kw_ns_to_s(MIN(overlap_ns, length_ns - overlap_ns)) > compute_max_split_s(intervals))
            return NAN;
        energy_j += interval->energy_j * (double)overlap_ns / (double)length_ns;
        covered_ns += overlap_ns;
        contains_interval |= is_inside_span(interval, span);
    }
    return contains_interval && covered_ns == span.end_ns - span.start_ns ? energy_j : NAN;
}

double kw_compute_steady_power_w(const GArray *intervals, kw_span span)
{
    double energy_j = 0, time_s = 0;
    int interval_count = 0;
    for (guint i = 0; i < intervals->len; i++) {
        const kw_interval *interval = &g_array_index(intervals, kw_interval, i);
        if (is_inside_span(interval, span) && !isnan(interval->energy_j)) {
            energy_j += interval->energy_j;
            time_s += interval->time_s;
            interval_count++;
        }
    }
    return interval_count >= MIN_STEADY_INTERVALS ? energy_j / time_s : NAN;
}
