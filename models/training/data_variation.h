/* Learns how much each unit's energy depends on the values that it processes. */
#pragma once

#include "models/training/training_rows.h"

/* Sets data_variation in the terms of a fitted model, from pairs of micro-benchmarks that have the
 * same counts. With too few pairs it changes nothing. */
void kw_fit_data_variation(kw_model *model, const kw_training_row *rows, size_t row_count);
