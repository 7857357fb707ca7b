#include "profiler/nvidia/tracer/burst_tracing.h"

#include "common/base.h"
#include "profiler/logging/burst_control.h"
#include "profiler/logging/range_log.h"
#include "profiler/logging/tracing_state.h"
#include "profiler/nvidia/tracer/activity_records.h"
#include "profiler/nvidia/tracer/cupti_detach.h"

#include <stdio.h>
#include <stdlib.h>

constexpr int64_t POLL_NS = 20 * KW_MS;
constexpr int64_t SWITCHING_POLL_NS = 2 * KW_MS;
constexpr int64_t BURST_FLUSH_NS = 60 * KW_MS;
constexpr int64_t REPORT_NS = 500 * KW_MS; /* between UNTRACED records, and attempts to attach */

/* Tracing delays the host by up to HOST_COST_NS for each launch. A long launch hides that, and
 * leaves the delay on the GPU. */
constexpr int64_t HOST_COST_NS = 3000;
constexpr int64_t GPU_COST_NS = 600;
constexpr int64_t LONG_LAUNCH_NS = 50000;
constexpr int64_t MIN_WORK_NS = 30000; /* an interpreter's time for a launch */
/* The balance is limited to the budget of this much time, saved or owed. */
constexpr int64_t MAX_SAVED_NS = 5 * KW_S;
constexpr int64_t MAX_OWED_NS = KW_S;

/* A kernel is novel until this many of its launches, or this much time, were counted. */
constexpr int RESOLVED_LAUNCH_COUNT = 8;
constexpr int64_t RESOLVED_NS = 10 * KW_MS;

static struct {
    pthread_mutex_t lock; /* guards the fields up to the atomic ones */
    kw_stream *stream;    /* NULL while switching is stopped */
    char directory[PATH_MAX];
    kw_burst_control *control;
    bool (*register_callbacks)(kw_error *err);
    bool needs_calls, is_switching_off;
    unsigned switch_request_count; /* request_count when is_switching_off was set */
    unsigned range_count;
    int64_t polled_ns, flushed_ns, attached_ns, balance_ns;
    int64_t untraced_since_ns; /* the end of the latest UNTRACED record */

    atomic_bool has_schedule;
    atomic_uint request_count;
    _Atomic int64_t work_ns, novel_ns, cost_ns; /* not yet reported */
    _Atomic int64_t counting_start_ns, counting_end_ns;
    int32_t counted_ns[4093]; /* a hash table by kernel name, without collision handling */
} tracing = {.lock = PTHREAD_MUTEX_INITIALIZER};

void kw_account_launch(const char *name, kw_rec_launch launch)
{
    const int64_t work_ns = launch.time_ns > MIN_WORK_NS ? launch.time_ns : MIN_WORK_NS,
                  credit_ns = launch.time_ns > RESOLVED_NS ? RESOLVED_NS
                              : launch.time_ns > RESOLVED_NS / RESOLVED_LAUNCH_COUNT
                                  ? launch.time_ns
                                  : RESOLVED_NS / RESOLVED_LAUNCH_COUNT;
    int32_t *counted_ns = &tracing.counted_ns[(uintptr_t)name % KW_COUNT(tracing.counted_ns)];
    tracing.work_ns += work_ns;
    tracing.cost_ns += launch.time_ns < LONG_LAUNCH_NS ? HOST_COST_NS : GPU_COST_NS;
    if (*counted_ns >= RESOLVED_NS)
        return;
    tracing.novel_ns += work_ns;
    if (launch.start_ns + launch.time_ns >= tracing.counting_start_ns &&
        launch.start_ns < tracing.counting_end_ns)
        *counted_ns += (int32_t)credit_ns;
}

bool kw_account_buffer_request(void)
{
    tracing.request_count++;
    return tracing.has_schedule;
}

static void write_untraced_record(int64_t end_ns)
{
    const kw_rec_period period = {tracing.untraced_since_ns, end_ns};
    kw_stream_write_record(tracing.stream, KW_REC_UNTRACED, &period, sizeof period, nullptr, 0);
    tracing.untraced_since_ns = end_ns;
}

static void enable_tracing(void)
{
    if (!kw_cancel_detach() && !(kw_prepare_detach() && tracing.register_callbacks(&(kw_error){})))
        return;
    if (tracing.needs_calls)
        kw_trace_calls();
    if (!kw_trace_launches(&(kw_error){}))
        return;
    kw_traced_since_ns = kw_get_time_ns();
    write_untraced_record(kw_traced_since_ns);
    tracing.balance_ns = 0;
}

/* A profiler in the program takes over CUPTI's buffers and activity kinds. So tracing is disabled
 * only just after a buffer request has shown that this tracer still has them. */
static void disable_tracing_after_request(void)
{
    if (!tracing.is_switching_off)
        tracing.switch_request_count = tracing.request_count;
    tracing.is_switching_off = tracing.switch_request_count == tracing.request_count;
    if (tracing.is_switching_off)
        return;
    kw_traced_since_ns = INT64_MAX;
    tracing.untraced_since_ns = kw_get_time_ns();
    kw_stop_tracing(tracing.needs_calls);
    write_untraced_record(kw_get_time_ns());
    kw_request_detach();
}

