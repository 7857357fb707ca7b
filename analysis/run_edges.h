/* Divides the two ticks that a run covers only in part. */
#pragma once

#include "profiler/capture/energy_counter.h"

/* Returns the energy to add to a division of those ticks by time. It is not 0 where the power
 * changes with the run's start or end, as for a block of code that is busy from end to end.
 * `intervals` is an array of kw_interval. */
double kw_compute_edge_correction_j(const kw_capture_gpu *gpu, const GArray *intervals,
                                    kw_span run);
