/* Runs workloads on the first visible GPU. */
#pragma once

#include "kernels/calibration/sizing.h"
#include "kernels/module.h"

typedef struct {
    kw_module module;
    kw_sizing sizing;
    void *a, *b, *out; /* sizing.buffer_bytes each; a and b hold the workload's data type */
} kw_device;

/* The functions that run one kw_workload_type. Only `call` is required. */
typedef struct {
    bool (*prepare)(const kw_device *device, const kw_workload *workload, kw_error *err);
    bool (*call)(const kw_device *device, const kw_workload *workload, kw_error *err);
    void (*release)(void);
} kw_workload_ops;

extern const kw_workload_ops kw_kernel_ops, kw_matmul_ops, kw_copy_ops, kw_idle_ops, kw_gemm_ops,
    kw_fft_ops, kw_spmv_ops;

bool kw_device_load_module(kw_device *device, kw_error *err);
bool kw_device_allocate_buffers(kw_device *device, kw_error *err);
bool kw_cuda_check(cudaError_t result, kw_error *err);

/* Queues one of the module's kernels. The buffers in `arguments` are filled in. */
bool kw_launch_kernel(const kw_device *device, const char *kernel, uint32_t blocks,
                      kw_arguments arguments, kw_error *err);
