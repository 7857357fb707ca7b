/* Starts and stops the tracer of this process. It can be restarted, with a new stream each time. */
#pragma once

#include "common/error.h"

/* Traces into the recording that the environment describes. Call kw_tracer_stop afterwards, even on
 * failure. */
bool kw_tracer_start(kw_error *err);

/* Launches that have not finished are lost. Call it once for each kw_tracer_start. */
void kw_tracer_stop(void);
