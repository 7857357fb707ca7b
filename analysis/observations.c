#include "analysis/observations.h"

#include "analysis/spans.h"
#include "analysis/steady_phases.h"
#include "profiler/capture/energy_counter.h"

#include <math.h>

/* A GPU first overshoots its power limit, and then oscillates around it with a period near 1 s. */
constexpr int64_t CAPPED_WARMUP_NS = KW_S;
constexpr int64_t MIN_CAPPED_WINDOW_NS = KW_S;
/* Fractions of a window's duration. */
constexpr double MIN_SAMPLED_FRACTION = 0.5;
constexpr double MAX_UNTRACED_FRACTION = 0.05;

typedef struct {
    kw_gpu_state state;
    double sampled_s, busy_s, untraced_s, counts[KW_MAX_COUNTERS];
    int64_t first_capped_ns;
} span_totals;

/* Adds `fraction` of an entry of a replayed GPU, whose counts come from rates and not from samples.
 */
static void add_replayed_entry(span_totals *totals, const kw_attribution *attribution,
                               const kw_overlap_entry *entry, double fraction)
{
    if (isnan(attribution->uncertainty[entry->class_id])) {
        totals->untraced_s += fraction * entry->time_s;
        return;
    }
    totals->sampled_s += fraction * entry->time_s;
    const double *rates = attribution->rates + entry->class_id * attribution->counter_count;
    for (size_t c = 0; c < attribution->counter_count; c++)
        totals->counts[c] += fraction * entry->work_s * rates[c];
}

/* Adds `fraction` of a slot between bursts, whose counts come from the rates of its launches. */
static void add_estimated_slot(span_totals *totals, const kw_overlap *overlap,
                               const kw_attribution *attribution, size_t slot, double fraction)
{
    const size_t counter_count = attribution->counter_count;
    g_autofree double *counts = g_new(double, KW_MAX_ROW_ENTRIES(overlap) * counter_count);
    const kw_slot_row row = kw_attribute_slot(attribution, overlap, slot, counts);
    for (size_t e = 0; e < row.count; e++) {
        const kw_overlap_entry *entry = &row.entries[e];
        totals->sampled_s += fraction * entry->time_s;
        if (entry->class_id > overlap->untraced_class &&
            isnan(attribution->uncertainty[entry->class_id]))
            totals->untraced_s += fraction * entry->time_s;
        for (size_t c = 0; c < counter_count; c++)
            totals->counts[c] += fraction * counts[e * counter_count + c];
    }
}

/* Returns `totals` plus those of `span`. If `overlap` is NULL, only `state` and first_capped_ns are
 * computed. */
static span_totals add_span(span_totals totals, const kw_timeline *timeline,
                            const kw_overlap *overlap, const kw_attribution *attribution,
                            kw_span span)
{
    const kw_slot *slots = (const kw_slot *)(void *)timeline->slots->data;
    const bool is_replayed = attribution && kw_is_replayed(timeline->gpu),
               is_coarse = kw_is_coarse(timeline->gpu->source);
    for (size_t s = kw_count_spans_until(timeline->slots, span.start_ns);
         s < timeline->slots->len && slots[s].start_ns < span.end_ns; s++) {
        const kw_gpu_state *state = &g_array_index(timeline->states, kw_gpu_state, s);
        const double time_s =
            kw_ns_to_s(MIN(slots[s].end_ns, span.end_ns) - MAX(slots[s].start_ns, span.start_ns));
        const double fraction = time_s / state->time_s;
        kw_gpu_state_add(&totals.state, state, time_s);
        if (state->capped_fraction > 0 && !totals.first_capped_ns)
            totals.first_capped_ns = slots[s].start_ns;
        if (!overlap)
            continue;
        const kw_slot_row row = kw_overlap_get_row(overlap, s);
        KW_EACH_ENTRY (entry, row) {
            totals.busy_s += (entry->class_id > overlap->untraced_class) * fraction * entry->time_s;
            totals.untraced_s +=
                (entry->class_id == overlap->untraced_class) * fraction * entry->time_s;
            if (is_replayed)
                add_replayed_entry(&totals, attribution, entry, fraction);
        }
        if (!slots[s].counts && attribution && kw_has_counter_switches(timeline->gpu))
            add_estimated_slot(&totals, overlap, attribution, s, fraction);
        /* An aggregate or coarse sample that extends outside the span includes other work. */
        if (!slots[s].counts || (fraction != 1 && (slots[s].is_aggregate || is_coarse)))
            continue;
        totals.sampled_s += time_s;
        for (size_t c = 0; c < timeline->gpu->counter_count; c++)
            totals.counts[c] += fraction * slots[s].counts[c];
    }
    return totals;
}

/* The window of a program that declared none. Its span is empty if there is no steady state. */
static kw_window infer_window(const kw_capture *capture, const kw_timeline *timeline)
{
    const kw_launch_trace *work = &timeline->work;
    kw_window window = {.calls = 1, .name = capture->name};
    if (!work->launch_count || !capture->complete || capture->exit_status)
        return window;
    window.span.start_ns = MAX(work->launches[0].start_ns, timeline->span.start_ns);
    for (size_t i = 0; i < work->launch_count; i++)
        window.span.end_ns =
            MAX(window.span.end_ns, work->launches[i].start_ns + work->launches[i].time_ns);
    for (size_t i = 0; i < work->total_count; i++)
        window.span.end_ns = MAX(window.span.end_ns, work->totals[i].end_ns);
    window.span.end_ns = MIN(window.span.end_ns, timeline->span.end_ns);

    const span_totals totals = add_span((span_totals){}, timeline, nullptr, nullptr, window.span);
    if (totals.state.capped_fraction > 0.5) {
        window.span.start_ns = totals.first_capped_ns + CAPPED_WARMUP_NS;
        if (window.span.end_ns - window.span.start_ns < MIN_CAPPED_WINDOW_NS)
            window.span.end_ns = window.span.start_ns;
    }
    return window;
}

