/* Checks that the launches of a program can be traced on each visible GPU. */
#pragma once

#include "profiler/recorder/sampler_process.h"

/* Gives `sampler` a status of the probe "tracing" for each GPU. The first GPU is tested with a real
 * launch if kernwatt-workloads runs on it. Fails if the check cannot be completed. Call
 * kw_sampler_stop afterwards, on failure too. */
bool kw_probe_tracing(kw_sampler *sampler, kw_error *err);
