/* The PyTorch labels of a capture, and the handlers of their records. */
#pragma once

#include "profiler/capture/reader_state.h"

/* The strings are interned. Unknown ones are NULL. */
typedef struct {
    const char *operator_name, *root, *module, *source, *range_path;
    const char *pass; /* "forward" or "backward" */
} kw_capture_label;

typedef struct {
    uint32_t label, shape; /* indexes in the capture's arrays */
    uint32_t window;       /* unique in the capture */
    uint32_t call_index;   /* in its process; a CUDA graph has many launches for one call */
    bool is_in_first_window;
    int64_t time_ns;
    const char *gpu; /* the UUID */
} kw_labelled_launch;

typedef struct kw_capture_labels {
    GArray *labels;   /* kw_capture_label, each once */
    GArray *launches; /* kw_labelled_launch, by window and then by call */

    /* The state of the reader. */
    GHashTable *label_indexes; /* a label's bytes -> its index + 1 */
    GArray *stream_labels;     /* uint32_t: maps the stream's ids to indexes in `labels` */
    GArray *stream_calls;
    uint32_t window, first_window;
} kw_capture_labels;

kw_record_handler kw_on_label, kw_on_labelled_calls;

/* Matches the current stream's labelled calls with `requests` (kw_launch_request), which may be
 * NULL. Their call_ns must still hold correlation ids. */
void kw_finalize_labels(kw_capture_reader *reader, const GArray *requests);

void kw_capture_labels_free(kw_capture_labels *labels);
