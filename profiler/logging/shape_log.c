#include "profiler/logging/shape_log.h"

#include <search.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

static_assert(offsetof(kw_registered_shape, shared_bytes) ==
                      offsetof(kw_rec_kernel_shape, shared_bytes) &&
                  offsetof(kw_registered_shape, register_count) ==
                      offsetof(kw_rec_kernel_shape, register_count),
              "a key starts with the head of its record");

static int compare_shapes(const void *left, const void *right)
{
    const kw_registered_shape *a = left, *b = right;
    const int order = memcmp(a, b, sizeof(kw_rec_kernel_shape));
    return order ? order : strcmp(a->name, b->name);
}

static const kw_registered_shape *add_shape(kw_shape_log *log, const kw_registered_shape *key)
{
    const size_t name_bytes = strlen(key->name) + 1;
    kw_registered_shape *added = malloc(sizeof *added + name_bytes);
    if (!added)
        return nullptr;
    *added = *key;
    added->name = memcpy(added + 1, key->name, name_bytes);
    added->id = log->count;
    if (!tsearch(added, &log->tree, compare_shapes)) {
        free(added);
        return nullptr;
    }
    kw_stream_write_strings(log->stream, KW_REC_KERNEL_SHAPE, key, sizeof(kw_rec_kernel_shape),
                            &key->name, 1);
    log->count++;
    return added;
}

bool kw_register_shape(kw_shape_log *log, kw_registered_shape *key)
{
    pthread_mutex_lock(&log->lock);
    const kw_registered_shape *const *match = tfind(key, &log->tree, compare_shapes);
    const kw_registered_shape *registered = match ? *match : add_shape(log, key);
    pthread_mutex_unlock(&log->lock);
    key->id = registered ? registered->id : 0;
    return registered != nullptr;
}

void kw_shape_log_reset(kw_shape_log *log)
{
    pthread_mutex_lock(&log->lock);
    tdestroy(log->tree, free);
    log->tree = nullptr;
    log->count = 0;
    pthread_mutex_unlock(&log->lock);
}
