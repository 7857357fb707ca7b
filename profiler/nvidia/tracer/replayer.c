#include "profiler/nvidia/tracer/replayer.h"

#include "common/base.h"
#include "profiler/logging/replay_plan.h"
#include "profiler/nvidia/device.h"
#include "profiler/nvidia/tracer/launch_call.h"
#include "profiler/nvidia/tracer/range_session.h"

#include <cupti_driver_cbid.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

constexpr int MAX_CONSECUTIVE_FAILURES = 3;

/* The role of a driver call in replay, by the prefix of its name. The first match applies. */
typedef enum {
    NOT_INTERCEPTED,
    LAUNCHES,
    SHARES_MEMORY,
    CREATES_GREEN_CONTEXT,
    BEGINS_CAPTURE,
    ENDS_CAPTURE,
    ROLE_COUNT
} role;
static const struct {
    const char *prefix;
    role role;
} roles[] = {
    {"cuIpc", SHARES_MEMORY},
    {"cuCtxEnablePeerAccess", SHARES_MEMORY},
    {"cuMemHostRegister", SHARES_MEMORY},
    {"cuMemExport", SHARES_MEMORY},
    {"cuMemImport", SHARES_MEMORY},
    {"cuMemPoolExport", SHARES_MEMORY},
    {"cuMemPoolImport", SHARES_MEMORY},
    {"cuMulticastBind", SHARES_MEMORY},
    {"cuImportExternal", SHARES_MEMORY},
    {"cuStreamWaitValue", SHARES_MEMORY},
    {"cuGreenCtxCreate", CREATES_GREEN_CONTEXT},
    {"cuStreamBeginCapture", BEGINS_CAPTURE},
    {"cuStreamEndCapture", ENDS_CAPTURE},
    {"cuLaunch", LAUNCHES},
    {"cuGraphLaunch", LAUNCHES},
};

static const char *const stop_causes[ROLE_COUNT] = {
    [SHARES_MEMORY] =
        "it shares memory with another GPU or process, so its kernels may wait on them",
    [CREATES_GREEN_CONTEXT] = "it uses a green context, in which CUPTI cannot replay a kernel"};

/* Kernels of these libraries wait for other GPUs and processes. */
static const char *const collectives[] = {"nccl", "nvshmem"};

typedef struct {
    kw_shape_plan plan;
    off_t epoch;
    CUevent blocking_event; /* for a kernel that can block: recorded after its latest launch */
} shape_state;

static struct {
    kw_shape_log *shapes;
    int64_t from_ns, until_ns;
    role call_roles[CUPTI_DRIVER_TRACE_CBID_SIZE];

    /* The range profiler counts every launch of the context, so other threads must wait. Each
     * intercepted call holds a read lock, and a replay holds the write lock. */
    pthread_rwlock_t driver_lock;
    kw_range_session sessions[KW_MAX_GPUS]; /* these and `failure_count` need the write lock */
    int failure_count;
    atomic_size_t count;

    pthread_mutex_t lock; /* guards the following fields */
    bool has_stopped;
    int graph_capture_count;
    kw_replay_plan plan;
    shape_state *states;
    size_t state_count, blocking_count;
    int64_t epoch_read_ns;
    off_t epoch;
} replayer = {.driver_lock = PTHREAD_RWLOCK_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};

/* This thread's current driver call. Nested calls, by CUPTI or by this file, are ignored. */
static thread_local struct {
    int depth;
    bool is_replayed;
    kw_rec_replay replay;
    kw_range_set set;
    CUevent blocking_event;
    CUstream stream;
} current;

static void stop_replaying(const char *cause)
{
    kw_error note;
    kw_error_set(&note, "replay stopped in a process: %s", cause);
    if (!replayer.has_stopped)
        kw_stream_write_note(replayer.shapes->stream, note.message);
    replayer.has_stopped = true;
}

/* The epoch is the size of the windows file. Replay plans restart in each epoch, because a kernel
 * can do different work in each window. */
static off_t get_current_epoch(int64_t now_ns)
{
    if (now_ns - replayer.epoch_read_ns > KW_MS) {
        const char *path = getenv(KW_ENV_WINDOWS);
        struct stat file;
        if (path && stat(path, &file) == 0 && file.st_size != replayer.epoch) {
            replayer.epoch = file.st_size;
            replayer.plan.shape_count = 0;
        }
        replayer.epoch_read_ns = now_ns;
    }
    return replayer.epoch;
}

