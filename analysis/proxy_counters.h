/* The proxy counters from which counters that aggregate samples omit are imputed. */
#pragma once

#include "models/attribution/attribute.h"
#include "profiler/capture/capture.h"

/* Writes gpu->counter_count entries to `proxies`. A counter with no proxy maps to itself. */
void kw_find_proxy_counters(const kw_capture_gpu *gpu, kw_proxy_counter *proxies);

/* True if each value is a valid count, or is NAN and its proxy's value is a valid count. */
bool kw_is_valid_aggregate(const float *counts, const kw_proxy_counter *proxies,
                           size_t counter_count);
