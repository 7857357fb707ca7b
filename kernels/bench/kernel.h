/* Lets one kernel be compiled both as CUDA and as C, where it becomes a loop for OpenMP's threads.
 *
 *   KW_KERNEL(name, type) { ...the work at point x, y, z, with arguments `const type *a`... }
 *
 * In C, name(machine, grid, &arguments) queues it, and name_at(&arguments, x, y, z) does one point.
 * No point may depend on another of the same launch. */
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>

constexpr int KW_THREADS_PER_BLOCK = 256;

/* On a GPU, z is at most 65535, and so is y if x fills a block. */
typedef struct {
    size_t x, y, z;
} kw_grid;

#define KW_PRAGMA(text) _Pragma(#text)
#define KW_POINT(type)                                                                             \
    const type *a, [[maybe_unused]] size_t x, [[maybe_unused]] size_t y, [[maybe_unused]] size_t z

#ifdef __CUDACC__

#define KW_INLINE __device__ __forceinline__
#define KW_UNROLL(count) KW_PRAGMA(unroll count)
#define KW_VECTOR KW_PRAGMA(unroll)
#define KW_VECTOR_SUM(...)
#define KW_SLICE_ROWS 32

#define KW_KERNEL(name, type)                                                                      \
    KW_INLINE void name##_at(KW_POINT(type));                                                      \
    extern "C" __global__ void __launch_bounds__(KW_THREADS_PER_BLOCK)                             \
        name(kw_grid grid, const __grid_constant__ type arguments)                                 \
    {                                                                                              \
        const uint32_t x = blockIdx.x * blockDim.x + threadIdx.x,                                  \
                       y = blockIdx.y * blockDim.y + threadIdx.y;                                  \
        if (x < grid.x && y < grid.y)                                                              \
            name##_at(&arguments, x, y, blockIdx.z);                                               \
    }                                                                                              \
    KW_INLINE void name##_at(KW_POINT(type))

#else

#define KW_INLINE static inline __attribute__((always_inline))
#define KW_UNROLL(count) KW_PRAGMA(GCC unroll count)
#define KW_VECTOR KW_PRAGMA(omp simd)
#define KW_VECTOR_SUM(...) KW_PRAGMA(omp simd reduction(+ : __VA_ARGS__))
#define KW_SLICE_ROWS 1

/* For a fair comparison the host uses its widest SIMD instructions, in glibc's exp and log too. */
#if defined __x86_64__ && defined __GLIBC__ && !defined __clang__
#define KW_SIMD_CLONES __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
__attribute__((simd("notinbranch"))) double exp(double), log(double);
#else
#define KW_SIMD_CLONES
#endif

typedef struct {
    const char *name;
    void (*run_span)(const void *arguments, size_t start_x, size_t end_x, size_t y, size_t z);
    void *gpu_handle; /* a cudaKernel_t, cached at the first launch */
} kw_kernel;

#define KW_KERNEL(name, type)                                                                      \
    KW_INLINE void name##_at(KW_POINT(type));                                                      \
    KW_SIMD_CLONES static void name##_span(const void *arguments, size_t start_x, size_t end_x,    \
                                           size_t y, size_t z)                                     \
    {                                                                                              \
        const type a = *(const type *)arguments;                                                   \
        KW_PRAGMA(GCC ivdep)                                                                       \
        for (size_t x = start_x; x < end_x; x++)                                                   \
            name##_at(&a, x, y, z);                                                                \
    }                                                                                              \
    static inline void name(const kw_machine *machine, kw_grid grid, const type *arguments)        \
    {                                                                                              \
        static kw_kernel kernel = {#name, name##_span, nullptr};                                   \
        machine->run(&kernel, grid, arguments);                                                    \
    }                                                                                              \
    KW_INLINE void name##_at(KW_POINT(type))

#endif

/* Returns the index of entry `k` of `row` in a sliced ELLPACK table with `width` entries per row.
 * GPUs interleave 32 rows for coalesced reads, and the host stores rows contiguously, so a table
 * must be filled on the machine that reads it. */
KW_INLINE size_t kw_get_sliced_index(size_t row, size_t k, size_t width)
{
    return (row / KW_SLICE_ROWS * width + k) * KW_SLICE_ROWS + row % KW_SLICE_ROWS;
}
#define KW_SLICED_COUNT(rows, width) (((rows) + 31) / 32 * 32 * (width))

/* Random bits that depend on the stream and the index alone (the SplitMix64 function). */
KW_INLINE uint64_t kw_draw_bits(uint64_t stream, uint64_t index)
{
    uint64_t bits = ((stream << 48) + index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* Uniform in [-1, 1). */
KW_INLINE double kw_draw_uniform(uint64_t stream, uint64_t index)
{
    return (double)(int64_t)kw_draw_bits(stream, index) / 9223372036854775808.0;
}
