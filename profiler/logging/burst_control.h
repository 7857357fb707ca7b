/* The shared memory through which the sampler schedules bursts, and tracers report their work.
 *
 * The sampler creates it, and links it into the capture directory. A tracer that cannot open it, or
 * that finds its heartbeat stale, traces everything. */
#pragma once

#include "common/clock.h"

#include <stdatomic.h>

typedef struct {
    uint64_t magic;
    double overhead_fraction; /* the slowdown that tracing may cause */

    /* The sampler writes these. */
    _Atomic int64_t heartbeat_ns;
    atomic_bool requires_tracing; /* a burst is in progress */
    /* The latest interval with counters on. It ends at INT64_MAX while they are on, and in a run
     * whose counters do not switch. */
    _Atomic int64_t counting_start_ns, counting_end_ns;

    /* Tracers add to these, as CUPTI delivers their launches. */
    _Atomic int64_t work_ns;  /* the time for which the launches occupy the GPU or the host */
    _Atomic int64_t novel_ns; /* the part of work_ns in kernels that were rarely counted so far */
    _Atomic int64_t cost_ns;  /* the estimated delay that tracing caused */
    atomic_uint range_count;  /* of distinct NVTX ranges */

    /* Incrementing restart_count starts a first burst, as each new tracer does. While a client sets
     * is_suspended, the counters are off and no burst starts. */
    atomic_uint restart_count;
    atomic_bool is_suspended;
} kw_burst_control;

/* Both return NULL on failure. The mapping has no descriptor that a program could close. */
kw_burst_control *kw_burst_control_create(const char *directory, double overhead_fraction);
kw_burst_control *kw_burst_control_open(const char *directory);

/* False if `control` is NULL, or its sampler has ended or hangs. */
bool kw_is_burst_control_alive(const kw_burst_control *control, int64_t now_ns);

/* `control` may be NULL. */
void kw_burst_control_close(kw_burst_control *control);
