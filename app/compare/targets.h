/* Predicts one run on its own GPU and on candidate GPUs. */
#pragma once

#include "prediction/prediction_set.h"

typedef struct {
    const char *run_name;            /* see kw_find_run */
    const char *const *target_names; /* model files or bundled names; NULL-terminated */
    kw_selection selection;
} kw_target_options;

/* Returns kw_prediction_set elements: the run's own GPU at the recorded clocks, then each target.
 * They have the same rows and totals, in one order. NULL on failure. It stores nothing. */
GArray *kw_predict_targets(kw_model_resolver *resolver, const kw_target_options *options,
                           kw_error *err);
