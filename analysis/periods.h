/* Says when each activity ran, at the time scale of the GPU's temperatures. */
#pragma once

#include "analysis/activities.h"

/* The time of one activity in one clock state and one period. */
typedef struct {
    uint32_t period, activity_index, clock_state;
    double time_s;
} kw_period_share;

typedef struct {
    double period_s; /* period 0 starts with the run */
    GArray *shares;  /* kw_period_share, by period */
    GArray *counts;  /* double: each of the GPU's counters in each period; NAN if some is missing */
} kw_periods;

/* The arrays are NULL if the GPU has no temperatures, or no counters that run beside the program.
 */
kw_periods kw_split_into_periods(const kw_timeline *timeline, const kw_overlap *overlap,
                                 const kw_activities *activities);
