/* An LD_PRELOAD library that injects faults into calls of the C library.
 *
 * $FAULT is "PROCESS KIND N". PROCESS is a program's name, with "-fork" for its forked copies.
 *   kill       SIGKILL at the Nth step: a change of a file, or a wait. A record is written in half.
 *   timer      SIGKILL after N milliseconds
 *   interrupt  Ctrl-C at the Nth step
 *   write      the Nth change of a file fails
 *   full       that and all later ones fail
 *   alloc      the Nth allocation fails; in fake-program, only the tracer's count
 *   stream     fdopen and open_memstream fail with ENOMEM
 *   reuse      every descriptor is replaced by one of the file "mine", after the Nth record and
 *              again while the writer reopens its file
 *   hurry      sleeps and alarms are short
 * With the suffix -in-load on KIND, counting starts at the first write of SQLite.
 * The file "struck" is created at the fault. With an N of 0, "calls" gets the count at exit.
 *
 * $CLOCK_STEP is "SECONDS": this offset is added to the realtime clock while "stepped" exists. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#define NEXT(name)                                                                                 \
    static typeof(name) *next;                                                                     \
    if (!next)                                                                                     \
    *(void **)&next = dlsym(RTLD_NEXT, #name)

constexpr int SHORT_SLEEP_NS = 200000;
constexpr int SHORT_ALARM_S = 3;

static char kind[32];
static bool in_forks, awaits_load;
static pid_t first_pid;
static long fault_index;
static atomic_long calls;

static void create_fault_marker(void)
{
    close(creat("struck", 0600));
}

static void on_kill_timer(int)
{
    create_fault_marker();
    raise(SIGKILL);
}

static void set_timer(long ms)
{
    timer_t timer;
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = on_kill_timer}, nullptr);
    timer_create(CLOCK_MONOTONIC,
                 &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {ms / 1000, ms % 1000 * 1000000}},
                  nullptr);
}

__attribute__((constructor)) static void parse_fault_spec(void)
{
    const char *fault = getenv("FAULT"), *name = program_invocation_short_name;
    if (!fault || strncmp(fault, name, strlen(name)) != 0)
        return;
    fault += strlen(name);
    in_forks = strncmp(fault, "-fork", 5) == 0;
    fault += in_forks ? 5 : 0;
    if (*fault++ != ' ')
        return;
    first_pid = getpid();
    awaits_load = strstr(fault, "-in-load") != nullptr;
    fault_index = strtol(strchrnul(fault, ' '), nullptr, 10);
    snprintf(kind, sizeof kind, "%.*s", (int)strcspn(fault, "- "), fault);
    if (strcmp(kind, "timer") == 0)
        set_timer(fault_index);
}

static bool is_fault_active(const char *name)
{
    return *kind && strcmp(kind, name) == 0 && in_forks == (getpid() != first_pid) && !awaits_load;
}

__attribute__((destructor)) static void write_call_count(void)
{
    const long count = calls;
    FILE *file = count && !fault_index ? fopen("calls", "w") : nullptr;
    if (file) {
        fprintf(file, "%ld\n", count);
        fclose(file);
    }
}

static bool should_inject_fault(const char *name)
{
    if (!is_fault_active(name))
        return false;
    const long call = ++calls;
    if (call == fault_index)
        create_fault_marker();
    return call == fault_index || (fault_index && call > fault_index && is_fault_active("full"));
}

static void inject_step_fault(void)
{
    if (should_inject_fault("kill"))
        raise(SIGKILL);
    if (should_inject_fault("interrupt"))
        kill(0, SIGINT);
}

static bool should_fail_write(void)
{
    inject_step_fault();
    const bool fails = should_inject_fault("write") || should_inject_fault("full");
    errno = fails ? ENOSPC : errno;
    return fails;
}

/* Acts like a thread of the program. It runs on the writer's thread, so that the order is fixed. */
static void replace_descriptors(int last_fd)
{
    const int mine = open("mine", O_WRONLY | O_CREAT, 0600);
    for (int fd = 3; mine >= 0 && fd <= last_fd; fd++)
        dup2(mine, fd);
}

