/* Propagates a model's error through sums and differences of predicted energies. */
#pragma once

#include "prediction/prediction_set.h"

/* The per-term energies in `estimate` determine how much error two predictions have in common. */
typedef struct {
    const kw_model *model; /* NULL for a sum over several models */
    kw_estimate estimate;
    double half_width_j;
} kw_predicted_energy;

/* Adds `weight` times `row` to `sum`, which must start zeroed. The row's model is interned in
 * `models`, a table from owned strings to owned kw_model, so equal models have equal addresses. */
void kw_add_predicted_energy(GHashTable *models, kw_predicted_energy *sum, const kw_prediction *row,
                             double weight);

/* Adds `weight` times `addend` to `sum`, which must start zeroed. */
void kw_predicted_energy_add(kw_predicted_energy *sum, const kw_predicted_energy *addend,
                             double weight);

/* Returns the half-width of the interval of a - scale * b. Either operand may be zeroed. */
double kw_compute_difference_half_width_j(const kw_predicted_energy *a,
                                          const kw_predicted_energy *b, double scale);
