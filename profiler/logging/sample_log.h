/* Writes one GPU's samples to a stream: individually, or in a long run as a sum for each period. */
#pragma once

#include "profiler/capture/writer.h"
#include "profiler/logging/detail_schedule.h"

typedef struct {
    kw_stream *stream;
    kw_schedule schedule;
    size_t counter_count;
    uint64_t omitted_mask; /* bit mask of the counters that samples lack; changes only at a gap */
    int64_t covered_ns;    /* end of the latest logged sample or gap */

    kw_period period;
    kw_rec_span span;   /* from the first sample in the sum to the last */
    int64_t sampled_ns; /* time in `span` covered by valid samples; 0 if the sum is empty */
    double sums[KW_MAX_COUNTERS];
} kw_sample_log;

/* `counts` excludes the omitted counters. An individual sample is written even if it is invalid,
 * and the reader handles that. A sample with omitted counters is always aggregated. */
void kw_log_sample(kw_sample_log *log, kw_rec_span span, const float *counts);

/* Writes a GAP record from the end of the latest sample to `end_ns`. */
void kw_log_gap(kw_sample_log *log, uint32_t gpu, int64_t end_ns, const char *reason);

/* Writes the pending sum. Call it before the stream is closed. */
void kw_sample_log_flush(kw_sample_log *log);
