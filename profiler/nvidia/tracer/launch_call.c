#include "profiler/nvidia/tracer/launch_call.h"

#include <cupti.h>
#include <string.h>

/* The parameter structs of these calls have different types but the same field names. */
#define MAKE_CALL(sizes, parameters, extra)                                                        \
    (kw_launch_call)                                                                               \
    {                                                                                              \
        .key.shape = {.grid = {(sizes)->gridDimX, (sizes)->gridDimY, (sizes)->gridDimZ},           \
                      .block = {(sizes)->blockDimX, (sizes)->blockDimY, (sizes)->blockDimZ}},      \
        .function = (parameters)->f, .stream = (sizes)->hStream,                                   \
        .arguments = (parameters)->kernelParams, .extra_options = (extra)                          \
    }

bool kw_read_launch_call(CUpti_CallbackId id, const CUpti_CallbackData *data, kw_launch_call *call)
{
    const cuLaunchKernel_params *plain = data->functionParams;
    const cuLaunchCooperativeKernel_params *cooperative = data->functionParams;
    const cuLaunchKernelEx_params *configured = data->functionParams;
    switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz:
        *call = MAKE_CALL(plain, plain, plain->extra);
        break;
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz:
        *call = MAKE_CALL(cooperative, cooperative, nullptr);
        break;
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz:
        if (!configured->config)
            return false;
        *call = MAKE_CALL(configured->config, configured, configured->extra);
        break;
    default:
        return false;
    }
    if (!call->stream && strstr(data->functionName, "_ptsz"))
        call->stream = CU_STREAM_PER_THREAD;
    call->key.name = data->symbolName;
    return call->key.name != nullptr;
}

static bool contains_host_pointer(const void *bytes, size_t size)
{
    CUdeviceptr word;
    for (size_t offset = 0; bytes && offset + sizeof word <= size; offset += sizeof word) {
        memcpy(&word, (const char *)bytes + offset, sizeof word);
        unsigned type = 0;
        if (word >> 32 &&
            kw_cuda.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, word) ==
                CUDA_SUCCESS &&
            type == CU_MEMORYTYPE_HOST)
            return true;
    }
    return false;
}

/* A launch accepts either a CUfunction or a CUkernel as `function`. */
static bool get_argument_size(CUfunction function, size_t index, size_t *size)
{
    size_t offset;
    return kw_cuda.cuFuncGetParamInfo(function, index, &offset, size) == CUDA_SUCCESS ||
           kw_cuda.cuKernelGetParamInfo((CUkernel)function, index, &offset, size) == CUDA_SUCCESS;
}

bool kw_has_host_pointer_argument(const kw_launch_call *call)
{
    size_t size = 0;
    for (size_t i = 0; call->arguments && get_argument_size(call->function, i, &size); i++)
        if (contains_host_pointer(call->arguments[i], size))
            return true;
    const void *buffer = nullptr;
    size = 0;
    for (void **option = call->extra_options; option && *option != CU_LAUNCH_PARAM_END;
         option += 2) {
        if ((uintptr_t)*option == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT)
            buffer = option[1];
        if ((uintptr_t)*option == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT)
            size = *(const size_t *)option[1];
    }
    return contains_host_pointer(buffer, size);
}
