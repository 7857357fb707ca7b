/* Pairs the scenarios of one sweep, for scaling studies and for ranking. */
#pragma once

#include "app/compare/pairs.h"

/* Zero-initialised fields select the defaults. */
typedef struct {
    kw_scaling scaling;
    const char *worker_parameters; /* comma-separated names; their product is the worker count */
    const char *size_parameter;    /* the parameter that holds the job size */
    double dimensions;             /* work is proportional to pow(size, dimensions) */
} kw_scenario_options;

/* Returns kw_pair for the kw_case of one sweep, or NULL if `options` does not apply to it. */
GArray *kw_pair_scenarios(const GPtrArray *cases, const kw_scenario_options *options,
                          kw_error *err);
