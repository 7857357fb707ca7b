/* The workloads of the matrix-multiplication study. */
#include "kernels/calibration/workload.h"

#include <stdio.h>

/* rows x columns is the tile size; rows == 0 selects cuBLAS. */
static const struct {
    const char *name, *kernel;
    uint32_t rows, columns;
    bool allows_tf32;
} variants[KW_MATMUL_VARIANTS] = {
    {"naive", "matmul_naive", 16, 16, false},
    {"tiled 16x16", "matmul_16x16", 16, 16, false},
    {"tiled 32x32", "matmul_32x32", 32, 32, false},
    {"tiled 64x64", "matmul_64x64", 64, 64, false},
    {"tiled 128x32", "matmul_128x32", 128, 32, false},
    {"tiled 128x128", "matmul_128x128", 128, 128, false},
    {.name = "cuBLAS"},
    {.name = "cuBLAS TF32", .allows_tf32 = true},
};

kw_workload kw_make_matmul_workload(size_t variant, uint32_t size, char name[KW_MATMUL_NAME_BYTES])
{
    snprintf(name, KW_MATMUL_NAME_BYTES, "matmul %u %s", size, variants[variant].name);
    if (!variants[variant].rows)
        return (kw_workload){.name = name,
                             .type = KW_WORKLOAD_GEMM,
                             .mode = variants[variant].allows_tf32,
                             .m = (int)size,
                             .n = (int)size,
                             .k = (int)size};
    return (kw_workload){.name = name,
                         .type = KW_WORKLOAD_MATMUL,
                         .kernel = variants[variant].kernel,
                         .blocks =
                             size / variants[variant].rows * (size / variants[variant].columns),
                         .repeat = size};
}
