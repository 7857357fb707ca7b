#include "app/workload_export.h"

#include "common/log.h"
#include "db/range_results.h"

#include <jansson.h>
#include <math.h>

/* The columns from FIRST_OPTIONAL_COLUMN (scope) on are exported only if some row has a value. */
#define ROWS_SQL                                                                                   \
    "SELECT o.id, c.device, o.workload_group AS \"group\", o.workload, o.core_mhz, o.mem_mhz, "    \
    "o.time_s, o.power_w, iif(o.power_w IS NULL, NULL, coalesce(t.scope, c.scope)) AS scope, "     \
    "iif(o.counted, c.counter_source, NULL) AS counter_source, o.temperature_c, "                  \
    "nullif(o.capped, 0) AS capped, o.busy AS busy_share, "                                        \
    "iif(o.counted, c.power_limit_w, NULL) AS power_limit_w "                                      \
    "FROM observation o JOIN card c ON c.id = o.card "                                             \
    "LEFT JOIN attachment t ON t.id = o.attachment "                                               \
    "WHERE ?1 IN (0, c.run) AND c.device NOT NULL AND o.core_mhz > 0 ORDER BY o.id"

/* The same columns for ranges. ?1 is a JSON object whose key "r7" has run 7's path and power_w. */
#define RANGE_MEAN_SQL(column) "sum(i.weight * i.time_s * i." column ") / sum(i.weight * i.time_s)"
#define RANGE_ROWS_SQL                                                                             \
    "SELECT id, device, \"group\", workload, core_mhz, mem_mhz, time_s, power_w, "                 \
    "iif(power_w NOT NULL, scope, NULL) AS scope, counter_source, NULL AS temperature_c, "         \
    "nullif(capped, 0) AS capped, NULL AS busy_share, "                                            \
    "iif(counter_source NOT NULL, power_limit_w, NULL) AS power_limit_w "                          \
    "FROM (SELECT r.id, c.device, c.scope, c.counter_source, c.power_limit_w, r.path AS "          \
    "workload, "                                                                                   \
    "  coalesce((SELECT workload_group FROM observation WHERE card = c.id), 'real') AS "           \
    "\"group\", " RANGE_MEAN_SQL("core_mhz") " AS core_mhz, " RANGE_MEAN_SQL(                      \
        "mem_mhz") " AS mem_mhz, " RANGE_MEAN_SQL("capped") " > 0.5 AS capped, "                   \
                                                            "  sum(i.weight * i.time_s) / "        \
                                                            "sum(i.weight) AS time_s, "            \
                                                            "  ?1 ->> ('$.r' || c.run || "         \
                                                            "'.power_w') AS power_w "              \
                                                            "  FROM card c JOIN nvtx_range r ON "  \
                                                            "r.card = c.id JOIN instance i ON "    \
                                                            "i.nvtx_range = r.id "                 \
                                                            "  WHERE r.path = ?1 ->> ('$.r' || "   \
                                                            "c.run || '.path') GROUP BY r.id) "    \
                                                            "WHERE device NOT NULL AND core_mhz "  \
                                                            "> 0 AND coalesce(power_w, "           \
                                                            "counter_source) NOT NULL "            \
                                                            "ORDER BY id"

typedef struct {
    const char *rows_sql;
    const char *counters_sql;        /* the ids and names of the rows' counters, by id */
    const char *counts_sql;          /* the counters' ids and values of the row ?1, by id */
    const char *candidate_count_sql; /* the number of rows, omitted ones included */
} export_queries;

static const export_queries workload_queries = {
    .rows_sql = ROWS_SQL,
    .counters_sql =
        "SELECT id, name FROM counter WHERE id IN (SELECT counter FROM observation_count "
        "WHERE observation IN (SELECT id FROM (" ROWS_SQL "))) ORDER BY id",
    .counts_sql =
        "SELECT counter, value FROM observation_count WHERE observation = ? ORDER BY counter",
    .candidate_count_sql =
        "SELECT count(*) FROM observation o JOIN card c ON c.id = o.card WHERE ? IN (0, c.run)"};

static const export_queries range_queries = {
    .rows_sql = RANGE_ROWS_SQL,
    .counters_sql = "SELECT id, name FROM counter WHERE id IN (SELECT counter FROM instance i "
                    "JOIN instance_count n ON n.instance = i.id "
                    "WHERE i.nvtx_range IN (SELECT id FROM (" RANGE_ROWS_SQL "))) ORDER BY id",
    .counts_sql = "SELECT counter, sum(weight * value) / sum(weight) FROM instance i "
                  "JOIN instance_count n ON n.instance = i.id WHERE i.nvtx_range = ? GROUP BY "
                  "counter ORDER BY counter",
    .candidate_count_sql = "SELECT count(*) FROM card c JOIN nvtx_range r ON r.card = c.id "
                           "WHERE r.path = ?1 ->> ('$.r' || c.run || '.path')"};

enum { ROW_ID = 0, FIRST_COLUMN = 1, FIRST_OPTIONAL_COLUMN = 8, COLUMN_COUNT = 14 };

/* Emits a column for each counter that any row has, and returns their ids in ascending order. */
static GArray *emit_counter_columns(kw_export_sink sink, kw_db *db, const char *sql,
                                    kw_value selector)
{
    enum { COUNTER_ID, NAME };
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
    sqlite3_stmt *row = kw_db_query(db, sql, KW_VALUES(selector));
    while (kw_db_step(db, row)) {
        sink.on_column(sink.context, kw_get_column_text(row, NAME));
        g_array_append_vals(ids, &(int64_t){sqlite3_column_int64(row, COUNTER_ID)}, 1);
    }
    return ids;
}

