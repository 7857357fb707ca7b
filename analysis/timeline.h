/* Divides one GPU's run into slots: one for each valid sample, and filler slots between them. */
#pragma once

#include "analysis/timeline_types.h"

/* Removes the GPU's launches and launch totals outside capture->span, and returns the others. */
kw_launch_trace kw_clip_launches(const kw_capture *capture, kw_capture_gpu *gpu);

/* Clips `gpu` to the run, and points into it. Time spent on replay gets no slot. */
kw_timeline kw_timeline_build(const kw_capture *capture, kw_capture_gpu *gpu);
void kw_timeline_free(kw_timeline *timeline);

/* `timeline` must outlive the result. */
kw_overlap kw_timeline_build_overlap(const kw_timeline *timeline);

/* Adds `state` to the running mean `mean` with the weight time_s. `mean` starts as all zeros. */
void kw_gpu_state_add(kw_gpu_state *mean, const kw_gpu_state *state, double time_s);