static void clear_observation(void *element)
{
    const kw_observation *observation = element;
    g_free((void *)observation->workload);
    g_free((void *)observation->counts);
}

/* Appends nothing if there are neither counts nor power, or too much is untraced. */
static void add_observation(GArray *observations, const kw_capture *capture,
                            const kw_capture_gpu *gpu, const kw_window *window, span_totals totals,
                            double power_w)
{
    const double time_s = totals.state.time_s;
    const bool is_counted = gpu->source && totals.sampled_s >= MIN_SAMPLED_FRACTION * time_s;
    if (time_s == 0 || totals.untraced_s > MAX_UNTRACED_FRACTION * time_s ||
        (!is_counted && isnan(power_w)))
        return;
    for (size_t c = 0; c < gpu->counter_count; c++)
        totals.counts[c] *= time_s / totals.sampled_s / window->calls;
    const kw_observation observation = {
        .group = capture->group,
        .workload = g_strdup(window->name),
        .core_mhz = totals.state.core_mhz,
        .mem_mhz = totals.state.mem_mhz,
        .time_s = time_s / window->calls,
        .power_w = power_w,
        .temperature_c = totals.state.temperature_c,
        .busy = capture->windows->len ? NAN : totals.busy_s / time_s,
        .capped = totals.state.capped_fraction > 0.5,
        .counts =
            is_counted ? g_memdup2(totals.counts, gpu->counter_count * sizeof(double)) : nullptr};
    g_array_append_val(observations, observation);
}

GArray *kw_observe_windows(const kw_capture *capture, const kw_timeline *timeline,
                           const kw_overlap *overlap, const kw_attribution *attribution,
                           const GArray *energy_intervals)
{
    GArray *observations = g_array_new(FALSE, FALSE, sizeof(kw_observation));
    g_array_set_clear_func(observations, clear_observation);
    const kw_capture_gpu *gpu = timeline->gpu;
    for (guint i = 0; i < MAX(capture->windows->len, 1); i++) {
        const kw_window window = capture->windows->len
                                     ? g_array_index(capture->windows, kw_window, i)
                                     : infer_window(capture, timeline);
        if (window.span.end_ns <= window.span.start_ns ||
            window.span.start_ns < timeline->span.start_ns ||
            window.span.end_ns > timeline->span.end_ns)
            continue;
        add_observation(observations, capture, gpu, &window,
                        add_span((span_totals){}, timeline, overlap, attribution, window.span),
                        kw_draws_power(gpu->source)
                            ? NAN
                            : kw_compute_steady_power_w(energy_intervals, window.span));
    }
    return observations;
}

void kw_observe_phases(const kw_capture *capture, const kw_timeline *timeline,
                       const kw_overlap *overlap, const kw_attribution *attribution,
                       const kw_metered_total *meter, GArray *observations)
{
    const kw_capture_gpu *gpu = timeline->gpu;
    if (capture->windows->len || !gpu->source || !meter->intervals->len ||
        (kw_draws_power(gpu->source) && !kw_has_counter_switches(gpu)))
        return;
    kw_window window = infer_window(capture, timeline);
    g_autoptr(GPtrArray) phases = kw_find_steady_phases(timeline, overlap, meter, window.span);
    if (!kw_draws_power(gpu->source) && phases->len < 2)
        return;
    if (observations->len) /* its ticks now label the phases */
        g_array_index(observations, kw_observation, 0).power_w = NAN;
    for (guint p = 0; p < phases->len; p++) {
        const GArray *labels = phases->pdata[p];
        span_totals totals = {};
        double energy_j = 0, time_s = 0;
        g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(kw_span));
        for (guint i = 0; i < labels->len; i++) {
            const kw_interval *interval = &g_array_index(labels, kw_interval, i);
            kw_join_span(spans, interval->span, 0);
            energy_j += interval->energy_j;
            time_s += interval->time_s;
        }
        for (guint i = 0; i < spans->len; i++)
            totals =
                add_span(totals, timeline, overlap, attribution, g_array_index(spans, kw_span, i));
        g_autofree char *name = g_strdup_printf("%s, phase %u", capture->name, p + 1);
        window.name = phases->len > 1 ? name : capture->name;
        add_observation(observations, capture, gpu, &window, totals, energy_j / time_s);
    }
}

GArray *kw_observe_window_power(const kw_capture *capture, kw_capture_gpu *gpu,
                                const GArray *energy_intervals)
{
    gpu->source = nullptr;
    gpu->counter_count = 0;
    g_array_set_size(gpu->samples, 0);
    kw_timeline timeline = kw_timeline_build(capture, gpu);
    kw_overlap overlap = kw_timeline_build_overlap(&timeline);
    GArray *observations =
        kw_observe_windows(capture, &timeline, &overlap, nullptr, energy_intervals);
    kw_overlap_free(&overlap);
    kw_timeline_free(&timeline);
    return observations;
}
