#include "profiler/recorder/clock_lock.h"

#include "common/paths.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define RESTORE_HINT "restore them with nvidia-smi -rgc, nvidia-smi -rmc and nvidia-smi -pl WATTS"

bool kw_clock_lock_open(kw_clock_lock *lock, const char *uuid, kw_error *err)
{
    *lock = (kw_clock_lock){0, -1};
    g_autofree char *path = kw_find_helper("kernwatt-clock-keeper", err);
    if (!path)
        return false;
    /* SOCK_CLOEXEC: a child that inherited the socket would keep the clocks locked. */
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return kw_fail(err, "cannot start the clock keeper: %s", g_strerror(errno));
    lock->socket = ends[0];
    g_autoptr(GError) error = nullptr;
    const bool started = g_spawn_async_with_fds(nullptr, (char *[]){path, (char *)uuid, nullptr},
                                                nullptr, G_SPAWN_DO_NOT_REAP_CHILD, nullptr,
                                                nullptr, &lock->pid, ends[1], ends[1], -1, &error);
    close(ends[1]);
    return started ? kw_clock_lock_check(lock, (kw_gpu_setting){}, err)
                   : kw_fail(err, "%s; install kernwatt again", error->message);
}

static bool send_request(const kw_clock_lock *lock, const char *verb, kw_gpu_setting setting,
                         kw_error *err)
{
    g_autofree char *request =
        g_strdup_printf("%s %u %u %u\n", verb, setting.core_mhz, setting.mem_mhz, setting.limit_w);
    char response[sizeof err->message] = "";
    if (send(lock->socket, request, strlen(request), MSG_NOSIGNAL) < 0 ||
        recv(lock->socket, response, sizeof response - 1, 0) <= 0)
        return kw_fail(
            err,
            "kernwatt-clock-keeper has died, and the GPU's settings may be changed; " RESTORE_HINT);
    return strcmp(g_strchomp(response), "ok") == 0 || kw_fail(err, "%s", response);
}

bool kw_clock_lock_check(kw_clock_lock *lock, kw_gpu_setting setting, kw_error *err)
{
    return send_request(lock, "check", setting, err);
}

bool kw_clock_lock_set(kw_clock_lock *lock, kw_gpu_setting setting, kw_error *err)
{
    return send_request(lock, "set", setting, err);
}

bool kw_clock_lock_close(kw_clock_lock *lock, kw_error *err)
{
    if (lock->socket >= 0)
        close(lock->socket);
    int status = 0;
    if (lock->pid)
        waitpid(lock->pid, &status, 0);
    *lock = (kw_clock_lock){0, -1};
    return status == 0 || kw_fail(err, "the GPU's settings may still be changed; " RESTORE_HINT);
}
