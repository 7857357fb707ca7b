/* Classifies Nsight Compute's metrics, and derives a launch's time and clocks from them. */
#pragma once

#include "import/profiles/profile.h"
#include "models/power/model.h"

#define KW_NCU_DEVICE "device__attribute_display_name"

/* False for device attributes, and for metrics whose value is a list. */
bool kw_ncu_is_stored(const char *name);

/* True if the metric is additive over launches. */
bool kw_ncu_is_count(const char *name, const char *unit);

/* Sets time_s, core_mhz and mem_mhz of `launch` from the profile's pending values. */
void kw_ncu_set_time_and_clocks(const kw_profile *profile, kw_profile_launch *launch);

/* The ncu command line that collects the inputs of `model`. Free the result with g_free. */
char *kw_format_ncu_command(const kw_model *model);
