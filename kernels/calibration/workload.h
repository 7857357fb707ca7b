/* The description of a calibration workload. It needs no CUDA header. */
#pragma once

#include "kernels/calibration/arguments.h"

#include <stddef.h>

constexpr uint64_t KW_KIB = (uint64_t)1 << 10;
constexpr uint64_t KW_MIB = (uint64_t)1 << 20;

/* The table of workloads is written for an H100, and sizing.h scales it to other GPUs. These are
 * the table's working sets in each of the three buffers, by the memory level that holds them. */
constexpr uint64_t KW_TABLE_L1_BYTES = 64 * KW_KIB;
constexpr uint64_t KW_TABLE_L2_BYTES = 8 * KW_MIB;
constexpr uint64_t KW_TABLE_DRAM_BYTES = 512 * KW_MIB;
constexpr int KW_TABLE_SM_COUNT = 132;

constexpr uint64_t KW_GEMM_WORKSPACE_BYTES = 32 * KW_MIB; /* at the end of the output buffer */

typedef enum {
    KW_WORKLOAD_KERNEL,
    KW_WORKLOAD_MATMUL, /* a kernel of matmul.cu, whose result is verified */
    KW_WORKLOAD_COPY,
    KW_WORKLOAD_IDLE,
    KW_WORKLOAD_GEMM,
    KW_WORKLOAD_FFT,
    KW_WORKLOAD_SPMV
} kw_workload_type;

/* The mode of KW_WORKLOAD_COPY. */
enum { KW_COPY_TO_DEVICE = 1, KW_COPY_TO_HOST, KW_COPY_ON_DEVICE };

typedef struct {
    const char *name;
    kw_workload_type type;
    kw_data_type data;
    kw_distribution distribution;
    double duty;   /* the fraction of time that the GPU is busy; 0 means no gaps */
    bool is_quick; /* part of the short set that adapts a model to another GPU */

    /* For kernels. The table gives exactly one of the three grid sizes; sizing sets `blocks`. */
    const char *kernel;
    double blocks_per_sm;
    uint32_t blocks, bytes_per_thread;
    uint64_t bytes; /* the working set; 0 in the table means KW_TABLE_DRAM_BYTES */
    uint32_t repeat, mode;
    kw_rounds rounds;

    /* For the libraries. */
    int m, n, k, batch;
} kw_workload;

extern const kw_workload kw_calibration_workloads[];
extern const size_t kw_calibration_workload_count;

constexpr int KW_MATMUL_VARIANTS = 8;
constexpr int KW_MATMUL_NAME_BYTES = 48;

/* The workload's name, "matmul SIZE VARIANT", is written to `name`. */
kw_workload kw_make_matmul_workload(size_t variant, uint32_t size, char name[KW_MATMUL_NAME_BYTES]);
