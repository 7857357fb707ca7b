/* kernwatt-sampler: the process that samples the GPUs while a program runs.
 *
 *   kernwatt-sampler DIRECTORY ARGUMENT...  writes a stream there until standard input closes
 *   kernwatt-sampler --chips                lists the counters selected for each chip
 *
 * An ARGUMENT is a probe, a counter source, or the UUID of a GPU to restrict sampling to.
 * "bursts" reads the signals and runs the burst schedule, if each GPU has signals; "labels"
 * leaves a part of its budget to the operator labels.
 * "counters" selects the first available source, and "tracing" only checks that it is permitted.
 *
 * It prints "gpu TAB probe TAB ok|no TAB text" lines, and closes standard output once every probe
 * is running. gpu is empty if no GPU was found. A "period" line gives the nanoseconds between the
 * readings of the preceding probe. A "names" line lists the counters of the next "source". */
#include "common/base.h"
#include "profiler/nvidia/metric_set.h"
#include "profiler/nvidia/sampler/bursts.h"
#include "profiler/nvidia/sampler/probe.h"
#include "profiler/nvidia/sampler/probe_tracing.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* SIGALRM terminates the process after these timeouts, so that a blocked driver call hangs neither
 * a recording nor an orphaned sampler. */
constexpr int GPU_START_TIMEOUT_S = 120;
constexpr int STOP_TIMEOUT_S = 18;

static const kw_probe *const probes[] = {&kw_probe_state,         &kw_probe_meter,
                                         &kw_probe_replay,        &kw_probe_sharing,
                                         &kw_probe_secondary_gpm, &kw_probe_secondary_utilisation};
static const kw_probe *const sources[] = {&kw_probe_counters, &kw_probe_gpm, &kw_probe_utilisation};

constexpr uint32_t SIGNAL_PROBE_COUNT = 2;

bool kw_is_metering;

typedef struct {
    const kw_probe *probe;
    void *self;
    kw_stream *stream;
    pthread_t thread;
    int64_t period_ns;
    bool failed;
} probe_task;

/* Waits up to `wait_ns`, and returns true if standard input is closed. The recorder never writes to
 * it, so it is readable only at end of file. */
static bool wait_for_stop_request(int64_t wait_ns)
{
    wait_ns = wait_ns < 0 ? 0 : wait_ns;
    return ppoll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1,
                 &(struct timespec){wait_ns / KW_S, wait_ns % KW_S}, nullptr) > 0;
}

static void *run_task(void *argument)
{
    probe_task *task = argument;
    pthread_setname_np(pthread_self(), task->probe->name); /* shows each probe in top -H */
    kw_error err, close_error;
    int64_t wait_ns = 0;
    bool ok = true;
    while (ok && !wait_for_stop_request(wait_ns))
        ok = task->probe->poll(task->self, &wait_ns, &err);
    task->failed = !task->probe->close(task->self, ok ? &err : &close_error) || !ok;
    if (task->failed) {
        kw_error_set(&err, "the %s stopped early: %s", task->probe->name, err.message);
        kw_stream_write_note(task->stream, err.message);
    }
    return nullptr;
}

static bool start_task(probe_task *task, const kw_probe *probe, const kw_gpu *gpu,
                       kw_stream *stream, kw_error *status)
{
    kw_error_set(status, "out of memory");
    *task = (probe_task){
        .probe = probe, .self = probe->open(probe, gpu, stream, status), .stream = stream};
    if (task->self && probe->period_ns)
        task->period_ns = probe->period_ns(task->self);
    return task->self && pthread_create(&task->thread, nullptr, run_task, task) == 0;
}

/* Falls back to the power reading if the energy counter is missing or fails its check. */
static bool start_meter(probe_task *task, const kw_gpu *gpu, kw_stream *stream, kw_error *status)
{
    if (start_task(task, &kw_probe_meter, gpu, stream, status))
        return true;
    if (!gpu->nvml)
        return false;
    const kw_error counter_error = *status;
    if (!start_task(task, &kw_probe_power, gpu, stream, status))
        return kw_fail(
            status, "%s, and %s; check that nvidia-smi shows a power draw, or pass --meter-command",
            counter_error.message, status->message);
    kw_error_set(status, "%s is measured by %s, because %s", gpu->uuid, status->message,
                 counter_error.message);
    kw_stream_write_note(stream, status->message);
    return true;
}

