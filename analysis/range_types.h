/* The types that the files which sum NVTX ranges share. */
#pragma once

#include "analysis/activities.h"

/* One GPU's run, after attribution. */
typedef struct {
    const kw_timeline *timeline;
    const kw_overlap *overlap;
    const kw_attribution *attribution;
    const kw_activities *activities;
} kw_attributed_run;

/* The indexes of the start and the end of an instance, among all edges of its process. */
typedef struct {
    size_t start, end;
} kw_edge_pair;
