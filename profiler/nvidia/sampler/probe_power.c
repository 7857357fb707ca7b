/* Measures a GPU that has no usable energy counter. It integrates NVML's power reading, and writes
 * the integral as the ticks of a counter. */
#include "common/base.h"
#include "profiler/capture/plausible_power.h"
#include "profiler/nvidia/sampler/probe.h"

#include <stdlib.h>

constexpr int64_t POLL_NS = 20 * KW_MS;
constexpr int64_t TICK_NS = 100 * KW_MS;
constexpr int64_t MAX_INTERPOLATED_NS = KW_S;
constexpr int64_t AVERAGE_NS = KW_S; /* of nvmlDeviceGetPowerUsage, above compute capability 8.0 */

typedef struct {
    const kw_gpu *gpu;
    kw_stream *stream;
    bool has_instant_field, has_failed;
    int64_t lag_ns;           /* age of the time that a reading describes */
    int64_t read_ns, tick_ns; /* times of the latest valid reading and of the latest tick */
    double power_w;           /* the latest valid reading */
    double energy_mj;         /* the integral up to read_ns */
    uint64_t written_mj;      /* the value of the latest tick */
} power_probe;

static nvmlReturn_t read_instant_field(const kw_gpu *gpu, unsigned *power_mw)
{
    nvmlFieldValue_t field = {.fieldId = NVML_FI_DEV_POWER_INSTANT};
    const nvmlReturn_t result = kw_nvml.nvmlDeviceGetFieldValues(gpu->nvml, 1, &field);
    *power_mw = field.value.uiVal;
    return result == NVML_SUCCESS ? field.nvmlReturn : result;
}

static bool read_power(const power_probe *self, double *power_w, kw_error *err)
{
    unsigned power_mw = 0;
    const nvmlReturn_t result = self->has_instant_field
                                    ? read_instant_field(self->gpu, &power_mw)
                                    : kw_nvml.nvmlDeviceGetPowerUsage(self->gpu->nvml, &power_mw);
    if (result != NVML_SUCCESS)
        return kw_fail(err, "NVML gives no power reading (%s)", kw_nvml.nvmlErrorString(result));
    *power_w = power_mw / 1000.0;
    const kw_power_range plausible = kw_get_plausible_power(self->gpu->attributes.power_limit_mw);
    return kw_is_in_power_range(plausible, *power_w) ||
           kw_fail(err, "NVML's power reading of %.4g W is implausible (%.4g to %.4g W)", *power_w,
                   plausible.min_w, plausible.max_w);
}

static void write_tick(power_probe *self)
{
    self->tick_ns = self->read_ns;
    self->written_mj = (uint64_t)self->energy_mj;
    const kw_rec_tick tick = {.after_ns = self->tick_ns - self->lag_ns,
                              .before_ns = self->tick_ns - self->lag_ns,
                              .energy_mj = self->written_mj,
                              .gpu = self->gpu->attributes.gpu};
    kw_stream_write_record(self->stream, KW_REC_TICK, &tick, sizeof tick, nullptr, 0);
}

/* After a gap of over MAX_INTERPOLATED_NS the counter decreases. That is a reset to the capture
 * reader, so the energy of the gap is unknown. */
static bool integrate_reading(power_probe *self, kw_error *err)
{
    double power_w;
    if (!read_power(self, &power_w, err))
        return false;
    const int64_t now_ns = kw_get_time_ns(), elapsed_ns = now_ns - self->read_ns;
    if (elapsed_ns > MAX_INTERPOLATED_NS)
        self->energy_mj = (double)self->written_mj - 1;
    else
        self->energy_mj += 1000 * kw_ns_to_s(elapsed_ns) * (self->power_w + power_w) / 2;
    self->read_ns = now_ns;
    self->power_w = power_w;
    return true;
}

static bool poll_power(void *probe, int64_t *wait_ns, kw_error *err)
{
    power_probe *self = probe;
    *wait_ns = POLL_NS;
    if (integrate_reading(self, err)) {
        if (self->read_ns - self->tick_ns > TICK_NS - POLL_NS / 2)
            write_tick(self);
    } else if (!self->has_failed) {
        kw_error_set(err, "the meter of %s failed during the run: %s", self->gpu->uuid,
                     err->message);
        kw_stream_write_note(self->stream, err->message);
        self->has_failed = true;
    }
    return true;
}

static bool is_averaged(const power_probe *self)
{
    return !self->has_instant_field && self->gpu->capability > 80;
}

static void *open_power(const kw_probe *, const kw_gpu *gpu, kw_stream *stream, kw_error *status)
{
    power_probe *self = malloc(sizeof *self);
    if (!self)
        return nullptr;
    *self =
        (power_probe){.gpu = gpu,
                      .stream = stream,
                      .has_instant_field = read_instant_field(gpu, &(unsigned){}) == NVML_SUCCESS,
                      .read_ns = kw_get_time_ns(),
                      .energy_mj = UINT32_MAX}; /* large enough to decrease at each gap */
    if (!read_power(self, &self->power_w, status)) {
        free(self);
        return nullptr;
    }
    /* A live stream is not shifted, because its consumer discards ticks of past intervals. */
    self->lag_ns = is_averaged(self) && *stream->path ? AVERAGE_NS / 2 : 0;
    write_tick(self);
    kw_error_set(status, "NVML's %s power reading, scope board",
                 is_averaged(self) ? "1 s average" : "instantaneous");
    return self;
}

static bool close_power(void *probe, kw_error *err)
{
    power_probe *self = probe;
    for (const int64_t end_ns = kw_get_time_ns() + self->lag_ns; kw_get_time_ns() < end_ns;
         kw_sleep_ns(POLL_NS))
        poll_power(self, &(int64_t){}, err);
    const bool ok = integrate_reading(self, err);
    if (ok)
        write_tick(self);
    free(self);
    return ok;
}

static int64_t get_power_period_ns(const void *probe)
{
    return is_averaged(probe) ? AVERAGE_NS : TICK_NS;
}

const kw_probe kw_probe_power = {.name = "meter",
                                 .open = open_power,
                                 .poll = poll_power,
                                 .close = close_power,
                                 .period_ns = get_power_period_ns};
