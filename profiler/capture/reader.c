#include "profiler/capture/capture.h"

#include "common/base.h"
#include "profiler/capture/energy_check.h"
#include "profiler/capture/file.h"
#include "profiler/capture/read_bursts.h"
#include "profiler/capture/read_labels.h"
#include "profiler/capture/read_launches.h"
#include "profiler/capture/read_ranges.h"
#include "profiler/capture/redact.h"

static void free_gpu(void *pointer)
{
    kw_capture_gpu *gpu = pointer;
    GArray *arrays[] = {gpu->clocks,
                        gpu->samples,
                        gpu->counts,
                        gpu->gaps,
                        gpu->ticks,
                        gpu->states,
                        gpu->launches,
                        gpu->replays,
                        gpu->process_samples,
                        gpu->sharing_records,
                        gpu->process_activities,
                        gpu->is_aggregate,
                        gpu->totals,
                        gpu->temperatures,
                        gpu->counting_intervals,
                        gpu->untraced_spans,
                        gpu->signals[0].samples,
                        gpu->signals[1].samples};
    for (size_t i = 0; i < KW_COUNT(arrays); i++)
        g_array_unref(arrays[i]);
    g_free(gpu);
}

/* Consumes a UUID from the tail, and maps the stream's `gpu_index` to that GPU. NULL if invalid. */
static kw_capture_gpu *register_gpu(kw_capture_reader *reader, uint32_t gpu_index,
                                    kw_record_parts *record)
{
    const char *uuid = kw_consume_string(reader, record);
    GPtrArray *gpus = reader->capture->gpus;
    if (!uuid || gpu_index >= KW_MAX_GPUS)
        return nullptr;
    for (guint i = 0; i < gpus->len; i++) {
        reader->gpus[gpu_index] = gpus->pdata[i];
        if (reader->gpus[gpu_index]->uuid == uuid)
            return reader->gpus[gpu_index];
    }
    if (gpus->len == KW_MAX_GPUS)
        return nullptr;
    kw_capture_gpu *gpu = g_new(kw_capture_gpu, 1);
    *gpu = (kw_capture_gpu){.uuid = uuid,
                            .clocks = kw_create_array(sizeof(uint32_t)),
                            .samples = kw_create_array(sizeof(kw_span)),
                            .counts = kw_create_array(sizeof(float)),
                            .is_aggregate = kw_create_array(sizeof(bool)),
                            .totals = kw_create_array(sizeof(kw_capture_total)),
                            .gaps = kw_create_array(sizeof(kw_gap)),
                            .replays = kw_create_array(sizeof(kw_replay)),
                            .sharing_records = kw_create_array(sizeof(kw_rec_sharing)),
                            .process_activities = kw_create_array(sizeof(kw_process_activity)),
                            .process_samples = kw_create_array(sizeof(kw_process_sample)),
                            .ticks = kw_create_array(sizeof(kw_rec_tick)),
                            .states = kw_create_array(sizeof(kw_rec_state)),
                            .temperatures = kw_create_array(sizeof(kw_rec_temperatures)),
                            .counting_intervals = kw_create_array(sizeof(kw_counting_interval)),
                            .untraced_spans = kw_create_array(sizeof(kw_span)),
                            .signals = {{.samples = kw_create_array(sizeof(kw_signal_sample))},
                                        {.samples = kw_create_array(sizeof(kw_signal_sample))}},
                            .launches = kw_create_array(sizeof(kw_rec_launch))};
    g_ptr_array_add(gpus, gpu);
    reader->gpus[gpu_index] = gpu;
    return gpu;
}

/* The on_* functions are kw_record_handlers. */

static bool on_stream(kw_capture_reader *reader, kw_record_parts *)
{
    kw_finalize_stream(reader);
    reader->open_stream_count++;
    reader->stream_count++;
    return true;
}

static bool on_end(kw_capture_reader *reader, kw_record_parts *)
{
    return reader->open_stream_count-- > 0;
}

