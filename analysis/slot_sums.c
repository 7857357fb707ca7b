#include "analysis/slot_sums.h"

#include "models/power/terms.h"

static_assert(offsetof(kw_slot, end_ns) == offsetof(kw_span, end_ns), "a slot starts with a span");

kw_slot_sums kw_sum_slots(const kw_timeline *timeline, kw_span span)
{
    kw_slot_sums sums = {};
    for (guint s = kw_count_spans_until(timeline->slots, span.start_ns); s < timeline->slots->len;
         s++) {
        const kw_slot *slot = &g_array_index(timeline->slots, kw_slot, s);
        if (slot->end_ns > span.end_ns)
            break;
        if (!slot->counts || slot->is_aggregate || slot->start_ns < span.start_ns)
            continue;
        sums.sampled_ns += slot->end_ns - slot->start_ns;
        for (size_t c = 0; c < timeline->gpu->counter_count; c++)
            sums.counts[c] += slot->counts[c];
    }
    return sums;
}

size_t kw_find_counter_index(const kw_capture_gpu *gpu, const char *key)
{
    size_t c = 0;
    for (; c < gpu->counter_count; c++) {
        g_autofree char *name = kw_normalize_counter_name(gpu->counters[c]);
        if (strcmp(name, key) == 0)
            break;
    }
    return c;
}
