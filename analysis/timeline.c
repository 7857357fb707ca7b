#include "analysis/timeline.h"

#include "analysis/burst_slots.h"
#include "analysis/coarse_samples.h"
#include "analysis/proxy_counters.h"
#include "analysis/shared_gpu.h"
#include "analysis/tracer_instructions.h"
#include "analysis/untraced_launches.h"
#include "common/base.h"
#include "models/power/terms.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

constexpr int64_t FILLER_NS = 50 * KW_MS;
constexpr int MIN_FILLER_LIMIT = 20000;
constexpr int ADJACENT_NS = 20000; /* samples closer than this count as adjacent */
/* A multiple of the median sample duration. A session's first sample is longer, and stale. */
constexpr int MAX_SAMPLE_RATIO = 6;
constexpr double CLOCK_STATE_RATIO = 1.04; /* highest / lowest core clock of one clock state */

static_assert(sizeof(kw_launch) == sizeof(kw_rec_launch) &&
                  offsetof(kw_launch, shape) == offsetof(kw_rec_launch, shape) &&
                  sizeof(kw_launch_total) == sizeof(kw_capture_total) &&
                  offsetof(kw_launch_total, shape) == offsetof(kw_capture_total, shape),
              "the launch arrays of a capture are cast to the attribution types");

static double negative_to_nan(int32_t value)
{
    return value < 0 ? NAN : (double)value;
}

static int64_t get_middle_ns(const kw_slot *slot)
{
    return slot->start_ns + (slot->end_ns - slot->start_ns) / 2;
}

static void add_slot(kw_timeline *timeline, int64_t *cursor_ns, int64_t end_ns, float *counts)
{
    const kw_slot slot = {.start_ns = *cursor_ns, .end_ns = end_ns, .counts = counts};
    g_array_append_val(timeline->slots, slot);
    *cursor_ns = end_ns;
}

static void fill_until(kw_timeline *timeline, int64_t *cursor_ns, int64_t until_ns)
{
    /* A filler only carries a state reading, so the number of readings limits their number. */
    const int64_t max_filler_count = MAX(2 * (int64_t)timeline->gpu->states->len, MIN_FILLER_LIMIT);
    const int64_t filler_ns =
        MAX(FILLER_NS, (timeline->span.end_ns - timeline->span.start_ns) / max_filler_count);
    while (*cursor_ns < until_ns)
        add_slot(timeline, cursor_ns, MIN(until_ns, *cursor_ns + filler_ns), nullptr);
}

static void build_sample_slots(kw_timeline *timeline)
{
    const kw_capture_gpu *gpu = timeline->gpu;
    const kw_span *samples = (const kw_span *)(void *)gpu->samples->data;
    const bool *is_aggregate = (const bool *)gpu->is_aggregate->data;
    g_autofree double *lengths_ns = g_new(double, gpu->samples->len);
    size_t length_count = 0;
    for (guint i = 0; i < gpu->samples->len; i++)
        if (samples[i].end_ns > samples[i].start_ns && !is_aggregate[i])
            lengths_ns[length_count++] = (double)(samples[i].end_ns - samples[i].start_ns);
    const double max_length_ns =
        kw_is_coarse(gpu->source)
            ? INFINITY
            : MAX_SAMPLE_RATIO * gsl_stats_median(lengths_ns, 1, length_count);

    int64_t cursor_ns = timeline->span.start_ns;
    const bool may_omit_counters = kw_draws_power(gpu->source);
    for (guint i = 0; i < gpu->samples->len; i++) {
        const kw_span sample = samples[i];
        float *counts = &g_array_index(gpu->counts, float, i * gpu->counter_count);
        if (sample.end_ns <= MAX(sample.start_ns, cursor_ns) ||
            sample.start_ns < cursor_ns - ADJACENT_NS || sample.end_ns > timeline->span.end_ns ||
            (!is_aggregate[i] && (double)(sample.end_ns - sample.start_ns) > max_length_ns) ||
            !(is_aggregate[i] && may_omit_counters
                  ? kw_is_valid_aggregate(counts, timeline->proxies, gpu->counter_count)
                  : kw_are_valid_counts(counts, gpu->counter_count)))
            continue;
        if (sample.start_ns > cursor_ns + ADJACENT_NS)
            fill_until(timeline, &cursor_ns, sample.start_ns);
        add_slot(timeline, &cursor_ns, sample.end_ns, counts);
        g_array_index(timeline->slots, kw_slot, timeline->slots->len - 1).is_aggregate =
            is_aggregate[i];
    }
    fill_until(timeline, &cursor_ns, timeline->span.end_ns);
}

/* Fills up to until_ns, with a slot boundary at each window's start and end, so that no slot of a
 * window contains another workload's launches. */
static void fill_through_windows(kw_timeline *timeline, const GArray *windows, guint *window_index,
                                 int64_t *cursor_ns, int64_t until_ns)
{
    for (; *window_index < windows->len; ++*window_index) {
        const kw_span window = g_array_index(windows, kw_window, *window_index).span;
        fill_until(timeline, cursor_ns, MIN(window.start_ns, until_ns));
        fill_until(timeline, cursor_ns, MIN(window.end_ns, until_ns));
        if (window.end_ns > until_ns)
            break;
    }
    fill_until(timeline, cursor_ns, until_ns);
}

