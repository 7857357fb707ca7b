/* Stores the metered energies of a run's NVTX ranges. Call the two functions in this order. */
#pragma once

#include "db/db.h"
#include "prediction/input_types.h"

typedef struct {
    double energy_j, half_width_j; /* the latter omits the uncertainty of the GPU's total */
} kw_part_energy;

/* Gives each range of the GPU its share of `parts`, which has an element for each model input. */
void kw_store_modelled_ranges(kw_db *db, const kw_prediction_input *input,
                              const kw_part_energy *parts);

/* Replaces that by the meter's own reading where a range fills the meter's ticks, and scales its
 * nested ranges alike. Then adds the uncertainty of the correction for counting, and sets
 * measured_energy_j where that is small. */
void kw_store_measured_ranges(kw_db *db, int64_t run);
