#include "import/power_logs/log_times.h"
#include "import/power_logs/readings.h"
#include "import/reader/parse_time.h"

#include <gsl/gsl_statistics_double.h>

constexpr double MAX_DURATION_S = 1e9;
/* A reading above MAX_BOARD_W is an error code, such as 65535, if it is from one GPU or is far
 * above the median. */
constexpr double MAX_BOARD_W = 5000;
constexpr double MAX_MEDIAN_RATIO = 20;

typedef struct {
    kw_log *log;
    kw_db *db;
    int64_t run;
    double start_s, end_s;
} store_context;

static kw_source *get_source(const kw_log *log, guint index)
{
    return log->sources->pdata[index];
}

static bool has_power(const kw_source *source)
{
    for (guint i = 0; i < source->readings->len; i++)
        if (!isnan(g_array_index(source->readings, kw_reading, i).power_w))
            return true;
    return !isnan(source->energy_j);
}

static bool has_temperatures(const kw_source *source)
{
    for (guint i = 0; i < source->readings->len; i++)
        if (g_array_index(source->readings, kw_reading, i).core_c > 0)
            return true;
    return false;
}

/* Hashes time differences, and the first timestamp as it was printed, so that the identity does not
 * depend on the time zone. */
static void hash_log(const kw_log *log, GChecksum *identity)
{
    double first_s = log->first_wall_s;
    bool has_any_power = false;
    for (guint s = 0; s < log->sources->len; s++)
        has_any_power |= has_power(get_source(log, s));
    for (guint s = 0; s < log->sources->len; s++) {
        const kw_source *source = get_source(log, s);
        const kw_reading *readings = (const kw_reading *)(void *)source->readings->data;
        kw_hash_text(identity, source->name);
        kw_hash_number(identity, source->energy_j);
        const bool has_only_temperatures =
            !has_any_power && !source->counter_samples->len && has_temperatures(source);
        for (guint i = 0; i < source->readings->len; i++) {
            first_s = isnan(first_s) ? readings[i].t_s : first_s;
            kw_hash_number(identity,
                           has_only_temperatures ? readings[i].core_c : readings[i].power_w);
            kw_hash_number(identity, fmod(round(1e3 * (readings[i].t_s - readings->t_s)), 1800e3));
        }
        for (guint i = 0; i < source->counter_samples->len; i++) {
            kw_hash_text(identity,
                         g_array_index(source->counter_samples, kw_counter_sample, i).counter);
            kw_hash_number(identity,
                           g_array_index(source->counter_samples, kw_counter_sample, i).value);
        }
    }
    kw_hash_number(identity, first_s);
}

static void find_time_range(store_context *context)
{
    for (guint s = 0; s < context->log->sources->len; s++) {
        kw_source *source = get_source(context->log, s);
        kw_assign_timestamps(source, context->log->job->options->period_s);
        for (guint i = 0; i < source->readings->len; i++) {
            const kw_reading *reading = &g_array_index(source->readings, kw_reading, i);
            const double half_s = isnan(reading->time_s) ? 0 : reading->time_s / 2;
            context->start_s = fmin(context->start_s, reading->t_s - half_s);
            context->end_s = fmax(context->end_s, reading->t_s + half_s);
        }
    }
    if (context->end_s - context->start_s > MAX_DURATION_S ||
        fabs(context->start_s) > 9 * MAX_DURATION_S)
        kw_reject_file(context->log->job->reader,
                       "has times from %g to %g s; check its time column", context->start_s,
                       context->end_s);
}

/* A relative time is unchanged. A Unix time is rounded to 1 us, the precision of its double. */
static double to_relative_time_s(const store_context *context, double t_s)
{
    return context->start_s < KW_MIN_EPOCH_S ? t_s : round(1e6 * (t_s - context->start_s)) / 1e6;
}

static void store_counter_samples(const store_context *context, const kw_source *source, int64_t id)
{
    kw_db_execute(context->db, "DELETE FROM log_count WHERE source = ?", KW_VALUES(KW_INT(id)));
    for (guint i = 0; i < source->counter_samples->len; i++) {
        const kw_counter_sample *sample =
            &g_array_index(source->counter_samples, kw_counter_sample, i);
        const double t_s = g_array_index(source->readings, kw_reading, sample->reading_index).t_s;
        kw_db_execute(context->db,
                      "INSERT OR REPLACE INTO log_count (source, sample, counter, t_s, value) "
                      "VALUES (?, ?, ?, ?, ?)",
                      KW_VALUES(KW_INT(id), KW_INT(sample->reading_index),
                                KW_INT(kw_db_intern_counter(context->db, sample->counter)),
                                KW_REAL(t_s), KW_REAL(sample->value)));
    }
}

