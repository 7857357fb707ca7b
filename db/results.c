#include "db/results.h"

#include <math.h>

typedef struct {
    kw_db *db;
    kw_selector selector;
    const char *value;
    GStringChunk *strings;
    GArray *results;
    kw_skipped_results *skipped;
} result_reader;

bool kw_has_rate(const kw_result *result)
{
    return result->throughput_unit && g_str_has_suffix(result->throughput_unit, "/s");
}

double kw_compute_result_work(const kw_result *result)
{
    const double work = result->throughput * result->time_s;
    return kw_has_rate(result) && work > 0 ? work : NAN;
}

static const char *intern_column_text(GStringChunk *strings, sqlite3_stmt *row, int column)
{
    const char *text = kw_get_column_text(row, column);
    return text ? g_string_chunk_insert_const(strings, text) : nullptr;
}

static bool contains_words(const char *device, const char *words)
{
    g_autofree char *escaped = g_regex_escape_string(words, -1),
                    *pattern = g_strconcat("(?<![[:alnum:]])", escaped, "(?![[:alnum:]])", nullptr);
    return g_regex_match_simple(pattern, device, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static void add_result(const result_reader *reader, const kw_result *result, bool succeeded)
{
    if ((reader->selector == KW_SELECT_VARIANT && g_strcmp0(result->variant, reader->value) != 0) ||
        (reader->selector == KW_SELECT_DEVICE &&
         !(result->device && contains_words(result->device, reader->value))))
        return;
    if (succeeded) {
        g_array_append_val(reader->results, *result);
    } else {
        reader->skipped->failed_count++;
        reader->skipped->partial_count += result->is_partial;
    }
}

static const char benchmarks_sql[] =
    "SELECT b.benchmark, b.variant, c.device, b.dwarf, b.throughput_unit, b.energy_from, "
    "  b.scope, b.level, b.size, b.repeats, b.gflops, b.throughput, b.time_s, b.time_sd_s,"
    "  b.energy_j, b.energy_sd_j, b.host_share, c.gpu IS NULL, b.passed IS NOT 0 "
    "FROM card c JOIN benchmark_result b ON b.card = c.id WHERE c.run = ?";
static const char workloads_sql[] =
    "SELECT workload, CAST(round(core_mhz) AS INTEGER) ||"
    "    coalesce('/' || CAST(round(mem_mhz) AS INTEGER), '') || ' MHz', device, NULL, NULL,"
    "  'measured', scope, NULL, NULL, NULL, NULL, NULL, time_s, NULL, power_w * time_s, NULL,"
    "  NULL, 0, 1 "
    "FROM (SELECT o.*, c.device,"
    "        coalesce((SELECT scope FROM attachment WHERE id = o.attachment), c.scope) AS scope,"
    "        rank() OVER (PARTITION BY o.card, o.workload"
    "        ORDER BY o.core_mhz DESC, o.mem_mhz DESC) AS clock_rank"
    "      FROM card c JOIN observation o ON o.card = c.id WHERE c.run = ?) WHERE clock_rank = 1";

/* `sql` is benchmarks_sql or workloads_sql. Returns false if it has no rows for the run. */
static bool read_workload_results(const result_reader *reader, const char *sql, kw_result result,
                                  bool trial_succeeded)
{
    enum {
        BENCHMARK,
        VARIANT,
        DEVICE,
        DWARF,
        UNIT,
        ENERGY_FROM,
        SCOPE,
        LEVEL,
        SIZE,
        REPEATS,
        GFLOPS,
        THROUGHPUT,
        TIME,
        TIME_SD,
        ENERGY,
        ENERGY_SD,
        HOST_SHARE,
        IS_HOST,
        PASSED
    };
    sqlite3_stmt *row = kw_db_query(reader->db, sql, KW_VALUES(KW_INT(result.run)));
    while (kw_db_step(reader->db, row)) {
        result.benchmark = intern_column_text(reader->strings, row, BENCHMARK);
        result.variant = intern_column_text(reader->strings, row, VARIANT);
        result.device = intern_column_text(reader->strings, row, DEVICE);
        result.dwarf = intern_column_text(reader->strings, row, DWARF);
        result.throughput_unit = intern_column_text(reader->strings, row, UNIT);
        result.energy_from = intern_column_text(reader->strings, row, ENERGY_FROM);
        result.scope = intern_column_text(reader->strings, row, SCOPE);
        result.level = kw_get_column_real(row, LEVEL);
        result.size = kw_get_column_real(row, SIZE);
        result.repeats = kw_get_column_real(row, REPEATS);
        result.gflops = kw_get_column_real(row, GFLOPS);
        result.throughput = kw_get_column_real(row, THROUGHPUT);
        result.time_s = kw_get_column_real(row, TIME);
        result.energy_j = kw_get_column_real(row, ENERGY);
        result.energy_error_j = kw_get_column_real(row, ENERGY_SD);
        result.host_share = kw_get_column_real(row, HOST_SHARE);
        result.time_error_s =
            result.repeats > 1 ? kw_get_column_real(row, TIME_SD) / sqrt(result.repeats) : NAN;
        result.is_host_run = sqlite3_column_int(row, IS_HOST);
        add_result(reader, &result, trial_succeeded && sqlite3_column_int(row, PASSED));
    }
    return result.benchmark != nullptr;
}

/* The view `runs` builds a temporary table for each of its device and scope columns, so they are
 * read only if the run's GPUs differ or it has an attachment. */
static void read_run_result(const result_reader *reader, kw_result result, bool succeeded)
{
    enum { DEVICE, SCOPE, ENERGY, TICK, IS_HOST, IS_COUNTED };
    sqlite3_stmt *row = kw_db_query(
        reader->db,
        "SELECT iif(min(device) <> max(device), (SELECT device FROM runs WHERE run = ?1), device),"
        "  iif(min(scope) <> max(scope) OR EXISTS (SELECT 1 FROM attachment WHERE run = ?1),"
        "      (SELECT scope FROM runs WHERE run = ?1), scope),"
        "  (SELECT measured_energy_j FROM runs WHERE run = ?1),"
        "  sum((SELECT avg(power_w * time_s) FROM power_sample WHERE card = card.id)),"
        "  count(gpu) = 0, count(counter_source) > 0 "
        "FROM card WHERE run = ?1",
        KW_VALUES(KW_INT(result.run)));
    while (kw_db_step(reader->db, row)) {
        result.device = intern_column_text(reader->strings, row, DEVICE);
        result.scope = intern_column_text(reader->strings, row, SCOPE);
        result.energy_j = kw_get_column_real(row, ENERGY);
        result.energy_from = "measured";
        result.tick_j = kw_get_column_real(row, TICK);
        result.is_host_run = sqlite3_column_int(row, IS_HOST);
        result.is_counted = sqlite3_column_int(row, IS_COUNTED);

        add_result(reader, &result, succeeded);
    }
}

/* Removes each counted whole run that has the name of a run with benchmark results: it is that
 * benchmark's counter pass. */
static void remove_counter_passes(GArray *results)
{
    g_autoptr(GHashTable) names = g_hash_table_new(nullptr, nullptr); /* of interned strings */
    kw_result *items = (kw_result *)(void *)results->data;
    for (guint i = 0; i < results->len; i++)
        if (items[i].benchmark)
            g_hash_table_add(names, (char *)items[i].name);
    guint retained_count = 0;
    for (guint i = 0; i < results->len; i++)
        if (!items[i].is_counted || !g_hash_table_contains(names, items[i].name))
            items[retained_count++] = items[i];
    g_array_set_size(results, retained_count);
}

GArray *kw_select_results(kw_db *db, kw_selector selector, const char *value, GStringChunk *strings,
                          kw_skipped_results *skipped)
{
    enum {
        RUN,
        SCENARIO,
        NAME,
        LABEL,
        TIME,
        HOST_POWER,
        TRIAL_OK,
        RUN_OK,
        IS_IDLE,
        IS_TABLE,
        IS_PARTIAL,
        IS_SHARED
    };
    const result_reader reader = {.db = db,
                                  .selector = selector,
                                  .value = value,
                                  .strings = strings,
                                  .results = g_array_new(FALSE, FALSE, sizeof(kw_result)),
                                  .skipped = skipped};
    sqlite3_stmt *row = kw_db_query(
        db,
        "SELECT r.id, s.id, r.name, s.label, r.time_s, w.host_power_w,"
        "  NOT coalesce(t.exit_status, 0), r.complete AND NOT coalesce(r.exit_status, 0),"
        "  EXISTS (SELECT 1 FROM idle_runs WHERE run = r.id), r.origin = 'table',"
        "  NOT r.complete, EXISTS (SELECT 1 FROM card WHERE run = r.id AND shared_s > 0) "
        "FROM run r LEFT JOIN trial_run l ON l.run = r.id LEFT JOIN trial t ON t.id = l.trial"
        "  LEFT JOIN scenario s ON s.id = t.scenario LEFT JOIN sweep w ON w.id = s.sweep "
        "WHERE (?1 IS NULL OR CAST(r.id AS TEXT) = ?1) AND (?2 IS NULL OR r.name = ?2)"
        "  AND (?3 IS NULL OR w.id = (SELECT id FROM sweep WHERE ?3 IN (CAST(id AS TEXT), name)"
        "                             ORDER BY CAST(id AS TEXT) = ?3 DESC, id DESC LIMIT 1)) "
        "ORDER BY s.sweep, s.position, r.id",
        KW_VALUES(KW_TEXT(selector == KW_SELECT_RUN ? value : nullptr),
                  KW_TEXT(selector == KW_SELECT_NAME ? value : nullptr),
                  KW_TEXT(selector == KW_SELECT_SWEEP ? value : nullptr)));
    while (kw_db_step(db, row)) {
        const kw_result result = {.run = sqlite3_column_int64(row, RUN),
                                  .scenario = sqlite3_column_int64(row, SCENARIO),
                                  .name = intern_column_text(strings, row, NAME),
                                  .parameters = intern_column_text(strings, row, LABEL),
                                  .level = NAN,
                                  .size = NAN,
                                  .repeats = NAN,
                                  .host_share = NAN,
                                  .gflops = NAN,
                                  .throughput = NAN,
                                  .time_s = kw_get_column_real(row, TIME),
                                  .time_error_s = NAN,
                                  .energy_error_j = NAN,
                                  .tick_j = NAN,
                                  .host_power_w = kw_get_column_real(row, HOST_POWER),
                                  .is_idle = sqlite3_column_int(row, IS_IDLE),
                                  .is_shared = sqlite3_column_int(row, IS_SHARED),
                                  .is_partial = sqlite3_column_int(row, IS_PARTIAL)};
        const bool trial_succeeded = sqlite3_column_int(row, TRIAL_OK);
        if (!read_workload_results(
                &reader, sqlite3_column_int(row, IS_TABLE) ? workloads_sql : benchmarks_sql, result,
                trial_succeeded))
            read_run_result(&reader, result, trial_succeeded && sqlite3_column_int(row, RUN_OK));
    }
    remove_counter_passes(reader.results);
    return reader.results;
}

GArray *kw_read_parameters(kw_db *db, int64_t scenario, GStringChunk *strings)
{
    enum { NAME, VALUE, NUMBER };
    GArray *parameters = g_array_new(FALSE, FALSE, sizeof(kw_parameter));
    sqlite3_stmt *row = kw_db_query(
        db, "SELECT name, value, number FROM parameter WHERE scenario = ? ORDER BY position",
        KW_VALUES(KW_INT(scenario)));
    while (kw_db_step(db, row)) {
        const kw_parameter parameter = {.name = intern_column_text(strings, row, NAME),
                                        .value = intern_column_text(strings, row, VALUE),
                                        .number = kw_get_column_real(row, NUMBER)};
        g_array_append_val(parameters, parameter);
    }
    return parameters;
}
