/* A probe writes one kind of reading from one GPU to the capture. Each runs in its own thread. */
#pragma once

#include "profiler/nvidia/device.h"

typedef struct kw_probe kw_probe;
struct kw_probe {
    const char *name;

    /* Starts reading, and returns the probe's state. On success, `status` describes the probe for
     * `doctor`. On failure, returns NULL, and `status` gives the cause. */
    void *(*open)(const kw_probe *probe, const kw_gpu *gpu, kw_stream *stream, kw_error *status);

    /* Writes the pending readings, and sets `wait_ns` to the delay before the next call. */
    bool (*poll)(void *probe, int64_t *wait_ns, kw_error *err);

    /* Writes the readings up to the current time, then stops and frees the probe. */
    bool (*close)(void *probe, kw_error *err);

    const char *source; /* of the counters that it samples, or NULL */
    uint32_t track;

    /* Returns the update period of an open probe's reading. NULL for a probe that has none. */
    int64_t (*period_ns)(const void *probe);
};

extern const kw_probe kw_probe_state, kw_probe_meter, kw_probe_power, kw_probe_counters,
    kw_probe_replay, kw_probe_gpm, kw_probe_utilisation, kw_probe_secondary_gpm,
    kw_probe_secondary_utilisation, kw_probe_sharing;

/* True once PM sampling has started on any GPU. */
extern _Atomic bool kw_is_counting;

/* True if the meter was requested. Otherwise no probe may read a power or energy sensor. */
extern bool kw_is_metering;
