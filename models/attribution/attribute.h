/* Separates the counts of kernels that share samples. A sample's count is the sum of each class's
 * rate times its overlap with the sample; regression over all samples finds the rates. */
#pragma once

#include "models/attribution/class_rates.h"

/* `proxies` has counter_count elements. The NAN counts of aggregate slots are imputed in place. */
kw_attribution kw_attribute_counts(const kw_overlap *overlap, const kw_proxy_counter *proxies,
                                   size_t counter_count);

/* Makes kw_attribute_slot limit each launch to peak_rates, in events per second (0 for no bound).
 * If a whole sample exceeds a peak, the peaks are wrong for this GPU and none is set. */
void kw_set_max_rates(kw_attribution *attribution, const kw_overlap *overlap,
                      const double *peak_rates);

/* Returns the slot's row, and writes counter_count counts for each of its entries. If the slot has
 * a sample, they sum to it; otherwise they are computed from the rates. */
kw_slot_row kw_attribute_slot(const kw_attribution *attribution, const kw_overlap *overlap,
                              size_t slot, double *counts);

/* Sets the untraced class's rates to its mean over the sampled slots, for use in unsampled ones. */
void kw_estimate_untraced_rates(kw_attribution *attribution, const kw_overlap *overlap);

void kw_attribution_free(kw_attribution *attribution);
