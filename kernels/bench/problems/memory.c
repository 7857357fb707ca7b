/* Read bandwidth of the GPU's DRAM, L2 and L1 caches, and shared memory. */
#include "kernels/bench/benchmark.h"

#include "kernels/bench/problems/memory.h"

#include <glib.h>

constexpr int DRAM_ROUNDS = 32;
constexpr int CACHE_ROUNDS = 512;
constexpr int CACHE_STRIDE = 97 * KW_THREADS_PER_BLOCK;

static struct {
    read_arguments arguments;
    const uint32_t *words;
    size_t thread_count;
} state;

static size_t count_quads(const kw_job *job)
{
    return job->size * 1024 / sizeof(quad);
}

static void prepare_reads(kw_job *job, size_t thread_count, size_t stride, uint32_t rounds)
{
    const size_t count = count_quads(job);
    uint32_t *words = kw_generate_words(1, 4 * count);
    state.words = words;
    state.thread_count = thread_count;
    state.arguments =
        (read_arguments){.quads = kw_upload_data(job->device, words, count * sizeof(quad)),
                         .sums = kw_allocate_output(job, thread_count * sizeof(uint32_t)),
                         .count = (uint32_t)count,
                         .stride = (uint32_t)(stride % count),
                         .rounds = rounds};
    job->work = (double)(thread_count * rounds * sizeof(quad)) / KW_GIGA;
}

/* Each byte is read once, so there are no cache hits. */
static void prepare_dram_reads(kw_job *job)
{
    prepare_reads(job, count_quads(job) / DRAM_ROUNDS, count_quads(job) / DRAM_ROUNDS, DRAM_ROUNDS);
}

/* 2^20 threads read the array repeatedly. Sizes below 16 KiB use fewer threads. */
static void prepare_cache_reads(kw_job *job)
{
    prepare_reads(job, MIN(job->size * job->size << 12, 1 << 20), (size_t)CACHE_STRIDE,
                  CACHE_ROUNDS);
}

static void run_l1_bypass(kw_job *job)
{
    read_past_l1(job->device, KW_GRID_1D(state.thread_count), &state.arguments);
}

static void run_l1_reads(kw_job *job)
{
    read_through_l1(job->device, KW_GRID_1D(state.thread_count), &state.arguments);
}

static void run_shared_reads(kw_job *job)
{
    read_shared(job->device, KW_GRID_1D(state.thread_count), &state.arguments);
}

static double verify_reads(const kw_job *job, const void *output)
{
    bool is_correct = true;
    for (size_t s = 0; s < KW_SAMPLE_COUNT; s++) {
        const size_t thread = kw_pick_sample_index(s, state.thread_count);
        uint32_t sum = 0;
        for (size_t round = 0; round < state.arguments.rounds; round++)
            for (size_t w = 0; w < 4; w++)
                sum +=
                    state.words[(thread + round * state.arguments.stride) % count_quads(job) * 4 +
                                w];
        is_correct &= sum == ((const uint32_t *)output)[thread];
    }
    return kw_match_to_error(is_correct);
}

const kw_benchmark kw_bench_memory_dram = {.prepare = prepare_dram_reads,
                                           .run = run_l1_bypass,
                                           .verify = verify_reads},
                   kw_bench_memory_l2 = {.prepare = prepare_cache_reads,
                                         .run = run_l1_bypass,
                                         .verify = verify_reads},
                   kw_bench_memory_l1 = {.prepare = prepare_cache_reads,
                                         .run = run_l1_reads,
                                         .verify = verify_reads},
                   kw_bench_memory_shared = {.prepare = prepare_cache_reads,
                                             .run = run_shared_reads,
                                             .verify = verify_reads};
