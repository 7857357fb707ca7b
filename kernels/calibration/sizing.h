/* Scales the calibration workloads to a GPU. These functions are pure, and need no CUDA. */
#pragma once

#include "common/error.h"
#include "kernels/calibration/workload.h"

typedef struct {
    uint64_t l2_bytes, free_bytes;
    int sm_count;
    int capability; /* 10 * major + minor */
} kw_device_limits;

/* Each scale is a power of two, and is 1 on an H100 and an H200. None depends on free memory, which
 * differs between the passes of one calibration, whose rows are joined by workload name. */
typedef struct {
    kw_device_limits limits;
    double l2_scale;   /* of working sets that fit in L2 */
    double dram_scale; /* of working sets that exceed L2 */
    double sm_scale;   /* of grids and matrices of a fixed size */
    uint64_t
        buffer_bytes; /* of each of the three buffers: a power of two that free memory allows */
} kw_sizing;

/* Fails if free memory cannot hold the working sets that exceed L2. */
bool kw_compute_sizing(kw_device_limits limits, kw_sizing *sizing, kw_error *err);

/* Returns an entry of kw_calibration_workloads with its parameters for this GPU. */
kw_workload kw_size_workload(const kw_sizing *sizing, kw_workload workload);

constexpr int KW_DEFAULT_MATMUL_SIZE_COUNT = 3;

/* Returns one of the matmul study's default row counts, which ascend with `index`. */
uint32_t kw_get_default_matmul_size(const kw_sizing *sizing, int index);

/* Fails with the cause if the GPU lacks a sized workload's data type, or a buffer is too small. */
bool kw_check_workload(const kw_sizing *sizing, const kw_workload *workload, kw_error *err);
