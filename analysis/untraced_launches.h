/* Estimates the launches between bursts, and from their pace the delay that tracing caused. */
#pragma once

#include "analysis/timeline_types.h"

/* Adds estimated launch totals for the untraced spans to `gpu` and to timeline->work, and sets
 * timeline->estimate. The timeline must have one slot for each sample. */
void kw_estimate_untraced_launches(kw_timeline *timeline, kw_capture_gpu *gpu,
                                   const GArray *shapes);
