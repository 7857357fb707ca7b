/* Launch latency: the time from a kernel's launch to the end of the synchronisation. */
#include "kernels/bench/benchmark.h"

#include "kernels/bench/problems/launch.h"

static launch_arguments arguments;

static void prepare_launch(kw_job *job)
{
    arguments =
        (launch_arguments){kw_allocate_output(job, sizeof *arguments.last_sequence_number), 0};
    job->work = 1;
}

static void run_launch(kw_job *job)
{
    arguments.sequence_number++;
    note_launch(job->device, KW_GRID_1D(job->size), &arguments);
    job->device->wait();
}

static double verify_launch(const kw_job *, const void *output)
{
    return kw_match_to_error(*(const uint64_t *)output == arguments.sequence_number);
}

const kw_benchmark kw_bench_launch = {
    .prepare = prepare_launch, .run = run_launch, .verify = verify_launch};
