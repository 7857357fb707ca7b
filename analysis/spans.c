#include "analysis/spans.h"

double kw_sum_overlap_s(const GArray *spans, kw_span span)
{
    double overlap_s = 0;
    for (guint i = kw_count_spans_until(spans, span.start_ns);
         i < spans->len && g_array_index(spans, kw_span, i).start_ns < span.end_ns; i++)
        overlap_s += kw_compute_overlap_s(g_array_index(spans, kw_span, i), span);
    return overlap_s;
}

void kw_join_span(GArray *spans, kw_span span, int64_t max_gap_ns)
{
    kw_span *last = spans->len ? &g_array_index(spans, kw_span, spans->len - 1) : nullptr;
    if (last && span.start_ns - max_gap_ns <= last->end_ns)
        last->end_ns = MAX(last->end_ns, span.end_ns);
    else
        g_array_append_val(spans, span);
}

const kw_rec_state *kw_find_states(const kw_capture_gpu *gpu, kw_span span,
                                   const kw_rec_state **end)
{
    const kw_rec_state *first = (const void *)gpu->states->data;
    *end = first;
    if (!gpu->states->len)
        return first;
    const kw_rec_state *last = first + gpu->states->len - 1;
    for (const kw_rec_state *high = last; first < high;) {
        const kw_rec_state *middle = first + (high - first) / 2;
        if (middle->t_ns < span.start_ns)
            first = middle + 1;
        else
            high = middle;
    }
    for (*end = first + 1; *end <= last && (*end)->t_ns < span.end_ns;)
        ++*end;
    return first;
}