static bool print_status(const kw_gpu *gpu, const char *probe, bool ok, const char *text)
{
    printf("%s\t%s\t%s\t%s\n", gpu->uuid, probe, ok ? "ok" : "no", text);
    return ok;
}

static void on_counters(kw_rec_track track, char *const *names, size_t count)
{
    if (kw_is_signal_track(track.track))
        kw_declare_signals(track.gpu, track.track, names, count);
    if (track.track)
        return;
    fputs("\tnames\tok\t", stdout);
    for (size_t i = 0; i < count; i++)
        printf("%s%s", i ? " " : "", names[i]);
    putchar('\n');
}

static bool contains_string(const char *name, char **names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != nullptr;
}

static bool is_gpu_requested(const kw_gpu *gpu, char **arguments)
{
    bool has_uuid = false;
    for (char **argument = arguments; *argument; argument++)
        has_uuid |= strncmp(*argument, "GPU-", 4) == 0;
    return !has_uuid || contains_string(gpu->uuid, arguments);
}

/* Starts the first requested source that is available, and reports why each earlier one failed. */
static bool start_counters(probe_task *task, const kw_gpu *gpu, kw_stream *stream, char **arguments)
{
    kw_error failures = {}, status;
    for (size_t i = 0; i < KW_COUNT(sources); i++) {
        const char *source = sources[i]->source;
        if (!contains_string("counters", arguments) && !contains_string(source, arguments))
            continue;
        if (!start_task(task, sources[i], gpu, stream, &status)) {
            kw_error_set(&failures, "%s%s%s: %s", failures.message, *failures.message ? ". " : "",
                         source, status.message);
            continue;
        }
        if (*failures.message) {
            kw_error_set(&status, "the counters are from %s, so kernels are split by time. %s",
                         source, failures.message);
            kw_stream_write_note(stream, status.message);
        }
        print_status(gpu, "counters", true, status.message);
        return print_status(gpu, "source", true, source);
    }
    return *failures.message && print_status(gpu, "counters", false, failures.message);
}

/* Starts the coarse probes on the signal tracks, and returns the number that are available. */
static size_t start_signals(probe_task *tasks, const kw_gpu *gpu, kw_stream *stream)
{
    static kw_probe signal_probes[SIGNAL_PROBE_COUNT];
    size_t started_count = 0;
    for (uint32_t i = 0; i < SIGNAL_PROBE_COUNT; i++) {
        kw_probe *probe = &signal_probes[i];
        if (!probe->name) {
            *probe = i ? kw_probe_utilisation : kw_probe_gpm;
            probe->name = "signals";
            probe->track = i ? KW_TRACK_UTILISATION_SIGNALS : KW_TRACK_GPM_SIGNALS;
        }
        started_count += start_task(&tasks[started_count], probe, gpu, stream, &(kw_error){});
    }
    return started_count;
}

