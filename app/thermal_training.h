/* Fits thermal models to recorded runs. */
#pragma once

#include "app/thermal_series.h"

/* Fits each filter that the latest matching runs support. Fails if they support none. */
bool kw_train_thermal_model(kw_db *db, const kw_thermal_training *options,
                            kw_thermal_model *thermal, kw_error *err);
