/* Records one pass over a set of the built-in workloads. */
#pragma once

#include "app/record/gpu_probe.h"
#include "app/record/record_run.h"

typedef struct {
    const char *name;
    const char *workload_set;                     /* the first argument of kernwatt-workloads */
    double warmup_s, window_s, window_at_limit_s; /* its remaining arguments */
    bool uses_counters;                           /* if false, the pass reads the meter */
    bool uses_replay;
    bool always_reads_meter; /* with counters too, for the thermal model */
    kw_meter_config meters;
    const char *capture_prefix; /* if not NULL, the capture is written to PREFIX-NAME.kwcap */
    const char *group;          /* NULL for KW_MICRO_GROUP */
} kw_pass;

/* Passes with sampled counters, with replayed counters, and with a meter that updates every
 * `period_s`. */
kw_pass kw_make_counted_pass(const char *workload_set, const char *capture_prefix);
kw_pass kw_make_replayed_pass(const char *workload_set, const char *capture_prefix);
kw_pass kw_make_metered_pass(const char *workload_set, const char *capture_prefix, double period_s);

/* A counted pass whose windows are long enough for the temperatures to follow. */
kw_pass kw_make_reference_pass(const char *capture_prefix);

/* Fails if the workloads fail, or if another process used the GPU during the pass. */
bool kw_record_pass(kw_db *db, kw_pass pass, int64_t *run, kw_error *err);
