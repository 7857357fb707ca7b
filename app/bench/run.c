#include "app/bench/run.h"

#include "app/bench/energy.h"
#include "app/record/record_run.h"
#include "common/log.h"
#include "common/paths.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef enum { TIMED_PASS, COUNTED_PASS } pass_kind;

typedef struct {
    int64_t run, gpu_id, end_ns;
} recorded_pass;

/* On a processor that it does not recognise, OpenBLAS falls back to much slower SSE kernels. */
static void set_openblas_core_type(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        g_setenv("OPENBLAS_CORETYPE", __builtin_cpu_supports("avx512vl") ? "SkylakeX" : "Haswell",
                 FALSE);
#endif
}

static bool is_host_task(const kw_bench_task *task)
{
    return task->variant == KW_HOST;
}

/* Appends the helper's command line to `command`. All `tasks` must need the same helper. */
static bool add_helper_command(GStrvBuilder *command, const kw_bench_session *session,
                               const kw_bench_task *tasks, size_t task_count, kw_error *err)
{
    g_autofree char *helper =
        kw_find_helper(is_host_task(tasks) ? "kernwatt-bench-host" : "kernwatt-bench-gpu", err);
    if (!helper)
        return kw_fail(err,
                       "this kernwatt was built without the %s variants; install OpenBLAS and %s, "
                       "and rebuild it",
                       kw_variant_names[tasks->variant],
                       is_host_task(tasks) ? "FFTW" : "CUDA with cuBLAS and cuSOLVER");
    set_openblas_core_type();
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    g_strv_builder_add(command, helper);
    g_strv_builder_add(command, g_ascii_formatd(number, sizeof number, "%g", session->window_s));
    g_strv_builder_add(
        command, g_ascii_formatd(number, sizeof number, "%g", session->options->host_fraction));
    for (const kw_bench_task *task = tasks; task < tasks + task_count; task++) {
        g_snprintf(number, sizeof number, "%" PRId64, task->size);
        g_strv_builder_add_many(command, task->entry->name, kw_variant_names[task->variant], number,
                                nullptr);
    }
    return true;
}

kw_benchmark_result kw_init_task_result(const kw_bench_session *session, const kw_bench_task *task)
{
    kw_benchmark_result result = kw_make_benchmark_result(task->entry->name);
    result.variant = kw_variant_names[task->variant];
    result.dwarf = task->entry->dwarf;
    result.level = task->entry->level;
    result.size = (double)task->size;
    result.host_share = task->variant == KW_SYMMETRIC ? session->options->host_fraction : NAN;
    result.throughput_unit = task->entry->throughput_unit;
    result.passed = 0;
    return result;
}

/* Parses one report at *text and advances *text. `signal` is the one that killed the helper, or 0.
 * If the output was correct, completes `result` and returns the window's end in ns; otherwise 0. */
static int64_t parse_report(char **text, int signal, kw_benchmark_result *result)
{
    double report[KW_REPORT_FIELD_COUNT];
    for (size_t i = 0; i < KW_REPORT_FIELD_COUNT; i++)
        report[i] = g_ascii_strtod(*text, text);
    if (report[KW_REPORT_END_NS] == 0) {
        kw_log_message("%s, %s, did not finish%s%s", result->benchmark, result->variant,
                       signal ? ": " : "", signal ? g_strsignal(signal) : "");
        return 0;
    }
    if (!(report[KW_REPORT_ERROR] <= 1)) {
        kw_log_message("%s, %s, failed verification: its error is %.3g times the tolerance",
                       result->benchmark, result->variant, report[KW_REPORT_ERROR]);
        return 0;
    }
    result->passed = 1;
    result->repeats = report[KW_REPORT_REPEATS];
    result->time_s = report[KW_REPORT_TIME_S];
    result->time_sd_s = report[KW_REPORT_TIME_SD_S];
    result->gflops = report[KW_REPORT_GFLOP] / result->time_s;
    result->throughput = report[KW_REPORT_WORK] / result->time_s;
    result->started_ns = (int64_t)report[KW_REPORT_START_NS];
    return (int64_t)report[KW_REPORT_END_NS];
}

/* Initialising CUDA takes longer than most tasks, so one helper runs them until one fails. */
bool kw_verify_tasks(kw_bench_session *session, const kw_bench_task *tasks, size_t task_count,
                     kw_benchmark_result *results, kw_error *err)
{
    for (size_t next = 0, end = 0; next < task_count; end = next) {
        while (end < task_count && is_host_task(&tasks[end]) == is_host_task(&tasks[next]))
            end++;
        g_autoptr(GStrvBuilder) command = g_strv_builder_new();
        if (!add_helper_command(command, session, tasks + next, end - next, err))
            return false;
        g_auto(GStrv) argv = g_strv_builder_end(command);
        g_autoptr(GError) spawn_error = nullptr;
        g_autofree char *reports = nullptr;
        int status;
        if (!g_spawn_sync(nullptr, argv, nullptr, G_SPAWN_DEFAULT, nullptr, nullptr, &reports,
                          nullptr, &status, &spawn_error))
            return kw_fail(err, "%s; reinstall kernwatt", spawn_error->message);
        for (char *cursor = reports; next < end;)
            if (!parse_report(&cursor, WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                              &results[next++]))
                break;
    }
    return true;
}

