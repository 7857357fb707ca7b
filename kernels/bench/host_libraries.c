/* The host's libraries: OpenBLAS, and OpenMP loops for the operations that it lacks. */
#include "kernels/bench/machine.h"

#include <cblas.h>
#include <f77blas.h>
#include <glib.h>

/* Sums, scans and sorts split their input into CHUNK_COUNT chunks, for any thread count. */
constexpr int CHUNK_COUNT = 256;
constexpr int RADIX = 256;

static void multiply_fp64(int m, int n, int k, double alpha, const double *a, const double *b,
                          double beta, double *c, int stride)
{
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, m, n, k, alpha, a, stride, b, stride,
                beta, c, stride);
}

static void multiply_fp32(int n, const float *a, const float *b, float *c)
{
    cblas_sgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, b, n, 0, c, n);
}

/* The status is ignored: verification detects a singular matrix by its residual. */
static void factor_lu(int m, int n, double *a, int stride, int *pivots)
{
    dgetrf_(&m, &n, a, &stride, pivots, &(int){});
}

static void solve_lu(int n, double *factors, int stride, int *pivots, double *b)
{
    dgetrs_(&(char){'N'}, &n, &(int){1}, factors, &stride, pivots, b, &stride, &(int){});
}

static void solve_triangular(kw_triangle triangle, int m, int n, const double *factors, double *b,
                             int stride)
{
    cblas_dtrsm(CblasColMajor, CblasLeft, triangle == KW_UPPER ? CblasUpper : CblasLower,
                CblasNoTrans, triangle == KW_UPPER ? CblasNonUnit : CblasUnit, m, n, 1, factors,
                stride, b, stride);
}

static double compute_dot_product(int n, const double *x, const double *y)
{
    return cblas_ddot(n, x, 1, y, 1);
}

static void *plan_spmv(const kw_sparse_product *product)
{
    return kw_defer_release(g_memdup2(product, sizeof *product), g_free);
}

static void run_spmv(void *plan)
{
    const kw_sparse_product product = *(kw_sparse_product *)plan;
#pragma omp parallel for
    for (int32_t row = 0; row < product.rows; row++) {
        double total = 0;
        for (int32_t k = product.starts[row]; k < product.starts[row + 1]; k++)
            total += product.values[k] * product.x[product.columns[k]];
        product.y[row] = total;
    }
}

static size_t get_chunk_start(size_t chunk, int count)
{
    return chunk * (size_t)count / CHUNK_COUNT;
}

KW_SIMD_CLONES static double sum_range(const double *in, size_t start, size_t end)
{
    double total = 0;
    KW_VECTOR_SUM(total)
    for (size_t i = start; i < end; i++)
        total += in[i];
    return total;
}

static void sum_values(const double *in, double *out, int count)
{
    double total = 0;
#pragma omp parallel for reduction(+ : total)
    for (size_t chunk = 0; chunk < CHUNK_COUNT; chunk++)
        total += sum_range(in, get_chunk_start(chunk, count), get_chunk_start(chunk + 1, count));
    *out = total;
}

static void scan_words(const uint32_t *in, uint32_t *out, int count)
{
    uint32_t prefix_sums[CHUNK_COUNT + 1] = {};
#pragma omp parallel for
    for (size_t chunk = 0; chunk < CHUNK_COUNT; chunk++) {
        uint32_t total = 0;
        for (size_t i = get_chunk_start(chunk, count); i < get_chunk_start(chunk + 1, count); i++)
            total += in[i];
        prefix_sums[chunk + 1] = total;
    }
    for (size_t chunk = 1; chunk < CHUNK_COUNT; chunk++)
        prefix_sums[chunk] += prefix_sums[chunk - 1];
#pragma omp parallel for
    for (size_t chunk = 0; chunk < CHUNK_COUNT; chunk++) {
        uint32_t total = prefix_sums[chunk];
        for (size_t i = get_chunk_start(chunk, count); i < get_chunk_start(chunk + 1, count); i++) {
            total += in[i];
            out[i] = total;
        }
    }
}

/* A stable counting sort. */
static void sort_by_byte(const uint32_t *in, uint32_t *out, int count, int shift)
{
    static uint32_t offsets[CHUNK_COUNT][RADIX];
    memset(offsets, 0, sizeof offsets);
#pragma omp parallel for
    for (size_t chunk = 0; chunk < CHUNK_COUNT; chunk++)
        for (size_t i = get_chunk_start(chunk, count); i < get_chunk_start(chunk + 1, count); i++)
            offsets[chunk][(in[i] >> shift) % RADIX]++;
    /* `offsets` is traversed by rows, since the elements of a column map to only a few cache
     * sets. */
    uint32_t next[RADIX + 1] = {};
    for (size_t chunk = 0; chunk < CHUNK_COUNT; chunk++)
        for (size_t digit = 0; digit < RADIX; digit++)
            next[digit + 1] += offsets[chunk][digit];
    for (size_t digit = 1; digit < RADIX; digit++)
        next[digit] += next[digit - 1];
    for (size_t chunk = 0; chunk < CHUNK_COUNT; chunk++) {
        for (size_t digit = 0; digit < RADIX; digit++) {
            const uint32_t key_count = offsets[chunk][digit];
            offsets[chunk][digit] = next[digit];
            next[digit] += key_count;
        }
    }
#pragma omp parallel for
    for (size_t chunk = 0; chunk < CHUNK_COUNT; chunk++)
        for (size_t i = get_chunk_start(chunk, count); i < get_chunk_start(chunk + 1, count); i++)
            out[offsets[chunk][(in[i] >> shift) % RADIX]++] = in[i];
}

static void sort_words(const uint32_t *in, uint32_t *out, int count)
{
    static kw_scratch scratch;
    uint32_t *buffer = kw_reserve_scratch(&scratch, &kw_host, (size_t)count * sizeof *in);
    sort_by_byte(in, buffer, count, 0);
    sort_by_byte(buffer, out, count, 8);
    sort_by_byte(out, buffer, count, 16);
    sort_by_byte(buffer, out, count, 24);
}

const kw_libraries kw_host_libraries = {.gemm = multiply_fp64,
                                        .gemm_fp32 = multiply_fp32,
                                        .factor = factor_lu,
                                        .solve = solve_lu,
                                        .solve_triangular = solve_triangular,
                                        .dot = compute_dot_product,
                                        .plan_spmv = plan_spmv,
                                        .spmv = run_spmv,
                                        .sum = sum_values,
                                        .scan = scan_words,
                                        .sort = sort_words};
