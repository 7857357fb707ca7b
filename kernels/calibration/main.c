/* kernwatt-workloads: runs the calibration set on the first visible GPU, and declares the time
 * window in which each workload ran steadily.
 *
 *   kernwatt-workloads all|quick|PATTERN SETTLE_S WINDOW_S WINDOW_AT_LIMIT_S
 *
 * With matmul or matmul,SIZE,... as the first argument, it runs the matrix-multiplication study.
 *
 *   kernwatt-workloads launch
 *
 * launches one empty kernel, so that kernwatt doctor has something to trace. */
#include "common/base.h"
#include "kernels/calibration/run.h"
#include "profiler/capture/window_file.h"
#include "profiler/nvidia/device.h"

#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The duration of a burst of calls: far shorter than the power limit's averaging time. */
constexpr int64_t BURST_NS = 2 * KW_MS;

typedef struct {
    kw_device device;
    kw_gpu gpu;
    int64_t settle_ns, window_ns, window_at_limit_ns;
    int64_t previous_burst_ns;
    FILE *windows;
} runner;

static const kw_workload_ops *const ops_by_type[] = {
    [KW_WORKLOAD_KERNEL] = &kw_kernel_ops, [KW_WORKLOAD_MATMUL] = &kw_matmul_ops,
    [KW_WORKLOAD_COPY] = &kw_copy_ops,     [KW_WORKLOAD_IDLE] = &kw_idle_ops,
    [KW_WORKLOAD_GEMM] = &kw_gemm_ops,     [KW_WORKLOAD_FFT] = &kw_fft_ops,
    [KW_WORKLOAD_SPMV] = &kw_spmv_ops};

/* Runs bursts of burst_calls calls, with the workload's duty cycle, for at least time_ns. */
static bool run_bursts(runner *run, const kw_workload *workload, int64_t burst_calls,
                       int64_t time_ns, int64_t *total_calls, kw_error *err)
{
    const int64_t until_ns = kw_get_time_ns() + time_ns;
    *total_calls = 0;
    do {
        const int64_t start_ns = kw_get_time_ns();
        for (int64_t i = 0; i < burst_calls; i++)
            if (!ops_by_type[workload->type]->call(&run->device, workload, err))
                return false;
        if (!kw_cuda_check(cudaDeviceSynchronize(), err))
            return false;
        *total_calls += burst_calls;
        if (workload->duty > 0) {
            /* Use the shorter of the last two bursts, since a replay may have delayed one.
             * Busy-wait, because a sleep overshoots by an amount that varies between runs. */
            const int64_t now_ns = kw_get_time_ns(), burst_ns = now_ns - start_ns;
            const int64_t next_ns =
                now_ns + (int64_t)(fmin((double)burst_ns, (double)run->previous_burst_ns) *
                                   (1 / workload->duty - 1));
            run->previous_burst_ns = burst_ns;
            while (kw_get_time_ns() < next_ns)
                continue;
        }
    } while (kw_get_time_ns() < until_ns);
    return true;
}

static bool find_burst_size(runner *run, const kw_workload *workload, int64_t *calls, kw_error *err)
{
    int64_t call_count;
    run->previous_burst_ns = 0;
    if (!run_bursts(run, workload, 10, 0, &call_count,
                    err)) /* the first calls load code, and may be replayed */
        return false;
    *calls = 1;
    for (int long_bursts = 0; long_bursts < 2;) {
        const int64_t start_ns = kw_get_time_ns();
        if (!run_bursts(run, workload, *calls, 0, &call_count, err))
            return false;
        long_bursts = kw_get_time_ns() - start_ns > BURST_NS ? long_bursts + 1 : 0;
        *calls *= long_bursts ? 1 : 2;
    }
    return true;
}

static bool write_window(const runner *run, const char *name, int64_t start_ns, int64_t end_ns,
                         int64_t calls, kw_error *err)
{
    return kw_declare_window(run->windows, start_ns, end_ns, calls, name) ||
           kw_fail(err, "cannot write a window: %s", strerror(errno));
}

static bool measure_workload(runner *run, const kw_workload *workload, kw_error *err)
{
    int64_t burst, calls;
    if (!find_burst_size(run, workload, &burst, err) ||
        !run_bursts(run, workload, burst, run->settle_ns, &calls, err))
        return false;
    int64_t start_ns = kw_get_time_ns();
    if (!run_bursts(run, workload, burst, run->window_ns, &calls, err))
        return false;
    const kw_rec_state state = kw_gpu_read_state(&run->gpu);
    if (state.capped != 1)
        return write_window(run, workload->name, start_ns, state.t_ns, calls, err);

    /* The first window was warm-up. At the power limit, the clock oscillates at about 1 Hz. */
    start_ns = kw_get_time_ns();
    return run_bursts(run, workload, burst, run->window_at_limit_ns, &calls, err) &&
           write_window(run, workload->name, start_ns, kw_get_time_ns(), calls, err);
}

/* A program starts in this state. Waits up to 3 s for the core clock to fall to its idle value. */
static bool measure_without_context(const runner *run, kw_error *err)
{
    const int64_t deadline_ns = kw_get_time_ns() + 3 * KW_S;
    while (kw_gpu_read_state(&run->gpu).core_mhz > (int32_t)run->gpu.attributes.max_core_mhz / 4 &&
           kw_get_time_ns() < deadline_ns)
        kw_sleep_ns(50 * KW_MS);
    kw_sleep_ns(2 * run->settle_ns);
    const int64_t start_ns = kw_get_time_ns();
    kw_sleep_ns(run->window_ns);
    /* Count one call per millisecond, so that windows of different lengths can be paired. */
    return write_window(run, "idle_without_context", start_ns, kw_get_time_ns(),
                        run->window_ns / KW_MS + 1, err);
}

