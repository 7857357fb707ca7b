/* Forward complex transforms in double precision: a batch in one dimension, and a cube. */
#include "kernels/bench/benchmark.h"

#include <complex.h>
#include <float.h>

constexpr int BATCH_SIZE = 4096;
constexpr int MIN_PROBES = 4;

static struct {
    size_t edge, points, batch;
    const double complex *in;
    void *plan;
} state;

static void prepare_fft(kw_job *job, int rank, size_t batch)
{
    state.edge = job->size;
    state.points = (size_t)pow((double)state.edge, rank);
    state.batch = batch;
    const size_t bytes = batch * state.points * sizeof *state.in;
    double *in = job->device->allocate(bytes), *out = kw_allocate_output(job, bytes);
    state.in = (const double complex *)kw_generate_reals(1, bytes / sizeof(double));
    state.plan = kw_plan_fft(rank, (int)state.edge, (int)batch, in, out);
    job->device->copy(in, state.in, bytes);
    job->gflop = 5 * (double)(batch * state.points) * log2((double)state.points) / KW_GIGA;
}

static void prepare_batch(kw_job *job)
{
    prepare_fft(job, 1, BATCH_SIZE);
}

static void prepare_cube(kw_job *job)
{
    prepare_fft(job, 3, 1);
}

static void run_fft(kw_job *)
{
    kw_run_fft(state.plan);
}

/* Evaluates the inverse DFT at `index` by its definition, which involves every element of
 * `spectrum`. */
static double complex invert_point(const double complex *spectrum, const double complex *roots,
                                   size_t index)
{
    const size_t n = state.edge, x = index % n, y = index / n % n, z = index / n / n;
    double complex sum = 0;
    for (size_t line = 0; line < state.points / n; line++) {
        double complex line_sum = 0;
        size_t root_index = (line % n * y + line / n * z) % n;
        for (size_t k = 0; k < n; k++, root_index += root_index + x < n ? x : x - n)
            line_sum += spectrum[line * n + k] * roots[root_index];
        sum += line_sum;
    }
    return sum / (double)state.points;
}

static double verify_fft(const kw_job *job, const void *output)
{
    double complex *roots = KW_NEW(&kw_host, double complex, job->size);
    for (size_t k = 0; k < job->size; k++)
        roots[k] = cexp(2 * M_PI * I * (double)k / (double)state.edge);
    double max_error = 0;
#pragma omp parallel for reduction(max : max_error)
    for (size_t probe = 0; probe < state.batch + MIN_PROBES - 1; probe++) {
        const size_t first = probe % state.batch * state.points,
                     index = kw_draw_bits(2, probe) % state.points;
        max_error = kw_fold_error(
            max_error, cabs(invert_point((const double complex *)output + first, roots, index) -
                            state.in[first + index]));
    }
    return max_error / (DBL_EPSILON * (256 + 4 * sqrt((double)state.points)));
}

const kw_benchmark kw_bench_fft = {.prepare = prepare_batch, .run = run_fft, .verify = verify_fft},
                   kw_bench_fft3d = {.prepare = prepare_cube, .run = run_fft, .verify = verify_fft};
