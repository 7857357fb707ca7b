/* Helpers that the calibration kernels share. */
#pragma once

#include "kernels/calibration/arguments.h"

#include <cuda_fp16.h>

/* Databases store `name`, so renaming a kernel separates its rows from those of earlier runs. */
#define KERNEL(name) extern "C" __global__ void __launch_bounds__(KW_BLOCK) name(kw_arguments args)

__device__ inline uint32_t get_thread_index()
{
    return blockIdx.x * KW_BLOCK + threadIdx.x;
}

__device__ inline uint32_t get_thread_count()
{
    return gridDim.x * KW_BLOCK;
}

/* Element i of `buffer`, with i taken modulo the working set of args.bytes. */
template <typename T>
__device__ inline T &get_element(void *buffer, const kw_arguments &args, uint32_t i)
{
    return static_cast<T *>(buffer)[i & static_cast<uint32_t>(args.bytes / sizeof(T) - 1)];
}

__device__ inline uint32_t hash_u32(uint32_t x)
{
    x = (x ^ (x >> 15)) * 0x9e3779b1u;
    x = (x ^ (x >> 13)) * 0x85ebca77u;
    return x ^ (x >> 16);
}

/* Approximately standard normal: the sum of three uniform values. */
__device__ inline float sample_normal(uint32_t seed)
{
    const uint32_t x = hash_u32(seed), y = hash_u32(x + 1), z = hash_u32(y + 2);
    return (static_cast<float>(x) + static_cast<float>(y) + static_cast<float>(z)) * 0x1p-31f - 3;
}