/* profiler/meters/readings.c parses the records of host meters. */
static bool skip_record(kw_capture_reader *, kw_record_parts *)
{
    return true;
}

/* Captures of earlier versions can contain credentials. */
static const char *consume_redacted_string(kw_capture_reader *reader, kw_record_parts *record)
{
    g_autofree char *text = kw_redact_text(kw_consume_string(reader, record));
    return text ? g_string_chunk_insert_const(reader->capture->strings, text) : nullptr;
}

static bool on_note(kw_capture_reader *reader, kw_record_parts *record)
{
    const char *text = consume_redacted_string(reader, record);
    if (text)
        kw_capture_add_note(reader->capture, text);
    return text != nullptr;
}

static bool on_processor(kw_capture_reader *reader, kw_record_parts *record)
{
    reader->capture->processor = kw_consume_string(reader, record);
    return reader->capture->processor != nullptr;
}

static bool on_run(kw_capture_reader *reader, kw_record_parts *record)
{
    kw_capture *capture = reader->capture;
    capture->span.start_ns = ((const kw_rec_run *)record->head)->start_ns;
    capture->name = consume_redacted_string(reader, record);
    capture->group = kw_consume_string(reader, record);
    capture->command = consume_redacted_string(reader, record);
    capture->host = kw_consume_string(reader, record);
    const bool is_first = !reader->has_run;
    reader->has_run = true;
    return is_first && capture->host && kw_is_valid_time(capture->span.start_ns);
}

static bool on_job(kw_capture_reader *reader, kw_record_parts *record)
{
    kw_rank *rank = &reader->capture->rank;
    rank->rank = ((const kw_rec_job *)record->head)->rank;
    const char **names[] = {&rank->cluster, &rank->job, &rank->step, &rank->user, &rank->account};
    for (size_t i = 0; i < KW_COUNT(names); i++) {
        const char *name = kw_consume_string(reader, record);
        *names[i] = name && *name ? name : nullptr;
    }
    return rank->job != nullptr;
}

static bool on_run_end(kw_capture_reader *reader, kw_record_parts *record)
{
    const kw_rec_run_end *end = record->head;
    reader->capture->span.end_ns = end->end_ns;
    reader->capture->exit_status = end->exit_status;
    reader->capture->has_exit_status = true;
    reader->has_end = true;
    reader->was_killed = end->killed;
    return kw_is_valid_time(end->end_ns);
}

static bool on_window(kw_capture_reader *reader, kw_record_parts *record)
{
    const kw_rec_window *head = record->head;
    const kw_window window = {.span = {head->start_ns, head->end_ns},
                              .calls = head->calls,
                              .name = kw_consume_string(reader, record)};
    g_array_append_val(reader->capture->windows, window);
    return window.name && kw_rec_window_is_valid(head);
}

static bool on_gpu(kw_capture_reader *reader, kw_record_parts *record)
{
    const kw_rec_gpu *attributes = record->head;
    kw_capture_gpu *gpu = register_gpu(reader, attributes->gpu, record);
    if (!gpu)
        return false;
    gpu->attributes = *attributes;
    gpu->device = kw_consume_string(reader, record);
    return gpu->device != nullptr;
}

static bool on_device(kw_capture_reader *reader, kw_record_parts *record)
{
    return register_gpu(reader, ((const kw_rec_index *)record->head)->gpu, record) != nullptr;
}

static bool on_clocks(kw_capture_reader *, kw_record_parts *record)
{
    g_array_append_vals(record->gpu->clocks, record->tail,
                        (guint)(record->tail_bytes / (2 * sizeof(uint32_t)) * 2));
    return true;
}

