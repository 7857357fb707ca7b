/* Checks a GPU's energy counter against its power limit and its power readings. */
#pragma once

#include "profiler/capture/capture.h"

/* Sets is_rejected on the ticks of each interval in which the counter is implausible, so that no
 * energy or label is computed from them. Returns a new message on the first one, or NULL. */
char *kw_reject_implausible_ticks(const kw_capture_gpu *gpu);
