/* Ten steps of a nine-point stencil on a square, in double precision. The input is a sum of random
 * standing waves, each of which a step only scales, so the answer is known in closed form. */
#include "kernels/bench/benchmark.h"

#include "kernels/bench/problems/stencil.h"

constexpr int STEP_COUNT = 10;
constexpr int WAVE_COUNT = 4;
constexpr int FLOPS_PER_POINT = 11;
constexpr double TOLERANCE = 1e-12;

static struct {
    size_t width;
    const double *start;
    double *buffers[2];
    double *sines[WAVE_COUNT][2], decay[WAVE_COUNT];
} state;

/* Sets state.sines[wave][axis]. Returns the cosine of its phase increment per point. */
static double make_sine(size_t wave, size_t axis)
{
    const size_t span = state.width - 1, half_periods = 1 + kw_draw_bits(axis, wave) % (span - 1);
    double *sine = KW_NEW(&kw_host, double, state.width);
    state.sines[wave][axis] = sine;
    for (size_t i = 1; i < span; i++)
        sine[i] = sin(M_PI * (double)(half_periods * i % (2 * span)) / (double)span);
    return cos(M_PI * (double)half_periods / (double)span);
}

/* `amplitudes` has one element per wave; NULL selects the initial amplitude 1. */
static double sum_waves(size_t x, size_t y, const double *amplitudes)
{
    double sum = 0;
    for (size_t w = 0; w < WAVE_COUNT; w++)
        sum += (amplitudes ? amplitudes[w] : 1) * state.sines[w][0][x] * state.sines[w][1][y];
    return sum;
}

static void prepare_stencil(kw_job *job)
{
    const size_t width = job->size + 2, bytes = width * width * sizeof(double);
    state.width = width;
    state.buffers[0] = job->device->allocate(bytes);
    state.buffers[1] = kw_allocate_output(job, bytes);
    for (size_t w = 0; w < WAVE_COUNT; w++) {
        const double u = make_sine(w, 0), v = make_sine(w, 1);
        state.decay[w] = pow(
            STENCIL_CENTRE + 2 * STENCIL_SIDE * (u + v) + 4 * STENCIL_CORNER * u * v, STEP_COUNT);
    }
    double *start = kw_host.allocate(bytes);
#pragma omp parallel for
    for (size_t y = 0; y < width; y++)
        for (size_t x = 0; x < width; x++)
            start[y * width + x] = sum_waves(x, y, nullptr);
    state.start = kw_upload_data(job->device, start, bytes);
    job->gflop = FLOPS_PER_POINT * STEP_COUNT * (double)(job->size * job->size) / KW_GIGA;
}

static void run_stencil(kw_job *job)
{
    for (size_t step = 0; step < STEP_COUNT; step++)
        stencil(job->device, (kw_grid){.x = job->size, .y = job->size, .z = 1},
                &(stencil_arguments){.in = step ? state.buffers[1 - step % 2] : state.start,
                                     .out = state.buffers[step % 2],
                                     .width = state.width});
}

static double verify_stencil(const kw_job *, const void *output)
{
    double max_error = 0;
#pragma omp parallel for reduction(max : max_error)
    for (size_t y = 0; y < state.width; y++)
        for (size_t x = 0; x < state.width; x++)
            max_error = kw_fold_error(max_error, ((const double *)output)[y * state.width + x] -
                                                     sum_waves(x, y, state.decay));
    return max_error / TOLERANCE;
}

const kw_benchmark kw_bench_stencil = {
    .prepare = prepare_stencil, .run = run_stencil, .verify = verify_stencil};
