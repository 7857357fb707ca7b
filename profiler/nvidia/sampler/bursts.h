/* Runs the sampler's burst schedule: it observes the signals, and directs the probes and the
 * tracers. Until kw_start_bursts succeeds, counters are requested throughout. */
#pragma once

#include "profiler/nvidia/device.h"

#include <stdatomic.h>

/* Makes the schedule observe the signals and states that are written to `stream`. Call it before
 * any probe starts, and kw_declare_signals for each signal track that opens. */
void kw_observe_stream(kw_stream *stream, const kw_gpu *gpus);
void kw_declare_signals(uint32_t gpu, uint32_t track, char *const *names, size_t count);

/* The bursts may use budget_fraction of KW_ENV_OVERHEAD. */
bool kw_start_bursts(const char *directory, double budget_fraction, kw_error *err);

/* Call it repeatedly on one thread. Returns the delay before the next call. */
int64_t kw_poll_bursts(void);

/* Makes the tracers trace everything again. */
void kw_stop_bursts(void);

typedef struct {
    /* The schedule writes these. */
    atomic_bool is_running, requests_counting;
    atomic_bool keeps_everything;        /* the program has declared a window */
    _Atomic int64_t every_tick_until_ns; /* the meter must read each tick near a switch */

    /* The number of counter probes, of those that have handled a request to count, and of those
     * that count. */
    atomic_int probe_count, ready_count, counting_count;
} kw_burst_state;

extern kw_burst_state kw_bursts;
