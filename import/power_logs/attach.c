#include "import/power_logs/attach.h"

#include "import/power_logs/align.h"
#include "import/power_logs/attach_label.h"
#include "import/power_logs/readings.h"
#include "import/power_logs/run_timing.h"
#include "profiler/meters/meter.h"

#include <math.h>

typedef struct {
    kw_db *db;
    const kw_attach_options *options;
    GString *report;
    kw_run_timing timing;
    const GArray *busy_spans; /* kw_span */
} attach_context;

static double get_mean_power_w(const GArray *power)
{
    double energy_j = 0;
    for (guint i = 0; i < power->len; i++)
        energy_j += g_array_index(power, kw_interval, i).energy_j;
    return energy_j / power->len / kw_get_mean_period_s(power);
}

/* The sources of a log share its clock, so only the one with the highest mean power is aligned. */
static bool find_alignment(const attach_context *context, const GPtrArray *sources,
                           double clock_shift_s, kw_alignment_result *alignment, kw_error *err)
{
    const GArray *strongest_source = nullptr;
    for (guint i = 0; i < sources->len; i++) {
        const GArray *power = sources->pdata[i];
        if (!power->len)
            return kw_fail(err, "it has no timestamps, or under two valid readings; if it has no "
                                "timestamps, pass --period SECONDS");
        strongest_source =
            !strongest_source || get_mean_power_w(power) > get_mean_power_w(strongest_source)
                ? power
                : strongest_source;
    }
    *alignment = (kw_alignment_result){
        (isnan(clock_shift_s) ? 0 : clock_shift_s) + context->options->offset_s, NAN};
    const kw_alignment_input input = {.power = strongest_source,
                                      .busy_spans = context->busy_spans,
                                      .time_s = context->timing.time_s,
                                      .clock_shift_s = clock_shift_s,
                                      .is_near_clock = context->options->is_near_clock};
    return !isnan(context->options->offset_s) || kw_align_log(&input, alignment, err);
}

/* The time within the run that lies in an interpolated stall of the log. */
static double compute_stalled_s(const attach_context *context, const GArray *power)
{
    const double period_s = kw_get_mean_period_s(power);
    /* A reading next to a stall spans half of the stall, and half a period on its other side. */
    const double max_span_s = (fmax(KW_MAX_STEP_PERIODS * period_s, KW_MAX_STEP_S) + period_s) / 2;
    double stalled_s = 0;
    for (guint i = 0; i < power->len; i++) {
        const kw_interval *interval = &g_array_index(power, kw_interval, i);
        if (interval->time_s > max_span_s)
            stalled_s += fmax(0, fmin(kw_ns_to_s(interval->span.end_ns), context->timing.time_s) -
                                     fmax(kw_ns_to_s(interval->span.start_ns), 0));
    }
    return stalled_s;
}

static bool shift_intervals(const attach_context *context, GArray *power, double shift_s,
                            kw_error *err)
{
    kw_interval *intervals = (kw_interval *)(void *)power->data;
    const double start_s = kw_ns_to_s(intervals->span.start_ns) + shift_s,
                 end_s = kw_ns_to_s(intervals[power->len - 1].span.end_ns) + shift_s;
    if (start_s > 0 || end_s < context->timing.time_s)
        return kw_fail(err,
                       "it covers %.1f to %.1f s after the start of the run, which lasts %.1f s; "
                       "check that it is the right log, or pass --time-zone or --offset",
                       start_s, end_s, context->timing.time_s);
    const int64_t shift_ns = kw_s_to_ns(shift_s);
    for (guint i = 0; i < power->len; i++)
        intervals[i].span =
            (kw_span){intervals[i].span.start_ns + shift_ns, intervals[i].span.end_ns + shift_ns};
    const double time_s = context->timing.time_s;
    return (!isnan(kw_integrate_energy_j(power, (kw_span){0, kw_s_to_ns(time_s)})) &&
            compute_stalled_s(context, power) <= KW_MAX_STALL_FRACTION * time_s) ||
           kw_fail(err, "it has no readings during part of the run, or the run is shorter than the "
                        "sampling period; sample more often, or run for longer");
}

static void free_array(void *array)
{
    g_array_unref(array);
}

/* Appends the intervals of each chosen source of `log` to `attached`, relative to the run's start.
 */
