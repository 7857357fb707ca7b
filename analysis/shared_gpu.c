#include "analysis/shared_gpu.h"

#include "analysis/gpu_processes.h"

static bool spans_overlap(kw_span a, kw_span b)
{
    return a.start_ns < b.end_ns && b.start_ns < a.end_ns;
}

/* For captures before version 6, which have only the number of processes. */
static GArray *find_counted_spans(const kw_capture_gpu *gpu)
{
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(kw_span));
    for (guint i = 0; i < gpu->sharing_records->len; i++) {
        const kw_rec_sharing *sharing = &g_array_index(gpu->sharing_records, kw_rec_sharing, i);
        const kw_span span = {sharing->start_ns, sharing->end_ns};
        uint32_t traced_count = 0;
        for (guint w = 0; w < gpu->process_activities->len; w++)
            traced_count += spans_overlap(
                g_array_index(gpu->process_activities, kw_process_activity, w).span, span);
        if (sharing->process_count > traced_count)
            g_array_append_val(spans, span);
    }
    return spans;
}

/* The result is sorted by start. */
static GArray *find_shared_spans(const kw_capture_gpu *gpu)
{
    GArray *spans = find_counted_spans(gpu);
    g_autoptr(GArray) processes = kw_find_recorded_processes(gpu);
    for (guint i = 0; i < processes->len; i++) {
        const kw_gpu_process *process = &g_array_index(processes, kw_gpu_process, i);
        /* A program that is not traced at all disturbs no launches, and can still be metered. */
        if (!process->is_traced && (!process->is_own || gpu->process_activities->len))
            g_array_append_vals(spans, process->spans->data, process->spans->len);
    }
    g_array_sort(spans, kw_compare_start_times);
    return spans;
}

void kw_mark_shared_slots(kw_timeline *timeline)
{
    g_autoptr(GArray) shared = find_shared_spans(timeline->gpu);
    for (guint s = 0, next = 0; shared->len && s < timeline->slots->len; s++) {
        kw_slot *slot = &g_array_index(timeline->slots, kw_slot, s);
        while (next + 1 < shared->len &&
               g_array_index(shared, kw_span, next).end_ns <= slot->start_ns)
            next++;
        slot->is_shared = spans_overlap(g_array_index(shared, kw_span, next),
                                        (kw_span){slot->start_ns, slot->end_ns});
    }
}