static void make_times_relative(const store_context *context)
{
    for (guint s = 0; s < context->log->sources->len; s++) {
        const GArray *readings = get_source(context->log, s)->readings;
        for (guint i = 0; i < readings->len; i++) {
            kw_reading *reading = &g_array_index(readings, kw_reading, i);
            reading->t_s = to_relative_time_s(context, reading->t_s);
        }
    }
    context->log->range = (kw_time_range){to_relative_time_s(context, context->start_s),
                                          to_relative_time_s(context, context->end_s)};
}

/* The median of the readings above 0 W, of which there must be one. */
static double compute_median_power_w(const GArray *readings)
{
    g_autofree double *power_w = g_new(double, readings->len);
    size_t count = 0;
    for (guint i = 0; i < readings->len; i++)
        if (g_array_index(readings, kw_reading, i).power_w > 0)
            power_w[count++] = g_array_index(readings, kw_reading, i).power_w;
    return gsl_stats_median(power_w, 1, count);
}

static void discard_error_codes(kw_source *source)
{
    double max_w = g_strcmp0(source->scope, "board") == 0 ? MAX_BOARD_W : NAN;
    for (guint i = 0; i < source->readings->len; i++) {
        kw_reading *reading = &g_array_index(source->readings, kw_reading, i);
        if (reading->power_w > MAX_BOARD_W && isnan(max_w))
            max_w = fmax(MAX_BOARD_W, MAX_MEDIAN_RATIO * compute_median_power_w(source->readings));
        if (reading->power_w > max_w) {
            reading->power_w = NAN;
            source->energy_j = NAN;
            source->implausible_count++;
        }
    }
}

static void store_source_series(const store_context *context, kw_source *source)
{
    kw_db *db = context->db;
    const int64_t id =
        kw_db_query_integer(db, "SELECT id FROM log_source WHERE run = ? AND name = ?",
                            KW_VALUES(KW_INT(context->run), KW_TEXT(source->name)));
    discard_error_codes(source);
    if (source->implausible_count)
        kw_add_note(db, context->run,
                    "%s has implausibly high readings, which count as missing: %u", source->name,
                    source->implausible_count);
    store_counter_samples(context, source, id);
    kw_store_log_temperatures(db, id, source->readings);
    const double integrated_j = kw_store_readings(db, id, source->readings, context->log->range);
    kw_db_execute(
        db, "UPDATE log_source SET energy_j = ? WHERE id = ?",
        KW_VALUES(KW_REAL(source->energy_j > 0 ? source->energy_j : integrated_j), KW_INT(id)));
    const bool is_chosen = kw_db_query_integer(db, "SELECT is_chosen FROM log_source WHERE id = ?",
                                               KW_VALUES(KW_INT(id)));
    if (is_chosen && (!has_power(source) || (source->energy_j == 0 && !source->readings->len)))
        kw_add_note(db, context->run,
                    "%s has no reading above 0, so the run has no measured energy; --source names "
                    "the sources that add up",
                    source->name);
}

static void store_series(const store_context *context)
{
    const kw_log *log = context->log;
    kw_db_execute(context->db, "DELETE FROM note WHERE run = ?", KW_VALUES(KW_INT(context->run)));
    kw_db_execute(context->db, "UPDATE run SET time_s = nullif(?, 0) WHERE id = ?",
                  KW_VALUES(KW_REAL(log->range.end_s - log->range.start_s), KW_INT(context->run)));
    bool counters_on = false;
    for (guint s = 0; s < log->sources->len; s++) {
        counters_on |= get_source(log, s)->counters_on && has_power(get_source(log, s));
        store_source_series(context, get_source(log, s));
    }
    if (isnan(context->start_s) && log->value_count)
        kw_add_note(context->db, context->run,
                    "the log has no timestamps; import it with --period SECONDS to assign them");
    if (log->skipped_count)
        kw_add_note(context->db, context->run,
                    "incomplete rows were skipped: %zu, the first on line %zu", log->skipped_count,
                    log->first_skipped_line);
    if (counters_on)
        kw_add_note(context->db, context->run,
                    "counters were on, which draws power, so the run has no measured energy");
}

/* The lowest rank among the sources that have a power reading. */
static int find_min_rank(const kw_log *log)
{
    int min_rank = INT_MAX;
    for (guint s = 0; s < log->sources->len; s++)
        if (has_power(get_source(log, s)))
            min_rank = MIN(min_rank, get_source(log, s)->rank);
    return min_rank;
}

