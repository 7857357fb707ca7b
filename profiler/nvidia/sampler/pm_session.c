#include "profiler/nvidia/sampler/pm_session.h"

#include "common/base.h"

#include <math.h>
#include <stdlib.h>

/* Decoding appends to the image until it is reset. A reset costs time for each slot, and discards
 * the counts of the incomplete sample. Samples decoded into a full image lose their timestamps. */
constexpr int IMAGE_SLOTS = 560;
constexpr int RESERVED_SLOTS = 2 * KW_SAMPLES_PER_DRAIN;
constexpr int MIN_NAN_SAMPLES = 8; /* a counter is unavailable if it is NaN in this many */
constexpr int MAX_NAN_CHECKS = 10;

#define CLOCK_STEP_CAUSE "the system clock was set"

static bool reset_image(kw_pm_session *session, kw_error *err)
{
    KW_PARAMS(CUpti_PmSampling_CounterDataImage_Initialize_Params, params,
              .pPmSamplingObject = session->object, .counterDataSize = session->image_bytes,
              .pCounterData = session->image);
    session->logged_count = 0;
    return KW_CUPTI(cuptiPmSamplingCounterDataImageInitialize, &params, err);
}

bool kw_pm_begin(kw_pm_session *session, const kw_gpu *gpu, kw_pm_plan plan, kw_error *err)
{
    *session = (kw_pm_session){.plan = plan, .gpu = gpu->attributes.gpu};
    kw_cupti_clock_start(&session->clock);
    KW_PARAMS(CUpti_PmSampling_Enable_Params, enable, .deviceIndex = session->gpu);
    if (!KW_CUPTI(cuptiPmSamplingEnable, &enable, err))
        return false;
    session->object = enable.pPmSamplingObject;

    /* Turing and GA100 count the interval in system clocks, which are about a nanosecond each. */
    const bool has_timer = gpu->capability > 80;
    KW_PARAMS(CUpti_PmSampling_SetConfig_Params, config, .pPmSamplingObject = session->object,
              .configSize = plan.metrics->config_bytes, .pConfig = plan.metrics->config,
              .hardwareBufferSize = plan.buffer_bytes,
              .samplingInterval = (uint64_t)plan.interval_ns,
              .triggerMode = has_timer ? CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL
                                       : CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL);
    KW_PARAMS(CUpti_PmSampling_GetCounterDataSize_Params, size,
              .pPmSamplingObject = session->object, .pMetricNames = plan.metrics->metrics,
              .numMetrics = plan.metrics->metric_count, .maxSamples = IMAGE_SLOTS);
    if (!KW_CUPTI(cuptiPmSamplingSetConfig, &config, err) ||
        !KW_CUPTI(cuptiPmSamplingGetCounterDataSize, &size, err))
        return false;
    session->image_bytes = size.counterDataSize;
    session->image = calloc(1, session->image_bytes);
    KW_PARAMS(CUpti_PmSampling_Start_Params, start, .pPmSamplingObject = session->object);
    return (session->image || kw_fail(err, "out of memory")) && reset_image(session, err) &&
           KW_CUPTI(cuptiPmSamplingStart, &start, err);
}

static bool read_sample(const kw_pm_session *session, size_t index, kw_rec_span *span,
                        float *counts, kw_error *err)
{
    KW_PARAMS(CUpti_PmSampling_CounterData_GetSampleInfo_Params, info,
              .pPmSamplingObject = session->object, .pCounterDataImage = session->image,
              .counterDataImageSize = session->image_bytes, .sampleIndex = index);
    if (!KW_CUPTI(cuptiPmSamplingCounterDataGetSampleInfo, &info, err))
        return false;
    *span = (kw_rec_span){.start_ns = kw_convert_cupti_time(&session->clock, info.startTimestamp),
                          .end_ns = kw_convert_cupti_time(&session->clock, info.endTimestamp),
                          .gpu = session->gpu};
    return kw_metric_set_evaluate(session->plan.metrics, session->image, session->image_bytes,
                                  index, counts, err);
}

