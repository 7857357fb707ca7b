#include "analysis/burst_slots.h"

#include "analysis/burst_references.h"
#include "common/base.h"

#include <math.h>

/* Signals are compared with launches over intervals this long, since they lag by up to as much. */
constexpr int64_t INTERVAL_NS = KW_S;
constexpr double MIN_UNEXPLAINED_FRACTION = 0.2;
constexpr int64_t LAUNCH_SLACK_NS = 5000; /* the GPU counts as busy around each launch */

static kw_span get_slot_span(const kw_slot *slot)
{
    return (kw_span){slot->start_ns, slot->end_ns};
}

/* Adds `fraction` of `span` to each interval that it overlaps. */
static void add_busy_time(double *busy_fractions, kw_span run, kw_span span, double fraction)
{
    span = kw_intersect_spans(span, run);
    for (int64_t from_ns = span.start_ns, to_ns; from_ns < span.end_ns; from_ns = to_ns) {
        const int64_t index = (from_ns - run.start_ns) / INTERVAL_NS;
        to_ns = MIN(span.end_ns, run.start_ns + (index + 1) * INTERVAL_NS);
        busy_fractions[index] += fraction * (double)(to_ns - from_ns) / (double)INTERVAL_NS;
    }
}

/* Where tracing is on and the counters are off, only the signals show untraced work. */
static void bound_by_signals(kw_timeline *timeline)
{
    const kw_span run = timeline->span;
    const size_t interval_count = (size_t)(kw_get_duration_ns(run) / INTERVAL_NS) + 1;
    g_autofree double *signalled = g_new0(double, interval_count),
                      *explained = g_new0(double, interval_count);
    const GArray *samples = kw_select_signal_series(timeline->gpu)->samples;
    for (guint i = 0; i < samples->len; i++) {
        const kw_signal_sample *sample = &g_array_index(samples, kw_signal_sample, i);
        add_busy_time(signalled, run, sample->span, fmin(sample->signature.values[0], 1));
    }
    for (size_t i = 0; i < timeline->work.launch_count; i++) {
        const kw_launch *launch = &timeline->work.launches[i];
        add_busy_time(
            explained, run,
            (kw_span){launch->start_ns - LAUNCH_SLACK_NS, launch->start_ns + launch->time_ns}, 1);
    }
    for (size_t i = 0; i < timeline->work.total_count; i++) {
        const kw_launch_total *total = &timeline->work.totals[i];
        const kw_span span = {total->start_ns, total->end_ns};
        add_busy_time(explained, run, span,
                      (double)(total->time_ns + LAUNCH_SLACK_NS * total->launch_count) /
                          (double)kw_get_duration_ns(span));
    }
    for (guint s = 0; s < timeline->slots->len; s++) {
        kw_slot *slot = &g_array_index(timeline->slots, kw_slot, s);
        const size_t index = (size_t)((slot->start_ns - run.start_ns) / INTERVAL_NS);
        if (!slot->counts &&
            signalled[index] - fmax(explained[index], explained[index - (index > 0)]) >
                MIN_UNEXPLAINED_FRACTION)
            slot->min_busy_fraction = (float)signalled[index];
    }
}

/* An error of the estimate is no evidence of another process's work. With no estimate, the time is
 * unattributed. */
void kw_mark_slots_between_bursts(kw_timeline *timeline)
{
    if (kw_has_counter_switches(timeline->gpu))
        bound_by_signals(timeline);
    const GArray *untraced_spans = timeline->gpu->untraced_spans;
    for (guint s = 0; untraced_spans->len && s < timeline->slots->len; s++) {
        kw_slot *slot = &g_array_index(timeline->slots, kw_slot, s);
        if (!kw_overlaps_spans(untraced_spans, get_slot_span(slot)))
            continue;
        slot->is_estimated = timeline->estimate.launch_counts != nullptr;
        slot->min_busy_fraction = slot->is_estimated ? 0 : 1;
    }
}
