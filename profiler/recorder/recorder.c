#include "profiler/recorder/recorder.h"

#include "common/base.h"
#include "common/paths.h"
#include "profiler/capture/file.h"
#include "profiler/capture/redact.h"
#include "profiler/capture/writer.h"
#include "profiler/meters/meters.h"
#include "profiler/recorder/gpu_locks.h"
#include "profiler/recorder/run_records.h"
#include "profiler/recorder/sampler_process.h"

#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* After a long --delay, the sampler starts this long before the run, so it has no earlier cost. */
constexpr int64_t SAMPLER_LEAD_NS = 2 * KW_S;
/* Limits a failed rank's wait for the others, which can block until the launcher sees it exit. */
constexpr int64_t FAILED_RANK_WAIT_NS = 3 * KW_S;
constexpr int64_t CLOCK_CHECK_NS = 250 * KW_MS;

#define INJECTION "CUDA_INJECTION64_PATH"

typedef struct {
    const kw_recording *options;
    const char *directory;
    kw_stream stream;
    kw_sampler sampler;
    kw_gpu_locks gpu_locks;
    sigset_t signals;
    pid_t program;
    bool has_gpus, has_ended, was_killed;
    int exit_status;
    bool is_partial, has_clock_stepped;
} session;

static void mark_run_partial(session *run, const char *note)
{
    kw_stream_write_note(&run->stream, note);
    run->is_partial = true;
}

static void write_unavailable_note(session *run, const kw_probe_status *unavailable)
{
    g_autofree char *note =
        g_strdup_printf("no %s on %s: %s", unavailable->probe, unavailable->gpu, unavailable->text);
    kw_stream_write_note(&run->stream, note);
}

static bool has_budget(const kw_recording *options)
{
    return options->overhead_percent > 0 && !options->exact;
}

static char **build_sampler_arguments(const session *run, const char *counters)
{
    const kw_recording *options = run->options;
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_strv_builder_add(arguments, "clocks");
    if (counters)
        g_strv_builder_add(arguments, options->source ? options->source : counters);
    if (!options->exact)
        g_strv_builder_add_many(arguments, "sharing", options->meter ? "meter" : nullptr, nullptr);
    if (has_budget(options) && !options->is_continuous)
        g_strv_builder_add_many(arguments, "bursts", options->labels_operators ? "labels" : nullptr,
                                nullptr);
    /* The coarse sources draw no power, so the metered calibration pass records them too. */
    if (!counters && g_strcmp0(options->group, KW_MICRO_GROUP) == 0)
        g_strv_builder_add(arguments, "secondary");
    for (guint i = 0; run->gpu_locks.owned && i < run->gpu_locks.owned->len; i++)
        g_strv_builder_add(arguments, run->gpu_locks.owned->pdata[i]);
    return g_strv_builder_end(arguments);
}

static bool is_secondary_rank(const session *run)
{
    return run->gpu_locks.owned && !run->gpu_locks.owned->len;
}

/* Adds the host's readable meters, if there are any, to the message of a metered run that has no
 * usable GPU. Returns false. */
static bool fail_with_meter_hint(const session *run, kw_error *err)
{
    if (!run->options->meter || run->options->exact)
        return false;
    g_autoptr(GPtrArray) meters = kw_meters_find();
    kw_meters_filter_readable(meters);
    g_autofree char *names = kw_meters_format_names(meters);
    return meters->len &&
           kw_wrap_error(err, "%s. To measure with another meter, pass --meter with one of: %s",
                         err->message, names);
}

/* Succeeds if at least one GPU has the required probe. A failure on another GPU becomes a note. */
static bool start_sampler(session *run, kw_error *err)
{
    if (is_secondary_rank(run)) {
        run->has_gpus = true;
        return true;
    }
    const char *counters = run->options->exact      ? "replay"
                           : run->options->counters ? "counters"
                                                    : nullptr;
    g_auto(GStrv) arguments = build_sampler_arguments(run, counters);
    run->has_gpus =
        !run->options->ignores_gpus &&
        kw_sampler_launch(&run->sampler, run->directory, (const char *const *)arguments, -1, err);
    if (!run->has_gpus)
        return run->options->ignores_gpus || run->options->allow_missing_sources ||
               fail_with_meter_hint(run, err);
    const char *required_probe = counters ? counters : run->options->meter ? "meter" : "device";
    const kw_probe_status *unavailable =
        kw_sampler_find_status(&run->sampler, required_probe, false);
    const bool is_meter_sufficient =
        !run->options->source && kw_sampler_find_status(&run->sampler, "meter", true);
    if (unavailable && !kw_sampler_find_status(&run->sampler, required_probe, true) &&
        !is_meter_sufficient && !run->options->allow_missing_sources) {
        kw_error_set(err, "no %s: %s", required_probe, unavailable->text);
        return fail_with_meter_hint(run, err);
    }
    if (unavailable)
        write_unavailable_note(run, unavailable);
    return true;
}

