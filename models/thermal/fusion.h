/* Corrects the counters' prediction of each period by the power that the temperatures show. */
#pragma once

#include "models/thermal/kalman.h"
#include "models/thermal/period.h"

typedef struct {
    const kw_thermal_model *thermal;
    const kw_thermal_filter *filter;

    /* Private, and zero at the start. */
    kw_kalman_state state;
    kw_counted_period previous;
    double plate_w, slow_w;
    double idle_core_c, idle_s; /* the mean over the idle time so far, and that time */
    double first_core_c, first_power_w;
    bool has_core_changed, has_power_changed;
    double innovation_squares, measurement_count;
} kw_thermal_fusion;

/* Writes a correction for each period, whose `share` is 1, or 0 if the temperatures say nothing
 * about that period. Returns NULL, or else why the corrections must not be used. */
const char *kw_fuse_periods(kw_thermal_fusion fusion, const kw_counted_period *periods,
                            const kw_thermal_features *features, size_t period_count,
                            kw_thermal_correction *corrections);

/* Returns the correction of the next period from that and the earlier ones alone. */
kw_thermal_correction kw_fuse_next_period(kw_thermal_fusion *fusion,
                                          const kw_counted_period *period,
                                          const kw_thermal_features *features);
