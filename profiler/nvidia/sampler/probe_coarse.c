/* Reads a GPU's activity from NVML: GPM metrics, or utilisation. Neither needs privileges or draws
 * power. Percentages are converted to cycles, so that samples are additive. */
#include "common/base.h"
#include "profiler/nvidia/sampler/probe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* GPM updates every 100 ms, and reports zeros for shorter intervals. */
constexpr int64_t INTERVAL_NS = 115 * KW_MS;

typedef enum { CORE_PERCENT, MEMORY_PERCENT, MIB_PER_SECOND } metric_unit;

typedef struct {
    char *name;
    metric_unit unit;
    unsigned id;
} metric;

/* The first metric of each list is the GPU's busy time. */
static const metric gpm_metrics[] = {
    {"gpm_busy_cycles", CORE_PERCENT, NVML_GPM_METRIC_GRAPHICS_UTIL},
    {"gpm_sm_cycles", CORE_PERCENT, NVML_GPM_METRIC_SM_UTIL},
    {"gpm_occupancy_cycles", CORE_PERCENT, NVML_GPM_METRIC_SM_OCCUPANCY},
    {"gpm_integer_cycles", CORE_PERCENT, NVML_GPM_METRIC_INTEGER_UTIL},
    {"gpm_fp16_cycles", CORE_PERCENT, NVML_GPM_METRIC_FP16_UTIL},
    {"gpm_fp32_cycles", CORE_PERCENT, NVML_GPM_METRIC_FP32_UTIL},
    {"gpm_fp64_cycles", CORE_PERCENT, NVML_GPM_METRIC_FP64_UTIL},
    {"gpm_tensor_cycles", CORE_PERCENT, NVML_GPM_METRIC_ANY_TENSOR_UTIL},
    {"gpm_hmma_cycles", CORE_PERCENT, NVML_GPM_METRIC_HMMA_TENSOR_UTIL},
    {"gpm_imma_cycles", CORE_PERCENT, NVML_GPM_METRIC_IMMA_TENSOR_UTIL},
    {"gpm_dram_cycles", MEMORY_PERCENT, NVML_GPM_METRIC_DRAM_BW_UTIL},
    {"gpm_pcie_tx_bytes", MIB_PER_SECOND, NVML_GPM_METRIC_PCIE_TX_PER_SEC},
    {"gpm_pcie_rx_bytes", MIB_PER_SECOND, NVML_GPM_METRIC_PCIE_RX_PER_SEC}};
static const metric utilisations[] = {{"nvml_busy_cycles", CORE_PERCENT, 0},
                                      {"nvml_memory_cycles", MEMORY_PERCENT, 0}};

typedef struct {
    const kw_gpu *gpu;
    kw_stream *stream;
    uint32_t track;
    metric metrics[KW_COUNT(gpm_metrics)];
    size_t count;
    bool is_gpm;
    nvmlGpmMetricsGet_t gpm; /* sample2 is the latest */
    kw_rec_state last;       /* time and clocks of the latest reading */
} activity_probe;

/* Sets `values` to the metrics since the previous call, with NAN for unavailable ones. */
static nvmlReturn_t read_gpm(activity_probe *self, double *values)
{
    nvmlGpmMetricsGet_t *get = &self->gpm;
    nvmlGpmSample_t oldest = get->sample1;
    nvmlReturn_t result = kw_nvml.nvmlGpmSampleGet(self->gpu->nvml, oldest);
    if (result != NVML_SUCCESS)
        return result;
    get->sample1 = get->sample2;
    get->sample2 = oldest;
    get->version = NVML_GPM_METRICS_GET_VERSION;
    get->numMetrics = (unsigned)self->count;
    for (size_t i = 0; i < self->count; i++)
        get->metrics[i] = (nvmlGpmMetric_t){.metricId = self->metrics[i].id, .value = NAN};
    result = kw_nvml.nvmlGpmMetricsGet(get);
    for (size_t i = 0; i < self->count; i++)
        values[i] = get->metrics[i].nvmlReturn == NVML_SUCCESS ? get->metrics[i].value : NAN;
    return result;
}

static nvmlReturn_t read_utilisation(const activity_probe *self, double *values)
{
    nvmlUtilization_t percent = {};
    const nvmlReturn_t result = kw_nvml.nvmlDeviceGetUtilizationRates(self->gpu->nvml, &percent);
    values[0] = percent.gpu;
    values[1] = percent.memory;
    return result;
}

static nvmlReturn_t read_activity(activity_probe *self, double *values)
{
    self->last = kw_gpu_read_state(self->gpu);
    return self->is_gpm ? read_gpm(self, values) : read_utilisation(self, values);
}

static double compute_mean_hz(int32_t before_mhz, int32_t after_mhz)
{
    return before_mhz > 0 && after_mhz > 0 ? 0.5e6 * (before_mhz + after_mhz) : NAN;
}

