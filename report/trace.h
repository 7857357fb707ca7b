/* Streams a run in the JSON trace event format, which Perfetto opens. */
#pragma once

#include "prediction/model_resolver.h"

#include <stdio.h>

/* Fails before it writes anything if the run has no timestamped launch or power reading, or if
 * resolver->named cannot predict it. Without a model, it omits predicted power and logs the cause.
 * `range`, unless NULL, narrows the trace to the GPU time of that range's instances. */
bool kw_write_trace(FILE *out, kw_model_resolver *resolver, int64_t run, const char *range,
                    kw_error *err);
