/* Runs benchmarks of the suite, and stores each result as a metered run. */
#pragma once

#include "app/bench/session.h"

typedef struct {
    GArray *results; /* kw_benchmark_result, one for each benchmark and variant */
    GArray *runs;    /* int64_t: the stored run of each result; empty with verifies_only */
    guint failed_count;
    int exit_status; /* on failure, that of the last helper: 128 + N after signal N */
} kw_bench_report;

/* A benchmark that fails is a result with passed = 0, not an error. Clear `report` in any case. */
bool kw_run_benchmarks(const kw_bench_options *options, kw_bench_report *report, kw_error *err);

/* Selects the rows of the view benchmark_results that belong to `report`. */
sqlite3_stmt *kw_query_bench_report(kw_db *db, const kw_bench_report *report);

void kw_bench_report_clear(kw_bench_report *report);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_bench_report, kw_bench_report_clear)
