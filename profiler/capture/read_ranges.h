/* Handlers for the records of a tracer's stream that describe NVTX ranges and API calls. */
#pragma once

#include "profiler/capture/reader_state.h"

kw_record_handler kw_on_range_name, kw_on_ranges, kw_on_calls, kw_on_correlations;

/* Records that the program requested `launch` at `call_ns`. launch.shape is the stream's id. */
void kw_add_launch_request(kw_capture_reader *reader, kw_rec_launch launch, int64_t call_ns);

/* Resolves the current stream's correlation ids to API call times. */
void kw_finalize_ranges(kw_capture_reader *reader);
