#include "kernels/calibration/sizing.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

constexpr int BUFFER_COUNT = 3;
/* Free memory that is left for the libraries' code and work areas. */
constexpr uint64_t RESERVED_BYTES = 256 * KW_MIB;
/* A working set of this size is at least twice any SM's L1. */
constexpr uint64_t BEYOND_L1_BYTES = 512 * KW_KIB;
/* Larger buffers would overflow the kernels' 32-bit indices. */
constexpr double MAX_SCALE = 4;
/* Smaller matrices would lose their alignment to 16 elements. */
constexpr double MIN_SCALE = 1.0 / 16;

static double floor_power_of_two(double value)
{
    return ldexp(1, ilogb(value));
}

bool kw_compute_sizing(kw_device_limits limits, kw_sizing *sizing, kw_error *err)
{
    if (limits.l2_bytes < BEYOND_L1_BYTES || limits.sm_count < 1)
        return kw_fail(err, "cannot size the workloads for %" PRIu64 " bytes of L2 and %d SMs",
                       limits.l2_bytes, limits.sm_count);
    /* The three working sets take up to half of L2, since a partitioned L2 holds each line twice.
     * In a small L2 they take more, or they would fit in L1. */
    const double l2_share_bytes = (double)limits.l2_bytes / BUFFER_COUNT,
                 cached_bytes = fmin(fmax(l2_share_bytes / 2, BEYOND_L1_BYTES), l2_share_bytes);
    *sizing = (kw_sizing){
        .limits = limits,
        .l2_scale = fmin(floor_power_of_two(cached_bytes / KW_TABLE_L2_BYTES), MAX_SCALE),
        .sm_scale = fmin(1 / floor_power_of_two((double)KW_TABLE_SM_COUNT / limits.sm_count), 1)};
    sizing->sm_scale = fmax(sizing->sm_scale, MIN_SCALE);
    sizing->dram_scale = fmax(sizing->l2_scale, sizing->sm_scale);

    const uint64_t dram_bytes = (uint64_t)(KW_TABLE_DRAM_BYTES * sizing->dram_scale),
                   min_buffer_bytes = MAX(dram_bytes, 2 * KW_GEMM_WORKSPACE_BYTES),
                   required_bytes = BUFFER_COUNT * min_buffer_bytes + RESERVED_BYTES;
    if (limits.free_bytes < required_bytes)
        return kw_fail(err,
                       "calibration needs %" PRIu64 " MiB of free GPU memory, and %" PRIu64
                       " MiB is free; stop other programs on this GPU",
                       required_bytes / KW_MIB, limits.free_bytes / KW_MIB);
    /* The largest matrices of the matmul study need KW_TABLE_DRAM_BYTES on any GPU. */
    sizing->buffer_bytes = MAX(dram_bytes, KW_TABLE_DRAM_BYTES);
    while (BUFFER_COUNT * sizing->buffer_bytes + RESERVED_BYTES > limits.free_bytes)
        sizing->buffer_bytes /= 2;
    return true;
}

/* Returns the scale that keeps a working set of table_bytes in the same memory level. */
static double get_working_set_scale(const kw_sizing *sizing, uint64_t table_bytes)
{
    return table_bytes <= KW_TABLE_L1_BYTES   ? 1
           : table_bytes <= KW_TABLE_L2_BYTES ? sizing->l2_scale
                                              : sizing->dram_scale;
}

static uint64_t get_element_bytes(kw_data_type data)
{
    return data == KW_DATA_FP64                                                  ? 8
           : data == KW_DATA_FP32                                                ? 4
           : data == KW_DATA_FP8 || data == KW_DATA_INT8 || data == KW_DATA_BITS ? 1
                                                                                 : 2;
}

/* Returns the extent of `workload` in the buffer of which it uses most. */
static uint64_t compute_footprint_bytes(const kw_workload *workload)
{
    const uint64_t m = (uint64_t)workload->m, n = (uint64_t)workload->n, k = (uint64_t)workload->k,
                   batch = (uint64_t)MAX(workload->batch, 1),
                   element_bytes = get_element_bytes(workload->data);
    switch (workload->type) {
    case KW_WORKLOAD_MATMUL:
        return sizeof(float) * workload->repeat * workload->repeat;
    case KW_WORKLOAD_GEMM: /* an 8-bit input gives an output of up to 32 bits */
        return MAX(batch * MAX(m, n) * k * element_bytes,
                   batch * m * n * (element_bytes == 1 ? 4 : element_bytes) +
                       KW_GEMM_WORKSPACE_BYTES);
    case KW_WORKLOAD_FFT:
        return batch * n * 2 * element_bytes;
    case KW_WORKLOAD_SPMV: /* make_sparse writes the indices to half of the output buffer */
        return MAX(m * k * element_bytes, 2 * m * (2 + k) * sizeof(uint32_t));
    default: /* get_element takes every index modulo `bytes` */
        return workload->bytes;
    }
}

