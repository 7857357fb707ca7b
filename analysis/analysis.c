#include "analysis/analysis.h"

#include "analysis/coarse_samples.h"
#include "analysis/peak_rates.h"
#include "analysis/replay_scaling.h"
#include "analysis/tracer_delay.h"
#include "analysis/untraced_ranges.h"
#include "common/base.h"

#include <math.h>

constexpr int64_t MIN_GAP_NS = 5 * KW_MS;      /* every run has shorter gaps at its start and end */
constexpr int64_t SWITCH_SLACK_NS = 5 * KW_MS; /* a session's first and last samples are unusable */
constexpr double MIN_NOTED_UNTRACED_FRACTION = 0.02; /* of a run; memsets account for less */

constexpr double MIN_NOTED_UNMATCHED_FRACTION = 0.05; /* transitions account for less */

static_assert(KW_MAX_COUNTERS <= KW_MAX_ATTRIBUTED_COUNTERS, "every counter is attributed");

#define ADD_NOTE(notes, ...) g_ptr_array_add(notes, g_strdup_printf(__VA_ARGS__))

/* Applies the attribution method of the GPU's counter source. The result is empty if it has none.
 */
static kw_attribution attribute_counts(const kw_capture *capture, const kw_timeline *timeline,
                                       const kw_overlap *overlap)
{
    const kw_capture_gpu *gpu = timeline->gpu;
    if (!gpu->source)
        return (kw_attribution){};
    switch (kw_find_counter_source(gpu->source)->attribution) {
    case KW_ATTRIBUTION_REGRESSION:
        return kw_attribute_counts(overlap, timeline->proxies, gpu->counter_count);
    case KW_ATTRIBUTION_BY_TIME:
        kw_compute_sm_counter(timeline, overlap, capture->shapes);
        return kw_split_by_time(timeline, overlap);
    case KW_ATTRIBUTION_REPLAY:
        return kw_compute_replay_rates(capture, gpu, overlap);
    }
    g_assert_not_reached();
}

static const char *find_gap_reason(const kw_capture_gpu *gpu, kw_span span)
{
    for (guint i = 0; i < gpu->gaps->len; i++) {
        const kw_gap *gap = &g_array_index(gpu->gaps, kw_gap, i);
        if (gap->span.start_ns < span.end_ns && gap->span.end_ns > span.start_ns)
            return gap->reason;
    }
    return "no usable sample";
}

/* The time between bursts is no gap. Returns the longest part of `span` with counters on. */
static kw_span clip_to_counting(const kw_capture_gpu *gpu, kw_span span)
{
    kw_span longest = kw_has_counter_switches(gpu) ? (kw_span){} : span;
    for (guint i = 0; i < gpu->counting_intervals->len; i++) {
        const kw_counting_interval *interval =
            &g_array_index(gpu->counting_intervals, kw_counting_interval, i);
        const kw_span part =
            kw_intersect_spans(span, (kw_span){interval->enabling.end_ns + SWITCH_SLACK_NS,
                                               interval->disabling.start_ns - SWITCH_SLACK_NS});
        if (kw_get_duration_ns(part) > kw_get_duration_ns(longest))
            longest = part;
    }
    return longest;
}

static void add_sample_gaps(const kw_timeline *timeline, GArray *gaps, GPtrArray *notes)
{
    const kw_slot *slot = (const kw_slot *)(void *)timeline->slots->data,
                  *end = slot + timeline->slots->len;
    int64_t total_ns = 0;
    while (slot < end) {
        kw_gap gap = {.span = {slot->start_ns, slot->start_ns}};
        for (; slot < end && !slot->counts; slot++)
            gap.span.end_ns = slot->end_ns;
        gap.span = clip_to_counting(timeline->gpu, gap.span);
        if (gap.span.end_ns - gap.span.start_ns >= MIN_GAP_NS) {
            total_ns += gap.span.end_ns - gap.span.start_ns;
            gap.reason = find_gap_reason(timeline->gpu, gap.span);
            g_array_append_val(gaps, gap);
        }
        slot += slot < end;
    }
    if (total_ns)
        ADD_NOTE(notes,
                 "%.2f s of %s have no samples (see the gaps view); launches in them use their "
                 "counter rates from the rest of the run",
                 kw_ns_to_s(total_ns), timeline->gpu->uuid);
}

