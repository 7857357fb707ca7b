/* One parsed row of a workload table. */
#pragma once

#include "import/capture/store_observations.h"

typedef struct {
    size_t source_line;
    const char *device, *scope;
    const char *counter_source; /* NULL if observation.counts is NULL */
    double limit_w;             /* NAN if it is not given */
    kw_observation observation;
} kw_workload_row;