static void check_source_name(const kw_log *log, const char *name)
{
    g_autoptr(GString) names = g_string_new("");
    for (guint s = 0; s < log->sources->len; s++) {
        if (strcmp(get_source(log, s)->name, name) == 0)
            return;
        g_string_append_printf(names, "%s%s", s ? ", " : "", get_source(log, s)->name);
    }
    kw_reject_file(log->job->reader, "has no source %s; --source is one of: %s", name, names->str);
}

static void store_sources(const store_context *context, bool is_new)
{
    const kw_import_options *options = context->log->job->options;
    for (const char *const *name = options->sources; name && *name; name++)
        check_source_name(context->log, *name);
    const int min_rank = find_min_rank(context->log);
    for (guint s = 0; (is_new || options->sources) && s < context->log->sources->len; s++) {
        const kw_source *source = get_source(context->log, s);
        const bool is_chosen = options->sources ? g_strv_contains(options->sources, source->name)
                                                : source->rank == min_rank;
        kw_db_execute(context->db,
                      "INSERT INTO log_source (run, name, scope, device, is_chosen, counters_on) "
                      "VALUES (?, ?, ?, ?, ?, ?) "
                      "ON CONFLICT (run, name) DO UPDATE SET is_chosen = excluded.is_chosen",
                      KW_VALUES(KW_INT(context->run), KW_TEXT(source->name), KW_TEXT(source->scope),
                                KW_TEXT(source->device), KW_INT(is_chosen),
                                KW_INT(source->counters_on)));
    }
    const kw_value *values = KW_VALUES(KW_INT(context->run), KW_TEXT(options->scope));
    kw_db_execute(context->db,
                  "UPDATE log_source SET scope = coalesce(?2, scope) WHERE run = ?1 AND is_chosen",
                  values);
    if (kw_db_query_integer(
            context->db,
            "SELECT count(DISTINCT quote(scope)) FROM log_source WHERE run = ? AND is_chosen",
            KW_VALUES(KW_INT(context->run))) > 1)
        kw_reject_file(context->log->job->reader,
                       "has sources of different scopes in --source; name those of one scope, or "
                       "give the scope of their sum with --scope");
}

static void store_gpu(const store_context *context)
{
    const kw_value *run = KW_VALUES(KW_INT(context->run));
    if (!kw_db_query_integer(context->db, "SELECT id FROM card WHERE run = ?", run))
        kw_db_execute(context->db,
                      "INSERT INTO card (run, device) SELECT ?1, group_concat(DISTINCT device) "
                      "FROM log_source WHERE run = ?1",
                      run);
    kw_db_execute(context->db,
                  "UPDATE card SET (scope, measured_energy_j) = (SELECT max(scope), CASE WHEN "
                  "  count(energy_j) = count(*) AND NOT max(counters_on) THEN sum(energy_j) END "
                  "  FROM log_source WHERE run = ?1 AND is_chosen) WHERE run = ?1",
                  run);
    kw_apply_device_option(context->log->job, context->run);
}

kw_stored_run kw_log_store(kw_log *log, const char *hint)
{
    const kw_import_job *job = log->job;
    bool has_results = false;
    for (guint s = 0; s < log->sources->len; s++)
        has_results |= has_power(get_source(log, s)) || get_source(log, s)->counter_samples->len ||
                       has_temperatures(get_source(log, s));
    if (!has_results)
        kw_reject_empty_output(job->reader, job->format, hint);
    g_autoptr(GChecksum) identity = g_checksum_new(G_CHECKSUM_SHA256);
    hash_log(log, identity);
    store_context context = {.log = log, .db = job->db, .start_s = NAN, .end_s = NAN};
    find_time_range(&context);
    if (job->reader->failed)
        return (kw_stored_run){};
    make_times_relative(&context);
    /* Importing a stored log again applies the new options to its run. */
    const kw_import_options *options = job->options;
    const kw_stored_run stored = kw_find_or_insert_run(job, identity);
    context.run = stored.run;
    store_sources(&context, stored.is_new);
    if ((stored.is_new || options->time_zone) && context.start_s >= KW_MIN_EPOCH_S)
        kw_db_execute(job->db, "UPDATE run SET started_ns = nullif(?, 0) WHERE id = ?",
                      KW_VALUES(KW_INT(kw_unix_time_to_ns(context.start_s)), KW_INT(stored.run)));
    /* Without timestamps, this would discard those that an earlier --period assigned. */
    if (stored.is_new ||
        (!isnan(context.start_s) && (options->time_zone || options->period_s > 0 ||
                                     options->sources || g_strcmp0(options->scope, "rail") == 0)))
        store_series(&context);
    store_gpu(&context);
    return stored;
}
