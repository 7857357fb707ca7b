#include "app/monitor/job_log.h"

#include "analysis/idle_power.h"
#include "import/capture/store_measurement.h"

#include <math.h>

constexpr int64_t CHUNK_NS = 60 * KW_S;
/* Later readings still change the presence of processes this long before them. */
constexpr int64_t LOOKAHEAD_NS = 3 * KW_S;

struct kw_job_log {
    const char *job;
    kw_capture_gpu gpu; /* has only the device, attributes, states and process_samples */
    GArray *intervals;  /* kw_interval */
    GHashTable *other_pids;
    int64_t start_ns, finalized_ns;
    double idle_w;  /* the latest estimate */
    GArray *totals; /* kw_process_energy, up to finalized_ns */
};

kw_job_log *kw_job_log_create(const char *job, const char *device, kw_rec_gpu attributes,
                              int64_t start_ns)
{
    kw_job_log *log = g_new(kw_job_log, 1);
    *log = (kw_job_log){
        .job = job,
        .gpu = {.device = device,
                .attributes = attributes,
                .states = g_array_new(FALSE, FALSE, sizeof(kw_rec_state)),
                .process_samples = g_array_new(FALSE, FALSE, sizeof(kw_process_sample))},
        .intervals = g_array_new(FALSE, FALSE, sizeof(kw_interval)),
        .other_pids = g_hash_table_new(nullptr, nullptr),
        .start_ns = start_ns,
        .finalized_ns = start_ns,
        .idle_w = NAN,
        .totals = g_array_new(FALSE, FALSE, sizeof(kw_process_energy))};
    return log;
}

void kw_job_log_add_energy(kw_job_log *log, kw_span span, double energy_j)
{
    const kw_interval interval = {span, kw_ns_to_s(span.end_ns - span.start_ns), energy_j};
    if (log && interval.time_s > 0)
        g_array_append_val(log->intervals, interval);
}

void kw_job_log_add_state(kw_job_log *log, const kw_rec_state *state)
{
    if (log)
        g_array_append_vals(log->gpu.states, state, 1);
}

/* A process is the job's unless it is known to belong to another. One that has exited keeps its
 * earlier owner. */
static bool is_own_process(kw_job_log *log, uint32_t pid)
{
    g_autofree char *job = kw_read_process_job(pid);
    if (job && strcmp(job, log->job) != 0)
        g_hash_table_add(log->other_pids, GUINT_TO_POINTER(pid));
    else if (job)
        g_hash_table_remove(log->other_pids, GUINT_TO_POINTER(pid));
    return !g_hash_table_contains(log->other_pids, GUINT_TO_POINTER(pid));
}

void kw_job_log_add_processes(kw_job_log *log, const char *payload, size_t size)
{
    kw_rec_span head;
    memcpy(&head, payload, sizeof head);
    for (size_t offset = sizeof head; log && offset + sizeof(kw_rec_process) <= size;
         offset += sizeof(kw_rec_process)) {
        kw_process_sample sample = {.span = {head.start_ns, head.end_ns}};
        memcpy(&sample.process, payload + offset, sizeof sample.process);
        sample.process.is_descendant = is_own_process(log, sample.process.pid);
        g_array_append_val(log->gpu.process_samples, sample);
    }
}

/* Stores the split from finalized_ns to end_ns, and returns the processes' totals up to end_ns. */
static GArray *store_chunk(kw_job_log *log, kw_db *db, int64_t gpu_id, int64_t end_ns)
{
    g_autoptr(GArray) processes = kw_find_gpu_processes(log->gpu.process_samples);
    const double measured_w = kw_measure_idle_w(&log->gpu, log->intervals, processes);
    if (!isnan(measured_w))
        log->idle_w = measured_w;
    else if (isnan(log->idle_w) && processes->len)
        log->idle_w = kw_predict_idle_w(&log->gpu);
    g_auto(kw_process_split) split = kw_create_process_split();
    g_array_append_vals(split.processes, log->totals->data, log->totals->len);
    kw_split_by_process(&(kw_shared_gpu_readings){.span = {log->finalized_ns, end_ns},
                                                  .intervals = log->intervals,
                                                  .samples = log->gpu.process_samples,
                                                  .processes = processes,
                                                  .idle_w = log->idle_w},
                        &split);
    kw_store_process_split(db, gpu_id, log->start_ns, &split);
    return g_array_ref(split.processes);
}

/* The elements of `readings` start with a time. */
static void discard_before(GArray *readings, int64_t t_ns)
{
    guint count = 0;
    while (count < readings->len &&
           kw_compare_start_times(
               readings->data + (size_t)count * g_array_get_element_size(readings), &t_ns) < 0)
        count++;
    if (count)
        g_array_remove_range(readings, 0, count);
}

void kw_job_log_store(kw_job_log *log, kw_db *db, int64_t gpu_id, int64_t end_ns)
{
    if (!log->intervals->len) { /* the GPU has no energy, or its meter has stopped */
        discard_before(log->gpu.states, kw_get_time_ns() - CHUNK_NS);
        discard_before(log->gpu.process_samples, kw_get_time_ns() - CHUNK_NS);
        return;
    }
    end_ns = MIN(end_ns,
                 g_array_index(log->intervals, kw_interval, log->intervals->len - 1).span.end_ns);
    if (end_ns - LOOKAHEAD_NS - log->finalized_ns >= CHUNK_NS) {
        GArray *totals = store_chunk(log, db, gpu_id, end_ns - LOOKAHEAD_NS);
        g_array_unref(log->totals);
        log->totals = totals;
        log->finalized_ns = end_ns - LOOKAHEAD_NS;
        GArray *readings[] = {log->intervals, log->gpu.states, log->gpu.process_samples};
        for (size_t i = 0; i < KW_COUNT(readings); i++)
            discard_before(readings[i], log->finalized_ns - LOOKAHEAD_NS);
    }
    g_array_unref(store_chunk(log, db, gpu_id, end_ns));
}

void kw_job_log_free(kw_job_log *log)
{
    if (!log)
        return;
    g_array_unref(log->gpu.states);
    g_array_unref(log->gpu.process_samples);
    g_array_unref(log->intervals);
    g_array_unref(log->totals);
    g_hash_table_unref(log->other_pids);
    g_free(log);
}
