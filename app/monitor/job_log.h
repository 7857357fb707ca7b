/* Collects a monitored GPU's readings, and splits its energy between a job and other jobs. Memory
 * is bounded: readings are discarded once a minute of them has been split. */
#pragma once

#include "db/db.h"
#include "profiler/capture/capture.h"

typedef struct kw_job_log kw_job_log;

/* `job` and `device` must outlive the result. */
kw_job_log *kw_job_log_create(const char *job, const char *device, kw_rec_gpu attributes,
                              int64_t start_ns);

/* These three ignore a NULL `log`. `payload` is a PROCESSES record of `size` bytes. */
void kw_job_log_add_energy(kw_job_log *log, kw_span span, double energy_j);
void kw_job_log_add_state(kw_job_log *log, const kw_rec_state *state);
void kw_job_log_add_processes(kw_job_log *log, const char *payload, size_t size);

/* Stores the split up to end_ns, or to the latest energy if that is earlier, for the `card` row
 * gpu_id. */
void kw_job_log_store(kw_job_log *log, kw_db *db, int64_t gpu_id, int64_t end_ns);

void kw_job_log_free(kw_job_log *log);