static bool attach_log(const attach_context *context, int64_t attachment, int64_t log,
                       GPtrArray *attached, kw_error *err)
{
    g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func(free_array);
    enum { SOURCE_ID, STARTED_S };
    double clock_shift_s = NAN;
    sqlite3_stmt *row = kw_db_query(context->db,
                                    "SELECT s.id, r.started_ns / 1e9 FROM log_source s "
                                    "JOIN run r ON r.id = s.run WHERE r.id = ? AND is_chosen",
                                    KW_VALUES(KW_INT(log)));
    while (kw_db_step(context->db, row)) {
        g_ptr_array_add(sources,
                        kw_read_power_intervals(context->db, sqlite3_column_int64(row, SOURCE_ID)));
        if (context->timing.start_ns)
            clock_shift_s =
                kw_get_column_real(row, STARTED_S) - (double)context->timing.start_ns / 1e9;
    }
    kw_alignment_result alignment;
    if (!kw_db_check(context->db, err) ||
        !find_alignment(context, sources, clock_shift_s, &alignment, err))
        return false;
    for (guint i = 0; i < sources->len; i++) {
        if (!shift_intervals(context, sources->pdata[i], alignment.shift_s, err))
            return false;
        g_ptr_array_add(attached, g_array_ref(sources->pdata[i]));
    }
    const double offset_s = alignment.shift_s - (isnan(clock_shift_s) ? 0 : clock_shift_s);
    kw_db_execute(
        context->db,
        "INSERT INTO attached_source (attachment, source, shift_s, offset_s, correlation) "
        "SELECT ?, id, ?, ?, ? FROM log_source WHERE run = ? AND is_chosen",
        KW_VALUES(KW_INT(attachment), KW_REAL(alignment.shift_s), KW_REAL(offset_s),
                  KW_REAL(alignment.correlation), KW_INT(log)));
    if (!isnan(alignment.correlation))
        g_string_append_printf(context->report,
                               "the log's power matches the run's activity at an offset of %.1f s "
                               "(correlation %.2f)\n",
                               offset_s, alignment.correlation);
    else if (isnan(context->options->offset_s))
        g_string_append(context->report,
                        "the log's power does not correlate with the run's activity, so its "
                        "timestamps are used unchanged; --offset shifts them\n");
    return true;
}

static double sum_energy_j(const GPtrArray *sources, double start_s, double time_s)
{
    double energy_j = 0;
    for (guint i = 0; i < sources->len; i++)
        energy_j += kw_integrate_energy_j(
            sources->pdata[i], (kw_span){kw_s_to_ns(start_s), kw_s_to_ns(start_s + time_s)});
    return energy_j;
}

/* Updates each benchmark result that has a known time span and no energy from another meter. */
static void store_benchmark_energy(const attach_context *context, const kw_attachment *attachment)
{
    enum { ROW_ID, START_S, TIME_S };
    sqlite3_stmt *row = kw_db_query(
        context->db,
        "SELECT b.rowid, coalesce(b.started_ns - r.started_ns, 0) / 1e9, b.time_s FROM run r "
        "JOIN card c ON c.run = r.id JOIN benchmark_result b ON b.card = c.id "
        "WHERE r.id = ? AND (b.energy_j IS NULL OR b.attachment) AND coalesce(b.repeats, 1) = 1 "
        "AND b.time_s BETWEEN 0 AND r.time_s AND (b.time_s = r.time_s OR "
        "  b.started_ns - r.started_ns BETWEEN 0 AND 1e9 * r.time_s)",
        KW_VALUES(KW_INT(context->options->run)));
    while (kw_db_step(context->db, row))
        kw_db_execute(
            context->db,
            "UPDATE benchmark_result SET energy_j = ?1, energy_from = 'measured', "
            "scope = ?2, attachment = ?3 WHERE rowid = ?4 AND ?1 NOT NULL",
            KW_VALUES(KW_REAL(sum_energy_j(attachment->sources, kw_get_column_real(row, START_S),
                                           kw_get_column_real(row, TIME_S))),
                      KW_TEXT(attachment->scope), KW_INT(attachment->id),
                      KW_INT(sqlite3_column_int64(row, ROW_ID))));
}

static bool store_energy(const attach_context *context, const kw_attachment *attachment,
                         kw_error *err)
{
    const kw_value *run = KW_VALUES(KW_INT(context->options->run));
    const int64_t gpu_count =
        kw_db_query_integer(context->db, "SELECT count(gpu) FROM card WHERE run = ?", run);
    if (gpu_count && strcmp(attachment->scope, "board") == 0 &&
        attachment->sources->len != gpu_count)
        return kw_fail(err,
                       "the run used %lld GPUs, and %u are logged; name the run's with --source "
                       "(the log_sources view lists them)",
                       (long long)gpu_count, attachment->sources->len);
    if (context->timing.counters_on ||
        kw_db_query_integer(context->db,
                            "SELECT max(counters_on) FROM attached_source "
                            "JOIN log_source s ON s.id = source WHERE attachment = ?",
                            KW_VALUES(KW_INT(attachment->id)))) {
        g_string_append(context->report,
                        "counters were on, which draws power, so the log gives the run "
                        "no energy and no label; record with --no-counters\n");
        return true;
    }
    const double energy_j = sum_energy_j(attachment->sources, 0, context->timing.time_s);
    kw_db_execute(context->db, "UPDATE attachment SET energy_j = ? WHERE id = ?",
                  KW_VALUES(KW_REAL(energy_j), KW_INT(attachment->id)));
    store_benchmark_energy(context, attachment);
    const char *reason =
        kw_store_label(context->db, attachment, context->busy_spans,
                       (kw_label_group){context->options->group, context->options->default_group});
    g_string_append_printf(
        context->report, "run %lld used %.6g J (%s) in %.4g s, and has %s%s\n",
        (long long)context->options->run, energy_j, attachment->scope, context->timing.time_s,
        reason ? "no training label from the log: " : "a training label", reason ? reason : "");
    return true;
}

