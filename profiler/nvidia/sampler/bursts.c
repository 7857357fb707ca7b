#include "profiler/nvidia/sampler/bursts.h"

#include "common/base.h"
#include "profiler/logging/burst_control.h"
#include "profiler/logging/burst_schedule.h"
#include "profiler/logging/change_detector.h"
#include "profiler/logging/detail_schedule.h"

#include <errno.h>
#include <stdlib.h>

constexpr int64_t POLL_NS = 20 * KW_MS;
constexpr int64_t WINDOW_CHECK_NS = 250 * KW_MS;
constexpr int64_t METER_LAG_NS = 800 * KW_MS; /* from the request to disable the counters */

kw_burst_state kw_bursts = {.requests_counting = true};

/* A GPU with GPM is observed through that alone. Utilisation says less, so the temperature and the
 * power complete it. */
typedef struct {
    uint32_t track; /* 0 if the GPU has no signals */
    size_t signal_count;
    float scales[KW_MAX_SIGNALS];
    kw_change_detector detector;
} gpu_observer;

static struct {
    const kw_gpu *gpus;
    kw_burst_control *control;
    kw_burst_schedule schedule;
    kw_schedule detail_schedule; /* detects a declared window */
    int64_t window_check_ns;
    unsigned restart_count, range_count;

    pthread_mutex_t lock; /* guards the following fields */
    gpu_observer observers[KW_MAX_GPUS];
    int64_t recorded_since_ns; /* the start of the current burst, or INT64_MAX */
} bursts = {.lock = PTHREAD_MUTEX_INITIALIZER};

static double read_overhead_fraction(void)
{
    const char *text = getenv(KW_ENV_OVERHEAD);
    return text ? 1e-6 * (double)strtoll(text, nullptr, 10) : 0;
}

void kw_declare_signals(uint32_t gpu, uint32_t track, char *const *names, size_t count)
{
    pthread_mutex_lock(&bursts.lock);
    gpu_observer *observer = &bursts.observers[gpu];
    if (observer->track != KW_TRACK_GPM_SIGNALS && count <= KW_MAX_SIGNALS) {
        observer->track = track;
        observer->signal_count = count;
        for (size_t i = 0; i < count; i++)
            observer->scales[i] = kw_get_signal_scale(names[i], &bursts.gpus[gpu].attributes);
    }
    pthread_mutex_unlock(&bursts.lock);
}

static void on_record(kw_record_type type, const void *head, const void *tail)
{
    const kw_rec_span *span = head;
    const kw_rec_state *state = head;
    if (type != KW_REC_STATE && !(type == KW_REC_SAMPLE && kw_is_signal_track(span->track)))
        return;
    pthread_mutex_lock(&bursts.lock);
    gpu_observer *observer = &bursts.observers[type == KW_REC_STATE ? state->gpu : span->gpu];
    kw_signature signature;
    if (type == KW_REC_STATE && observer->track == KW_TRACK_UTILISATION_SIGNALS)
        kw_observe_state(&observer->detector, state);
    else if (type == KW_REC_SAMPLE && span->track == observer->track &&
             kw_compute_signature(*span, tail, observer->scales, observer->signal_count,
                                  &signature))
        kw_observe_signature(&observer->detector, &signature,
                             span->start_ns >= bursts.recorded_since_ns);
    pthread_mutex_unlock(&bursts.lock);
}

void kw_observe_stream(kw_stream *stream, const kw_gpu *gpus)
{
    bursts.gpus = gpus;
    stream->on_record = on_record;
}

