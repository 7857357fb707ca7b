#include "profiler/meters/readings.h"

#include "profiler/capture/file.h"

#include <math.h>

constexpr int MAX_METERS = 1024;

typedef struct {
    double period_s;
    uint32_t priority;
    char scope[20], name[160];
} meter_record;

void kw_write_meter_record(kw_stream *stream, const kw_meter *meter)
{
    meter_record entry = {.period_s = meter->period_s, .priority = meter->priority};
    g_strlcpy(entry.scope, meter->scope, sizeof entry.scope);
    g_strlcpy(entry.name, meter->name, sizeof entry.name);
    kw_stream_write_record(stream, KW_REC_METER, &entry, sizeof entry, nullptr, 0);
}

void kw_write_reading_record(kw_stream *stream, kw_rec_reading reading)
{
    kw_stream_write_record(stream, KW_REC_READING, &reading, sizeof reading, nullptr, 0);
}

static bool add_meter(kw_meter_logs *logs, meter_record entry)
{
    entry.scope[sizeof entry.scope - 1] = '\0';
    entry.name[sizeof entry.name - 1] = '\0';
    if (!g_strv_contains(kw_scopes, entry.scope) || entry.priority > KW_PRIORITY_REQUESTED ||
        logs->meters->len == MAX_METERS)
        return false;
    kw_meter_add(logs->meters, (kw_meter){.name = entry.name,
                                          .scope = entry.scope,
                                          .priority = (kw_meter_priority)entry.priority,
                                          .period_s = entry.period_s});
    g_ptr_array_add(logs->readings, g_array_new(FALSE, FALSE, sizeof(kw_rec_reading)));
    return true;
}

/* Drops a reading that starts before the previous one ends, as after a backward clock step. */
static bool add_reading(kw_meter_logs *logs, const kw_rec_reading *reading)
{
    if (!logs->readings->len || !kw_is_valid_time(reading->start_ns) ||
        !kw_is_valid_time(reading->end_ns) || !isfinite(reading->power_w))
        return false;
    GArray *readings = logs->readings->pdata[logs->readings->len - 1];
    if (reading->end_ns >= reading->start_ns &&
        (!readings->len ||
         reading->start_ns >= g_array_index(readings, kw_rec_reading, readings->len - 1).end_ns))
        g_array_append_vals(readings, reading, 1);
    return true;
}

typedef struct {
    kw_meter_logs *logs;
    bool is_finished; /* set at the RUN record: all meter streams precede it, so the walk stops */
} load_context;

static bool on_record(void *context, kw_record_header header, const void *payload, kw_error *err)
{
    load_context *state = context;
    kw_meter_logs *logs = state->logs;
    state->is_finished = header.type == KW_REC_RUN;
    if (state->is_finished)
        return false;
    if (header.type != KW_REC_METER && header.type != KW_REC_READING)
        return true;
    return (header.type == KW_REC_METER
                ? header.bytes == sizeof(meter_record) &&
                      add_meter(logs, *(const meter_record *)payload)
                : header.bytes == sizeof(kw_rec_reading) && add_reading(logs, payload)) ||
           kw_fail(err, "the capture is damaged (a meter's record is invalid); record it again");
}

bool kw_meter_logs_load(kw_meter_logs *logs, const char *capture, kw_error *err)
{
    *logs = (kw_meter_logs){g_ptr_array_new_with_free_func(g_free),
                            g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
    load_context state = {logs, false};
    return kw_capture_walk(capture, on_record, &state, err) || state.is_finished;
}

void kw_meter_logs_clear(kw_meter_logs *logs)
{
    g_clear_pointer(&logs->meters, g_ptr_array_unref);
    g_clear_pointer(&logs->readings, g_ptr_array_unref);
}
