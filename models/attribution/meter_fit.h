/* Fits a model's energies to a meter's readings of the same run.
 *
 * The model's errors are a Gaussian prior: factors that all parts share, such as a hardware unit's
 * coefficients, and one error for each item, such as a kernel. The meter observes the sum of the
 * parts in each block of time. So it separates items that run at different times, and the model
 * separates those that run together. */
#pragma once

#include <stddef.h>

constexpr int KW_MAX_ERROR_FACTORS = 32;

/* An item's work in one clock state. Standard deviations of one item's parts add linearly. */
typedef struct {
    size_t item_index;
    double energy_j; /* the model's, which kw_fit_to_meter replaces */
    double item_sd_j, factor_sds_j[KW_MAX_ERROR_FACTORS];
} kw_fitted_part;

typedef struct {
    size_t part_index, block_index;
    double fraction; /* those of a part add up to 1 */
} kw_block_share;

typedef struct {
    double measured_j;
    double timing_sd_j; /* of the energy that the meter may have put in an adjacent block */
    double offset_j;    /* what the model gives the block beyond its shares of the parts */
} kw_meter_block;

typedef struct {
    kw_fitted_part *parts;
    const kw_block_share *shares;
    const kw_meter_block *blocks;
    size_t part_count, share_count, block_count, item_count;
} kw_meter_fit;

/* Replaces the parts' energies by non-negative ones that add up to the measured energy, and writes
 * the standard deviation of each item's energy to item_sds_j. Time is O(block_count^2) for each
 * item. Returns false, with undefined energies, if an input is not finite or all energies are 0. */
bool kw_fit_to_meter(const kw_meter_fit *fit, double *item_sds_j);
