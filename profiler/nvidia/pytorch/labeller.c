#include "profiler/nvidia/pytorch/labeller.h"

#include "common/base.h"
#include "profiler/logging/tracing_state.h"
#include "profiler/nvidia/libraries.h"
#include "profiler/nvidia/pytorch/label_log.h"
#include "profiler/nvidia/pytorch/operator_stack.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

constexpr int64_t TICK_NS = 10 * KW_MS;
constexpr int64_t IMPORT_POLL_NS = 250 * KW_MS;
/* Labelling spends a credit of time, which grows at the cost fraction. A window opens with
 * MIN_CREDIT_NS, and overdraws until its labels repeat, so that it has a whole iteration. */
constexpr int64_t MAX_CREDIT_NS = 150 * KW_MS;
constexpr int64_t MIN_CREDIT_NS = 10 * KW_MS;
constexpr int64_t MAX_DEBT_NS = 300 * KW_MS;
constexpr int64_t MAX_PROBE_DEBT_NS = 200 * KW_MS;
constexpr int PROBE_CALL_COUNT = 100;
/* Operators that launch nothing, as in preprocessing, end the window after this cost. */
constexpr int64_t MAX_HOST_ONLY_COST_NS = 10 * KW_MS;

typedef enum {
    CLOSED,
    ARMED, /* the next launch opens a window */
    OPEN
} window_state;

typedef enum { IGNORED, LAUNCH, GRAPH_LAUNCH, BEGIN_CAPTURE, END_CAPTURE } call_role;

constexpr size_t MAX_CALL_IDS = 2048;
static const CUpti_CallbackDomain domains[] = {CUPTI_CB_DOMAIN_DRIVER_API,
                                               CUPTI_CB_DOMAIN_RUNTIME_API};

static struct {
    pthread_mutex_t lock; /* guards this struct, and the observer. It precedes CUPTI's locks. */
    pthread_cond_t changed;
    bool has_thread, is_forked_child;
    kw_stream *stream;    /* NULL while stopped */
    double cost_fraction; /* of the time; 1 labels every launch */
    kw_schedule schedule;
    uint64_t request_count, served_count; /* of immediate ticks */

    kw_hook_status hook_status;
    kw_error hook_error;
    CUpti_SubscriberHandle subscriber;
    bool is_subscribed, has_failed;
    uint8_t roles[KW_COUNT(domains)][MAX_CALL_IDS]; /* call_role */
    int64_t credit_ns, host_only_cost_ns, tick_ns;
    /* These describe the latest window. */
    bool is_probe;
    int64_t burst_start_ns;
    kw_label_counts counts_at_start;
} labeller = {.lock = PTHREAD_MUTEX_INITIALIZER,
              .changed = PTHREAD_COND_INITIALIZER,
              .hook_status = KW_HOOK_NOT_READY};

/* CUPTI's callbacks take only this lock, which is never held during a call of CUPTI. */
static struct {
    pthread_mutex_t lock;
    _Atomic window_state state;
    atomic_int capture_count; /* of the CUDA graphs that are being captured */
    bool has_python_exited;
    atomic_bool has_launched; /* since the previous tick */
} window = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* A CUDA graph is named after its operators, so they are tracked during each capture. */
static void update_observer(void)
{
    const bool is_enabled =
        (window.state == OPEN || window.capture_count) && !window.has_python_exited;
    kw_set_operator_tracking(is_enabled);
    kw_set_observer_enabled(is_enabled);
}

/* Changes the state to `state` if it is `expected`. */
static void change_window_state(window_state expected, window_state state)
{
    pthread_mutex_lock(&window.lock);
    if (window.state == expected) {
        kw_start_label_window();
        window.state = state;
        update_observer();
    }
    pthread_mutex_unlock(&window.lock);
}

