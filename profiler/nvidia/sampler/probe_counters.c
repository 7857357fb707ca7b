/* Runs PM sampling on a GPU: in bursts, or throughout, and then at a lower cost after the
 * initial period. */
#include "common/base.h"
#include "profiler/nvidia/sampler/bursts.h"
#include "profiler/nvidia/sampler/pm_session.h"
#include "profiler/nvidia/sampler/probe.h"

#include <stdlib.h>

constexpr int64_t DETAIL_INTERVAL_NS = KW_MS;
/* After the initial period on a chip with no reduced set, in detailed periods too. */
constexpr int64_t LATER_INTERVAL_NS = 4 * KW_MS;
constexpr int64_t REDUCED_INTERVAL_NS = 10 * KW_MS;
/* With all counters, a busy H100 writes about 200 MB of records a second. */
constexpr size_t FULL_BUFFER_BYTES = (size_t)256 << 20;
constexpr size_t DETAIL_BUFFER_BYTES = (size_t)64 << 20; /* faster setup shortens the gap */
constexpr size_t REDUCED_BUFFER_BYTES = (size_t)16 << 20;
constexpr int64_t LEAD_NS = 400 * KW_MS; /* a session starts this long before its detailed period */
constexpr int64_t IDLE_POLL_NS = 10 * KW_MS;
constexpr int MAX_CONSECUTIVE_RESTARTS = 3;

typedef struct {
    const kw_gpu *gpu;
    kw_sample_log log;
    kw_metric_set full, reduced; /* `reduced` is empty on a chip with no costly counters */
    uint8_t *availability_image;
    kw_pm_session session;
    int restart_count;
    bool is_requested; /* the latest value of kw_bursts.requests_counting that was handled */
    bool has_switched, has_failed_to_enable;
} counter_probe;

_Atomic bool kw_is_counting;

static int64_t get_reduced_remaining_ns(const counter_probe *self, int64_t now_ns)
{
    return kw_find_next_detail_ns(&self->log.schedule, now_ns) - LEAD_NS - now_ns;
}

/* Each reconfiguration causes a gap, so a later detailed period gets one only if it adds counters.
 */
static kw_pm_plan select_plan(counter_probe *self, int64_t now_ns)
{
    const bool is_burst = self->has_switched && !kw_bursts.keeps_everything && !self->restart_count;
    if (!kw_is_after_initial_period(&self->log.schedule, now_ns))
        return (kw_pm_plan){.metrics = &self->full,
                            .interval_ns = DETAIL_INTERVAL_NS,
                            .buffer_bytes = is_burst ? DETAIL_BUFFER_BYTES : FULL_BUFFER_BYTES};
    if (!self->reduced.count)
        return (kw_pm_plan){.metrics = &self->full,
                            .interval_ns = LATER_INTERVAL_NS,
                            .buffer_bytes = FULL_BUFFER_BYTES};
    return get_reduced_remaining_ns(self, now_ns) <= 0
               ? (kw_pm_plan){.metrics = &self->full,
                              .interval_ns = DETAIL_INTERVAL_NS,
                              .buffer_bytes = DETAIL_BUFFER_BYTES}
               : (kw_pm_plan){.metrics = &self->reduced,
                              .interval_ns = REDUCED_INTERVAL_NS,
                              .buffer_bytes = REDUCED_BUFFER_BYTES};
}

/* Stops the session, and logs its remaining samples. */
static bool stop_and_drain(counter_probe *self, kw_error *err)
{
    /* Wait for the end of the current sample. */
    kw_sleep_ns(3 * self->session.plan.interval_ns);
    kw_pm_stop(&self->session);
    return kw_pm_drain(&self->session, &self->log, err);
}

static void write_switch(const counter_probe *self, int64_t start_ns, bool is_on)
{
    const kw_rec_switch record = {.start_ns = start_ns,
                                  .end_ns = kw_get_time_ns(),
                                  .gpu = self->gpu->attributes.gpu,
                                  .is_on = is_on};
    kw_stream_write_record(self->log.stream, KW_REC_SWITCH, &record, sizeof record, nullptr, 0);
}

