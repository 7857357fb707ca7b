/* Says which slots between bursts are estimated, and which hold work that nothing explains. */
#pragma once

#include "analysis/timeline_types.h"

/* Sets is_estimated and min_busy_fraction. Call it after the counters' bounds are set. */
void kw_mark_slots_between_bursts(kw_timeline *timeline);
