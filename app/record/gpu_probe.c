#include "app/record/gpu_probe.h"

#include "common/base.h"
#include "common/temp_directory.h"
#include "profiler/capture/file.h"
#include "profiler/capture/format.h"

#include <fcntl.h>
#include <unistd.h>

bool kw_probe_gpus(kw_sampler *sampler, kw_error *err)
{
    *sampler = (kw_sampler){};
    g_autofree char *directory = kw_create_temp_directory(err);
    if (!directory)
        return false;
    const bool ok = kw_sampler_start(sampler, directory, true, "counters", err);
    kw_capture_remove(directory);
    return ok;
}

bool kw_run_probe(kw_sampler *sampler, const char *probe, kw_error *err)
{
    const int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    const bool ok =
        kw_sampler_launch(sampler, KW_LIVE, (const char *[]){probe, nullptr}, null_fd, err);
    close(null_fd);
    return ok;
}

bool kw_probe_first_gpu(kw_gpu_capabilities *gpu, kw_error *err)
{
    *gpu = (kw_gpu_capabilities){};
    kw_sampler sampler;
    const bool ok = kw_probe_gpus(&sampler, err);
    for (guint i = 0; ok && i < sampler.statuses->len; i++) {
        const kw_probe_status *status = &g_array_index(sampler.statuses, kw_probe_status, i);
        if (strcmp(status->gpu, g_array_index(sampler.statuses, kw_probe_status, 0).gpu) != 0)
            break;
        const bool is_meter = strcmp(status->probe, "meter") == 0;
        if (!status->ok) {
            kw_error_set(is_meter ? &gpu->meter_error : &gpu->probe_error, "%s: %s", status->probe,
                         status->text);
        } else if (is_meter) {
            gpu->period_s = kw_ns_to_s(MAX(KW_MS, status->period_ns));
        } else if (strcmp(status->probe, "device") == 0) {
            gpu->device = g_strdup(status->text);
            gpu->uuid = g_strdup(status->gpu);
        } else if (strcmp(status->probe, "counters") == 0) {
            gpu->has_counters = true;
        }
    }
    kw_sampler_stop(&sampler);
    return ok;
}

void kw_gpu_capabilities_clear(kw_gpu_capabilities *gpu)
{
    g_free(gpu->device);
    g_free(gpu->uuid);
}
