#include "profiler/capture/read_launches.h"

#include "common/base.h"
#include "profiler/capture/read_bursts.h"
#include "profiler/capture/read_ranges.h"

static void add_process_activity(GArray *process_activities, unsigned process, int64_t start_ns,
                                 int64_t time_ns)
{
    const kw_process_activity activity = {
        {start_ns, start_ns + MIN(time_ns, KW_MAX_RUN_NS) + KW_ACTIVITY_LAG_NS}, process};
    kw_process_activity *last =
        process_activities->len
            ? &g_array_index(process_activities, kw_process_activity, process_activities->len - 1)
            : nullptr;
    if (last && last->process == process && activity.span.start_ns <= last->span.end_ns)
        last->span = (kw_span){MIN(last->span.start_ns, activity.span.start_ns),
                               MAX(last->span.end_ns, activity.span.end_ns)};
    else
        g_array_append_val(process_activities, activity);
}

/* Returns false if the stream has not declared the launch's GPU. */
static bool assign_launch(kw_capture_reader *reader, kw_rec_launch launch)
{
    const kw_local_shape shape = g_array_index(reader->shapes, kw_local_shape, launch.shape);
    if (!reader->gpus[shape.ordinal])
        return false;
    launch.shape = shape.shape;
    add_process_activity(reader->gpus[shape.ordinal]->process_activities, reader->stream_count,
                         launch.start_ns, launch.time_ns);
    g_array_append_val(reader->gpus[shape.ordinal]->launches, launch);
    return true;
}

void kw_finalize_stream(kw_capture_reader *reader)
{
    bool are_all_assigned = true;
    for (guint i = 0; i < reader->pending_launches->len; i++)
        are_all_assigned &=
            assign_launch(reader, g_array_index(reader->pending_launches, kw_rec_launch, i));
    if (!are_all_assigned)
        kw_capture_add_note(
            reader->capture,
            "a process did not declare which GPU it used; its launches are omitted");
    kw_finalize_untraced_spans(reader);
    kw_finalize_ranges(reader);
    g_array_set_size(reader->pending_launches, 0);
    g_array_set_size(reader->batch, 0);
    g_array_set_size(reader->shapes, 0);
    memset(reader->gpus, 0, sizeof reader->gpus);
}

bool kw_on_shape(kw_capture_reader *reader, kw_record_parts *record)
{
    const kw_rec_shape *head = record->head;
    kw_shape shape;
    memset(&shape, 0, sizeof shape); /* the padding is part of the key */
    shape.name = kw_consume_string(reader, record);
    shape.is_copy = head->is_copy;
    memcpy(shape.grid, head->grid, sizeof shape.grid);
    memcpy(shape.block, head->block, sizeof shape.block);
    if (record->type == KW_REC_KERNEL_SHAPE) {
        const kw_rec_kernel_shape *kernel = record->head;
        shape.shared_bytes = kernel->shared_bytes;
        shape.register_count = kernel->register_count;
    }

    g_autoptr(GBytes) key = g_bytes_new(&shape, sizeof shape);
    guint id = GPOINTER_TO_UINT(g_hash_table_lookup(reader->shape_indices, key));
    if (!id) {
        id = g_array_append_val(reader->capture->shapes, shape)->len;
        g_hash_table_insert(reader->shape_indices, g_bytes_ref(key), GUINT_TO_POINTER(id));
    }
    const kw_local_shape local = {id - 1, head->ordinal};
    g_array_append_val(reader->shapes, local);
    return shape.name && head->ordinal < KW_MAX_GPUS;
}

bool kw_on_launches(kw_capture_reader *reader, kw_record_parts *record)
{
    const kw_rec_launch *launch = record->head;
    for (size_t remaining = record->tail_bytes / sizeof *launch; remaining; remaining--, launch++) {
        if (launch->shape >= reader->shapes->len || !kw_is_valid_time(launch->start_ns) ||
            !kw_is_valid_time(launch->time_ns))
            return false;
        if (!assign_launch(reader, *launch))
            g_array_append_vals(reader->pending_launches, launch, 1);
        reader->latest_ns = MAX(reader->latest_ns, launch->start_ns + launch->time_ns);
    }
    g_array_append_vals(g_array_set_size(reader->batch, 0), record->head,
                        (guint)(record->tail_bytes / sizeof *launch));
    return true;
}

/* A tracer declares its GPUs before it writes totals, so totals are never pending. */
bool kw_on_totals(kw_capture_reader *reader, kw_record_parts *record)
{
    const kw_rec_period *period = record->head;
    const kw_rec_total *total = (const void *)record->tail;
    if (!kw_is_valid_time(period->start_ns) || !kw_is_valid_time(period->end_ns) ||
        period->end_ns <= period->start_ns)
        return false;
    for (size_t remaining = record->tail_bytes / sizeof *total; remaining; remaining--, total++) {
        if (total->shape >= reader->shapes->len || !kw_is_valid_time(total->time_ns) ||
            !total->launches)
            return false;
        const kw_local_shape shape = g_array_index(reader->shapes, kw_local_shape, total->shape);
        kw_capture_gpu *gpu = reader->gpus[shape.ordinal];
        if (!gpu)
            return false;
        const kw_capture_total entry = {.span = {period->start_ns, period->end_ns},
                                        .time_ns = total->time_ns,
                                        .shape = shape.shape,
                                        .launches = total->launches};
        add_process_activity(gpu->process_activities, reader->stream_count, period->start_ns,
                             period->end_ns - period->start_ns);
        g_array_append_val(gpu->totals, entry);
    }
    reader->latest_ns = MAX(reader->latest_ns, period->start_ns + 1);
    return true;
}

bool kw_on_replay(kw_capture_reader *reader, kw_record_parts *record)
{
    const kw_rec_replay *head = record->head;
    kw_capture_gpu *gpu = record->gpu;
    if (!kw_is_replayed(gpu) || record->tail_bytes != gpu->counter_count * sizeof(float) ||
        head->shape >= reader->shapes->len || !kw_is_valid_time(head->start_ns) ||
        !kw_is_valid_time(head->end_ns) || !kw_is_valid_time(head->time_ns) ||
        head->end_ns <= head->start_ns || !head->time_ns)
        return false;
    const kw_replay replay = {.span = {head->start_ns, head->end_ns},
                              .time_ns = MIN(head->time_ns, head->end_ns - head->start_ns),
                              .shape =
                                  g_array_index(reader->shapes, kw_local_shape, head->shape).shape,
                              .stream = head->stream,
                              .first_count_index = gpu->counts->len};
    g_array_append_val(gpu->replays, replay);
    kw_add_launch_request(reader,
                          (kw_rec_launch){.start_ns = head->end_ns - replay.time_ns,
                                          .time_ns = replay.time_ns,
                                          .shape = head->shape},
                          head->start_ns);
    g_array_append_vals(gpu->counts, record->tail, (guint)gpu->counter_count);
    reader->latest_ns = MAX(reader->latest_ns, head->end_ns);
    return true;
}