static void on_capture_call(call_role role)
{
    pthread_mutex_lock(&window.lock);
    const bool was_capturing = window.capture_count > 0;
    window.capture_count += role == BEGIN_CAPTURE ? 1 : -was_capturing;
    if (window.capture_count && !was_capturing)
        kw_begin_graph_capture();
    if (!window.capture_count && was_capturing && !window.has_python_exited)
        kw_end_graph_capture();
    update_observer();
    pthread_mutex_unlock(&window.lock);
}

static void CUPTIAPI on_call(void *, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void *details)
{
    const CUpti_CallbackData *call = details;
    const call_role role = labeller.roles[domain != domains[0]][id % MAX_CALL_IDS];
    if (role == BEGIN_CAPTURE || role == END_CAPTURE) {
        if (call->callbackSite == CUPTI_API_EXIT &&
            (role == END_CAPTURE || *(const CUresult *)call->functionReturnValue == CUDA_SUCCESS))
            on_capture_call(role);
    } else if (call->callbackSite == CUPTI_API_ENTER) {
        window.has_launched = true;
        if (window.state == OPEN)
            kw_label_launch_call(call->correlationId, role == GRAPH_LAUNCH);
    } else if (window.state == ARMED) {
        change_window_state(ARMED, OPEN);
    }
}

/* The runtime captures through the driver, so only the driver's capture calls are used. */
static call_role find_call_role(const char *name)
{
    return strstr(name, "cuStreamBeginCapture")               ? BEGIN_CAPTURE
           : strstr(name, "cuStreamEndCapture")               ? END_CAPTURE
           : strstr(name, "GraphLaunch")                      ? GRAPH_LAUNCH
           : strstr(name, "Graph") || strstr(name, "Host")    ? IGNORED
           : strstr(name, "Launch") || strstr(name, "Memcpy") ? LAUNCH
                                                              : IGNORED;
}

static void enable_callbacks(call_role first, call_role last, bool is_enabled)
{
    for (size_t d = 0; d < KW_COUNT(domains); d++)
        for (CUpti_CallbackId id = 0; id < MAX_CALL_IDS; id++)
            if (labeller.roles[d][id] >= first && labeller.roles[d][id] <= last)
                kw_cupti.cuptiEnableCallback(is_enabled, labeller.subscriber, domains[d], id);
}

static bool subscribe(kw_error *err)
{
    const CUpti_CallbackId id_counts[] = {CUPTI_DRIVER_TRACE_CBID_SIZE,
                                          CUPTI_RUNTIME_TRACE_CBID_SIZE};
    static_assert(CUPTI_DRIVER_TRACE_CBID_SIZE <= MAX_CALL_IDS &&
                  CUPTI_RUNTIME_TRACE_CBID_SIZE <= MAX_CALL_IDS);
    for (size_t d = 0; d < KW_COUNT(domains); d++) {
        for (CUpti_CallbackId id = 1; id < id_counts[d]; id++) {
            const char *name = nullptr;
            kw_cupti.cuptiGetCallbackName(domains[d], id, &name);
            labeller.roles[d][id] = (uint8_t)(name ? find_call_role(name) : IGNORED);
        }
    }
    labeller.is_subscribed = kw_cupti_check(
        kw_cupti.cuptiSubscribe(&labeller.subscriber, on_call, nullptr), "cuptiSubscribe", err);
    if (labeller.is_subscribed)
        enable_callbacks(BEGIN_CAPTURE, END_CAPTURE, true);
    return labeller.is_subscribed;
}

static void close_window(void)
{
    change_window_state(ARMED, CLOSED);
    change_window_state(OPEN, CLOSED);
    enable_callbacks(LAUNCH, GRAPH_LAUNCH, false);
}

static void update_credit(int64_t now_ns)
{
    const int64_t cost_ns = kw_consume_tracking_cost_ns();
    labeller.credit_ns +=
        (int64_t)(labeller.cost_fraction * (double)(now_ns - labeller.tick_ns)) - cost_ns;
    if (labeller.credit_ns > MAX_CREDIT_NS || labeller.cost_fraction == 1)
        labeller.credit_ns = MAX_CREDIT_NS;
    labeller.tick_ns = now_ns;
    const bool has_launched = atomic_exchange(&window.has_launched, false);
    labeller.host_only_cost_ns =
        has_launched || window.state != OPEN ? 0 : labeller.host_only_cost_ns + cost_ns;
}

