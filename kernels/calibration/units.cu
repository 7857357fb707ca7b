/* Kernels that load the units of an SM, alone or in any mix. */
#include "kernels/calibration/device_common.cuh"

#include <mma.h>

/* Eight independent chains, `steps` deep, with i and j as the indices. */
#define ROUNDS(count, steps, ...)                                                                  \
    for (uint32_t round = 0; round < (count); round++) {                                           \
        _Pragma("unroll") for (int j = 0; j < (steps); j++)                                        \
        {                                                                                          \
            _Pragma("unroll") for (int i = 0; i < 8; i++)                                          \
            {                                                                                      \
                __VA_ARGS__;                                                                       \
            }                                                                                      \
        }                                                                                          \
    }

/* Each chain computes x = x * factor + offset, with |factor| < 1 and both read from the input, so
 * values stay bounded and differ from one instruction to the next.
 * mode: how many lanes of each warp work; 0 means all. */
template <bool with_fp64, bool with_mma> __device__ void run_mix(const kw_arguments &args)
{
    using namespace nvcuda;
    __shared__ __align__(32) float tile[16 * KW_BLOCK];
    const uint32_t id = get_thread_index(), threads = get_thread_count();
    const kw_rounds rounds = args.rounds;

    float x[8], factor[4], offset[4];
    double x_fp64[8], factor_fp64[4];
    __half2 pair[8], pair_factor[4];
    uint32_t bits[8];
    for (int i = 0; i < 8; i++) {
        x[i] = get_element<float>(args.b, args, id + i * threads);
        x_fp64[i] = x[i] / 3.0;
        pair[i] = __floats2half2_rn(x[i], 0.7f * x[i] - 0.3f);
        bits[i] = __float_as_uint(x[i]);
        tile[threadIdx.x + i * KW_BLOCK] = x[i];
        tile[threadIdx.x + (i + 8) * KW_BLOCK] = 0.37f - x[i];
    }
    for (int i = 0; i < 4; i++) {
        factor[i] = x[i] * 0.31f;
        offset[i] = x[i + 4];
        factor_fp64[i] = x_fp64[i] * 0.93;
        pair_factor[i] = __floats2half2_rn(factor[i], offset[i] * 0.31f);
    }
    wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> left[2];
    wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::col_major> right[2];
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> product[2];
#pragma unroll
    for (int i = 0; with_mma && i < 2; i++) {
#pragma unroll
        for (int e = 0; e < left[i].num_elements; e++) {
            left[i].x[e] = __float2half(sample_normal(id * 64 + i * 16 + e));
            right[i].x[e] = __float2half(sample_normal(id * 64 + 32 + i * 16 + e));
        }
        wmma::fill_fragment(product[i], 0);
    }
    __syncthreads();
    if (args.mode && threadIdx.x % 32 >= args.mode)
        return;

    volatile float *shared = tile + threadIdx.x;
    const uint32_t lanes = __activemask();
    uint32_t read_index = id, write_index = id;
    for (uint32_t n = 0; n < args.repeat; n++) {
        for (uint32_t round = 0; round < rounds.load; round++) {
            for (int i = 0; i < 4; i++, read_index += threads) {
                const float4 v = get_element<float4>(args.a, args, read_index);
                x[2 * i] = fmaf(x[2 * i], factor[i], v.x + v.y);
                x[2 * i + 1] = fmaf(x[2 * i + 1], factor[i], v.z + v.w);
            }
        }
        ROUNDS(rounds.fma, 8, x[i] = fmaf(x[i], factor[(i + j) % 4], offset[(i / 2 + j) % 4]))
        ROUNDS(rounds.add, 8,
               x[i] = j % 2 ? __fadd_rn(x[i], offset[(i + j / 2) % 4])
                            : __fmul_rn(x[i], factor[(i + j / 2) % 4]))
        ROUNDS(rounds.half, 8,
               pair[i] =
                   __hfma2(pair[i], pair_factor[(i + j) % 4], pair_factor[(i / 2 + j + 1) % 4]))
        ROUNDS(rounds.logic, 2,
               bits[i] = __funnelshift_l(bits[i], bits[i], 7) ^ (bits[(i + 3) % 8] + n))
        ROUNDS(rounds.index, 2, bits[i] = min((bits[i] & 0xfff) + threadIdx.x * (j + 2), n + 4000))
        ROUNDS(rounds.multiply, 4, bits[i] = bits[i] * (id | 5) + bits[(i + 1) % 8])
        ROUNDS(rounds.special, 2, x[i] = j ? __sinf(x[i]) : __expf(x[i] + offset[i % 4]))
        ROUNDS(rounds.shared, 1, x[i] = fmaf(x[i], factor[i % 4], shared[(2 * i + 1) * KW_BLOCK]);
               if (i % 4 == 3) shared[2 * i * KW_BLOCK] = x[i])
        ROUNDS(rounds.shuffle, 1,
               x[i] = fmaf(__shfl_xor_sync(lanes, x[i], 1 << i % 5), factor[i % 4], offset[i % 4]))
        if (with_fp64)
            ROUNDS(rounds.fp64, 4,
                   x_fp64[i] =
                       fma(x_fp64[i], factor_fp64[(i + j) % 4], factor_fp64[(i / 2 + j + 1) % 4]))
        if (with_mma)
            ROUNDS(rounds.mma, 1,
                   wmma::mma_sync(product[i % 2], left[i / 4], right[i / 2 % 2], product[i % 2]))
        for (uint32_t round = 0; round < rounds.store; round++)
            for (int i = 0; i < 4; i++, write_index += threads)
                get_element<float4>(args.out, args, write_index) =
                    make_float4(x[i], x[i + 4], offset[i], factor[i]);
    }

    float sum = 0;
    for (int i = 0; i < 8; i++)
        sum += x[i] + __low2float(pair[i]) + __high2float(pair[i]) + static_cast<float>(bits[i]) +
               (with_fp64 ? static_cast<float>(x_fp64[i]) : 0) +
               (with_mma ? product[0].x[i] + product[1].x[i] : 0);
    get_element<float>(args.out, args, id) = sum;
}

