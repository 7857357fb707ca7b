/* Sums a timeline's samples over an interval. */
#pragma once

#include "analysis/timeline_types.h"

/* It counts thread blocks, which tracing does not change. */
#define KW_BLOCK_COUNTER "gr__ctas_launched"

typedef struct {
    int64_t sampled_ns;
    double counts[KW_MAX_COUNTERS];
} kw_slot_sums;

/* Adds the individual samples that are entirely inside `span`. */
kw_slot_sums kw_sum_slots(const kw_timeline *timeline, kw_span span);

/* Returns gpu->counter_count if no counter has the normalised name `key`. */
size_t kw_find_counter_index(const kw_capture_gpu *gpu, const char *key);