/* A rank without a GPU acquires no lock; start_sampler reports the missing GPU. */
static bool acquire_gpu_locks(session *run, kw_error *err)
{
    const kw_rank *rank = run->options->rank;
    if (!rank || rank->rank < 0 || run->options->ignores_gpus)
        return true;
    kw_sampler probe_sampler;
    const bool has_gpus =
        kw_sampler_launch(&probe_sampler, run->directory, (const char *[]){nullptr}, -1, err);
    bool ok = !has_gpus || kw_gpu_locks_open(&run->gpu_locks, rank, err);
    for (guint i = 0; ok && has_gpus && i < probe_sampler.statuses->len; i++) {
        const kw_probe_status *status = &g_array_index(probe_sampler.statuses, kw_probe_status, i);
        ok = !*status->gpu ||
             kw_gpu_locks_acquire(&run->gpu_locks, status->gpu, run->directory, err);
    }
    kw_sampler_stop(&probe_sampler);
    kw_capture_remove_streams(run->directory, "sampler");
    if (ok && has_gpus && run->gpu_locks.secondary->len)
        kw_stream_write_note(&run->stream,
                             "this rank shares GPUs with another, whose file has their "
                             "energy and this rank's launches on them");
    return ok;
}

static bool check_devices(const session *run, kw_error *err)
{
    if (is_secondary_rank(run))
        return true;
    for (guint i = 0; run->options->accepts_device && i < run->sampler.statuses->len; i++) {
        const kw_probe_status *status = &g_array_index(run->sampler.statuses, kw_probe_status, i);
        if (strcmp(status->probe, "device") != 0)
            continue;
        kw_sampled_device device = kw_sampler_describe_device(&run->sampler, status);
        if (run->options->exact)
            device.source = KW_SOURCE_REPLAY;
        if (run->options->accepts_device(run->options->context, &device, err))
            return true;
    }
    return !run->options->accepts_device;
}

/* Returns the UUIDs of the GPUs that this process's sampler or another rank's reads. */
static char *list_sampled_gpus(const session *run)
{
    GString *uuids = g_string_new("");
    for (guint i = 0; run->sampler.statuses && i < run->sampler.statuses->len; i++) {
        const kw_probe_status *status = &g_array_index(run->sampler.statuses, kw_probe_status, i);
        if (strcmp(status->probe, "device") == 0)
            g_string_append_printf(uuids, "%s ", status->gpu);
    }
    for (guint i = 0; run->gpu_locks.secondary && i < run->gpu_locks.secondary->len; i++)
        g_string_append_printf(uuids, "%s ", (const char *)run->gpu_locks.secondary->pdata[i]);
    return g_string_free(uuids, FALSE);
}

