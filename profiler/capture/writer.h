/* Writes one stream of a capture. Each record is one writev, so a killed process loses no buffered
 * data. */
#pragma once

#include "common/error.h"
#include "profiler/capture/format.h"

#include <limits.h>
#include <pthread.h>
#include <stddef.h>
#include <sys/types.h>

/* The recorder creates this file in the capture directory, and a process deletes it to report a
 * write failure. Deleting needs neither a descriptor nor disk space. */
#define KW_INTACT_FILE "intact"

/* Thread-safe. After a failed write, later writes are dropped: the stream then has no END record,
 * which marks it as partial. The file is locked while it is open. */
typedef struct {
    int fd;
    int write_errno;
    pthread_mutex_t mutex;
    /* If not NULL, it is called with the names of each track. */
    void (*on_counters)(kw_rec_track track, char *const *names, size_t count);
    /* If not NULL, it is called after each kw_stream_write_record, on the writing thread. */
    void (*on_record)(kw_record_type type, const void *head, const void *tail);
    char path[PATH_MAX]; /* empty for KW_LIVE */
    dev_t device;
    ino_t inode;
} kw_stream;

/* Creates a private file whose name starts with `role` in `directory`, which may be KW_LIVE. */
bool kw_stream_open(kw_stream *stream, const char *directory, const char *role, kw_error *err);

void kw_stream_write_record(kw_stream *stream, kw_record_type type, const void *head,
                            size_t head_bytes, const void *tail, size_t tail_bytes);

/* Writes a record whose tail is `count` strings, at most KW_MAX_COUNTERS + 1. */
void kw_stream_write_strings(kw_stream *stream, kw_record_type type, const void *head,
                             size_t head_bytes, const char *const *strings, size_t count);

void kw_stream_write_counters(kw_stream *stream, uint32_t gpu, uint32_t track, const char *source,
                              char *const *names, size_t count);

void kw_stream_write_note(kw_stream *stream, const char *text);

/* Writes END if `is_complete`. Returns false if any write failed. */
bool kw_stream_close(kw_stream *stream, bool is_complete, kw_error *err);
