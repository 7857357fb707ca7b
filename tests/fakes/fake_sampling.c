/* The fake's PM sampling. Like the real one, it has a stale first sample, an image of limited
 * capacity, and an overflow state that persists until the session ends.
 *
 * $FAKE_GPU_CUPTI_VERSION is CUPTI's API version. The GPU lacks the counters whose names contain
 * $FAKE_GPU_UNAVAILABLE. */
#include "common/base.h"
#include "profiler/nvidia/libraries.h"
#include "tests/fakes/fake_gpu.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int64_t FAULT_AFTER_NS = 700 * KW_MS;
constexpr int CUPTI_12_8 = 26;
constexpr int CUPTI_12_9 = 27;
constexpr int CUPTI_13_0 = 130000;
constexpr uint8_t AVAILABILITY_IMAGE = 0xa5;
constexpr int MEMORY_UNIT_COUNT = 16; /* L2 slices, and memory channels */

struct CUpti_Profiler_Host_Object {
    bool is_range_profiler, has_availability_image;
};

struct CUpti_PmSampling_Object {
    int gpu;
    int64_t interval_ns, started_ns, decoded_ns, stopped_ns;
    size_t slots;
    bool is_stale, has_overflowed;
};

typedef struct {
    size_t count;
    struct {
        int64_t start_ns, end_ns;
        fake_totals totals;
    } samples[];
} image;

static const char *metrics[] = {"gr__cycles_active",      "sm__inst_executed_realtime",
                                "dram__bytes_read",       "gpu__time_duration",
                                "lts__t_sectors",         "lts__t_sectors_lookup_hit",
                                "l1tex__t_sectors",       "l1tex__t_sectors_lookup_hit",
                                "lts__t_sectors_op_write"};
constexpr int SAMPLED_METRICS = 3; /* the range profiler has them all */
/* With the fault "blocks". Each launch has four. */
static const char *block_metrics[] = {"gr__cycles_active", "sm__inst_executed_realtime",
                                      "dram__bytes_read", "gr__ctas_launched_realtime"};
/* The fake counts one event of the last metric for each 100 bytes. */
static const char *gh100_metrics[] = {"gr__cycles_active", "sm__inst_executed_realtime",
                                      "dram__bytes_read", "sm__inst_executed_pipe_xu_realtime"};
/* These replace dram__bytes_read before CUPTI 12.9, and on Orin. Each byte passes through L2. */
static const char *old_throughputs[] = {"dram__read_throughput",
                                        "LTS.TriageCompute.lts__t_sector_throughput"};
static const char *orin_throughputs[] = {"mcc__dram_throughput_op_read"};

static int get_api_version(void)
{
    return fake_get_setting("FAKE_GPU_CUPTI_VERSION", CUPTI_13_0);
}

static bool is_unavailable(const char *metric)
{
    const char *pattern = getenv("FAKE_GPU_UNAVAILABLE");
    return pattern && strstr(metric, pattern);
}

// clang-format off
FAKE_SUCCEEDS(cuptiDeviceGetChipName, CUpti_Device_GetChipName, p->pChipName = fake_has_fault("gh100") ? "GH100" : fake_has_fault("orin") ? "GA10B" : "FAKE1")
FAKE_SUCCEEDS(cuptiProfilerHostGetSupportedChips, CUpti_Profiler_Host_GetSupportedChips, p->numChips = 0)
FAKE_SUCCEEDS(cuptiProfilerHostDeinitialize, CUpti_Profiler_Host_Deinitialize, free(p->pHostObject))
FAKE_SUCCEEDS(cuptiProfilerHostGetConfigImageSize, CUpti_Profiler_Host_GetConfigImageSize, p->configImageSize = 1)
FAKE_SUCCEEDS(cuptiProfilerHostGetConfigImage, CUpti_Profiler_Host_GetConfigImage, (void)p)
FAKE_SUCCEEDS(cuptiProfilerHostGetNumOfPasses, CUpti_Profiler_Host_GetNumOfPasses, p->numOfPasses = 1)
FAKE_SUCCEEDS(cuptiPmSamplingDisable, CUpti_PmSampling_Disable,
         fake_block_while_fault("disabling-hangs");
         fake_set_counting(p->pPmSamplingObject->gpu, false); free(p->pPmSamplingObject))
FAKE_SUCCEEDS(cuptiPmSamplingStart, CUpti_PmSampling_Start,
         p->pPmSamplingObject->started_ns = p->pPmSamplingObject->decoded_ns = kw_get_time_ns();
         fake_set_counting(p->pPmSamplingObject->gpu, true))