static shape_state *get_shape_state(uint32_t id)
{
    if (id >= replayer.state_count) {
        const size_t count = 2 * (size_t)id + 64;
        shape_state *states = reallocarray(replayer.states, count, sizeof *states);
        if (!states)
            return nullptr;
        memset(states + replayer.state_count, 0, (count - replayer.state_count) * sizeof *states);
        replayer.states = states;
        replayer.state_count = count;
    }
    return &replayer.states[id];
}

/* A replay waits for all earlier work, so it would deadlock if that work waited for this thread. */
static bool is_blocking_kernel_running(void)
{
    for (size_t i = 0; replayer.blocking_count && i < replayer.state_count; i++)
        if (replayer.states[i].blocking_event &&
            kw_cuda.cuEventQuery(replayer.states[i].blocking_event) == CUDA_ERROR_NOT_READY)
            return true;
    return false;
}

static bool is_collective(const char *name)
{
    for (size_t i = 0; i < KW_COUNT(collectives); i++)
        if (strstr(name, collectives[i]))
            return true;
    return false;
}

/* If it returns true, the caller holds the write lock of `driver_lock`. A replay that cannot start
 * now stays due for the shape's next launch. */
static bool try_acquire_replay(const kw_launch_call *call)
{
    const int64_t now_ns = kw_get_time_ns();
    shape_state *state = get_shape_state(call->key.id);
    if (!state || replayer.has_stopped || replayer.graph_capture_count ||
        now_ns > replayer.until_ns)
        return false;
    if (state->epoch != get_current_epoch(now_ns))
        *state = (shape_state){.epoch = replayer.epoch, .blocking_event = state->blocking_event};
    if (!state->blocking_event && kw_plan_launch(&replayer.plan, &state->plan)) {
        kw_error cause;
        if (!kw_check_replay_support((int)call->key.shape.ordinal, &cause)) {
            stop_replaying(cause.message);
        } else if (is_collective(call->key.name) || kw_has_host_pointer_argument(call)) {
            replayer.blocking_count++;
            if (kw_cuda.cuEventCreate(&state->blocking_event, CU_EVENT_DISABLE_TIMING) !=
                CUDA_SUCCESS)
                stop_replaying("cuEventCreate failed");
        } else if (now_ns >= replayer.from_ns && !is_blocking_kernel_running() &&
                   pthread_rwlock_trywrlock(&replayer.driver_lock) == 0) {
            current.set =
                kw_plan_replay(&replayer.plan, &state->plan) ? KW_SET_CACHE_HITS : KW_SET_ENERGY;
            return true;
        }
    }
    current.blocking_event = state->blocking_event;
    current.stream = call->stream;
    return false;
}

static bool open_session(CUcontext context, uint32_t ordinal, kw_error *err)
{
    kw_range_session *session = &replayer.sessions[ordinal];
    if (context == session->context)
        return true;
    kw_range_close(session);
    char uuid[KW_UUID_BYTES];
    if (!kw_get_cuda_uuid((int)ordinal, uuid))
        return kw_fail(err, "CUDA cannot identify GPU %u", ordinal);
    kw_stream *stream = replayer.shapes->stream;
    kw_stream_write_record(stream, KW_REC_DEVICE, &(kw_rec_index){ordinal}, sizeof(kw_rec_index),
                           uuid, sizeof uuid);
    return kw_range_open(session, context, ordinal, stream, err);
}

static void count_failure(const kw_error *err)
{
    pthread_mutex_lock(&replayer.lock);
    if (++replayer.failure_count >= MAX_CONSECUTIVE_FAILURES)
        stop_replaying(err->message);
    pthread_mutex_unlock(&replayer.lock);
}

static bool begin_replay(CUpti_CallbackId id, const CUpti_CallbackData *data)
{
    kw_launch_call call;
    CUdevice ordinal;
    if (!kw_read_launch_call(id, data, &call) || kw_cuda.cuCtxGetDevice(&ordinal) != CUDA_SUCCESS ||
        ordinal >= KW_MAX_GPUS)
        return false;
    call.key.shape.ordinal = (uint32_t)ordinal;
    pthread_mutex_lock(&replayer.lock);
    const bool is_acquired =
        kw_register_shape(replayer.shapes, &call.key) && try_acquire_replay(&call);
    pthread_mutex_unlock(&replayer.lock);
    if (!is_acquired)
        return false;

    kw_cuda.cuCtxSynchronize();
    current.replay = (kw_rec_replay){
        .start_ns = kw_get_time_ns(), .gpu = (uint32_t)ordinal, .shape = call.key.id};
    kw_cupti.cuptiGetStreamIdEx(data->context, call.stream, 0, &current.replay.stream);
    kw_error err;
    if (open_session(data->context, (uint32_t)ordinal, &err) &&
        kw_range_begin(&replayer.sessions[ordinal], current.set, &err))
        return true;
    count_failure(&err);
    pthread_rwlock_unlock(&replayer.driver_lock);
    return false;
}

