#include "profiler/nvidia/pytorch/label_log.h"

#include "common/base.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

constexpr size_t MAX_NAME_BYTES = 256;
constexpr size_t MAX_LABELS = 1 << 18;

typedef struct {
    kw_label label;
    const kw_registered_range *range;
} label_key;

typedef struct {
    label_key key;
    uint32_t id;
    uint64_t latest_window;
} registered_label;

static struct {
    pthread_mutex_t lock;
    void *names, *labels; /* trees */
    kw_stream *stream;
    uint32_t label_count;
    uint64_t total_call_count;
    uint64_t window, call_count, novel_call_count; /* the last two are of the current window */
    kw_rec_labelled_call batch[1024];
    size_t batch_count;
} label_log = {.lock = PTHREAD_MUTEX_INITIALIZER, .window = 1};

static int compare_names(const void *left, const void *right)
{
    return strncmp(left, right, MAX_NAME_BYTES);
}

const char *kw_intern_operator_name(const char *name)
{
    pthread_mutex_lock(&label_log.lock);
    char *const *match = tfind(name, &label_log.names, compare_names);
    char *copy = match ? nullptr : strndup(name, MAX_NAME_BYTES);
    if (copy)
        match = tsearch(copy, &label_log.names, compare_names);
    if (!match)
        free(copy);
    const char *interned = match ? *match : nullptr;
    pthread_mutex_unlock(&label_log.lock);
    return interned;
}

static void write_batch(void)
{
    if (label_log.batch_count)
        kw_stream_write_record(label_log.stream, KW_REC_LABELLED_CALLS, label_log.batch,
                               label_log.batch_count * sizeof *label_log.batch, nullptr, 0);
    label_log.batch_count = 0;
}

static void append_call(kw_rec_labelled_call call)
{
    label_log.batch[label_log.batch_count] = call;
    if (++label_log.batch_count == KW_COUNT(label_log.batch))
        write_batch();
}

/* A region that belongs to no module is its own root. */
static void write_label(const label_key *key)
{
    static char range_path[KW_MAX_RANGE_PATH_BYTES], source[PATH_MAX];
    const kw_label *label = &key->label;
    const char *root = label->site.owner ? label->site.owner : "\0\0",
               *module = root + strlen(root) + 1, *fixed_source = module + strlen(module) + 1;
    if (*fixed_source || !label->site.file)
        snprintf(source, sizeof source, "%s", fixed_source);
    else
        snprintf(source, sizeof source, "%s:%" PRId32, label->site.file, label->site.line);
    kw_format_range_path(key->range, range_path);
    const char *strings[] = {label->operator_name,
                             !*root && label->is_region ? label->operator_name : root, module,
                             source, range_path};
    kw_stream_write_strings(label_log.stream, KW_REC_LABEL, &(kw_rec_label){label->is_backward},
                            sizeof(kw_rec_label), strings, KW_COUNT(strings));
}

static int compare_keys(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(label_key));
}

/* Returns NULL beyond MAX_LABELS. */
static registered_label *register_label(const label_key *key)
{
    registered_label *const *match = tfind(key, &label_log.labels, compare_keys);
    if (match)
        return *match;
    registered_label *added = label_log.label_count < MAX_LABELS ? malloc(sizeof *added) : nullptr;
    if (added)
        *added = (registered_label){.key = *key, .id = label_log.label_count};
    if (!added || !tsearch(added, &label_log.labels, compare_keys)) {
        free(added);
        return nullptr;
    }
    label_log.label_count++;
    write_label(key);
    return added;
}

void kw_log_labelled_call(uint32_t correlation, const kw_label *label,
                          const kw_registered_range *range)
{
    pthread_mutex_lock(&label_log.lock);
    registered_label *registered =
        label_log.stream ? register_label(&(label_key){*label, range}) : nullptr;
    if (registered) {
        append_call((kw_rec_labelled_call){correlation, registered->id});
        label_log.total_call_count++;
        label_log.call_count++;
        if (registered->latest_window != label_log.window)
            label_log.novel_call_count = label_log.call_count;
        registered->latest_window = label_log.window;
    }
    pthread_mutex_unlock(&label_log.lock);
}

void kw_start_label_window(void)
{
    pthread_mutex_lock(&label_log.lock);
    if (label_log.stream && label_log.call_count)
        append_call((kw_rec_labelled_call){.label = KW_LABEL_WINDOW_START});
    label_log.window++;
    label_log.call_count = label_log.novel_call_count = 0;
    pthread_mutex_unlock(&label_log.lock);
}

kw_label_counts kw_get_label_counts(void)
{
    pthread_mutex_lock(&label_log.lock);
    const kw_label_counts counts = {label_log.label_count, label_log.total_call_count,
                                    2 * label_log.call_count > 3 * label_log.novel_call_count};
    pthread_mutex_unlock(&label_log.lock);
    return counts;
}

void kw_label_log_flush(void)
{
    pthread_mutex_lock(&label_log.lock);
    write_batch();
    pthread_mutex_unlock(&label_log.lock);
}

void kw_label_log_open(kw_stream *stream)
{
    pthread_mutex_lock(&label_log.lock);
    write_batch();
    tdestroy(label_log.labels, free);
    label_log.labels = nullptr;
    label_log.label_count = 0;
    label_log.call_count = label_log.novel_call_count = 0;
    label_log.stream = stream;
    pthread_mutex_unlock(&label_log.lock);
}
