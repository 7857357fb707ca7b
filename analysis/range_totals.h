/* Sums a GPU's work for each instance of a process's NVTX ranges.
 *
 * An edge is an instance's start or end. An instance contains the launches that any thread of the
 * process submitted between its edges, and the idle time and launch totals between them. An edge's
 * GPU time is when all launches submitted before it have ended, so consecutive instances partition
 * the GPU's time. */
#pragma once

#include "analysis/range_types.h"

/* The indexes of a sum, which is an array of doubles that ends with the counts. Entries before
 * KW_SUM_LAUNCHES are in seconds, or are a value multiplied by seconds. */
enum {
    KW_SUM_TIME,
    KW_SUM_UNKNOWN, /* untraced work, and launches with no counts */
    KW_SUM_TOTALS,  /* launches that were logged only as totals */
    KW_SUM_WINDOW,  /* GPU time between the edges, without replays: the weight of the next three */
    KW_SUM_CORE,
    KW_SUM_MEMORY,
    KW_SUM_CAPPED,
    KW_SUM_UNCERTAINTY,
    KW_SUM_LAUNCHES,
    KW_SUM_COUNTS
};

typedef struct {
    size_t sum_length, edge_count;
    int64_t *host_ns; /* the host time of each edge, ascending */
    int64_t *gpu_ns;
    double *prefix_sums;           /* for each edge, the sum of all earlier work */
    struct kw_edge_shares *shares; /* the same work, by slice */
} kw_range_sums;

/* Returns the sum of each launch cluster's individual launches, at the index of its first class.
 * The result is valid for every process on the GPU. Free it with g_free. */
double *kw_sum_clusters(const kw_attributed_run *run);

kw_range_sums kw_range_sums_build(const kw_nvtx_process *process, const kw_attributed_run *run,
                                  const double *cluster_sums);

/* `host_span` is that of one of the process's instances. */
kw_edge_pair kw_find_edges(const kw_range_sums *sums, kw_span host_span);

/* Writes the sum of the work between `edges`, and returns their GPU times. */
kw_span kw_sum_instance(const kw_range_sums *sums, kw_edge_pair edges, double *sum);

void kw_range_sums_free(kw_range_sums *sums);