static bool start_program(session *run, int64_t from_ns, int64_t until_ns, const sigset_t *mask,
                          kw_error *err)
{
    g_autofree char *windows = g_build_filename(run->directory, KW_WINDOWS_FILE, nullptr);
    g_autofree char *from = g_strdup_printf("%" PRId64, from_ns),
                    *until = g_strdup_printf("%" PRId64, until_ns);
    g_autofree char *tracer = run->has_gpus ? kw_find_helper("kernwatt-tracer.so", err) : nullptr;
    if (run->has_gpus && !tracer)
        return false;
    g_autofree char *gpus = list_sampled_gpus(run);
    const char *variables[][2] = {
        {INJECTION, tracer},
        {"NVTX_INJECTION64_PATH", g_getenv("NVTX_INJECTION64_PATH") ? nullptr : tracer},
        {KW_ENV_CAPTURE, run->directory},
        {KW_ENV_WINDOWS, windows},
        {KW_ENV_GPUS, gpus},
        {KW_ENV_EXACT, !run->options->exact       ? "0"
                       : run->options->skips_hits ? "1"
                                                  : "2"},
        {KW_ENV_OPERATORS, run->options->labels_operators ? "1" : "0"},
        {KW_ENV_DETACH, run->options->detaches_cupti ? "1" : nullptr},
        {KW_ENV_FROM, from},
        {KW_ENV_UNTIL, until}};
    g_auto(GStrv) environment = g_get_environ();
    for (char *const *setting = run->options->environment_overrides; setting && *setting;
         setting++) {
        g_auto(GStrv) name_and_value = g_strsplit(*setting, "=", 2);
        environment = g_environ_setenv(environment, name_and_value[0], name_and_value[1], TRUE);
    }
    for (size_t i = 0; i < KW_COUNT(variables); i++)
        if (variables[i][1])
            environment = g_environ_setenv(environment, variables[i][0], variables[i][1], TRUE);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    if (run->options->output_fd)
        posix_spawn_file_actions_adddup2(&files, run->options->output_fd, STDOUT_FILENO);
    if (run->options->error_fd)
        posix_spawn_file_actions_adddup2(&files, run->options->error_fd, STDERR_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    const int spawn_errno = posix_spawnp(&run->program, run->options->argv[0], &files, &attributes,
                                         run->options->argv, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return !spawn_errno ||
           kw_fail(err, "cannot run %s: %s; check that it is a program, or a script with a #! line",
                   run->options->argv[0], g_strerror(spawn_errno));
}

/* Forwards signals until the program exits or `until_ns` is reached. Returns true if it still runs.
 */
static bool supervise_until(session *run, int64_t until_ns)
{
    while (!run->has_ended) {
        int status = 0;
        run->has_ended = waitpid(run->program, &status, WNOHANG) != 0;
        run->was_killed = WIFSIGNALED(status);
        run->exit_status = kw_wait_status_to_exit_status(status);
        run->has_clock_stepped |= kw_clock_has_stepped();
        const int64_t remaining_ns = MIN(until_ns - kw_get_time_ns(), CLOCK_CHECK_NS);
        if (run->has_ended || remaining_ns <= 0)
            break;
        siginfo_t info;
        const int number = sigtimedwait(
            &run->signals, &info, &(struct timespec){remaining_ns / KW_S, remaining_ns % KW_S});
        /* The kernel delivers terminal signals to the program directly. */
        if (number > 0 && number != SIGCHLD && info.si_code != SI_KERNEL)
            kill(run->program, number);
    }
    return !run->has_ended;
}

/* Keeps recording this rank's GPUs while other ranks use them, up to `until_ns`. */
static void wait_for_ranks(session *run, int64_t until_ns)
{
    kw_error error;
    if (!kw_gpu_locks_transfer_streams(&run->gpu_locks, run->directory, &error)) {
        kw_error_set(&error,
                     "this rank's launches did not reach the rank that records its GPU (%s): that "
                     "one failed, or its database is on another file system",
                     error.message);
        kw_stream_write_note(&run->stream, error.message);
    }
    const int64_t deadline_ns =
        run->exit_status ? kw_get_time_ns() + FAILED_RANK_WAIT_NS : INT64_MAX;
    while (!kw_gpu_locks_try_shutdown(&run->gpu_locks) && kw_get_time_ns() < until_ns) {
        const int number = sigtimedwait(&run->signals, nullptr, &(struct timespec){0, 10 * KW_MS});
        if (number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGQUIT ||
            kw_get_time_ns() > deadline_ns) {
            kw_stream_write_note(&run->stream,
                                 "this rank ended while others still used its GPUs; the "
                                 "rest of their work there is not recorded");
            break;
        }
    }
}

/* A program reads the times of its windows from the realtime clock, so a step invalidates them. */
static void write_windows(session *run, bool has_clock_stepped)
{
    g_autofree char *path = g_build_filename(run->directory, KW_WINDOWS_FILE, nullptr);
    struct stat file;
    if (!has_clock_stepped || run->options->has_monotonic_windows)
        kw_write_window_records(&run->stream, path);
    else if (stat(path, &file) == 0 && file.st_size)
        mark_run_partial(run, "the system clock was set during the run, so its windows are not "
                              "kept; record it again to have them");
}

static bool run_program(session *run, const sigset_t *mask, kw_error *err)
{
    const int64_t delay_ns = kw_s_to_ns(run->options->delay_s);
    int64_t start_ns = kw_get_time_ns() + delay_ns;
    const int64_t until_ns =
        run->options->duration_s > 0 ? start_ns + kw_s_to_ns(run->options->duration_s) : INT64_MAX;
    kw_write_calibration_records(&run->stream, &run->sampler);
    if (!delay_ns) /* before the program starts, so that the capture always has a run */
        kw_write_run_records(&run->stream, run->options, start_ns);
    if (run->stream.write_errno)
        return kw_fail(err, "cannot write the capture: %s; free space on the database's disk",
                       g_strerror(run->stream.write_errno));
    if (!start_program(run, start_ns, until_ns, mask, err))
        return false;
    kw_gpu_locks_unlock_startup(&run->gpu_locks);

    bool ok = true;
    if (delay_ns > SAMPLER_LEAD_NS) {
        kw_sampler_stop(&run->sampler); /* this instance only verified that recording works */
        kw_capture_remove_streams(run->directory, "sampler");
        ok = !supervise_until(run, start_ns - SAMPLER_LEAD_NS) || start_sampler(run, err);
        start_ns = MAX(start_ns, kw_get_time_ns());
    }
    if (ok && delay_ns && !supervise_until(run, start_ns))
        ok = kw_fail(err, "the program ended before --delay had passed; pass a shorter --delay");
    if (ok && delay_ns)
        kw_write_run_records(&run->stream, run->options, start_ns);
    if (ok) {
        supervise_until(run, until_ns);
        wait_for_ranks(run, until_ns);
    }
    const int64_t end_ns = MIN(kw_get_time_ns(), until_ns);
    /* Read now: a later signal or clock step is outside the recorded span. */
    const bool killed = run->was_killed, stepped = run->has_clock_stepped || kw_clock_has_stepped();
    kw_sampler_stop(&run->sampler);
    if (run->sampler.end_signal) {
        g_autofree char *note =
            g_strdup_printf("the sampler was terminated by signal %d (%s)", run->sampler.end_signal,
                            g_strsignal(run->sampler.end_signal));
        kw_stream_write_note(&run->stream, note);
    }
    kw_gpu_locks_close(&run->gpu_locks);
    supervise_until(run, INT64_MAX);

    const int status = run->exit_status;
    if (killed) {
        g_autofree char *note = g_strdup_printf(
            "the program was killed by signal %d (%s); the run is stored as partial", status - 128,
            g_strsignal(status - 128));
        kw_stream_write_note(&run->stream, note);
    }
    write_windows(run, stepped);
    kw_stream_write_record(
        &run->stream, KW_REC_RUN_END,
        &(kw_rec_run_end){.end_ns = end_ns, .exit_status = status, .killed = killed},
        sizeof(kw_rec_run_end), nullptr, 0);
    return ok;
}

/* Sets KW_ENV_DETAIL and KW_ENV_OVERHEAD, which the sampler and the program inherit. */
static void export_schedule(const kw_recording *options, const char *directory)
{
    g_autofree char *text = g_strdup_printf(
        "%" PRId64 " %" PRId64 " %s/" KW_WINDOWS_FILE,
        kw_get_time_ns() + kw_s_to_ns(options->delay_s),
        kw_s_to_ns(options->detail_s > 0 ? options->detail_s : KW_DEFAULT_DETAIL_S), directory);
    g_setenv(KW_ENV_DETAIL, text, TRUE);
    g_autofree char *overhead_ppm = g_strdup_printf("%.0f", 1e4 * options->overhead_percent);
    g_unsetenv(KW_ENV_OVERHEAD);
    if (has_budget(options))
        g_setenv(KW_ENV_OVERHEAD, overhead_ppm, TRUE);
}

bool kw_record_program(const kw_recording *recording, const char *directory, int *exit_status,
                       kw_error *err)
{
    *exit_status = -1;
    g_autofree char *program = g_find_program_in_path(recording->argv[0]),
                    *program_name = kw_redact_text(recording->argv[0]);
    if (!program)
        return kw_fail(err,
                       "cannot run %s: there is no such executable; check its name, its "
                       "permissions and PATH (a program in the current directory needs ./)",
                       program_name);
    if (g_strcmp0(g_getenv(INJECTION), "") > 0)
        return kw_fail(
            err,
            "another tool already traces CUDA here; run kernwatt outside it, or unset " INJECTION);
    session run = {.options = recording, .directory = directory};
    g_autofree char *intact = g_build_filename(directory, KW_INTACT_FILE, nullptr);
    if (!kw_stream_open(&run.stream, directory, "recorder", err))
        return false;
    kw_write_processor_record(&run.stream);

    signal(SIGCHLD, SIG_DFL); /* an inherited SIG_IGN would discard the exit status */
    export_schedule(recording, directory);
    bool ok = acquire_gpu_locks(&run, err) && start_sampler(&run, err) && check_devices(&run, err);
    if (ok) {
        static const int watched[] = {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
        sigset_t old_mask;
        sigemptyset(&run.signals);
        for (size_t i = 0; i < KW_COUNT(watched); i++)
            sigaddset(&run.signals, watched[i]);
        sigprocmask(SIG_BLOCK, &run.signals, &old_mask);
        ok = run_program(&run, &old_mask, err);
        /* Discard pending signals: the one that killed the program must not kill kernwatt before it
         * stores the run. */
        while (run.was_killed && sigtimedwait(&run.signals, nullptr, &(struct timespec){}) > 0)
            continue;
        sigprocmask(SIG_SETMASK, &old_mask, nullptr);
    }
    kw_sampler_stop(&run.sampler);
    kw_gpu_locks_close(&run.gpu_locks);
    g_unsetenv(KW_ENV_DETAIL);
    g_unsetenv(KW_ENV_OVERHEAD);
    if (run.has_ended)
        *exit_status = run.exit_status;
    if (access(intact, F_OK) != 0)
        mark_run_partial(&run,
                         "a part of the capture could not be written; check the free space on the "
                         "database's disk, and ulimit -f and -n");
    /* A failure is ignored, because a partial capture can still be stored. */
    kw_stream_close(&run.stream, !run.is_partial, &(kw_error){});
    return ok;
}
