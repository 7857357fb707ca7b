/* Reads a command that prints watts line by line. A reading's timestamp is its arrival time. */
#include "profiler/meters/meter.h"

#include "common/base.h"
#include "profiler/capture/redact.h"
#include "profiler/meters/line_grouper.h"

#include <errno.h>
#include <poll.h>
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int64_t MIN_INTERVAL_NS = KW_MS; /* bounds the capture's growth */
constexpr int64_t RERUN_INTERVAL_NS = KW_S;

typedef struct {
    kw_meter_reader *reader;
    kw_line_grouper grouper;
    char line[512]; /* the incomplete line; a longer one is truncated */
    size_t line_length;
    bool has_labels; /* the output is a report, in which other lines are expected */
    int64_t last_ns; /* time of the latest reading; 0 before the first */
} command_reader;

static void on_reading(void *context, int64_t t_ns, double power_w)
{
    command_reader *self = context;
    if (t_ns - self->last_ns < MIN_INTERVAL_NS)
        return;
    self->last_ns = t_ns;
    kw_meter_reader_write_power(self->reader, t_ns, t_ns, power_w);
}

static void on_warning(void *context, const char *message)
{
    kw_meter_reader_write_note(((command_reader *)context)->reader, KW_METER_WARNING, "%s",
                               message);
}

static bool handle_line(command_reader *self, int64_t t_ns, kw_error *err)
{
    self->line[self->line_length] = '\0';
    self->line_length = 0;
    kw_power_line line;
    if (kw_parse_power_line(g_strstrip(self->line), &line)) {
        line.t_ns = t_ns;
        self->has_labels |= *line.label != '\0';
        return kw_line_grouper_add(&self->grouper, &line, err);
    }
    if (*self->line && !self->has_labels) {
        g_autofree char *redacted = kw_redact_text(self->line);
        kw_meter_reader_write_note(self->reader, KW_METER_WARNING,
                                   "printed \"%.60s\", which is not watts", redacted);
    }
    return true;
}

/* Returns true if `fd` is readable or closed before `deadline_ns`. */
static bool wait_for_output(int fd, int64_t deadline_ns)
{
    const int64_t timeout_ns = MAX(0, deadline_ns - kw_get_time_ns());
    return ppoll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1,
                 &(struct timespec){timeout_ns / KW_S, timeout_ns % KW_S}, nullptr) > 0;
}

/* Reads until the command closes `fd`. */
static bool read_lines(command_reader *self, int fd, kw_error *err)
{
    for (;;) {
        if (!wait_for_output(fd, kw_line_grouper_get_deadline_ns(&self->grouper))) {
            if (!kw_line_grouper_advance(&self->grouper, kw_get_time_ns(), err))
                return false;
            continue;
        }
        char bytes[4096];
        const ssize_t size = read(fd, bytes, sizeof bytes);
        const int64_t now_ns = kw_get_time_ns();
        if (size <= 0)
            return handle_line(self, now_ns, err);
        for (const char *c = bytes; c < bytes + size; c++) {
            if (*c == '\n' || *c == '\r') {
                if (!handle_line(self, now_ns, err))
                    return false;
            } else if (self->line_length < sizeof self->line - 1) {
                self->line[self->line_length++] = g_ascii_isprint(*c) ? *c : ' ';
            }
        }
    }
}

/* Standard output is a pseudoterminal, because programs buffer their output to a pipe. Returns true
 * if the command exits with 0. */
static bool run_command_once(command_reader *self, const char *command, kw_error *err)
{
    int master_fd, slave_fd, status = 0;
    GPid pid;
    g_autoptr(GError) error = nullptr;
    if (openpty(&master_fd, &slave_fd, nullptr, nullptr, nullptr) != 0)
        return kw_fail(err, "could not be started: %s", g_strerror(errno));
    const bool is_started = g_spawn_async_with_fds(
        nullptr, (char *[]){"/bin/sh", "-c", (char *)command, nullptr}, nullptr,
        G_SPAWN_DO_NOT_REAP_CHILD, nullptr, nullptr, &pid, -1, slave_fd, -1, &error);
    close(slave_fd);
    const bool ok = is_started ? read_lines(self, master_fd, err)
                               : kw_fail(err, "could not be started: %s", error->message);
    if (ok)
        waitpid(pid, &status, 0);
    close(master_fd);
    return ok &&
           (status ? kw_fail(err, "ended with status %d", kw_wait_status_to_exit_status(status))
                   : kw_line_grouper_finish_run(&self->grouper, err));
}

/* Reruns a command that prints a reading and exits, once a second. */
static void read_command(const kw_meter *meter, kw_meter_reader *reader)
{
    command_reader self = {
        .reader = reader,
        .grouper = {.on_reading = on_reading, .on_warning = on_warning, .context = &self}};
    kw_error err;
    for (;;) {
        const int64_t start_ns = kw_get_time_ns();
        if (!run_command_once(&self, meter->address, &err)) {
            kw_meter_reader_write_note(reader, KW_METER_FATAL, "%s", err.message);
            break;
        }
        if (!self.last_ns)
            break;
        kw_sleep_ns(start_ns + RERUN_INTERVAL_NS - kw_get_time_ns());
    }
    kw_line_grouper_clear(&self.grouper);
}

const kw_meter_kind kw_command_meter = {nullptr, read_command};
