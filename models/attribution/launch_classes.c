#include "models/attribution/launch_classes.h"

#include <glib.h>
#include <math.h>

constexpr double CLUSTER_DURATION_RATIO = 1.5; /* the maximum ratio of durations in one cluster */
constexpr int DURATION_BINS = 16; /* per shape, centred on its geometric mean duration */
/* The duration of a launch's first phase (blocks start) and of its last (blocks drain). */
constexpr int EDGE_NS = 4000;
constexpr int PHASES_PER_SAMPLE = 8;
constexpr int MAX_MIDDLE_PHASES = 16;
/* The minimum fraction of the total launch time for a cluster to be split into phases. */
constexpr double MIN_SPLIT_FRACTION = 1e-3;
constexpr int LAUNCHES_PER_PHASE = 10; /* the minimum that can separate the phases */

typedef struct kw_shape_statistics {
    double log_sum, launch_count;
    uint32_t cluster_numbers[DURATION_BINS]; /* index + 1, or 0 for none */
} shape_statistics;

static double compute_log_duration(int64_t time_ns)
{
    return log((double)time_ns + 1) / log(CLUSTER_DURATION_RATIO);
}

static int get_duration_bin(const shape_statistics *shape, int64_t time_ns)
{
    const double bin = compute_log_duration(time_ns) - shape->log_sum / shape->launch_count +
                       (DURATION_BINS + 1) / 2.0;
    return (int)CLAMP(bin, 0, DURATION_BINS - 1);
}

static kw_launch_cluster *find_or_add_cluster(GArray *list, shape_statistics *by_shape,
                                              uint32_t shape, int64_t time_ns)
{
    uint32_t *number =
        &by_shape[shape].cluster_numbers[get_duration_bin(&by_shape[shape], time_ns)];
    if (!*number)
        *number = g_array_append_vals(list, &(kw_launch_cluster){.shape = shape}, 1)->len;
    return &g_array_index(list, kw_launch_cluster, *number - 1);
}

static void choose_phases(kw_launch_cluster *cluster, double sample_ns, double total_ns)
{
    const double time_ns = cluster->total_ns / cluster->launch_count,
                 max_middle_phases = cluster->launch_count / LAUNCHES_PER_PHASE - 2;
    const bool is_split = sample_ns > 0 && time_ns >= 3 * EDGE_NS && max_middle_phases >= 1 &&
                          cluster->total_ns >= MIN_SPLIT_FRACTION * total_ns;
    cluster->edge_fraction = is_split ? EDGE_NS / time_ns : 0;
    cluster->phase_count = is_split
                               ? 2 + (uint32_t)CLAMP(round(PHASES_PER_SAMPLE * time_ns / sample_ns),
                                                     1, fmin(max_middle_phases, MAX_MIDDLE_PHASES))
                               : 1;
}

kw_launch_clusters kw_cluster_launches(const kw_launch_trace *trace, double sample_ns,
                                       uint32_t first_class)
{
    shape_statistics *by_shape = g_new0(shape_statistics, trace->shape_count);
    GArray *list = g_array_sized_new(FALSE, FALSE, sizeof(kw_launch_cluster), 1); /* never NULL */
    double total_ns = 0;
    for (size_t i = 0; i < trace->launch_count; i++) {
        by_shape[trace->launches[i].shape].log_sum +=
            compute_log_duration(trace->launches[i].time_ns);
        by_shape[trace->launches[i].shape].launch_count++;
    }
    for (size_t i = 0; i < trace->launch_count; i++) {
        const kw_launch *launch = &trace->launches[i];
        kw_launch_cluster *cluster =
            find_or_add_cluster(list, by_shape, launch->shape, launch->time_ns);
        cluster->total_ns += (double)launch->time_ns;
        cluster->launch_count++;
        total_ns += (double)launch->time_ns;
    }
    /* A shape that has only totals is one cluster with one phase. */
    for (size_t i = 0; i < trace->total_count; i++) {
        const kw_launch_total *total = &trace->totals[i];
        shape_statistics *shape = &by_shape[total->shape];
        const int64_t time_ns = total->time_ns / total->launch_count;
        if (shape->launch_count > 0)
            continue;
        *shape = (shape_statistics){.log_sum = compute_log_duration(time_ns), .launch_count = 1};
        *find_or_add_cluster(list, by_shape, total->shape, time_ns) = (kw_launch_cluster){
            .total_ns = (double)time_ns, .launch_count = 1, .shape = total->shape};
    }

    kw_launch_clusters clusters = {
        .count = list->len, .class_count = first_class, .by_shape = by_shape};
    clusters.items = (kw_launch_cluster *)(void *)g_array_free(list, FALSE);
    for (kw_launch_cluster *cluster = clusters.items; cluster < clusters.items + clusters.count;
         cluster++) {
        choose_phases(cluster, sample_ns, total_ns);
        cluster->first_class = (uint32_t)clusters.class_count;
        clusters.class_count += cluster->phase_count;
    }
    return clusters;
}

const kw_launch_cluster *kw_find_cluster(const kw_launch_clusters *clusters, uint32_t shape,
                                         int64_t time_ns)
{
    const shape_statistics *statistics = &clusters->by_shape[shape];
    const int own_bin = statistics->launch_count > 0 ? get_duration_bin(statistics, time_ns) : 0;
    for (int attempt = 1; attempt < 2 * DURATION_BINS; attempt++) {
        const int bin = own_bin + (attempt % 2 ? 1 : -1) * (attempt / 2);
        if (bin >= 0 && bin < DURATION_BINS && statistics->cluster_numbers[bin])
            return &clusters->items[statistics->cluster_numbers[bin] - 1];
    }
    return nullptr;
}

void kw_launch_clusters_free(kw_launch_clusters *clusters)
{
    g_free(clusters->items);
    g_free(clusters->by_shape);
}