static void build_replay_slots(kw_timeline *timeline, const GArray *windows)
{
    int64_t cursor_ns = timeline->span.start_ns;
    guint window_index = 0;
    for (guint r = 0; r < timeline->gpu->replays->len; r++) {
        const kw_replay *replay = &g_array_index(timeline->gpu->replays, kw_replay, r);

        fill_through_windows(timeline, windows, &window_index, &cursor_ns,
                             MIN(replay->span.start_ns, timeline->span.end_ns));
        cursor_ns = MAX(cursor_ns, replay->span.end_ns);
    }
    fill_through_windows(timeline, windows, &window_index, &cursor_ns, timeline->span.end_ns);
}

/* Merges adjacent slots inside one period of launch totals, which has no finer launch times. */
static void merge_period_slots(kw_timeline *timeline)
{
    const kw_launch_total *total = timeline->work.totals, *end = total + timeline->work.total_count;
    kw_slot *slots = (kw_slot *)(void *)timeline->slots->data;
    guint merged_count = 0;
    for (guint s = 0; s < timeline->slots->len; s++) {
        kw_slot slot = slots[s], *last = merged_count ? &slots[merged_count - 1] : nullptr;
        while (total < end && total->end_ns <= get_middle_ns(&slot))
            total++;
        const bool is_inside = total < end && total->start_ns <= get_middle_ns(&slot);
        slot.is_aggregate |= is_inside;
        if (!is_inside || !last || get_middle_ns(last) < total->start_ns ||
            last->end_ns != slot.start_ns || !last->counts != !slot.counts) {
            slots[merged_count++] = slot;
            continue;
        }
        last->end_ns = slot.end_ns;
        for (size_t c = 0; slot.counts && c < timeline->gpu->counter_count; c++)
            last->counts[c] += slot.counts[c];
    }
    g_array_set_size(timeline->slots, merged_count);
}

static kw_gpu_state reading_to_state(const kw_capture_gpu *gpu, const kw_rec_state *reading)
{
    return (kw_gpu_state){.core_mhz = negative_to_nan(reading->core_mhz),
                          .mem_mhz = negative_to_nan(reading->mem_mhz),
                          .temperature_c = negative_to_nan(reading->temperature_c),
                          .capped_fraction = kw_is_capped(reading, &gpu->attributes)};
}

/* Assigns each slot its nearest state reading, or for an aggregate sample the mean of the readings
 * inside it, and numbers the clock states. */
static void assign_states(kw_timeline *timeline)
{
    static const kw_rec_state unknown = {
        .core_mhz = -1, .mem_mhz = -1, .temperature_c = -1, .capped = -1};
    const GArray *readings = timeline->gpu->states;
    const kw_rec_state *nearest = readings->len ? (const void *)readings->data : &unknown,
                       *last = nearest + MAX(readings->len, 1) - 1;
    g_autoptr(GHashTable) clock_states = g_hash_table_new(nullptr, nullptr);
    for (guint s = 0; s < timeline->slots->len; s++) {
        kw_slot *slot = &g_array_index(timeline->slots, kw_slot, s);
        kw_gpu_state state = {};
        for (const kw_rec_state *reading = nearest;
             slot->is_aggregate && reading <= last && reading->t_ns < slot->end_ns; reading++) {
            const kw_gpu_state reading_state = reading_to_state(timeline->gpu, reading);
            kw_gpu_state_add(&state, &reading_state,
                             reading->t_ns >= slot->start_ns && reading->core_mhz > 0);
        }
        while (nearest < last &&
               nearest[1].t_ns - get_middle_ns(slot) < get_middle_ns(slot) - nearest->t_ns)
            nearest++;
        if (state.time_s == 0)
            state = reading_to_state(timeline->gpu, nearest);
        state.time_s = kw_ns_to_s(slot->end_ns - slot->start_ns);
        const bool is_capped = state.capped_fraction > 0.5;
        g_array_append_val(timeline->states, state);

        const guint step = (guint)(log(fmax(state.core_mhz, 1)) / log(CLOCK_STATE_RATIO));
        void *key = GUINT_TO_POINTER((guint)nearest->mem_mhz << 11 | step << 1 | is_capped);
        if (!g_hash_table_contains(clock_states, key))
            g_hash_table_insert(clock_states, key, GUINT_TO_POINTER(timeline->clock_state_count++));
        slot->idle_class = GPOINTER_TO_UINT(g_hash_table_lookup(clock_states, key));
    }
}

/* Sets each slot's minimum busy fraction from gr__cycles_active, which counts at no more than
 * max_core_mhz. */
