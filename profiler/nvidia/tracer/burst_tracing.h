/* Switches this process's tracing on and off, as the sampler's burst schedule requests. Tracing
 * stays on between bursts while its cost fits the budget, and always if there is no schedule. */
#pragma once

#include "profiler/capture/writer.h"

/* Call it with tracing on. Returns true if the run is in bursts; kw_poll_burst_tracing must then be
 * called repeatedly. register_callbacks gives CUPTI the tracer's buffer callbacks. */
bool kw_start_burst_tracing(const char *directory, kw_stream *stream,
                            bool (*register_callbacks)(kw_error *err));

/* Returns the delay before the next call. */
int64_t kw_poll_burst_tracing(void);

/* Stops switching, and leaves the activity kinds as they are. It may be called more than once. */
void kw_stop_burst_tracing(void);

/* Enables API call records whenever launches are traced. */
void kw_request_call_tracing(void);

/* Call it for each logged launch, on one thread at a time. `name` is CUPTI's pointer. */
void kw_account_launch(const char *name, kw_rec_launch launch);

/* Call it for each buffer that CUPTI requests. Returns true if a schedule is attached. */
bool kw_account_buffer_request(void);
