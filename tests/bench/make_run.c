/* Generates a run of any duration, and writes it through the tracer's and the sampler's own logs.
 *
 *   make_run DIRECTORY SECONDS LAUNCHES_PER_SECOND SEED DEVICE COUNTER... <RATES
 *
 * RATES has a line for each kernel, with its events per nanosecond. The last kernel runs only in
 * the second half. It prints each kernel's launches, nanoseconds and first count, and then its own
 * heap size in KiB after 10% and 100% of the run. */
#include "common/base.h"
#include "profiler/logging/launch_log.h"
#include "profiler/logging/sample_log.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

constexpr int64_t START_NS = INT64_C(1800000000) * KW_S;
constexpr int KERNEL_COUNT = 100;
constexpr int MAX_COUNTERS = 32;
constexpr int GAP_NS = 1000;

static struct {
    float rates[MAX_COUNTERS];
    int64_t nominal_ns, launches, time_ns;
} kernels[KERNEL_COUNT];

static kw_stream stream;
static kw_launch_log launches = {.stream = &stream};
static kw_sample_log samples = {.stream = &stream};
static kw_rec_span sample = {.start_ns = START_NS, .end_ns = START_NS + KW_MS};
static float counts[MAX_COUNTERS];

static void end_sample(void)
{
    static int64_t state_ns = START_NS;
    kw_log_sample(&samples, sample, counts);
    memset(counts, 0, sizeof counts);
    sample.start_ns = sample.end_ns;
    sample.end_ns += samples.period.is_detailed ? KW_MS : 10 * KW_MS;
    for (; state_ns < sample.end_ns; state_ns += 50 * KW_MS)
        kw_stream_write_record(
            &stream, KW_REC_STATE,
            &(kw_rec_state){
                .t_ns = state_ns, .core_mhz = 1980, .mem_mhz = 2619, .temperature_c = 50},
            sizeof(kw_rec_state), nullptr, 0);
}

static void run_kernel(uint32_t k, int64_t start_ns, int64_t time_ns)
{
    kw_log_launch(&launches, (kw_rec_launch){.start_ns = start_ns, .time_ns = time_ns, .shape = k},
                  0);
    kernels[k].launches++;
    kernels[k].time_ns += time_ns;
    for (const int64_t end_ns = start_ns + time_ns; start_ns < end_ns; start_ns = sample.end_ns) {
        while (start_ns >= sample.end_ns)
            end_sample();
        const float work_ns =
            (float)((end_ns < sample.end_ns ? end_ns : sample.end_ns) - start_ns) *
            (float)kernels[k].nominal_ns / (float)time_ns;
        for (size_t c = 0; c < MAX_COUNTERS; c++)
            counts[c] += work_ns * kernels[k].rates[c];
    }
}

static void write_metadata(char **argv, double rate)
{
    const char *run[] = {"synthetic", "real", "", ""}, *gpu[] = {"GPU-0", argv[5]};
    kw_stream_write_strings(&stream, KW_REC_RUN, &(kw_rec_run){START_NS}, sizeof(kw_rec_run), run,
                            4);
    kw_stream_write_strings(
        &stream, KW_REC_GPU,
        &(kw_rec_gpu){.sm_count = 132, .max_core_mhz = 1980, .power_limit_mw = 700000},
        sizeof(kw_rec_gpu), gpu, 2);
    kw_stream_write_counters(&stream, 0, 0, KW_SOURCE_PM, argv + 6, samples.counter_count);
    double weights[KERNEL_COUNT], sum = 0;
    for (size_t k = 0; k < KERNEL_COUNT; k++) {
        weights[k] = 0.1 + drand48();
        sum += weights[k];
    }
    for (size_t k = 0; k < KERNEL_COUNT; k++) {
        char name[32], number[32];
        snprintf(name, sizeof name, "%zu", k);
        kw_stream_write_strings(&stream, KW_REC_SHAPE, &(kw_rec_shape){}, sizeof(kw_rec_shape),
                                (const char *[]){name}, 1);
        kernels[k].nominal_ns = (int64_t)((1e9 / rate - GAP_NS) * KERNEL_COUNT * weights[k] / sum);
        for (size_t c = 0; c < samples.counter_count && scanf("%31s", number) == 1; c++)
            kernels[k].rates[c] = strtof(number, nullptr);
    }
}

static size_t get_heap_kib(void)
{
    return (mallinfo2().uordblks + mallinfo2().hblkhd) / 1024;
}

int main(int argc, char **argv)
{
    kw_error err;
    if (argc < 7 || argc > 6 + MAX_COUNTERS || !kw_stream_open(&stream, argv[1], "synthetic", &err))
        return 2;
    const int64_t duration_ns = kw_s_to_ns(strtod(argv[2], nullptr));
    uint64_t random_state = strtoull(argv[4], nullptr, 10);
    srand48((long)random_state);
    launches.schedule = samples.schedule = kw_read_schedule_from_environment();
    samples.counter_count = (size_t)argc - 6;
    write_metadata(argv, strtod(argv[3], nullptr));

    size_t early_kib = 0;
    int64_t start_ns = START_NS;
    while (start_ns < START_NS + duration_ns) {
        for (uint32_t k = 0; k < KERNEL_COUNT - (start_ns < START_NS + duration_ns / 2); k++) {
            random_state = random_state * UINT64_C(6364136223846793005) + 1;
            const int64_t time_ns =
                kernels[k].nominal_ns * (int64_t)(992 + (random_state >> 58)) / 1024;
            run_kernel(k, start_ns, time_ns);
            start_ns += time_ns + GAP_NS;
        }
        if (!early_kib && start_ns > START_NS + duration_ns / 10)
            early_kib = get_heap_kib();
    }
    const size_t late_kib = get_heap_kib();
    end_sample();
    kw_sample_log_flush(&samples);
    kw_launch_log_flush(&launches, INT64_MAX);
    kw_stream_write_record(&stream, KW_REC_RUN_END, &(kw_rec_run_end){.end_ns = sample.start_ns},
                           sizeof(kw_rec_run_end), nullptr, 0);
    for (size_t k = 0; k < KERNEL_COUNT; k++)
        printf("%" PRId64 " %" PRId64 " %.17g\n", kernels[k].launches, kernels[k].time_ns,
               (double)(kernels[k].launches * kernels[k].nominal_ns) * kernels[k].rates[0]);
    printf("%zu %zu\n", early_kib, late_kib);
    return !kw_stream_close(&stream, true, &err);
}