int flock(int fd, int operation)
{
    NEXT(flock);
    static atomic_bool has_replaced;
    if (is_fault_active("reuse") && calls >= fault_index && !atomic_exchange(&has_replaced, true))
        replace_descriptors(fd);
    return next(fd, operation);
}

ssize_t writev(int fd, const struct iovec *pieces, int count)
{
    NEXT(writev);
    if (should_inject_fault("reuse")) {
        const ssize_t written = next(fd, pieces, count);
        replace_descriptors(fd);
        return written;
    }
    if (is_fault_active("kill") && calls + 1 == fault_index)
        next(fd, pieces, count / 2);
    if (!should_fail_write())
        return next(fd, pieces, count);
    const struct iovec half = {pieces->iov_base, pieces->iov_len / 2};
    return fault_index % 2 ? -1 : next(fd, &half, 1);
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
{
    NEXT(pwrite64);
    awaits_load = false;
    return should_fail_write() ? -1 : next(fd, bytes, size, offset);
}

int fdatasync(int)
{
    /* No test simulates power loss, so the real fdatasync is skipped. */
    return should_fail_write() ? -1 : 0;
}

int mkostemps(char *pattern, int suffix, int flags)
{
    NEXT(mkostemps);
    return should_fail_write() ? -1 : next(pattern, suffix, flags);
}

int mkdir(const char *path, mode_t mode)
{
    NEXT(mkdir);
    return should_fail_write() ? -1 : next(path, mode);
}

int unlink(const char *path)
{
    NEXT(unlink);
    inject_step_fault();
    return next(path);
}

int sigtimedwait(const sigset_t *signals, siginfo_t *info, const struct timespec *timeout)
{
    NEXT(sigtimedwait);
    inject_step_fault();
    return next(signals, info, timeout);
}

/* kernwatt's sleeps are numerous and equivalent, so they do not count as steps. */
int nanosleep(const struct timespec *time, struct timespec *left)
{
    NEXT(nanosleep);
    if (strcmp(program_invocation_short_name, "kernwatt") != 0)
        inject_step_fault();
    return next(is_fault_active("hurry") ? &(struct timespec){0, SHORT_SLEEP_NS} : time, left);
}

unsigned alarm(unsigned seconds)
{
    NEXT(alarm);
    return next(seconds && is_fault_active("hurry") ? SHORT_ALARM_S : seconds);
}

static bool should_fail_allocation(const void *caller)
{
    Dl_info from;
    if (!is_fault_active("alloc") ||
        (strcmp(program_invocation_short_name, "fake-program") == 0 &&
         !(dladdr(caller, &from) && strstr(from.dli_fname, "kernwatt-tracer"))))
        return false;
    const bool fails = should_inject_fault("alloc");
    errno = fails ? ENOMEM : errno;
    return fails;
}

void *malloc(size_t size)
{
    NEXT(malloc);
    return should_fail_allocation(__builtin_return_address(0)) ? nullptr : next(size);
}

void *calloc(size_t count, size_t size)
{
    NEXT(calloc);
    return should_fail_allocation(__builtin_return_address(0)) ? nullptr : next(count, size);
}

void *realloc(void *old, size_t size)
{
    NEXT(realloc);
    return size && should_fail_allocation(__builtin_return_address(0)) ? nullptr : next(old, size);
}

static bool should_fail_stream(void)
{
    const bool fails = is_fault_active("stream");
    errno = fails ? ENOMEM : errno;
    return fails;
}

FILE *fdopen(int fd, const char *mode)
{
    NEXT(fdopen);
    return should_fail_stream() ? nullptr : next(fd, mode);
}

FILE *open_memstream(char **text, size_t *size)
{
    NEXT(open_memstream);
    return should_fail_stream() ? nullptr : next(text, size);
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    NEXT(clock_gettime);
    const int result = next(clock, now), saved_errno = errno;
    const char *seconds = clock == CLOCK_REALTIME ? getenv("CLOCK_STEP") : nullptr;
    if (seconds && access("stepped", F_OK) == 0)
        now->tv_sec += strtol(seconds, nullptr, 10);
    errno = saved_errno;
    return result;
}