/* Each process that replays on a GPU declares its counters, and all declarations must be equal. */
static bool register_counters(kw_capture_reader *reader, kw_record_parts *record)
{
    kw_capture_gpu *gpu = record->gpu;
    const bool is_first = !gpu->source;
    const char *source = kw_consume_string(reader, record), *names[KW_MAX_COUNTERS] = {};
    size_t count = 0;
    for (; count < KW_MAX_COUNTERS; count++) {
        names[count] = kw_consume_string(reader, record);
        if (!names[count])
            break;
    }
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < i; j++)
            if (names[i] == names[j])
                return false;
    if (is_first) {
        gpu->source = source;
        gpu->counter_count = count;
        memcpy(gpu->counters, names, sizeof names);
    }
    return count && !record->tail_bytes && source == gpu->source &&
           memcmp(names, gpu->counters, sizeof names) == 0;
}

static bool on_counters(kw_capture_reader *reader, kw_record_parts *record)
{
    return reader->track || register_counters(reader, record);
}

static bool on_secondary_counters(kw_capture_reader *reader, kw_record_parts *record)
{
    const uint32_t track = ((const kw_rec_track *)record->head)->track;
    if (kw_is_signal_track(track))
        return kw_on_signal_names(reader, record);
    if (track != KW_TRACK_GPM && track != KW_TRACK_UTILISATION)
        return false;
    reader->capture->secondary_tracks |= 1u << track;
    return track != reader->track || register_counters(reader, record);
}

static bool on_sharing(kw_capture_reader *, kw_record_parts *record)
{
    const kw_rec_sharing *sharing = record->head;
    g_array_append_vals(record->gpu->sharing_records, sharing, 1);
    return kw_is_valid_time(sharing->start_ns) && kw_is_valid_time(sharing->end_ns);
}

static bool on_processes(kw_capture_reader *, kw_record_parts *record)
{
    const kw_rec_span *head = record->head;
    const kw_rec_process *processes = (const void *)record->tail;
    for (size_t i = 0; i < record->tail_bytes / sizeof *processes; i++) {
        const kw_process_sample sample = {{head->start_ns, head->end_ns}, processes[i]};
        g_array_append_val(record->gpu->process_samples, sample);
    }
    return kw_is_valid_time(head->start_ns) && kw_is_valid_time(head->end_ns) &&
           head->start_ns < head->end_ns;
}

static bool on_sample(kw_capture_reader *reader, kw_record_parts *record)
{
    const kw_rec_span *head = record->head;
    kw_capture_gpu *gpu = record->gpu;
    if (kw_is_signal_track(head->track))
        return kw_on_signal(reader, record);
    if (head->track != reader->track)
        return true;
    if (!gpu->source || kw_is_replayed(gpu) ||
        record->tail_bytes != gpu->counter_count * sizeof(float))
        return false;
    const bool timed = kw_is_valid_time(head->start_ns) && kw_is_valid_time(head->end_ns);
    const kw_span span = {timed ? head->start_ns : 0, timed ? head->end_ns : 0};
    g_array_append_val(gpu->samples, span);
    g_array_append_vals(gpu->is_aggregate, &(bool){record->type == KW_REC_SUM}, 1);
    g_array_append_vals(gpu->counts, record->tail, (guint)gpu->counter_count);
    reader->latest_ns = MAX(reader->latest_ns, span.end_ns);
    return true;
}

static bool on_gap(kw_capture_reader *reader, kw_record_parts *record)
{
    const kw_rec_span *head = record->head;
    const kw_gap gap = {{head->start_ns, head->end_ns}, kw_consume_string(reader, record)};
    if (head->track == reader->track)
        g_array_append_val(record->gpu->gaps, gap);
    return gap.reason && kw_is_valid_time(head->start_ns) && kw_is_valid_time(head->end_ns);
}

static bool on_tick(kw_capture_reader *reader, kw_record_parts *record)
{
    const kw_rec_tick *tick = record->head;
    g_array_append_vals(record->gpu->ticks, tick, 1);
    reader->latest_ns = MAX(reader->latest_ns, tick->after_ns);
    return kw_is_valid_time(tick->after_ns) && kw_is_valid_time(tick->before_ns);
}

