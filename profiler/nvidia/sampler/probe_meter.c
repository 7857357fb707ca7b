/* Reads NVML's energy counter. The counter updates in ticks and is exact only at a tick, so this
 * probe locates each edge by polling around its expected time. */
#include "common/base.h"
#include "profiler/capture/plausible_power.h"
#include "profiler/logging/detail_schedule.h"
#include "profiler/nvidia/sampler/bursts.h"
#include "profiler/nvidia/sampler/probe.h"

#include <math.h>
#include <stdlib.h>

constexpr int64_t TICK_TIMEOUT_NS = 2 * KW_S;
constexpr int64_t POLL_NS = KW_MS / 2;
constexpr int64_t RETRY_NS = 100 * KW_MS;
/* Locating every edge costs a fifth of a core. The counter is cumulative, so skipping ticks loses
 * no energy. With PM sampling on, and after the initial period, one tick in STRIDE is read. */
constexpr int STRIDE = 10;
/* In a run with bursts, most edges are computed from the period, so that a tick takes one read.
 * One is located after at most MAX_COMPUTED_TICKS. Away from a switch, one in STRIDE is read.
 */
constexpr int MAX_COMPUTED_TICKS = 40;
constexpr int MAX_INITIAL_EDGES = 5; /* two determine the period, unless a call stalls */
/* After this many ticks, the mean period is precise enough to predict an edge. */
constexpr int TICKS_FOR_PERIOD = 10;
/* The power reading can be a 1 s average, so only a disagreement that lasts this long is a fault.
 */
constexpr int64_t CHECK_TIMEOUT_NS = 2500 * KW_MS;
constexpr double CHECK_TOLERANCE = 0.1;

typedef struct {
    const kw_gpu *gpu;
    kw_stream *stream;
    uint64_t energy_mj;
    int64_t read_start_ns;      /* start time of the latest successful read */
    int64_t edge_ns;            /* lower bound of the latest edge's time */
    int64_t period_ns;          /* minimum time between edges; 0 before the second edge */
    int64_t bracket_ns;         /* width of the interval that contains the latest edge */
    double ticks, ticked_ns;    /* totals, for the mean period */
    kw_rec_tick tick;           /* the latest one */
    int next_index, read_index; /* ticks after the located edge: the next, and the latest read */
    kw_schedule schedule;
    bool has_failed, has_skipped;
    bool is_synchronized; /* the latest two edges were both located precisely */
} meter_probe;

static bool read_energy(meter_probe *self, kw_error *err)
{
    unsigned long long energy_mj;
    const int64_t read_start_ns = kw_get_time_ns();
    const nvmlReturn_t result =
        kw_nvml.nvmlDeviceGetTotalEnergyConsumption(self->gpu->nvml, &energy_mj);
    if (result != NVML_SUCCESS)
        return kw_fail(err, "NVML cannot read the energy counter (%s)",
                       kw_nvml.nvmlErrorString(result));
    self->read_start_ns = read_start_ns;
    self->energy_mj = energy_mj;
    return true;
}

static void update_period(meter_probe *self, const kw_rec_tick *tick)
{
    const int64_t max_interval_ns = tick->before_ns - self->edge_ns,
                  bracket_ns = tick->before_ns - tick->after_ns;
    if (max_interval_ns > 0 && (!self->period_ns || max_interval_ns < self->period_ns))
        self->period_ns = max_interval_ns;
    /* A stalled call can hide a tick. */
    self->is_synchronized =
        2 * bracket_ns <= self->period_ns && 2 * self->bracket_ns <= self->period_ns;
    if (!self->is_synchronized)
        return;
    const double elapsed_ns = (double)max_interval_ns - (double)(bracket_ns + self->bracket_ns) / 2,
                 ticks = round(elapsed_ns / (self->has_skipped ? self->ticked_ns / self->ticks
                                                               : (double)self->period_ns));
    if (ticks >= 1 && ticks <= (self->has_skipped ? 2 * MAX_COMPUTED_TICKS : 1)) {
        self->ticks += ticks;
        self->ticked_ns += elapsed_ns;
    }
}

static double get_mean_period_ns(const meter_probe *self)
{
    return self->ticked_ns / self->ticks;
}

/* The lower bound of the time of the edge that is `index` ticks after the located one. */
static int64_t compute_edge_ns(const meter_probe *self, double index)
{
    return self->edge_ns + (int64_t)(index * get_mean_period_ns(self));
}