/* Appends the hardware buffer to the image, which then has `sample_count` samples. */
static bool decode_samples(const kw_pm_session *session, size_t *sample_count, bool *is_full,
                           kw_error *err)
{
    KW_PARAMS(CUpti_PmSampling_DecodeData_Params, decode, .pPmSamplingObject = session->object,
              .pCounterDataImage = session->image, .counterDataImageSize = session->image_bytes);
    KW_PARAMS(CUpti_PmSampling_GetCounterDataInfo_Params, info, .pCounterDataImage = session->image,
              .counterDataImageSize = session->image_bytes);
    const CUptiResult result = kw_cupti.cuptiPmSamplingDecodeData(&decode);
    if (decode.overflow || result == CUPTI_ERROR_OUT_OF_MEMORY)
        return kw_fail(err, "the sample buffer overflowed");
    if (!kw_cupti_check(result, "cuptiPmSamplingDecodeData", err) ||
        !KW_CUPTI(cuptiPmSamplingGetCounterDataInfo, &info, err))
        return false;
    *sample_count = info.numCompletedSamples;
    *is_full = decode.decodeStopReason == CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL;
    return true;
}

uint64_t kw_pm_find_nan_counters(kw_pm_session *session)
{
    const size_t counter_count = session->plan.metrics->count;
    uint64_t nan_mask = UINT64_MAX >> (64 - counter_count);
    size_t index = 1, sample_count = 0, timed_count = 0; /* the first sample is stale */
    bool is_full = false;
    kw_error ignored;
    for (int check = 0; check < MAX_NAN_CHECKS && !is_full; check++) {
        kw_sleep_ns((MIN_NAN_SAMPLES + 2) * session->plan.interval_ns);
        if (!decode_samples(session, &sample_count, &is_full, &ignored))
            return 0;
        for (; index < sample_count; index++) {
            float counts[KW_MAX_COUNTERS];
            kw_rec_span span;
            if (!read_sample(session, index, &span, counts, &ignored))
                return 0;
            for (size_t c = 0; c < counter_count; c++)
                nan_mask &= ~((uint64_t)!isnan(counts[c]) << c);
            timed_count += span.start_ns < span.end_ns;
            if (!nan_mask || timed_count == MIN_NAN_SAMPLES)
                return nan_mask;
        }
    }
    return 0;
}

bool kw_pm_drain(kw_pm_session *session, kw_sample_log *log, kw_error *err)
{
    for (bool is_full = true; is_full;) {
        size_t sample_count;
        if (!decode_samples(session, &sample_count, &is_full, err))
            return false;
        if (!kw_cupti_clock_update(&session->clock))
            return kw_fail(err, CLOCK_STEP_CAUSE);
        while (session->logged_count < sample_count) {
            float counts[KW_MAX_COUNTERS];
            kw_rec_span span;
            if (!read_sample(session, session->logged_count++, &span, counts, err))
                return false;
            if (kw_cupti_clock_has_stepped(&session->clock))
                return kw_fail(err, CLOCK_STEP_CAUSE);
            kw_log_sample(log, span, counts);
        }
        if ((is_full || session->logged_count > IMAGE_SLOTS - RESERVED_SLOTS) &&
            !reset_image(session, err))
            return false;
    }
    return true;
}

void kw_pm_stop(const kw_pm_session *session)
{
    KW_PARAMS(CUpti_PmSampling_Stop_Params, stop, .pPmSamplingObject = session->object);
    kw_cupti.cuptiPmSamplingStop(&stop);
}

void kw_pm_end(kw_pm_session *session)
{
    if (session->object) {
        KW_PARAMS(CUpti_PmSampling_Disable_Params, disable, .pPmSamplingObject = session->object);
        kw_cupti.cuptiPmSamplingDisable(&disable);
    }
    free(session->image);
    session->object = nullptr;
    session->image = nullptr;
}
