/* LINPACK's problem: a dense system, solved by LU with partial pivoting.
 *
 * The right-hand side is stored as the last column. In the symmetric variant the GPU has the first
 * columns and the host the rest; in the other variants the device has all of them. */
#include "kernels/bench/benchmark.h"

#include "kernels/bench/problems/lu.h"

#include <float.h>
#include <glib.h>

constexpr int PANEL_WIDTH = 512;
constexpr int MAX_RESIDUAL = 16; /* as in HPL */

typedef struct {
    const kw_machine *machine;
    const double *original;
    double *columns;
    size_t count;
    int *pivots;
} partition;

static struct {
    size_t n;
    const double *system;
    partition device, host;
    double *panels, *x; /* on the host */
} state;

/* The first fraction t of the columns takes (3 - t) t^2 / 2 of the arithmetic. Solves that for
 * `work_fraction`, and returns t * n. */
static size_t count_gpu_columns(double work_fraction, size_t n)
{
    const double t = 1 + 2 * cos((acos(1 - work_fraction) + 4 * M_PI) / 3);
    return (size_t)fmin(fmax(rint(t * (double)n), 1), (double)n - 1);
}

static size_t columns_to_bytes(size_t columns)
{
    return columns * state.n * sizeof(double);
}

static void prepare_lu(kw_job *job)
{
    const kw_machine *device = job->device;
    state.n = job->size;
    const size_t n = job->size, count = job->variant == KW_SYMMETRIC
                                            ? count_gpu_columns(1 - job->host_fraction, n)
                                            : n + 1;
    state.device = (partition){.machine = device,
                               .columns = device->allocate(columns_to_bytes(count)),
                               .count = count,
                               .pivots = KW_NEW(device, int, n)};
    double *system = kw_generate_reals(1, n * (n + 1));
    state.system = system;
    job->output_bytes = columns_to_bytes(1);
    job->gflop = (2 * (double)n / 3 + 1.5) * (double)(n * n) / KW_GIGA;

    if (job->variant == KW_OFFLOAD) {
        double *pinned = device->allocate_on_host(columns_to_bytes(count));
        kw_host.copy(pinned, system, columns_to_bytes(count));
        state.device.original = pinned;
        job->output = state.x = device->allocate_on_host(columns_to_bytes(1));
        return;
    }
    state.device.original = kw_upload_data(device, system, columns_to_bytes(count));
    if (job->variant == KW_SYMMETRIC) {
        state.host = (partition){.machine = &kw_host,
                                 .original = system + count * n,
                                 .columns = kw_host.allocate(columns_to_bytes(n + 1 - count)),
                                 .count = n + 1 - count,
                                 .pivots = device->allocate_on_host(n * sizeof(int))};
        state.panels = device->allocate_on_host(columns_to_bytes(count));
        job->output = state.x = state.host.columns + (n - count) * n;
    } else {
        job->output = state.device.columns + n * n;
    }
}

static void restore_columns(const partition *part)
{
    part->machine->copy(part->columns, part->original, columns_to_bytes(part->count));
}

/* Solves the equations from row `first` on. `part` must hold exactly their columns. */
static void solve_trailing_system(const partition *part, size_t first)
{
    const int n = (int)state.n, rest = (int)(state.n - first);
    double *corner = part->columns + first;
    part->machine->libraries->factor(rest, rest, corner, n, part->pivots);
    part->machine->libraries->solve(rest, corner, n, part->pivots,
                                    corner + (state.n - first) * state.n);
}

static size_t get_panel_width(size_t k)
{
    return MIN(PANEL_WIDTH, state.device.count - k);
}

/* Factors the GPU's panel at column `k`, and copies it to the host with the rows of U above it. */
static void factor_and_send_panel(size_t k)
{
    const partition *gpu = &state.device;
    double *columns = gpu->columns + k * state.n;
    gpu->machine->libraries->factor((int)(state.n - k), (int)get_panel_width(k), columns + k,
                                    (int)state.n, gpu->pivots + k);
    gpu->machine->copy(state.panels + k * state.n, columns, columns_to_bytes(get_panel_width(k)));
    gpu->machine->copy(state.host.pivots + k, gpu->pivots + k, get_panel_width(k) * sizeof(int));
}

/* Applies the panel at column k of `panels` to the part's columns from `first` on. */
static void apply_panel(const partition *part, size_t first, const double *panels, size_t k)
{
    if (first == part->count)
        return;
    const size_t width = get_panel_width(k), count = part->count - first;
    const double *panel = panels + k * state.n + k;
    double *top = part->columns + first * state.n + k;
    const kw_libraries *libraries = part->machine->libraries;
    swap_rows(part->machine, (kw_grid){.x = 1, .y = count, .z = 1},
              &(swap_arguments){
                  .columns = top, .pivots = part->pivots + k, .count = width, .stride = state.n});
    libraries->solve_triangular(KW_LOWER, (int)width, (int)count, panel, top, (int)state.n);
    libraries->gemm((int)(state.n - k - width), (int)count, (int)width, -1, panel + width, top, 1,
                    top + width, (int)state.n);
}

static void solve_symmetric_variant(void)
{
    const size_t split = state.device.count;
    const int n = (int)state.n;
    factor_and_send_panel(0);
    restore_columns(&state.host);
    for (size_t k = 0; k < split; k += PANEL_WIDTH) {
        state.device.machine->wait();
        apply_panel(&state.device, k + get_panel_width(k), state.device.columns, k);
        if (k + PANEL_WIDTH < split)
            factor_and_send_panel(k + PANEL_WIDTH); /* look-ahead: overlaps the host's update */
        apply_panel(&state.host, 0, state.panels, k);
    }
    solve_trailing_system(&state.host, split);
    kw_host_libraries.gemm((int)split, 1, n - (int)split, -1, state.host.columns, state.x + split,
                           1, state.x, n);
    kw_host_libraries.solve_triangular(KW_UPPER, (int)split, 1, state.panels, state.x, n);
}

static void run_lu(kw_job *job)
{
    restore_columns(&state.device);
    if (job->variant == KW_SYMMETRIC)
        solve_symmetric_variant();
    else
        solve_trailing_system(&state.device, 0);
    if (job->variant == KW_OFFLOAD)
        job->device->copy(state.x, state.device.columns + state.n * state.n, columns_to_bytes(1));
}

/* HPL's scaled residual, in the maximum norm: |Ax - b| / (eps (|A| |x| + |b|) n). */
static double verify_lu(const kw_job *job, const void *output)
{
    const size_t n = job->size;
    const double *x = output, *b = state.system + n * n;
    double *product = KW_NEW(&kw_host, double, n), *row_sums = KW_NEW(&kw_host, double, n);
    for (size_t column = 0; column < n; column++) {
        for (size_t row = 0; row < n; row++) {
            product[row] += state.system[column * n + row] * x[column];
            row_sums[row] += fabs(state.system[column * n + row]);
        }
    }
    double residual = 0, a_norm = 0, x_norm = 0, b_norm = 0;
    for (size_t i = 0; i < n; i++) {
        residual = kw_fold_error(residual, product[i] - b[i]);
        a_norm = kw_fold_error(a_norm, row_sums[i]);
        x_norm = kw_fold_error(x_norm, x[i]);
        b_norm = kw_fold_error(b_norm, b[i]);
    }
    return residual / (DBL_EPSILON / 2 * (a_norm * x_norm + b_norm) * (double)n) / MAX_RESIDUAL;
}

const kw_benchmark kw_bench_lu = {.prepare = prepare_lu, .run = run_lu, .verify = verify_lu};
