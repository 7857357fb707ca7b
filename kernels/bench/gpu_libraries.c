/* The GPU's libraries: cuBLAS, cuSOLVER, cuSPARSE, CUB and cuFFT. Each is initialised on first
 * use. */
#include "kernels/bench/gpu.h"

#include <cublas_v2.h>
#include <cufft.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <glib.h>

#define CHECK_CALL(call) check_status((unsigned)(call), #call)

static const double one = 1, zero = 0;

static void check_status(unsigned status, const char *call)
{
    if (status != 0)
        kw_exit_with_error(
            "%.*s failed with status %u; if the GPU is out of memory, pass a smaller "
            "--size",
            (int)strcspn(call, "("), call, status);
}

static void *reserve_workspace(size_t bytes)
{
    static kw_scratch scratch;
    return kw_reserve_scratch(&scratch, &kw_gpu_machine, bytes);
}

static cublasHandle_t get_blas_handle(void)
{
    static cublasHandle_t handle;
    if (!handle)
        CHECK_CALL(cublasCreate(&handle));
    return handle;
}

static void multiply_fp64(int m, int n, int k, double alpha, const double *a, const double *b,
                          double beta, double *c, int stride)
{
    CHECK_CALL(cublasDgemm(get_blas_handle(), CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &alpha, a, stride,
                           b, stride, &beta, c, stride));
}

static void multiply_fp32(int n, const float *a, const float *b, float *c)
{
    const float alpha = 1, beta = 0;
    CHECK_CALL(cublasSgemm(get_blas_handle(), CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &alpha, a, n, b, n,
                           &beta, c, n));
}

static void solve_triangular(kw_triangle triangle, int m, int n, const double *factors, double *b,
                             int stride)
{
    CHECK_CALL(cublasDtrsm(get_blas_handle(), CUBLAS_SIDE_LEFT,
                           triangle == KW_UPPER ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER,
                           CUBLAS_OP_N,
                           triangle == KW_UPPER ? CUBLAS_DIAG_NON_UNIT : CUBLAS_DIAG_UNIT, m, n,
                           &one, factors, stride, b, stride));
}

static double compute_dot_product(int n, const double *x, const double *y)
{
    double result = NAN;
    CHECK_CALL(cublasDdot(get_blas_handle(), n, x, 1, y, 1, &result));
    return result;
}

static cusolverDnHandle_t get_solver_handle(void)
{
    static cusolverDnHandle_t handle;
    if (!handle)
        CHECK_CALL(cusolverDnCreate(&handle));
    return handle;
}

/* The status is never read: verification detects a singular matrix by its residual. */
static int *get_solver_status_buffer(void)
{
    static kw_scratch scratch;
    return kw_reserve_scratch(&scratch, &kw_gpu_machine, sizeof(int));
}

static void factor_lu(int m, int n, double *a, int stride, int *pivots)
{
    int elements = 0;
    CHECK_CALL(cusolverDnDgetrf_bufferSize(get_solver_handle(), m, n, a, stride, &elements));
    CHECK_CALL(cusolverDnDgetrf(get_solver_handle(), m, n, a, stride,
                                reserve_workspace((size_t)elements * sizeof *a), pivots,
                                get_solver_status_buffer()));
}

static void solve_lu(int n, double *factors, int stride, int *pivots, double *b)
{
    CHECK_CALL(cusolverDnDgetrs(get_solver_handle(), CUBLAS_OP_N, n, 1, factors, stride, pivots, b,
                                stride, get_solver_status_buffer()));
}

typedef struct {
    cusparseHandle_t library;
    cusparseSpMatDescr_t matrix;
    cusparseDnVecDescr_t x, y;
    void *workspace;
} spmv_plan;

#define SPMV_ARGUMENTS(plan)                                                                       \
    (plan)->library, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, (plan)->matrix, (plan)->x, &zero,     \
        (plan)->y, CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT

static void destroy_spmv(void *pointer)
{
    g_autofree spmv_plan *plan = pointer;
    CHECK_CALL(cusparseDestroySpMat(plan->matrix));
    CHECK_CALL(cusparseDestroyDnVec(plan->x));
    CHECK_CALL(cusparseDestroyDnVec(plan->y));
    CHECK_CALL(cusparseDestroy(plan->library));
}

static void *plan_spmv(const kw_sparse_product *product)
{
    spmv_plan *plan = g_new0(spmv_plan, 1);
    size_t bytes = 0;
    CHECK_CALL(cusparseCreate(&plan->library));
    CHECK_CALL(cusparseCreateCsr(&plan->matrix, product->rows, product->rows, product->entries,
                                 product->starts, product->columns, product->values,
                                 CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                                 CUDA_R_64F));
    CHECK_CALL(cusparseCreateDnVec(&plan->x, product->rows, product->x, CUDA_R_64F));
    CHECK_CALL(cusparseCreateDnVec(&plan->y, product->rows, product->y, CUDA_R_64F));
    CHECK_CALL(cusparseSpMV_bufferSize(SPMV_ARGUMENTS(plan), &bytes));
    plan->workspace = kw_gpu_machine.allocate(MAX(bytes, 1));
    CHECK_CALL(cusparseSpMV_preprocess(SPMV_ARGUMENTS(plan), plan->workspace));
    return kw_defer_release(plan, destroy_spmv);
}

static void run_spmv(void *pointer)
{
    const spmv_plan *plan = pointer;
    CHECK_CALL(cusparseSpMV(SPMV_ARGUMENTS(plan), plan->workspace));
}

#define CALL_CUB(function)                                                                         \
    size_t bytes = 0;                                                                              \
    kw_check_cuda(function(nullptr, &bytes, in, out, count));                                      \
    kw_check_cuda(function(reserve_workspace(bytes), &bytes, in, out, count))

static void sum_values(const double *in, double *out, int count)
{
    CALL_CUB(kw_cub_sum_values);
}

static void scan_words(const uint32_t *in, uint32_t *out, int count)
{
    CALL_CUB(kw_cub_scan_words);
}

static void sort_words(const uint32_t *in, uint32_t *out, int count)
{
    CALL_CUB(kw_cub_sort_words);
}

const kw_libraries kw_gpu_libraries = {.gemm = multiply_fp64,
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

typedef struct {
    cufftHandle handle;
    cufftDoubleComplex *in, *out;
} fft_plan;

static void destroy_fft(void *pointer)
{
    g_autofree fft_plan *plan = pointer;
    CHECK_CALL(cufftDestroy(plan->handle));
}

void *kw_plan_fft(int rank, int edge, int batch, double *in, double *out)
{
    fft_plan *plan = g_new(fft_plan, 1);
    *plan =
        (fft_plan){.handle = 0, .in = (cufftDoubleComplex *)in, .out = (cufftDoubleComplex *)out};
    int edges[] = {edge, edge, edge};
    const int points = (int)pow(edge, rank);
    CHECK_CALL(cufftPlanMany(&plan->handle, rank, edges, nullptr, 1, points, nullptr, 1, points,
                             CUFFT_Z2Z, batch));
    return kw_defer_release(plan, destroy_fft);
}

void kw_run_fft(void *pointer)
{
    const fft_plan *plan = pointer;
    CHECK_CALL(cufftExecZ2Z(plan->handle, plan->in, plan->out, CUFFT_FORWARD));
}
