/* Runs one trial of a sweep in a child process. The parent forwards the program's output, and
 * detects an interruption even if the program ignores the signal. */
#pragma once

#include "app/record/record_run.h"
#include "app/sweep/gpu_settings.h"

#include <signal.h>
#include <stdio.h>

/* While it is open, SIGINT, SIGQUIT, SIGTERM and SIGHUP are blocked and read from `fd`. */
typedef struct {
    int fd;
    int stop_signal; /* the last of those signals that was received, or 0 */
    sigset_t saved_mask;
} kw_signal_monitor;

bool kw_signal_monitor_open(kw_signal_monitor *signals, kw_error *err);
bool kw_is_stop_requested(kw_signal_monitor *signals);
void kw_signal_monitor_close(kw_signal_monitor *signals);

typedef struct {
    const char *db_path;
    kw_record_config config;
    bool records_itself; /* the program is executed without being recorded */
    const kw_gpu_settings *gpu_settings;
    FILE *output_stream; /* receives a recorded program's standard output */

    /* Results. */
    int exit_status;
    int64_t run;     /* 0 if the program records itself */
    GString *output; /* the first 16 MiB of a recorded program's standard output are appended */
} kw_child;

/* No database may be open, because SQLite's locks do not survive a fork. */
bool kw_run_child(kw_child *child, kw_signal_monitor *signals, kw_error *err);
