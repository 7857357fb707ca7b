/* Divides the prediction of a GPU's run among its slices.
 *
 * A slice is the launches of one shape and similar durations in one clock state. Launch
 * configurations and NVTX ranges are sums of shares of slices, so they add up to the run's rows
 * under any power limit and at any clocks. */
#pragma once

#include "prediction/operating_point.h"

typedef struct {
    int64_t id;
    guint part_index;   /* the index of the run's model input that contains the slice */
    double uncertainty; /* of the attribution, from 0 to 1 */
} kw_stored_slice;

typedef struct kw_slices {
    const kw_prediction_input *whole; /* the GPU's run */
    GArray *items;                    /* kw_stored_slice */
    GArray *model_inputs;             /* kw_model_input, for each of `items` */
    GHashTable *indexes;              /* a slice's id -> its index in `items`, plus one */
    GHashTable *range_periods;        /* a cache: a range's id -> its kw_find_range_periods */
} kw_slices;

typedef struct kw_share {
    guint slice_index;
    double time_fraction, count_fraction;
    double change_offset;    /* see kw_compute_change_offset */
    double outside_fraction; /* see kw_compute_outside_fraction */
} kw_share;

/* The result has no items if the run was stored without slices. `whole` must outlive it. */
kw_slices *kw_read_slices(const kw_prediction_input *whole);

/* Reads the columns slice, time_s, count_fraction and nvtx_range (0 for none) of `row`, starting at
 * first_column. Returns false if `slices` lacks that slice. */
bool kw_read_share(const kw_slices *slices, sqlite3_stmt *row, int first_column, kw_share *share);

/* Returns an estimate for each slice; free it with g_free. Those of a part add up to the part's
 * estimate in the whole run. Writes the clocks that kw_estimate_model_inputs returns for the run.
 */
kw_estimate *kw_estimate_slices(const kw_slices *slices, kw_operating_point setting,
                                kw_clocks *clocks);

/* `estimates` comes from kw_estimate_slices. */
kw_estimate kw_estimate_share(const kw_slices *slices, const kw_estimate *estimates,
                              kw_share share);

void kw_slices_free(kw_slices *slices);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kw_slices, kw_slices_free)
