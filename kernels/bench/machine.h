/* The operations of the machine that runs a benchmark: the host or a GPU.
 *
 * A GPU executes them asynchronously and in order, so call `wait` before reading its results. On
 * failure they call kw_exit_with_error. */
#pragma once

#include "kernels/bench/kernel.h"

/* y = Ax, for a square matrix in CSR format. */
typedef struct {
    int32_t rows, entries, *starts, *columns;
    double *values, *x, *y;
} kw_sparse_product;

typedef struct {
    /* Memory is valid until kw_release_resources. `allocate` zeroes it. `allocate_on_host` returns
     * host memory, pinned if this machine is a GPU. */
    void *(*allocate)(size_t bytes);
    void *(*allocate_on_host)(size_t bytes);
    void (*clear)(void *memory, size_t bytes);
    void (*copy)(void *destination, const void *source,
                 size_t bytes); /* either may be host memory */
    void (*run)(kw_kernel *kernel, kw_grid grid, const void *arguments);
    void (*wait)(void);
    bool (*is_at_power_limit)(void);
    const struct kw_libraries *libraries;
} kw_machine;

typedef enum { KW_LOWER, KW_UPPER } kw_triangle;

/* Dense matrices are stored by columns, `stride` elements apart. Pivots count from 1. */
typedef struct kw_libraries {
    /* C = alpha AB + beta C, where A is m x k and B is k x n. */
    void (*gemm)(int m, int n, int k, double alpha, const double *a, const double *b, double beta,
                 double *c, int stride);
    void (*gemm_fp32)(int n, const float *a, const float *b, float *c);
    /* In-place LU factorisation with row pivoting, and the solution of a system from its
     * factors. */
    void (*factor)(int m, int n, double *a, int stride, int *pivots);
    void (*solve)(int n, double *factors, int stride, int *pivots, double *b);
    /* B = inverse(T) B, where B is m x n, and T is the factor U or L. */
    void (*solve_triangular)(kw_triangle triangle, int m, int n, const double *factors, double *b,
                             int stride);
    double (*dot)(int n, const double *x, const double *y); /* synchronous */

    void *(*plan_spmv)(const kw_sparse_product *product);
    void (*spmv)(void *plan);

    void (*sum)(const double *in, double *out, int count);
    void (*scan)(const uint32_t *in, uint32_t *out, int count); /* inclusive */
    void (*sort)(const uint32_t *in, uint32_t *out, int count);
} kw_libraries;

extern const kw_machine kw_host;
extern const kw_libraries kw_host_libraries;

/* Each helper links its own implementation of the next three functions, which keeps FFTW (GPL)
 * apart from NVIDIA's libraries. Transforms are forward and complex. Planning overwrites `in` and
 * `out`. */
const kw_machine *kw_open_device(void);
void *kw_plan_fft(int rank, int edge, int batch, double *in, double *out);
void kw_run_fft(void *plan);

/* Prints the message on stderr, and exits with EXIT_FAILURE. */
_Noreturn void kw_exit_with_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Makes kw_release_resources call release(resource). Returns `resource`. */
void *kw_defer_release(void *resource, void (*release)(void *));
void kw_release_resources(void);

/* A growable workspace. The memory is valid until the next kw_reserve_scratch on `scratch`. */
typedef struct {
    void *memory;
    size_t bytes;
} kw_scratch;
void *kw_reserve_scratch(kw_scratch *scratch, const kw_machine *machine, size_t bytes);