/* A read that meets an edge can take 30 ms, and computed edges would inherit that uncertainty. So
 * this intersects the tick's interval with the one that the previous edge implies. */
static void narrow_tick(meter_probe *self)
{
    kw_rec_tick *tick = &self->tick;
    const double index =
        round((double)(tick->after_ns + tick->before_ns - 2 * self->edge_ns - self->bracket_ns) /
              2 / get_mean_period_ns(self));
    const int64_t slack_ns = POLL_NS + (int64_t)(index / self->ticks * (double)self->bracket_ns),
                  after_ns = compute_edge_ns(self, index) - slack_ns,
                  before_ns = after_ns + self->bracket_ns + 2 * slack_ns;
    if (2 * (tick->before_ns - tick->after_ns) > self->period_ns || after_ns >= tick->before_ns ||
        before_ns <= tick->after_ns)
        return;
    tick->after_ns = after_ns > tick->after_ns ? after_ns : tick->after_ns;
    tick->before_ns = before_ns < tick->before_ns ? before_ns : tick->before_ns;
}

static bool wait_for_edge(meter_probe *self, kw_error *err)
{
    const int64_t start_ns = kw_get_time_ns();
    const uint64_t old_mj = self->energy_mj;
    int64_t after_ns;
    do {
        if (kw_get_time_ns() - start_ns > TICK_TIMEOUT_NS)
            return kw_fail(err, "NVML's energy counter does not advance");
        after_ns = self->read_start_ns;
        kw_sleep_ns(POLL_NS);
        if (!read_energy(self, err))
            return false;
    } while (self->energy_mj == old_mj);

    self->tick = (kw_rec_tick){.after_ns = after_ns,
                               .before_ns = kw_get_time_ns(),
                               .energy_mj = self->energy_mj,
                               .gpu = self->gpu->attributes.gpu,
                               .follows_skip =
                                   self->has_skipped && after_ns - start_ns < 2 * self->period_ns};

    if (self->has_skipped && kw_bursts.is_running)
        narrow_tick(self);
    if (self->edge_ns)
        update_period(self, &self->tick);
    self->edge_ns = self->tick.after_ns;
    self->bracket_ns = self->tick.before_ns - self->tick.after_ns;
    return true;
}

static void write_tick(const meter_probe *self)
{
    kw_stream_write_record(self->stream, KW_REC_TICK, &self->tick, sizeof self->tick, nullptr, 0);
}

/* Reads ticks until the counter's mean power since the tick `first` is plausible and agrees with
 * the power readings, which normally holds at once. Fails after CHECK_TIMEOUT_NS. */
static bool check_counter(meter_probe *self, kw_rec_tick first, kw_error *err)
{
    const kw_power_range plausible = kw_get_plausible_power(self->gpu->attributes.power_limit_mw);
    kw_power_range readings = {NAN, NAN};
    for (;;) {
        const double reading_w = kw_gpu_read_power_mw(self->gpu) / 1000.0;
        if (kw_is_in_power_range(plausible, reading_w))
            readings =
                (kw_power_range){fmin(readings.min_w, reading_w), fmax(readings.max_w, reading_w)};
        const kw_power_range accepted =
            isnan(readings.min_w) ? plausible
                                  : (kw_power_range){(1 - CHECK_TOLERANCE) * readings.min_w,
                                                     (1 + CHECK_TOLERANCE) * readings.max_w};
        const int64_t elapsed_ns =
            (self->tick.after_ns - first.after_ns + self->tick.before_ns - first.before_ns) / 2;
        const double power_w =
            1e-3 * (double)(self->tick.energy_mj - first.energy_mj) / kw_ns_to_s(elapsed_ns);
        if (kw_is_in_power_range(accepted, power_w))
            return true;
        if (elapsed_ns > CHECK_TIMEOUT_NS)
            return kw_fail(err,
                           "NVML's energy counter gives an implausible %.4g W (expected %.4g to "
                           "%.4g W from the %s)",
                           power_w, accepted.min_w, accepted.max_w,
                           isnan(readings.min_w) ? "power limit" : "power reading");
        if (!wait_for_edge(self, err))
            return false;
    }
}

