/* The tracer: CUDA loads it into the user's program, where it logs each kernel launch and copy. It
 * never prints or terminates the program. Errors become notes in the capture. */
#include "profiler/nvidia/tracer/tracer.h"

#include "common/base.h"
#include "profiler/logging/launch_log.h"
#include "profiler/logging/range_log.h"
#include "profiler/nvidia/libraries.h"
#include "profiler/nvidia/pytorch/labeller.h"
#include "profiler/nvidia/tracer/activity_records.h"
#include "profiler/nvidia/tracer/burst_tracing.h"
#include "profiler/nvidia/tracer/cupti_detach.h"
#include "profiler/nvidia/tracer/replayer.h"
#include "profiler/nvidia/tracing_support.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

constexpr unsigned BUFFER_BYTES = 1u << 20;
/* In bursts, only this much of a buffer is used, so that launches are reported sooner. */
constexpr unsigned BURST_BUFFER_BYTES = 1u << 17;
constexpr int64_t FLUSH_NS = 500 * KW_MS;
constexpr int64_t DRIFT_PERIOD_NS = 50 * KW_MS; /* between measurements of a clock that drifts */

/* `records` is first, because a profiler in the program can receive the buffer and free it. */
typedef struct {
    uint8_t records[BUFFER_BYTES];
    unsigned step_count; /* tracer.step_count when CUPTI requested the buffer */
} activity_buffer;

static struct {
    pid_t pid;
    kw_stream stream;
    int64_t from_ns, until_ns;
    atomic_bool is_in_bursts;

    pthread_mutex_t flush_lock; /* held during a flush; guards the next four fields */
    bool finished, devices_written, has_hidden_gpu, is_replaying;
    uint64_t checked_ordinals;

    _Atomic uint64_t used_ordinals; /* bit mask of the GPUs with launches */
    const char *sampled_gpus;       /* the value of KW_ENV_GPUS */

    kw_shape_log shapes;
    atomic_size_t lost_launch_count;
    atomic_bool was_out_of_memory;

    pthread_mutex_t log_lock;
    kw_launch_log log;
    kw_cupti_clock clock;
    atomic_uint step_count; /* of CUPTI's clock */
    atomic_bool has_lost_buffer_to_step;

    pthread_mutex_t pool_lock;
    activity_buffer *buffer_pool[8];
    size_t pool_count;
} tracer = {.flush_lock = PTHREAD_MUTEX_INITIALIZER,
            .shapes = {.stream = &tracer.stream, .lock = PTHREAD_MUTEX_INITIALIZER},
            .log_lock = PTHREAD_MUTEX_INITIALIZER,
            .log.stream = &tracer.stream,
            .pool_lock = PTHREAD_MUTEX_INITIALIZER};

static void log_activity(const CUpti_Activity *activity)
{
    if (activity->kind == CUPTI_ACTIVITY_KIND_DRIVER ||
        activity->kind == CUPTI_ACTIVITY_KIND_RUNTIME) {
        const CUpti_ActivityAPI *call = (const void *)activity;
        const int64_t t_ns = kw_convert_cupti_time(&tracer.clock, call->start);
        if (kw_convert_cupti_time(&tracer.clock, call->end) >= tracer.from_ns &&
            kw_is_valid_time(t_ns))
            kw_log_call(&tracer.log,
                        (kw_rec_call){.t_ns = t_ns, .correlation = call->correlationId});
        return;
    }
    kw_registered_shape key;
    kw_rec_launch launch;
    uint32_t correlation;
    if (!kw_read_activity(activity, &tracer.clock, &key, &launch, &correlation))
        return;
    const bool timed = launch.start_ns > 0 && launch.time_ns >= 0;
    if (timed &&
        (launch.start_ns + launch.time_ns < tracer.from_ns || launch.start_ns > tracer.until_ns))
        return;
    if (tracer.is_replaying) /* a replay's key comes from the launch call, which lacks these */
        key.shared_bytes = key.register_count = 0;
    const uint64_t ordinal_bit = UINT64_C(1) << key.shape.ordinal % KW_MAX_GPUS;
    if (!(tracer.used_ordinals & ordinal_bit))
        tracer.used_ordinals |= ordinal_bit;
    if (!timed || !kw_register_shape(&tracer.shapes, &key)) {
        tracer.lost_launch_count++;
        if (timed)
            tracer.was_out_of_memory = true;
        return;
    }
    launch.shape = key.id;
    if (tracer.is_in_bursts)
        kw_account_launch(key.name, launch);
    kw_log_launch(&tracer.log, launch, correlation);
}

