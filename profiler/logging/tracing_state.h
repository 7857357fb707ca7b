/* Says whether this process's launches are being traced. It takes no lock. */
#pragma once

#include <stdint.h>

/* The time since which every launch has been traced, or INT64_MAX between bursts. Only the tracer
 * writes it. It is 0 before CUDA starts. */
extern _Atomic int64_t kw_traced_since_ns;

/* The latest burst, in which launches and ranges are logged individually even in a long run. */
extern _Atomic int64_t kw_burst_start_ns, kw_burst_end_ns;

static inline bool kw_is_in_burst(int64_t t_ns)
{
    return t_ns >= kw_burst_start_ns && t_ns < kw_burst_end_ns;
}

static inline bool kw_is_tracing(void)
{
    return kw_traced_since_ns != INT64_MAX;
}
