#include "profiler/nvidia/tracer/activity_records.h"

#include "common/base.h"

/* Memsets are not traced. Libraries issue small ones between kernels, and timing each costs the GPU
 * over 3 us: tracing them raised ResNet-50's slowdown from 1.6% to 2.5%. */
static const CUpti_ActivityKind traced_kinds[] = {
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2};

static const CUpti_ActivityKind call_kinds[] = {CUPTI_ACTIVITY_KIND_DRIVER,
                                                CUPTI_ACTIVITY_KIND_RUNTIME};

static const char *get_copy_name(uint8_t kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        return "copy host to device";
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        return "copy device to host";
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
        return "copy host to host";
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
        return "copy between GPUs";
    default:
        return "copy on device";
    }
}

/* Rounds `bytes` to within 3%, so that a program with many copy sizes has few shapes. */
static void set_copy_size(kw_rec_shape *shape, uint64_t bytes)
{
    while (bytes >> shape->grid[1] >= 32)
        shape->grid[1]++;
    shape->grid[0] = (uint32_t)((bytes + ((uint64_t)1 << shape->grid[1] >> 1)) >> shape->grid[1]);
}

/* Every traced record type has these fields, at different offsets. */
#define COPY_COMMON_FIELDS(record)                                                                 \
    (key->shape.ordinal = (record)->deviceId, launch->stream = (record)->streamId,                 \
     launch->start_ns = kw_convert_cupti_time(clock, (record)->start),                             \
     *correlation = (record)->correlationId,                                                       \
     launch->time_ns = (int64_t)((uint64_t)kw_convert_cupti_time(clock, (record)->end) -           \
                                 (uint64_t)launch->start_ns))

/* Later record versions only add fields at the end. */
bool kw_read_activity(const CUpti_Activity *activity, const kw_cupti_clock *clock,
                      kw_registered_shape *key, kw_rec_launch *launch, uint32_t *correlation)
{
    *key = (kw_registered_shape){.shape.is_copy = 1};
    switch (activity->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
        const CUpti_ActivityKernel9 *kernel = (const void *)activity;
        key->shape = (kw_rec_shape){
            .grid = {(uint32_t)kernel->gridX, (uint32_t)kernel->gridY, (uint32_t)kernel->gridZ},
            .block = {(uint32_t)kernel->blockX, (uint32_t)kernel->blockY,
                      (uint32_t)kernel->blockZ}};
        key->shared_bytes =
            (uint32_t)kernel->staticSharedMemory + (uint32_t)kernel->dynamicSharedMemory;
        key->register_count = kernel->registersPerThread;
        key->name = kernel->name ? kernel->name : "unnamed kernel";
        COPY_COMMON_FIELDS(kernel);
        return true;
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY: {
        const CUpti_ActivityMemcpy5 *copy = (const void *)activity;
        key->name = get_copy_name(copy->copyKind);
        set_copy_size(&key->shape, copy->bytes);
        COPY_COMMON_FIELDS(copy);
        return true;
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        key->name = get_copy_name(CUPTI_ACTIVITY_MEMCPY_KIND_PTOP);
        COPY_COMMON_FIELDS((const CUpti_ActivityMemcpyPtoP4 *)(const void *)activity);
        return true;
    default:
        return false;
    }
}

bool kw_trace_launches(kw_error *err)
{
    for (size_t i = 0; i < KW_COUNT(traced_kinds); i++)
        if (!KW_CUPTI(cuptiActivityEnable, traced_kinds[i], err))
            return false;
    return true;
}

/* CUPTI 13.0 emits call records only if the whole activity kind is enabled, so this enables the
 * kind and then disables the frequent calls that launch nothing. */
void kw_trace_calls(void)
{
    static const char *const non_launch_patterns[] = {"Get",         "Query",     "Peek",
                                                      "IsCapturing", "SetDevice", "SetCurrent"};
    const struct {
        CUpti_CallbackDomain domain;
        CUpti_CallbackId count;
        CUptiResult (*enable)(CUpti_CallbackId, uint8_t);
    } apis[KW_COUNT(call_kinds)] = {{CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_SIZE,
                                     kw_cupti.cuptiActivityEnableDriverApi},
                                    {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_SIZE,
                                     kw_cupti.cuptiActivityEnableRuntimeApi}};
    for (size_t a = 0; a < KW_COUNT(apis); a++) {
        kw_cupti.cuptiActivityEnable(call_kinds[a]); /* the capture reader detects a failure */
        for (CUpti_CallbackId id = 1; id < apis[a].count; id++) {
            const char *name = nullptr;
            kw_cupti.cuptiGetCallbackName(apis[a].domain, id, &name);
            for (size_t w = 0; name && w < KW_COUNT(non_launch_patterns); w++)
                if (strstr(name, non_launch_patterns[w]))
                    apis[a].enable(id, false);
        }
    }
}

void kw_stop_tracing(bool includes_calls)
{
    for (size_t i = 0; i < KW_COUNT(traced_kinds); i++)
        kw_cupti.cuptiActivityDisable(traced_kinds[i]);
    for (size_t i = 0; includes_calls && i < KW_COUNT(call_kinds); i++)
        kw_cupti.cuptiActivityDisable(call_kinds[i]);
}