/* Stopping is not enough: the counters draw power until the session ends. */
static void disable_counters(counter_probe *self)
{
    kw_bursts.ready_count--;
    if (!self->session.object)
        return;
    kw_bursts.counting_count--;
    kw_error cause;
    const int64_t start_ns = kw_get_time_ns();
    if (!stop_and_drain(self, &cause))
        kw_log_gap(&self->log, self->gpu->attributes.gpu, start_ns, cause.message);
    kw_sample_log_flush(&self->log);
    kw_pm_end(&self->session);
    write_switch(self, start_ns, false);
    /* The samples of a burst are never aggregated. */
    self->log.schedule.detail_ns = 0;
    self->log.period = (kw_period){};
    self->log.omitted_mask = 0;
    self->has_switched = true;
}

/* Another profiler can take the counters between bursts. The next burst tries again. */
static void enable_counters(counter_probe *self)
{
    kw_error cause;
    const int64_t start_ns = kw_get_time_ns();
    self->restart_count = 0;
    if (kw_pm_begin(&self->session, self->gpu, select_plan(self, start_ns), &cause)) {
        write_switch(self, start_ns, true);
        self->log.covered_ns = kw_get_time_ns();
        kw_bursts.counting_count++;
    } else {
        kw_pm_end(&self->session);
        kw_error_set(&cause, "a burst on %s has no counters: %s", self->gpu->uuid, cause.message);
        if (!self->has_failed_to_enable)
            kw_stream_write_note(self->log.stream, cause.message);
        self->has_failed_to_enable = true;
    }
    kw_bursts.ready_count++;
}

static bool poll_counters(void *probe, int64_t *wait_ns, kw_error *err)
{
    counter_probe *self = probe;
    if (self->is_requested != kw_bursts.requests_counting) {
        self->is_requested = !self->is_requested;
        (self->is_requested ? enable_counters : disable_counters)(self);
    }
    *wait_ns = IDLE_POLL_NS;
    if (!self->session.object)
        return true;
    const int64_t start_ns = kw_get_time_ns();
    kw_schedule_update(&self->log.schedule);
    const kw_pm_plan plan = select_plan(self, start_ns);
    const bool is_reduced = plan.metrics == &self->reduced;
    *wait_ns = KW_SAMPLES_PER_DRAIN * plan.interval_ns;
    if (is_reduced && get_reduced_remaining_ns(self, start_ns) < *wait_ns)
        *wait_ns = get_reduced_remaining_ns(self, start_ns);
    kw_error cause = {.message = "the sampling interval changed"};
    if (plan.interval_ns != self->session.plan.interval_ns) {
        stop_and_drain(self, &cause);
    } else if (kw_pm_drain(&self->session, &self->log, &cause)) {
        self->restart_count = 0;
        *wait_ns -= kw_get_time_ns() - start_ns;
        return true;
    } else {
        kw_pm_stop(&self->session);
    }
    kw_pm_end(&self->session);
    *err = cause;
    const bool restarted = ++self->restart_count <= MAX_CONSECUTIVE_RESTARTS &&
                           kw_pm_begin(&self->session, self->gpu, select_plan(self, start_ns), err);
    kw_log_gap(&self->log, self->gpu->attributes.gpu, kw_get_time_ns(), cause.message);
    self->log.omitted_mask = is_reduced ? self->full.costly_mask : 0;
    if (!restarted)
        kw_pm_end(&self->session);
    return restarted;
}

static void free_counters(counter_probe *self)
{
    kw_pm_end(&self->session);
    kw_metric_set_free(&self->full);
    kw_metric_set_free(&self->reduced);
    free(self->availability_image);
    free(self);
}

/* Before 12.8, CUPTI can sample another GPU than deviceIndex, even one that CUDA does not show. */
static bool check_gpu_count(kw_error *err)
{
    const int version = kw_get_cupti_version();
    if (!version || version >= 12080)
        return true;
    int visible_count = 0;
    unsigned installed_count = 0;
    kw_cuda.cuDeviceGetCount(&visible_count);
    if (kw_nvml.nvmlDeviceGetCount_v2)
        kw_nvml.nvmlDeviceGetCount_v2(&installed_count);
    return (visible_count <= 1 && installed_count <= 1) ||
           kw_fail(err, "CUPTI before 12.8 can sample the wrong GPU on a machine with several; "
                        "install a later one");
}

/* Returns NULL if CUPTI gives no image. The caller frees it. */
static uint8_t *read_availability_image(const kw_gpu *gpu)
{
    KW_PARAMS(CUpti_PmSampling_GetCounterAvailability_Params, params,
              .deviceIndex = gpu->attributes.gpu);
    if (!kw_cupti.cuptiPmSamplingGetCounterAvailability ||
        kw_cupti.cuptiPmSamplingGetCounterAvailability(&params) != CUPTI_SUCCESS ||
        !params.counterAvailabilityImageSize)
        return nullptr;
    uint8_t *image = calloc(1, params.counterAvailabilityImageSize);
    params.pCounterAvailabilityImage = image;
    if (image && kw_cupti.cuptiPmSamplingGetCounterAvailability(&params) == CUPTI_SUCCESS)
        return image;
    free(image);
    return nullptr;
}

