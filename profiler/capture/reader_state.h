/* The state of the capture reader, and the functions that all record handlers share. */
#pragma once

#include "common/clock.h"
#include "profiler/capture/capture.h"

/* NVML can report a process as active this long after its work has ended. */
constexpr int64_t KW_ACTIVITY_LAG_NS = 2 * KW_S;

typedef struct {
    uint32_t shape, ordinal; /* the index in the capture's shapes, and the process's CUDA ordinal */
} kw_local_shape;

typedef struct {
    kw_capture *capture;
    GHashTable *shape_indices; /* a shape's bytes -> its index + 1 */
    GHashTable *range_indices; /* the address of a range's path -> its index + 1 */
    int64_t latest_ns;
    bool has_run, has_end, was_killed;
    unsigned open_stream_count, stream_count;
    uint32_t track;

    /* The following fields describe the current stream. */
    kw_capture_gpu *gpus[KW_MAX_GPUS];
    GArray *shapes;           /* kw_local_shape */
    GArray *pending_launches; /* kw_rec_launch, on GPUs that the stream has not declared yet */
    GArray *batch;            /* kw_rec_launch: the contents of the latest LAUNCHES record */
    GArray *ranges;           /* uint32_t: maps the stream's range ids to the capture's indices */
    GArray *calls;            /* kw_rec_call */
    GArray *untraced_spans;   /* kw_span, in host time */
    bool has_process;         /* the last element of capture->processes belongs to this stream */
} kw_capture_reader;

/* A record, split into its fixed-size head and its variable-size tail. */
typedef struct {
    uint32_t type;
    const void *head;
    const char *tail;
    size_t tail_bytes;
    kw_capture_gpu *gpu; /* NULL unless the record type has a `gpu` field */
} kw_record_parts;

/* Handles one record type. Returns false if the record is invalid. */
typedef bool kw_record_handler(kw_capture_reader *reader, kw_record_parts *record);

/* Consumes the next string of the tail, and interns it as valid UTF-8. NULL if there is none. */
const char *kw_consume_string(kw_capture_reader *reader, kw_record_parts *record);

/* Adds `text` to the capture's notes, unless it is a duplicate. */
void kw_capture_add_note(kw_capture *capture, const char *text);

/* Returns an empty array whose `data` is not NULL, so pointer arithmetic on it is defined. */
GArray *kw_create_array(size_t element_bytes);