static bool on_state(kw_capture_reader *reader, kw_record_parts *record)
{
    const kw_rec_state *state = record->head;
    g_array_append_vals(record->gpu->states, state, 1);
    reader->latest_ns = MAX(reader->latest_ns, state->t_ns);
    return kw_is_valid_time(state->t_ns);
}

static bool on_temperatures(kw_capture_reader *, kw_record_parts *record)
{
    const kw_rec_temperatures *reading = record->head;
    g_array_append_vals(record->gpu->temperatures, reading, 1);
    return kw_is_valid_time(reading->t_ns);
}

static bool on_thermal_calibration(kw_capture_reader *reader, kw_record_parts *record)
{
    kw_capture_gpu *gpu = register_gpu(reader, 0, record);
    if (gpu)
        gpu->thermal_calibration = kw_consume_string(reader, record);
    return gpu && gpu->thermal_calibration;
}

constexpr int ANY_GPU = -1;
#define HEAD_WITH_GPU(type) sizeof(type), (int)offsetof(type, gpu)

static const struct {
    kw_record_type type;
    bool (*handle)(kw_capture_reader *reader, kw_record_parts *record);
    size_t head_bytes;
    int gpu_offset; /* offset in the head of the index of an already declared GPU, or ANY_GPU */
} record_types[] = {
    {KW_REC_SAMPLE, on_sample, HEAD_WITH_GPU(kw_rec_span)},
    {KW_REC_LAUNCHES, kw_on_launches, 0, ANY_GPU},
    {KW_REC_CORRELATIONS, kw_on_correlations, 0, ANY_GPU},
    {KW_REC_CALLS, kw_on_calls, 0, ANY_GPU},
    {KW_REC_RANGES, kw_on_ranges, 0, ANY_GPU},
    {KW_REC_WORK_RANGES, kw_on_ranges, 0, ANY_GPU},
    {KW_REC_RANGE_NAME, kw_on_range_name, sizeof(kw_rec_range_name), ANY_GPU},
    {KW_REC_LABEL, kw_on_label, sizeof(kw_rec_label), ANY_GPU},
    {KW_REC_LABELLED_CALLS, kw_on_labelled_calls, 0, ANY_GPU},
    {KW_REC_TOTALS, kw_on_totals, sizeof(kw_rec_period), ANY_GPU},
    {KW_REC_SUM, on_sample, HEAD_WITH_GPU(kw_rec_span)},
    {KW_REC_STATE, on_state, HEAD_WITH_GPU(kw_rec_state)},
    {KW_REC_TEMPERATURES, on_temperatures, HEAD_WITH_GPU(kw_rec_temperatures)},
    {KW_REC_THERMAL_CALIBRATION, on_thermal_calibration, 0, ANY_GPU},
    {KW_REC_TICK, on_tick, HEAD_WITH_GPU(kw_rec_tick)},
    {KW_REC_SHAPE, kw_on_shape, sizeof(kw_rec_shape), ANY_GPU},
    {KW_REC_KERNEL_SHAPE, kw_on_shape, sizeof(kw_rec_kernel_shape), ANY_GPU},
    {KW_REC_STREAM, on_stream, sizeof(uint32_t), ANY_GPU},
    {KW_REC_END, on_end, 0, ANY_GPU},
    {KW_REC_METER, skip_record, 0, ANY_GPU},
    {KW_REC_READING, skip_record, 0, ANY_GPU},
    {KW_REC_NOTE, on_note, 0, ANY_GPU},
    {KW_REC_PROCESSOR, on_processor, 0, ANY_GPU},
    {KW_REC_RUN, on_run, sizeof(kw_rec_run), ANY_GPU},
    {KW_REC_RUN_END, on_run_end, sizeof(kw_rec_run_end), ANY_GPU},
    {KW_REC_WINDOW, on_window, sizeof(kw_rec_window), ANY_GPU},
    {KW_REC_GPU, on_gpu, sizeof(kw_rec_gpu), ANY_GPU},
    {KW_REC_DEVICE, on_device, sizeof(kw_rec_index), ANY_GPU},
    {KW_REC_CLOCKS, on_clocks, HEAD_WITH_GPU(kw_rec_index)},
    {KW_REC_COUNTERS, on_counters, HEAD_WITH_GPU(kw_rec_index)},
    {KW_REC_GAP, on_gap, HEAD_WITH_GPU(kw_rec_span)},
    {KW_REC_SECONDARY_COUNTERS, on_secondary_counters, HEAD_WITH_GPU(kw_rec_track)},
    {KW_REC_SHARING, on_sharing, HEAD_WITH_GPU(kw_rec_sharing)},
    {KW_REC_SWITCH, kw_on_switch, HEAD_WITH_GPU(kw_rec_switch)},
    {KW_REC_UNTRACED, kw_on_untraced, sizeof(kw_rec_period), ANY_GPU},
    {KW_REC_PROCESSES, on_processes, HEAD_WITH_GPU(kw_rec_span)},
    {KW_REC_JOB, on_job, sizeof(kw_rec_job), ANY_GPU},
    {KW_REC_REPLAY, kw_on_replay, HEAD_WITH_GPU(kw_rec_replay)},
};

