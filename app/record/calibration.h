/* Records the calibration passes on the first visible GPU, and trains its models. */
#pragma once

#include "app/record/meter_selection.h"
#include "app/training.h"

typedef struct {
    const char *db_path;
    kw_meter_config meters;
    json_t *base_model;         /* the model to adapt, or NULL */
    const char *model_path;     /* the model file to write, or NULL */
    const char *capture_prefix; /* see kw_pass */
    bool is_quick;              /* runs only the workloads that adapting base_model needs */
    bool skips_replay;
    bool sweeps_clocks, sweeps_power_limits; /* only these change settings, which are restored */
} kw_calibration_config;

/* Sets `scope` to the scope of the meter that provided the labels. */
bool kw_calibrate_gpu(const kw_calibration_config *config, kw_trained_models *models,
                      const char **scope, kw_error *err);
