/* Reports each GPU's power and energy at a fixed interval. */
#pragma once

#include "app/monitor/live_energy.h"

typedef struct {
    const char *db_path;
    const char *job;             /* if not NULL, the totals are stored under this job ID */
    const char *prometheus_path; /* may be NULL */
    const char *counter_source;  /* see kw_live_energy_start */
    double interval_s;
    double duration_s; /* 0 for no limit */
    bool reads_meter;
    kw_model_resolver *resolver; /* the monitor sets its `db` while it runs */

    /* Optional. on_report is called after each interval, and once more at the end. */
    void (*on_start)(void *context);
    void (*on_report)(const kw_live_energy *live, void *context);
    void *context;
} kw_monitor_config;

/* Returns after duration_s, or on SIGINT, SIGTERM or SIGHUP. Those signals stay blocked. */
bool kw_run_monitor(const kw_monitor_config *config, kw_error *err);

/* Runs the monitor of config->job in a daemon, and returns once it has started or failed. */
bool kw_detach_monitor(const kw_monitor_config *config, kw_error *err);