static void emit_counts(kw_export_sink sink, kw_db *db, const char *sql, int64_t row_id,
                        const GArray *counter_ids)
{
    enum { COUNTER_ID, VALUE };
    sqlite3_stmt *row = kw_db_query(db, sql, KW_VALUES(KW_INT(row_id)));
    bool has_row = kw_db_step(db, row);
    for (guint c = 0; c < counter_ids->len; c++) {
        const bool is_stored = has_row && sqlite3_column_int64(row, COUNTER_ID) ==
                                              g_array_index(counter_ids, int64_t, c);
        sink.on_field(sink.context, KW_REAL(is_stored ? kw_get_column_real(row, VALUE) : NAN));
        if (is_stored)
            has_row = kw_db_step(db, row);
    }
}

/* `selector` is the parameter of `queries`. Returns false, and emits nothing, if there is no row.
 */
static bool emit_rows(kw_db *db, const export_queries *queries, kw_value selector,
                      kw_export_sink sink)
{
    int64_t omitted_count =
        kw_db_query_integer(db, queries->candidate_count_sql, KW_VALUES(selector));
    bool is_exported[COLUMN_COUNT] = {};
    sqlite3_stmt *row = kw_db_query(db, queries->rows_sql, KW_VALUES(selector));
    for (; kw_db_step(db, row); omitted_count--)
        for (int c = FIRST_COLUMN; c < COLUMN_COUNT; c++)
            is_exported[c] |=
                c < FIRST_OPTIONAL_COLUMN || sqlite3_column_type(row, c) != SQLITE_NULL;
    if (!is_exported[FIRST_COLUMN])
        return false;

    for (int c = FIRST_COLUMN; c < COLUMN_COUNT; c++)
        if (is_exported[c])
            sink.on_column(sink.context, sqlite3_column_name(row, c));
    g_autoptr(GArray) counter_ids = emit_counter_columns(sink, db, queries->counters_sql, selector);
    while (kw_db_step(db, row)) {
        for (int c = FIRST_COLUMN; c < COLUMN_COUNT; c++)
            if (is_exported[c])
                sink.on_field(sink.context, sqlite3_column_type(row, c) == SQLITE_TEXT
                                                ? KW_TEXT(kw_get_column_text(row, c))
                                                : KW_REAL(kw_get_column_real(row, c)));
        emit_counts(sink, db, queries->counts_sql, sqlite3_column_int64(row, ROW_ID), counter_ids);
    }
    if (omitted_count)
        kw_log_message("omitted %lld rows that have no device or no core clock%s",
                       (long long)omitted_count,
                       queries == &range_queries ? ", or neither counts nor power" : "");
    return true;
}

static bool emit_workloads(kw_db *db, int64_t run, kw_export_sink sink, kw_error *err)
{
    const bool has_rows = emit_rows(db, &workload_queries, KW_INT(run), sink);
    return kw_db_check(db, err) &&
           (has_rows ||
            kw_fail(err,
                    "%s has no workload with a device, a clock, and counts or steady power; "
                    "record or import one, or export --as trace",
                    run ? "that run" : db->path));
}

/* Adds the parameter of RANGE_ROWS_SQL for `run` to `selector`, if the run has the range. */
static bool add_range_selector(kw_db *db, int64_t run, bool has_one_gpu, const char *range,
                               json_t *selector, kw_error *err)
{
    g_autofree char *path = nullptr, *key = g_strdup_printf("r%lld", (long long)run);
    if (!kw_match_range_path(db, run, range, &path, err))
        return false;
    g_autoptr(GStringChunk) strings = g_string_chunk_new(256);
    g_autoptr(GArray) results =
        path ? kw_read_range_results(db, run, path, false, strings) : nullptr;
    if (results && results->len) {
        const kw_range_result *result = &g_array_index(results, kw_range_result, 0);
        json_object_set_new(
            selector, key,
            json_pack("{ss so*}", "path", path, "power_w",
                      json_real(has_one_gpu ? result->measured_j / result->time_s : NAN)));
    }
    return true;
}

static bool emit_ranges(kw_db *db, int64_t run, const char *range, kw_export_sink sink,
                        kw_error *err)
{
    enum { RUN, HAS_ONE_GPU };
    json_auto_t *selector = json_object();
    bool ok = true;
    sqlite3_stmt *row = kw_db_query(db,
                                    "SELECT run, count(*) = 1 FROM card WHERE ? IN (0, run) "
                                    "AND id IN (SELECT card FROM nvtx_range) GROUP BY run",
                                    KW_VALUES(KW_INT(run)));
    while (kw_db_step(db, row))
        ok = ok && add_range_selector(db, sqlite3_column_int64(row, RUN),
                                      sqlite3_column_int(row, HAS_ONE_GPU), range, selector, err);
    g_autofree char *text = json_dumps(selector, JSON_COMPACT);
    const bool has_rows = ok && emit_rows(db, &range_queries, KW_TEXT(text), sink);
    return ok && kw_db_check(db, err) &&
           (has_rows || kw_fail(err,
                                "%s has no range %s with a clock, and counts or measured power; "
                                "the view ranges lists the paths",
                                run ? "that run" : db->path, range));
}

bool kw_export_workloads(kw_db *db, int64_t run, const char *range, kw_export_sink sink,
                         kw_error *err)
{
    /* All queries read one snapshot, although a recorder may store a run concurrently. */
    kw_db_execute(db, "SAVEPOINT export", nullptr);
    const bool ok =
        range ? emit_ranges(db, run, range, sink, err) : emit_workloads(db, run, sink, err);
    kw_db_execute(db, "RELEASE export", nullptr);
    return ok;
}