static void add_replay_gaps(const kw_capture_gpu *gpu, GArray *gaps)
{
    for (guint r = 0; r < gpu->replays->len; r++) {
        const kw_gap gap = {.span = g_array_index(gpu->replays, kw_replay, r).span,
                            .reason = "replay"};
        g_array_append_val(gaps, gap);
    }
}

static void note_unreplayed_kernels(const GArray *activities, GPtrArray *notes)
{
    guint kernel_count = 0;
    const char *example = nullptr;
    for (guint a = 0; a < activities->len; a++) {
        const kw_activity *activity = &g_array_index(activities, kw_activity, a);
        if (activity->name && isnan(activity->uncertainty)) {
            example = activity->name;
            kernel_count++;
        }
    }
    if (kernel_count)
        ADD_NOTE(notes,
                 "kernels that may wait on others, or that run only in graphs, are never replayed "
                 "and have no energy (%u, such as %.80s); record without --exact to count them",
                 kernel_count, example);
}

static void note_unmatched_time(const kw_timeline *timeline, GPtrArray *notes)
{
    if (timeline->estimate.unmatched_s >=
        MIN_NOTED_UNMATCHED_FRACTION * kw_ns_to_s(timeline->span.end_ns - timeline->span.start_ns))
        ADD_NOTE(notes,
                 "%.2f s of work on %s resemble no burst, so their kernels may be wrong; pass a "
                 "higher --overhead, or none",
                 timeline->estimate.unmatched_s, timeline->gpu->uuid);
}

static void note_untraced_work(const kw_gpu_analysis *result, kw_span run, GPtrArray *notes)
{
    const double untraced_s =
        g_array_index(result->activities.items, kw_activity, KW_UNTRACED).time_s;
    if (untraced_s >= MIN_NOTED_UNTRACED_FRACTION * kw_ns_to_s(run.end_ns - run.start_ns))
        ADD_NOTE(
            notes,
            "%.2f s of work on %s are unattributed. kernwatt cannot trace the launches of other "
            "processes or containers, nor those after the program has started its own CUPTI "
            "profiler, such as PyTorch's",
            untraced_s, result->gpu->uuid);
}

