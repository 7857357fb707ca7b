/* Groups launches into clusters that do the same work, and splits each cluster into phases.
 *
 * A cluster is the launches of one shape with similar durations; durations of one name and grid can
 * differ tenfold. A kernel's rates vary during a launch, and with a single rate the regression
 * would assign the difference to adjacent kernels. So a class is one phase of a cluster. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    int64_t start_ns, time_ns;
    uint32_t shape, stream;
} kw_launch;

/* Launches of one shape in a period, without their individual timestamps. */
typedef struct {
    int64_t start_ns, end_ns;
    int64_t time_ns; /* summed */
    uint32_t shape, launch_count;
} kw_launch_total;

/* Both arrays are sorted by start_ns. */
typedef struct {
    const kw_launch *launches;
    const kw_launch_total *totals;
    size_t launch_count, total_count, shape_count;
} kw_launch_trace;

typedef struct {
    double total_ns, launch_count;
    double edge_fraction; /* of the first phase, and of the last; 0 with a single phase */
    uint32_t shape, first_class, phase_count;
} kw_launch_cluster;

typedef struct {
    kw_launch_cluster *items;
    size_t count, class_count;
    struct kw_shape_statistics *by_shape;
} kw_launch_clusters;

/* Classes are numbered from first_class. If sample_ns is 0, each cluster has one class. */
kw_launch_clusters kw_cluster_launches(const kw_launch_trace *trace, double sample_ns,
                                       uint32_t first_class);

/* Returns the shape's cluster whose duration is nearest to time_ns; NULL if it has none. */
const kw_launch_cluster *kw_find_cluster(const kw_launch_clusters *clusters, uint32_t shape,
                                         int64_t time_ns);

/* The start of `phase` as a fraction of a launch; 1 for the phase after the last. */
static inline double kw_get_phase_start(const kw_launch_cluster *cluster, uint32_t phase)
{
    return !phase ? 0
           : phase == cluster->phase_count
               ? 1
               : cluster->edge_fraction +
                     (1 - 2 * cluster->edge_fraction) * (phase - 1) / (cluster->phase_count - 2);
}

void kw_launch_clusters_free(kw_launch_clusters *clusters);