static bool try_begin_session(counter_probe *self, kw_chip chip, kw_error *err)
{
    kw_pm_end(&self->session);
    kw_metric_set_free(&self->full);
    return kw_metric_set_select_available(&self->full, chip, KW_FOR_SAMPLING, err) &&
           kw_pm_begin(&self->session, self->gpu, select_plan(self, 0), err);
}

/* Starts sampling the counters that the GPU has. Without an availability image, CUPTI accepts the
 * others too, and gives NaN for them, which would invalidate every sample. */
static bool begin_first_session(counter_probe *self, const char *chip_name, kw_error *err)
{
    self->availability_image = read_availability_image(self->gpu);
    const kw_chip chip = {.name = chip_name, .bus_width_bits = self->gpu->bus_width_bits};
    kw_chip filtered_chip = chip;
    filtered_chip.availability_image = self->availability_image;
    if (!(self->availability_image && try_begin_session(self, filtered_chip, err)) &&
        !try_begin_session(self, chip, err))
        return false;
    const uint64_t nan_mask = kw_pm_find_nan_counters(&self->session);
    if (!nan_mask)
        return true;
    kw_pm_stop(&self->session);
    kw_pm_end(&self->session);
    return kw_metric_set_remove(&self->full, nan_mask, err) &&
           kw_pm_begin(&self->session, self->gpu, select_plan(self, 0), err);
}

static void describe_counters(const kw_metric_set *set, kw_error *status)
{
    const int version = kw_get_cupti_version();
    kw_error_set(status, "%zu counters of the %s chip, by PM sampling", set->count, set->chip.name);
    if (version)
        kw_error_set(status, "%s with CUPTI %d.%d", status->message, version / 1000,
                     version % 1000 / 10);
    for (size_t i = 0; i < set->missing_count; i++)
        kw_error_set(status, "%s%s %s", status->message, i ? "" : "; missing:", set->missing[i]);
}

static void *open_counters(const kw_probe *probe, const kw_gpu *gpu, kw_stream *stream,
                           kw_error *status)
{
    counter_probe *self = malloc(sizeof *self);
    if (!self) {
        kw_error_set(status, "out of memory");
        return nullptr;
    }
    *self = (counter_probe){
        .gpu = gpu, .log = {.stream = stream, .schedule = kw_read_schedule_from_environment()}};
    KW_PARAMS(CUpti_Profiler_Initialize_Params, initialize, .pPriv = nullptr);
    KW_PARAMS(CUpti_Device_GetChipName_Params, chip, .deviceIndex = gpu->attributes.gpu);
    if (!kw_cupti_open(status) || !check_gpu_count(status) ||
        !KW_CUPTI(cuptiProfilerInitialize, &initialize, status) ||
        !KW_CUPTI(cuptiDeviceGetChipName, &chip, status) ||
        !begin_first_session(self, chip.pChipName, status) ||
        !kw_metric_set_reduce(&self->reduced, &self->full, status)) {
        free_counters(self);
        return nullptr;
    }
    self->log.covered_ns = kw_get_time_ns();
    self->log.counter_count = self->full.count;
    self->is_requested = true;
    kw_is_counting = true;
    kw_bursts.probe_count++;
    kw_bursts.ready_count++;
    kw_bursts.counting_count++;

    kw_stream_write_counters(stream, gpu->attributes.gpu, probe->track, probe->source,
                             self->full.names, self->full.count);
    describe_counters(&self->full, status);
    return self;
}

static bool close_counters(void *probe, kw_error *err)
{
    counter_probe *self = probe;
    if (self->session.object && !stop_and_drain(self, err))
        kw_log_gap(&self->log, self->gpu->attributes.gpu, kw_get_time_ns(), err->message);
    kw_sample_log_flush(&self->log);
    kw_bursts.probe_count--;
    kw_bursts.ready_count -= self->is_requested;
    free_counters(self);
    return true;
}

const kw_probe kw_probe_counters = {.name = "counters",
                                    .open = open_counters,
                                    .poll = poll_counters,
                                    .close = close_counters,
                                    .source = KW_SOURCE_PM};