static bool dispatch_record(void *context, kw_record_header header, const void *payload,
                            kw_error *err)
{
    kw_capture_reader *reader = context;
    size_t i = 0;
    while (i < KW_COUNT(record_types) && record_types[i].type != header.type)
        i++;
    bool is_valid = i < KW_COUNT(record_types) && header.bytes >= record_types[i].head_bytes;
    if (is_valid && header.type == KW_REC_STREAM && *(const uint32_t *)payload > KW_CAPTURE_VERSION)
        return kw_fail(err, "the capture is from a newer kernwatt (format %u); upgrade to read it",
                       *(const uint32_t *)payload);
    if (is_valid) {
        const char *bytes = payload;
        kw_record_parts record = {.type = header.type,
                                  .head = payload,
                                  .tail = bytes + record_types[i].head_bytes,
                                  .tail_bytes = header.bytes - record_types[i].head_bytes};
        if (record_types[i].gpu_offset != ANY_GPU) {
            uint32_t gpu_index;
            memcpy(&gpu_index, bytes + record_types[i].gpu_offset, sizeof gpu_index);
            record.gpu = gpu_index < KW_MAX_GPUS ? reader->gpus[gpu_index] : nullptr;
            is_valid = record.gpu != nullptr;
        }
        is_valid = is_valid && record_types[i].handle(reader, &record);
    }
    return is_valid ||
           kw_fail(err, "the capture is damaged (a record of type %u is invalid); record it again",
                   header.type);
}

