/* Attribution for coarse sources (GPM and utilisation), whose samples are far longer than kernels.
 */
#pragma once

#include "analysis/timeline_types.h"
#include "models/attribution/attribute.h"

/* These add KW_TRACED_SM_COUNTER to a GPU whose source is utilisation. The first allocates it,
 * before the slots are built, and the second computes it from the launches' grids. */
void kw_add_sm_counter(kw_capture_gpu *gpu);
void kw_compute_sm_counter(const kw_timeline *timeline, const kw_overlap *overlap,
                           const GArray *shapes);

/* Sets each slot's minimum busy fraction, so that a sample's lag is not read as untraced work. */
void kw_bound_coarse_busy_time(kw_timeline *timeline);

/* Splits each sample among its launches in proportion to their time. */
kw_attribution kw_split_by_time(const kw_timeline *timeline, const kw_overlap *overlap);