/* A burst can mean that the program has changed, so its start opens a window even in debt. That
 * probe ends early unless it finds a new label. */
static void try_to_open_window(void)
{
    const int64_t burst_start_ns = kw_burst_start_ns;
    labeller.is_probe = labeller.credit_ns < MIN_CREDIT_NS;
    if (labeller.is_probe &&
        (burst_start_ns == labeller.burst_start_ns || labeller.credit_ns < -MAX_PROBE_DEBT_NS))
        return;
    labeller.burst_start_ns = burst_start_ns;
    labeller.counts_at_start = kw_get_label_counts();
    enable_callbacks(LAUNCH, GRAPH_LAUNCH, true);
    change_window_state(CLOSED, OPEN);
}

static bool is_window_finished(void)
{
    const kw_label_counts counts = kw_get_label_counts();
    return labeller.credit_ns < -MAX_DEBT_NS || (labeller.credit_ns < 0 && counts.has_repeated) ||
           (labeller.is_probe && counts.label_count == labeller.counts_at_start.label_count &&
            counts.call_count >= labeller.counts_at_start.call_count + PROBE_CALL_COUNT);
}

static void update_window(void)
{
    const int64_t now_ns = kw_get_time_ns();
    update_credit(now_ns);
    const bool is_logging =
        kw_is_tracing() &&
        (kw_is_in_burst(now_ns) || kw_find_period(&labeller.schedule, now_ns).is_detailed);
    if (window.state == CLOSED && is_logging)
        try_to_open_window();
    else if (window.state != CLOSED && (!is_logging || is_window_finished()))
        close_window();
    else if (labeller.host_only_cost_ns > MAX_HOST_ONLY_COST_NS && labeller.cost_fraction < 1)
        change_window_state(OPEN, ARMED);
    kw_label_log_flush();
}

/* The labels' strings belong to the interpreter. */
static void on_python_exit(void)
{
    if (labeller.is_forked_child)
        return;
    pthread_mutex_lock(&window.lock);
    window.has_python_exited = true;
    update_observer();
    pthread_mutex_unlock(&window.lock);
    kw_label_log_open(nullptr);
}

/* Waits for the GIL and for the dynamic loader's lock, so labeller.lock is released meanwhile. */
static void load_hook(void)
{
    pthread_mutex_unlock(&labeller.lock);
    kw_error err = {};
    const kw_hook_status status =
        !kw_is_torch_loaded() ? KW_HOOK_NOT_READY : kw_load_python_hook(on_python_exit, &err);
    const bool has_observer = status == KW_HOOK_READY && kw_torch_open(&kw_operator_observer, &err);
    pthread_mutex_lock(&labeller.lock);
    labeller.hook_status = status == KW_HOOK_READY && !has_observer ? KW_HOOK_FAILED : status;
    labeller.hook_error = err;
}

static void run_tick(void)
{
    if (labeller.hook_status == KW_HOOK_NOT_READY)
        load_hook();
    if (!labeller.stream || labeller.hook_status == KW_HOOK_NOT_READY)
        return;
    kw_error err = labeller.hook_error;
    if (labeller.hook_status == KW_HOOK_FAILED || (!labeller.is_subscribed && !subscribe(&err))) {
        kw_error_set(&err, "a process's launches have no PyTorch operators: %s", err.message);
        kw_stream_write_note(labeller.stream, err.message);
        labeller.has_failed = true;
        return;
    }
    update_window();
}

