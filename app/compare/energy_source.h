/* Selects each case's energy source, and computes the statistics of its repeats. */
#pragma once

#include "app/compare/cases.h"

/* Each case retains only the repeats of one energy source and scope. For `host_power_w`, see
 * kw_compare_options. */
bool kw_compute_case_statistics(kw_comparison *comparison, double host_power_w, kw_error *err);
