#include "profiler/logging/range_log.h"

#include "common/base.h"
#include "profiler/logging/tracing_state.h"

#include <search.h>
#include <stdlib.h>

/* A range logs its first SAMPLE_SIZE instances, and as many again each time its count grows by a
 * factor of e. */
constexpr int SAMPLE_SIZE = 1024;
/* Replaces SAMPLE_SIZE in periods of totals, and after INSTANCE_LIMIT logged instances. */
constexpr int REDUCED_SAMPLE_SIZE = 32;
constexpr int INSTANCE_LIMIT = 100000;

struct kw_registered_range {
    const kw_registered_range *parent;
    const char *name;
    uint32_t id;
    struct {
        int64_t instance_count;
        uint32_t skipped;
        double skipped_work;
    } by_detail[2];
};

static struct {
    pthread_mutex_t lock;
    void *tree;
    kw_registered_range *registered[KW_MAX_RANGES];
    _Atomic uint32_t count;
    uint32_t written_count;
    bool overflowed;

    kw_stream *stream; /* NULL until CUDA starts */
    kw_schedule schedule;
    int64_t from_ns, until_ns, logged_count;
    void (*on_first_range)(void);
    unsigned short random[3];
    kw_rec_work_range batch[256];
    size_t batch_count;
} range_log = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int compare_ranges(const void *left, const void *right)
{
    const kw_registered_range *a = left, *b = right;
    const uint32_t a_parent = a->parent ? a->parent->id + 1 : 0,
                   b_parent = b->parent ? b->parent->id + 1 : 0;
    return a_parent != b_parent ? (a_parent > b_parent) - (a_parent < b_parent)
                                : strncmp(a->name, b->name, KW_MAX_RANGE_BYTES);
}

static kw_registered_range *add_range(const kw_registered_range *key)
{
    const size_t length = strnlen(key->name, KW_MAX_RANGE_BYTES);
    kw_registered_range *added =
        range_log.count < KW_MAX_RANGES ? calloc(1, sizeof *added + length + 1) : nullptr;
    if (added)
        *added = (kw_registered_range){.parent = key->parent,
                                       .name = memcpy(added + 1, key->name, length),
                                       .id = range_log.count};
    if (added && tsearch(added, &range_log.tree, compare_ranges)) {
        range_log.registered[range_log.count++] = added;
        return added;
    }
    free(added);
    range_log.overflowed = true;
    return nullptr;
}

/* Calls on_first_range after unlocking, because it acquires CUPTI's locks. */
static void unlock_and_notify(void)
{
    void (*on_first_range)(void) = range_log.count ? range_log.on_first_range : nullptr;
    if (on_first_range)
        range_log.on_first_range = nullptr;
    pthread_mutex_unlock(&range_log.lock);
    if (on_first_range)
        on_first_range();
}

kw_registered_range *kw_register_range(const kw_registered_range *parent, const char *name)
{
    const kw_registered_range key = {.parent = parent, .name = name};
    pthread_mutex_lock(&range_log.lock);
    kw_registered_range *const *match = tfind(&key, &range_log.tree, compare_ranges);
    kw_registered_range *range = match ? *match : add_range(&key);
    unlock_and_notify();
    return range;
}

uint32_t kw_get_range_count(void)
{
    return range_log.count;
}

char *kw_format_range_path(const kw_registered_range *range, char path[KW_MAX_RANGE_PATH_BYTES])
{
    const char *names[KW_MAX_RANGE_DEPTH];
    int depth = 0;
    for (; range && depth < KW_MAX_RANGE_DEPTH; range = range->parent)
        names[depth++] = range->name;
    char *end = stpcpy(path, "");
    while (depth--)
        end = stpcpy(stpcpy(end, names[depth]), depth ? " > " : "");
    return end;
}

