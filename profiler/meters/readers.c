#include "profiler/meters/readers.h"

#include "profiler/capture/file.h"
#include "profiler/meters/readings.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int64_t POLL_NS = KW_MS;
constexpr int64_t SHORT_TIMEOUT_NS = 2 * KW_S;
constexpr int64_t LONG_TIMEOUT_NS = 15 * KW_S;
constexpr int TIMEOUT_PERIODS = 10;
constexpr int GRACE_MS = 50; /* between SIGTERM and SIGKILL */
constexpr int64_t PROVISIONAL_END_INTERVAL_NS = 200 * KW_MS;
constexpr int64_t MAX_READING_LAG_NS = 700 * KW_MS;
#define PROVISIONAL_ROLE                                                                           \
    "provisional" /* sorts before "recorder", whose RUN_END overrides these                        \
                   */

/* Lives in memory that is shared between the recorder and the reader processes. */
struct kw_meter_reader {
    const kw_meter *meter; /* NULL for the process that writes provisional RUN_END records */
    kw_stream stream;
    pid_t pid;
    _Atomic int64_t first_ns, last_ns, count;
    atomic_bool is_ready, has_ended;
    char error_message[256];
};

struct kw_meter_readers {
    size_t bytes, count;
    const char *directory;
    int64_t start_ns;
    kw_meter_reader elements[];
};

static void mask_sigterm(int how)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigprocmask(how, &signals, nullptr);
}

void kw_meter_reader_write_power(kw_meter_reader *reader, int64_t start_ns, int64_t end_ns,
                                 double power_w)
{
    mask_sigterm(SIG_BLOCK);
    kw_write_reading_record(
        &reader->stream,
        (kw_rec_reading){.start_ns = start_ns, .end_ns = end_ns, .power_w = power_w});
    mask_sigterm(SIG_UNBLOCK);
    if (!reader->count++)
        reader->first_ns = end_ns;
    reader->last_ns = end_ns;
    reader->is_ready = true;
}

void kw_meter_reader_set_ready(kw_meter_reader *reader)
{
    reader->is_ready = true;
}

void kw_meter_reader_write_note(kw_meter_reader *reader, kw_meter_severity severity,
                                const char *format, ...)
{
    if (*reader->error_message && severity != KW_METER_FATAL)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(reader->error_message, sizeof reader->error_message, format, arguments);
    va_end(arguments);
    g_autofree char *note =
        g_strdup_printf("the meter %s %s", reader->meter->name, reader->error_message);
    kw_stream_write_note(&reader->stream, note);
}

/* Terminates the whole process group, including the children of a meter command. */
static void terminate_process_group(int number)
{
    kill(0, number);
    if (waitpid(-1, nullptr, WNOHANG) >= 0) /* a child process exists */
        poll(nullptr, 0, GRACE_MS);
    kill(0, SIGKILL);
}

/* Periodically writes a provisional RUN_END. Without a GPU, no other record gives the duration of a
 * killed recording. */
static void write_provisional_ends(const kw_meter_readers *readers, kw_stream *stream)
{
    for (;; kw_sleep_ns(PROVISIONAL_END_INTERVAL_NS)) {
        const int64_t now_ns = kw_get_time_ns();
        int64_t end_ns = now_ns;
        for (const kw_meter_reader *other = readers->elements;
             other < readers->elements + readers->count; other++)
            if (other->meter && other->last_ns > now_ns - MAX_READING_LAG_NS)
                end_ns = MIN(end_ns, other->last_ns);
        kw_stream_write_record(
            stream, KW_REC_RUN_END,
            &(kw_rec_run_end){.end_ns = end_ns, .exit_status = 128 + SIGKILL, .killed = true},
            sizeof(kw_rec_run_end), nullptr, 0);
    }
}

/* A separate session does not receive Ctrl-C, so the meter is read until the program has exited. */
[[noreturn]] static void run_reader_process(const kw_meter_readers *readers,
                                            kw_meter_reader *reader, pid_t parent)
{
    if (setsid() < 0)
        _exit(1);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = terminate_process_group}, nullptr);
    signal(SIGCHLD, SIG_DFL);
    mask_sigterm(SIG_UNBLOCK);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() == parent && reader->meter)
        reader->meter->kind->read(reader->meter, reader);
    else if (getppid() == parent)
        write_provisional_ends(readers, &reader->stream);
    reader->has_ended = true;
    terminate_process_group(SIGTERM);
    _exit(0);
}