/* A block of the mix kernels loads 16 bytes a thread, in steps of the grid size. If the step and
 * the working set share a large power of two, it returns early to the same addresses. */
static bool are_loads_confined_to_l1(const kw_workload *workload)
{
    const uint64_t common_factor = workload->blocks & -workload->blocks;
    return workload->rounds.load && workload->bytes > KW_TABLE_L1_BYTES &&
           workload->bytes / common_factor < MIN(workload->bytes, BEYOND_L1_BYTES);
}

static void size_kernel(const kw_sizing *sizing, kw_workload *workload)
{
    const int sm_count = sizing->limits.sm_count;
    if (workload->bytes_per_thread) {
        workload->blocks = (uint32_t)(workload->bytes / workload->bytes_per_thread / KW_BLOCK);
    } else if (workload->blocks > KW_TABLE_SM_COUNT) {
        workload->blocks = (uint32_t)(workload->blocks * sizing->sm_scale);
    } else if (!workload->blocks) {
        workload->blocks = (uint32_t)ceil(workload->blocks_per_sm * sm_count);
        if (are_loads_confined_to_l1(workload))
            workload->blocks--; /* an odd grid covers the whole working set */
        /* Each launch accesses the same addresses, so they must exceed an SM's share of L2. */
        if (workload->bytes > sizing->limits.l2_bytes)
            workload->repeat *=
                (uint32_t)ceil((double)sizing->limits.l2_bytes / sm_count / BEYOND_L1_BYTES);
    }
}

static void size_gemm(const kw_sizing *sizing, kw_workload *workload)
{
    for (int halving_count = -ilogb(sizing->sm_scale); halving_count > 0; halving_count--) {
        int *dimension = workload->batch             ? &workload->batch
                         : workload->m > workload->n ? &workload->m
                                                     : &workload->n;
        *dimension /= 2;
    }
}

kw_workload kw_size_workload(const kw_sizing *sizing, kw_workload workload)
{
    if (workload.type == KW_WORKLOAD_KERNEL && !workload.bytes)
        workload.bytes = KW_TABLE_DRAM_BYTES;
    const double scale = get_working_set_scale(sizing, compute_footprint_bytes(&workload));
    workload.bytes = (uint64_t)((double)workload.bytes * scale);
    switch (workload.type) {
    case KW_WORKLOAD_KERNEL:
        size_kernel(sizing, &workload);
        break;
    case KW_WORKLOAD_GEMM:
        size_gemm(sizing, &workload);
        break;
    case KW_WORKLOAD_FFT:
        workload.batch = (int)(workload.batch * scale);
        break;
    case KW_WORKLOAD_SPMV:
        workload.m = (int)(workload.m * scale);
        workload.n = MIN(workload.n, workload.m / 4);
        break;
    default:
        break;
    }
    return workload;
}

uint32_t kw_get_default_matmul_size(const kw_sizing *sizing, int index)
{
    static const uint32_t table_sizes[KW_DEFAULT_MATMUL_SIZE_COUNT] = {512, 2048, 4096};
    const uint32_t size = table_sizes[index];
    const double scale = get_working_set_scale(sizing, sizeof(float) * size * size);
    return MAX((uint32_t)ldexp(size, ilogb(scale) / 2), (uint32_t)KW_MATMUL_STEP);
}

static int get_min_capability(const kw_workload *workload)
{
    if (workload->type != KW_WORKLOAD_GEMM)
        return 0; /* the kernels convert these types in software where they must */
    const bool uses_tf32 = workload->mode;
    return workload->data == KW_DATA_FP8                 ? 89
           : workload->data == KW_DATA_BF16 || uses_tf32 ? 80
                                                         : 0;
}

bool kw_check_workload(const kw_sizing *sizing, const kw_workload *workload, kw_error *err)
{
    const int min_capability = get_min_capability(workload);
    if (sizing->limits.capability < min_capability)
        return kw_fail(err, "its data type needs compute capability %.1f, and this GPU has %.1f",
                       min_capability / 10.0, sizing->limits.capability / 10.0);
    const uint64_t footprint_bytes = compute_footprint_bytes(workload);
    return footprint_bytes <= sizing->buffer_bytes ||
           kw_fail(err, "it needs buffers of %" PRIu64 " MiB, and free GPU memory allows %" PRIu64,
                   howmany(footprint_bytes, KW_MIB), sizing->buffer_bytes / KW_MIB);
}
