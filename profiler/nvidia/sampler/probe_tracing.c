#include "profiler/nvidia/sampler/probe_tracing.h"

#include "profiler/nvidia/tracing_support.h"

/* The sampler launches nothing, so it declines every buffer. */
static void CUPTIAPI on_buffer_requested(uint8_t **buffer, size_t *bytes, size_t *max_records)
{
    *buffer = nullptr;
    *bytes = *max_records = 0;
}

static void CUPTIAPI on_buffer_completed(CUcontext, uint32_t, uint8_t *, size_t, size_t)
{
}

bool kw_try_tracing(const kw_gpu *gpu, kw_error *status)
{
    if (!kw_cupti_open_tracing(status) ||
        !kw_check_tracing_support((int)gpu->attributes.gpu, status))
        return false;
    CUptiResult result =
        kw_cupti.cuptiActivityRegisterCallbacks(on_buffer_requested, on_buffer_completed);
    if (result == CUPTI_SUCCESS)
        result = kw_cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    int is_integrated = 0;
    kw_cuda.cuDeviceGetAttribute(&is_integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED,
                                 (int)gpu->attributes.gpu);
    if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES && is_integrated)
        return kw_fail(status, "a Jetson permits tracing only to root; run kernwatt with sudo");
    if (!kw_cupti_check(result, "enabling activity records", status))
        return false;
    kw_cupti.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    kw_error_set(status, "CUPTI enables kernel records");
    return true;
}
