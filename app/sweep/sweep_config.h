/* The options of a sweep. */
#pragma once

#include "app/record/meter_selection.h"
#include "app/sweep/gpu_settings.h"

#include <stdio.h>

/* When to continue the latest stored sweep with the same plan, instead of starting a new one. */
typedef enum { KW_RESUME_INTERRUPTED, KW_RESUME_ALWAYS, KW_RESUME_NEVER } kw_resume_mode;

/* The lists are NULL-terminated, and all but `argv` may be NULL. {NAME} is substituted in `argv`,
 * `variables`, `results_pattern` and the templates. */
typedef struct {
    const char *db_path;
    const char *name; /* NULL for the command line */
    char *const *argv;
    char *const *parameters; /* NAME=A,B... */
    char *const *variables;  /* NAME=TEXT */
    char *const *template_paths;
    const char *results_pattern; /* a glob; NULL reads the results from standard output */
    const char *device;          /* if not NULL, no GPU is recorded and the runs get this device */
    const char *gpu_settings[KW_GPU_SETTING_COUNT]; /* comma-separated values, or NULL */
    int repeat_count;
    kw_resume_mode resume_mode;
    bool records_itself, is_host_only;
    double host_power_w; /* NAN if unknown */
    kw_meter_config meters;
    FILE *program_output; /* receives the program's standard output */

    /* Called before each trial. remaining_s is NAN until one trial has finished. */
    void (*on_progress)(const char *label, size_t done_count, size_t trial_count,
                        double remaining_s);
} kw_sweep_config;
