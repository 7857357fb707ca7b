/* Keeps attribution from giving a kernel more events than the hardware can generate. */
#pragma once

#include "analysis/activities.h"

/* If a kernel in `activities` exceeds a counter's peak rate, limits the launches in `attribution`
 * to the peak rates and returns true: the caller then sums the activities again. */
bool kw_bound_impossible_rates(const kw_capture_gpu *gpu, const kw_activities *activities,
                               const kw_overlap *overlap, kw_attribution *attribution);
