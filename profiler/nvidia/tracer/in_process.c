/* The functions that the Python package calls, after it has loaded the tracer into a process that
 * is already running. */
#include "common/base.h"
#include "profiler/capture/format.h"
#include "profiler/logging/burst_control.h"
#include "profiler/nvidia/libraries.h"
#include "profiler/nvidia/pytorch/labeller.h"
#include "profiler/nvidia/tracer/tracer.h"

#include <nvtx3/nvToolsExt.h>

#pragma GCC visibility push(default)

/* Returns NULL, or an error message that is valid until the next call. Call kernwatt_stop_tracing
 * only after a success. The caller of either must not hold the GIL. */
const char *kernwatt_start_tracing(void);
void kernwatt_stop_tracing(void);

/* These switch the counters of the recording in `directory`. kernwatt_suspend_counters returns
 * false if they cannot be switched. kernwatt_resume_counters starts a first burst, and returns
 * false if the counters are not on within a timeout. */
bool kernwatt_suspend_counters(const char *directory);
bool kernwatt_resume_counters(const char *directory);

/* Reads the clock of the latest recording. */
int64_t kernwatt_get_time_ns(void);

/* Returns the bit mask of the ordinals whose primary context is active. It does not initialise
 * CUDA. */
uint64_t kernwatt_get_active_gpus(void);

/* Waits for all work of the current context and of the primary contexts. */
void kernwatt_synchronize_gpus(void);

/* These call NVTX, so that another tool gets the ranges if it is injected. A `work` of NAN gives no
 * payload. */
void kernwatt_push_range(const char *name, double work);
void kernwatt_pop_range(void);

#pragma GCC visibility pop

constexpr int64_t RESUME_TIMEOUT_NS = 10 * KW_S;

static uint64_t CUPTIAPI read_cupti_timestamp(void)
{
    return (uint64_t)kw_read_realtime_ns();
}

const char *kernwatt_start_tracing(void)
{
    static kw_error error;
    if (!kw_cuda_open(&error) || !kw_cupti_open_tracing(&error))
        return error.message;
    /* If PyTorch's profiler has run in this process, CUPTI still counts in processor cycles. */
    if (kw_cupti.cuptiActivityRegisterTimestampCallback)
        kw_cupti.cuptiActivityRegisterTimestampCallback(read_cupti_timestamp);
    kw_clock_inherit();
    if (!kw_tracer_start(&error)) {
        kw_tracer_stop();
        return error.message;
    }
    kernwatt_wait_for_labels();
    return nullptr;
}

void kernwatt_stop_tracing(void)
{
    kw_tracer_stop();
}

bool kernwatt_suspend_counters(const char *directory)
{
    kw_burst_control *control = kw_burst_control_open(directory);
    if (!control)
        return false;
    control->is_suspended = true;
    kw_burst_control_close(control);
    return true;
}

bool kernwatt_resume_counters(const char *directory)
{
    kw_burst_control *control = kw_burst_control_open(directory);
    if (!control)
        return true; /* they were never off */
    control->is_suspended = false;
    control->restart_count++;
    /* A heartbeat after request_ns shows that the sampler has read the request. */
    const int64_t request_ns = kw_get_time_ns();
    bool is_counting = false;
    while (!is_counting && kw_get_time_ns() < request_ns + RESUME_TIMEOUT_NS) {
        kw_sleep_ns(KW_MS);
        is_counting = control->heartbeat_ns > request_ns && control->counting_end_ns == INT64_MAX;
    }
    kw_burst_control_close(control);
    return is_counting;
}

int64_t kernwatt_get_time_ns(void)
{
    return kw_get_time_ns();
}

uint64_t kernwatt_get_active_gpus(void)
{
    static _Atomic bool is_open;
    int gpu_count = 0;
    is_open = is_open || kw_cuda_open(&(kw_error){});
    if (!is_open || kw_cuda.cuDeviceGetCount(&gpu_count) != CUDA_SUCCESS)
        return 0;
    uint64_t ordinals = 0;
    for (int ordinal = 0; ordinal < gpu_count && ordinal < KW_MAX_GPUS; ordinal++) {
        int is_active = 0;
        kw_cuda.cuDevicePrimaryCtxGetState(ordinal, &(unsigned){}, &is_active);
        ordinals |= (uint64_t)(is_active != 0) << ordinal;
    }
    return ordinals;
}

void kernwatt_synchronize_gpus(void)
{
    const uint64_t ordinals = kernwatt_get_active_gpus();
    if (kw_cuda.cuCtxSynchronize)
        kw_cuda.cuCtxSynchronize(); /* fails if this thread has no context */
    for (int ordinal = 0; ordinal < KW_MAX_GPUS; ordinal++) {
        CUcontext context;
        if (!(ordinals >> ordinal & 1) ||
            kw_cuda.cuDevicePrimaryCtxRetain(&context, ordinal) != CUDA_SUCCESS)
            continue;
        if (kw_cuda.cuCtxPushCurrent_v2(context) == CUDA_SUCCESS) {
            kw_cuda.cuCtxSynchronize();
            kw_cuda.cuCtxPopCurrent_v2(&context);
        }
        kw_cuda.cuDevicePrimaryCtxRelease_v2(ordinal);
    }
}

void kernwatt_push_range(const char *name, double work)
{
    nvtxRangePushEx(&(nvtxEventAttributes_t){.version = NVTX_VERSION,
                                             .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                             .payloadType = isnan(work) ? NVTX_PAYLOAD_UNKNOWN
                                                                        : NVTX_PAYLOAD_TYPE_DOUBLE,
                                             .payload.dValue = work,
                                             .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                             .message.ascii = name});
}

void kernwatt_pop_range(void)
{
    nvtxRangePop();
}
