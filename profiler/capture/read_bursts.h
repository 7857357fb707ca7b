/* Reads the records of a recording in bursts: switches, untraced intervals and signals. */
#pragma once

#include "profiler/capture/reader_state.h"

kw_record_handler kw_on_switch, kw_on_untraced, kw_on_signal_names, kw_on_signal;

/* Converts the current stream's untraced intervals to each GPU's time, and marks its NVTX
 * instances. Call it after the stream's launches are assigned, and before kw_finalize_ranges. */
void kw_finalize_untraced_spans(kw_capture_reader *reader);

/* Call it once all streams are read. */
void kw_finalize_bursts(kw_capture_gpu *gpu);
