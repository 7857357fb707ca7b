/* Summarises the steady-state windows of a run, from which training rows are made. */
#pragma once

#include "analysis/metered_total.h"
#include "analysis/timeline.h"

/* time_s and `counts` are per call. NAN means unknown. */
typedef struct {
    const char *group, *workload;
    double core_mhz, mem_mhz, time_s, power_w, temperature_c;
    double busy; /* the fraction of time in launches; NAN for a window that the program declared */
    bool capped;
    const double *counts; /* NULL if counters were off */
} kw_observation;

/* Returns a kw_observation for each window that the program declared, or else one from its first
 * launch to its last. A window with neither counts nor power is skipped. power_w comes from
 * `energy_intervals` (kw_interval), unless the counter source draws power. The array
 * owns the counts and the workloads' names. */
GArray *kw_observe_windows(const kw_capture *capture, const kw_timeline *timeline,
                           const kw_overlap *overlap, const kw_attribution *attribution,
                           const GArray *energy_intervals);

/* Appends to that array an observation with both counts and power for each steady phase of a run
 * that declared no window. Both are from the phase's ticks with counters off. */
void kw_observe_phases(const kw_capture *capture, const kw_timeline *timeline,
                       const kw_overlap *overlap, const kw_attribution *attribution,
                       const kw_metered_total *meter, GArray *observations);

/* Like kw_observe_windows with power alone, for the intervals of an external meter. It removes
 * gpu's counters. */
GArray *kw_observe_window_power(const kw_capture *capture, kw_capture_gpu *gpu,
                                const GArray *energy_intervals);
