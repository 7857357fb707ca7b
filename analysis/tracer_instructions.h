/* Takes the instructions that tracing adds out of a run in bursts. */
#pragma once

#include "analysis/timeline_types.h"

/* CUPTI times a kernel by adding instructions to each warp. This measures them where the counters
 * run on after tracing, and subtracts them from the traced samples. The timeline must have one slot
 * for each sample. */
void kw_remove_tracer_instructions(kw_timeline *timeline, const GArray *shapes);