static void bound_busy_time(kw_timeline *timeline)
{
    const kw_capture_gpu *gpu = timeline->gpu;
    for (size_t c = 0; c < gpu->counter_count; c++) {
        g_autofree char *name = kw_normalize_counter_name(gpu->counters[c]);
        if (strcmp(name, "gr__cycles_active") != 0 || !gpu->attributes.max_core_mhz)
            continue;
        const double cycles_per_ns = 1e-3 * gpu->attributes.max_core_mhz;
        for (guint s = 0; s < timeline->slots->len; s++) {
            kw_slot *slot = &g_array_index(timeline->slots, kw_slot, s);
            if (slot->counts)
                slot->min_busy_fraction = (float)(slot->counts[c] / cycles_per_ns /
                                                  (double)(slot->end_ns - slot->start_ns));
        }
    }
}

kw_launch_trace kw_clip_launches(const kw_capture *capture, kw_capture_gpu *gpu)
{
    const kw_span span = capture->span;
    kw_launch *launches = (kw_launch *)(void *)gpu->launches->data;
    kw_launch_total *totals = (kw_launch_total *)(void *)gpu->totals->data;
    kw_launch_trace work = {
        .launches = launches, .totals = totals, .shape_count = capture->shapes->len};
    for (guint i = 0; i < gpu->launches->len; i++)
        if (launches[i].start_ns < span.end_ns &&
            launches[i].start_ns + launches[i].time_ns > span.start_ns)
            launches[work.launch_count++] = launches[i];
    /* The last period extends past the end of the run, but its launches do not. */
    for (guint i = 0; i < gpu->totals->len; i++) {
        totals[i].start_ns = MAX(totals[i].start_ns, span.start_ns);
        totals[i].end_ns = MIN(totals[i].end_ns, span.end_ns);
        if (totals[i].start_ns < totals[i].end_ns)
            totals[work.total_count++] = totals[i];
    }
    g_array_set_size(gpu->launches, (guint)work.launch_count);
    g_array_set_size(gpu->totals, (guint)work.total_count);
    return work;
}

/* Scales an aggregate or coarse sample that extends outside `span` by its fraction inside. */
static void clip_samples(kw_capture_gpu *gpu, kw_span span)
{
    for (guint i = 0; i < gpu->samples->len; i++) {
        kw_span *sample = &g_array_index(gpu->samples, kw_span, i);
        const kw_span inside = {MAX(sample->start_ns, span.start_ns),
                                MIN(sample->end_ns, span.end_ns)};
        if (inside.end_ns <= inside.start_ns ||
            !(g_array_index(gpu->is_aggregate, bool, i) || kw_is_coarse(gpu->source)))
            continue;
        for (size_t c = 0; c < gpu->counter_count; c++)
            g_array_index(gpu->counts, float, i * gpu->counter_count + c) *=
                (float)(inside.end_ns - inside.start_ns) /
                (float)(sample->end_ns - sample->start_ns);
        *sample = inside;
    }
}

kw_timeline kw_timeline_build(const kw_capture *capture, kw_capture_gpu *gpu)
{
    kw_timeline timeline = {.gpu = gpu,
                            .span = capture->span,
                            .work = kw_clip_launches(capture, gpu),
                            .slots = g_array_sized_new(FALSE, FALSE, sizeof(kw_slot), 1),
                            .states = g_array_new(FALSE, FALSE, sizeof(kw_gpu_state))};
    kw_add_sm_counter(gpu);
    kw_find_proxy_counters(gpu, timeline.proxies);
    clip_samples(gpu, capture->span);
    if (kw_is_replayed(gpu))
        build_replay_slots(&timeline, capture->windows);
    else
        build_sample_slots(&timeline);
    kw_remove_tracer_instructions(&timeline, capture->shapes);
    kw_estimate_untraced_launches(&timeline, gpu, capture->shapes);
    merge_period_slots(&timeline);
    assign_states(&timeline);
    kw_mark_shared_slots(&timeline);
    if (kw_is_coarse(gpu->source))
        kw_bound_coarse_busy_time(&timeline);
    else
        bound_busy_time(&timeline);
    kw_mark_slots_between_bursts(&timeline);
    return timeline;
}

void kw_timeline_free(kw_timeline *timeline)
{
    g_array_unref(timeline->slots);
    g_array_unref(timeline->states);
    g_free(timeline->estimate.launch_counts);
}

kw_overlap kw_timeline_build_overlap(const kw_timeline *timeline)
{
    return kw_overlap_build(timeline->work, (const kw_slot *)(void *)timeline->slots->data,
                            timeline->slots->len, timeline->clock_state_count);
}

void kw_gpu_state_add(kw_gpu_state *mean, const kw_gpu_state *state, double time_s)
{
    if (time_s <= 0)
        return;
    mean->time_s += time_s;
    const double fraction = time_s / mean->time_s;
    mean->core_mhz += fraction * (state->core_mhz - mean->core_mhz);
    mean->mem_mhz += fraction * (state->mem_mhz - mean->mem_mhz);
    mean->temperature_c += fraction * (state->temperature_c - mean->temperature_c);
    mean->capped_fraction += fraction * (state->capped_fraction - mean->capped_fraction);
}
