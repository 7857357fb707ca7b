/* Breadth-first search from the first vertex of a random directed graph, a level at a time. */
#include "kernels/bench/benchmark.h"

#include "kernels/bench/problems/bfs.h"

constexpr int MIN_DEGREE = 4;
constexpr int MAX_DEGREE = 28;

static struct {
    const uint32_t *starts, *targets; /* host memory, like max_level */
    uint32_t *max_level;
    bfs_arguments on_device;
} state;

static void prepare_bfs(kw_job *job)
{
    const size_t vertices = job->size;
    uint32_t *starts = KW_NEW(&kw_host, uint32_t, vertices + 1);
    for (size_t v = 0; v < vertices; v++)
        starts[v + 1] =
            starts[v] + MIN_DEGREE + (uint32_t)(kw_draw_bits(1, v) % (MAX_DEGREE - MIN_DEGREE + 1));
    const size_t edges = starts[vertices];
    uint32_t *targets = kw_generate_words(2, edges);
#pragma omp parallel for
    for (size_t e = 0; e < edges; e++)
        targets[e] = (uint32_t)(targets[e] * (uint64_t)vertices >> 32);
    state.starts = starts;
    state.targets = targets;
    state.max_level = job->device->allocate_on_host(sizeof *state.max_level);
    state.on_device = (bfs_arguments){
        .starts = kw_upload_data(job->device, starts, (vertices + 1) * sizeof *starts),
        .targets = kw_upload_data(job->device, targets, edges * sizeof *targets),
        .levels = kw_allocate_output(job, vertices * sizeof(uint32_t)),
        .max_level = KW_NEW(job->device, uint32_t, 1),
        .level = 0};
    job->work = (double)edges / KW_GIGA;
}

static void run_bfs(kw_job *job)
{
    const kw_machine *device = job->device;
    void *levels = (void *)state.on_device.levels, *max_level = (void *)state.on_device.max_level;
    *state.max_level = 1;
    device->clear(levels, job->output_bytes);
    device->copy(levels, state.max_level, sizeof *state.max_level);
    device->copy(max_level, state.max_level, sizeof *state.max_level);
    for (state.on_device.level = 1; state.on_device.level == *state.max_level;
         state.on_device.level++) {
        bfs_step(device, KW_GRID_1D(job->size), &state.on_device);
        device->copy(state.max_level, max_level, sizeof *state.max_level);
        device->wait();
    }
}

/* `levels` is correct if no edge skips a level, and each vertex but the root has a parent on the
 * previous level. */
static double verify_bfs(const kw_job *job, const void *output)
{
    const uint32_t *levels = output;
    bool *has_parent = KW_NEW(&kw_host, bool, job->size);
    size_t error_count = levels[0] != 1;
#pragma omp parallel for reduction(+ : error_count)
    for (size_t v = 0; v < job->size; v++) {
        for (uint32_t e = state.starts[v]; levels[v] && e < state.starts[v + 1]; e++) {
            const uint32_t target = state.targets[e];
            error_count += !levels[target] || levels[target] > levels[v] + 1;
            if (levels[target] == levels[v] + 1)
                __atomic_store_n(&has_parent[target], true, __ATOMIC_RELAXED);
        }
    }
    for (size_t v = 1; v < job->size; v++)
        error_count += levels[v] && !has_parent[v];
    return kw_match_to_error(!error_count);
}

const kw_benchmark kw_bench_bfs = {.prepare = prepare_bfs, .run = run_bfs, .verify = verify_bfs};
