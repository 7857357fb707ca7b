/* Kernels that read 16 bytes at a time from one level of memory, and add up the words. */
#pragma once

#include "kernels/bench/suite.h"

#ifdef __CUDACC__
typedef uint4 quad;
#define LOAD_BYPASSING_L1(address) __ldcg(address)
#else
typedef struct {
    uint32_t x, y, z, w;
} quad;
#define LOAD_BYPASSING_L1(address) (*(address))
#endif

typedef struct {
    const quad *quads;
    uint32_t *sums;
    uint32_t count, stride, rounds; /* stride < count */
} read_arguments;

KW_INLINE uint32_t sum_quads(const read_arguments *a, const quad *quads, size_t thread,
                             bool bypasses_l1)
{
    uint32_t index = (uint32_t)thread % a->count, sum = 0;
    KW_UNROLL(8)
    for (uint32_t round = 0; round < a->rounds; round++) {
        const quad q = bypasses_l1 ? LOAD_BYPASSING_L1(&quads[index]) : quads[index];
        sum += q.x + q.y + q.z + q.w;
        index += a->stride;
        index = index < index - a->count ? index : index - a->count;
    }
    return sum;
}

KW_KERNEL(read_past_l1, read_arguments)
{
    a->sums[x] = sum_quads(a, a->quads, x, true);
}

KW_KERNEL(read_through_l1, read_arguments)
{
    a->sums[x] = sum_quads(a, a->quads, x, false);
}

/* grid.x must be a multiple of KW_THREADS_PER_BLOCK. */
KW_KERNEL(read_shared, read_arguments)
{
#ifdef __CUDACC__
    __shared__ quad staged[KW_SHARED_KIB * 1024 / sizeof(quad)];
    for (uint32_t i = threadIdx.x; i < a->count; i += KW_THREADS_PER_BLOCK)
        staged[i] = a->quads[i];
    __syncthreads();
#else
    const quad *staged = a->quads;
#endif
    a->sums[x] = sum_quads(a, staged, x, false);
}