static void *open_meter(const kw_probe *, const kw_gpu *gpu, kw_stream *stream, kw_error *status)
{
    meter_probe *self = gpu->nvml ? malloc(sizeof *self) : nullptr;
    if (!self) {
        *status = gpu->nvml_error;
        return nullptr;
    }
    *self = (meter_probe){
        .gpu = gpu, .stream = stream, .schedule = kw_read_schedule_from_environment()};
    bool ok = read_energy(self, status) && wait_for_edge(self, status);
    const kw_rec_tick first = self->tick;
    for (int edges = 1; ok && !self->is_synchronized && edges < MAX_INITIAL_EDGES; edges++)
        ok = wait_for_edge(self, status);
    if (!ok || !check_counter(self, first, status)) {
        free(self);
        return nullptr;
    }
    write_tick(self);
    kw_error_set(status, "%.0f ms ticks of NVML's energy counter, scope board",
                 1e3 * kw_ns_to_s(self->period_ns));
    return self;
}

/* Reads the counter between two computed edges. Returns false if the read came too near to one, or
 * if the counter has not advanced. */
static bool read_computed_tick(meter_probe *self)
{
    const int index = self->next_index;
    const uint64_t old_mj = self->energy_mj;
    if (!read_energy(self, &(kw_error){}) || self->energy_mj == old_mj ||
        kw_get_time_ns() > compute_edge_ns(self, index + 0.9))
        return false;
    self->tick.after_ns = compute_edge_ns(self, index);
    self->tick.before_ns = self->tick.after_ns + self->bracket_ns;
    self->tick.energy_mj = self->energy_mj;
    self->tick.follows_skip = index > self->read_index + 1;
    self->read_index = index;
    write_tick(self);
    return true;
}

/* Returns the delay until the middle of the next tick, or until just before its edge if that must
 * be located. The period's error grows with the distance from the located edge. */
static int64_t schedule_computed_tick(meter_probe *self)
{
    const bool is_computed = ++self->next_index < fmin(MAX_COMPUTED_TICKS, self->ticks / 2);
    const int64_t wake_ns =
        is_computed ? compute_edge_ns(self, self->next_index + 0.3) + self->bracket_ns
                    : compute_edge_ns(self, self->next_index) - self->bracket_ns / 2 - POLL_NS * 4;
    self->next_index *= is_computed;
    return wake_ns - kw_get_time_ns();
}

/* The counter advances while it is unreadable, so a transient failure loses no energy. */
static bool poll_meter(void *probe, int64_t *wait_ns, kw_error *err)
{
    meter_probe *self = probe;
    if (self->next_index && ((kw_get_time_ns() > kw_bursts.every_tick_until_ns &&
                              self->next_index < self->read_index + STRIDE) ||
                             read_computed_tick(self))) {
        *wait_ns = schedule_computed_tick(self);
        return true;
    }
    self->next_index = self->read_index = 0;
    if ((self->has_skipped && !read_energy(self, err)) || !wait_for_edge(self, err)) {
        kw_error_set(err, "the meter of %s failed during the run: %s", self->gpu->uuid,
                     err->message);
        if (!self->has_failed)
            kw_stream_write_note(self->stream, err->message);
        self->has_failed = true;
        *wait_ns = RETRY_NS;
        return true;
    }
    write_tick(self);
    kw_schedule_update(&self->schedule);
    self->has_skipped =
        self->ticks >= TICKS_FOR_PERIOD &&
        (kw_is_counting || kw_is_after_initial_period(&self->schedule, self->edge_ns));
    if (self->has_skipped && self->is_synchronized && kw_bursts.is_running) {
        *wait_ns = schedule_computed_tick(self);
        return true;
    }
    self->has_skipped &= !kw_bursts.is_running;
    /* Each read takes milliseconds in the driver, so sleep until shortly before the next edge. */
    const int64_t ahead_ns = self->has_skipped ? (int64_t)(STRIDE * get_mean_period_ns(self)) -
                                                     self->bracket_ns / 2 - POLL_NS * 4
                             : self->is_synchronized ? self->period_ns - 2 * self->bracket_ns
                                                     : 0;
    *wait_ns = self->edge_ns + ahead_ns - kw_get_time_ns();
    return true;
}

static bool close_meter(void *probe, kw_error *err)
{
    const bool ok = read_energy(probe, err) && wait_for_edge(probe, err);
    if (ok)
        write_tick(probe);
    free(probe);
    return ok;
}

static int64_t get_meter_period_ns(const void *probe)
{
    return ((const meter_probe *)probe)->period_ns;
}

const kw_probe kw_probe_meter = {.name = "meter",
                                 .open = open_meter,
                                 .poll = poll_meter,
                                 .close = close_meter,
                                 .period_ns = get_meter_period_ns};
