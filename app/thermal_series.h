/* Reads the temperatures and power of recorded runs, for a thermal fit. */
#pragma once

#include "db/training_rows.h"
#include "models/training/fit_thermal.h"

#include <jansson.h>

/* Every pointer but `document` may be NULL. */
typedef struct {
    json_t *document;          /* the model file that predicts the runs; it names the device */
    const char *uuid;          /* use only this GPU */
    const char *const *groups; /* use only runs with a workload of these groups */
    /* If not 0, use only this run, and fit to its predicted power instead of a meter's. */
    int64_t reference_run;
} kw_thermal_training;

/* Adds each micro-benchmark's measured power, relative to the fit's, to the one model of
 * `document`. A reference run's predictions are multiplied by these. */
void kw_write_reference_factors(json_t *document, const kw_training_set *set,
                                const kw_fit_report *report);

/* Returns an empty array of kw_thermal_series that frees its elements' arrays. */
GArray *kw_create_series_array(void);

/* Returns the series of the latest matching runs, and sets the fitted_s and idle_c of `thermal`. It
 * also sets counting_w, if a meter shows that or it is 0. */
GArray *kw_read_thermal_series(kw_db *db, const kw_thermal_training *options,
                               kw_thermal_model *thermal);
