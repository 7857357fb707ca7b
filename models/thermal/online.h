/* Corrects predictions by the temperatures as both arrive, from the past alone. */
#pragma once

#include "models/thermal/fusion.h"

constexpr size_t KW_MAX_PENDING_READINGS = 128;

/* The caller sets the first three fields, and the others start as zeros. It must not be moved after
 * the first reading. */
typedef struct {
    const kw_model *model;
    kw_thermal_model thermal;
    double limit_w; /* NAN if unknown */

    kw_thermal_fusion fusion; /* its filter is NULL until the first reading shows the sensors */
    kw_thermal_history history;
    /* A ring of the readings that are ahead of the samples, which can arrive in batches. */
    kw_temperature_sample pending[KW_MAX_PENDING_READINGS];
    size_t added_count, consumed_count;
    kw_period_sum sum;
    kw_thermal_correction correction; /* of the latest complete period */
} kw_online_fusion;

/* Times are seconds on any one clock. */
void kw_add_online_reading(kw_online_fusion *online, kw_temperature_sample reading);

/* Adds the sample that ends at end_s, and sets input->correction. */
void kw_correct_online_sample(kw_online_fusion *online, double end_s, kw_model_input *input);
