/* The kernels of Lloyd's algorithm. A point's last coordinate is 1, so that its sum is a count. */
#pragma once

constexpr int KMEANS_WIDTH = 16;
constexpr int KMEANS_CLUSTERS = 32;
constexpr int KMEANS_CHUNK = 512;

/* One coordinate of every cluster. */
typedef struct __attribute__((aligned(16))) {
    float by_cluster[KMEANS_CLUSTERS];
} kmeans_row;

typedef struct {
    const float *points;
    uint32_t *labels;
    kmeans_row *centres; /* KMEANS_WIDTH rows */
    kmeans_row *sums;    /* KMEANS_WIDTH rows per chunk of points */
    size_t point_count, chunk_count;
} kmeans_arguments;

KW_KERNEL(kmeans_assign, kmeans_arguments)
{
    float distances[KMEANS_CLUSTERS] = {};
    for (size_t d = 0; d < KMEANS_WIDTH - 1; d++) {
        const float coordinate = a->points[x * KMEANS_WIDTH + d];
        const kmeans_row centres = a->centres[d];
        KW_VECTOR
        for (size_t k = 0; k < KMEANS_CLUSTERS; k++) {
            const float difference = coordinate - centres.by_cluster[k];
            distances[k] += difference * difference;
        }
    }
    uint32_t nearest = 0;
    float min_distance = distances[0];
    KW_UNROLL(31)
    for (uint32_t k = 1; k < KMEANS_CLUSTERS; k++) {
        nearest = distances[k] < min_distance ? k : nearest;
        min_distance = distances[k] < min_distance ? distances[k] : min_distance;
    }
    a->labels[x] = nearest;
}

/* x is chunk * KMEANS_WIDTH + coordinate. */
KW_KERNEL(kmeans_gather, kmeans_arguments)
{
    const size_t first = x / KMEANS_WIDTH * KMEANS_CHUNK,
                 end =
                     first + KMEANS_CHUNK < a->point_count ? first + KMEANS_CHUNK : a->point_count;
    kmeans_row sums = {{}};
    for (size_t i = first; i < end; i++)
        sums.by_cluster[a->labels[i]] += a->points[i * KMEANS_WIDTH + x % KMEANS_WIDTH];
    a->sums[x] = sums;
}

/* One step of a tree reduction: adds the second half of the chunks' sums to the first. The grid
 * covers the second half. */
KW_KERNEL(kmeans_fold, kmeans_arguments)
{
    const size_t row = x / KMEANS_CLUSTERS, k = x % KMEANS_CLUSTERS;
    a->sums[row].by_cluster[k] +=
        a->sums[row + (a->chunk_count + 1) / 2 * KMEANS_WIDTH].by_cluster[k];
}

KW_KERNEL(kmeans_move, kmeans_arguments)
{
    const float member_count = a->sums[KMEANS_WIDTH - 1].by_cluster[x];
    if (member_count > 0)
        a->centres[y].by_cluster[x] = a->sums[y].by_cluster[x] / member_count;
}
