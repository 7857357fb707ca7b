/* The options of one recording. */
#pragma once

#include "common/error.h"
#include "profiler/capture/job_rank.h"

#define KW_DEFAULT_DETAIL_S 120
#define KW_DEFAULT_OVERHEAD_PERCENT 0 /* if positive, bursts are the default */
#define KW_OPERATORS_OVERHEAD_PERCENT 2

/* A GPU, and what a recording counts on it. */
typedef struct {
    const char *name, *source;
    const char *const *counters; /* NULL-terminated; NULL if the names are not known in advance */
} kw_sampled_device;

typedef struct {
    char *const *argv;
    char *const *stored_argv; /* if not NULL, stored as the command line instead of argv */
    const char *name, *group; /* a NULL name selects the command line */
    bool meter, counters;
    const char *source;    /* the only counter source to try; NULL selects the best available */
    const kw_rank *rank;   /* the job that the run belongs to, or NULL */
    bool exact;            /* count by replay instead of sampling; disables the meter */
    bool labels_operators; /* label a sample of the launches with PyTorch's operators */
    bool skips_hits;       /* do not count cache hits in replay, which is faster */
    bool allow_missing_sources; /* record the run even without a GPU or its meter */
    bool ignores_gpus;          /* record only the host */
    bool has_monotonic_windows; /* the program times its windows with kw_get_time_ns */
    char *const
        *environment_overrides; /* NAME=VALUE, added to the program's environment; or NULL */
    int output_fd, error_fd;    /* if not 0, the program's standard output and error */
    double delay_s, duration_s; /* 0 means no delay, and no limit */
    double detail_s;            /* length of the initial detailed period; 0 selects the default */
    bool detaches_cupti;        /* between bursts */
    bool is_continuous;         /* overhead_percent bounds only the operator labels */
    double overhead_percent;    /* if positive, record in bursts within this slowdown */

    /* If not NULL, it must return true for at least one GPU, or the program is not started. */
    bool (*accepts_device)(void *context, const kw_sampled_device *device, kw_error *err);
    void *context;
} kw_recording;