static bool run_workload(runner *run, const kw_workload *workload, kw_error *err)
{
    const kw_workload_ops *ops = ops_by_type[workload->type];
    const kw_arguments data = {.bytes = run->device.sizing.buffer_bytes,
                               .repeat = workload->distribution,
                               .mode = workload->data};
    if (!kw_launch_kernel(&run->device, "fill", 4096, data, err))
        return false;
    if (!kw_check_workload(&run->device.sizing, workload, err) ||
        (ops->prepare && !ops->prepare(&run->device, workload, err))) {
        fprintf(stderr, "\nkernwatt: skipped %s: %s\n", workload->name, err->message);
        return true;
    }
    const bool ok = measure_workload(run, workload, err);
    if (ops->release)
        ops->release();
    return ok;
}

typedef struct {
    kw_workload workloads[256];
    char names[KW_MATMUL_MAX_SIZE_COUNT * KW_MATMUL_VARIANTS][KW_MATMUL_NAME_BYTES];
    size_t count;
} workload_set;

static void add_workload(workload_set *set, kw_workload workload)
{
    if (set->count < KW_COUNT(set->workloads))
        set->workloads[set->count++] = workload;
}

static void add_matmul_variants(workload_set *set, uint32_t size)
{
    for (size_t v = 0; v < KW_MATMUL_VARIANTS && set->count < KW_COUNT(set->names); v++)
        add_workload(set, kw_make_matmul_workload(v, size, set->names[set->count]));
}

static void select_workloads(workload_set *set, const kw_sizing *sizing, char *selection)
{
    if (strcmp(selection, "matmul") == 0) {
        for (int i = 0; i < KW_DEFAULT_MATMUL_SIZE_COUNT; i++)
            add_matmul_variants(set, kw_get_default_matmul_size(sizing, i));
        return;
    }
    if (strncmp(selection, "matmul,", strlen("matmul,")) == 0) {
        for (char *sizes = selection + strlen("matmul,"); sizes;)
            add_matmul_variants(set, (uint32_t)strtoul(strsep(&sizes, ","), nullptr, 10));
        return;
    }
    for (const kw_workload *workload = kw_calibration_workloads;
         workload < kw_calibration_workloads + kw_calibration_workload_count; workload++)
        if (strcmp(selection, "all") == 0 ||
            (strcmp(selection, "quick") == 0 && workload->is_quick) ||
            fnmatch(selection, workload->name, FNM_EXTMATCH) == 0)
            add_workload(set, kw_size_workload(sizing, *workload));
}

static bool run_workloads(runner *run, char *selection, kw_error *err)
{
    static kw_gpu gpus[KW_MAX_GPUS];
    static workload_set set;
    size_t gpu_count;
    if (!kw_enumerate_gpus(gpus, &gpu_count, err))
        return false;
    run->gpu = gpus[0];
    if ((strcmp(selection, "all") == 0 && !measure_without_context(run, err)) ||
        !kw_device_load_module(&run->device, err) || !kw_device_allocate_buffers(&run->device, err))
        return false;
    select_workloads(&set, &run->device.sizing, selection);

    const bool on_terminal = isatty(STDERR_FILENO);
    for (size_t index = 0, total = set.count; index < total; index++) {
        const kw_workload *workload = &set.workloads[index];
        if (on_terminal)
            fprintf(stderr, "\r  %3zu of %zu  %-32s%s", index + 1, total, workload->name,
                    index + 1 == total ? "\n" : "");
        else if (index % 10 == 0)
            fprintf(stderr, "  %3zu of %zu  %s\n", index + 1, total, workload->name);
        if (!run_workload(run, workload, err))
            return kw_wrap_error(err, "workload %s: %s", workload->name, err->message);
    }
    return true;
}

static int launch_empty_kernel(void)
{
    kw_device device = {};
    kw_error err;
    if (kw_device_load_module(&device, &err) &&
        kw_launch_kernel(&device, "doze", 1, (kw_arguments){}, &err) &&
        kw_cuda_check(cudaDeviceSynchronize(), &err))
        return EXIT_SUCCESS;
    fprintf(stderr, "kernwatt: %s\n", err.message);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "launch") == 0)
        return launch_empty_kernel();
    const char *windows = getenv(KW_ENV_WINDOWS);
    if (argc != 5 || !windows) {
        fputs("kernwatt-workloads is a helper that kernwatt calibrate starts\n", stderr);
        return 2;
    }
    runner run = {.settle_ns = kw_s_to_ns(strtod(argv[2], nullptr)),
                  .window_ns = kw_s_to_ns(strtod(argv[3], nullptr)),
                  .window_at_limit_ns = kw_s_to_ns(strtod(argv[4], nullptr)),
                  .windows = fopen(windows, "ae")};
    kw_error err;
    const bool ok = run.windows ? run_workloads(&run, argv[1], &err)
                                : kw_fail(&err, "cannot write %s: %s", windows, strerror(errno));
    if (run.windows)
        fclose(run.windows);
    if (!ok)
        fprintf(stderr, "\nkernwatt: %s\n", err.message);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
