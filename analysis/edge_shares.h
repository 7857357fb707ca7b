/* Records the share of each slice in the work that precedes each edge of a process's ranges. */
#pragma once

#include "analysis/range_types.h"

/* A part of a kw_slice. Its fraction of the slice's counts is that of work_s. */
typedef struct {
    uint32_t slice_index;
    uint32_t edge; /* the first edge after the work; unused in sums over edges */
    double time_s, work_s, launch_count;
} kw_slice_share;

static inline void kw_slice_share_add(kw_slice_share *sum, const kw_slice_share *addend,
                                      double factor)
{
    sum->slice_index = addend->slice_index;
    sum->time_s += factor * addend->time_s;
    sum->work_s += factor * addend->work_s;
    sum->launch_count += factor * addend->launch_count;
}

typedef struct kw_edge_shares kw_edge_shares;

kw_edge_shares *kw_edge_shares_new(const kw_attributed_run *run);

/* Adds a launch that ran during `span`, and whose attributed time is time_s. It is divided among
 * the clock states that it overlaps. */
void kw_add_launch_share(kw_edge_shares *shares, size_t edge, const kw_launch_cluster *cluster,
                         kw_span span, double time_s);

/* Adds `fraction` of each entry of the slot's row that is not an individual launch. */
void kw_add_remainder_shares(kw_edge_shares *shares, size_t edge, size_t slot_index,
                             kw_slot_row row, double fraction);

/* Call it after the last share is added. Work after the last edge has the edge `edge_count`. */
void kw_edge_shares_sort(kw_edge_shares *shares, size_t edge_count);

/* Adds `weight` times the work between `edges` to the running sum in `shares`. */
void kw_accumulate_shares(kw_edge_shares *shares, kw_edge_pair edges, double weight);

/* Appends a kw_slice_share for each slice in the running sum to `sums`, and clears that sum. */
void kw_flush_shares(kw_edge_shares *shares, GArray *sums);

void kw_edge_shares_free(kw_edge_shares *shares);
