/* Runs a program once for each scenario of a parameter grid and each repeat. */
#pragma once

#include "app/sweep/sweep_config.h"
#include "prediction/model_resolver.h"

typedef struct {
    int64_t sweep_id;
    int exit_status; /* 128 + the signal if interrupted, or else that of the first failed trial */
} kw_sweep_result;

/* Sets `result` on failure too. A failed trial does not fail the sweep. `resolver` is used if the
 * GPU has no meter. */
bool kw_run_sweep(const kw_sweep_config *config, kw_model_resolver *resolver,
                  kw_sweep_result *result, kw_error *err);
