/* Checks that a device has a model before a program is recorded. */
#pragma once

#include "prediction/model_resolver.h"
#include "profiler/recorder/recording.h"

/* Fails if the device has no model, or one that cannot be reduced to the device's counters.
 * `resolver` is a kw_model_resolver, so this can be the device callback of a kw_recording. */
bool kw_require_device_model(void *resolver, const kw_sampled_device *device, kw_error *err);
