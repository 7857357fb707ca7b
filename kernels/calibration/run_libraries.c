/* Runs the workloads that call cuBLAS, cuFFT and cuSPARSE. One workload runs at a time. */
#include "kernels/calibration/run.h"

#include <cublasLt.h>
#include <cufft.h>
#include <cusparse.h>

static const float one_fp32 = 1;
static const double one_fp64 = 1, zero = 0; /* all-zero bits are zero in every type */
static const int32_t one_int32 = 1;

static bool check_status(unsigned status, const char *library, kw_error *err)
{
    return status == 0 || kw_fail(err, "%s failed with status %u", library, status);
}

/* A'B, with A of k x m and B of k x n, `batch` times over. mode: 1 allows TF32. */
static struct {
    cublasLtHandle_t library;
    cublasLtMatmulDesc_t descriptor;
    cublasLtMatrixLayout_t layout[3];
    cublasLtMatmulHeuristicResult_t heuristic;
    const void *one;
} gemm;

static bool prepare_gemm(const kw_device *, const kw_workload *workload, kw_error *err)
{
    static const struct {
        cudaDataType_t in, out, scale;
        cublasComputeType_t compute;
        const void *one;
    } types[] = {
        [KW_DATA_FP32] = {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, &one_fp32},
        [KW_DATA_FP16] = {CUDA_R_16F, CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F, &one_fp32},
        [KW_DATA_BF16] = {CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F, &one_fp32},
        [KW_DATA_FP64] = {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, &one_fp64},
        [KW_DATA_FP8] = {CUDA_R_8F_E4M3, CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F, &one_fp32},
        [KW_DATA_INT8] = {CUDA_R_8I, CUDA_R_32I, CUDA_R_32I, CUBLAS_COMPUTE_32I, &one_int32},
        [KW_DATA_BITS] = {CUDA_R_8I, CUDA_R_32I, CUDA_R_32I, CUBLAS_COMPUTE_32I, &one_int32},
    };
    const cublasComputeType_t compute =
        workload->mode ? CUBLAS_COMPUTE_32F_FAST_TF32 : types[workload->data].compute;
    const int32_t transposed = CUBLAS_OP_T, batch = workload->batch ? workload->batch : 1;
    gemm.one = types[workload->data].one;
    bool ok =
        (gemm.library || check_status(cublasLtCreate(&gemm.library), "cuBLAS", err)) &&
        check_status(
            cublasLtMatmulDescCreate(&gemm.descriptor, compute, types[workload->data].scale),
            "cuBLAS", err) &&
        check_status(cublasLtMatmulDescSetAttribute(gemm.descriptor, CUBLASLT_MATMUL_DESC_TRANSA,
                                                    &transposed, sizeof transposed),
                     "cuBLAS", err);
    const int sizes[3][2] = {
        {workload->k, workload->m}, {workload->k, workload->n}, {workload->m, workload->n}};
    for (int i = 0; ok && i < 3; i++) {
        const int64_t stride = (int64_t)sizes[i][0] * sizes[i][1];
        ok = check_status(cublasLtMatrixLayoutCreate(
                              &gemm.layout[i],
                              i < 2 ? types[workload->data].in : types[workload->data].out,
                              (uint64_t)sizes[i][0], (uint64_t)sizes[i][1], sizes[i][0]),
                          "cuBLAS", err) &&
             check_status(cublasLtMatrixLayoutSetAttribute(gemm.layout[i],
                                                           CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                                                           &batch, sizeof batch),
                          "cuBLAS", err) &&
             check_status(cublasLtMatrixLayoutSetAttribute(
                              gemm.layout[i], CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride,
                              sizeof stride),
                          "cuBLAS", err);
    }
    cublasLtMatmulPreferenceOpaque_t preference;
    const uint64_t workspace_bytes = KW_GEMM_WORKSPACE_BYTES;
    int algorithm_count = 0;
    return ok && check_status(cublasLtMatmulPreferenceInit(&preference), "cuBLAS", err) &&
           check_status(cublasLtMatmulPreferenceSetAttribute(
                            &preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes,
                            sizeof workspace_bytes),
                        "cuBLAS", err) &&
           check_status(cublasLtMatmulAlgoGetHeuristic(gemm.library, gemm.descriptor,
                                                       gemm.layout[0], gemm.layout[1],
                                                       gemm.layout[2], gemm.layout[2], &preference,
                                                       1, &gemm.heuristic, &algorithm_count),
                        "cuBLAS", err) &&
           (algorithm_count ||
            kw_fail(err, "cuBLAS has no kernel for this data type and size on this chip"));
}