static void update_clock(void)
{
    pthread_mutex_lock(&tracer.log_lock);
    tracer.step_count += !kw_cupti_clock_update(&tracer.clock);
    pthread_mutex_unlock(&tracer.log_lock);
}

/* CUPTI interpolates GPU times between readings of its clock, so no time in a buffer that was in
 * use during a step is reliable. */
static void log_buffer(activity_buffer *buffer, size_t valid_bytes)
{
    update_clock();
    pthread_mutex_lock(&tracer.log_lock);
    const bool spans_step = buffer->step_count != tracer.step_count;
    if (spans_step && valid_bytes)
        tracer.has_lost_buffer_to_step = true;
    for (CUpti_Activity *activity = nullptr;
         !spans_step && kw_cupti.cuptiActivityGetNextRecord(buffer->records, valid_bytes,
                                                            &activity) == CUPTI_SUCCESS;)
        log_activity(activity);
    kw_launch_log_flush(&tracer.log, 0);
    pthread_mutex_unlock(&tracer.log_lock);
}

static void flush_logs(bool is_last)
{
    pthread_mutex_lock(&tracer.log_lock);
    kw_schedule_update(&tracer.log.schedule);
    kw_launch_log_flush(&tracer.log, is_last ? INT64_MAX : kw_get_time_ns() - 2 * FLUSH_NS);
    pthread_mutex_unlock(&tracer.log_lock);
    kw_range_log_flush(is_last);
}

static void on_first_range(void)
{
    tracer.log.needs_calls = true;
    kw_request_call_tracing();
}

/* Runs on a launching thread, so it reuses an already mapped buffer. CUPTI still zeroes it: the
 * attribute that disables zeroing would also affect a profiler in the program. */
static void CUPTIAPI on_buffer_requested(uint8_t **records, size_t *bytes, size_t *max_records)
{
    pthread_mutex_lock(&tracer.pool_lock);
    activity_buffer *buffer = tracer.pool_count ? tracer.buffer_pool[--tracer.pool_count] : nullptr;
    pthread_mutex_unlock(&tracer.pool_lock);
    if (!buffer)
        buffer = malloc(sizeof *buffer);
    if (buffer)
        buffer->step_count = tracer.step_count;
    else
        tracer.was_out_of_memory = true;
    *records = buffer ? buffer->records : nullptr;
    const bool has_schedule = kw_account_buffer_request();
    *bytes = !buffer ? 0 : has_schedule ? BURST_BUFFER_BYTES : BUFFER_BYTES;
    *max_records = 0;
}

static void CUPTIAPI on_buffer_completed(CUcontext context, uint32_t stream, uint8_t *records,
                                         size_t, size_t valid_bytes)
{
    activity_buffer *buffer = (void *)records;
    size_t dropped = 0;
    kw_cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
    tracer.lost_launch_count += dropped;
    if (!buffer)
        return;
    log_buffer(buffer, valid_bytes);

    pthread_mutex_lock(&tracer.pool_lock);
    if (tracer.pool_count < KW_COUNT(tracer.buffer_pool)) {
        tracer.buffer_pool[tracer.pool_count++] = buffer;
        buffer = nullptr;
    }
    pthread_mutex_unlock(&tracer.pool_lock);
    free(buffer);
}

/* Writes the UUID of each CUDA ordinal, since ordinals differ between processes. The queries fail
 * until cuInit, which loads this tracer, has returned. */
static void log_devices(void)
{
    int count = 0;
    if (tracer.devices_written || kw_cuda.cuDeviceGetCount(&count) != CUDA_SUCCESS)
        return;
    for (int ordinal = 0; ordinal < count; ordinal++) {
        char uuid[KW_UUID_BYTES];
        if (!kw_get_cuda_uuid(ordinal, uuid))
            return;
        kw_stream_write_record(&tracer.stream, KW_REC_DEVICE, &(kw_rec_index){(uint32_t)ordinal},
                               sizeof(kw_rec_index), uuid, sizeof uuid);
        kw_error unsupported;
        if (!kw_check_tracing_support(ordinal, &unsupported))
            kw_stream_write_note(&tracer.stream, unsupported.message);
    }
    tracer.devices_written = true;
}

/* A program that overrides CUDA_VISIBLE_DEVICES can use a GPU that no sampler reads. Writes a note
 * for each such GPU. */
