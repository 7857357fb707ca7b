/* Assigns ids to one process's labels, and writes the label of each sampled launch call to its
 * stream. Thread-safe. */
#pragma once

#include "profiler/capture/writer.h"
#include "profiler/logging/range_log.h"
#include "profiler/nvidia/pytorch/call_site.h"

/* It has no padding, and its strings are interned, so labels are compared with memcmp. */
typedef struct {
    const char *operator_name; /* NULL if the label is unknown */
    kw_call_site site;
    uint32_t is_backward;
    uint32_t is_region; /* of torch.compile, or a CUDA graph */
} kw_label;

/* Returns a copy of `name` that lasts as long as the process, or NULL. */
const char *kw_intern_operator_name(const char *name);

/* A NULL `stream` flushes and closes the log. */
void kw_label_log_open(kw_stream *stream);
void kw_label_log_flush(void);

/* A window is a sequence of launch calls that are all labelled. This ends the current one. */
void kw_start_label_window(void);

/* `range` is the innermost open NVTX range, or NULL. */
void kw_log_labelled_call(uint32_t correlation, const kw_label *label,
                          const kw_registered_range *range);

typedef struct {
    uint64_t label_count, call_count; /* in the stream */
    bool
        has_repeated; /* the last third of the window has only labels that occurred earlier in it */
} kw_label_counts;

kw_label_counts kw_get_label_counts(void);
