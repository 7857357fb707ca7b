#include "app/bench/bench.h"

#include "app/bench/plan.h"
#include "app/bench/run.h"
#include "common/log.h"

#include <math.h>

constexpr int MIN_METER_TICKS = 8; /* per window; keeps the error at its edges well under 1% */

static bool measure_tasks(kw_bench_session *session, const GArray *tasks, kw_bench_report *report,
                          kw_error *err)
{
    g_autoptr(kw_db) db = kw_db_open(session->options->db_path, KW_DB_CREATE, err);
    const double period_s =
        session->meter.scope ? session->meter.period_s : session->meter_period_s;
    session->db = db;
    session->window_s = fmax(session->options->window_s, MIN_METER_TICKS * period_s);
    bool ok = db != nullptr;
    for (guint i = 0; ok && i < tasks->len; i++) {
        kw_benchmark_result *result = &g_array_index(report->results, kw_benchmark_result, i);
        kw_log_message("%u of %u: %s, %s", i + 1, tasks->len, result->benchmark, result->variant);
        int64_t run;
        ok = kw_measure_task(session, &g_array_index(tasks, kw_bench_task, i), result, &run, err);
        if (ok)
            g_array_append_val(report->runs, run);
    }
    session->db = nullptr;
    report->exit_status = session->exit_status;
    return ok;
}

bool kw_run_benchmarks(const kw_bench_options *options, kw_bench_report *report, kw_error *err)
{
    *report = (kw_bench_report){.results = g_array_new(FALSE, FALSE, sizeof(kw_benchmark_result)),
                                .runs = g_array_new(FALSE, FALSE, sizeof(int64_t))};
    kw_bench_session session = {.options = options};
    if (!options->verifies_only && !kw_select_meter(options->meters, &session.meter, err))
        return false;
    g_autoptr(GArray) tasks = kw_plan_tasks(&session, err);
    if (!tasks)
        return false;
    const kw_bench_task *first_task = (const kw_bench_task *)(void *)tasks->data;
    g_array_set_size(report->results, tasks->len);
    kw_benchmark_result *results = (kw_benchmark_result *)(void *)report->results->data;
    for (guint i = 0; i < tasks->len; i++)
        results[i] = kw_init_task_result(&session, &first_task[i]);
    if (!(options->verifies_only ? kw_verify_tasks(&session, first_task, tasks->len, results, err)
                                 : measure_tasks(&session, tasks, report, err)))
        return false;
    for (guint i = 0; i < tasks->len; i++)
        report->failed_count += results[i].passed != 1;
    return true;
}

sqlite3_stmt *kw_query_bench_report(kw_db *db, const kw_bench_report *report)
{
    g_autoptr(GString) runs = g_string_new(" ");
    for (guint i = 0; i < report->runs->len; i++)
        g_string_append_printf(runs, "%" G_GINT64_FORMAT " ",
                               g_array_index(report->runs, int64_t, i));
    /* The bound text must outlive the query, so it is interned. */
    return kw_db_query(
        db,
        "SELECT run, benchmark, variant, size, passed, time_s, time_sd_s, throughput,"
        "  throughput_unit, energy_j, energy_from, scope, gflops_per_w, gb_per_j "
        "FROM benchmark_results WHERE instr(?, ' ' || run || ' ') ORDER BY run",
        KW_VALUES(KW_TEXT(g_intern_string(runs->str))));
}

void kw_bench_report_clear(kw_bench_report *report)
{
    g_clear_pointer(&report->results, g_array_unref);
    g_clear_pointer(&report->runs, g_array_unref);
}
