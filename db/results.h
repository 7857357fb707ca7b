/* Reads the work, time and energy of stored runs in one form, for comparisons. */
#pragma once

#include "db/db.h"

typedef enum {
    KW_SELECT_RUN,
    KW_SELECT_NAME,
    KW_SELECT_SWEEP,
    KW_SELECT_VARIANT,
    KW_SELECT_DEVICE,
    KW_SELECT_ALL
} kw_selector;

/* A benchmark's result, a table's workload at its highest clocks, or a whole run. Unknown values
 * are NAN or NULL. */
typedef struct {
    int64_t run, scenario;  /* scenario is 0 outside a sweep */
    const char *name;       /* the run's */
    const char *parameters; /* the scenario's label */
    const char *benchmark, *variant, *device, *dwarf, *throughput_unit, *energy_from, *scope;
    double level, size, host_share, repeats, gflops, throughput;
    double time_s, time_error_s, energy_j, energy_error_j; /* with their standard errors */
    double tick_j;       /* the energy of one tick of the run's meters: their resolution */
    double host_power_w; /* as stated for its sweep */
    bool is_host_run;    /* the run has no GPU */
    bool is_idle;        /* the run's GPUs have no launches and no rise in power */
    bool is_counted;     /* counters were on; set only for a whole run */
    bool is_shared;      /* another process used one of the run's GPUs during its launches */
    bool is_partial;     /* the run was killed, or part of its capture is missing */

    /* These are set only for an NVTX range of a run, whose time and energy are per work_unit. */
    const char *range, *work_unit; /* its path; "unit" or "instance" */
    double unit_count, instance_count;
} kw_result;

/* True if throughput_unit is a unit per second. */
bool kw_has_rate(const kw_result *result);

/* Returns throughput * time_s, or NAN if the throughput is not a rate. */
double kw_compute_result_work(const kw_result *result);

typedef struct {
    size_t failed_count;
    size_t partial_count; /* the part of failed_count with is_partial */
} kw_skipped_results;

/* Returns an array of kw_result whose text is in `strings`. Results of failed runs are skipped, and
 * added to `skipped`.
 *
 * For KW_SELECT_SWEEP, `value` is an id or the name of the latest such sweep, and results are in
 * grid order. For KW_SELECT_DEVICE, it is a device name or whole words of one. */
GArray *kw_select_results(kw_db *db, kw_selector selector, const char *value, GStringChunk *strings,
                          kw_skipped_results *skipped);

typedef struct {
    const char *name, *value;
    double number;
} kw_parameter;

/* Returns an array of kw_parameter whose text is in `strings`. */
GArray *kw_read_parameters(kw_db *db, int64_t scenario, GStringChunk *strings);
