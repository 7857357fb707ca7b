#include "profiler/capture/read_bursts.h"

#include "profiler/capture/signals.h"

static bool is_valid_span(int64_t start_ns, int64_t end_ns)
{
    return kw_is_valid_time(start_ns) && kw_is_valid_time(end_ns) && start_ns <= end_ns;
}

static kw_counting_interval *open_counting_interval(GArray *intervals, kw_span enabling)
{
    const kw_counting_interval interval = {enabling, {KW_END_OF_TIME_NS, KW_END_OF_TIME_NS}};
    return &g_array_index(intervals, kw_counting_interval,
                          g_array_append_val(intervals, interval)->len - 1);
}

/* Counting starts with the stream, so the first record disables it, and the records alternate. */
bool kw_on_switch(kw_capture_reader *, kw_record_parts *record)
{
    const kw_rec_switch *head = record->head;
    const kw_span span = {head->start_ns, head->end_ns};
    GArray *intervals = record->gpu->counting_intervals;
    kw_counting_interval *last =
        intervals->len ? &g_array_index(intervals, kw_counting_interval, intervals->len - 1)
                       : open_counting_interval(intervals, (kw_span){});
    const bool was_on = last->disabling.end_ns == KW_END_OF_TIME_NS;
    if (!is_valid_span(span.start_ns, span.end_ns) || was_on == (head->is_on != 0) ||
        span.start_ns < (was_on ? last->enabling : last->disabling).end_ns)
        return false;
    if (was_on)
        last->disabling = span;
    else
        open_counting_interval(intervals, span);
    return true;
}

/* Appends `span` to `spans`, which are sorted, or extends the last one if they touch. */
static void append_span(GArray *spans, kw_span span)
{
    kw_span *last = spans->len ? &g_array_index(spans, kw_span, spans->len - 1) : nullptr;
    if (last && span.start_ns <= last->end_ns)
        last->end_ns = MAX(last->end_ns, span.end_ns);
    else
        g_array_append_val(spans, span);
}

bool kw_on_untraced(kw_capture_reader *reader, kw_record_parts *record)
{
    const kw_rec_period *head = record->head;
    if (!is_valid_span(head->start_ns, head->end_ns))
        return false;
    append_span(reader->untraced_spans, (kw_span){head->start_ns, head->end_ns});
    reader->latest_ns = MAX(reader->latest_ns, head->end_ns);
    return true;
}

static kw_signal_series *get_signal_series(kw_capture_gpu *gpu, uint32_t track)
{
    return &gpu->signals[track - KW_TRACK_GPM_SIGNALS];
}

/* These signals follow the clock or the tracer's own work more than the work, so they decide
 * the pace only where the others are near 0. */
static float get_pace_weight(const char *name)
{
    static const char *const indirect_names[] = {
        "gpm_busy_cycles", "gpm_sm_cycles", "gpm_occupancy_cycles", "gpm_integer_cycles", nullptr};
    return g_strv_contains(indirect_names, name) || strstr(name, "_pcie_") ? 0.05f : 1;
}

bool kw_on_signal_names(kw_capture_reader *reader, kw_record_parts *record)
{
    kw_signal_series *series =
        get_signal_series(record->gpu, ((const kw_rec_track *)record->head)->track);
    if (series->count || !kw_consume_string(reader, record))
        return false;
    for (const char *name;
         series->count < KW_MAX_SIGNALS && (name = kw_consume_string(reader, record));) {
        series->pace_weights[series->count] = get_pace_weight(name);
        series->scales[series->count++] = kw_get_signal_scale(name, &record->gpu->attributes);
    }
    return series->count && !record->tail_bytes;
}

bool kw_on_signal(kw_capture_reader *, kw_record_parts *record)
{
    const kw_rec_span *head = record->head;
    kw_signal_series *series = get_signal_series(record->gpu, head->track);
    if (!series->count || record->tail_bytes != series->count * sizeof(float))
        return false;
    GArray *samples = series->samples;
    kw_signal_sample sample = {.span = {head->start_ns, head->end_ns}};
    const int64_t covered_ns =
        samples->len ? g_array_index(samples, kw_signal_sample, samples->len - 1).span.end_ns : 0;
    if (head->start_ns >= covered_ns &&
        kw_compute_signature(*head, (const void *)record->tail, series->scales, series->count,
                             &sample.signature))
        g_array_append_val(samples, sample);
    return true;
}

static kw_span get_span(const GArray *spans, size_t index)
{
    return *(const kw_span *)(const void *)(spans->data +
                                            index * g_array_get_element_size((GArray *)spans));
}

