/* Predicts and stores the energy of a GPU's NVTX ranges, at the recorded clocks. */
#pragma once

#include "prediction/inputs.h"

/* Call it inside the transaction that stored the rows of `input` in `forecast`. */
void kw_store_range_predictions(kw_db *db, int64_t forecast, const kw_prediction_input *input);
