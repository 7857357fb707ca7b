/* Splits a GPU's energy above idle among the processes that use it.
 *
 * NVML gives each process's busy time. Its energy per busy second is measured where it runs alone.
 * Where several run, each claims that rate, and the difference from the meter goes to the claims in
 * proportion to their variances. So one that never runs alone gets what the others leave. */
#pragma once

#include "analysis/gpu_processes.h"

/* The fields are those of the SQL table gpu_segment. */
typedef struct {
    kw_span span;
    double energy_j, idle_j, busy_s;
    double own_j, own_half_width_j, own_idle_j, own_busy_s;
} kw_gpu_segment;

typedef struct {
    uint32_t pid;
    bool is_own;
    double busy_s, energy_j, half_width_j;
    double solo_busy_s, solo_j; /* the part in which it was alone */
} kw_process_energy;

typedef struct {
    GArray *segments;  /* kw_gpu_segment, in order */
    GArray *processes; /* kw_process_energy */
} kw_process_split;

typedef struct {
    kw_span span;
    const GArray *intervals; /* kw_interval; one with a NAN energy is skipped */
    const GArray *samples;   /* kw_process_sample */
    const GArray *processes; /* kw_gpu_process, of `samples` */
    double idle_w;
} kw_shared_gpu_readings;

kw_process_split kw_create_process_split(void);

/* Appends the segments of readings->span to `split`, and adds to its processes. Their earlier solo
 * times count too, so a long run can be split piece by piece. */
void kw_split_by_process(const kw_shared_gpu_readings *readings, kw_process_split *split);

void kw_process_split_clear(kw_process_split *split);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_process_split, kw_process_split_clear)