/* A failed reading becomes a GAP record, and polling continues. */
static bool poll_activity(void *probe, int64_t *wait_ns, kw_error *)
{
    activity_probe *self = probe;
    const kw_rec_state before = self->last;
    const int64_t remaining_ns = before.t_ns + INTERVAL_NS - kw_get_time_ns();
    kw_sleep_ns(remaining_ns < INTERVAL_NS ? remaining_ns : INTERVAL_NS);
    double values[KW_COUNT(gpm_metrics)] = {};
    const nvmlReturn_t result = read_activity(self, values);
    const kw_rec_span span = {.start_ns = before.t_ns,
                              .end_ns = self->last.t_ns,
                              .gpu = self->gpu->attributes.gpu,
                              .track = self->track};
    const double rates[] = {
        [CORE_PERCENT] = compute_mean_hz(before.core_mhz, self->last.core_mhz) / 100,
        [MEMORY_PERCENT] = compute_mean_hz(before.mem_mhz, self->last.mem_mhz) / 100,
        [MIB_PER_SECOND] = 1 << 20};
    float counts[KW_COUNT(gpm_metrics)];
    for (size_t i = 0; i < self->count; i++)
        counts[i] = (float)(values[i] * rates[self->metrics[i].unit] *
                            kw_ns_to_s(span.end_ns - span.start_ns));
    if (result == NVML_SUCCESS)
        kw_stream_write_record(self->stream, KW_REC_SAMPLE, &span, sizeof span, counts,
                               self->count * sizeof *counts);
    else
        kw_stream_write_strings(self->stream, KW_REC_GAP, &span, sizeof span,
                                (const char *[]){kw_nvml.nvmlErrorString(result)}, 1);
    *wait_ns = INTERVAL_NS;
    return true;
}

static void free_activity(activity_probe *self)
{
    if (self->gpm.sample1)
        kw_nvml.nvmlGpmSampleFree(self->gpm.sample1);
    if (self->gpm.sample2)
        kw_nvml.nvmlGpmSampleFree(self->gpm.sample2);
    free(self);
}

static nvmlReturn_t begin_gpm(activity_probe *self)
{
    nvmlGpmSupport_t support = {.version = NVML_GPM_SUPPORT_VERSION};
    nvmlReturn_t result = kw_nvml.nvmlGpmQueryDeviceSupport(self->gpu->nvml, &support);
    if (result == NVML_SUCCESS && !support.isSupportedDevice)
        return NVML_ERROR_NOT_SUPPORTED;
    if (result == NVML_SUCCESS)
        result = kw_nvml.nvmlGpmSampleAlloc(&self->gpm.sample1);
    if (result == NVML_SUCCESS)
        result = kw_nvml.nvmlGpmSampleAlloc(&self->gpm.sample2);
    if (result == NVML_SUCCESS)
        result = kw_nvml.nvmlGpmSampleGet(self->gpu->nvml, self->gpm.sample2);
    if (result == NVML_SUCCESS)
        kw_sleep_ns(INTERVAL_NS);
    return result;
}

/* Takes a first reading, and removes the metrics that the GPU does not report. */
static nvmlReturn_t select_metrics(activity_probe *self)
{
    self->count = self->is_gpm ? KW_COUNT(gpm_metrics) : KW_COUNT(utilisations);
    for (size_t i = 0; i < self->count; i++)
        self->metrics[i] = (self->is_gpm ? gpm_metrics : utilisations)[i];
    double values[KW_COUNT(gpm_metrics)] = {};
    nvmlReturn_t result = self->is_gpm ? begin_gpm(self) : NVML_SUCCESS;
    if (result == NVML_SUCCESS)
        result = read_activity(self, values);
    if (result != NVML_SUCCESS)
        return result;
    size_t retained = 0;
    for (size_t i = 0; i < self->count; i++)
        if (!isnan(values[i]))
            self->metrics[retained++] = self->metrics[i];
    self->count = retained;
    return isnan(values[0]) || self->last.core_mhz <= 0 || self->last.mem_mhz <= 0
               ? NVML_ERROR_NOT_SUPPORTED
               : NVML_SUCCESS;
}

static void *open_activity(const kw_probe *probe, const kw_gpu *gpu, kw_stream *stream,
                           kw_error *status)
{
    activity_probe *self = gpu->nvml ? calloc(1, sizeof *self) : nullptr;
    if (!self) {
        *status = gpu->nvml_error;
        return nullptr;
    }
    self->gpu = gpu;
    self->stream = stream;
    self->track = probe->track;
    self->is_gpm = strcmp(probe->source, KW_SOURCE_GPM) == 0;
    const nvmlReturn_t result = select_metrics(self);
    if (result != NVML_SUCCESS) {
        kw_error_set(status,
                     self->is_gpm
                         ? "NVML gives no GPM metrics (%s); they need a Hopper or later GPU"
                         : "NVML gives no utilisation (%s); check that nvidia-smi shows one",
                     kw_nvml.nvmlErrorString(result));
        free_activity(self);
        return nullptr;
    }
    char *names[KW_COUNT(gpm_metrics)];
    for (size_t i = 0; i < self->count; i++)
        names[i] = self->metrics[i].name;
    kw_stream_write_counters(stream, gpu->attributes.gpu, probe->track, probe->source, names,
                             self->count);
    kw_error_set(status, "%zu metrics from NVML's %s", self->count,
                 self->is_gpm ? "GPM" : "utilisation");
    return self;
}

static bool close_activity(void *probe, kw_error *err)
{
    poll_activity(probe, &(int64_t){}, err);
    free_activity(probe);
    return true;
}

#define PROBE(probe_name, source_name, track_index)                                                \
    {.name = probe_name,                                                                           \
     .open = open_activity,                                                                        \
     .poll = poll_activity,                                                                        \
     .close = close_activity,                                                                      \
     .source = source_name,                                                                        \
     .track = track_index}
const kw_probe kw_probe_gpm = PROBE("counters", KW_SOURCE_GPM, 0),
               kw_probe_utilisation = PROBE("counters", KW_SOURCE_UTILISATION, 0),
               kw_probe_secondary_gpm = PROBE("secondary", KW_SOURCE_GPM, KW_TRACK_GPM),
               kw_probe_secondary_utilisation =
                   PROBE("secondary", KW_SOURCE_UTILISATION, KW_TRACK_UTILISATION);