FAKE_SUCCEEDS(cuptiPmSamplingStop, CUpti_PmSampling_Stop, p->pPmSamplingObject->stopped_ns = kw_get_time_ns())
FAKE_SUCCEEDS(cuptiPmSamplingGetCounterDataSize, CUpti_PmSampling_GetCounterDataSize,
         p->pPmSamplingObject->slots = p->maxSamples / 2;
         p->counterDataSize = sizeof(image) + p->maxSamples * sizeof(((image *)0)->samples[0]))
FAKE_SUCCEEDS(cuptiPmSamplingCounterDataImageInitialize, CUpti_PmSampling_CounterDataImage_Initialize,
         memset(p->pCounterData, 0, p->counterDataSize))
FAKE_SUCCEEDS(cuptiPmSamplingGetCounterDataInfo, CUpti_PmSampling_GetCounterDataInfo,
         p->numCompletedSamples = ((const image *)(const void *)p->pCounterDataImage)->count)
FAKE_SUCCEEDS(cuptiPmSamplingCounterDataGetSampleInfo, CUpti_PmSampling_CounterData_GetSampleInfo,
         const image *data = (const void *)p->pCounterDataImage;
         p->startTimestamp = fake_convert_to_cupti_time(data->samples[p->sampleIndex].start_ns);
         p->endTimestamp = fake_convert_to_cupti_time(data->samples[p->sampleIndex].end_ns))
// clang-format on

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version = (uint32_t)get_api_version();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterAvailability(CUpti_PmSampling_GetCounterAvailability_Params *p)
{
    if (fake_has_fault("no-availability-image"))
        return CUPTI_ERROR_UNKNOWN;
    if (p->pCounterAvailabilityImage)
        memset(p->pCounterAvailabilityImage, AVAILABILITY_IMAGE, p->counterAvailabilityImageSize);
    p->counterAvailabilityImageSize = 1;
    return CUPTI_SUCCESS;
}

