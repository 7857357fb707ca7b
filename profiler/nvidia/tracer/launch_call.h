/* Reads the arguments of the driver's calls that launch one kernel. */
#pragma once

#include "profiler/logging/shape_log.h"
#include "profiler/nvidia/libraries.h"

typedef struct {
    kw_registered_shape key; /* `ordinal` and `id` are not set */
    CUfunction function;
    CUstream stream;
    void **arguments, **extra_options; /* the driver's kernelParams and extra */
} kw_launch_call;

/* Returns false unless `id` is a driver call that launches one kernel. */
bool kw_read_launch_call(CUpti_CallbackId id, const CUpti_CallbackData *data, kw_launch_call *call);

/* Whether an argument points to host memory, through which a kernel can wait for the host or for
 * another process. */
bool kw_has_host_pointer_argument(const kw_launch_call *call);
