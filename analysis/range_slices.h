/* Sums the share of each slice in the usable instances of each NVTX range. */
#pragma once

#include "analysis/edge_shares.h"
#include "analysis/range_totals.h"

typedef struct {
    uint32_t range_index; /* in capture->ranges */
    kw_slice_share share;
} kw_range_slice;

/* An instance contains the shares of the edges after edges.start, up to and including edges.end. */
typedef struct {
    uint32_t range_index, weight;
    kw_edge_pair edges;
} kw_weighted_instance;

/* Appends a kw_range_slice to `range_slices` for each slice of each range in `instances`
 * (kw_weighted_instance). Each share is read once for each range that contains it. */
void kw_append_range_slices(GArray *range_slices, kw_edge_shares *shares, const GArray *instances);
