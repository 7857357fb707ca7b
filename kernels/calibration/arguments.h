/* What the host passes to every calibration kernel. Shared by the C and the CUDA sources. */
#pragma once

#include <stdint.h>

constexpr int KW_BLOCK = 256;

/* The sizes of the matrix-multiplication study. */
constexpr int KW_MATMUL_STEP = 128;
constexpr int KW_MATMUL_MAX_SIZE = 8192;
constexpr int KW_MATMUL_MAX_SIZE_COUNT = 16;

/* The type of the input buffers. */
typedef enum {
    KW_DATA_FP32,
    KW_DATA_FP16,
    KW_DATA_BF16,
    KW_DATA_FP64,
    KW_DATA_FP8,
    KW_DATA_INT8, /* quantised: 24 times the value */
    KW_DATA_BITS, /* uniformly random */
    KW_DATA_SMALL /* 32-bit integers below a million, like indices and keys */
} kw_data_type;

/* The values of the types up to KW_DATA_INT8. A kernel draws up to 40% less power on zeros. */
typedef enum {
    KW_VALUES_NORMAL,
    KW_VALUES_RELU,     /* normal, with the negative half set to zero */
    KW_VALUES_SPARSE,   /* normal, with 80% set to zero */
    KW_VALUES_INTEGERS, /* 0 to 4 */
    KW_VALUES_SMOOTH    /* a positive sine wave of thousands of elements */
} kw_distribution;

/* Rounds of each kind of work in one iteration of the `mix` kernel. */
typedef struct {
    uint32_t fma, add, half, fp64, logic, index, multiply, special, shared, shuffle, mma, load,
        store;
} kw_rounds;

typedef struct {
    void *a, *b, *out;
    uint64_t bytes;  /* the working set in each buffer, a power of two */
    uint32_t repeat; /* iterations, or depth of work for each element */
    uint32_t mode;   /* each kernel's comment says what it selects */
    kw_rounds rounds;
} kw_arguments;
