/* The types that the stages of attribution share. */
#pragma once

#include "models/attribution/overlap.h"

constexpr int KW_MAX_ATTRIBUTED_COUNTERS = 64;

typedef struct {
    size_t counter_count;
    double *rates; /* counter_count per class: events per second of work_s */
    /* Per class: near 0 if the samples determine its rates, and near 1 if they determine only its
     * sum with adjacent classes. NAN if no sample covers it. */
    double *uncertainty;
    double max_rates[KW_MAX_ATTRIBUTED_COUNTERS]; /* per counter, for any launch; 0 for no bound */
    bool has_max_rates;
} kw_attribution;

/* The counter from which one that aggregate samples lack is imputed. A counter that is never
 * missing is its own proxy. */
typedef struct {
    size_t counter_index;
    double prior_ratio; /* the imputed counter divided by the proxy, in typical work */
} kw_proxy_counter;
