/* Attribution of aggregate samples. They cannot separate kernels and may lack counters, but they
 * are the only data on a kernel that no individual sample covers. */
#pragma once

#include "models/attribution/class_rates.h"

/* Imputes each NAN count of the aggregate slots, then sets the rates of the unfitted classes. */
void kw_apply_aggregate_samples(const kw_overlap *overlap, const kw_proxy_counter *proxies,
                                kw_attribution *attribution);