static kw_burst_input read_input(void)
{
    const kw_burst_control *control = bursts.control;
    kw_burst_input input = {.now_ns = kw_get_time_ns(),
                            .work_ns = control->work_ns,
                            .novel_ns = control->novel_ns,
                            .cost_ns = control->cost_ns,
                            .has_changed = control->range_count != bursts.range_count,
                            .is_counting = kw_bursts.ready_count == kw_bursts.probe_count};
    pthread_mutex_lock(&bursts.lock);
    for (size_t g = 0; g < KW_MAX_GPUS; g++) {
        const kw_change_detector *detector = &bursts.observers[g].detector;
        input.busy_fraction = fmax(input.busy_fraction, fmin(detector->latest.values[0], 1));
        input.has_changed |= kw_has_behaviour_changed(detector);
    }
    pthread_mutex_unlock(&bursts.lock);
    return input;
}

bool kw_start_bursts(const char *directory, double budget_fraction, kw_error *err)
{
    bursts.control = kw_burst_control_create(directory, budget_fraction * read_overhead_fraction());
    if (!bursts.control)
        return kw_fail(err, "cannot share memory with the tracer: %s", strerror(errno));
    const kw_burst_input input = read_input();
    bursts.detail_schedule = kw_read_schedule_from_environment();
    bursts.schedule.overhead_fraction = bursts.control->overhead_fraction;
    memcpy(bursts.schedule.random, &input.now_ns, sizeof bursts.schedule.random);
    kw_restart_burst_schedule(&bursts.schedule, input);
    kw_bursts.every_tick_until_ns = input.now_ns + METER_LAG_NS;
    kw_bursts.is_running = true;
    return true;
}

static void update_detectors(bool is_recorded, int64_t now_ns)
{
    pthread_mutex_lock(&bursts.lock);
    if (!is_recorded || bursts.recorded_since_ns == INT64_MAX)
        bursts.recorded_since_ns = is_recorded ? now_ns : INT64_MAX;
    for (size_t g = 0; is_recorded && g < KW_MAX_GPUS; g++)
        kw_acknowledge_change(&bursts.observers[g].detector, now_ns);
    pthread_mutex_unlock(&bursts.lock);
    if (is_recorded)
        bursts.range_count = bursts.control->range_count;
}

static void publish_counting_span(kw_burst_control *control, int64_t now_ns)
{
    const bool is_counting =
        !kw_bursts.probe_count || (kw_bursts.requests_counting && kw_bursts.counting_count);
    if (is_counting == (control->counting_end_ns == INT64_MAX))
        return;
    if (is_counting)
        control->counting_start_ns = now_ns;
    control->counting_end_ns = is_counting ? INT64_MAX : now_ns;
}

int64_t kw_poll_bursts(void)
{
    kw_burst_control *control = bursts.control;
    const kw_burst_input input = read_input();
    if (input.now_ns >= bursts.window_check_ns) {
        kw_schedule_update(&bursts.detail_schedule);
        kw_bursts.keeps_everything = !bursts.detail_schedule.detail_ns;
        bursts.window_check_ns = input.now_ns + WINDOW_CHECK_NS;
    }
    const bool is_suspended = control->is_suspended;
    const unsigned restart_count = control->restart_count;
    if (restart_count != bursts.restart_count || kw_bursts.keeps_everything || is_suspended)
        kw_restart_burst_schedule(&bursts.schedule, input);
    bursts.restart_count = restart_count;
    const kw_burst_phase next = kw_advance_burst_schedule(&bursts.schedule, input),
                         phase = is_suspended ? KW_BETWEEN_BURSTS : next;

    kw_bursts.requests_counting = kw_phase_counts(phase);
    if (phase != KW_BETWEEN_BURSTS && !kw_bursts.keeps_everything)
        kw_bursts.every_tick_until_ns = input.now_ns + METER_LAG_NS;
    update_detectors(kw_phase_traces(phase), input.now_ns);
    publish_counting_span(control, input.now_ns);
    control->requires_tracing = kw_phase_traces(phase);
    control->heartbeat_ns = input.now_ns;
    return POLL_NS;
}

void kw_stop_bursts(void)
{
    if (bursts.control)
        bursts.control->heartbeat_ns = 0;
}