static int run_sampler(const char *directory, char **arguments)
{
    static kw_gpu gpus[KW_MAX_GPUS];
    static probe_task tasks[KW_MAX_GPUS * (KW_COUNT(probes) + SIGNAL_PROBE_COUNT + 1)];
    size_t gpu_count = 0, task_count = 0;
    kw_stream stream;
    kw_error err;
    alarm(GPU_START_TIMEOUT_S);
    if (!kw_enumerate_gpus(gpus, &gpu_count, &err) ||
        !kw_stream_open(&stream, directory, "sampler", &err)) {
        printf("\tdevice\tno\t%s\n", err.message);
        return EXIT_FAILURE;
    }
    stream.on_counters = on_counters;
    const bool requests_bursts = contains_string("bursts", arguments);
    bool has_signals = requests_bursts;
    if (requests_bursts)
        kw_observe_stream(&stream, gpus);
    kw_is_metering = contains_string(kw_probe_meter.name, arguments);
    for (const kw_gpu *gpu = gpus; gpu < gpus + gpu_count; gpu++) {
        if (!is_gpu_requested(gpu, arguments))
            continue;
        alarm(GPU_START_TIMEOUT_S);
        print_status(gpu, "device", true, gpu->name);
        kw_gpu_write_records(gpu, &stream);
        for (size_t i = 0; i < KW_COUNT(probes); i++) {
            if (!contains_string(probes[i]->name, arguments))
                continue;
            const bool started =
                probes[i] == &kw_probe_meter
                    ? start_meter(&tasks[task_count], gpu, &stream, &err)
                    : start_task(&tasks[task_count], probes[i], gpu, &stream, &err);
            print_status(gpu, probes[i]->source ? probes[i]->source : probes[i]->name, started,
                         err.message);
            if (started && probes[i]->period_ns)
                printf("%s\tperiod\tok\t%lld\n", gpu->uuid, (long long)tasks[task_count].period_ns);
            task_count += started;
        }
        if (contains_string("tracing", arguments))
            print_status(gpu, "tracing", kw_try_tracing(gpu, &err), err.message);
        const size_t signal_count =
            has_signals ? start_signals(&tasks[task_count], gpu, &stream) : 0;
        task_count += signal_count;
        has_signals = signal_count > 0;
        task_count += start_counters(&tasks[task_count], gpu, &stream, arguments);
    }
    alarm(0);
    if (has_signals &&
        !kw_start_bursts(directory,
                         1 - contains_string("labels", arguments) * KW_LABEL_OVERHEAD_FRACTION,
                         &err)) {
        kw_error_set(&err, "the run is not recorded in bursts: %s", err.message);
        kw_stream_write_note(&stream, err.message);
    }
    printf("\tsampler\tok\tready\n");
    if (!freopen("/dev/null", "w", stdout))
        return EXIT_FAILURE;

    while (!wait_for_stop_request(kw_bursts.is_running ? kw_poll_bursts() : KW_S))
        continue;
    kw_stop_bursts();
    alarm(STOP_TIMEOUT_S);
    bool is_complete = true;
    for (size_t i = 0; i < task_count; i++) {
        pthread_join(tasks[i].thread, nullptr);
        is_complete &= !tasks[i].failed;
    }
    return kw_stream_close(&stream, is_complete, &err) ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Prints "chip TAB passes TAB counters TAB missing units" lines. passes is 0 without PM sampling.
 */
static int list_chips(void)
{
    kw_error err;
    KW_PARAMS(CUpti_Profiler_Host_GetSupportedChips_Params, chips, .pPriv = nullptr);
    if (!kw_cupti_open(&err) || !KW_CUPTI(cuptiProfilerHostGetSupportedChips, &chips, &err)) {
        fprintf(stderr, "kernwatt-sampler: %s\n", err.message);
        return EXIT_FAILURE;
    }
    for (size_t c = 0; c < chips.numChips; c++) {
        kw_metric_set set;
        const bool ok = kw_metric_set_select(&set, chips.ppChipNames[c], KW_FOR_SAMPLING, &err);
        printf("%s\t%zu\t", chips.ppChipNames[c], ok ? set.passes : 0);
        for (size_t i = 0; i < set.count; i++)
            printf("%s%s", i ? " " : "", set.names[i]);
        putchar('\t');
        for (size_t i = 0; i < set.missing_count; i++)
            printf("%s%s", i ? " " : "", set.missing[i]);
        putchar('\n');
        kw_metric_set_free(&set);
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        fputs("kernwatt-sampler is a helper that kernwatt starts; see kernwatt --help\n", stderr);
        return 2;
    }
    /* A batch system signals every process of a job, but only the recorder may stop the sampler. */
    static const int ignored[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGPIPE};
    for (size_t i = 0; i < KW_COUNT(ignored); i++)
        signal(ignored[i], SIG_IGN);
    return strcmp(argv[1], "--chips") == 0 ? list_chips() : run_sampler(argv[1], argv + 2);
}