/* It rejects the larger struct of CUPTI 13.2, as all earlier releases do. */
CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params *p)
{
    const uint8_t *availability = p->pCounterAvailabilityImage;
    if (p->structSize !=
            CUPTI_PROFILER_STRUCT_SIZE(CUpti_Profiler_Host_Initialize_Params, pHostObject) ||
        (availability &&
         (*availability != AVAILABILITY_IMAGE || fake_has_fault("availability-image-rejected"))))
        return CUPTI_ERROR_INVALID_PARAMETER;
    p->pHostObject = malloc(sizeof *p->pHostObject);
    *p->pHostObject = (CUpti_Profiler_Host_Object){
        .is_range_profiler = p->profilerType == CUPTI_PROFILER_TYPE_RANGE_PROFILER,
        .has_availability_image = availability != nullptr};
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetBaseMetrics(CUpti_Profiler_Host_GetBaseMetrics_Params *p)
{
    const bool is_orin = fake_has_fault("orin"),
               has_throughputs = !p->pHostObject->is_range_profiler &&
                                 (is_orin || get_api_version() < CUPTI_12_9);
    if (p->metricType == CUPTI_METRIC_TYPE_THROUGHPUT) {
        p->ppMetricNames = is_orin ? orin_throughputs : old_throughputs;
        p->numMetrics = !has_throughputs ? 0
                        : is_orin        ? KW_COUNT(orin_throughputs)
                                         : KW_COUNT(old_throughputs);
    } else if (fake_has_fault("blocks")) {
        p->ppMetricNames = block_metrics;
        p->numMetrics = KW_COUNT(block_metrics);
    } else if (fake_has_fault("gh100") && !has_throughputs) {
        p->ppMetricNames = gh100_metrics;
        p->numMetrics = KW_COUNT(gh100_metrics);
    } else {
        p->ppMetricNames = metrics;
        p->numMetrics = p->pHostObject->is_range_profiler
                            ? KW_COUNT(metrics)
                            : (size_t)SAMPLED_METRICS - has_throughputs;
    }
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params *p)
{
    for (size_t i = 0; p->pHostObject->has_availability_image && i < p->numMetrics; i++)
        if (is_unavailable(p->ppMetricNames[i]))
            return CUPTI_ERROR_INVALID_METRIC_NAME;
    return CUPTI_SUCCESS;
}

/* The struct gains a field in CUPTI 12.8, and 12.6 rejects that size. */
CUptiResult cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params *p)
{
    if (get_api_version() < CUPTI_12_8 &&
        p->structSize != CUPTI_PROFILER_STRUCT_SIZE(CUpti_PmSampling_SetConfig_Params, triggerMode))
        return CUPTI_ERROR_INVALID_PARAMETER;
    p->pPmSamplingObject->interval_ns = (int64_t)p->samplingInterval;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
    *text = result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES ? "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"
                                                          : "CUPTI_ERROR_UNKNOWN";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params *p)
{
    return fake_has_fault("no-permission") ? CUPTI_ERROR_INSUFFICIENT_PRIVILEGES : CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params *p)
{
    fake_block_while_fault("enabling-hangs");
    if (fake_has_fault("dcgm"))
        return CUPTI_ERROR_HARDWARE_BUSY;
    p->pPmSamplingObject = malloc(sizeof *p->pPmSamplingObject);
    *p->pPmSamplingObject =
        (CUpti_PmSampling_Object){.gpu = fake_get_gpu_index((int)p->deviceIndex), .is_stale = true};
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params *p)
{
    static bool overflowed_once[FAKE_GPU_COUNT];
    CUpti_PmSampling_Object *session = p->pPmSamplingObject;
    const bool is_due = kw_get_time_ns() - session->started_ns > FAULT_AFTER_NS;
    if (is_due && fake_has_fault("sampler-crashes"))
        abort();
    if (is_due && fake_has_fault("overflow") && !overflowed_once[session->gpu]) {
        session->has_overflowed = true;
        overflowed_once[session->gpu] = true;
    }
    if (session->has_overflowed)
        return CUPTI_ERROR_OUT_OF_MEMORY;

    image *data = (void *)p->pCounterDataImage;
    const int64_t until_ns = session->stopped_ns ? session->stopped_ns : kw_get_time_ns();
    for (; data->count < session->slots && session->decoded_ns + session->interval_ns <= until_ns;
         data->count++) {
        const int64_t from_ns = session->decoded_ns, to_ns = from_ns + session->interval_ns;
        session->decoded_ns = to_ns;
        data->samples[data->count].start_ns = session->is_stale ? from_ns - 400 * KW_MS : from_ns;
        data->samples[data->count].end_ns = to_ns;
        data->samples[data->count].totals =
            session->is_stale ? (fake_totals){.busy_ns = 1e9, .instructions = 1e12, .bytes = 1e12}
                              : fake_sum_work(session->gpu, from_ns, to_ns);
        session->is_stale = false;
    }
    p->decodeStopReason = data->count == session->slots
                              ? CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL
                              : CUPTI_PM_SAMPLING_DECODE_STOP_REASON_OTHER;
    return CUPTI_SUCCESS;
}

/* In a cycle, the DRAM bus transfers twice, an L2 slice reads three sectors of 32 bytes, and a
 * channel of Orin transfers 64 bytes. */
static double get_sampled_value(const char *metric, fake_totals totals, int64_t time_ns)
{
    const double cycles = 1e-3 * FAKE_MEM_MHZ * (double)time_ns,
                 peak_bytes = *metric == 'd'   ? 2.0 * FAKE_BUS_WIDTH_BITS / 8
                              : *metric == 'L' ? MEMORY_UNIT_COUNT * 3 * 32
                                               : MEMORY_UNIT_COUNT * 64;
    return is_unavailable(metric)                 ? NAN
           : strstr(metric, "cycles_elapsed.avg") ? cycles
           : strstr(metric, "cycles_elapsed.sum") ? MEMORY_UNIT_COUNT * cycles
           : strstr(metric, ".avg.pct_of_peak_sustained_elapsed")
               ? 100 * totals.bytes / (peak_bytes * cycles)
           : strstr(metric, "_xu")   ? totals.bytes / 100
           : strstr(metric, "_ctas") ? 4 * totals.launch_count
           : *metric == 'g'          ? totals.busy_ns
           : *metric == 's'          ? totals.instructions
                                     : totals.bytes;
}

CUptiResult cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params *p)
{
    const image *data = (const void *)p->pCounterDataImage;
    for (size_t i = 0; i < p->numMetrics; i++)
        p->pMetricValues[i] =
            p->pHostObject->is_range_profiler
                ? fake_get_replayed_count(p->ppMetricNames[i], p->numMetrics)
                : get_sampled_value(p->ppMetricNames[i], data->samples[p->rangeIndex].totals,
                                    data->samples[p->rangeIndex].end_ns -
                                        data->samples[p->rangeIndex].start_ns);
    return CUPTI_SUCCESS;
}
