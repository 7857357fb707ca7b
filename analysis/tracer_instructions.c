#include "analysis/tracer_instructions.h"

#include "analysis/burst_references.h"
#include "analysis/slot_sums.h"
#include "common/base.h"

#include <math.h>

constexpr int WARP_SIZE = 32;
constexpr int64_t COMPARED_NS = 240 * KW_MS; /* on each side of a burst's end */
constexpr int64_t MIN_COMPARED_NS = 50 * KW_MS;
constexpr double MAX_PACE_CHANGE = 2; /* beyond it, the behaviour changed at the burst's end */
/* Bounds for a noisy measurement: per warp, and as a fraction of a sample. */
constexpr double MAX_INSTRUCTIONS = 32;
constexpr double MAX_REMOVED_FRACTION = 0.75;

/* Returns the warps that traced launches run in each slot. */
static double *count_slot_warps(const kw_timeline *timeline, const GArray *shapes)
{
    const kw_slot *slots = (const kw_slot *)(void *)timeline->slots->data;
    double *warp_counts = g_new0(double, timeline->slots->len);
    guint first = 0;
    for (size_t i = 0; i < timeline->work.launch_count; i++) {
        const kw_launch *launch = &timeline->work.launches[i];
        const kw_shape *shape = &g_array_index(shapes, kw_shape, launch->shape);
        const kw_span span = {launch->start_ns, launch->start_ns + MAX(launch->time_ns, 1)};
        const double warp_count =
            kw_count_blocks(shape) *
            ceil((double)shape->block[0] * shape->block[1] * shape->block[2] / WARP_SIZE);
        while (first < timeline->slots->len && slots[first].end_ns <= span.start_ns)
            first++;
        for (guint s = first; s < timeline->slots->len && slots[s].start_ns < span.end_ns; s++)
            warp_counts[s] += warp_count *
                              (double)kw_get_duration_ns(kw_intersect_spans(
                                  span, (kw_span){slots[s].start_ns, slots[s].end_ns})) /
                              (double)kw_get_duration_ns(span);
    }
    return warp_counts;
}

static double sum_sampled_warps(const kw_timeline *timeline, const double *warp_counts,
                                kw_span span)
{
    const kw_slot *slots = (const kw_slot *)(void *)timeline->slots->data;
    double sum = 0;
    for (guint s = kw_count_spans_until(timeline->slots, span.start_ns);
         s < timeline->slots->len && slots[s].end_ns <= span.end_ns; s++)
        sum += slots[s].counts && slots[s].start_ns >= span.start_ns ? warp_counts[s] : 0;
    return sum;
}

/* Compares the counts per block before and after the end of each burst. Writes each counter's
 * excess per traced warp, and returns false if nothing could be compared. */
static bool measure_excess(const kw_timeline *timeline, const double *warp_counts, double *excess)
{
    const kw_capture_gpu *gpu = timeline->gpu;
    const size_t block_index = kw_find_counter_index(gpu, KW_BLOCK_COUNTER);
    double warp_count = 0;
    for (guint i = 0; block_index < gpu->counter_count && i < gpu->untraced_spans->len; i++) {
        const kw_span *untraced = &g_array_index(gpu->untraced_spans, kw_span, i);
        const int64_t end_ns = untraced->start_ns;
        const kw_span before = {MAX(end_ns - COMPARED_NS, i ? untraced[-1].end_ns : 0), end_ns},
                      after = {end_ns, MIN(end_ns + COMPARED_NS, untraced->end_ns)};
        const kw_slot_sums traced = kw_sum_slots(timeline, before),
                           undisturbed = kw_sum_slots(timeline, after);
        const double ratio = traced.counts[block_index] / undisturbed.counts[block_index],
                     pace = (double)traced.sampled_ns / (double)undisturbed.sampled_ns / ratio;
        if (MIN(traced.sampled_ns, undisturbed.sampled_ns) < MIN_COMPARED_NS ||
            !(pace > 1 / MAX_PACE_CHANGE && pace < MAX_PACE_CHANGE))
            continue;
        warp_count += sum_sampled_warps(timeline, warp_counts, before);
        for (size_t c = 0; c < gpu->counter_count; c++)
            excess[c] += traced.counts[c] - ratio * undisturbed.counts[c];
    }
    for (size_t c = 0; warp_count > 0 && c < gpu->counter_count; c++)
        excess[c] /= warp_count;
    return warp_count > 0;
}

void kw_remove_tracer_instructions(kw_timeline *timeline, const GArray *shapes)
{
    const kw_capture_gpu *gpu = timeline->gpu;
    if (!gpu->untraced_spans->len)
        return;
    g_autofree double *warp_counts = count_slot_warps(timeline, shapes);
    double excess[KW_MAX_COUNTERS] = {};
    if (!measure_excess(timeline, warp_counts, excess))
        return;
    for (size_t c = 0; c < gpu->counter_count; c++) {
        const double max_count = strstr(gpu->counters[c], "thread_inst_executed")
                                     ? WARP_SIZE * MAX_INSTRUCTIONS
                                 : strstr(gpu->counters[c], "inst_executed") ? MAX_INSTRUCTIONS
                                                                             : 0;
        excess[c] = CLAMP(excess[c], 0, max_count);
    }
    for (guint s = 0; s < timeline->slots->len; s++) {
        float *counts = g_array_index(timeline->slots, kw_slot, s).counts;
        for (size_t c = 0; counts && c < gpu->counter_count; c++)
            counts[c] -= (float)fmin(excess[c] * warp_counts[s], MAX_REMOVED_FRACTION * counts[c]);
    }
}