int kw_compare_start_times(const void *left, const void *right)
{
    const int64_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

static bool finalize_capture(kw_capture_reader *reader, kw_error *err)
{
    kw_capture *capture = reader->capture;
    kw_finalize_stream(reader);
    if (!reader->has_end)
        capture->span.end_ns = reader->latest_ns;
    if (!reader->has_run || (!capture->gpus->len && !capture->processor) ||
        capture->span.end_ns <= capture->span.start_ns)
        return kw_fail_code(
            err, KW_ERROR_EMPTY_CAPTURE,
            "the capture ends before the recording began, so it holds no run; record it again");
    if (capture->span.end_ns - capture->span.start_ns > KW_MAX_RUN_NS)
        return kw_fail(err, "the capture spans more than %d days; record a part with --duration",
                       KW_MAX_RUN_DAYS);
    capture->complete = reader->has_end && !reader->was_killed && !reader->open_stream_count;
    if (!reader->has_end)
        kw_capture_add_note(capture, "the recording was cut off; the run is stored up to there");
    else if (reader->open_stream_count)
        kw_capture_add_note(
            capture, "a process did not close its capture stream (it was killed, called "
                     "_exit or exec, or still runs), so up to a second of it may be missing");
    /* A process also declares the GPUs that other ranks record, and those that it never uses. */
    for (guint i = capture->gpus->len; i-- > 0;) {
        const kw_capture_gpu *gpu = capture->gpus->pdata[i];
        const bool is_used = gpu->launches->len || gpu->totals->len || gpu->replays->len;
        if (!gpu->device && (capture->rank.rank >= 0 || (!is_used && capture->processor)))
            g_ptr_array_remove_index(capture->gpus, i);
    }
    for (guint i = 0; i < capture->gpus->len; i++) {
        kw_capture_gpu *gpu = capture->gpus->pdata[i];
        kw_finalize_bursts(gpu);
        g_array_sort(gpu->launches, kw_compare_start_times);
        g_array_sort(gpu->totals, kw_compare_start_times);
        g_array_sort(gpu->replays, kw_compare_start_times);
        g_autofree char *fault = kw_reject_implausible_ticks(gpu);
        if (fault)
            kw_capture_add_note(capture, fault);
    }
    return true;
}

static void clear_reader(kw_capture_reader *reader)
{
    g_hash_table_unref(reader->shape_indices);
    g_hash_table_unref(reader->range_indices);
    GArray *arrays[] = {reader->shapes, reader->pending_launches, reader->batch, reader->ranges,
                        reader->calls,  reader->untraced_spans};
    for (size_t i = 0; i < KW_COUNT(arrays); i++)
        g_array_unref(arrays[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_capture_reader, clear_reader)

kw_capture *kw_capture_read(const char *path, kw_error *err)
{
    return kw_capture_read_track(path, 0, err);
}

kw_capture *kw_capture_read_track(const char *path, uint32_t track, kw_error *err)
{
    g_autoptr(kw_capture) capture = g_new0(kw_capture, 1);
    capture->rank.rank = -1;
    capture->gpus = g_ptr_array_new_with_free_func(free_gpu);
    capture->shapes = kw_create_array(sizeof(kw_shape));
    capture->windows = kw_create_array(sizeof(kw_window));
    capture->ranges = kw_create_array(sizeof(kw_range));
    capture->processes = kw_create_array(sizeof(kw_nvtx_process));
    capture->notes = g_ptr_array_new();
    capture->strings = g_string_chunk_new(4096);

    g_auto(kw_capture_reader)
        reader = {.capture = capture,
                  .track = track,
                  .shape_indices = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
                                                         (GDestroyNotify)g_bytes_unref, nullptr),
                  .range_indices = g_hash_table_new(nullptr, nullptr),
                  .shapes = kw_create_array(sizeof(kw_local_shape)),
                  .pending_launches = kw_create_array(sizeof(kw_rec_launch)),
                  .batch = kw_create_array(sizeof(kw_rec_launch)),
                  .ranges = kw_create_array(sizeof(uint32_t)),
                  .untraced_spans = kw_create_array(sizeof(kw_span)),
                  .calls = kw_create_array(sizeof(kw_rec_call))};
    if (!kw_capture_walk(path, dispatch_record, &reader, err) || !finalize_capture(&reader, err))
        return nullptr;
    return g_steal_pointer(&capture);
}

void kw_capture_free(kw_capture *capture)
{
    g_ptr_array_unref(capture->gpus);
    g_array_unref(capture->shapes);
    g_array_unref(capture->windows);
    for (guint i = 0; i < capture->processes->len; i++) {
        g_array_unref(g_array_index(capture->processes, kw_nvtx_process, i).instances);
        g_array_unref(g_array_index(capture->processes, kw_nvtx_process, i).launch_requests);
    }
    g_array_unref(capture->processes);
    g_array_unref(capture->ranges);
    g_clear_pointer(&capture->labels, kw_capture_labels_free);
    g_ptr_array_unref(capture->notes);
    g_string_chunk_free(capture->strings);
    g_free(capture);
}
