/* One session of CUPTI's PM sampling. It needs no CUDA context, counts the whole GPU and replays
 * nothing. Its counters and interval are fixed, because CUPTI accepts one configuration per
 * session. */
#pragma once

#include "profiler/logging/sample_log.h"
#include "profiler/nvidia/cupti_clock.h"
#include "profiler/nvidia/device.h"
#include "profiler/nvidia/metric_set.h"

/* Call kw_pm_drain about once in this many sampling intervals. */
constexpr int KW_SAMPLES_PER_DRAIN = 50;

typedef struct {
    kw_metric_set *metrics;
    int64_t interval_ns;
    size_t buffer_bytes; /* size of the hardware buffer; setup time is proportional to it */
} kw_pm_plan;

typedef struct {
    kw_pm_plan plan;
    uint32_t gpu;
    CUpti_PmSampling_Object *object; /* NULL while there is no session */
    kw_cupti_clock clock;
    uint8_t *image;
    size_t image_bytes;
    size_t logged_count; /* samples of the image that are already in the log */
} kw_pm_session;

/* Call kw_pm_end afterwards, even on failure. */
bool kw_pm_begin(kw_pm_session *session, const kw_gpu *gpu, kw_pm_plan plan, kw_error *err);

/* Waits for the session's first samples, and returns the bit mask of the counters that are NaN in
 * all of them, or 0 if there are too few samples. The next kw_pm_drain logs these samples. */
uint64_t kw_pm_find_nan_counters(kw_pm_session *session);

/* Decodes the hardware buffer into `log`. After an overflow or a step of the clock, the
 * session must be restarted. */
bool kw_pm_drain(kw_pm_session *session, kw_sample_log *log, kw_error *err);

void kw_pm_stop(const kw_pm_session *session);
void kw_pm_end(kw_pm_session *session);
