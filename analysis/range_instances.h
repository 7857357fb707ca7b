/* Selects the usable instances of a GPU's NVTX ranges, with the time and counts of each. */
#pragma once

#include "analysis/range_slices.h"

typedef struct {
    uint32_t range_index; /* in capture->ranges */
    uint32_t weight;      /* the number of instances that this one represents */
    kw_span span;         /* on the GPU */
    double work;          /* its NVTX payload, or NAN */
    double time_s, launch_count, core_mhz, mem_mhz;
    double uncertainty; /* as in kw_attribution; NAN if counters were off */
    bool is_capped;
} kw_range_instance;

/* Totals over all instances of a range, usable or not. */
typedef struct {
    int64_t instance_count;
    double apportioned_count; /* each instance is divided among the GPUs that its process used */
    double work;              /* the sum of the payloads; NAN unless each instance has one */
} kw_range_count;

/* All fields are NULL if no process with ranges used the GPU. */
typedef struct {
    kw_range_count *totals; /* for each of capture->ranges */
    GArray *instances;      /* kw_range_instance */
    GArray *counts;         /* double: counter_count for each of `instances` */
    GArray *slices;         /* kw_range_slice, scaled from the usable instances to all */
} kw_range_instances;

kw_range_instances kw_sum_range_instances(const kw_capture *capture, const kw_attributed_run *run);
void kw_range_instances_clear(kw_range_instances *ranges);
