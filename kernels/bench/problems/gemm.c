/* C = AB for square matrices, in double and in single precision. */
#include "kernels/bench/benchmark.h"

#include <float.h>

constexpr int ROWS_PER_BLOCK = 64;

static struct {
    bool is_fp32;
    void *on_host[2], *a, *b, *c;
} state;

static double get_element(const void *matrix, size_t i)
{
    return state.is_fp32 ? ((const float *)matrix)[i] : ((const double *)matrix)[i];
}

static void *generate_matrix(uint64_t stream, size_t count)
{
    if (!state.is_fp32)
        return kw_generate_reals(stream, count);
    float *matrix = KW_NEW(&kw_host, float, count);
#pragma omp parallel for
    for (size_t i = 0; i < count; i++)
        matrix[i] = (float)kw_draw_uniform(stream, i);
    return matrix;
}

static void prepare_gemm(kw_job *job, size_t element_bytes)
{
    const size_t count = job->size * job->size, bytes = count * element_bytes;
    state.is_fp32 = element_bytes == sizeof(float);
    state.on_host[0] = generate_matrix(1, count);
    state.on_host[1] = generate_matrix(2, count);
    state.c = kw_allocate_output(job, bytes);
    state.a = kw_upload_data(job->device, state.on_host[0], bytes);
    state.b = kw_upload_data(job->device, state.on_host[1], bytes);
    job->gflop = 2 * pow((double)job->size, 3) / KW_GIGA;
}

static void prepare_gemm_fp64(kw_job *job)
{
    prepare_gemm(job, sizeof(double));
}

static void prepare_gemm_fp32(kw_job *job)
{
    prepare_gemm(job, sizeof(float));
}

static void run_gemm(kw_job *job)
{
    const int n = (int)job->size;
    if (state.is_fp32)
        job->device->libraries->gemm_fp32(n, state.a, state.b, state.c);
    else
        job->device->libraries->gemm(n, n, n, 1, state.a, state.b, 0, state.c, n);
}

static double *multiply_vector(const void *matrix, const double *vector, size_t n)
{
    double *product = KW_NEW(&kw_host, double, n);
#pragma omp parallel for
    for (size_t first = 0; first < n; first += ROWS_PER_BLOCK)
        for (size_t column = 0; column < n; column++)
            for (size_t row = first; row < n && row < first + ROWS_PER_BLOCK; row++)
                product[row] += get_element(matrix, column * n + row) * vector[column];
    return product;
}

/* Freivalds's test: Cv = A(Bv) for a random v. Rounding errors accumulate as a random walk, and the
 * tolerance rejects a library that uses a lower precision. */
static double verify_gemm(const kw_job *job, const void *output)
{
    const size_t n = job->size;
    const double *v = kw_generate_reals(3, n), *actual = multiply_vector(output, v, n),
                 *expected =
                     multiply_vector(state.on_host[0], multiply_vector(state.on_host[1], v, n), n);
    double max_error = 0;
    for (size_t i = 0; i < n; i++)
        max_error = kw_fold_error(max_error, actual[i] - expected[i]);
    return max_error / (4 * (state.is_fp32 ? FLT_EPSILON : DBL_EPSILON) * pow((double)n, 1.5));
}

const kw_benchmark kw_bench_gemm = {.prepare = prepare_gemm_fp64,
                                    .run = run_gemm,
                                    .verify = verify_gemm},
                   kw_bench_gemm_fp32 = {
                       .prepare = prepare_gemm_fp32, .run = run_gemm, .verify = verify_gemm};
