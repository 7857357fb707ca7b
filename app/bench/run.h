/* Starts the benchmark helpers, parses their reports, and stores the results. */
#pragma once

#include "app/bench/session.h"

/* Returns a result with the task's static attributes and passed = 0. */
kw_benchmark_result kw_init_task_result(const kw_bench_session *session, const kw_bench_task *task);

/* Runs `tasks` briefly without recording, and completes their initialised `results`. */
bool kw_verify_tasks(kw_bench_session *session, const kw_bench_task *tasks, size_t task_count,
                     kw_benchmark_result *results, kw_error *err);

/* Records `task`, completes its initialised `result`, and stores that in the new run *run. */
bool kw_measure_task(kw_bench_session *session, const kw_bench_task *task,
                     kw_benchmark_result *result, int64_t *run, kw_error *err);