static bool call_gemm(const kw_device *device, const kw_workload *, kw_error *err)
{
    return check_status(
        cublasLtMatmul(gemm.library, gemm.descriptor, gemm.one, device->a, gemm.layout[0],
                       device->b, gemm.layout[1], &zero, device->out, gemm.layout[2], device->out,
                       gemm.layout[2], &gemm.heuristic.algo,
                       (char *)device->out + device->sizing.buffer_bytes - KW_GEMM_WORKSPACE_BYTES,
                       KW_GEMM_WORKSPACE_BYTES, nullptr),
        "cuBLAS", err);
}

static void release_gemm(void)
{
    for (int i = 0; i < 3; i++) {
        cublasLtMatrixLayoutDestroy(gemm.layout[i]);
        gemm.layout[i] = nullptr;
    }
    cublasLtMatmulDescDestroy(gemm.descriptor);
    gemm.descriptor = nullptr;
}

const kw_workload_ops kw_gemm_ops = {
    .prepare = prepare_gemm, .call = call_gemm, .release = release_gemm};

/* `batch` complex transforms of length n. */
static cufftHandle fft;

static bool prepare_fft(const kw_device *, const kw_workload *workload, kw_error *err)
{
    return check_status(cufftPlan1d(&fft, workload->n,
                                    workload->data == KW_DATA_FP64 ? CUFFT_Z2Z : CUFFT_C2C,
                                    workload->batch),
                        "cuFFT", err);
}

static bool call_fft(const kw_device *device, const kw_workload *workload, kw_error *err)
{
    return check_status(workload->data == KW_DATA_FP64
                            ? cufftExecZ2Z(fft, device->a, device->out, CUFFT_FORWARD)
                            : cufftExecC2C(fft, device->a, device->out, CUFFT_FORWARD),
                        "cuFFT", err);
}

static void release_fft(void)
{
    cufftDestroy(fft);
}

const kw_workload_ops kw_fft_ops = {
    .prepare = prepare_fft, .call = call_fft, .release = release_fft};

/* An m x m CSR matrix, with k entries a row in a band of n columns, times a vector. */
static struct {
    cusparseHandle_t library;
    cusparseSpMatDescr_t matrix;
    cusparseDnVecDescr_t x, y;
    cudaDataType_t type;
    const void *one;
    void *workspace;
} spmv;

static bool prepare_spmv(const kw_device *device, const kw_workload *workload, kw_error *err)
{
    spmv.type = workload->data == KW_DATA_FP64 ? CUDA_R_64F : CUDA_R_32F;
    spmv.one = workload->data == KW_DATA_FP64 ? (const void *)&one_fp64 : &one_fp32;
    uint32_t *offsets = (uint32_t *)device->out + device->sizing.buffer_bytes / 8,
             *columns = offsets + 2 * (size_t)workload->m;
    size_t workspace_bytes = 0;
    return kw_launch_kernel(device, "make_sparse", (uint32_t)workload->m / KW_BLOCK,
                            (kw_arguments){.bytes = device->sizing.buffer_bytes,
                                           .repeat = (uint32_t)workload->k,
                                           .mode = (uint32_t)workload->n},
                            err) &&
           (spmv.library || check_status(cusparseCreate(&spmv.library), "cuSPARSE", err)) &&
           check_status(cusparseCreateCsr(&spmv.matrix, workload->m, workload->m,
                                          (int64_t)workload->m * workload->k, offsets, columns,
                                          device->a, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                                          CUSPARSE_INDEX_BASE_ZERO, spmv.type),
                        "cuSPARSE", err) &&
           check_status(cusparseCreateDnVec(&spmv.x, workload->m, device->b, spmv.type), "cuSPARSE",
                        err) &&
           check_status(cusparseCreateDnVec(&spmv.y, workload->m, device->out, spmv.type),
                        "cuSPARSE", err) &&
           check_status(cusparseSpMV_bufferSize(spmv.library, CUSPARSE_OPERATION_NON_TRANSPOSE,
                                                spmv.one, spmv.matrix, spmv.x, &zero, spmv.y,
                                                spmv.type, CUSPARSE_SPMV_ALG_DEFAULT,
                                                &workspace_bytes),
                        "cuSPARSE", err) &&
           kw_cuda_check(cudaMalloc(&spmv.workspace, workspace_bytes), err);
}

static bool call_spmv(const kw_device *, const kw_workload *, kw_error *err)
{
    return check_status(cusparseSpMV(spmv.library, CUSPARSE_OPERATION_NON_TRANSPOSE, spmv.one,
                                     spmv.matrix, spmv.x, &zero, spmv.y, spmv.type,
                                     CUSPARSE_SPMV_ALG_DEFAULT, spmv.workspace),
                        "cuSPARSE", err);
}

static void release_spmv(void)
{
    cusparseDestroySpMat(spmv.matrix);
    cusparseDestroyDnVec(spmv.x);
    cusparseDestroyDnVec(spmv.y);
    cudaFree(spmv.workspace);
}

const kw_workload_ops kw_spmv_ops = {
    .prepare = prepare_spmv, .call = call_spmv, .release = release_spmv};
