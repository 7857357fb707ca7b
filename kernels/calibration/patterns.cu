/* Kernels with the access patterns of applications: short threads in large grids, address
 * arithmetic, barriers, and memory access from perfectly coalesced to random. */
#include "kernels/calibration/device_common.cuh"

#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

/* mode: 0 arithmetic, 1 trigonometry, 2 logarithms and division. */
template <typename T> __device__ T transform_value(T x, T y, const kw_arguments &args)
{
    for (uint32_t n = 0; n < args.repeat; n++) {
        if (args.mode == 0)
            x = x * y * T(0.3) + y;
        else if (args.mode == 1)
            x = cos(x) + atan(y * x);
        else
            x = log1p(x * x) / (y * y + T(0.5)) - cbrt(y + x);
    }
    return x;
}

template <typename T> __device__ void map_element(const kw_arguments &args)
{
    const uint32_t i = get_thread_index();
    get_element<T>(args.out, args, i) =
        transform_value(get_element<T>(args.a, args, i), get_element<T>(args.b, args, i), args);
}

KERNEL(map_fp32)
{
    map_element<float>(args);
}

KERNEL(map_fp64)
{
    map_element<double>(args);
}

/* Eight fp16 values for each thread, computed in fp32. */
KERNEL(map_fp16)
{
    struct alignas(16) pack {
        __half value[8];
    } p = get_element<pack>(args.a, args, get_thread_index());
    const float y = __half2float(get_element<__half>(args.b, args, blockIdx.x));
    for (__half &value : p.value)
        value = __float2half(__half2float(value) * transform_value(__half2float(value), y, args));
    get_element<pack>(args.out, args, get_thread_index()) = p;
}

/* Decomposes its index with run-time divisors, as strided tensor code does. mode: a divisor. */
KERNEL(map_indexed)
{
    uint32_t quotient = get_thread_index(), channel = 0;
    for (uint32_t n = 0; n < args.repeat; n++) {
        channel += quotient % (args.mode + n) * (n + 1);
        quotient /= args.mode + n;
    }
    get_element<__half>(args.out, args, get_thread_index()) =
        __hmul(get_element<__half>(args.a, args, get_thread_index()),
               get_element<__half>(args.b, args, channel));
}

/* Neighbouring lanes read `mode` words apart. */
KERNEL(strided)
{
    const uint64_t first = uint64_t{get_thread_index()} * args.mode;
    const uint32_t wrap_count = static_cast<uint32_t>(first / (args.bytes / 4));
    get_element<float>(args.out, args, get_thread_index()) =
        get_element<float>(args.a, args, static_cast<uint32_t>(first) + wrap_count);
}

/* Runs of `mode` lanes access consecutive words at a random index. */
__device__ uint32_t get_random_index(const kw_arguments &args, uint32_t n)
{
    return hash_u32(get_thread_index() / args.mode + n * 0x9e3779b1u) * args.mode +
           threadIdx.x % args.mode;
}

KERNEL(random_read)
{
    uint32_t sum = 0;
    for (uint32_t n = 0; n < args.repeat; n++)
        sum += get_element<uint32_t>(args.a, args, get_random_index(args, n));
    get_element<uint32_t>(args.out, args, get_thread_index()) = sum;
}

/* Reads runs of `mode` words at indices that come from memory. */
KERNEL(gather)
{
    const uint32_t i = get_thread_index(), key = get_element<uint32_t>(args.b, args, i / args.mode);
    get_element<uint32_t>(args.out, args, i) =
        get_element<uint32_t>(args.a, args, hash_u32(key) * args.mode + i % args.mode);
}

KERNEL(random_write)
{
    const uint32_t value = get_element<uint32_t>(args.a, args, get_thread_index());
    for (uint32_t n = 0; n < args.repeat; n++)
        get_element<uint32_t>(args.out, args, get_random_index(args, n)) = value + n;
}

KERNEL(random_atomic)
{
    const uint32_t value = get_element<uint32_t>(args.a, args, get_thread_index());
    for (uint32_t n = 0; n < args.repeat; n++)
        atomicAdd(&get_element<uint32_t>(args.out, args, get_random_index(args, n)), value);
}

/* Pointer chasing: each address depends on the previous load. */
KERNEL(chase)
{
    uint32_t index = hash_u32(get_thread_index());
    for (uint32_t n = 0; n < args.repeat; n++)
        index = get_element<uint32_t>(args.a, args, index) * 131 + get_thread_index() + n;
    get_element<uint32_t>(args.out, args, get_thread_index()) = index;
}