/* Three instantiations, because unused fp64 and tensor registers would reduce occupancy. */
KERNEL(mix)
{
    run_mix<false, false>(args);
}

KERNEL(mix_fp64)
{
    run_mix<true, false>(args);
}

KERNEL(mix_tensor)
{
    run_mix<false, true>(args);
}

/* Occupies its SMs and sleeps for about args.repeat microseconds. */
KERNEL(doze)
{
    for (uint32_t n = 0; n < args.repeat; n++)
        __nanosleep(1000);
}

/* Each lane has its own branch outcomes and its own iteration count. */
KERNEL(diverge)
{
    uint32_t state = get_element<uint32_t>(args.a, args, get_thread_index());
    float x = 0.5f;
    for (uint32_t n = args.repeat / 2 + hash_u32(state) % args.repeat; n; n--) {
        state = state * 1664525u + 1013904223u;
        if (state >> 30 == 0)
            x = sqrtf(fabsf(x) + 1.5f) / (x * x + 0.7f);
        else if (state >> 30 == 1)
            state ^= hash_u32(state) % (n + 3);
        else
            for (uint32_t k = state >> 27 & 7; k; k--)
                x = fmaf(x, -0.83f, static_cast<float>(k));
    }
    get_element<float>(args.out, args, get_thread_index()) = x + static_cast<float>(state);
}

/* Lanes leave a loop of special functions at different times. mode: a power of two of neighbouring
 * lanes share their iteration count. */
KERNEL(diverge_special)
{
    float x = get_element<float>(args.a, args, get_thread_index());
    for (uint32_t n = hash_u32(get_thread_index() / args.mode) % args.repeat; n; n--) {
        if (x > 0.4f)
            x = __logf(x) - __cosf(3 * x);
        else
            x = __expf(-x * x) + __sinf(x + static_cast<float>(n)) * rsqrtf(x * x + 1);
    }
    get_element<float>(args.out, args, get_thread_index()) = x;
}

/* `repeat` rounds of a 64-bit multiplicative hash on four keys. */
KERNEL(hash_keys)
{
    const uint4 v = get_element<uint4>(args.a, args, get_thread_index());
    uint64_t keys[] = {v.x, v.y, v.z, v.w};
    for (uint32_t n = 0; n < args.repeat; n++)
        for (uint64_t &key : keys)
            key = (key ^ key >> 31 ^ n) * 0xd6e8feb86659fd93u;
    get_element<uint4>(args.out, args, get_thread_index()) =
        make_uint4(keys[0] >> 32, keys[1] >> 32, keys[2] >> 32, keys[3] >> 32);
}
