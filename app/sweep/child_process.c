#include "app/sweep/child_process.h"

#include "common/base.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int MAX_OUTPUT_BYTES = 16 << 20;
constexpr int CHUNK_BYTES = 65536;

/* Written by the child, in memory that it shares with the parent. */
typedef struct {
    bool has_failed;
    kw_error error;
    kw_record_result recorded;
} child_result;

bool kw_signal_monitor_open(kw_signal_monitor *signals, kw_error *err)
{
    static const int stop_signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    signal(SIGCHLD, SIG_DFL); /* an inherited SIG_IGN would discard the exit status */
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGCHLD);
    for (size_t i = 0; i < KW_COUNT(stop_signals); i++) {
        struct sigaction action;
        if (sigaction(stop_signals[i], nullptr, &action) == 0 &&
            action.sa_handler != SIG_IGN) /* under nohup */
            sigaddset(&mask, stop_signals[i]);
    }
    *signals = (kw_signal_monitor){.fd = signalfd(-1, &mask, SFD_CLOEXEC | SFD_NONBLOCK)};
    return signals->fd >= 0 ? sigprocmask(SIG_BLOCK, &mask, &signals->saved_mask) == 0
                            : kw_fail(err, "cannot wait for signals: %s", g_strerror(errno));
}

static void read_signals(kw_signal_monitor *signals, pid_t child)
{
    for (struct signalfd_siginfo info; read(signals->fd, &info, sizeof info) > 0;) {
        if (info.ssi_signo == SIGCHLD)
            continue;
        signals->stop_signal = (int)info.ssi_signo;
        if (child && info.ssi_code != SI_KERNEL) /* a terminal signals the child directly */
            kill(child, signals->stop_signal);
    }
}

bool kw_is_stop_requested(kw_signal_monitor *signals)
{
    read_signals(signals, 0);
    return signals->stop_signal;
}

void kw_signal_monitor_close(kw_signal_monitor *signals)
{
    read_signals(signals, 0);
    close(signals->fd);
    sigprocmask(SIG_SETMASK, &signals->saved_mask, nullptr);
}

static bool exec_program(const kw_recording *recording, kw_error *err)
{
    for (char *const *variable = recording->environment_overrides; *variable; variable++)
        putenv(*variable);
    execvp(recording->argv[0], recording->argv);
    return kw_fail(err, "cannot run %s: %s; check its name, its permissions and PATH",
                   recording->argv[0], g_strerror(errno));
}

static bool record_program(const kw_child *child, child_result *result)
{
    g_autoptr(kw_db) db = kw_db_open(child->db_path, KW_DB_WRITE, &result->error);
    return db && kw_record_run(db, &child->config, &result->recorded, &result->error);
}

[[noreturn]] static void run_in_child(const kw_child *child, const kw_signal_monitor *signals,
                                      child_result *result)
{
    kw_gpu_settings_close_sockets(child->gpu_settings);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    sigprocmask(SIG_SETMASK, &signals->saved_mask, nullptr);
    result->has_failed = child->records_itself
                             ? !exec_program(&child->config.recording, &result->error)
                             : !record_program(child, result);
    _exit(result->recorded.exit_status);
}

/* Copies one chunk from `fd` to child->output_stream and child->output. Returns its size. */
static size_t forward_output(int fd, const kw_child *child)
{
    char chunk[CHUNK_BYTES];
    const ssize_t size = read(fd, chunk, sizeof chunk);
    if (size <= 0)
        return 0;
    fwrite(chunk, 1, (size_t)size, child->output_stream);
    fflush(child->output_stream);
    if (child->output->len < MAX_OUTPUT_BYTES)
        g_string_append_len(child->output, chunk, size);
    return (size_t)size;
}

/* Returns the wait status. After the exit it drains at most one pipe buffer, instead of reading to
 * end-of-file, because a daemon that the program started may keep `output_fd` open. */
static int wait_for_child(pid_t pid, int output_fd, const kw_child *child,
                          kw_signal_monitor *signals)
{
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        poll((struct pollfd[]){{.fd = signals->fd, .events = POLLIN},
                               {.fd = output_fd, .events = POLLIN}},
             2, -1);
        read_signals(signals, pid);
        forward_output(output_fd, child);
    }
    for (size_t remaining = (size_t)MAX(0, fcntl(output_fd, F_GETPIPE_SZ)); remaining;) {
        const size_t size = forward_output(output_fd, child);
        if (!size)
            break;
        remaining -= MIN(remaining, size);
    }
    return status;
}

bool kw_run_child(kw_child *child, kw_signal_monitor *signals, kw_error *err)
{
    int pipe_fds[2] = {-1, -1};
    child_result *result =
        mmap(nullptr, sizeof *result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    fflush(nullptr);
    const pid_t pid = result != MAP_FAILED && pipe2(pipe_fds, O_CLOEXEC) == 0 ? fork() : -1;
    child->config.recording.output_fd = pipe_fds[1];
    if (pid == 0) {
        close(pipe_fds[0]);
        run_in_child(child, signals, result);
    }
    bool ok = pid > 0 || kw_fail(err, "cannot start a process: %s", g_strerror(errno));
    if (ok) {
        fcntl(pipe_fds[0], F_SETFL, O_NONBLOCK);
        const int status = wait_for_child(pid, pipe_fds[0], child, signals);
        child->exit_status = kw_wait_status_to_exit_status(status);
        child->run = result->recorded.run;
        if (result->has_failed)
            ok = kw_fail(err, "%s", result->error.message);
        else if (!child->run && !child->records_itself)
            ok = kw_fail(err, "the recorder was killed by signal %d", WTERMSIG(status));
    }
    for (size_t i = 0; i < KW_COUNT(pipe_fds) && pipe_fds[i] >= 0; i++)
        close(pipe_fds[i]);
    if (result != MAP_FAILED)
        munmap(result, sizeof *result);
    return ok;
}
