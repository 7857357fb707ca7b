/* The traced parts of a run in bursts, each with its launches and its signature. Time between
 * bursts is estimated from the references that its own signature resembles. */
#pragma once

#include "analysis/timeline_types.h"

/* The launches of one group, which is one shape with similar durations. */
typedef struct {
    uint32_t group_index, launch_count;
    int64_t time_ns;
} kw_group_total;

/* The traced part of one signal sample. */
typedef struct {
    kw_span span;
    const kw_signal_sample *sample;
    double busy_signal; /* the sample's busy fraction, at the actual clock */
    double launch_count, launch_ns, block_count;
    double busy_ns; /* in which at least one launch ran */
    guint first_total_index, total_count;
} kw_burst_reference;

typedef struct {
    const kw_capture_gpu *gpu;
    const kw_signal_series *series;
    GArray *references;        /* kw_burst_reference, in order */
    GArray *totals;            /* kw_group_total */
    GArray *group_shapes;      /* uint32_t: the shape index of each group */
    GHashTable *group_indexes; /* a group's key -> its index + 1 */
} kw_burst_references;

kw_burst_references kw_collect_burst_references(const kw_timeline *timeline, const GArray *shapes);
void kw_burst_references_clear(kw_burst_references *references);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_burst_references, kw_burst_references_clear)

/* Returns -1 if no reference has a launch of that group. */
int64_t kw_find_launch_group(const kw_burst_references *references, const kw_launch *launch);

/* How the references explain one signal sample. */
typedef struct {
    double distance; /* to the nearest reference */
    /* The sample's launch rate, and its kernels' time, as multiples of the weighted references'. */
    double pace, time_ratio;
    double launch_rate, block_rate;        /* of the weighted references, per nanosecond */
    double launch_fraction, busy_fraction; /* their launch_ns and busy_ns per nanosecond */
} kw_reference_match;

/* Writes a weight for each kw_burst_reference, from its span and its sample; they add up to 1.
 * Returns the distance to the nearest. There must be at least one reference. */
double kw_weigh_references(const GArray *references, const kw_signal_sample *sample,
                           double *weights);

/* The same, and compares the sample with the weighted references. */
kw_reference_match kw_match_references(const kw_burst_references *references,
                                       const kw_signal_sample *sample, double *weights);

/* The weight of evidence from `other` for `sample`, by their distance in time. */
double kw_compute_time_weight(const kw_signal_sample *sample, const kw_signal_sample *other);

/* GPM's samples, unless utilisation covers clearly more of the run. It may have no sample. */
const kw_signal_series *kw_select_signal_series(const kw_capture_gpu *gpu);

static inline double kw_count_blocks(const kw_shape *shape)
{
    return shape->is_copy ? 0 : (double)shape->grid[0] * shape->grid[1] * shape->grid[2];
}