guint kw_count_spans_until(const GArray *spans, int64_t t_ns)
{
    guint low = 0;
    for (guint high = spans->len; low < high;) {
        const guint middle = low + (high - low) / 2;
        if (get_span(spans, middle).end_ns <= t_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool kw_overlaps_spans(const GArray *spans, kw_span span)
{
    const guint next = kw_count_spans_until(spans, span.start_ns);
    return next < spans->len && get_span(spans, next).start_ns < span.end_ns;
}

bool kw_is_inside_spans(const GArray *spans, kw_span span)
{
    const guint next = kw_count_spans_until(spans, span.start_ns);
    return next < spans->len && get_span(spans, next).start_ns <= span.start_ns &&
           get_span(spans, next).end_ns >= span.end_ns;
}

/* NVML still reports the process between bursts, so its activities become one interval. */
static void join_process_activities(GArray *activities, unsigned process, int64_t end_ns)
{
    guint first = activities->len;
    for (; first && g_array_index(activities, kw_process_activity, first - 1).process == process;
         first--)
        end_ns = MAX(end_ns, g_array_index(activities, kw_process_activity, first - 1).span.end_ns);
    if (first == activities->len)
        return;
    g_array_index(activities, kw_process_activity, first).span.end_ns = end_ns;
    g_array_set_size(activities, first + 1);
}

/* The GPU runs behind the host by its queue, so there an untraced interval lasts from the end of
 * one burst's last launch to the start of the next burst's first. */
static void add_gpu_spans(const kw_capture_reader *reader, kw_capture_gpu *gpu)
{
    const GArray *host_spans = reader->untraced_spans;
    const guint span_count = host_spans->len;
    g_autofree kw_span *bursts = g_new0(kw_span, span_count + 1);
    for (guint i = gpu->finalized_launch_count; i < gpu->launches->len; i++) {
        const kw_rec_launch *launch = &g_array_index(gpu->launches, kw_rec_launch, i);
        kw_span *burst = &bursts[kw_count_spans_until(host_spans, launch->start_ns)];
        burst->start_ns = burst->end_ns ? MIN(burst->start_ns, launch->start_ns) : launch->start_ns;
        burst->end_ns = MAX(burst->end_ns, launch->start_ns + launch->time_ns);
    }
    bool has_launched = false;
    for (guint i = 0; i < span_count; i++) {
        const kw_span host = g_array_index(host_spans, kw_span, i),
                      span = {bursts[i].end_ns ? bursts[i].end_ns : host.start_ns,
                              bursts[i + 1].end_ns ? bursts[i + 1].start_ns : host.end_ns};
        has_launched |= bursts[i].end_ns || bursts[i + 1].end_ns;
        if (has_launched && span.start_ns < span.end_ns)
            g_array_append_val(gpu->untraced_spans, span);
    }
    if (has_launched)
        join_process_activities(gpu->process_activities, reader->stream_count,
                                g_array_index(host_spans, kw_span, span_count - 1).end_ns +
                                    KW_ACTIVITY_LAG_NS);
}

void kw_finalize_untraced_spans(kw_capture_reader *reader)
{
    const kw_capture *capture = reader->capture;
    for (guint i = 0; i < capture->gpus->len; i++) {
        kw_capture_gpu *gpu = capture->gpus->pdata[i];
        if (reader->untraced_spans->len)
            add_gpu_spans(reader, gpu);
        gpu->finalized_launch_count = gpu->launches->len;
    }
    const GArray *instances =
        reader->has_process
            ? g_array_index(capture->processes, kw_nvtx_process, capture->processes->len - 1)
                  .instances
            : nullptr;
    for (guint i = 0; instances && i < instances->len; i++) {
        kw_nvtx_instance *instance = &g_array_index(instances, kw_nvtx_instance, i);
        instance->is_untraced = kw_overlaps_spans(reader->untraced_spans, instance->span);
    }
    g_array_set_size(reader->untraced_spans, 0);
}

void kw_finalize_bursts(kw_capture_gpu *gpu)
{
    if (!gpu->counting_intervals->len && kw_draws_power(gpu->source))
        open_counting_interval(gpu->counting_intervals, (kw_span){});
    g_autoptr(GArray) spans = gpu->untraced_spans;
    gpu->untraced_spans = kw_create_array(sizeof(kw_span));
    g_array_sort(spans, kw_compare_start_times);
    for (guint i = 0; i < spans->len; i++)
        append_span(gpu->untraced_spans, g_array_index(spans, kw_span, i));
}