/* Random atomics and reads on shared memory, so with bank conflicts. */
KERNEL(shared_table)
{
    __shared__ uint32_t table[4 * KW_BLOCK];
    for (uint32_t i = 0; i < 4; i++)
        table[threadIdx.x + i * KW_BLOCK] = i;
    __syncthreads();
    uint32_t key = get_element<uint32_t>(args.a, args, get_thread_index());
    for (uint32_t n = 0; n < args.repeat; n++) {
        atomicAdd(&table[key % (4 * KW_BLOCK)], n);
        key = key * 5 + table[key / 64 % (4 * KW_BLOCK)];
    }
    get_element<uint32_t>(args.out, args, get_thread_index()) = key;
}

/* A filter of `repeat` taps, `mode` elements apart: overlapping reads that mostly hit in L1. */
KERNEL(filter)
{
    float sum = 0;
    for (uint32_t n = 0; n < args.repeat; n++)
        sum += get_element<float>(args.a, args, get_thread_index() + n * args.mode) *
               get_element<float>(args.b, args, n);
    get_element<float>(args.out, args, get_thread_index()) = sum;
}

/* Polynomials of every pair from two tiles, staged in shared memory and held in registers. */
KERNEL(tile_pairs)
{
    __shared__ float4 rows[KW_BLOCK], columns[KW_BLOCK];
    float sum[4][4] = {};
    for (uint32_t n = 0; n < args.repeat; n++) {
        rows[threadIdx.x] =
            get_element<float4>(args.a, args, get_thread_index() + n * get_thread_count());
        columns[threadIdx.x] = get_element<float4>(args.b, args, threadIdx.x + n * KW_BLOCK);
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 16; k++) {
            const float4 r = rows[k * 16 + threadIdx.x / 16],
                         c = columns[k * 16 + threadIdx.x % 16];
            const float row[] = {r.x, r.y, r.z, r.w}, column[] = {c.x, c.y, c.z, c.w};
            for (int i = 0; i < 16; i++)
                sum[i / 4][i % 4] += row[i / 4] * column[i % 4];
        }
        __syncthreads();
    }
    for (int i = 0; i < 4; i++)
        get_element<float4>(args.out, args, get_thread_index() + i * get_thread_count()) =
            make_float4(sum[i][0], sum[i][1], sum[i][2], sum[i][3]);
}

/* CUB's block-wide primitives on four words a thread. mode: 0 sum, 1 scan, 2 radix, 3 merge. */
KERNEL(collective)
{
    using reduce = cub::BlockReduce<uint32_t, KW_BLOCK>;
    using scan = cub::BlockScan<uint32_t, KW_BLOCK>;
    using radix = cub::BlockRadixSort<uint32_t, KW_BLOCK, 4>;
    using merge = cub::BlockMergeSort<uint32_t, KW_BLOCK, 4>;
    __shared__ union {
        reduce::TempStorage for_reduce;
        scan::TempStorage for_scan;
        radix::TempStorage for_radix;
        merge::TempStorage for_merge;
    } storage;
    const uint4 v = get_element<uint4>(args.a, args, get_thread_index());
    uint32_t keys[] = {v.x, v.y, v.z, v.w};
    for (uint32_t n = 0; n < args.repeat; n++) {
        if (args.mode == 0)
            keys[0] += reduce(storage.for_reduce).Sum(keys);
        else if (args.mode == 1)
            scan(storage.for_scan).InclusiveSum(keys, keys);
        else if (args.mode == 2)
            radix(storage.for_radix).Sort(keys, 0, 20);
        else
            merge(storage.for_merge).Sort(keys, [](uint32_t x, uint32_t y) { return x < y; });
        __syncthreads();
    }
    if (args.mode != 0 || threadIdx.x == 0)
        get_element<uint4>(args.out, args, get_thread_index()) =
            make_uint4(keys[0], keys[1], keys[2], keys[3]);
}

/* Writes a CSR matrix of `repeat` entries a row, within `mode` columns of the diagonal, into
 * the second half of `out`: row offsets, then column indices. The grid has a thread for each row.
 */
KERNEL(make_sparse)
{
    const uint32_t row = get_thread_index(), rows = get_thread_count(),
                   step = args.mode / args.repeat;
    uint32_t *offsets = static_cast<uint32_t *>(args.out) + args.bytes / 8,
             *columns = offsets + 2 * rows;
    const uint32_t first = min(row, rows - args.mode);
    offsets[row + 1] = (row + 1) * args.repeat;
    if (row == 0)
        offsets[0] = 0;
    for (uint32_t n = 0; n < args.repeat; n++)
        columns[row * args.repeat + n] = first + n * step + hash_u32(row * 64 + n) % step;
}
