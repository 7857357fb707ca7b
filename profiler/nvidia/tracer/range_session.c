#include "profiler/nvidia/tracer/range_session.h"

#include <math.h>
#include <stdlib.h>

bool kw_range_open(kw_range_session *session, CUcontext context, uint32_t ordinal,
                   kw_stream *stream, kw_error *err)
{
    static const kw_purpose purposes[] = {[KW_SET_ENERGY] = KW_FOR_REPLAY,
                                          [KW_SET_CACHE_HITS] = KW_FOR_CACHE_HITS};
    *session = (kw_range_session){};
    KW_PARAMS(CUpti_Profiler_Initialize_Params, initialize, .pPriv = nullptr);
    KW_PARAMS(CUpti_Device_GetChipName_Params, chip, .deviceIndex = ordinal);
    if (!KW_CUPTI(cuptiProfilerInitialize, &initialize, err) ||
        !KW_CUPTI(cuptiDeviceGetChipName, &chip, err))
        return false;
    char *names[KW_MAX_COUNTERS];
    for (kw_range_set s = 0; s < KW_SET_COUNT; s++) {
        if (!kw_metric_set_select(&session->sets[s], chip.pChipName, purposes[s], err))
            return false;
        for (size_t i = 1; i < session->sets[s].count; i++)
            names[session->counter_count++] = session->sets[s].names[i];
    }
    kw_stream_write_counters(stream, ordinal, 0, KW_SOURCE_REPLAY, names, session->counter_count);
    session->context = context;
    return true;
}

static void free_profiler(kw_range_session *session)
{
    if (session->profiler) {
        KW_PARAMS(CUpti_RangeProfiler_Disable_Params, disable,
                  .pRangeProfilerObject = session->profiler);
        kw_cupti.cuptiRangeProfilerDisable(&disable);
    }
    free(session->image);
    session->profiler = nullptr;
    session->image = nullptr;
}

static bool reset_image(const kw_range_session *session, kw_error *err)
{
    KW_PARAMS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, reset,
              .pRangeProfilerObject = session->profiler, .counterDataSize = session->image_bytes,
              .pCounterData = session->image);
    return KW_CUPTI(cuptiRangeProfilerCounterDataImageInitialize, &reset, err);
}

/* A profiler object keeps its first configuration, so each change of `set` needs a new object. */
static bool configure_profiler(kw_range_session *session, kw_range_set set, kw_error *err)
{
    free_profiler(session);
    KW_PARAMS(CUpti_RangeProfiler_Enable_Params, enable, .ctx = session->context);
    if (!KW_CUPTI(cuptiRangeProfilerEnable, &enable, err))
        return false;
    session->profiler = enable.pRangeProfilerObject;
    session->configured = set;
    kw_metric_set *metrics = &session->sets[set];
    KW_PARAMS(CUpti_RangeProfiler_GetCounterDataSize_Params, size,
              .pRangeProfilerObject = session->profiler, .pMetricNames = metrics->metrics,
              .numMetrics = metrics->metric_count, .maxNumOfRanges = 1, .maxNumRangeTreeNodes = 1);
    if (!KW_CUPTI(cuptiRangeProfilerGetCounterDataSize, &size, err))
        return false;
    session->image_bytes = size.counterDataSize;
    session->image = calloc(1, session->image_bytes);
    KW_PARAMS(CUpti_RangeProfiler_SetConfig_Params, config,
              .pRangeProfilerObject = session->profiler, .configSize = metrics->config_bytes,
              .pConfig = metrics->config, .counterDataImageSize = session->image_bytes,
              .pCounterDataImage = session->image, .range = CUPTI_AutoRange,
              .replayMode = CUPTI_KernelReplay, .maxRangesPerPass = 1, .numNestingLevels = 1,
              .minNestingLevel = 1, .targetNestingLevel = 1);
    return reset_image(session, err) && KW_CUPTI(cuptiRangeProfilerSetConfig, &config, err);
}

bool kw_range_begin(kw_range_session *session, kw_range_set set, kw_error *err)
{
    if (session->profiler && session->configured == set ? reset_image(session, err)
                                                        : configure_profiler(session, set, err)) {
        KW_PARAMS(CUpti_RangeProfiler_Start_Params, start,
                  .pRangeProfilerObject = session->profiler);
        if (KW_CUPTI(cuptiRangeProfilerStart, &start, err))
            return true;
    }
    free_profiler(session);
    return false;
}

bool kw_range_end(kw_range_session *session, int64_t *time_ns, float *counts, kw_error *err)
{
    KW_PARAMS(CUpti_RangeProfiler_Stop_Params, stop, .pRangeProfilerObject = session->profiler);
    KW_PARAMS(CUpti_RangeProfiler_DecodeData_Params, decode,
              .pRangeProfilerObject = session->profiler);
    KW_PARAMS(CUpti_RangeProfiler_GetCounterDataInfo_Params, info,
              .pCounterDataImage = session->image, .counterDataImageSize = session->image_bytes);
    float values[KW_MAX_COUNTERS];
    if (!KW_CUPTI(cuptiRangeProfilerStop, &stop, err) ||
        !KW_CUPTI(cuptiRangeProfilerDecodeData, &decode, err) ||
        !KW_CUPTI(cuptiRangeProfilerGetCounterDataInfo, &info, err) ||
        !((info.numTotalRanges == 1 && !decode.numOfRangeDropped) ||
          kw_fail(err, "CUPTI did not count the launch")) ||
        !kw_metric_set_evaluate(&session->sets[session->configured], session->image,
                                session->image_bytes, 0, values, err))
        return false;
    for (kw_range_set s = 0; s < KW_SET_COUNT; s++)
        for (size_t i = 1; i < session->sets[s].count; i++)
            *counts++ = s == session->configured ? values[i] : NAN;
    *time_ns = values[0] >= 1 ? (int64_t)values[0] : 1;
    return true;
}

void kw_range_close(kw_range_session *session)
{
    free_profiler(session);
    for (kw_range_set s = 0; s < KW_SET_COUNT; s++)
        kw_metric_set_free(&session->sets[s]);
    *session = (kw_range_session){};
}
