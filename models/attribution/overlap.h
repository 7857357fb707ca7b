/* The sparse design matrix of attribution: the time that each class runs in each time slot.
 *
 * Its columns are one class for each idle state of the GPU, one for untraced work, and then the
 * classes of launches. The matrix is several times the size of the launches, so rows are computed
 * on demand. */
#pragma once

#include "models/attribution/launch_classes.h"

#include <assert.h>

/* Slots are in order, and do not overlap. */
typedef struct {
    int64_t start_ns, end_ns;
    float *counts;           /* one for each counter; NULL where no sample covers the slot */
    uint32_t idle_class;     /* less than idle_class_count; gets the time that no launch covers */
    float min_busy_fraction; /* a lower bound on the GPU's busy time, from the counters */
    bool is_aggregate;       /* the sum of many samples, which cannot separate kernels */
    bool is_estimated;       /* its totals are estimates, between bursts */
    bool is_shared;          /* another process may have interrupted its launches */
} kw_slot;

typedef struct {
    uint32_t class_id;
    float time_s; /* concurrent launches divide it, so a row sums to its slot */
    float work_s; /* the overlap, rescaled to the cluster's mean launch duration */
} kw_overlap_entry;

/* Individual launches come first, then totals, then idle or untraced time. It is never empty. */
typedef struct {
    const kw_overlap_entry *entries;
    size_t count;
    /* The number of entries of individual launches, and of those plus totals. */
    size_t individual_count, traced_count;
} kw_slot_row;

#define KW_EACH_ENTRY(entry, row)                                                                  \
    for (const kw_overlap_entry *entry = (row).entries; entry < (row).entries + (row).count;       \
         entry++)

typedef struct {
    uint32_t shape;        /* for a class of launches, as are the next two */
    double launch_s;       /* the mean time of a launch */
    double fraction;       /* the phase's fraction of launch_s */
    uint32_t first_phase;  /* the first of its cluster's consecutive classes */
    double time_s, work_s; /* summed over the rows */
} kw_phase_class;

typedef struct {
    const kw_slot *slots;
    size_t slot_count, class_count;
    uint32_t untraced_class; /* replaces idle in a slot that is busier than its launches */
    kw_phase_class *classes;
    kw_launch_clusters clusters;
    double sample_s; /* the mean duration of an individual sample; 0 if there is none */
    double shared_s; /* the duration of shared slots, which count entirely as untraced */
    struct kw_overlap_sweep *sweep;
} kw_overlap;

#define KW_MAX_ROW_ENTRIES(overlap) (2 * (overlap)->class_count)

/* The arrays of `trace` and `slots` must outlive the result. Time is O(slots + launches). */
kw_overlap kw_overlap_build(kw_launch_trace trace, const kw_slot *slots, size_t slot_count,
                            uint32_t idle_class_count);

/* The result is valid until the next call. Sequential access is fastest. */
kw_slot_row kw_overlap_get_row(const kw_overlap *overlap, size_t slot);

static inline bool kw_has_untraced(const kw_overlap *overlap, kw_slot_row row)
{
    assert(row.count > 0); /* a slot has a positive duration, which its entries cover */
    return row.entries[row.count - 1].class_id == overlap->untraced_class;
}

void kw_overlap_free(kw_overlap *overlap);