static kw_gpu_analysis analyze_gpu(const kw_capture *capture, kw_capture_gpu *gpu,
                                   kw_track_role role, GPtrArray *notes)
{
    kw_timeline timeline = kw_timeline_build(capture, gpu);
    kw_overlap overlap = kw_timeline_build_overlap(&timeline);
    kw_gpu_analysis result = {.gpu = gpu,
                              .work = timeline.work,
                              .gaps = g_array_new(FALSE, FALSE, sizeof(kw_gap)),
                              .shared_s = overlap.shared_s};
    if (result.shared_s > 0)
        ADD_NOTE(
            notes,
            "another process worked on %s during %.2f s of the program's launches; that time is "
            "attributed to no kernel by counters, and the view process_energies splits a measured "
            "energy",
            gpu->uuid, result.shared_s);

    kw_attribution attribution = attribute_counts(capture, &timeline, &overlap);
    result.activities = kw_sum_activities(&timeline, &overlap, &attribution, capture->shapes);
    if (kw_bound_impossible_rates(gpu, &result.activities, &overlap, &attribution)) {
        kw_activities_free(&result.activities);
        result.activities = kw_sum_activities(&timeline, &overlap, &attribution, capture->shapes);
    }
    if (kw_is_replayed(gpu)) {
        add_replay_gaps(gpu, result.gaps);
        note_unreplayed_kernels(result.activities.items, notes);
    } else if (gpu->source) {
        add_sample_gaps(&timeline, result.gaps, notes);
    }
    note_untraced_work(&result, capture->span, notes);
    note_unmatched_time(&timeline, notes);
    if (role == KW_PRIMARY_TRACK)
        result.ranges = kw_sum_range_instances(
            capture, &(kw_attributed_run){&timeline, &overlap, &attribution, &result.activities});
    if (role == KW_PRIMARY_TRACK && capture->labels)
        result.label_mixes = kw_estimate_label_mixes(
            capture->labels,
            &(kw_attributed_run){&timeline, &overlap, &attribution, &result.activities});
    result.periods = kw_split_into_periods(&timeline, &overlap, &result.activities);
    result.tracer_delay_s = kw_remove_tracer_delay(&result.activities, &timeline);
    kw_remove_range_delays(&result.ranges, capture, &timeline, &result.activities,
                           result.tracer_delay_s);
    result.measurement = kw_measure_gpu(gpu, role == KW_PRIMARY_TRACK ? gpu->ticks->len : 0,
                                        capture->span, result.tracer_delay_s, notes);
    const kw_metered_total *meter = &result.measurement.total;
    result.observations =
        kw_observe_windows(capture, &timeline, &overlap, &attribution, meter->intervals);
    kw_observe_phases(capture, &timeline, &overlap, &attribution, meter, result.observations);
    kw_attribution_free(&attribution);
    kw_overlap_free(&overlap);
    kw_timeline_free(&timeline);
    return result;
}

static bool has_launches(const kw_capture_gpu *gpu)
{
    return gpu->launches->len || gpu->totals->len;
}

kw_analysis kw_analyze_capture(kw_capture *capture, kw_track_role role)
{
    const kw_analysis analysis = {.gpus = g_array_new(FALSE, FALSE, sizeof(kw_gpu_analysis)),
                                  .notes = g_ptr_array_new_with_free_func(g_free)};
    for (guint i = 0; i < capture->notes->len; i++)
        g_ptr_array_add(analysis.notes, g_strdup(capture->notes->pdata[i]));
    kw_reweigh_untraced_instances(capture);
    bool is_any_gpu_used = false;
    for (guint i = 0; i < capture->gpus->len; i++) {
        kw_capture_gpu *gpu = capture->gpus->pdata[i];
        if (kw_is_replayed(gpu))
            kw_merge_replayed_launches(capture, gpu);
        kw_clip_launches(capture, gpu);
        is_any_gpu_used |= has_launches(gpu);
    }
    if (capture->gpus->len && !is_any_gpu_used)
        ADD_NOTE(analysis.notes, "no launch was traced: the program did not use CUDA, or ran where "
                                 "the tracer is not loaded (a container, sudo, another machine)");
    for (guint i = 0; i < capture->gpus->len; i++) {
        if (is_any_gpu_used && !has_launches(capture->gpus->pdata[i]))
            continue;
        const kw_gpu_analysis result =
            analyze_gpu(capture, capture->gpus->pdata[i], role, analysis.notes);
        g_array_append_val(analysis.gpus, result);
    }
    return analysis;
}

void kw_analysis_clear(kw_analysis *analysis)
{
    for (guint i = 0; i < analysis->gpus->len; i++) {
        kw_gpu_analysis *result = &g_array_index(analysis->gpus, kw_gpu_analysis, i);
        kw_activities_free(&result->activities);
        kw_range_instances_clear(&result->ranges);
        kw_label_mixes_clear(&result->label_mixes);
        g_clear_pointer(&result->periods.shares, g_array_unref);
        g_clear_pointer(&result->periods.counts, g_array_unref);
        g_array_unref(result->gaps);
        g_array_unref(result->observations);
        kw_measurement_clear(&result->measurement);
    }
    g_array_unref(analysis->gpus);
    g_ptr_array_unref(analysis->notes);
}