static bool record_pass(kw_bench_session *session, const kw_bench_task *task, pass_kind kind,
                        kw_benchmark_result *result, recorded_pass *pass, kw_error *err)
{
    const bool is_counted = kind == COUNTED_PASS,
               is_traced = is_counted || !task->entry->avoids_tracer;
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    if (!is_traced)
        g_strv_builder_add_many(command, "env", "-u", "CUDA_INJECTION64_PATH", nullptr);
    if (!add_helper_command(command, session, task, 1, err))
        return false;
    if (!is_traced)
        kw_log_message("%s runs without the tracer, which would slow it", task->entry->name);
    const int output_fd = memfd_create("report", MFD_CLOEXEC);
    if (output_fd < 0)
        return kw_fail(err, "cannot create an in-memory file: %s", g_strerror(errno));
    g_auto(GStrv) argv = g_strv_builder_end(command);
    g_autofree char *name = kw_format_workload_name(task->entry, task->variant, task->size);
    const kw_record_config config = {
        .recording = {.argv = argv,
                      .name = name,
                      .group = "bench",
                      .meter = !is_counted && (session->meter_period_s > 0 ||
                                               session->meter.scope || is_host_task(task)),
                      .counters = is_counted,
                      .allow_missing_sources = !is_counted,
                      .ignores_gpus = is_host_task(task),
                      .output_fd = output_fd},
        .meters = session->meter.config};
    kw_record_result recorded = {};
    const bool is_stored = kw_record_run(session->db, &config, &recorded, err);
    char report[1024] = "";
    const bool was_read = pread(output_fd, report, sizeof report - 1, 0) >= 0;
    close(output_fd);
    session->exit_status = recorded.exit_status;
    const int signal = MAX(recorded.exit_status - 128, 0);
    if (!is_stored || !was_read)
        return is_stored && kw_fail(err, "cannot read the helper's report");
    if (signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT)
        return kw_fail(err, "interrupted; the completed results are in the view benchmark_results");
    *pass = (recorded_pass){.run = recorded.run,
                            .gpu_id = kw_db_query_integer(session->db,
                                                          "SELECT id FROM card WHERE run = ?",
                                                          KW_VALUES(KW_INT(recorded.run))),
                            .end_ns = parse_report(&(char *){report}, signal, result)};
    return true;
}

/* A predicted energy takes its power from a counted pass, and its time from `timed`. */
static bool add_gpu_energy(kw_bench_session *session, const kw_bench_task *task,
                           const recorded_pass *timed, kw_benchmark_result *result, kw_error *err)
{
    kw_error cause = {.message = "the GPU has no meter and no counters; see kernwatt doctor"};
    const bool has_meter = session->meter.scope || session->meter_period_s > 0,
               needs_prediction = !has_meter && session->has_counters;
    if (has_meter) {
        if (!session->meter.scope)
            kw_set_gpu_meter_energy(session->db, timed->gpu_id, timed->end_ns, result);
        kw_error_set(&cause, "the meter did not cover its window; pass a longer --window");
    }
    if (needs_prediction || session->options->adds_counted_runs) {
        recorded_pass counted;
        kw_benchmark_result counted_result = kw_init_task_result(session, task);
        if (!record_pass(session, task, COUNTED_PASS, &counted_result, &counted, err))
            return false;
        if (needs_prediction)
            kw_set_predicted_energy(session->db, session->options->resolver, counted.gpu_id, result,
                                    &cause);
    }
    if (isnan(result->energy_j))
        kw_log_message("%s has no energy: %s", result->benchmark, cause.message);
    return true;
}

bool kw_measure_task(kw_bench_session *session, const kw_bench_task *task,
                     kw_benchmark_result *result, int64_t *run, kw_error *err)
{
    recorded_pass timed;
    if (!record_pass(session, task, TIMED_PASS, result, &timed, err))
        return false;
    if (result->passed == 1 && (session->meter.scope || is_host_task(task)))
        kw_set_external_meter_energy(session->db, timed.run,
                                     session->meter.scope ? session->meter.scope : "package",
                                     timed.end_ns, result);
    if (result->passed == 1 && !is_host_task(task) &&
        !add_gpu_energy(session, task, &timed, result, err))
        return false;
    kw_add_stated_energy(task->variant, session->options->host_power_w, result);
    *run = timed.run;
    kw_db_begin(session->db);
    kw_store_benchmark(session->db, timed.gpu_id, result);
    return kw_db_commit(session->db, err);
}
