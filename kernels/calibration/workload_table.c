/* The calibration set, with its parameters for an H100. */
#include "common/base.h"
#include "kernels/calibration/workload.h"

// clang-format off
#define KERNEL(function) .type = KW_WORKLOAD_KERNEL, .kernel = #function
#define ONE_PER(size) .bytes_per_thread = (size)
#define IN_L1 .bytes = KW_TABLE_L1_BYTES
#define IN_L2 .bytes = KW_TABLE_L2_BYTES
#define QUICK .is_quick = true
#define ON(values) .distribution = KW_VALUES_##values

/* `per_sm` blocks for each SM, each of which does `times` iterations of the given rounds. */
#define MIX_ON(function, per_sm, times, ...) \
    KERNEL(function), .blocks_per_sm = (per_sm), .repeat = (times), .rounds = {__VA_ARGS__}
#define MIX(times, ...) MIX_ON(mix, 12, times, __VA_ARGS__)
#define MIX_FP64(times, ...) MIX_ON(mix_fp64, 12, times, __VA_ARGS__)
#define GEMM(data_type, rows, columns, depth) \
    .type = KW_WORKLOAD_GEMM, .data = KW_DATA_##data_type, .m = (rows), .n = (columns), .k = (depth)
#define FFT(data_type, length, count) \
    .type = KW_WORKLOAD_FFT, .data = KW_DATA_##data_type, .n = (length), .batch = (count)
#define SPMV(data_type, rows, band, entries) \
    .type = KW_WORKLOAD_SPMV, .data = KW_DATA_##data_type, .m = (rows), .n = (band), .k = (entries)
#define COPY(direction, size) .type = KW_WORKLOAD_COPY, .mode = KW_COPY_##direction, .bytes = (size)

/* A workload at the power limit says little about energy per event, so the high-power ones have
 * a duty cycle. The four limit_* workloads have none, and show how voltage follows the clock. */
