/* The interface of a benchmark, and helpers for its data and its verification. */
#pragma once

#include "kernels/bench/machine.h"
#include "kernels/bench/suite.h"

typedef struct {
    const kw_machine *device; /* &kw_host in the host variant */
    kw_variant variant;
    size_t size;
    double host_fraction; /* of the work, in the symmetric variant */

    /* Set by the benchmark, per call. `gflop` or `work` may stay 0. */
    double gflop;
    double work; /* the numerator of the throughput unit, if that is not GFLOP/s */
    const void *output;
    size_t output_bytes;
} kw_job;

/* Only one benchmark runs at a time, so each keeps its state in file-scope variables. */
typedef struct {
    void (*prepare)(kw_job *job);
    void (*run)(kw_job *job); /* every call starts from the same input */
    /* `output` is a host copy. Returns its error divided by the tolerance, so 1 or less passes. */
    double (*verify)(const kw_job *job, const void *output);
} kw_benchmark;

#define BENCHMARK(id, ...) extern const kw_benchmark kw_bench_##id;
#include "kernels/bench/suite.def"
#undef BENCHMARK

constexpr double KW_GIGA = 1e9;
#define KW_GRID_1D(count) ((kw_grid){.x = (count), .y = 1, .z = 1})
#define KW_NEW(machine, type, count) ((type *)(machine)->allocate(sizeof(type) * (count)))

/* Returns a copy of the host array `data` on `machine`, or `data` itself if that is &kw_host. */
void *kw_upload_data(const kw_machine *machine, void *data, size_t bytes);

/* Allocates job->output on job->device, and sets job->output_bytes. */
void *kw_allocate_output(kw_job *job, size_t bytes);

/* Return new host arrays of uniform random values: in [-1, 1), and over all 32 bits. */
double *kw_generate_reals(uint64_t stream, size_t count);
uint32_t *kw_generate_words(uint64_t stream, size_t count);

/* Maps `sample`, below KW_SAMPLE_COUNT, to a random index below `count`, for verifiers that check a
 * subset. The last sample maps to count - 1. */
constexpr int KW_SAMPLE_COUNT = 256;
size_t kw_pick_sample_index(size_t sample, size_t count);

/* Returns max(max_error, |difference|), or INFINITY if `difference` is NAN. */
static inline double kw_fold_error(double max_error, double difference)
{
    return isnan(difference)              ? INFINITY
           : fabs(difference) > max_error ? fabs(difference)
                                          : max_error;
}

/* The error to return from a verifier that requires an exact match. */
static inline double kw_match_to_error(bool is_correct)
{
    return is_correct ? 0 : INFINITY;
}
