#include "profiler/capture/read_labels.h"

#include <stdlib.h>

typedef struct {
    uint32_t correlation, label, window, call_index;
} labelled_call;

static kw_capture_labels *get_labels(kw_capture_reader *reader)
{
    if (!reader->capture->labels) {
        reader->capture->labels = g_new(kw_capture_labels, 1);
        *reader->capture->labels = (kw_capture_labels){
            .labels = kw_create_array(sizeof(kw_capture_label)),
            .launches = kw_create_array(sizeof(kw_labelled_launch)),
            .label_indexes = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
                                                   (GDestroyNotify)g_bytes_unref, nullptr),
            .stream_labels = kw_create_array(sizeof(uint32_t)),
            .stream_calls = kw_create_array(sizeof(labelled_call))};
    }
    return reader->capture->labels;
}

bool kw_on_label(kw_capture_reader *reader, kw_record_parts *record)
{
    static const char *const passes[] = {"forward", "backward"};
    kw_capture_labels *labels = get_labels(reader);
    kw_capture_label label = {.pass =
                                  passes[((const kw_rec_label *)record->head)->is_backward != 0]};
    const char **fields[] = {&label.operator_name, &label.root, &label.module, &label.source,
                             &label.range_path};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        const char *text = kw_consume_string(reader, record);
        if (!text)
            return false;
        *fields[i] = *text ? text : nullptr;
    }
    g_autoptr(GBytes) key = g_bytes_new(&label, sizeof label);
    if (!g_hash_table_contains(labels->label_indexes, key))
        g_hash_table_insert(labels->label_indexes, g_bytes_ref(key),
                            GUINT_TO_POINTER(g_array_append_val(labels->labels, label)->len));
    const uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(labels->label_indexes, key)) - 1;
    g_array_append_val(labels->stream_labels, index);
    return label.operator_name && (label.root || !label.module);
}

bool kw_on_labelled_calls(kw_capture_reader *reader, kw_record_parts *record)
{
    kw_capture_labels *labels = get_labels(reader);
    const kw_rec_labelled_call *entry = record->head;
    for (size_t remaining = record->tail_bytes / sizeof *entry; remaining; remaining--, entry++) {
        if (entry->label == KW_LABEL_WINDOW_START) {
            labels->window++;
            continue;
        }
        if (entry->label >= labels->stream_labels->len)
            return false;
        const labelled_call call = {
            .correlation = entry->correlation,
            .label = g_array_index(labels->stream_labels, uint32_t, entry->label),
            .window = labels->window,
            .call_index = labels->stream_calls->len};
        g_array_append_val(labels->stream_calls, call);
    }
    return true;
}

static int compare_correlations(const void *left, const void *right)
{
    const labelled_call *a = left, *b = right;
    return (a->correlation > b->correlation) - (a->correlation < b->correlation);
}

static int compare_call_indexes(const void *left, const void *right)
{
    const kw_labelled_launch *a = left, *b = right;
    return (a->call_index > b->call_index) - (a->call_index < b->call_index);
}

void kw_finalize_labels(kw_capture_reader *reader, const GArray *requests)
{
    kw_capture_labels *labels = reader->capture->labels;
    if (!labels)
        return;
    GArray *calls = labels->stream_calls;
    g_array_sort(calls, compare_correlations);
    g_autoptr(GArray) launches = kw_create_array(sizeof(kw_labelled_launch));
    for (guint i = 0; requests && calls->len && i < requests->len; i++) {
        const kw_launch_request *request = &g_array_index(requests, kw_launch_request, i);
        const labelled_call key = {.correlation = (uint32_t)(-1 - request->call_ns)},
                            *call = bsearch(&key, calls->data, calls->len, sizeof key,
                                            compare_correlations);
        if (request->call_ns >= 0 || !call || !reader->gpus[request->gpu])
            continue;
        const kw_labelled_launch launch = {.label = call->label,
                                           .shape = request->shape,
                                           .window = call->window,
                                           .call_index = call->call_index,
                                           .is_in_first_window =
                                               call->window == labels->first_window,
                                           .time_ns = request->time_ns,
                                           .gpu = reader->gpus[request->gpu]->uuid};
        g_array_append_val(launches, launch);
    }
    g_array_sort(launches, compare_call_indexes);
    g_array_append_vals(labels->launches, launches->data, launches->len);
    g_array_set_size(calls, 0);
    g_array_set_size(labels->stream_labels, 0);
    labels->first_window = ++labels->window;
}

void kw_capture_labels_free(kw_capture_labels *labels)
{
    g_array_unref(labels->labels);
    g_array_unref(labels->launches);
    g_hash_table_unref(labels->label_indexes);
    g_array_unref(labels->stream_labels);
    g_array_unref(labels->stream_calls);
    g_free(labels);
}
