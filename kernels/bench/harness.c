#include "kernels/bench/harness.h"

#include "common/base.h"

/* The minimum duration of a batch, so that the synchronisation after it costs under 0.1%. */
constexpr int64_t BATCH_NS = 20 * KW_MS;
constexpr int MIN_REPEATS = 3;

const kw_benchmark *kw_get_benchmark(const kw_suite_entry *entry)
{
    static const kw_benchmark *const benchmarks[] = {
#define BENCHMARK(id, ...) &kw_bench_##id,
#include "kernels/bench/suite.def"
    };
    return benchmarks[entry - kw_suite];
}

static kw_timing time_batches(const kw_benchmark *benchmark, kw_job *job, int64_t batch_size,
                              int64_t deadline_ns, int64_t min_repeats)
{
    kw_timing timing = {.start_ns = kw_get_time_ns()};
    double sum_of_squares = 0;
    for (timing.end_ns = timing.start_ns;
         timing.end_ns < deadline_ns || timing.repeat_count < min_repeats;) {
        for (int64_t i = 0; i < batch_size; i++)
            benchmark->run(job);
        job->device->wait();
        const int64_t now_ns = kw_get_time_ns();
        const double time_s = kw_ns_to_s(now_ns - timing.end_ns) / (double)batch_size,
                     deviation_s = time_s - timing.time_s;
        timing.end_ns = now_ns;
        timing.call_count += batch_size;
        timing.repeat_count++;
        timing.time_s += deviation_s / (double)timing.repeat_count;
        sum_of_squares += deviation_s * (time_s - timing.time_s);
    }
    timing.time_sd_s =
        timing.repeat_count > 1 ? sqrt(sum_of_squares / (double)(timing.repeat_count - 1)) : NAN;
    return timing;
}

kw_timing kw_time_job(const kw_benchmark *benchmark, kw_job *job, double window_s)
{
    const int64_t start_ns =
        time_batches(benchmark, job, 1, 0, 1).end_ns; /* the first call loads code */
    kw_timing timing = time_batches(benchmark, job, 1, 0, 1);
    while (timing.end_ns - timing.start_ns < BATCH_NS)
        timing = time_batches(benchmark, job, 2 * timing.call_count, 0, 1);
    if (window_s == 0)
        return timing;

    const int64_t batch_size = timing.call_count, window_ns = kw_s_to_ns(window_s);
    time_batches(benchmark, job, batch_size, start_ns + window_ns / 3, 0);
    if (!job->device->is_at_power_limit()) {
        timing =
            time_batches(benchmark, job, batch_size, kw_get_time_ns() + window_ns, MIN_REPEATS);
        if (!job->device->is_at_power_limit())
            return timing;
    }
    /* At the power limit the clock falls for several seconds, then oscillates at about 1 Hz. */
    time_batches(benchmark, job, batch_size, start_ns + 3 * window_ns, 1);
    return time_batches(benchmark, job, batch_size, kw_get_time_ns() + 2 * window_ns, MIN_REPEATS);
}

void *kw_fetch_output(const kw_job *job)
{
    void *output = kw_host.allocate(job->output_bytes);
    job->device->copy(output, job->output, job->output_bytes);
    job->device->wait();
    return output;
}
