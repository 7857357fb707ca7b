/* Assigns ids to the shapes of one stream, and writes a KERNEL_SHAPE record for each new one.
 * Thread-safe.
 */
#pragma once

#include "profiler/capture/writer.h"

typedef struct {
    kw_rec_shape shape;
    uint32_t shared_bytes, register_count; /* as in kw_rec_kernel_shape */
    const char *name;
    uint32_t id;
} kw_registered_shape;

typedef struct {
    kw_stream *stream;
    pthread_mutex_t lock; /* guards `tree` and `count` */
    void *tree;
    uint32_t count;
} kw_shape_log;

/* Sets key->id. Returns false if allocation fails. */
bool kw_register_shape(kw_shape_log *log, kw_registered_shape *key);

/* Removes all shapes, for a new stream. */
void kw_shape_log_reset(kw_shape_log *log);
