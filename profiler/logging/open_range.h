/* Tracks the innermost NVTX range that is open in each thread. */
#pragma once

#include "profiler/logging/range_log.h"

/* `range` is NULL if the calling thread has none. */
void kw_set_open_range(const kw_registered_range *range);

/* A thread that has no range, such as that of PyTorch's backward pass, gets the one of the thread
 * that changed its range last. Returns NULL if that has none either. */
const kw_registered_range *kw_get_open_range(void);