static void *run_labeller_thread(void *)
{
    pthread_mutex_lock(&labeller.lock);
    for (;;) {
        const uint64_t request_count = labeller.request_count;
        if (labeller.stream && !labeller.has_failed)
            run_tick();
        labeller.served_count = request_count;
        pthread_cond_broadcast(&labeller.changed);
        if (labeller.request_count != request_count)
            continue;
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        const int64_t until_ns =
            deadline.tv_nsec + (labeller.is_subscribed ? TICK_NS : IMPORT_POLL_NS);
        deadline = (struct timespec){deadline.tv_sec + until_ns / KW_S, until_ns % KW_S};
        if (labeller.stream && !labeller.has_failed)
            pthread_cond_timedwait(&labeller.changed, &labeller.lock, &deadline);
        else
            pthread_cond_wait(&labeller.changed, &labeller.lock);
    }
    return nullptr;
}

/* The lock keeps a child from inheriting PyTorch's list of observers during a change. */
static void on_fork_prepare(void)
{
    pthread_mutex_lock(&window.lock);
}

static void on_fork_parent(void)
{
    pthread_mutex_unlock(&window.lock);
}

static void on_fork_child(void)
{
    labeller.is_forked_child = true;
    kw_set_operator_tracking(false);
    pthread_mutex_unlock(&window.lock);
}

/* The thread blocks all signals, so that the program's threads receive them. */
static bool start_thread(void)
{
    sigset_t all_signals;
    sigfillset(&all_signals);
    sigset_t old_mask;
    pthread_sigmask(SIG_SETMASK, &all_signals, &old_mask);
    pthread_t thread;
    const bool is_started = pthread_create(&thread, nullptr, run_labeller_thread, nullptr) == 0;
    pthread_sigmask(SIG_SETMASK, &old_mask, nullptr);
    return is_started && pthread_detach(thread) == 0;
}

bool kw_labeller_start(kw_stream *stream, const kw_schedule *schedule)
{
    const char *is_requested = getenv(KW_ENV_OPERATORS), *overhead_text = getenv(KW_ENV_OVERHEAD);
    if (labeller.is_forked_child || !is_requested || strcmp(is_requested, "1") != 0)
        return false;
    const double overhead = overhead_text ? 1e-6 * (double)strtoll(overhead_text, nullptr, 10) : 0;
    pthread_mutex_lock(&labeller.lock);
    labeller.stream = stream;
    labeller.cost_fraction = overhead > 0 ? KW_LABEL_OVERHEAD_FRACTION * overhead : 1;
    labeller.schedule = *schedule;
    labeller.has_failed = false;
    labeller.credit_ns = MAX_CREDIT_NS;
    labeller.tick_ns = kw_get_time_ns();
    labeller.request_count++;
    kw_label_log_open(stream);
    if (!labeller.has_thread && start_thread()) {
        labeller.has_thread = true;
        pthread_atfork(on_fork_prepare, on_fork_parent, on_fork_child);
    }
    pthread_cond_broadcast(&labeller.changed);
    pthread_mutex_unlock(&labeller.lock);
    return true;
}

void kw_labeller_stop(void)
{
    if (labeller.is_forked_child)
        return;
    pthread_mutex_lock(&labeller.lock);
    if (labeller.is_subscribed) {
        enable_callbacks(BEGIN_CAPTURE, END_CAPTURE, false);
        while (window.capture_count)
            on_capture_call(END_CAPTURE);
        close_window();
        if (kw_cupti.cuptiUnsubscribe)
            kw_cupti.cuptiUnsubscribe(labeller.subscriber);
    }
    labeller.is_subscribed = false;
    labeller.stream = nullptr;
    kw_label_log_open(nullptr);
    pthread_mutex_unlock(&labeller.lock);
}

int kernwatt_wait_for_labels(void)
{
    if (labeller.is_forked_child)
        return 0;
    pthread_mutex_lock(&labeller.lock);
    const uint64_t request = ++labeller.request_count;
    pthread_cond_broadcast(&labeller.changed);
    while (labeller.has_thread && labeller.served_count < request)
        pthread_cond_wait(&labeller.changed, &labeller.lock);
    pthread_mutex_unlock(&labeller.lock);
    return window.state != CLOSED;
}
