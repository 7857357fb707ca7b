/* Starts and stops kernwatt-sampler, and parses its status line for each GPU and probe. */
#pragma once

#include "profiler/recorder/recording.h"

#include <glib.h>
#include <stdint.h>

/* The status of one probe ("device", "clocks", "meter", "counters"...) on one GPU. For the probe
 * "source", `text` is the name of the counter source. */
typedef struct {
    char *gpu, *probe, *text;
    bool ok;
    int64_t period_ns; /* of a meter's ticks; 0 for other probes */
    char **counters;   /* the names, for the probe "source"; NULL for other probes */
} kw_probe_status;

typedef struct {
    GPid pid;
    int stop_fd;
    GArray *statuses; /* kw_probe_status */
    int end_signal;   /* set by kw_sampler_stop, if a signal had terminated the process */
} kw_sampler;

/* Returns once all available probes are running. Fails if there is no GPU. `counters` is
 * "counters", "replay" or NULL. Call kw_sampler_stop afterwards, even on failure. */
bool kw_sampler_start(kw_sampler *sampler, const char *directory, bool meter, const char *counters,
                      kw_error *err);

/* Like kw_sampler_start, with the sampler's NULL-terminated `arguments`. If `directory` is KW_LIVE,
 * the stream is written to `live_fd`; otherwise pass -1. */
bool kw_sampler_launch(kw_sampler *sampler, const char *directory, const char *const *arguments,
                       int live_fd, kw_error *err);

/* `device` is the status of a probe "device". The source is KW_SOURCE_PM if none has started. The
 * result is valid until kw_sampler_stop. */
kw_sampled_device kw_sampler_describe_device(const kw_sampler *sampler,
                                             const kw_probe_status *device);

/* Returns the first status with this `probe` and `ok`, or NULL. */
const kw_probe_status *kw_sampler_find_status(const kw_sampler *sampler, const char *probe,
                                              bool ok);

/* Waits until the last readings are written, and frees the statuses. Idempotent. */
void kw_sampler_stop(kw_sampler *sampler);
