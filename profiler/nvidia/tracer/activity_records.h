/* Enables the CUPTI activity kinds that the tracer needs, and decodes launch records. */
#pragma once

#include "profiler/logging/shape_log.h"
#include "profiler/nvidia/cupti_clock.h"
#include "profiler/nvidia/libraries.h"

bool kw_trace_launches(kw_error *err);

/* Enables API call records. NVTX ranges need them, since a kernel record has no call time. */
void kw_trace_calls(void);

void kw_stop_tracing(bool includes_calls);

/* Returns false if `activity` is neither a kernel nor a copy. */
bool kw_read_activity(const CUpti_Activity *activity, const kw_cupti_clock *clock,
                      kw_registered_shape *key, kw_rec_launch *launch, uint32_t *correlation);
