/* Reads a GPU's clocks and temperatures, and whether its power limit throttles it. In a metered run
 * it also reads the power, against which the capture reader checks the energy counter. */
#include "common/base.h"
#include "profiler/nvidia/sampler/probe.h"

#include <stdlib.h>

constexpr int64_t COOLING_PERIOD_NS = 3 * KW_S;

typedef struct {
    const kw_gpu *gpu;
    kw_stream *stream;
    kw_rec_temperatures written; /* the latest record */
    int64_t cooling_read_ns;
} probe_state;

/* Returns 0 if the GPU has no such sensor, as most with GDDR memory do not. */
static int32_t read_memory_temperature_c(const kw_gpu *gpu)
{
    nvmlFieldValue_t field = {.fieldId = NVML_FI_DEV_MEMORY_TEMP};
    return kw_nvml.nvmlDeviceGetFieldValues(gpu->nvml, 1, &field) == NVML_SUCCESS &&
                   field.nvmlReturn == NVML_SUCCESS
               ? (int32_t)field.value.uiVal
               : 0;
}

/* The fan and the other GPUs act through the heat sink, so a reading every few seconds is enough.
 */
static void read_cooling(const kw_gpu *gpu, kw_rec_temperatures *reading)
{
    unsigned fan_percent = 0, gpu_count = 0;
    reading->has_fan = kw_nvml.nvmlDeviceGetFanSpeed(gpu->nvml, &fan_percent) == NVML_SUCCESS;
    reading->fan_percent = (uint8_t)fmin(fan_percent, UINT8_MAX);
    reading->neighbour_c = 0;
    kw_nvml.nvmlDeviceGetCount_v2(&gpu_count);
    for (unsigned i = 0; i < gpu_count; i++) {
        nvmlDevice_t other;
        if (kw_nvml.nvmlDeviceGetHandleByIndex_v2(i, &other) == NVML_SUCCESS && other != gpu->nvml)
            reading->neighbour_c =
                (int16_t)fmax(reading->neighbour_c, kw_read_core_temperature_c(other));
    }
}

static void write_temperatures(probe_state *self, const kw_rec_state *state)
{
    if (state->temperature_c < 0)
        return;
    kw_rec_temperatures reading = self->written;
    reading.t_ns = state->t_ns;
    reading.gpu = state->gpu;
    reading.core_c = state->temperature_c;
    reading.memory_c = read_memory_temperature_c(self->gpu);
    if (reading.core_c == self->written.core_c && reading.memory_c == self->written.memory_c &&
        reading.t_ns - self->written.t_ns < KW_S)
        return;
    if (reading.t_ns - self->cooling_read_ns >= COOLING_PERIOD_NS) {
        read_cooling(self->gpu, &reading);
        self->cooling_read_ns = reading.t_ns;
    }
    kw_stream_write_record(self->stream, KW_REC_TEMPERATURES, &reading, sizeof reading, nullptr, 0);
    self->written = reading;
}

static bool poll_state(void *probe, int64_t *wait_ns, kw_error *err)
{
    probe_state *self = probe;
    kw_rec_state state = kw_gpu_read_state(self->gpu);
    state.power_mw = kw_is_metering ? kw_gpu_read_power_mw(self->gpu) : 0;
    if (state.core_mhz < 0 &&
        kw_nvml.nvmlDeviceGetClockInfo(self->gpu->nvml, NVML_CLOCK_SM, &(unsigned){}) ==
            NVML_ERROR_GPU_IS_LOST)
        return kw_fail(err, "the driver has lost %s; see nvidia-smi and the kernel's log",
                       self->gpu->uuid);
    kw_stream_write_record(self->stream, KW_REC_STATE, &state, sizeof state, nullptr, 0);
    write_temperatures(self, &state);
    *wait_ns = 50 * KW_MS;
    return true;
}

static void *open_state(const kw_probe *, const kw_gpu *gpu, kw_stream *stream, kw_error *status)
{
    probe_state *self = gpu->nvml ? malloc(sizeof *self) : nullptr;
    if (!self) {
        *status = gpu->nvml_error;
        return nullptr;
    }
    *self = (probe_state){.gpu = gpu, .stream = stream};
    const kw_rec_state now = kw_gpu_read_state(gpu);
    kw_error_set(status, "core %d MHz (at most %u), memory %d MHz, power limit %u W", now.core_mhz,
                 gpu->attributes.max_core_mhz, now.mem_mhz, gpu->attributes.power_limit_mw / 1000);
    return self;
}

static bool close_state(void *probe, kw_error *)
{
    free(probe);
    return true;
}

const kw_probe kw_probe_state = {
    .name = "clocks", .open = open_state, .poll = poll_state, .close = close_state};
