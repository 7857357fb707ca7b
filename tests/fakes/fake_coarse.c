/* The fake's GPM, utilisation and MIG mode. $FAKE_GPU_NVML lists the optional NVML features to
 * enable: gpm, utilisation, processes, local-pids, average-power, instant-power, no-energy-counter.
 */
#include "common/base.h"
#include "profiler/nvidia/libraries.h"
#include "tests/fakes/fake_gpu.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr double PEAK_INSTRUCTIONS = 1e12; /* per second, at the maximum clocks */
constexpr double PEAK_BYTES = 2e12;
constexpr int64_t UTILISATION_PERIOD_NS = 100 * KW_MS;

struct nvmlGpmSample_st {
    int gpu;
    int64_t t_ns;
};

nvmlReturn_t fake_check_feature(const char *feature)
{
    const char *features = getenv("FAKE_GPU_NVML");
    return features && strstr(features, feature) ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

typedef struct {
    double busy, fp32, dram;
} activity_percent;

static activity_percent compute_activity(int gpu, int64_t from_ns, int64_t to_ns)
{
    const fake_totals sum = fake_sum_work(gpu, from_ns, to_ns);
    const double time_s = kw_ns_to_s(to_ns - from_ns), busy = 1e-7 * sum.busy_ns / time_s;
    return (activity_percent){.busy = busy < 100 ? busy : 100,
                              .fp32 = 100 * sum.instructions / time_s / PEAK_INSTRUCTIONS *
                                      FAKE_CORE_MHZ / fake_get_clock_mhz(FAKE_CORE_CLOCK),
                              .dram = 100 * sum.bytes / time_s / PEAK_BYTES * FAKE_MEM_MHZ /
                                      fake_get_clock_mhz(FAKE_MEMORY_CLOCK)};
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *mode, unsigned *pending)
{
    *mode = fake_has_fault("mig") ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE;
    *pending = *mode;
    return NVML_SUCCESS;
}

/* Reports the last complete period, like a real GPU. */
nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    const int64_t end_ns = kw_get_time_ns() / UTILISATION_PERIOD_NS * UTILISATION_PERIOD_NS;
    const activity_percent percent =
        compute_activity(device->gpu, end_ns - UTILISATION_PERIOD_NS, end_ns);
    *utilization =
        (nvmlUtilization_t){(unsigned)(percent.busy + 0.5), (unsigned)(percent.dram + 0.5)};
    return fake_check_feature("utilisation");
}

/* Reports process ids of another PID namespace, unless the feature local-pids is enabled. */
nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t *samples,
                                             unsigned *count, unsigned long long since_us)
{
    if (fake_check_feature("processes") != NVML_SUCCESS)
        return NVML_ERROR_NOT_SUPPORTED;
    const int64_t now_ns = kw_get_time_ns();
    const fake_totals sum = fake_sum_work(device->gpu, (int64_t)since_us * 1000, now_ns);
    const unsigned pid_offset = fake_check_feature("local-pids") == NVML_SUCCESS ? 0 : 5000000;
    for (*count = 0; *count < FAKE_MAX_PROCESSES && sum.pids[*count]; ++*count)
        samples[*count] =
            (nvmlProcessUtilizationSample_t){.pid = (unsigned)sum.pids[*count] + pid_offset,
                                             .timeStamp = (unsigned long long)now_ns / 1000,
                                             .smUtil = 50};
    return *count ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t device, nvmlGpmSupport_t *support)
{
    support->isSupportedDevice = fake_check_feature("gpm") == NVML_SUCCESS;
    return support->version == NVML_GPM_SUPPORT_VERSION ? NVML_SUCCESS
                                                        : NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t *sample)
{
    *sample = calloc(1, sizeof **sample);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample)
{
    free(sample);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t sample)
{
    static int calls[FAKE_GPU_COUNT];
    if (fake_has_fault("gpm-dies") && ++calls[device->gpu] > 5)
        return NVML_ERROR_UNKNOWN;
    *sample = (struct nvmlGpmSample_st){device->gpu, kw_get_time_ns()};
    return NVML_SUCCESS;
}

/* Samples less than 100 ms apart give NAN and no error, as on a real GPU. */
nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *get)
{
    if (get->version != NVML_GPM_METRICS_GET_VERSION || !get->sample1->t_ns)
        return NVML_ERROR_INVALID_ARGUMENT;
    const activity_percent percent =
        get->sample2->t_ns - get->sample1->t_ns > 100 * KW_MS
            ? compute_activity(get->sample1->gpu, get->sample1->t_ns, get->sample2->t_ns)
            : (activity_percent){.busy = NAN, .fp32 = NAN, .dram = NAN};
    for (nvmlGpmMetric_t *metric = get->metrics; metric < get->metrics + get->numMetrics;
         metric++) {
        const double *value = metric->metricId == NVML_GPM_METRIC_GRAPHICS_UTIL  ? &percent.busy
                              : metric->metricId == NVML_GPM_METRIC_FP32_UTIL    ? &percent.fp32
                              : metric->metricId == NVML_GPM_METRIC_DRAM_BW_UTIL ? &percent.dram
                                                                                 : nullptr;
        metric->nvmlReturn = value ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
        metric->value = value ? *value : 0;
    }
    return NVML_SUCCESS;
}
