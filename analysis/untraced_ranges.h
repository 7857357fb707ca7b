/* Accounts for the instances of NVTX ranges between bursts, whose launches are unknown. */
#pragma once

#include "analysis/range_instances.h"

/* Call it once, before the instances are summed. Long ranges keep their untraced instances, which
 * take the estimated launches. For the others, each untraced instance passes its count to the
 * traced instances whose signals resemble its own. */
void kw_reweigh_untraced_instances(kw_capture *capture);

/* Takes the time that tracing added out of each range's instances and idle time. */
void kw_remove_range_delays(kw_range_instances *ranges, const kw_capture *capture,
                            const kw_timeline *timeline, const kw_activities *activities,
                            double tracer_delay_s);
