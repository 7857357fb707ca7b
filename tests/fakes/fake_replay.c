/* The fake's callbacks and range profiler. As on a real GPU, a replayed launch blocks the program
 * and is traced without timestamps. A kernel named "host_*" gets a pointer to host memory. */
#include "common/base.h"
#include "profiler/nvidia/libraries.h"
#include "tests/fakes/fake_gpu.h"

#include <cupti.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr uint64_t HOST_ADDRESS = UINT64_C(7) << 40;
constexpr int64_t STALL_NS = 10 * KW_MS;

static const char *const call_names[CUPTI_DRIVER_TRACE_CBID_SIZE] = {
    [CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel] = "cuLaunchKernel",
    [CUPTI_DRIVER_TRACE_CBID_cuIpcOpenMemHandle_v2] = "cuIpcOpenMemHandle_v2",
    [CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize] = "cuStreamSynchronize",
    [CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch] = "cuGraphLaunch",
    [CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture] = "cuStreamEndCapture",
    [CUPTI_DRIVER_TRACE_CBID_cuGreenCtxCreate] = "cuGreenCtxCreate",
    [CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2] = "cuStreamBeginCapture_v2"};

struct CUevent_st {
    int64_t done_ns;
};

static CUpti_CallbackFunc callback;
static bool is_enabled[CUPTI_DRIVER_TRACE_CBID_SIZE], is_profiling;
static char contexts[FAKE_GPU_COUNT];
static int current_ordinal;
static int64_t queue_end_ns;
static fake_work replayed;
static size_t counted_metrics; /* metric count of the profiler's first configuration */

static void invoke_callback(CUpti_CallbackId id, CUpti_ApiCallbackSite site, const char *kernel,
                            const void *parameters)
{
    const CUpti_CallbackData data = {.callbackSite = site,
                                     .functionName = call_names[id],
                                     .functionParams = parameters,
                                     .functionReturnValue = &(CUresult){CUDA_SUCCESS},
                                     .symbolName = kernel,
                                     .correlationId = fake_get_next_correlation(),
                                     .context = (CUcontext)&contexts[current_ordinal]};
    if (is_enabled[id])
        callback(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
}

/* Appends a dot to the file "detached". */
CUptiResult cuptiFinalize(void)
{
    memset(is_enabled, 0, sizeof is_enabled);
    cuptiActivityRegisterCallbacks(nullptr, nullptr);
    FILE *file = fopen("detached", "a");
    if (!file || fputc('.', file) == EOF || fclose(file) != 0)
        abort();
    return CUPTI_SUCCESS;
}

void fake_call_driver(const char *name)
{
    for (CUpti_CallbackId id = 0; id < KW_COUNT(call_names); id++) {
        if (call_names[id] && strcmp(call_names[id], name) == 0) {
            invoke_callback(id, CUPTI_API_ENTER, nullptr, nullptr);
            invoke_callback(id, CUPTI_API_EXIT, nullptr, nullptr);
        }
    }
}

bool fake_try_replay(int ordinal, const char *name, fake_work work)
{
    uint64_t address = HOST_ADDRESS + (strncmp(name, "host_", 5) != 0);
    const cuLaunchKernel_params launch = {.gridDimX = 4,
                                          .gridDimY = 1,
                                          .gridDimZ = 1,
                                          .blockDimX = 256,
                                          .blockDimY = 1,
                                          .blockDimZ = 1,
                                          .kernelParams = (void *[]){&address}};
    current_ordinal = ordinal;
    invoke_callback(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_API_ENTER, name, &launch);
    const bool is_replayed = is_profiling;
    if (is_replayed) {
        replayed = work;
        kw_sleep_ns(STALL_NS + work.end_ns - work.start_ns);
    } else if (work.end_ns > queue_end_ns) {
        queue_end_ns = work.end_ns;
    }
    invoke_callback(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_API_EXIT, name, &launch);
    return is_replayed;
}

/* A sector is 32 bytes. The hit rate is 25% in L1 and 50% in L2. */
double fake_get_replayed_count(const char *metric, size_t metrics)
{
    if (metrics != counted_metrics)
        return NAN;
    const double sectors = replayed.bytes / 32;
    return strstr(metric, "time_duration") ? (double)(replayed.end_ns - replayed.start_ns + 1200)
           : strstr(metric, "sm__inst")    ? replayed.instructions
           : strstr(metric, "dram")        ? replayed.bytes
           : !strstr(metric, "_hit")       ? sectors
           : strstr(metric, "l1tex")       ? sectors / 4
                                           : sectors / 2;
}

// clang-format off
#define DEFINE_SUCCESS(result, function, body) result function { body; return 0; }
DEFINE_SUCCESS(CUptiResult, cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc function, void *data), callback = function; *handle = (void *)&callback)
DEFINE_SUCCESS(CUptiResult, cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain, CUpti_CallbackId id),
        if (domain == CUPTI_CB_DOMAIN_DRIVER_API) is_enabled[id] = enable)