static void check_used_gpus(void)
{
    const uint64_t ordinals = tracer.used_ordinals & ~tracer.checked_ordinals;
    tracer.checked_ordinals |= ordinals;
    for (int ordinal = 0; tracer.sampled_gpus && ordinal < KW_MAX_GPUS; ordinal++) {
        char uuid[KW_UUID_BYTES];
        if (!(ordinals >> ordinal & 1) || !kw_get_cuda_uuid(ordinal, uuid) ||
            strstr(tracer.sampled_gpus, uuid))
            continue;
        kw_error note;
        kw_error_set(&note,
                     "the program used %s, which is hidden from kernwatt, so the run is partial "
                     "and that GPU has no energy; include it in kernwatt's CUDA_VISIBLE_DEVICES",
                     uuid);
        kw_stream_write_note(&tracer.stream, note.message);
        tracer.has_hidden_gpu = true;
    }
}

static void finish_tracing(void)
{
    /* A forked child inherits this handler, but not CUPTI's threads: a flush there would hang. */
    if (getpid() != tracer.pid)
        return;
    pthread_mutex_lock(&tracer.flush_lock);
    if (!tracer.finished) {
        kw_stop_burst_tracing();
        kw_labeller_stop();
        log_devices();
        if (!kw_is_detaching())
            kw_cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
        flush_logs(true);
        check_used_gpus();
        if (tracer.lost_launch_count > kw_get_replay_count())
            kw_stream_write_note(&tracer.stream,
                                 "some launches were not traced: CUPTI dropped them, or "
                                 "they were still running when tracing ended");
        if (tracer.was_out_of_memory)
            kw_stream_write_note(&tracer.stream, "a process ran out of memory, and lost launches");
        if (tracer.has_lost_buffer_to_step)
            kw_stream_write_note(&tracer.stream,
                                 "the system clock was set during the run, so the launches near "
                                 "that time are not kept, and their work is unattributed");
        kw_error ignored;
        kw_stream_close(&tracer.stream,
                        !tracer.was_out_of_memory && !tracer.has_hidden_gpu &&
                            !tracer.has_lost_buffer_to_step,
                        &ignored);
        tracer.finished = true;
    }
    pthread_mutex_unlock(&tracer.flush_lock);
}

/* Follows the burst schedule meanwhile, if there is one. */
static void sleep_and_switch(int64_t duration_ns)
{
    const int64_t end_ns = kw_get_time_ns() + duration_ns;
    while (tracer.is_in_bursts && kw_get_time_ns() < end_ns)
        kw_sleep_ns(kw_poll_burst_tracing());
    kw_sleep_ns(end_ns - kw_get_time_ns());
}

/* Sleeps for FLUSH_NS, and meanwhile measures a clock that drifts. */
static void wait_for_next_flush(void)
{
    const int64_t period_ns = tracer.clock.is_realtime ? FLUSH_NS : DRIFT_PERIOD_NS;
    for (int64_t slept_ns = 0; slept_ns < FLUSH_NS; slept_ns += period_ns) {
        sleep_and_switch(period_ns);
        pthread_mutex_lock(&tracer.flush_lock);
        if (!tracer.finished && !kw_is_detaching())
            update_clock();
        pthread_mutex_unlock(&tracer.flush_lock);
    }
}

/* CUPTI's periodic flush returns only full buffers, and _exit skips atexit handlers, so this thread
 * flushes every FLUSH_NS. */
static void *run_flush_thread(void *)
{
    bool devices_written = false;
    while (kw_get_time_ns() - 2 * FLUSH_NS < tracer.until_ns) {
        if (devices_written)
            wait_for_next_flush();
        else
            kw_sleep_ns(20 * KW_MS);
        pthread_mutex_lock(&tracer.flush_lock);
        if (!tracer.finished) {
            if (devices_written && !kw_is_detaching())
                kw_cupti.cuptiActivityFlushAll(0);
            flush_logs(false);
            log_devices();
            check_used_gpus();
        }
        devices_written = tracer.devices_written;
        pthread_mutex_unlock(&tracer.flush_lock);
    }
    pthread_mutex_lock(&tracer.flush_lock);
    kw_stop_burst_tracing();
    if (!tracer.finished && !kw_is_detaching())
        kw_stop_tracing(tracer.log.needs_calls);
    pthread_mutex_unlock(&tracer.flush_lock);
    kw_sleep_ns(FLUSH_NS); /* wait for queued launches */
    finish_tracing();
    return nullptr;
}

static int64_t get_env_integer(const char *name, int64_t default_value)
{
    const char *text = getenv(name);
    return text ? strtoll(text, nullptr, 10) : default_value;
}

