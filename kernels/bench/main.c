/* kernwatt-bench-host and kernwatt-bench-gpu: run benchmarks until one fails, and print a report
 * for each (see suite.h). In a recording, they also declare the window in which it ran steadily.
 *
 *   kernwatt-bench-... WINDOW_S HOST_SHARE [NAME VARIANT SIZE]... */
#include "kernels/bench/harness.h"
#include "profiler/capture/format.h"
#include "profiler/capture/window_file.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>

static const char *benchmark_name = "bench";

void kw_exit_with_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fprintf(stderr, "kernwatt: %s: %s\n", benchmark_name, message);
    exit(EXIT_FAILURE);
}

static void declare_window(const kw_suite_entry *entry, const kw_job *job, const kw_timing *timing)
{
    const char *path = getenv(KW_ENV_WINDOWS);
    if (!path)
        return;
    g_autofree char *name = kw_format_workload_name(entry, job->variant, (int64_t)job->size);
    FILE *windows = fopen(path, "ae");
    if (!windows ||
        !kw_declare_window(windows, timing->start_ns, timing->end_ns, timing->call_count, name) ||
        fclose(windows) != 0)
        kw_exit_with_error("cannot write %s: %s", path, g_strerror(errno));
}

static bool run_job(const kw_suite_entry *entry, kw_job *job, double window_s)
{
    const kw_benchmark *benchmark = kw_get_benchmark(entry);
    benchmark->prepare(job);
    const kw_timing timing = kw_time_job(benchmark, job, window_s);
    const double error = benchmark->verify(job, kw_fetch_output(job));
    if (error <= 1)
        declare_window(entry, job, &timing);
    const double report[KW_REPORT_FIELD_COUNT] = {
        [KW_REPORT_ERROR] = error,
        [KW_REPORT_REPEATS] = (double)timing.repeat_count,
        [KW_REPORT_TIME_S] = timing.time_s,
        [KW_REPORT_TIME_SD_S] = timing.time_sd_s,
        [KW_REPORT_GFLOP] = job->gflop > 0 ? job->gflop : NAN,
        [KW_REPORT_WORK] = job->work > 0 ? job->work : job->gflop,
        [KW_REPORT_START_NS] = (double)timing.start_ns,
        [KW_REPORT_END_NS] = (double)timing.end_ns};
    for (size_t i = 0; i < KW_REPORT_FIELD_COUNT; i++)
        printf("%.17g%c", report[i], i + 1 < KW_REPORT_FIELD_COUNT ? ' ' : '\n');
    fflush(stdout);
    kw_release_resources();
    return error <= 1;
}

int main(int argc, char **argv)
{
    if (argc < 6 || argc % 3) {
        fputs("this is a helper that kernwatt bench starts\n", stderr);
        return 2;
    }
    const kw_machine *device = kw_open_device();
    for (char **task_arguments = argv + 3; *task_arguments; task_arguments += 3) {
        benchmark_name = task_arguments[0];
        const kw_suite_entry *entry = kw_suite_find(benchmark_name);
        kw_job job = {.device = device,
                      .size = strtoull(task_arguments[2], nullptr, 10),
                      .host_fraction = strtod(argv[2], nullptr)};
        while (job.variant < KW_VARIANT_COUNT &&
               strcmp(kw_variant_names[job.variant], task_arguments[1]) != 0)
            job.variant++;
        if (!entry || job.variant == KW_VARIANT_COUNT)
            kw_exit_with_error(
                "unknown benchmark or variant: the helper's version differs; reinstall kernwatt");
        if (!run_job(entry, &job, strtod(argv[1], nullptr)))
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
