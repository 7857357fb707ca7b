#include "profiler/capture/read_ranges.h"

#include "common/base.h"
#include "profiler/capture/read_labels.h"

#include <stdlib.h>

constexpr int64_t MAX_QUEUE_NS = 3600 * KW_S;

static kw_nvtx_process *get_current_process(kw_capture_reader *reader)
{
    GArray *processes = reader->capture->processes;
    if (!reader->has_process) {
        const kw_nvtx_process added = {.instances = kw_create_array(sizeof(kw_nvtx_instance)),
                                       .launch_requests =
                                           kw_create_array(sizeof(kw_launch_request))};
        g_array_append_val(processes, added);
        reader->has_process = true;
    }
    return &g_array_index(processes, kw_nvtx_process, processes->len - 1);
}

bool kw_on_range_name(kw_capture_reader *reader, kw_record_parts *record)
{
    const uint32_t parent = ((const kw_rec_range_name *)record->head)->parent;
    GArray *ranges = reader->capture->ranges;
    kw_range range = {.name = kw_consume_string(reader, record)};
    if (!range.name || parent > reader->ranges->len)
        return false;
    range.path = range.name;
    if (parent) {
        const kw_range *enclosing =
            &g_array_index(ranges, kw_range, g_array_index(reader->ranges, uint32_t, parent - 1));
        g_autofree char *path = g_strconcat(enclosing->path, " > ", range.name, nullptr);
        range.path = g_string_chunk_insert_const(reader->capture->strings, path);
        range.depth = enclosing->depth + 1;
    }
    if (!g_hash_table_contains(reader->range_indices, range.path))
        g_hash_table_insert(reader->range_indices, (void *)range.path,
                            GUINT_TO_POINTER(g_array_append_val(ranges, range)->len));
    const uint32_t id =
        GPOINTER_TO_UINT(g_hash_table_lookup(reader->range_indices, range.path)) - 1;
    g_array_append_val(reader->ranges, id);
    return range.depth < KW_MAX_RANGE_DEPTH;
}

static double validate_work(double work)
{
    return isfinite(work) && work >= 0 ? work : NAN;
}

bool kw_on_ranges(kw_capture_reader *reader, kw_record_parts *record)
{
    const size_t entry_bytes =
        record->type == KW_REC_WORK_RANGES ? sizeof(kw_rec_work_range) : sizeof(kw_rec_range);
    for (size_t offset = 0; offset + entry_bytes <= record->tail_bytes; offset += entry_bytes) {
        kw_rec_work_range entry = {.work = NAN, .summed_work = NAN};
        memcpy(&entry, record->tail + offset, entry_bytes);
        const kw_rec_range *range = &entry.instance;
        if (range->range >= reader->ranges->len || !range->count ||
            !kw_is_valid_time(range->start_ns) || !kw_is_valid_time(range->end_ns))
            return false;
        const kw_nvtx_instance instance = {
            .span = {range->start_ns, range->end_ns},
            .range = g_array_index(reader->ranges, uint32_t, range->range),
            .count = range->count,
            .work = validate_work(entry.work),
            .summed_work = validate_work(entry.summed_work)};
        g_array_append_val(get_current_process(reader)->instances, instance);
    }
    return true;
}

bool kw_on_calls(kw_capture_reader *reader, kw_record_parts *record)
{
    const kw_rec_call *call = record->head;
    for (size_t remaining = record->tail_bytes / sizeof *call; remaining; remaining--, call++) {
        if (!kw_is_valid_time(call->t_ns))
            return false;
        g_array_append_vals(reader->calls, call, 1);
    }
    return true;
}

void kw_add_launch_request(kw_capture_reader *reader, kw_rec_launch launch, int64_t call_ns)
{
    const kw_local_shape shape = g_array_index(reader->shapes, kw_local_shape, launch.shape);
    const kw_launch_request request = {.call_ns = call_ns,
                                       .end_ns = launch.start_ns + launch.time_ns,
                                       .time_ns = launch.time_ns,
                                       .shape = shape.shape,
                                       .gpu = shape.ordinal};
    g_array_append_val(get_current_process(reader)->launch_requests, request);
}

/* Until the stream ends, call_ns holds -1 - the correlation id. */
bool kw_on_correlations(kw_capture_reader *reader, kw_record_parts *record)
{
    const uint32_t *correlations = record->head;
    if (record->tail_bytes != reader->batch->len * sizeof *correlations)
        return false;
    for (guint i = 0; i < reader->batch->len; i++)
        kw_add_launch_request(reader, g_array_index(reader->batch, kw_rec_launch, i),
                              -1 - (int64_t)correlations[i]);
    g_array_set_size(reader->batch, 0);
    return true;
}

static int compare_correlations(const void *left, const void *right)
{
    const kw_rec_call *a = left, *b = right;
    return (a->correlation > b->correlation) - (a->correlation < b->correlation);
}

/* A launch without a call record was queued before call tracing began (returns 0), or in a period
 * of totals (returns its start). Correlation ids wrap around after about a day, so a call matches
 * only within MAX_QUEUE_NS of the launch. */
static int64_t find_call_ns(const GArray *calls, const kw_launch_request *request)
{
    const int64_t start_ns = request->end_ns - request->time_ns;
    const kw_rec_call key = {.correlation = (uint32_t)(-1 - request->call_ns)},
                      *match =
                          bsearch(&key, calls->data, calls->len, sizeof key, compare_correlations);
    if (match && llabs(start_ns - match->t_ns) < MAX_QUEUE_NS)
        return match->t_ns;
    const bool was_earlier = calls->len && compare_correlations(&key, calls->data) < 0 &&
                             start_ns - g_array_index(calls, kw_rec_call, 0).t_ns < MAX_QUEUE_NS;
    return was_earlier ? 0 : start_ns;
}

void kw_finalize_ranges(kw_capture_reader *reader)
{
    kw_finalize_labels(reader, reader->has_process ? get_current_process(reader)->launch_requests
                                                   : nullptr);
    if (reader->has_process) {
        kw_nvtx_process *process = get_current_process(reader);
        g_array_sort(reader->calls, compare_correlations);
        bool is_missing_calls = false;
        for (guint i = 0; i < process->launch_requests->len; i++) {
            kw_launch_request *request =
                &g_array_index(process->launch_requests, kw_launch_request, i);
            is_missing_calls |= request->call_ns < 0 && !reader->calls->len;
            request->call_ns =
                request->call_ns < 0 ? find_call_ns(reader->calls, request) : request->call_ns;
        }
        for (guint i = 0; is_missing_calls && i < process->instances->len; i++)
            g_array_index(process->instances, kw_nvtx_instance, i).span = (kw_span){0, 0};
        if (is_missing_calls && process->instances->len)
            kw_capture_add_note(reader->capture, "CUPTI reported no API call times for a process, "
                                                 "so its NVTX ranges are only counted");
        for (size_t i = 0; i < KW_MAX_GPUS; i++)
            process->gpus[i] = reader->gpus[i] ? reader->gpus[i]->uuid : nullptr;
    }
    reader->has_process = false;
    g_array_set_size(reader->ranges, 0);
    g_array_set_size(reader->calls, 0);
}