static bool start_reader(kw_meter_readers *readers, const kw_meter *meter, kw_error *err)
{
    kw_meter_reader *reader = &readers->elements[readers->count];
    g_autofree char *role =
        meter ? g_strdup_printf("meter%04zu", readers->count) : g_strdup(PROVISIONAL_ROLE);
    if (!kw_stream_open(&reader->stream, readers->directory, role, err))
        return false;
    readers->count++;
    reader->meter = meter;
    if (meter)
        kw_write_meter_record(&reader->stream, meter);
    const pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        run_reader_process(readers, reader, parent);
    reader->pid = pid;
    return pid > 0 || kw_fail(err, "cannot start a process: %s", g_strerror(errno));
}

static bool sleep_if_running(const kw_meter_reader *reader, int64_t deadline_ns)
{
    if (reader->has_ended || kw_get_time_ns() >= deadline_ns)
        return false;
    kw_sleep_ns(POLL_NS);
    return true;
}

static bool wait_for_first_reading(const kw_meter_reader *reader, int64_t start_ns, kw_error *err)
{
    const bool is_needed = reader->meter->priority >= KW_PRIORITY_COMMAND;
    const int64_t deadline_ns = start_ns + (is_needed ? LONG_TIMEOUT_NS : SHORT_TIMEOUT_NS);
    while (!(is_needed ? reader->last_ns != 0 : reader->is_ready) &&
           sleep_if_running(reader, deadline_ns))
        ;
    return !is_needed || reader->last_ns ||
           kw_fail(err, "the meter %s gave no reading%s%s; %s", reader->meter->name,
                   *reader->error_message ? ", and " : "", reader->error_message,
                   reader->meter->kind == &kw_command_meter
                       ? "it must print watts line by line, with a pause after each reading, and "
                         "without buffering in a pipeline"
                       : "choose another with --meter");
}

static void stop_all_readers(kw_meter_readers *readers)
{
    kw_meter_reader *const end = readers->elements + readers->count;
    for (kw_meter_reader *reader = readers->elements; reader < end; reader++)
        if (reader->pid > 0)
            kill(reader->pid, SIGTERM);
    const int64_t deadline_ns =
        kw_get_time_ns() + SHORT_TIMEOUT_NS; /* a reader can block in a driver */
    for (kw_meter_reader *reader = readers->elements; reader < end; reader++) {
        while (reader->pid > 0 && waitpid(reader->pid, nullptr, WNOHANG) == 0 &&
               kw_get_time_ns() < deadline_ns)
            kw_sleep_ns(POLL_NS);
        /* The reader may have been killed while it held the mutex. */
        pthread_mutex_init(&reader->stream.mutex, nullptr);
        kw_stream_close(&reader->stream, true, &(kw_error){});
    }
    kw_capture_remove_streams(readers->directory, PROVISIONAL_ROLE);
    munmap(readers, readers->bytes);
}

kw_meter_readers *kw_meter_readers_start(const GPtrArray *meters, const char *directory,
                                         bool writes_provisional_ends, kw_error *err)
{
    const size_t bytes = sizeof(kw_meter_readers) + (meters->len + 1) * sizeof(kw_meter_reader);
    kw_meter_readers *readers =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (readers == MAP_FAILED) {
        kw_error_set(err, "cannot share memory with the meters: %s", g_strerror(errno));
        return nullptr;
    }
    readers->bytes = bytes;
    readers->directory = directory;
    bool ok = true;
    for (guint i = 0; ok && i < meters->len; i++)
        ok = start_reader(readers, meters->pdata[i], err);
    readers->start_ns = kw_get_time_ns();
    for (guint i = 0; ok && i < meters->len; i++)
        ok = wait_for_first_reading(&readers->elements[i], readers->start_ns, err);
    if (ok && (!writes_provisional_ends || !meters->len || start_reader(readers, nullptr, err)))
        return readers;
    stop_all_readers(readers);
    return nullptr;
}

/* For a command, returns 0 until it has given two readings. */
static double get_period_s(const kw_meter_reader *reader)
{
    return fmax(reader->meter->period_s, kw_ns_to_s(reader->last_ns - reader->first_ns) /
                                             fmax(1, (double)reader->count - 1));
}

double kw_meter_readers_stop(kw_meter_readers *readers)
{
    const int64_t now_ns = kw_get_time_ns();
    double max_period_s = 0;
    for (kw_meter_reader *reader = readers->elements;
         reader < readers->elements + readers->count && reader->meter; reader++) {
        const int64_t timeout_ns = get_period_s(reader) > 0
                                       ? kw_s_to_ns(TIMEOUT_PERIODS * get_period_s(reader))
                                       : LONG_TIMEOUT_NS;
        const int64_t deadline_ns = MAX(reader->last_ns, readers->start_ns) +
                                    CLAMP(timeout_ns, SHORT_TIMEOUT_NS, LONG_TIMEOUT_NS);
        while (reader->last_ns <= now_ns && sleep_if_running(reader, deadline_ns))
            ;
        max_period_s = fmax(max_period_s, get_period_s(reader));
    }
    stop_all_readers(readers);
    return max_period_s;
}
