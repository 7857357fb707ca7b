#include "app/monitor/monitor.h"

#include "app/monitor/job.h"
#include "app/monitor/prometheus.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

typedef struct {
    const kw_monitor_config *config;
    kw_live_energy *live;
    kw_db *db;
    int64_t run;
    int signal_fd;
} monitor_state;

static bool save_totals(monitor_state *state, kw_job_state job_state, kw_error *err)
{
    const char *job = state->config->job, *path = state->config->prometheus_path;
    return (!job || kw_job_store(state->db, job, state->live, job_state, &state->run, err)) &&
           (!path || kw_write_prometheus(path, state->live->gpus, job, err));
}

static void report_interval(const monitor_state *state)
{
    kw_live_energy_end_interval(state->live);
    if (state->config->on_report)
        state->config->on_report(state->live, state->config->context);
}

/* Fails if the sampler exits or the totals cannot be saved. */
static bool report_until_stopped(monitor_state *state, kw_error *err)
{
    const int64_t interval_ns = kw_s_to_ns(state->config->interval_s),
                  duration_ns = kw_s_to_ns(state->config->duration_s),
                  start_ns = state->live->span.start_ns,
                  end_ns = duration_ns > 0 ? start_ns + duration_ns : INT64_MAX;
    struct pollfd events[] = {{.fd = state->signal_fd, .events = POLLIN},
                              {.fd = state->live->fd, .events = POLLIN}};
    for (int64_t deadline_ns = start_ns + interval_ns;;) {
        const int64_t timeout_ns = CLAMP(MIN(deadline_ns, end_ns) - kw_get_time_ns(), 0, KW_S);
        ppoll(events, KW_COUNT(events), &(struct timespec){timeout_ns / KW_S, timeout_ns % KW_S},
              nullptr);
        const int64_t now_ns = kw_get_time_ns();
        if (events[0].revents || now_ns >= end_ns)
            return true;
        if (!kw_live_energy_read(state->live))
            return kw_fail(err, "the sampler ended unexpectedly; check that nvidia-smi works");
        if (now_ns < deadline_ns)
            continue;
        deadline_ns = now_ns + interval_ns - (now_ns - deadline_ns) % interval_ns;
        report_interval(state);
        if (!save_totals(state, KW_JOB_PARTIAL, err))
            return false;
    }
}

static bool run_report_loop(monitor_state *state, kw_error *err)
{
    if (state->config->on_start)
        state->config->on_start(state->config->context);
    const bool ok = report_until_stopped(state, err);
    kw_live_energy_stop(state->live);
    report_interval(state);
    /* Omit the gauges from the final Prometheus file, where they would be stale. */
    for (guint i = 0; i < state->live->gpus->len; i++) {
        kw_monitored_gpu *gpu = state->live->gpus->pdata[i];
        gpu->power_w = gpu->predicted_w = NAN;
    }
    return save_totals(state, ok ? KW_JOB_COMPLETE : KW_JOB_PARTIAL, ok ? err : &(kw_error){}) &&
           ok;
}

static bool check_energy_source(const GPtrArray *gpus, kw_error *err)
{
    for (guint i = 0; i < gpus->len; i++)
        if (((const kw_monitored_gpu *)gpus->pdata[i])->energy_from)
            return true;
    return kw_fail(err, "no GPU has a meter or a model; run kernwatt doctor for the cause");
}

/* If `ready_fd` is not -1, a zero byte is written to it once monitoring has started; it is then
 * closed and set to -1. */
static bool monitor_gpus(const kw_monitor_config *config, int *ready_fd, kw_error *err)
{
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &stop_signals, nullptr);

    const char *job = config->job;
    const bool needs_db = job || g_file_test(config->db_path, G_FILE_TEST_EXISTS);
    g_autoptr(kw_db) db =
        needs_db ? kw_db_open(config->db_path, job ? KW_DB_CREATE : KW_DB_READ, err) : nullptr;
    if ((needs_db && !db) || (job && !kw_job_lock(config->db_path, job, err)))
        return false;
    config->resolver->db = db;
    g_auto(kw_live_energy) live = {};
    monitor_state state = {.config = config,
                           .live = &live,
                           .db = db,
                           .signal_fd = signalfd(-1, &stop_signals, SFD_CLOEXEC)};
    /* A job is stored even without an energy source, so that the jobs view lists it. */
    bool ok =
        (state.signal_fd >= 0 || kw_fail(err, "cannot wait for signals: %s", g_strerror(errno))) &&
        kw_live_energy_start(&live, config->reads_meter, config->counter_source, config->resolver,
                             err) &&
        (job || check_energy_source(live.gpus, err)) && save_totals(&state, KW_JOB_PARTIAL, err);
    const bool is_detached = ok && *ready_fd >= 0;
    if (is_detached) {
        ok = write(*ready_fd, "", 1) == 1 || kw_fail(err, "the parent process has exited");
        close(*ready_fd);
        *ready_fd = -1;
    }
    ok = ok && run_report_loop(&state, err);
    if (job && !is_detached)
        kw_job_remove_lock_file(config->db_path, job);
    if (state.signal_fd >= 0)
        close(state.signal_fd);
    config->resolver->db = nullptr;
    return ok;
}

bool kw_run_monitor(const kw_monitor_config *config, kw_error *err)
{
    return monitor_gpus(config, &(int){-1}, err);
}

/* The child writes a zero byte to the pipe once it is ready, or else its error message. It closes
 * the caller's standard streams, because a batch system waits for end-of-file on them. */
bool kw_detach_monitor(const kw_monitor_config *config, kw_error *err)
{
    int pipe_fds[2];
    const pid_t child = pipe2(pipe_fds, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        return kw_fail(err, "cannot start a process: %s", g_strerror(errno));
    close(pipe_fds[child ? 1 : 0]);
    if (child) {
        char message[sizeof err->message] = "";
        const ssize_t size = read(pipe_fds[0], message, sizeof message - 1);
        close(pipe_fds[0]);
        return (size == 1 && !*message) ||
               kw_fail(err, "%s", size > 0 ? message : "the monitor crashed during start-up");
    }
    setsid();
    const int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; null_fd >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(null_fd, fd);
    const bool ok = null_fd < 0 ? kw_fail(err, "cannot open /dev/null: %s", g_strerror(errno))
                                : monitor_gpus(config, &pipe_fds[1], err);
    if (pipe_fds[1] >= 0)
        dprintf(pipe_fds[1], "%s", err->message);
    _exit(ok ? EXIT_SUCCESS : EXIT_FAILURE);
}
