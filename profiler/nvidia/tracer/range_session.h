/* CUPTI's range profiler on one context. Each launch is counted in a single pass. With more passes,
 * CUPTI saves and restores device memory, which flushes L2, so cached data would count as DRAM
 * traffic. The counters are therefore split into two sets, read on different launches. */
#pragma once

#include "profiler/capture/writer.h"
#include "profiler/nvidia/metric_set.h"

typedef enum { KW_SET_ENERGY, KW_SET_CACHE_HITS, KW_SET_COUNT } kw_range_set;

typedef struct {
    kw_metric_set sets[KW_SET_COUNT];
    CUcontext context;
    CUpti_RangeProfiler_Object *profiler;
    kw_range_set configured; /* valid if `profiler` is not NULL */
    uint8_t *image;
    size_t image_bytes;
    size_t counter_count; /* of both sets, excluding their duration counters */
} kw_range_session;

/* Writes the COUNTERS record. Call kw_range_close afterwards, even on failure. */
bool kw_range_open(kw_range_session *session, CUcontext context, uint32_t ordinal,
                   kw_stream *stream, kw_error *err);

/* Call these around exactly one launch. Changing `set` costs as much as a replay. The counts of the
 * other set are NAN. */
bool kw_range_begin(kw_range_session *session, kw_range_set set, kw_error *err);
bool kw_range_end(kw_range_session *session, int64_t *time_ns, float *counts, kw_error *err);

void kw_range_close(kw_range_session *session);