static void end_replay(void)
{
    float counts[KW_MAX_COUNTERS];
    kw_error err;
    kw_range_session *session = &replayer.sessions[current.replay.gpu];
    if (!kw_range_end(session, &current.replay.time_ns, counts, &err)) {
        count_failure(&err);
        return;
    }
    replayer.failure_count = 0;
    replayer.count++;
    current.replay.end_ns = kw_get_time_ns();
    kw_stream_write_record(replayer.shapes->stream, KW_REC_REPLAY, &current.replay,
                           sizeof current.replay, counts, session->counter_count * sizeof *counts);
}

static void on_call_entry(CUpti_CallbackId id, const CUpti_CallbackData *data)
{
    current.blocking_event = nullptr;
    current.is_replayed = begin_replay(id, data);
    if (current.is_replayed)
        return;
    pthread_rwlock_rdlock(&replayer.driver_lock);
    const char *stop_cause = stop_causes[replayer.call_roles[id]];
    if (stop_cause) {
        pthread_mutex_lock(&replayer.lock);
        kw_error cause;
        kw_error_set(&cause, "%s (%s); record it without --exact", stop_cause, data->functionName);
        stop_replaying(cause.message);
        pthread_mutex_unlock(&replayer.lock);
    }
}

static void on_call_exit(CUpti_CallbackId id, const CUpti_CallbackData *data)
{
    const role call_role = replayer.call_roles[id];
    if (current.is_replayed)
        end_replay();
    if (current.blocking_event)
        kw_cuda.cuEventRecord(current.blocking_event, current.stream);
    if (call_role == BEGINS_CAPTURE || call_role == ENDS_CAPTURE) {
        const CUresult result = *(const CUresult *)data->functionReturnValue;
        pthread_mutex_lock(&replayer.lock);
        if (result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
            replayer.graph_capture_count += call_role == BEGINS_CAPTURE ? 1 : -1;
        pthread_mutex_unlock(&replayer.lock);
    }
    pthread_rwlock_unlock(&replayer.driver_lock);
}

static void CUPTIAPI on_call(void *, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void *details)
{
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) { /* a context is about to be destroyed */
        pthread_rwlock_wrlock(&replayer.driver_lock);
        current.depth++;
        for (size_t i = 0; i < KW_MAX_GPUS; i++)
            if (replayer.sessions[i].context == ((const CUpti_ResourceData *)details)->context)
                kw_range_close(&replayer.sessions[i]);
        current.depth--;
        pthread_rwlock_unlock(&replayer.driver_lock);
        return;
    }
    const CUpti_CallbackData *data = details;
    if (data->callbackSite == CUPTI_API_ENTER) {
        if (++current.depth == 1)
            on_call_entry(id, data);
    } else {
        if (current.depth == 1)
            on_call_exit(id, data);
        current.depth -= current.depth > 0;
    }
}

static role find_call_role(const char *name)
{
    for (size_t i = 0; i < KW_COUNT(roles); i++)
        if (strncmp(name, roles[i].prefix, strlen(roles[i].prefix)) == 0)
            return roles[i].role;
    return NOT_INTERCEPTED;
}

void kw_replayer_start(kw_shape_log *shapes, bool counts_hits, int64_t from_ns, int64_t until_ns)
{
    replayer.shapes = shapes;
    replayer.plan.counts_hits = counts_hits;
    replayer.from_ns = from_ns;
    replayer.until_ns = until_ns;
    CUpti_SubscriberHandle subscriber;
    kw_error err;
    bool ok =
        kw_cupti_check(kw_cupti.cuptiSubscribe(&subscriber, on_call, nullptr), "cuptiSubscribe",
                       &err) &&
        kw_cupti_check(kw_cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                                                    CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING),
                       "cuptiEnableCallback", &err);
    for (CUpti_CallbackId id = 1; ok && id < KW_COUNT(replayer.call_roles); id++) {
        const char *name = nullptr;
        kw_cupti.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name);
        replayer.call_roles[id] = name ? find_call_role(name) : NOT_INTERCEPTED;
        ok = replayer.call_roles[id] == NOT_INTERCEPTED ||
             kw_cupti_check(
                 kw_cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id),
                 "cuptiEnableCallback", &err);
    }
    if (!ok)
        stop_replaying(err.message);
}

size_t kw_get_replay_count(void)
{
    return replayer.count;
}
