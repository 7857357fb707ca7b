/* Selects the benchmarks, variants and sizes to run. */
#pragma once

#include "app/bench/session.h"

/* Returns kw_bench_task, or NULL on failure. If a task needs a GPU, probes the first visible one,
 * sets its attributes in `session`, and hides the others through CUDA_VISIBLE_DEVICES. */
GArray *kw_plan_tasks(kw_bench_session *session, kw_error *err);
