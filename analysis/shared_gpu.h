/* Detects other processes' work, so that it is not attributed to the program's kernels. */
#pragma once

#include "analysis/timeline_types.h"

/* Sets is_shared on each slot in which a process that was not traced was active. The GPU
 * time-slices between processes, even within a kernel, and counters are not per process. */
void kw_mark_shared_slots(kw_timeline *timeline);
