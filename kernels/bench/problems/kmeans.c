/* Clustering in single precision: ten iterations of k-means, on blobs in 15 dimensions. */
#include "kernels/bench/benchmark.h"

#include "kernels/bench/problems/kmeans.h"

constexpr int ITERATION_COUNT = 10;
constexpr double BLOB_RADIUS = 0.3;
constexpr size_t CENTRES_BYTES = KMEANS_WIDTH * sizeof(kmeans_row);
constexpr double TOLERANCE = 1e-4;

static struct {
    const float *points; /* on the host */
    const kmeans_row *initial_centres;
    kmeans_arguments on_device;
} state;

/* Point k < KMEANS_CLUSTERS belongs to blob k, and is the initial centre of cluster k. */
static float generate_coordinate(size_t point, size_t d)
{
    const size_t blob = point < KMEANS_CLUSTERS ? point : kw_draw_bits(1, point) % KMEANS_CLUSTERS;
    return d == KMEANS_WIDTH - 1
               ? 1
               : (float)(kw_draw_uniform(2, blob * KMEANS_WIDTH + d) +
                         BLOB_RADIUS * kw_draw_uniform(3, point * KMEANS_WIDTH + d));
}

static void prepare_kmeans(kw_job *job)
{
    const size_t count = job->size, chunk_count = (count + KMEANS_CHUNK - 1) / KMEANS_CHUNK;
    float *points = KW_NEW(&kw_host, float, count *KMEANS_WIDTH);
#pragma omp parallel for
    for (size_t i = 0; i < count * KMEANS_WIDTH; i++)
        points[i] = generate_coordinate(i / KMEANS_WIDTH, i % KMEANS_WIDTH);
    kmeans_row *centres = kw_host.allocate(CENTRES_BYTES);
    for (size_t d = 0; d < KMEANS_WIDTH; d++)
        for (size_t k = 0; k < KMEANS_CLUSTERS; k++)
            centres[d].by_cluster[k] = generate_coordinate(k, d);
    state.points = points;
    state.initial_centres = kw_upload_data(job->device, centres, CENTRES_BYTES);
    state.on_device = (kmeans_arguments){
        .points = kw_upload_data(job->device, points, count * KMEANS_WIDTH * sizeof *points),
        .labels = KW_NEW(job->device, uint32_t, count),
        .centres = kw_allocate_output(job, CENTRES_BYTES),
        .sums = job->device->allocate(chunk_count * CENTRES_BYTES),
        .point_count = count,
        .chunk_count = chunk_count};
    job->gflop =
        ITERATION_COUNT * (3 * KMEANS_CLUSTERS + 1) * (KMEANS_WIDTH - 1) * (double)count / KW_GIGA;
}

static void run_kmeans(kw_job *job)
{
    const kw_machine *device = job->device;
    device->copy(state.on_device.centres, state.initial_centres, CENTRES_BYTES);
    for (int iteration = 0; iteration < ITERATION_COUNT; iteration++) {
        kmeans_arguments a = state.on_device;
        kmeans_assign(device, KW_GRID_1D(a.point_count), &a);
        kmeans_gather(device, KW_GRID_1D(a.chunk_count * KMEANS_WIDTH), &a);
        for (; a.chunk_count > 1; a.chunk_count = (a.chunk_count + 1) / 2)
            kmeans_fold(device, KW_GRID_1D(a.chunk_count / 2 * KMEANS_WIDTH * KMEANS_CLUSTERS), &a);
        kmeans_move(device, (kw_grid){.x = KMEANS_CLUSTERS, .y = KMEANS_WIDTH, .z = 1}, &a);
    }
}

static size_t find_nearest_centre(const kmeans_row *centres, const float *point)
{
    double distances[KMEANS_CLUSTERS] = {};
    for (size_t d = 0; d < KMEANS_WIDTH; d++)
        for (size_t k = 0; k < KMEANS_CLUSTERS; k++)
            distances[k] += pow(point[d] - centres[d].by_cluster[k], 2);
    size_t nearest = 0;
    for (size_t k = 1; k < KMEANS_CLUSTERS; k++)
        nearest = distances[k] < distances[nearest] ? k : nearest;
    return nearest;
}

/* The blobs are well separated, so k-means has converged: each centre must equal the mean of its
 * nearest points. */
static double verify_kmeans(const kw_job *job, const void *output)
{
    const kmeans_row *centres = output;
    double sums[KMEANS_CLUSTERS][KMEANS_WIDTH] = {{}}, max_error = 0;
#pragma omp parallel for reduction(+ : sums)
    for (size_t i = 0; i < job->size; i++) {
        const float *point = state.points + i * KMEANS_WIDTH;
        const size_t nearest = find_nearest_centre(centres, point);
        for (size_t d = 0; d < KMEANS_WIDTH; d++)
            sums[nearest][d] += point[d];
    }
    for (size_t k = 0; k < KMEANS_CLUSTERS; k++)
        for (size_t d = 0; d < KMEANS_WIDTH; d++)
            max_error = kw_fold_error(max_error, centres[d].by_cluster[k] -
                                                     sums[k][d] / sums[k][KMEANS_WIDTH - 1]);
    return max_error / TOLERANCE;
}

const kw_benchmark kw_bench_kmeans = {
    .prepare = prepare_kmeans, .run = run_kmeans, .verify = verify_kmeans};
