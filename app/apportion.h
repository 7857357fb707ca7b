/* Splits a recording's metered energy among its kernels and ranges, by a model fitted to the same
 * run's meter. */
#pragma once

#include "prediction/model_resolver.h"

/* Stores the split of `run` in one transaction; it does nothing for GPUs with no metered energy or
 * no counters. A device with no model gets the nearest bundled one, adapted to the run. */
bool kw_apportion_run(kw_model_resolver *resolver, int64_t run, kw_error *err);
