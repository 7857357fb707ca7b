/* Checks that CUPTI permits the tracing of launches. The tracer performs it. */
#pragma once

#include "profiler/nvidia/device.h"

/* `status` describes the result for `doctor`, on failure too. */
bool kw_try_tracing(const kw_gpu *gpu, kw_error *status);