static int64_t replace_attachment(const attach_context *context, const char *scope)
{
    const kw_value *key = KW_VALUES(KW_INT(context->options->run), KW_TEXT(scope));
    const kw_value *previous_id = KW_VALUES(KW_INT(kw_db_query_integer(
        context->db, "SELECT id FROM attachment WHERE run = ? AND scope = ?", key)));
    kw_db_execute(context->db,
                  "DELETE FROM residual WHERE observation IN "
                  "(SELECT id FROM observation WHERE attachment = ?)",
                  previous_id);
    kw_db_execute(context->db,
                  "UPDATE benchmark_result SET energy_j = NULL, energy_from = NULL, "
                  "scope = NULL WHERE attachment = ?",
                  previous_id);
    kw_db_execute(context->db, "DELETE FROM attachment WHERE id = ?", previous_id);
    return kw_db_execute(context->db, "INSERT INTO attachment (run, scope) VALUES (?, ?)", key);
}

/* True if logs[index] has a chosen source of `scope` (NULL: unknown), and is neither the target run
 * nor a duplicate of an earlier element. */
static bool is_log_of_scope(const attach_context *context, const GArray *logs, guint index,
                            const char *scope)
{
    const int64_t run = g_array_index(logs, kw_stored_run, index).run;
    for (guint i = 0; i < index; i++)
        if (g_array_index(logs, kw_stored_run, i).run == run)
            return false;
    return run != context->options->run &&
           kw_db_query_integer(context->db,
                               "SELECT count(*) FROM log_source WHERE run = ? AND is_chosen AND "
                               "scope IS ?",
                               KW_VALUES(KW_INT(run), KW_TEXT(scope)));
}

static bool add_log_name(const attach_context *context, int64_t log, kw_error *err)
{
    for (sqlite3_stmt *row =
             kw_db_query(context->db, "SELECT name FROM run WHERE id = ?", KW_VALUES(KW_INT(log)));
         kw_db_step(context->db, row);)
        kw_error_set(err, "%s cannot be attached: %s", kw_get_column_text(row, 0), err->message);
    return false;
}

static bool attach_scope(const attach_context *context, const GArray *logs, const char *scope,
                         kw_error *err)
{
    g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func(free_array);
    kw_attachment attachment = {.run = context->options->run, .scope = scope, .sources = sources};
    for (guint i = 0; i < logs->len; i++) {
        const int64_t log = g_array_index(logs, kw_stored_run, i).run;
        if (!is_log_of_scope(context, logs, i, scope))
            continue;
        if (!scope) {
            kw_error_set(err,
                         "the meter scope is unknown; pass --scope board|rail|package|machine");
            return add_log_name(context, log, err);
        }
        attachment.id = attachment.id ? attachment.id : replace_attachment(context, scope);
        if (!attach_log(context, attachment.id, log, sources, err))
            return add_log_name(context, log, err);
    }
    return !attachment.id || store_energy(context, &attachment, err);
}

bool kw_attach_logs(kw_db *db, const kw_attach_options *options, const GArray *logs,
                    GString *report, kw_error *err)
{
    attach_context context = {.db = db,
                              .options = options,
                              .report = report,
                              .timing = kw_read_run_timing(db, options->run)};
    if (!kw_db_check(db, err))
        return false;
    if (!context.timing.is_contiguous)
        return kw_fail(err,
                       "run %lld is not one time interval, so no log can be attached to it; name "
                       "a recording, or a benchmark that has one result or a start time for each",
                       (long long)options->run);
    g_autoptr(GArray) busy_spans = kw_read_busy_spans(db, &context.timing);
    context.busy_spans = busy_spans;
    if (!attach_scope(&context, logs, nullptr, err))
        return false;
    for (const char *const *scope = kw_scopes; *scope; scope++)
        if (!attach_scope(&context, logs, *scope, err))
            return false;
    return kw_db_check(db, err) &&
           (report->len || kw_fail(err, "--attach requires a power log among the files"));
}
