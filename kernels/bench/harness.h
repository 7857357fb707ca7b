/* Times a benchmark over a window that is long enough for a meter, and fetches its output. */
#pragma once

#include "kernels/bench/benchmark.h"

/* A repeat is a batch of calls that is timed as one. */
typedef struct {
    int64_t start_ns, end_ns, call_count, repeat_count;
    double time_s, time_sd_s; /* per call: the mean, and the deviation between repeats */
} kw_timing;

const kw_benchmark *kw_get_benchmark(const kw_suite_entry *entry);

/* Warms up a prepared `job`, then times it for `window_s`, or twice that at the power limit. If
 * `window_s` is 0, times one batch. */
kw_timing kw_time_job(const kw_benchmark *benchmark, kw_job *job, double window_s);

/* Returns a host copy of job->output. */
void *kw_fetch_output(const kw_job *job);
