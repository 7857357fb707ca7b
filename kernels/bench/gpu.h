/* Declarations that the files of the GPU helper share. */
#pragma once

#include <cuda_runtime_api.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#else
#include "kernels/bench/machine.h"

extern const kw_machine kw_gpu_machine;
extern const kw_libraries kw_gpu_libraries;

/* Exits with a message unless `result` is cudaSuccess. */
void kw_check_cuda(cudaError_t result);
#endif

/* C wrappers of CUB's C++ interface. If `workspace` is NULL, each only sets *bytes to the size that
 * it needs. */
cudaError_t kw_cub_sum_values(void *workspace, size_t *bytes, const double *in, double *out,
                              int count);
cudaError_t kw_cub_scan_words(void *workspace, size_t *bytes, const uint32_t *in, uint32_t *out,
                              int count);
cudaError_t kw_cub_sort_words(void *workspace, size_t *bytes, const uint32_t *in, uint32_t *out,
                              int count);

#ifdef __cplusplus
}
#endif