DEFINE_SUCCESS(CUptiResult, cuptiUnsubscribe(CUpti_SubscriberHandle handle), (void)handle)
DEFINE_SUCCESS(CUptiResult, cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name), *name = domain == CUPTI_CB_DOMAIN_DRIVER_API ? call_names[id] : nullptr)
DEFINE_SUCCESS(CUptiResult, cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t per_thread, uint32_t *id), *id = 0)
DEFINE_SUCCESS(CUresult, cuCtxGetDevice(CUdevice *device), *device = current_ordinal)
DEFINE_SUCCESS(CUresult, cuCtxSynchronize(void), kw_sleep_ns(queue_end_ns - kw_get_time_ns()))
DEFINE_SUCCESS(CUresult, cuPointerGetAttribute(void *type, CUpointer_attribute attribute, CUdeviceptr address),
        *(unsigned *)type = address == HOST_ADDRESS ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE)
DEFINE_SUCCESS(CUresult, cuEventCreate(CUevent *event, unsigned flags), *event = calloc(1, sizeof **event))
DEFINE_SUCCESS(CUresult, cuEventRecord(CUevent event, CUstream stream), event->done_ns = queue_end_ns)
FAKE_SUCCEEDS(cuptiRangeProfilerDisable, CUpti_RangeProfiler_Disable, (void)p; counted_metrics = 0)
FAKE_SUCCEEDS(cuptiRangeProfilerSetConfig, CUpti_RangeProfiler_SetConfig, (void)p)
FAKE_SUCCEEDS(cuptiRangeProfilerStart, CUpti_RangeProfiler_Start, (void)p; is_profiling = true)
FAKE_SUCCEEDS(cuptiRangeProfilerStop, CUpti_RangeProfiler_Stop, (void)p; is_profiling = false)
FAKE_SUCCEEDS(cuptiRangeProfilerDecodeData, CUpti_RangeProfiler_DecodeData, (void)p)
FAKE_SUCCEEDS(cuptiRangeProfilerGetCounterDataSize, CUpti_RangeProfiler_GetCounterDataSize, p->counterDataSize = 1;
              counted_metrics = counted_metrics ? counted_metrics : p->numMetrics)
FAKE_SUCCEEDS(cuptiRangeProfilerCounterDataImageInitialize, CUpti_RangeProfiler_CounterDataImage_Initialize, (void)p)
FAKE_SUCCEEDS(cuptiRangeProfilerGetCounterDataInfo, CUpti_RangeProfiler_GetCounterDataInfo, p->numTotalRanges = 1)
// clang-format on

CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params *p)
{
    p->pRangeProfilerObject = (void *)contexts;
    return fake_has_fault("no-replay") ? CUPTI_ERROR_HARDWARE_BUSY : CUPTI_SUCCESS;
}

CUresult cuEventQuery(CUevent event)
{
    return event->done_ns > kw_get_time_ns() ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    return CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size)
{
    *size = sizeof(uint64_t);
    return index ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}
