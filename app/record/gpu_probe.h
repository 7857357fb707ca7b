/* Probes what the visible GPUs can measure. */
#pragma once

#include "profiler/recorder/sampler_process.h"

/* Runs every probe on every GPU. Call kw_sampler_stop afterwards, on failure too. */
bool kw_probe_gpus(kw_sampler *sampler, kw_error *err);

/* Runs one probe on every GPU, and discards its readings. "secondary" is the coarse sources, which
 * kw_probe_gpus skips if a better source works. Call kw_sampler_stop afterwards, on failure too. */
bool kw_run_probe(kw_sampler *sampler, const char *probe, kw_error *err);

/* The capabilities of CUDA device 0, on which the built-in workloads run. */
typedef struct {
    char *device, *uuid;
    double period_s; /* the meter's update period; 0 if there is no meter */
    bool has_counters;
    kw_error probe_error; /* the message is empty if the clocks and counters are available */
    kw_error meter_error; /* the message is empty if the meter is available */
} kw_gpu_capabilities;

bool kw_probe_first_gpu(kw_gpu_capabilities *gpu, kw_error *err);
void kw_gpu_capabilities_clear(kw_gpu_capabilities *gpu);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_gpu_capabilities, kw_gpu_capabilities_clear)
