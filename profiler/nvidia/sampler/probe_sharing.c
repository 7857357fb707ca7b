/* Records which processes use a GPU. The driver samples its utilisation a few times a second, and
 * gives each sample to the one process that was running then. */
#include "common/base.h"
#include "common/process_tree.h"
#include "profiler/nvidia/sampler/probe.h"

#include <stdlib.h>
#include <unistd.h>

constexpr int64_t POLL_NS = 250 * KW_MS;
constexpr int64_t MAX_PERIOD_NS = KW_S; /* of the driver's sampling */
constexpr int MAX_SAMPLES = 1024;

typedef struct {
    const kw_gpu *gpu;
    kw_stream *stream;
    pid_t recorder;
    int64_t last_sample_ns;
    nvmlProcessUtilizationSample_t samples[MAX_SAMPLES];
    kw_rec_process processes[MAX_SAMPLES];
} probe_state;

static bool is_active_sample(const probe_state *self, unsigned i)
{
    const nvmlProcessUtilizationSample_t *sample = &self->samples[i];
    return sample->smUtil > 0 && sample->smUtil <= 100 &&
           sample->timeStamp >= (unsigned long long)self->last_sample_ns / 1000;
}

/* A driver can return several samples of one process; the last one is kept. */
static void write_processes(probe_state *self, unsigned sample_count, int64_t end_ns)
{
    size_t process_count = 0;
    for (unsigned i = 0; i < sample_count; i++) {
        if (!is_active_sample(self, i))
            continue;
        const nvmlProcessUtilizationSample_t *sample = &self->samples[i];
        size_t index = 0;
        while (index < process_count && self->processes[index].pid != sample->pid)
            index++;
        process_count += index == process_count;
        self->processes[index] = (kw_rec_process){
            .pid = sample->pid,
            .busy_percent = (uint8_t)sample->smUtil,
            .memory_percent = (uint8_t)(sample->memUtil <= 100 ? sample->memUtil : 0),
            .is_descendant = kw_is_descendant((pid_t)sample->pid, self->recorder)};
    }
    const kw_rec_span span = {
        .start_ns = self->last_sample_ns, .end_ns = end_ns, .gpu = self->gpu->attributes.gpu};
    if (process_count && span.start_ns < span.end_ns)
        kw_stream_write_record(self->stream, KW_REC_PROCESSES, &span, sizeof span, self->processes,
                               process_count * sizeof *self->processes);
}

/* The driver's time is on the system clock, so one outside the polled interval gives now_ns. */
static int64_t find_latest_sample_ns(const probe_state *self, unsigned count, int64_t now_ns)
{
    unsigned long long latest_us = 0;
    for (unsigned i = 0; i < count; i++)
        latest_us = self->samples[i].timeStamp > latest_us ? self->samples[i].timeStamp : latest_us;
    return latest_us > (unsigned long long)self->last_sample_ns / 1000 &&
                   latest_us <= (unsigned long long)now_ns / 1000
               ? (int64_t)latest_us * 1000
               : now_ns;
}

static bool poll_sharing(void *probe, int64_t *wait_ns, kw_error *)
{
    probe_state *self = probe;
    const int64_t now_ns = kw_get_time_ns();
    unsigned count = KW_COUNT(self->samples);
    const nvmlReturn_t result = kw_nvml.nvmlDeviceGetProcessUtilization(
        self->gpu->nvml, self->samples, &count, (unsigned long long)self->last_sample_ns / 1000);
    if (result == NVML_SUCCESS && count && count <= KW_COUNT(self->samples)) {
        const int64_t end_ns = find_latest_sample_ns(self, count, now_ns);
        write_processes(self, count, end_ns);
        self->last_sample_ns = end_ns;
    } else if (self->last_sample_ns < now_ns - MAX_PERIOD_NS) {
        self->last_sample_ns = now_ns - MAX_PERIOD_NS;
    }
    *wait_ns = POLL_NS;
    return true;
}

static void *open_sharing(const kw_probe *, const kw_gpu *gpu, kw_stream *stream, kw_error *status)
{
    probe_state *self = gpu->nvml ? malloc(sizeof *self) : nullptr;
    if (!self) {
        *status = gpu->nvml_error;
        return nullptr;
    }
    *self = (probe_state){
        .gpu = gpu, .stream = stream, .recorder = getppid(), .last_sample_ns = kw_get_time_ns()};
    kw_error_set(status, "NVML's utilisation by process");
    return self;
}

static bool close_sharing(void *probe, kw_error *err)
{
    poll_sharing(probe, &(int64_t){}, err);
    free(probe);
    return true;
}

const kw_probe kw_probe_sharing = {
    .name = "sharing", .open = open_sharing, .poll = poll_sharing, .close = close_sharing};
