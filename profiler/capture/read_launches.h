/* Handlers for the records of a tracer's stream that describe launches. */
#pragma once

#include "profiler/capture/reader_state.h"

kw_record_handler kw_on_shape, kw_on_launches, kw_on_totals, kw_on_replay;

/* Assigns the pending launches to their GPUs, and resets the per-stream state. */
void kw_finalize_stream(kw_capture_reader *reader);
