/* Writes the records that describe a run. */
#pragma once

#include "profiler/capture/writer.h"
#include "profiler/recorder/sampler_process.h"

void kw_write_processor_record(kw_stream *stream);

/* Writes the RUN and JOB records. Credentials in the name and the command are redacted. */
void kw_write_run_records(kw_stream *stream, const kw_recording *options, int64_t start_ns);

/* Writes the calibration of each sampled GPU that has one. */
void kw_write_calibration_records(kw_stream *stream, const kw_sampler *sampler);

/* Writes a WINDOW record for each valid line of the windows file at `path`. */
void kw_write_window_records(kw_stream *stream, const char *path);
