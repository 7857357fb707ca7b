/* The kw_machine of the first visible GPU. All work uses the default stream. */
#include "kernels/bench/gpu.h"

#include "common/embed.h"
#include "kernels/module.h"
#include "profiler/nvidia/device.h"

KW_EMBED(device_code, "kernels/bench/device.fatbin");

static kw_gpu gpus[KW_MAX_GPUS];
static kw_module module;

void kw_check_cuda(cudaError_t result)
{
    if (result != cudaSuccess)
        kw_exit_with_error("CUDA error \"%s\"; %s", cudaGetErrorString(result),
                           result == cudaErrorMemoryAllocation
                               ? "pass a smaller --size"
                               : "check the GPU with kernwatt doctor");
}

static void free_device_memory(void *memory)
{
    kw_check_cuda(cudaFree(memory));
}

static void clear_memory(void *memory, size_t bytes)
{
    kw_check_cuda(cudaMemsetAsync(memory, 0, bytes, nullptr));
}

static void *allocate_device_memory(size_t bytes)
{
    void *memory = nullptr;
    kw_check_cuda(cudaMalloc(&memory, bytes));
    clear_memory(memory, bytes);
    return kw_defer_release(memory, free_device_memory);
}

static void free_pinned_memory(void *memory)
{
    kw_check_cuda(cudaFreeHost(memory));
}

static void *allocate_pinned_memory(size_t bytes)
{
    void *memory = nullptr;
    kw_check_cuda(cudaMallocHost(&memory, bytes));
    return kw_defer_release(memory, free_pinned_memory);
}

static void copy_memory(void *destination, const void *source, size_t bytes)
{
    kw_check_cuda(cudaMemcpyAsync(destination, source, bytes, cudaMemcpyDefault, nullptr));
}

static void launch_kernel(kw_kernel *kernel, kw_grid grid, const void *arguments)
{
    if (!kernel->gpu_handle) {
        kw_module_kernel handle = nullptr;
        kw_check_cuda(kw_find_module_kernel(&handle, module, kernel->name));
        kernel->gpu_handle = handle;
    }
    /* If grid.x is smaller than a block, each block covers several rows. */
    dim3 block = {KW_THREADS_PER_BLOCK, 1, 1};
    for (; block.x / 2 >= grid.x && block.y < grid.y; block.x /= 2)
        block.y *= 2;
    const dim3 blocks = {(unsigned)((grid.x + block.x - 1) / block.x),
                         (unsigned)((grid.y + block.y - 1) / block.y), (unsigned)grid.z};
    kw_check_cuda(kw_launch_module_kernel(kernel->gpu_handle, blocks, block,
                                          (void *[]){&grid, (void *)arguments}));
}

static void synchronize_device(void)
{
    kw_check_cuda(cudaDeviceSynchronize());
}

static bool is_at_power_limit(void)
{
    return kw_gpu_read_state(&gpus[0]).capped == 1;
}

const kw_machine kw_gpu_machine = {.allocate = allocate_device_memory,
                                   .allocate_on_host = allocate_pinned_memory,
                                   .clear = clear_memory,
                                   .copy = copy_memory,
                                   .run = launch_kernel,
                                   .wait = synchronize_device,
                                   .is_at_power_limit = is_at_power_limit,
                                   .libraries = &kw_gpu_libraries};

const kw_machine *kw_open_device(void)
{
    kw_error err;
    if (!kw_enumerate_gpus(gpus, &(size_t){}, &err))
        kw_exit_with_error("%s", err.message);
    kw_check_cuda(cudaSetDevice(0));
    kw_check_cuda(kw_load_module(&module, device_code));
    return &kw_gpu_machine;
}
