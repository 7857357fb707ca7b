/* Finds the phases of a run: the times in which it has one mix of kernels and one power. */
#pragma once

#include "analysis/metered_total.h"
#include "analysis/timeline.h"

/* Returns a GArray of kw_interval for each phase inside `window`, in order of first appearance: its
 * ticks with counters off, away from its ends. A phase that recurs is one. It is omitted if it is
 * idle, too short, or has no sample of its own. A run with no steady phase gives one array of all
 * such ticks, if they are enough. */
GPtrArray *kw_find_steady_phases(const kw_timeline *timeline, const kw_overlap *overlap,
                                 const kw_metered_total *meter, kw_span window);
