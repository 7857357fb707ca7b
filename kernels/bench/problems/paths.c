/* The shortest paths between all pairs of vertices in a complete directed graph, by dynamic
 * programming. Dijkstra's algorithm checks some of the rows. */
#include "kernels/bench/benchmark.h"

#include "kernels/bench/problems/paths.h"

#include <string.h>

constexpr int MAX_EDGE_LENGTH = 1'000'000;
constexpr int PROBE_COUNT = 16;

static struct {
    const int32_t *lengths, *on_device;
    int32_t *tables[2]; /* the last step writes tables[0] */
} state;

static void prepare_paths(kw_job *job)
{
    const size_t n = job->size, bytes = n * n * sizeof(int32_t);
    state.tables[0] = kw_allocate_output(job, bytes);
    state.tables[1] = job->device->allocate(bytes);
    int32_t *lengths = kw_host.allocate(bytes);
#pragma omp parallel for
    for (size_t i = 0; i < n * n; i++)
        lengths[i] = i % (n + 1) ? 1 + (int32_t)(kw_draw_bits(1, i) % MAX_EDGE_LENGTH) : 0;
    state.lengths = lengths;
    state.on_device = kw_upload_data(job->device, lengths, bytes);
    job->work = pow((double)n, 3) / KW_GIGA;
}

static void run_paths(kw_job *job)
{
    const size_t n = job->size;
    for (size_t via = 0; via < n; via++)
        shorten_paths(
            job->device, (kw_grid){.x = n, .y = n, .z = 1},
            &(paths_arguments){.before = via ? state.tables[(n - via) % 2] : state.on_device,
                               .after = state.tables[(n - via - 1) % 2],
                               .vertices = n,
                               .via = via});
}

static const int32_t *compute_distances(size_t source, size_t n)
{
    int32_t *distances = KW_NEW(&kw_host, int32_t, n);
    bool *is_final = KW_NEW(&kw_host, bool, n);
    memcpy(distances, state.lengths + source * n, n * sizeof *distances);
    for (size_t nearest = source; nearest < n;) {
        const size_t via = nearest;
        is_final[via] = true;
        nearest = n;
        for (size_t v = 0; v < n; v++) {
            const int32_t via_length = distances[via] + state.lengths[via * n + v];
            distances[v] = via_length < distances[v] ? via_length : distances[v];
            if (!is_final[v] && (nearest == n || distances[v] < distances[nearest]))
                nearest = v;
        }
    }
    return distances;
}

static double verify_paths(const kw_job *job, const void *output)
{
    const size_t n = job->size;
    bool is_correct = true;
    for (size_t s = KW_SAMPLE_COUNT - PROBE_COUNT; s < KW_SAMPLE_COUNT; s++)
        is_correct &=
            memcmp((const int32_t *)output + kw_pick_sample_index(s, n) * n,
                   compute_distances(kw_pick_sample_index(s, n), n), n * sizeof(int32_t)) == 0;
    return kw_match_to_error(is_correct);
}

const kw_benchmark kw_bench_paths = {
    .prepare = prepare_paths, .run = run_paths, .verify = verify_paths};