static void write_batch(void)
{
    for (; range_log.batch_count && range_log.written_count < range_log.count;
         range_log.written_count++) {
        const kw_registered_range *range = range_log.registered[range_log.written_count];
        const kw_rec_range_name head = {range->parent ? range->parent->id + 1 : 0};
        kw_stream_write_strings(range_log.stream, KW_REC_RANGE_NAME, &head, sizeof head,
                                &range->name, 1);
    }
    if (range_log.batch_count)
        kw_stream_write_record(range_log.stream, KW_REC_WORK_RANGES, range_log.batch,
                               range_log.batch_count * sizeof *range_log.batch, nullptr, 0);
    range_log.batch_count = 0;
}

static void add_instance(kw_rec_work_range instance)
{
    range_log.batch[range_log.batch_count] = instance;
    if (++range_log.batch_count == KW_COUNT(range_log.batch))
        write_batch();
}

void kw_log_range(kw_registered_range *range, int64_t start_ns, int64_t end_ns, double work)
{
    pthread_mutex_lock(&range_log.lock);
    if (range_log.stream && end_ns >= range_log.from_ns && start_ns <= range_log.until_ns) {
        const bool is_traced = start_ns >= kw_traced_since_ns,
                   is_detailed =
                       is_traced && (kw_is_in_burst(end_ns) ||
                                     kw_find_period(&range_log.schedule, end_ns).is_detailed);
        const double budget = (is_detailed || !is_traced) && range_log.logged_count < INSTANCE_LIMIT
                                  ? SAMPLE_SIZE
                                  : REDUCED_SAMPLE_SIZE;
        uint32_t *skipped = &range->by_detail[is_detailed].skipped;
        double *skipped_work = &range->by_detail[is_detailed].skipped_work;
        ++*skipped;
        *skipped_work += work;
        if (erand48(range_log.random) * (double)++range->by_detail[is_detailed].instance_count <
            budget) {
            add_instance((kw_rec_work_range){.instance = {.start_ns = start_ns,
                                                          .end_ns = end_ns,
                                                          .range = range->id,
                                                          .count = *skipped},
                                             .work = work,
                                             .summed_work = *skipped_work});
            *skipped = 0;
            *skipped_work = 0;
            range_log.logged_count++;
        }
    }
    pthread_mutex_unlock(&range_log.lock);
}

void kw_range_log_open(kw_stream *stream, const kw_schedule *schedule, int64_t from_ns,
                       int64_t until_ns, void (*on_first_range)(void))
{
    pthread_mutex_lock(&range_log.lock);
    /* The ranges stay registered from an earlier stream, since some can still be open. */
    range_log.written_count = 0;
    range_log.logged_count = 0;
    for (uint32_t id = 0; id < range_log.count; id++)
        memset(range_log.registered[id]->by_detail, 0, sizeof range_log.registered[id]->by_detail);
    range_log.stream = stream;
    range_log.schedule = *schedule;
    range_log.from_ns = from_ns;
    range_log.until_ns = until_ns;
    range_log.on_first_range = on_first_range;
    unlock_and_notify();
}

void kw_range_log_lock(void)
{
    pthread_mutex_lock(&range_log.lock);
}

bool kw_range_log_unlock(void)
{
    const bool has_stream = range_log.stream != nullptr;
    pthread_mutex_unlock(&range_log.lock);
    return has_stream;
}

void kw_range_log_flush(bool is_last)
{
    pthread_mutex_lock(&range_log.lock);
    kw_schedule_update(&range_log.schedule);
    for (uint32_t id = 0; is_last && range_log.stream && id < range_log.count; id++) {
        const kw_registered_range *range = range_log.registered[id];
        const uint32_t skipped = range->by_detail[0].skipped + range->by_detail[1].skipped;
        if (skipped)
            add_instance((kw_rec_work_range){.instance = {.range = id, .count = skipped},
                                             .work = NAN,
                                             .summed_work = range->by_detail[0].skipped_work +
                                                            range->by_detail[1].skipped_work});
    }
    write_batch();
    if (is_last && range_log.stream && range_log.overflowed)
        kw_stream_write_note(range_log.stream,
                             "a process has too many distinct NVTX ranges, so the later ones "
                             "are omitted; use the same name for each repetition of a range");
    if (is_last) {
        range_log.stream = nullptr;
        range_log.on_first_range = nullptr;
    }
    pthread_mutex_unlock(&range_log.lock);
}
