/* Reads a live sampler's stream, and accumulates each GPU's energy in constant memory. */
#pragma once

#include "app/monitor/job_log.h"
#include "models/thermal/online.h"
#include "prediction/model_resolver.h"
#include "profiler/capture/capture.h"
#include "profiler/recorder/sampler_process.h"

typedef struct {
    double energy_j, time_s;
} kw_interval_energy;

typedef struct {
    char *uuid, *device;
    char *counter_source;            /* NULL if the GPU has no counters */
    const char *energy_from, *scope; /* NULL if it has neither a meter nor a model */
    double energy_j, covered_s;      /* energy_j is NAN while covered_s is 0 */
    double power_w, predicted_w;     /* means over the latest interval; NAN if it has no reading */

    kw_job_log *job_log; /* NULL unless a job is stored; freed with the GPU */

    /* Private. */
    bool has_meter;
    kw_model *model;
    kw_reduction reduction;
    kw_online_fusion *fusion; /* NULL if temperatures are not used */
    size_t counter_count;
    size_t counter_indices[KW_MAX_MODEL_COUNTERS]; /* each model counter's index in a sample */
    kw_rec_gpu attributes;
    kw_rec_tick tick;
    kw_rec_state state;
    kw_interval_energy measured, predicted;
} kw_monitored_gpu;

typedef struct {
    GPtrArray *gpus; /* kw_monitored_gpu */
    kw_span span;
    int fd; /* when it is readable, call kw_live_energy_read */
    kw_sampler sampler;
    kw_model_resolver *resolver;
    GByteArray *pending;
} kw_live_energy;

/* A NULL `counter_source` selects GPM, or else utilisation. Call kw_live_energy_clear afterwards,
 * on failure too. */
bool kw_live_energy_start(kw_live_energy *live, bool reads_meter, const char *counter_source,
                          kw_model_resolver *resolver, kw_error *err);

/* Processes the available records without blocking. Returns false once the sampler has exited. */
bool kw_live_energy_read(kw_live_energy *live);

/* Updates each GPU's power_w, predicted_w, energy_j and covered_s, and starts a new interval. */
void kw_live_energy_end_interval(kw_live_energy *live);

/* Returns the time since the start, up to kw_live_energy_stop. */
double kw_live_energy_get_time_s(const kw_live_energy *live);

/* Sets span.end_ns, stops the sampler and processes its last records. */
void kw_live_energy_stop(kw_live_energy *live);

void kw_live_energy_clear(kw_live_energy *live);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_live_energy, kw_live_energy_clear)
