/* The fake's CUPTI activity records, which the tracer reads. */
#include "common/base.h"
#include "profiler/nvidia/libraries.h"
#include "tests/fakes/fake_gpu.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef union {
    CUpti_ActivityKernel9 kernel;
    CUpti_ActivityMemcpy5 copy;
    CUpti_ActivityAPI call;
} record;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static _Atomic bool is_enabled, traces_calls;
static uint32_t correlation;
static uint8_t *buffer;
static size_t capacity, used;

/* CUPTI reads the realtime clock, but on WSL2 CLOCK_MONOTONIC_RAW (cupti_activity.h), which has
 * another origin and is not slewed. Here it is 3% slower. A time of 0 means unknown. */
uint64_t fake_convert_to_cupti_time(int64_t t_ns)
{
    constexpr int64_t BOOT_NS = 1'700'000'000 * KW_S;
    if (!t_ns)
        return 0;
    if (fake_has_fault("wsl"))
        return (uint64_t)(t_ns - BOOT_NS - (t_ns - BOOT_NS) / 32);
    if (!getenv("CLOCK_STEP")) /* faults.c steps the clock by whole seconds */
        return (uint64_t)t_ns;
    const int64_t step_ns = -kw_measure_clock_offset(kw_read_realtime_ns).offset_ns;
    return (uint64_t)(t_ns + (step_ns + (step_ns < 0 ? -KW_S : KW_S) / 2) / KW_S * KW_S);
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
    *timestamp = fake_has_fault("wsl") ? fake_convert_to_cupti_time(kw_get_time_ns())
                                       : (uint64_t)kw_read_realtime_ns();
    return CUPTI_SUCCESS;
}

static void deliver_buffer(void)
{
    if (buffer)
        complete(nullptr, 0, buffer, capacity, used);
    buffer = nullptr;
    used = 0;
}

static record *allocate_record(void)
{
    if (used + sizeof(record) > capacity)
        deliver_buffer();
    if (!buffer)
        request(&buffer, &capacity, &(size_t){});
    static record dropped;
    if (!buffer)
        return &dropped;
    used += sizeof(record);
    return (record *)(void *)(buffer + used) - 1;
}

/* CUPTI 13 does not support Volta. */
static bool emits_records(void)
{
    uint32_t version = 0;
    cuptiGetVersion(&version);
    return !fake_has_fault("no-records") && !(fake_has_fault("volta") && version >= 130000);
}

bool fake_is_tracing(void)
{
    return is_enabled;
}

uint32_t fake_get_next_correlation(void)
{
    return correlation + 1;
}

void fake_trace_launch(int ordinal, const char *name, fake_work work)
{
    pthread_mutex_lock(&lock);
    correlation++;
    if (traces_calls)
        allocate_record()->call =
            (CUpti_ActivityAPI){.kind = CUPTI_ACTIVITY_KIND_DRIVER,
                                .cbid = CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
                                .start = fake_convert_to_cupti_time(kw_get_time_ns()),
                                .end = fake_convert_to_cupti_time(kw_get_time_ns()),
                                .correlationId = correlation};
    if (is_enabled && emits_records()) {
        /* The variants of an autotuned kernel differ in their work and their resources. */
        const bool is_tuned = name && strcmp(name, "tuned") == 0;
        record *next = allocate_record();
#define COMMON                                                                                     \
    .start = fake_convert_to_cupti_time(work.start_ns),                                            \
    .end = fake_convert_to_cupti_time(work.end_ns), .deviceId = (uint32_t)ordinal,                 \
    .streamId = (uint32_t)work.stream, .correlationId = correlation
        if (name)
            next->kernel = (CUpti_ActivityKernel9){
                .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                COMMON,
                .name = name,
                .gridX = 4,
                .gridY = 1,
                .gridZ = 1,
                .blockX = 256,
                .blockY = 1,
                .blockZ = 1,
                .staticSharedMemory = 1024,
                .dynamicSharedMemory = is_tuned && work.bytes > 0 ? 48 * 1024 : 0,
                .registersPerThread = is_tuned && work.instructions > 4e9 ? 128 : 32};
        else
            next->copy = (CUpti_ActivityMemcpy5){.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                                                 .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
                                                 COMMON};
    }
    pthread_mutex_unlock(&lock);
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc on_request,
                                           CUpti_BuffersCallbackCompleteFunc on_complete)
{
    request = on_request;
    complete = on_complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    if (kind == CUPTI_ACTIVITY_KIND_DRIVER && fake_has_fault("calls-cost-too-much"))
        abort();
    if (fake_has_fault("jetson")) /* as a user other than root */
        return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
    traces_calls |= kind == CUPTI_ACTIVITY_KIND_DRIVER && !fake_has_fault("no-calls");
    is_enabled = !fake_has_fault("no-tracing");
    return is_enabled ? CUPTI_SUCCESS : CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    is_enabled = false;
    traces_calls &= kind != CUPTI_ACTIVITY_KIND_DRIVER;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId id, uint8_t enable)
{
    traces_calls &= enable || id != CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t enable)
{
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
    pthread_mutex_lock(&lock);
    deliver_buffer();
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *records, size_t valid_bytes,
                                       CUpti_Activity **activity)
{
    uint8_t *next = *activity ? (uint8_t *)*activity + sizeof(record) : records;
    *activity = (CUpti_Activity *)(void *)next;
    return next < records + valid_bytes ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *dropped)
{
    *dropped = 0;
    return CUPTI_SUCCESS;
}
