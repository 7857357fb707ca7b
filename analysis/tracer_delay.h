/* Takes the time that tracing adds out of a run in bursts. */
#pragma once

#include "analysis/activities.h"

/* Shortens the idle time by timeline->estimate.tracer_delay_s, as far as it can. Returns the
 * seconds that it removed. */
double kw_remove_tracer_delay(kw_activities *activities, const kw_timeline *timeline);
