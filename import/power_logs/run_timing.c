#include "import/power_logs/run_timing.h"

#include "common/counter_source.h"
#include "profiler/capture/energy_counter.h"

#include <math.h>

constexpr double MAX_RUN_S = 1e9;

kw_run_timing kw_read_run_timing(kw_db *db, int64_t run)
{
    enum { STARTED_NS, TIME_S, IS_PROFILE };
    kw_run_timing timing = {.run = run, .time_s = NAN};
    const kw_value *run_key = KW_VALUES(KW_INT(run));
    sqlite3_stmt *row = kw_db_query(
        db, "SELECT started_ns, time_s, origin IN ('ncu', 'nvprof') FROM run WHERE id = ?",
        run_key);
    while (kw_db_step(db, row)) {
        timing.start_ns = sqlite3_column_int64(row, STARTED_NS);
        timing.time_s = kw_get_column_real(row, TIME_S);
        timing.is_contiguous =
            !sqlite3_column_int(row, IS_PROFILE) && timing.time_s > 0 && timing.time_s < MAX_RUN_S;
    }
    row = kw_db_query(db, "SELECT counter_source FROM card WHERE run = ?", run_key);
    while (kw_db_step(db, row))
        timing.counters_on |= kw_draws_power(kw_get_column_text(row, 0));
    return timing;
}

static void append_spans(kw_db *db, const char *sql, int64_t run, GArray *spans)
{
    enum { START_NS, END_NS };
    for (sqlite3_stmt *row = kw_db_query(db, sql, KW_VALUES(KW_INT(run))); kw_db_step(db, row);) {
        const kw_span span = {sqlite3_column_int64(row, START_NS),
                              sqlite3_column_int64(row, END_NS)};
        g_array_append_val(spans, span);
    }
}

GArray *kw_read_busy_spans(kw_db *db, const kw_run_timing *timing)
{
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(kw_span));
    /* Launches that are stored only as the total of a period form one span at the period's start.
     */
    append_spans(
        db,
        "SELECT l.start_ns, l.start_ns + l.time_ns FROM card c JOIN launch l "
        "ON l.id BETWEEN c.first_launch AND c.last_launch WHERE c.run = ?1 "
        "UNION ALL SELECT t.start_ns, t.start_ns + min(t.period_ns, sum(t.time_ns)) "
        "FROM card c JOIN activity a ON a.card = c.id JOIN launch_total t ON t.activity = a.id "
        "WHERE c.run = ?1 GROUP BY t.start_ns, t.period_ns ORDER BY 1",
        timing->run, spans);
    if (!spans->len)
        append_spans(
            db,
            "SELECT b.started_ns - r.started_ns, b.started_ns - r.started_ns + 1e9 * b.time_s "
            "FROM run r JOIN card c ON c.run = r.id JOIN benchmark_result b ON b.card = c.id "
            "WHERE r.id = ? AND b.started_ns - r.started_ns >= 0 AND b.time_s > 0 ORDER BY 1",
            timing->run, spans);
    if (!spans->len)
        g_array_append_vals(spans, (&(kw_span){0, kw_s_to_ns(timing->time_s)}), 1);
    return spans;
}
