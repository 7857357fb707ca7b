#include "profiler/recorder/sampler_process.h"

#include "common/base.h"
#include "common/paths.h"
#include "profiler/capture/format.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int64_t STOP_TIMEOUT_NS = 20 * KW_S;

static void clear_status(void *pointer)
{
    kw_probe_status *status = pointer;
    g_free(status->gpu);
    g_free(status->probe);
    g_free(status->text);
    g_strfreev(status->counters);
}

static void read_statuses(kw_sampler *sampler, FILE *report)
{
    g_autofree char *line = nullptr;
    g_auto(GStrv) counters = nullptr;
    for (size_t capacity = 0; getline(&line, &capacity, report) > 0;) {
        g_auto(GStrv) fields = g_strsplit(g_strchomp(line), "\t", 4);
        if (g_strv_length(fields) < 4)
            continue;
        if (strcmp(fields[1], "period") == 0 && sampler->statuses->len) {
            g_array_index(sampler->statuses, kw_probe_status, sampler->statuses->len - 1)
                .period_ns = g_ascii_strtoll(fields[3], nullptr, 10);
            continue;
        }
        if (strcmp(fields[1], "names") == 0) {
            g_strfreev(counters);
            counters = g_strsplit(fields[3], " ", 0);
            continue;
        }
        const bool is_source = strcmp(fields[1], "source") == 0;
        const kw_probe_status status = {.gpu = g_strdup(fields[0]),
                                        .probe = g_strdup(fields[1]),
                                        .text = g_strdup(fields[3]),
                                        .ok = strcmp(fields[2], "ok") == 0,
                                        .counters =
                                            is_source ? g_steal_pointer(&counters) : nullptr};
        g_array_append_val(sampler->statuses, status);
    }
    fclose(report);
}

bool kw_sampler_start(kw_sampler *sampler, const char *directory, bool meter, const char *counters,
                      kw_error *err)
{
    return kw_sampler_launch(sampler, directory,
                             (const char *[]){"clocks", meter ? "meter" : "", counters, nullptr},
                             -1, err);
}

bool kw_sampler_launch(kw_sampler *sampler, const char *directory, const char *const *arguments,
                       int live_fd, kw_error *err)
{
    *sampler = (kw_sampler){.statuses = g_array_new(FALSE, FALSE, sizeof(kw_probe_status))};
    g_array_set_clear_func(sampler->statuses, clear_status);
    g_autofree char *path = kw_find_helper("kernwatt-sampler", err);
    if (!path)
        return false;
    if (live_fd >= 0)
        kw_clock_restart(); /* in live mode, no recorder has initialised the clock */
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, path, directory, nullptr);
    g_strv_builder_addv(builder, (const char **)arguments);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_autoptr(GError) error = nullptr;
    int report_fd;
    if (!g_spawn_async_with_pipes_and_fds(nullptr, (const char *const *)argv, nullptr,
                                          G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES,
                                          nullptr, nullptr, -1, -1, -1, &live_fd,
                                          &(int){KW_LIVE_FD}, live_fd >= 0, &sampler->pid,
                                          &sampler->stop_fd, &report_fd, nullptr, &error))
        return kw_fail(err, "%s; install kernwatt again", error->message);
    FILE *report = fdopen(report_fd, "r");
    if (!report) {
        kw_error_set(err, "cannot read the sampler's output: %s", g_strerror(errno));
        close(report_fd);
        return false;
    }
    read_statuses(sampler, report);

    const kw_probe_status *no_device = kw_sampler_find_status(sampler, "device", false);
    if (no_device)
        return kw_fail(err, "%s", no_device->text);
    return kw_sampler_find_status(sampler, "sampler", true) ||
           kw_fail(
               err,
               "the sampler crashed or hung as it started; check that nvidia-smi works, and that "
               "the driver is as new as the CUDA toolkit");
}

const kw_probe_status *kw_sampler_find_status(const kw_sampler *sampler, const char *probe, bool ok)
{
    for (guint i = 0; i < sampler->statuses->len; i++) {
        const kw_probe_status *status = &g_array_index(sampler->statuses, kw_probe_status, i);
        if (status->ok == ok && strcmp(status->probe, probe) == 0)
            return status;
    }
    return nullptr;
}

kw_sampled_device kw_sampler_describe_device(const kw_sampler *sampler,
                                             const kw_probe_status *device)
{
    kw_sampled_device result = {.name = device->text, .source = KW_SOURCE_PM};
    for (guint i = 0; i < sampler->statuses->len; i++) {
        const kw_probe_status *status = &g_array_index(sampler->statuses, kw_probe_status, i);
        if (strcmp(status->gpu, device->gpu) == 0 && strcmp(status->probe, "source") == 0) {
            result.source = status->text;
            result.counters = (const char *const *)status->counters;
        }
    }
    return result;
}

void kw_sampler_stop(kw_sampler *sampler)
{
    if (sampler->pid) {
        close(sampler->stop_fd);
        /* A sampler that blocks in the driver is killed after STOP_TIMEOUT_NS. */
        int64_t waited_ns = 0;
        int status = 0;
        for (; waitpid(sampler->pid, &status, WNOHANG) == 0 && waited_ns < STOP_TIMEOUT_NS;
             waited_ns += 2 * KW_MS)
            kw_sleep_ns(2 * KW_MS);
        if (waited_ns >= STOP_TIMEOUT_NS)
            kill(sampler->pid, SIGKILL);
        sampler->end_signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    }
    sampler->pid = 0;
    if (sampler->statuses)
        g_array_unref(g_steal_pointer(&sampler->statuses));
}
