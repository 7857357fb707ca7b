/* Writes meter readings to a capture, one stream for each meter, and loads them. */
#pragma once

#include "profiler/capture/writer.h"
#include "profiler/meters/meter.h"

typedef struct {
    int64_t start_ns, end_ns;
    double power_w;
} kw_rec_reading;

/* Writes the METER record, which must precede the meter's readings. */
void kw_write_meter_record(kw_stream *stream, const kw_meter *meter);
void kw_write_reading_record(kw_stream *stream, kw_rec_reading reading);

typedef struct {
    GPtrArray *meters;   /* kw_meter, with only name, scope, priority and period_s set */
    GPtrArray *readings; /* for each meter, an array of kw_rec_reading in time order */
} kw_meter_logs;

bool kw_meter_logs_load(kw_meter_logs *logs, const char *capture, kw_error *err);
void kw_meter_logs_clear(kw_meter_logs *logs);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_meter_logs, kw_meter_logs_clear)
