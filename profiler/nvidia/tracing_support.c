#include "profiler/nvidia/tracing_support.h"

#include "profiler/nvidia/libraries.h"

bool kw_check_tracing_support(int ordinal, kw_error *err)
{
    int major = 0, minor = 0;
    if (kw_get_cupti_version() < 13000 ||
        kw_cuda.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                                     ordinal) != CUDA_SUCCESS ||
        kw_cuda.cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                                     ordinal) != CUDA_SUCCESS)
        return true;
    return 10 * major + minor >= 75 || kw_fail(err,
                                               "CUPTI 13 traces no GPU before Turing, and CUDA "
                                               "device %d has compute capability %d.%d; "
                                               "make CUPTI 12 the only one that kernwatt finds",
                                               ordinal, major, minor);
}
