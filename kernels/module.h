/* Loads an embedded fatbin on the first visible GPU, and launches its kernels by name. */
#pragma once

#include <cuda_runtime_api.h>

#if CUDART_VERSION >= 12080

typedef cudaLibrary_t kw_module;
typedef cudaKernel_t kw_module_kernel;

static inline cudaError_t kw_load_module(kw_module *module, const void *fatbin)
{
    return cudaLibraryLoadData(module, fatbin, nullptr, nullptr, 0, nullptr, nullptr, 0);
}

static inline cudaError_t kw_find_module_kernel(kw_module_kernel *kernel, kw_module module,
                                                const char *name)
{
    return cudaLibraryGetKernel(kernel, module, name);
}

static inline cudaError_t kw_launch_module_kernel(kw_module_kernel kernel, dim3 grid, dim3 block,
                                                  void **arguments)
{
    return cudaLaunchKernel(kernel, grid, block, arguments, 0, nullptr);
}

#else /* Before 12.8 only the driver API loads modules. Its error codes match the runtime's. */

#include <cuda.h>

typedef CUmodule kw_module;
typedef CUfunction kw_module_kernel;

/* Calls a driver function, without linking libcuda. The first call caches its address. */
#define KW_CALL_DRIVER(function, ...)                                                              \
    ({                                                                                             \
        static void *address;                                                                      \
        if (!address)                                                                              \
            cudaGetDriverEntryPointByVersion(#function, &address, 12000, cudaEnableLegacyStream,   \
                                             nullptr);                                             \
        address ? (cudaError_t)((typeof(function) *)address)(__VA_ARGS__)                          \
                : cudaErrorCallRequiresNewerDriver;                                                \
    })

static inline cudaError_t kw_load_module(kw_module *module, const void *fatbin)
{
    const cudaError_t result = cudaSetDevice(0); /* makes the primary context current */
    return result != cudaSuccess ? result : KW_CALL_DRIVER(cuModuleLoadData, module, fatbin);
}

static inline cudaError_t kw_find_module_kernel(kw_module_kernel *kernel, kw_module module,
                                                const char *name)
{
    return KW_CALL_DRIVER(cuModuleGetFunction, kernel, module, name);
}

static inline cudaError_t kw_launch_module_kernel(kw_module_kernel kernel, dim3 grid, dim3 block,
                                                  void **arguments)
{
    return KW_CALL_DRIVER(cuLaunchKernel, kernel, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                          0, nullptr, arguments, nullptr);
}

#endif
