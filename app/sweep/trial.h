/* Runs one scenario of a sweep once, and stores the result. */
#pragma once

#include "app/sweep/child_process.h"
#include "app/sweep/sweep_config.h"
#include "prediction/model_resolver.h"

typedef struct {
    const kw_sweep_config *config;
    int64_t id;
    char *name, *command; /* with credentials redacted */
    GStrv redacted_argv;
    kw_grid grid;
    GPtrArray *template_texts;
    bool runs_kernwatt;     /* the program is kernwatt itself, and is passed --db */
    bool records_itself;    /* runs_kernwatt, or config->records_itself */
    kw_recording recording; /* the fields that all trials share */
    kw_meter_selection meter;
    kw_model_resolver *resolver;
    kw_gpu_settings gpu_settings;
    kw_signal_monitor signals;
} kw_sweep_state;

/* `repeat` counts from 1. If a signal interrupts the trial, its run is marked as partial, no trial
 * is stored, and `exit_status` is 0. */
bool kw_run_trial(kw_sweep_state *sweep, size_t scenario_index, size_t repeat, int *exit_status,
                  kw_error *err);
