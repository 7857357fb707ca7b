/* Trains the models that predict an imported log's energy from its temperatures. */
#pragma once

#include "db/db.h"
#include "models/power/model_file.h"
#include "models/thermal/filter.h"

typedef struct {
    json_t *document; /* a model file with one model, of the counter source "temperature" */
    kw_model model;
    kw_thermal_filter filter; /* the best one */
    guint series_count;       /* of GPUs in logs */
    size_t position_count;    /* of the GPUs of one machine that have filters of their own */
    /* The relative errors of the energy with each series left out; NAN if there is only one. */
    double mean_error, max_error;
} kw_log_model;

/* Returns a kw_log_model for `device`, or if that is NULL for each device, that has logs with
 * temperatures and power. A device whose logs cannot be fitted is skipped, and `error` is then the
 * cause. */
GArray *kw_train_log_models(kw_db *db, const char *device, kw_error *error);
