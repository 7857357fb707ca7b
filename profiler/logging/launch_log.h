/* Writes one process's launches to its stream: individually, or in a long run as totals for each
 * shape and period. Memory use is independent of the run's length. Not thread-safe. */
#pragma once

#include "profiler/capture/writer.h"
#include "profiler/logging/detail_schedule.h"

constexpr int KW_LAUNCH_BATCH = 512;

typedef struct {
    kw_period period;
    kw_rec_total *totals; /* indexed by shape and duration bucket */
    size_t capacity;
} kw_open_period;

typedef struct {
    kw_stream *stream;
    kw_schedule schedule;
    _Atomic bool needs_calls;        /* set once NVTX ranges need API call times */
    _Atomic bool needs_correlations; /* even without needs_calls */

    int64_t individual_count;
    kw_period latest;
    kw_open_period open[2]; /* launches of different CUDA streams arrive slightly out of order */
    size_t launch_count, call_count;
    kw_rec_launch launches[KW_LAUNCH_BATCH];
    uint32_t correlations[KW_LAUNCH_BATCH];
    kw_rec_call calls[KW_LAUNCH_BATCH];
} kw_launch_log;

void kw_log_launch(kw_launch_log *log, kw_rec_launch launch, uint32_t correlation);
void kw_log_call(kw_launch_log *log, kw_rec_call call);

/* Writes the buffered records, and the totals of periods that ended before `before_ns`. */
void kw_launch_log_flush(kw_launch_log *log, int64_t before_ns);

/* Clears everything but `stream`, for a new stream. */
void kw_launch_log_reset(kw_launch_log *log);
