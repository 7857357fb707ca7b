#include "import/recording.h"

#include "import/capture/store_capture.h"
#include "import/power_logs/attach_label.h"
#include "import/power_logs/readings.h"
#include "import/power_logs/run_timing.h"
#include "profiler/meters/meters.h"
#include "profiler/meters/readings.h"

#include <math.h>

typedef struct {
    kw_db *db;
    const char *path;
    kw_run_timing timing;
    kw_span span;
    kw_meter_logs logs;
    GPtrArray *intervals; /* an array of kw_interval for each meter, relative to the run's start */
    double *energies_j;
} store_context;

/* Converts the records that overlap the run, and the nearest one on each side. */
static GArray *select_run_readings(const store_context *context, const GArray *records)
{
    GArray *readings = g_array_new(FALSE, FALSE, sizeof(kw_reading));
    const kw_rec_reading *data = (const kw_rec_reading *)(void *)records->data;
    for (guint i = 0; i < records->len; i++) {
        if ((i + 1 < records->len && data[i + 1].start_ns <= context->span.start_ns) ||
            (i && data[i - 1].end_ns >= context->span.end_ns))
            continue;
        const double time_s = kw_ns_to_s(data[i].end_ns - data[i].start_ns);
        const kw_reading reading = {.t_s = kw_ns_to_s(data[i].start_ns - context->span.start_ns) +
                                           time_s / 2,
                                    .time_s = time_s > 0 ? time_s : NAN,
                                    .power_w = data[i].power_w};
        g_array_append_val(readings, reading);
    }
    return readings;
}

static void store_source(const store_context *context, guint index)
{
    const kw_meter *meter = context->logs.meters->pdata[index];
    const bool is_chosen = kw_meter_is_selected(context->logs.meters, meter);
    const int64_t id = kw_db_execute(context->db,
                                     "INSERT INTO log_source (run, name, scope, is_chosen, "
                                     "counters_on) VALUES (?, ?, ?, ?, ?)",
                                     KW_VALUES(KW_INT(context->timing.run), KW_TEXT(meter->name),
                                               KW_TEXT(meter->scope), KW_INT(is_chosen),
                                               KW_INT(context->timing.counters_on)));
    g_autoptr(GArray) readings = select_run_readings(context, context->logs.readings->pdata[index]);
    kw_store_readings(context->db, id, readings, (kw_time_range){NAN, NAN});
    g_ptr_array_add(context->intervals, kw_read_power_intervals(context->db, id));
    const int64_t time_ns = context->span.end_ns - context->span.start_ns;
    const double energy_j =
        kw_integrate_energy_j(context->intervals->pdata[index], (kw_span){0, time_ns});
    /* 0 J is stored as unknown: an absent sensor reads 0, as does a rail that is switched off. */
    context->energies_j[index] =
        energy_j > 0 && kw_ns_to_s(time_ns) >= meter->period_s ? energy_j : NAN;
    kw_db_execute(context->db, "UPDATE log_source SET energy_j = ? WHERE id = ?",
                  KW_VALUES(KW_REAL(context->energies_j[index]), KW_INT(id)));
    if (is_chosen && !context->timing.counters_on && isnan(context->energies_j[index]))
        kw_add_note(context->db, context->timing.run,
                    "there is no %s energy: the meter %s has no readings for part of the run, or "
                    "the run was shorter than two sampling periods",
                    meter->scope, meter->name);
}

static bool store_labels(const store_context *context, const kw_attachment *attachment,
                         kw_error *err)
{
    g_autoptr(kw_capture) capture = kw_capture_read(context->path, err);
    if (!capture)
        return false;
    const char *reason = "the run is not one time interval";
    if (capture->windows->len) {
        reason = kw_store_window_labels(context->db, attachment, capture);
    } else if (context->timing.is_contiguous) {
        g_autoptr(GArray) busy_spans = kw_read_busy_spans(context->db, &context->timing);
        reason = kw_store_label(context->db, attachment, busy_spans,
                                (kw_label_group){.group = capture->group});
    }
    if (reason)
        kw_add_note(context->db, context->timing.run, "the %s meter gives no training label: %s",
                    attachment->scope, reason);
    return true;
}

/* The `runs` view shows the latest attachment, so call this in increasing order of `weight`. */
static bool store_attachment(const store_context *context, const char *scope,
                             kw_meter_priority weight, kw_error *err)
{
    g_autoptr(GPtrArray) sources = g_ptr_array_new();
    double energy_j = context->timing.counters_on ? NAN : 0;
    for (guint i = 0; i < context->logs.meters->len; i++) {
        const kw_meter *meter = context->logs.meters->pdata[i];
        if (meter->priority == weight && strcmp(meter->scope, scope) == 0 &&
            kw_meter_is_selected(context->logs.meters, meter)) {
            g_ptr_array_add(sources, context->intervals->pdata[i]);
            energy_j += context->energies_j[i];
        }
    }
    if (!sources->len)
        return true;
    const int64_t id =
        kw_db_execute(context->db, "INSERT INTO attachment (run, scope, energy_j) VALUES (?, ?, ?)",
                      KW_VALUES(KW_INT(context->timing.run), KW_TEXT(scope), KW_REAL(energy_j)));
    return weight != KW_PRIORITY_REQUESTED || context->timing.counters_on ||
           store_labels(
               context,
               &(kw_attachment){
                   .id = id, .run = context->timing.run, .scope = scope, .sources = sources},
               err);
}

static bool store_meters(const store_context *context, kw_error *err)
{
    for (guint i = 0; i < context->logs.meters->len; i++)
        store_source(context, i);
    for (kw_meter_priority weight = KW_PRIORITY_RAIL; weight <= KW_PRIORITY_REQUESTED; weight++)
        for (const char *const *scope = kw_scopes; *scope; scope++)
            if (!store_attachment(context, *scope, weight, err))
                return false;
    return kw_db_check(context->db, err);
}

bool kw_store_recording(kw_db *db, const char *path, kw_stored_run *stored, kw_error *err)
{
    if (!kw_store_capture(db, path, stored, err))
        return false;
    if (!stored->is_new)
        return true;
    g_auto(kw_meter_logs) logs = {};
    if (!kw_meter_logs_load(&logs, path, err))
        return false;
    const kw_run_timing timing = kw_read_run_timing(db, stored->run);
    g_autoptr(GPtrArray) intervals = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autofree double *energies_j = g_new(double, logs.meters->len);
    const store_context context = {
        .db = db,
        .path = path,
        .timing = timing,
        .span = {timing.start_ns, timing.start_ns + kw_s_to_ns(timing.time_s)},
        .logs = logs,
        .intervals = intervals,
        .energies_j = energies_j};
    return store_meters(&context, err);
}
