/* The options and the state of one execution of the benchmark suite. */
#pragma once

#include "app/record/meter_selection.h"
#include "db/benchmarks.h"
#include "kernels/bench/suite.h"
#include "prediction/model_resolver.h"

typedef struct {
    const char *db_path;
    char *const *names;    /* NULL-terminated names from kw_suite; empty selects all */
    unsigned variant_mask; /* bit i selects kw_variant i */
    bool allows_host_only; /* without a GPU, run the host variants instead of failing */
    const char *size;      /* decimal; NULL selects each benchmark's default */
    double window_s;
    double host_fraction; /* of the work in the symmetric variant */
    double host_power_w;  /* NAN if not stated */
    bool adds_counted_runs;
    bool verifies_only; /* run each benchmark briefly, and record and store nothing */
    kw_meter_config meters;
    kw_model_resolver *resolver; /* predicts the energy of a GPU that has no meter */
} kw_bench_options;

typedef struct {
    const kw_suite_entry *entry;
    kw_variant variant;
    int64_t size;
} kw_bench_task;

typedef struct {
    const kw_bench_options *options;
    kw_db *db;
    kw_meter_selection meter;
    double window_s; /* options->window_s, extended for a slow meter; 0 to verify only */
    int exit_status; /* of the last recorded helper */

    /* Attributes of the first visible GPU, if a task needs it. */
    double meter_period_s; /* 0 if it has no meter */
    bool has_counters;
} kw_bench_session;