static void attach_to_schedule(int64_t now_ns)
{
    kw_burst_control_close(tracing.control);
    tracing.control = kw_burst_control_open(tracing.directory);
    tracing.attached_ns = now_ns;
    tracing.has_schedule = kw_is_burst_control_alive(tracing.control, now_ns);
    if (tracing.has_schedule)
        tracing.control->restart_count++;
}

static void exchange_with_schedule(kw_burst_control *control, int64_t now_ns)
{
    const int64_t cost_ns = atomic_exchange(&tracing.cost_ns, 0);
    const unsigned range_count = kw_get_range_count();
    control->novel_ns += atomic_exchange(&tracing.novel_ns, 0);
    control->work_ns += atomic_exchange(&tracing.work_ns, 0);
    control->cost_ns += cost_ns;
    control->range_count += range_count - tracing.range_count;
    tracing.range_count = range_count;
    tracing.counting_start_ns = control->counting_start_ns;
    tracing.counting_end_ns = control->counting_end_ns;
    const double fraction = control->overhead_fraction,
                 balance_ns = (double)(tracing.balance_ns - cost_ns) +
                              fraction * (double)(now_ns - tracing.polled_ns),
                 max_ns = fraction * (double)MAX_SAVED_NS, min_ns = -fraction * (double)MAX_OWED_NS;
    tracing.balance_ns = (int64_t)(balance_ns > max_ns   ? max_ns
                                   : balance_ns < min_ns ? min_ns
                                                         : balance_ns);
}

/* Launches are logged individually in a burst, and also around it if tracing is switched. */
static void publish_burst_span(bool is_in_burst, int64_t now_ns)
{
    if (is_in_burst == (kw_burst_end_ns == INT64_MAX))
        return;
    if (is_in_burst)
        kw_burst_start_ns = now_ns;
    kw_burst_end_ns = is_in_burst ? INT64_MAX : now_ns;
}

static int64_t follow_schedule(int64_t now_ns)
{
    if (!kw_is_burst_control_alive(tracing.control, now_ns) &&
        now_ns - tracing.attached_ns >= REPORT_NS)
        attach_to_schedule(now_ns);
    const bool is_alive = kw_is_burst_control_alive(tracing.control, now_ns),
               is_in_burst = is_alive && tracing.control->requires_tracing;
    if (is_alive)
        exchange_with_schedule(tracing.control, now_ns);
    tracing.polled_ns = now_ns;

    /* The sampler may not have seen a new tracer's request for a first burst yet. */
    const bool is_required = !is_alive || is_in_burst || now_ns - tracing.attached_ns < REPORT_NS;
    if (is_required && !kw_is_tracing())
        enable_tracing();
    if (kw_is_tracing() && !is_required && tracing.balance_ns < 0)
        disable_tracing_after_request();
    else
        tracing.is_switching_off = false;
    publish_burst_span(is_in_burst || !kw_is_tracing(), now_ns);
    if (!kw_is_tracing() && now_ns - tracing.untraced_since_ns >= REPORT_NS)
        write_untraced_record(now_ns);
    if ((is_in_burst || tracing.is_switching_off) && kw_is_tracing() &&
        now_ns - tracing.flushed_ns >= BURST_FLUSH_NS) {
        kw_cupti.cuptiActivityFlushAll(0);
        tracing.flushed_ns = now_ns;
    }
    return tracing.is_switching_off ? SWITCHING_POLL_NS : POLL_NS;
}

int64_t kw_poll_burst_tracing(void)
{
    pthread_mutex_lock(&tracing.lock);
    const int64_t wait_ns = tracing.stream ? follow_schedule(kw_get_time_ns()) : POLL_NS;
    pthread_mutex_unlock(&tracing.lock);
    return wait_ns;
}

bool kw_start_burst_tracing(const char *directory, kw_stream *stream,
                            bool (*register_callbacks)(kw_error *err))
{
    pthread_mutex_lock(&tracing.lock);
    const bool is_in_bursts = getenv(KW_ENV_OVERHEAD) != nullptr;
    kw_traced_since_ns = 0;
    tracing.needs_calls = tracing.is_switching_off = false;
    if (is_in_bursts) {
        snprintf(tracing.directory, sizeof tracing.directory, "%s", directory);
        memset(tracing.counted_ns, 0, sizeof tracing.counted_ns);
        tracing.stream = stream;
        tracing.register_callbacks = register_callbacks;
        if (getenv(KW_ENV_DETACH) && !kw_prepare_detach())
            kw_stream_write_note(
                stream,
                "--detach has no effect on a process in which another tool subscribes to CUPTI");
        tracing.counting_end_ns = INT64_MAX;
        tracing.polled_ns = kw_get_time_ns();
        attach_to_schedule(tracing.polled_ns);
    }
    pthread_mutex_unlock(&tracing.lock);
    return is_in_bursts;
}

void kw_stop_burst_tracing(void)
{
    pthread_mutex_lock(&tracing.lock);
    if (tracing.stream && !kw_is_tracing())
        write_untraced_record(kw_get_time_ns());
    kw_cancel_detach();
    tracing.stream = nullptr;
    pthread_mutex_unlock(&tracing.lock);
}

void kw_request_call_tracing(void)
{
    pthread_mutex_lock(&tracing.lock);
    tracing.needs_calls = true;
    if (kw_is_tracing())
        kw_trace_calls();
    pthread_mutex_unlock(&tracing.lock);
}
