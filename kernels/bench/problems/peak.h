/* Kernels that execute only fused multiply-adds: independent chains of v = v * v + c. */
#pragma once

constexpr int PEAK_CHAINS = 8;
constexpr int PEAK_STEPS = 1024;
constexpr int PEAK_STARTS = 4096;

typedef struct {
    const float *starts; /* PEAK_STARTS + 2 * PEAK_CHAINS values, exact in fp16 */
    double *sums;
    float c;
} peak_arguments;

#ifdef __CUDACC__
#include <cuda_fp16.h>
typedef __half2 halves;
#define HALVES(first, second) __floats2half2_rn(first, second)
#define HALVES_FMA __hfma2
#define HALVES_SUM(v) ((double)__low2float(v) + (double)__high2float(v))
#else
/* The fp16 product and sum are exact in a double, so one rounding reproduces the GPU's result. */
typedef struct {
    double first, second;
} halves;

KW_INLINE double round_to_fp16(double value)
{
    const double step = ldexp(1, ilogb(fmax(fabs(value), 0x1p-14)) - 10);
    return rint(value / step) * step;
}

#define HALVES(first, second) ((halves){first, second})
#define HALVES_FMA(u, v, w)                                                                        \
    HALVES(round_to_fp16((u).first *(v).first + (w).first),                                        \
           round_to_fp16((u).second *(v).second + (w).second))
#define HALVES_SUM(v) ((v).first + (v).second)
#endif

#define PEAK_FIRST(first, second) (first)
#define PEAK_KERNEL(name, type, make, multiply_add, value_of)                                      \
    KW_KERNEL(name, peak_arguments)                                                                \
    {                                                                                              \
        const float *starts = a->starts + x % PEAK_STARTS;                                         \
        const type c = make(a->c, a->c);                                                           \
        type v[PEAK_CHAINS];                                                                       \
        for (size_t i = 0; i < PEAK_CHAINS; i++)                                                   \
            v[i] = make(starts[i], starts[i + PEAK_CHAINS]);                                       \
        PEAK_UNROLL                                                                                \
        for (int step = 0; step < PEAK_STEPS; step++)                                              \
            for (size_t i = 0; i < PEAK_CHAINS; i++)                                               \
                v[i] = multiply_add(v[i], v[i], c);                                                \
        double sum = 0;                                                                            \
        for (size_t i = 0; i < PEAK_CHAINS; i++)                                                   \
            sum += value_of(v[i]);                                                                 \
        a->sums[x] = sum;                                                                          \
    }

/* On a GPU, unrolling keeps the loop overhead under 1% of the instructions. */
#ifdef __CUDACC__
#define PEAK_UNROLL KW_UNROLL(64)
#else
#define PEAK_UNROLL
#endif

PEAK_KERNEL(peak_fp16, halves, HALVES, HALVES_FMA, HALVES_SUM)
PEAK_KERNEL(peak_fp32, float, PEAK_FIRST, fmaf, (double))
PEAK_KERNEL(peak_fp64, double, PEAK_FIRST, fma, (double))
