#include "analysis/run_edges.h"

#include "analysis/spans.h"

#include <math.h>

constexpr int64_t MAX_EDGE_GAP_NS = 10 * KW_MS;

static bool has_work_near(const kw_capture_gpu *gpu, int64_t t_ns)
{
    const kw_span near = {t_ns - MAX_EDGE_GAP_NS, t_ns + MAX_EDGE_GAP_NS};
    for (guint i = 0; i < gpu->launches->len; i++) {
        const kw_rec_launch *launch = &g_array_index(gpu->launches, kw_rec_launch, i);
        if (launch->start_ns >= near.end_ns)
            break;
        if (launch->start_ns + launch->time_ns > near.start_ns)
            return true;
    }
    return kw_overlaps_spans(gpu->untraced_spans, near);
}

/* `index` may be out of range, which gives NAN. */
static double get_power_w(const GArray *intervals, guint index)
{
    const kw_interval *items = (const kw_interval *)(void *)intervals->data;
    return index < intervals->len ? items[index].energy_j / items[index].time_s : NAN;
}

/* The part inside the run gets the power of its neighbour `inner_index`, as far as the rest of the
 * tick can then be like its other neighbour, or else draw nothing. */
static double correct_edge_j(const GArray *intervals, kw_span run, guint index, guint inner_index)
{
    const kw_span tick = g_array_index(intervals, kw_interval, index).span;
    const double inside_s = kw_compute_overlap_s(tick, run),
                 power_w = get_power_w(intervals, index),
                 outer_w = get_power_w(intervals, 2 * index - inner_index),
                 max_change_j =
                     (kw_get_span_s(tick) - inside_s) * (power_w - (isnan(outer_w) ? 0 : outer_w)),
                 change_j = inside_s * (get_power_w(intervals, inner_index) - power_w);
    return change_j > 0 && max_change_j > 0 ? fmin(change_j, max_change_j) : 0;
}

double kw_compute_edge_correction_j(const kw_capture_gpu *gpu, const GArray *intervals, kw_span run)
{
    const guint first = kw_count_spans_until(intervals, run.start_ns),
                last = kw_count_spans_until(intervals, run.end_ns - 1);
    if (first >= last || last >= intervals->len)
        return 0;
    return (has_work_near(gpu, run.start_ns) ? correct_edge_j(intervals, run, first, first + 1)
                                             : 0) +
           (has_work_near(gpu, run.end_ns) ? correct_edge_j(intervals, run, last, last - 1) : 0);
}
