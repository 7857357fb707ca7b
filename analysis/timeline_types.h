/* The timeline's types, for timeline.c and the files that annotate its slots. */
#pragma once

#include "models/attribution/attribute.h"
#include "profiler/capture/capture.h"

/* A GPU's mean state over time_s. NAN means unknown. */
typedef struct {
    double time_s, core_mhz, mem_mhz, temperature_c, capped_fraction;
} kw_gpu_state;

/* What was estimated between bursts. It is all zeros for a run that was traced throughout. */
typedef struct {
    int64_t *launch_counts; /* for each shape, the launches that were not traced */
    double tracer_delay_s;  /* the time that tracing added to the bursts */
    double unmatched_s;     /* busy time whose signals resemble no burst */
} kw_burst_estimate;

typedef struct {
    const kw_capture_gpu *gpu;
    kw_span span;
    kw_launch_trace work; /* the launches and launch totals that overlap `span` */
    GArray *slots;        /* kw_slot; idle_class is the index of its clock state */
    GArray *states;       /* kw_gpu_state, for each slot */
    uint32_t
        clock_state_count; /* states with similar clocks and equal capping are one clock state */
    kw_proxy_counter proxies[KW_MAX_COUNTERS];
    kw_burst_estimate estimate;
} kw_timeline;
