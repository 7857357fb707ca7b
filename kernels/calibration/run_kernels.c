/* Opens the GPU, and runs the workloads that need only the CUDA runtime. */
#include "common/base.h"
#include "common/embed.h"
#include "kernels/calibration/run.h"

KW_EMBED(device_code, "kernels/calibration/device.fatbin");

bool kw_cuda_check(cudaError_t result, kw_error *err)
{
    return result == cudaSuccess || kw_fail(err, "CUDA error: %s", cudaGetErrorString(result));
}

bool kw_device_load_module(kw_device *device, kw_error *err)
{
    return kw_cuda_check(cudaSetDevice(0), err) &&
           kw_cuda_check(kw_load_module(&device->module, device_code), err);
}

bool kw_device_allocate_buffers(kw_device *device, kw_error *err)
{
    struct cudaDeviceProp properties;
    size_t free_bytes, total_bytes;
    if (!kw_cuda_check(cudaGetDeviceProperties(&properties, 0), err) ||
        !kw_cuda_check(cudaMemGetInfo(&free_bytes, &total_bytes), err))
        return false;
    const kw_device_limits limits = {.l2_bytes = (uint64_t)properties.l2CacheSize,
                                     .free_bytes = free_bytes,
                                     .sm_count = properties.multiProcessorCount,
                                     .capability = 10 * properties.major + properties.minor};
    if (!kw_compute_sizing(limits, &device->sizing, err))
        return false;
    const size_t bytes = device->sizing.buffer_bytes;
    return (kw_cuda_check(cudaMalloc(&device->a, bytes), err) &&
            kw_cuda_check(cudaMalloc(&device->b, bytes), err) &&
            kw_cuda_check(cudaMalloc(&device->out, bytes), err)) ||
           kw_wrap_error(err, "%s; calibration needs 3 buffers of %zu MiB in GPU memory",
                         err->message, (size_t)(bytes / KW_MIB));
}

bool kw_launch_kernel(const kw_device *device, const char *kernel, uint32_t blocks,
                      kw_arguments arguments, kw_error *err)
{
    arguments.a = device->a;
    arguments.b = device->b;
    arguments.out = device->out;
    kw_module_kernel function;
    return kw_cuda_check(kw_find_module_kernel(&function, device->module, kernel), err) &&
           kw_cuda_check(kw_launch_module_kernel(function, (dim3){blocks, 1, 1},
                                                 (dim3){KW_BLOCK, 1, 1}, (void *[]){&arguments}),
                         err);
}

static bool call_kernel(const kw_device *device, const kw_workload *workload, kw_error *err)
{
    const kw_arguments arguments = {.bytes = workload->bytes,
                                    .repeat = workload->repeat,
                                    .mode = workload->mode,
                                    .rounds = workload->rounds};
    return kw_launch_kernel(device, workload->kernel, workload->blocks, arguments, err);
}

const kw_workload_ops kw_kernel_ops = {.call = call_kernel};

static bool verify_result(const kw_device *device, const kw_workload *workload, kw_error *err)
{
    return (call_kernel(device, workload, err) &&
            kw_launch_kernel(device, "matmul_check", 4, (kw_arguments){.repeat = workload->repeat},
                             err) &&
            kw_cuda_check(cudaDeviceSynchronize(), err)) ||
           kw_wrap_error(err, "the result failed verification (%s)", err->message);
}

const kw_workload_ops kw_matmul_ops = {.prepare = verify_result, .call = call_kernel};

static void *pinned;

static bool prepare_copy(const kw_device *device, const kw_workload *workload, kw_error *err)
{
    return workload->mode == KW_COPY_ON_DEVICE ||
           (kw_cuda_check(cudaMallocHost(&pinned, workload->bytes), err) &&
            kw_cuda_check(cudaMemcpy(pinned, device->b, workload->bytes, cudaMemcpyDeviceToHost),
                          err));
}

static_assert(KW_COPY_TO_DEVICE == (unsigned)cudaMemcpyHostToDevice &&
              KW_COPY_TO_HOST == (unsigned)cudaMemcpyDeviceToHost &&
              KW_COPY_ON_DEVICE == (unsigned)cudaMemcpyDeviceToDevice);

static bool call_copy(const kw_device *device, const kw_workload *workload, kw_error *err)
{
    return kw_cuda_check(cudaMemcpyAsync(workload->mode == KW_COPY_TO_HOST ? pinned : device->out,
                                         workload->mode == KW_COPY_TO_DEVICE ? pinned : device->a,
                                         workload->bytes, (enum cudaMemcpyKind)workload->mode,
                                         nullptr),
                         err);
}

static void release_copy(void)
{
    cudaFreeHost(pinned);
    pinned = nullptr;
}

const kw_workload_ops kw_copy_ops = {
    .prepare = prepare_copy, .call = call_copy, .release = release_copy};

static bool call_idle(const kw_device *, const kw_workload *, kw_error *)
{
    kw_sleep_ns(KW_MS);
    return true;
}

const kw_workload_ops kw_idle_ops = {.call = call_idle};