const kw_workload kw_calibration_workloads[] = {
    /* Idle and launch-bound. */
    {"idle", .type = KW_WORKLOAD_IDLE, QUICK},
    {"doze", KERNEL(doze), .blocks_per_sm = 8, .repeat = 300},
    {"doze_one_block", KERNEL(doze), .blocks = 1, .repeat = 300},
    {"empty_blocks", KERNEL(doze), .blocks = 1 << 18},
    {"tiny_launches", KERNEL(map_fp32), .blocks = 4, .repeat = 1},
    {"small_launches", KERNEL(map_fp16), .data = KW_DATA_FP16, ONE_PER(16), .bytes = 2 * KW_MIB, .repeat = 1, QUICK},
    {"small_launches_gaps", KERNEL(map_fp32), ONE_PER(4), .bytes = 4 * KW_MIB, .repeat = 2, .duty = 0.3},

    /* Each unit alone. */
    {"fp32", MIX(40, .fma = 8), IN_L2, QUICK},
    {"fp32_add", MIX(40, .add = 8), IN_L2},
    {"fp16", MIX(40, .half = 8), IN_L2, .duty = 0.8},
    {"fp64", MIX_FP64(40, .fp64 = 8), IN_L2, .duty = 0.75, QUICK},
    {"logic", MIX(40, .logic = 8), IN_L2},
    {"index", MIX(40, .index = 8), IN_L2},
    {"multiply", MIX(40, .multiply = 8), IN_L2},
    {"special", MIX(40, .special = 4), IN_L2},
    {"shared", MIX(40, .shared = 12), IN_L2},
    {"shuffle", MIX(40, .shuffle = 12), IN_L2},
    {"mma", MIX_ON(mix_tensor, 12, 40, .mma = 4), IN_L2, .duty = 0.6},
    {"l1_read", MIX(40, .load = 8), IN_L1},
    {"l2_read", MIX(20, .load = 4), IN_L2, QUICK},
    {"l2_write", MIX(20, .store = 2), IN_L2},
    {"dram_read", MIX(10, .load = 4), QUICK},
    {"dram_write", MIX(10, .store = 4), QUICK},
    {"dram_read_small_values", MIX(10, .load = 4), .data = KW_DATA_SMALL},

    /* Part of the chip, and part of each warp. */
    {"fp32_quarter_of_sms", MIX_ON(mix, 0.25, 300, .fma = 8), IN_L2},
    {"fp32_one_block_per_sm", MIX_ON(mix, 1, 300, .fma = 1, .index = 1, .special = 1), IN_L2},
    {"fp64_half_of_sms", MIX_ON(mix_fp64, 0.5, 300, .fp64 = 8), IN_L2},
    {"shared_half_of_sms", MIX_ON(mix, 0.5, 300, .shared = 8, .logic = 2), IN_L2},
    {"l2_read_quarter_of_sms", MIX_ON(mix, 0.25, 200, .load = 4), IN_L2},
    {"dram_read_quarter_of_sms", MIX_ON(mix, 0.25, 250, .load = 4)},
    {"dram_both_one_block_per_sm", MIX_ON(mix, 1, 250, .load = 1, .store = 1)},
    {"fp32_8_lanes", MIX(40, .fma = 8), IN_L2, .mode = 8},
    {"logic_4_lanes", MIX(40, .logic = 4, .index = 4), IN_L2, .mode = 4},
    {"fp64_16_lanes", MIX_FP64(40, .fp64 = 6, .index = 2), IN_L2, .mode = 16},
    {"diverge", KERNEL(diverge), .data = KW_DATA_BITS, .blocks_per_sm = 32, .repeat = 100},
    {"diverge_special", KERNEL(diverge_special), .blocks_per_sm = 32, IN_L2, .repeat = 200, .mode = 1},
    {"diverge_special_by_warp", KERNEL(diverge_special), .blocks_per_sm = 32, IN_L2, ON(SMOOTH), .repeat = 200, .mode = 16},

    /* Units together. */
    {"mix_dram_fp32", MIX(20, .load = 1, .store = 1, .fma = 4), .duty = 0.8},
    {"mix_dram_index", MIX(20, .load = 1, .store = 1, .index = 6), QUICK},
    {"mix_dram_fp64", MIX_FP64(20, .load = 2, .store = 1, .fp64 = 3), .duty = 0.8},
    {"mix_dram_special", MIX(20, .load = 1, .special = 4, .add = 2)},
    {"mix_dram_shared", MIX(20, .load = 1, .store = 1, .shared = 8, .index = 2), .duty = 0.85},
    {"mix_l2_fp32", MIX(40, .load = 2, .store = 1, .fma = 2, .index = 1), IN_L2},
    {"mix_l2_logic", MIX(40, .load = 1, .logic = 3, .shuffle = 2), IN_L2},
    {"mix_l1_fp32", MIX(60, .load = 2, .fma = 2, .index = 1), IN_L1},
    {"mix_shared_fp32", MIX(60, .shared = 3, .fma = 2, .special = 1), IN_L2},
    {"mix_all_pipes", MIX_FP64(30, .fma = 1, .half = 1, .fp64 = 1, .logic = 1, .multiply = 1, .special = 1, .shared = 1), IN_L2},
    {"mix_mma_special", MIX_ON(mix_tensor, 12, 40, .mma = 1, .special = 1, .add = 1, .shared = 2, .load = 1), IN_L2, .duty = 0.8},

    /* Element-wise work. */
    {"map_fp32", KERNEL(map_fp32), ONE_PER(4), .repeat = 1, QUICK},
    {"map_fp32_cached", KERNEL(map_fp32), ONE_PER(4), IN_L2, .repeat = 3},
    {"map_fp32_trigonometry", KERNEL(map_fp32), ONE_PER(4), .bytes = 128 * KW_MIB, .repeat = 1, .mode = 1},
    {"map_fp32_logarithms", KERNEL(map_fp32), ONE_PER(4), .bytes = 32 * KW_MIB, .repeat = 6, .mode = 2},
    {"map_fp64", KERNEL(map_fp64), .data = KW_DATA_FP64, ONE_PER(8), .repeat = 2},
    {"map_fp64_trigonometry", KERNEL(map_fp64), .data = KW_DATA_FP64, ONE_PER(8), .bytes = 128 * KW_MIB, .repeat = 2, .mode = 1},
    {"map_fp64_logarithms", KERNEL(map_fp64), .data = KW_DATA_FP64, ONE_PER(8), .bytes = 32 * KW_MIB, .repeat = 6, .mode = 2},
    {"map_fp16", KERNEL(map_fp16), .data = KW_DATA_FP16, ONE_PER(16), .repeat = 1, .duty = 0.9},
    {"map_fp16_rectified", KERNEL(map_fp16), .data = KW_DATA_FP16, ON(RELU), ONE_PER(16), .bytes = 128 * KW_MIB, .repeat = 1},
    {"map_fp16_trigonometry", KERNEL(map_fp16), .data = KW_DATA_FP16, ONE_PER(16), .bytes = 64 * KW_MIB, .repeat = 1, .mode = 1},
    {"map_indexed", KERNEL(map_indexed), .data = KW_DATA_FP16, ONE_PER(2), .bytes = 64 * KW_MIB, .repeat = 3, .mode = 27, QUICK},
    {"map_indexed_lightly", KERNEL(map_indexed), .data = KW_DATA_BF16, ONE_PER(2), .bytes = 128 * KW_MIB, .repeat = 1, .mode = 768},
    {"hash_keys", KERNEL(hash_keys), .data = KW_DATA_BITS, ONE_PER(16), .bytes = 64 * KW_MIB, .repeat = 48, .duty = 0.8},
    {"filter_near", KERNEL(filter), ONE_PER(4), .bytes = 128 * KW_MIB, .repeat = 15, .mode = 1},
    {"filter_far", KERNEL(filter), ONE_PER(4), .bytes = 256 * KW_MIB, .repeat = 4, .mode = 8192},
    {"tile_pairs", KERNEL(tile_pairs), .blocks_per_sm = 16, .repeat = 64, .bytes = 64 * KW_MIB, .duty = 0.75},

    /* Uncoalesced and random access. */
    {"stride_2", KERNEL(strided), ONE_PER(8), .mode = 2},
    {"stride_32", KERNEL(strided), ONE_PER(32), .mode = 32},
    {"stride_1025_cached", KERNEL(strided), .blocks = 1 << 15, IN_L2, .mode = 1025},
    {"random_read_l1", KERNEL(random_read), .blocks_per_sm = 64, IN_L1, .repeat = 32, .mode = 1},
    {"random_read_l2", KERNEL(random_read), .data = KW_DATA_SMALL, .blocks_per_sm = 64, IN_L2, .repeat = 16, .mode = 1},
    {"random_read_dram", KERNEL(random_read), .blocks_per_sm = 64, .repeat = 8, .mode = 1, QUICK},
    {"random_rows_dram", KERNEL(random_read), .blocks_per_sm = 256, .repeat = 16, .mode = 32},
    {"gather_dram", KERNEL(gather), .data = KW_DATA_BITS, ONE_PER(4), .bytes = 128 * KW_MIB, .mode = 1},
    {"gather_l2", KERNEL(gather), .blocks = 1 << 15, IN_L2, .mode = 1},
    {"random_write_l2", KERNEL(random_write), .blocks_per_sm = 64, IN_L2, .repeat = 8, .mode = 1},
    {"random_write_dram", KERNEL(random_write), .data = KW_DATA_SMALL, .blocks_per_sm = 64, .repeat = 4, .mode = 2},
    {"atomic_l2", KERNEL(random_atomic), .data = KW_DATA_SMALL, .blocks_per_sm = 64, IN_L2, .repeat = 8, .mode = 1},
    {"atomic_rows_dram", KERNEL(random_atomic), .blocks_per_sm = 256, .repeat = 4, .mode = 32},
    {"chase_dram", KERNEL(chase), .data = KW_DATA_SMALL, .blocks_per_sm = 0.5, .repeat = 300},
    {"shared_table", KERNEL(shared_table), .data = KW_DATA_SMALL, .blocks_per_sm = 64, .repeat = 64},

    /* CUB. */
    {"block_sum", KERNEL(collective), ONE_PER(16), .repeat = 1, .mode = 0},
    {"block_scan", KERNEL(collective), .data = KW_DATA_SMALL, ONE_PER(16), .bytes = 128 * KW_MIB, .repeat = 6, .mode = 1},
    {"block_radix", KERNEL(collective), .data = KW_DATA_SMALL, ONE_PER(16), .bytes = 64 * KW_MIB, .repeat = 1, .mode = 2, QUICK},
    {"block_merge", KERNEL(collective), .data = KW_DATA_BITS, ONE_PER(16), .bytes = 64 * KW_MIB, .repeat = 1, .mode = 3},

    /* Copies. */
    {"copy_to_device", COPY(TO_DEVICE, 32 * KW_MIB)},
    {"copy_to_host", COPY(TO_HOST, 32 * KW_MIB)},
    {"copy_on_device", COPY(ON_DEVICE, 512 * KW_MIB), .data = KW_DATA_BF16},

    /* cuBLAS. */
    {"gemm_fp16", GEMM(FP16, 4096, 4096, 4096), .duty = 0.35, QUICK},
    {"gemm_fp16_rectified", GEMM(FP16, 256, 65536, 1152), ON(RELU), .duty = 0.6},
    {"gemm_fp16_small", GEMM(FP16, 640, 640, 1024)},
    {"gemm_fp16_batched", GEMM(FP16, 192, 192, 64), .batch = 2048, .duty = 0.7},
    {"gemm_bf16", GEMM(BF16, 3072, 8192, 1024), .duty = 0.4, QUICK},
    {"gemm_bf16_thin", GEMM(BF16, 16384, 32, 8192), .duty = 0.7},
    {"gemm_bf16_medium", GEMM(BF16, 1280, 1280, 1280), .duty = 0.55},
    {"gemm_tf32", GEMM(FP32, 2048, 4096, 2048), .mode = 1, .duty = 0.45},
    {"gemm_tf32_tall", GEMM(FP32, 128, 131072, 256), .mode = 1, .duty = 0.7},
    {"gemm_fp8", GEMM(FP8, 4096, 4096, 4096), .duty = 0.4},
    {"gemm_int8", GEMM(BITS, 4096, 4096, 4096), .duty = 0.4},
    {"gemm_int8_quantised", GEMM(INT8, 2048, 8192, 2048), .duty = 0.5},
    {"gemm_fp32", GEMM(FP32, 2048, 2048, 2048), .duty = 0.75, QUICK},
    {"gemm_fp32_small", GEMM(FP32, 384, 384, 768)},
    {"gemm_fp32_batched", GEMM(FP32, 48, 48, 48), .batch = 16384},
    {"gemm_fp64", GEMM(FP64, 2048, 2048, 1024), .duty = 0.5},
    {"gemm_fp64_small", GEMM(FP64, 256, 256, 512)},

    /* cuFFT and cuSPARSE. */
    {"fft_fp32", FFT(FP32, 512, 65536), .duty = 0.85},
    {"fft_fp32_cached", FFT(FP32, 2048, 512)},
    {"fft_fp64", FFT(FP64, 256, 65536), .duty = 0.85},
    {"spmv_fp32_wide", SPMV(FP32, 1 << 20, 1 << 18, 32)},
    {"spmv_fp64_narrow", SPMV(FP64, 1 << 21, 64, 16), .duty = 0.9},

    /* Workloads from above on other values, which show how much each unit's energy depends on them.
     * Those of high and low power alternate, for the thermal fit. */
    {"gemm_fp32/relu", GEMM(FP32, 2048, 2048, 2048), ON(RELU), .duty = 0.75},
    {"map_fp32/sparse", KERNEL(map_fp32), ONE_PER(4), .repeat = 1, ON(SPARSE)},
    {"gemm_bf16/integers", GEMM(BF16, 3072, 8192, 1024), ON(INTEGERS), .duty = 0.4},
    {"l2_read/integers", MIX(20, .load = 4), IN_L2, ON(INTEGERS)},
    {"gemm_fp32/integers", GEMM(FP32, 2048, 2048, 2048), ON(INTEGERS), .duty = 0.75},
    {"dram_read/smooth", MIX(10, .load = 4), ON(SMOOTH)},
    {"gemm_fp16/sparse", GEMM(FP16, 4096, 4096, 4096), ON(SPARSE), .duty = 0.35},
    {"map_fp64_logarithms/integers", KERNEL(map_fp64), .data = KW_DATA_FP64, ONE_PER(8), .bytes = 32 * KW_MIB, .repeat = 6, .mode = 2, ON(INTEGERS)},
    {"filter_near/smooth", KERNEL(filter), ONE_PER(4), .bytes = 128 * KW_MIB, .repeat = 15, .mode = 1, ON(SMOOTH)},
    {"gemm_fp64/smooth", GEMM(FP64, 2048, 2048, 1024), ON(SMOOTH), .duty = 0.5},
    {"mix_shared_fp32/sparse", MIX(60, .shared = 3, .fma = 2, .special = 1), IN_L2, ON(SPARSE)},
    {"map_indexed/sparse", KERNEL(map_indexed), .data = KW_DATA_FP16, ONE_PER(2), .bytes = 64 * KW_MIB, .repeat = 3, .mode = 27, ON(SPARSE)},
    {"fft_fp32/smooth", FFT(FP32, 512, 65536), ON(SMOOTH), .duty = 0.85},

    /* At the power limit. */
    {"limit_gemm_fp16", GEMM(FP16, 6144, 6144, 4096), QUICK},
    {"limit_gemm_bf16", GEMM(BF16, 2048, 2048, 1024)},
    {"limit_gemm_fp64", GEMM(FP64, 2560, 2560, 1024)},
    {"limit_mix", MIX(20, .load = 2, .store = 1, .fma = 6, .half = 1, .shared = 4)},
};
// clang-format on

const size_t kw_calibration_workload_count = KW_COUNT(kw_calibration_workloads);
