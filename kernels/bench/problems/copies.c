/* Copy bandwidth: between pinned host memory and the GPU in each direction, and within the GPU. */
#include "kernels/bench/benchmark.h"

#include <string.h>

static struct {
    const void *original, *source;
    void *destination;
} state;

static void prepare_copy(kw_job *job, void *(*allocate_source)(size_t),
                         void *(*allocate_destination)(size_t))
{
    const size_t bytes = job->size * 1024;
    job->output_bytes = bytes;
    void *source = allocate_source(bytes);
    job->output = state.destination = allocate_destination(bytes);
    state.original = kw_generate_reals(1, bytes / sizeof(double));
    job->device->copy(source, state.original, bytes);
    state.source = source;
    job->work = (double)bytes / KW_GIGA;
}

static void prepare_upload(kw_job *job)
{
    prepare_copy(job, job->device->allocate_on_host, job->device->allocate);
}

static void prepare_download(kw_job *job)
{
    prepare_copy(job, job->device->allocate, job->device->allocate_on_host);
}

static void prepare_device_copy(kw_job *job)
{
    prepare_copy(job, job->device->allocate, job->device->allocate);
    job->work *= 2; /* the memory is both read and written */
}

static void run_copy(kw_job *job)
{
    job->device->copy(state.destination, state.source, job->output_bytes);
}

static double verify_copy(const kw_job *job, const void *output)
{
    return kw_match_to_error(memcmp(output, state.original, job->output_bytes) == 0);
}

const kw_benchmark
    kw_bench_bus_to_gpu = {.prepare = prepare_upload, .run = run_copy, .verify = verify_copy},
    kw_bench_bus_to_host = {.prepare = prepare_download, .run = run_copy, .verify = verify_copy},
    kw_bench_memory_copy = {.prepare = prepare_device_copy, .run = run_copy, .verify = verify_copy};