static bool register_callbacks(kw_error *err)
{
    return kw_cupti_check(
        kw_cupti.cuptiActivityRegisterCallbacks(on_buffer_requested, on_buffer_completed),
        "cuptiActivityRegisterCallbacks", err);
}

static bool start_tracing(kw_error *err)
{
    const int64_t exact = get_env_integer(KW_ENV_EXACT, 0);
    if (!kw_cuda_open(err) || !(exact ? kw_cupti_open(err) : kw_cupti_open_tracing(err)))
        return false;
    tracer.is_replaying = exact != 0;
    kw_cupti_clock_start(&tracer.clock);
    if (!register_callbacks(err) || !kw_trace_launches(err))
        return false;
    tracer.is_in_bursts =
        kw_start_burst_tracing(getenv(KW_ENV_CAPTURE), &tracer.stream, register_callbacks);
    kw_range_log_open(&tracer.stream, &tracer.log.schedule, tracer.from_ns, tracer.until_ns,
                      on_first_range);
    if (exact)
        kw_replayer_start(&tracer.shapes, exact > 1, tracer.from_ns, tracer.until_ns);
    else
        tracer.log.needs_correlations = kw_labeller_start(&tracer.stream, &tracer.log.schedule);

    static bool has_started;
    if (has_started)
        return true;
    has_started = true;
    atexit(finish_tracing);
    /* Block all signals in the new thread, so that the program's threads receive them. */
    sigset_t all_signals, old_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_SETMASK, &all_signals, &old_mask);
    pthread_t thread;
    if (pthread_create(&thread, nullptr, run_flush_thread, nullptr) == 0)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &old_mask, nullptr);
    return true;
}

/* Discards the state of the previous stream. */
static void reset_tracer(void)
{
    tracer.finished = tracer.devices_written = tracer.has_hidden_gpu = false;
    tracer.was_out_of_memory = tracer.has_lost_buffer_to_step = false;
    tracer.checked_ordinals = tracer.used_ordinals = tracer.lost_launch_count = 0;
    free((void *)tracer.sampled_gpus);
    kw_shape_log_reset(&tracer.shapes);
    kw_launch_log_reset(&tracer.log);
}

static bool open_stream_and_trace(kw_error *err)
{
    const char *directory = getenv(KW_ENV_CAPTURE);
    tracer.from_ns = get_env_integer(KW_ENV_FROM, 0);
    tracer.until_ns = get_env_integer(KW_ENV_UNTIL, INT64_MAX);
    if (!directory || kw_get_time_ns() > tracer.until_ns)
        return kw_fail(err, "no recording is in progress");
    if (!kw_stream_open(&tracer.stream, directory, "tracer", err))
        return false;
    tracer.pid = getpid();
    reset_tracer();
    const char *sampled_gpus = getenv(KW_ENV_GPUS);
    tracer.sampled_gpus = sampled_gpus ? strdup(sampled_gpus) : nullptr;
    tracer.log.schedule = kw_read_schedule_from_environment();
    if (start_tracing(err))
        return true;
    kw_error note;
    kw_error_set(&note, "a process was not traced: %s", err->message);
    kw_stream_write_note(&tracer.stream, note.message);
    tracer.finished = true;
    return false;
}

bool kw_tracer_start(kw_error *err)
{
    if (tracer.pid && tracer.pid != getpid())
        return kw_fail(err, "this process was forked from a traced one, so it cannot be traced");
    pthread_mutex_lock(&tracer.flush_lock);
    const bool ok = open_stream_and_trace(err);
    pthread_mutex_unlock(&tracer.flush_lock);
    return ok;
}

void kw_tracer_stop(void)
{
    if (tracer.pid != getpid())
        return;
    pthread_mutex_lock(&tracer.flush_lock);
    const bool is_tracing = !tracer.finished;
    kw_stop_burst_tracing();
    if (is_tracing && !kw_is_detaching())
        kw_stop_tracing(tracer.log.needs_calls);
    pthread_mutex_unlock(&tracer.flush_lock);
    if (is_tracing)
        finish_tracing();
    else /* after a failed start, the stream is still open */
        kw_stream_close(&tracer.stream, false, &(kw_error){});
}

/* The driver calls this from cuInit, in each process that has CUDA_INJECTION64_PATH set. */
__attribute__((visibility("default"))) int InitializeInjection(void);

int InitializeInjection(void)
{
    if (!tracer.pid)
        kw_tracer_start(&(kw_error){});
    return 1;
}
