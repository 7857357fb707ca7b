/* Peak arithmetic throughput outside the tensor cores. The recurrences are chaotic, so operand bits
 * toggle as with real data, and one rounding error changes the output. */
#include "kernels/bench/benchmark.h"

#include "kernels/bench/problems/peak.h"

constexpr float CHAOTIC_C = -1.875f;

static peak_arguments on_device, on_host;

static void prepare_chains(kw_job *job)
{
    const size_t count = PEAK_STARTS + 2 * PEAK_CHAINS;
    float *starts = KW_NEW(&kw_host, float, count);
    for (size_t i = 0; i < count; i++)
        starts[i] = (float)(rint(1024 * kw_draw_uniform(1, i)) / 1024);
    on_device =
        (peak_arguments){.starts = kw_upload_data(job->device, starts, count * sizeof *starts),
                         .sums = kw_allocate_output(job, job->size * sizeof(double)),
                         .c = CHAOTIC_C};
    on_host = (peak_arguments){
        .starts = starts, .sums = KW_NEW(&kw_host, double, PEAK_STARTS), .c = CHAOTIC_C};
    job->gflop = 2.0 * PEAK_CHAINS * PEAK_STEPS * (double)job->size / KW_GIGA;
}

static void prepare_paired_chains(kw_job *job)
{
    prepare_chains(job);
    job->gflop *= 2;
}

/* Threads whose indices differ by PEAK_STARTS have equal sums, so the host can verify all of
 * them. */
static double verify_chains(const kw_job *job, const double *sums,
                            void (*kernel)(const kw_machine *, kw_grid, const peak_arguments *))
{
    kernel(&kw_host, KW_GRID_1D(job->size < PEAK_STARTS ? job->size : PEAK_STARTS), &on_host);
    bool is_correct = true;
    for (size_t i = 0; i < job->size; i++)
        is_correct &= sums[i] == on_host.sums[i % PEAK_STARTS];
    return kw_match_to_error(is_correct);
}

#define PEAK(kernel, preparation)                                                                  \
    static void run_##kernel(kw_job *job)                                                          \
    {                                                                                              \
        kernel(job->device, KW_GRID_1D(job->size), &on_device);                                    \
    }                                                                                              \
    static double verify_##kernel(const kw_job *job, const void *output)                           \
    {                                                                                              \
        return verify_chains(job, output, kernel);                                                 \
    }                                                                                              \
    const kw_benchmark kw_bench_##kernel = {                                                       \
        .prepare = preparation, .run = run_##kernel, .verify = verify_##kernel}

PEAK(peak_fp16, prepare_paired_chains);
PEAK(peak_fp32, prepare_chains);
PEAK(peak_fp64, prepare_chains);
