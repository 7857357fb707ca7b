/* Arithmetic on time spans, and look-ups of a GPU's readings by span. */
#pragma once

#include "common/base.h"
#include "profiler/capture/capture.h"

static inline double kw_get_span_s(kw_span span)
{
    return kw_ns_to_s(kw_get_duration_ns(span));
}

static inline int64_t kw_get_middle_ns(kw_span span)
{
    return span.start_ns + kw_get_duration_ns(span) / 2;
}

static inline double kw_compute_overlap_s(kw_span a, kw_span b)
{
    return MAX(0, kw_get_span_s(kw_intersect_spans(a, b)));
}

/* `spans` is an array of sorted, disjoint kw_span. */
double kw_sum_overlap_s(const GArray *spans, kw_span span);

/* Appends `span`, which starts no earlier than the last one, or joins the two if the gap between
 * them is at most max_gap_ns. */
void kw_join_span(GArray *spans, kw_span span, int64_t max_gap_ns);

/* Returns the first state reading in `span`, and sets `end` past the last. If there is none, the
 * range is that of the next reading, or else of the last; it is empty if the GPU has none. */
const kw_rec_state *kw_find_states(const kw_capture_gpu *gpu, kw_span span,
                                   const kw_rec_state **end);
