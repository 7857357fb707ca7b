/* The triad of STREAM: a = b + s c, in double precision. */
#include "kernels/bench/benchmark.h"

#include "kernels/bench/problems/triad.h"

#include <float.h>

static triad_arguments arguments;

static void prepare_triad(kw_job *job)
{
    const size_t half_count = (job->size + 1) / 2, bytes = 2 * half_count * sizeof(double);
    arguments = (triad_arguments){
        .sum = kw_allocate_output(job, bytes),
        .b = kw_upload_data(job->device, kw_generate_reals(1, 2 * half_count), bytes),
        .c = kw_upload_data(job->device, kw_generate_reals(2, 2 * half_count), bytes),
        .scale = M_SQRT2,
        .half_count = half_count};
    job->gflop = 4 * (double)half_count / KW_GIGA;
    job->work = 3 * (double)bytes / KW_GIGA;
}

static void run_triad(kw_job *job)
{
    triad(job->device, KW_GRID_1D(arguments.half_count), &arguments);
}

static double verify_triad(const kw_job *job, const void *output)
{
    const double *sum = output;
    double max_error = 0;
#pragma omp parallel for reduction(max : max_error)
    for (size_t i = 0; i < job->output_bytes / sizeof *sum; i++)
        max_error = kw_fold_error(
            max_error, sum[i] - (kw_draw_uniform(1, i) + arguments.scale * kw_draw_uniform(2, i)));
    return max_error / (8 * DBL_EPSILON);
}

const kw_benchmark kw_bench_triad = {
    .prepare = prepare_triad, .run = run_triad, .verify = verify_triad};
