/* Makes and describes the thermal calibration of one GPU. */
#pragma once

#include "models/thermal/filter.h"
#include "prediction/model_resolver.h"

typedef struct {
    kw_thermal_model thermal;
    char *path; /* of the calibration file; free it with g_free */
} kw_thermal_calibration;

/* Runs the reference workloads on the first visible GPU, and fits its temperatures to the power
 * that base_model, or else the GPU's default model, predicts. It reads no meter. */
bool kw_calibrate_without_meter(const char *db_path, json_t *base_model, const char *capture_prefix,
                                kw_thermal_calibration *result, kw_error *err);

/* Fits the GPU's calibration runs to its meter, and logs where the file is. `document` is the model
 * that was trained on them. A failure is only logged. */
void kw_calibrate_with_meter(kw_db *db, const char *uuid, json_t *document);

/* Returns whether predictions on the GPU can use temperatures, and describes how or why not. */
bool kw_describe_thermal_calibration(kw_model_resolver *resolver, const char *uuid,
                                     const char *device, const char *counter_source,
                                     kw_error *description);
