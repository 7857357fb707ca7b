/* A sparse matrix times a vector, in double precision. Rows differ in length, and their entries lie
 * at random in a band. */
#include "kernels/bench/benchmark.h"

#include <float.h>
#include <glib.h>

constexpr int BAND_WIDTH = 65536;
constexpr int MIN_ROW_LENGTH = 8;
constexpr int MAX_ROW_LENGTH = 40;

static kw_sparse_product on_host;
static void *plan;

/* Picks one column from each of `length` equal segments of the band, so the columns are distinct
 * and sorted. */
static void choose_columns(size_t row, size_t rows)
{
    const size_t first = (size_t)on_host.starts[row],
                 length = (size_t)on_host.starts[row + 1] - first, band = MIN(rows, BAND_WIDTH),
                 band_start = MIN(row - MIN(row, band / 2), rows - band), segment = band / length;
    for (size_t k = 0; k < length; k++)
        on_host.columns[first + k] =
            (int32_t)(band_start + k * segment + kw_draw_bits(2, first + k) % segment);
}

static void prepare_spmv(kw_job *job)
{
    const size_t rows = job->size;
    int32_t *starts = KW_NEW(&kw_host, int32_t, rows + 1);
    for (size_t row = 0; row < rows; row++)
        starts[row + 1] = starts[row] + MIN_ROW_LENGTH +
                          (int32_t)(kw_draw_bits(1, row) % (MAX_ROW_LENGTH - MIN_ROW_LENGTH + 1));
    const size_t entries = (size_t)starts[rows];
    on_host = (kw_sparse_product){.starts = starts,
                                  .columns = KW_NEW(&kw_host, int32_t, entries),
                                  .values = kw_generate_reals(3, entries),
                                  .x = kw_generate_reals(4, rows)};
#pragma omp parallel for
    for (size_t row = 0; row < rows; row++)
        choose_columns(row, rows);

    const kw_machine *device = job->device;
    plan = device->libraries->plan_spmv(&(kw_sparse_product){
        .rows = (int32_t)rows,
        .entries = starts[rows],
        .starts = kw_upload_data(device, starts, (rows + 1) * sizeof *starts),
        .columns = kw_upload_data(device, on_host.columns, entries * sizeof(int32_t)),
        .values = kw_upload_data(device, on_host.values, entries * sizeof(double)),
        .x = kw_upload_data(device, on_host.x, rows * sizeof(double)),
        .y = kw_allocate_output(job, rows * sizeof(double))});
    job->gflop = 2 * (double)entries / KW_GIGA;
}

static void run_spmv(kw_job *job)
{
    job->device->libraries->spmv(plan);
}

static double verify_spmv(const kw_job *job, const void *output)
{
    double max_error = 0;
#pragma omp parallel for reduction(max : max_error)
    for (size_t row = 0; row < job->size; row++) {
        double residual = ((const double *)output)[row];
        for (int32_t k = on_host.starts[row]; k < on_host.starts[row + 1]; k++)
            residual -=
                kw_draw_uniform(3, (uint64_t)k) * kw_draw_uniform(4, (uint64_t)on_host.columns[k]);
        max_error = kw_fold_error(max_error, residual);
    }
    return max_error / (MAX_ROW_LENGTH * MAX_ROW_LENGTH * DBL_EPSILON);
}

const kw_benchmark kw_bench_spmv = {
    .prepare = prepare_spmv, .run = run_spmv, .verify = verify_spmv};
