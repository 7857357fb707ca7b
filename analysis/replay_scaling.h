/* Scales the counts of replayed launches to all launches of a run recorded with --exact. */
#pragma once

#include "models/attribution/attribute.h"
#include "profiler/capture/capture.h"

/* Inserts each replayed launch into gpu->launches at the end of its replay's span, and shortens
 * that span. A shape that is replayed again in a later window gets a new shape index. */
void kw_merge_replayed_launches(kw_capture *capture, kw_capture_gpu *gpu);

/* Returns each class's rates. A counter that no matching replay read has the rate NAN. */
kw_attribution kw_compute_replay_rates(const kw_capture *capture, const kw_capture_gpu *gpu,
                                       const kw_overlap *overlap);
