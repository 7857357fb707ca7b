/* The parallel primitives: a sum of doubles, and a prefix sum and a sort of 32-bit words. */
#include "kernels/bench/benchmark.h"

#include <float.h>

static struct {
    const void *on_host, *in;
    void *out;
} state;

static void prepare_buffers(kw_job *job, void *data, size_t bytes, size_t output_bytes)
{
    state.on_host = data;
    state.in = kw_upload_data(job->device, data, bytes);
    state.out = kw_allocate_output(job, output_bytes);
}

static void prepare_reduction(kw_job *job)
{
    prepare_buffers(job, kw_generate_reals(1, job->size), job->size * sizeof(double),
                    sizeof(double));
    job->gflop = (double)job->size / KW_GIGA;
    job->work = job->gflop * sizeof(double);
}

static void run_reduction(kw_job *job)
{
    job->device->libraries->sum(state.in, state.out, (int)job->size);
}

static double verify_reduction(const kw_job *job, const void *output)
{
    long double residual = *(const double *)output;
    for (size_t i = 0; i < job->size; i++)
        residual -= ((const double *)state.on_host)[i];
    return fabs((double)residual) / (4 * DBL_EPSILON * (double)job->size);
}

static void prepare_words(kw_job *job)
{
    const size_t bytes = job->size * sizeof(uint32_t);
    prepare_buffers(job, kw_generate_words(1, job->size), bytes, bytes);
}

static void prepare_scan(kw_job *job)
{
    prepare_words(job);
    job->work = 2 * (double)job->output_bytes / KW_GIGA;
}

static void run_scan(kw_job *job)
{
    job->device->libraries->scan(state.in, state.out, (int)job->size);
}

static double verify_scan(const kw_job *job, const void *output)
{
    const uint32_t *words = state.on_host, *sums = output;
    size_t error_count = sums[0] != words[0];
#pragma omp parallel for reduction(+ : error_count)
    for (size_t i = 1; i < job->size; i++)
        error_count += sums[i] - sums[i - 1] != words[i];
    return kw_match_to_error(!error_count);
}

static void prepare_sort(kw_job *job)
{
    prepare_words(job);
    job->work = (double)job->size / KW_GIGA;
}

static void run_sort(kw_job *job)
{
    job->device->libraries->sort(state.in, state.out, (int)job->size);
}

/* The keys must be sorted, and the sum of their hashes must equal that of the input. */
static double verify_sort(const kw_job *job, const void *output)
{
    const uint32_t *words = state.on_host, *keys = output;
    uint64_t inversion_count = 0, difference = 0;
#pragma omp parallel for reduction(+ : inversion_count, difference)
    for (size_t i = 0; i < job->size; i++) {
        inversion_count += i > 0 && keys[i - 1] > keys[i];
        difference += kw_draw_bits(2, keys[i]) - kw_draw_bits(2, words[i]);
    }
    return kw_match_to_error(!inversion_count && !difference);
}

const kw_benchmark kw_bench_reduction = {.prepare = prepare_reduction,
                                         .run = run_reduction,
                                         .verify = verify_reduction},
                   kw_bench_scan = {.prepare = prepare_scan,
                                    .run = run_scan,
                                    .verify = verify_scan},
                   kw_bench_sort = {
                       .prepare = prepare_sort, .run = run_sort, .verify = verify_sort};
