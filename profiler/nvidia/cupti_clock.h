/* Converts CUPTI's timestamps to the clock of kw_get_time_ns. CUPTI reads the realtime clock, which
 * can be stepped, or on WSL2 CLOCK_MONOTONIC_RAW, which has another origin and another rate. */
#pragma once

#include "common/clock.h"

#include <stddef.h>

/* Not thread-safe. Without cuptiGetTimestamp, CUPTI is assumed to read the realtime clock. */
typedef struct {
    bool is_realtime;
    size_t count;
    kw_clock_offset offsets[256]; /* the latest measurements since the last step, oldest first */
} kw_cupti_clock;

/* Takes the first measurement. Call it before CUPTI creates a timestamp. */
void kw_cupti_clock_start(kw_cupti_clock *clock);

/* Adds a measurement; call it before converting a batch of timestamps. After a step it returns
 * false and starts again, so the timestamps that CUPTI has created so far cannot be converted. */
bool kw_cupti_clock_update(kw_cupti_clock *clock);

/* True if CUPTI's clock has been stepped since the latest measurement. */
bool kw_cupti_clock_has_stepped(const kw_cupti_clock *clock);

/* Interpolates between the measurements. Returns `timestamp` unchanged if it is 0 or invalid, or if
 * CUPTI reads a realtime clock that has not been stepped. */
int64_t kw_convert_cupti_time(const kw_cupti_clock *clock, uint64_t timestamp);
