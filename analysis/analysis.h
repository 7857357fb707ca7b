/* Turns a capture into per-GPU results. It is the entry point of this directory, and uses no
 * database. */
#pragma once

#include "analysis/activities.h"
#include "analysis/label_mixes.h"
#include "analysis/measurement.h"
#include "analysis/observations.h"
#include "analysis/periods.h"
#include "analysis/range_instances.h"

typedef struct {
    const kw_capture_gpu *gpu;
    kw_launch_trace work;     /* the launches and launch totals inside the run */
    kw_activities activities; /* the time and counts of each kernel */
    GArray *gaps;             /* kw_gap: spans with no samples, or spent on replay */
    GArray *observations;     /* kw_observation, for each usable window */
    kw_range_instances ranges;
    kw_label_mixes label_mixes;
    kw_periods periods;
    kw_measurement measurement;
    double shared_s;       /* launch time in which another process also used the GPU */
    double tracer_delay_s; /* idle time that tracing added, and that `activities` omit */
} kw_gpu_analysis;

typedef struct {
    GArray *gpus;     /* kw_gpu_analysis: the GPUs with launches, or all GPUs if none has any */
    GPtrArray *notes; /* warnings for the user, the capture's own first */
} kw_analysis;

/* A secondary track repeats the primary one's run, so it gets no energy and no ranges. */
typedef enum { KW_PRIMARY_TRACK, KW_SECONDARY_TRACK } kw_track_role;

/* Modifies `capture` in place, so call it once for each capture. The result points into `capture`.
 */
kw_analysis kw_analyze_capture(kw_capture *capture, kw_track_role role);

void kw_analysis_clear(kw_analysis *analysis);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_analysis, kw_analysis_clear)
