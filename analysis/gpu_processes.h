/* Finds the processes that NVML saw on a GPU, when each was present, and which are the program's.
 */
#pragma once

#include "profiler/capture/capture.h"

typedef struct {
    uint32_t pid;
    bool is_own, is_traced; /* the latter implies the former */
    GArray *spans;          /* kw_span, sorted and disjoint: it may have had work on the GPU */
} kw_gpu_process;

/* Returns an array of kw_gpu_process, which owns their spans, from one of kw_process_sample. The
 * recorder's descendants are its own. */
GArray *kw_find_gpu_processes(const GArray *samples);

/* The same for a recording. In a container NVML's process ids are the host's, so each traced
 * process is also matched with the one whose presence fits its launches best. If nothing was traced
 * and none is a descendant, all are its own. */
GArray *kw_find_recorded_processes(const kw_capture_gpu *gpu);
