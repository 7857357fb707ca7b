/* Computes a run's energy from its meter, less the power that the counters drew. */
#pragma once

#include "profiler/capture/energy_counter.h"

/* Half-widths are of 90% intervals, and cover only the corrections. */
typedef struct {
    double energy_j, half_width_j; /* NAN if the meter does not cover the run */
    /* The counters' power at the highest clock; 0 if they never drew any. */
    double counting_w, counting_half_width_w;
    GArray *intervals;   /* kw_interval, as the meter read them; empty if there is no meter */
    GArray *corrections; /* kw_meter_correction, for each of `intervals` */
} kw_metered_total;

typedef struct {
    double counting_j; /* the counters' estimated part of the interval's energy */
    bool is_counting;  /* counters were on, or being switched, in some of the interval */
} kw_meter_correction;

/* A corrected energy counts as measured if its half-width is under this fraction of it. */
constexpr double KW_MAX_CORRECTION_UNCERTAINTY = 0.005;

/* The result takes ownership of `intervals`. */
kw_metered_total kw_compute_metered_total(const kw_capture_gpu *gpu, GArray *intervals,
                                          kw_span run);

/* delay_j is the energy of the idle time that tracing added. */
void kw_subtract_tracer_delay(kw_metered_total *total, double delay_j);

/* Returns total->energy_j if the correction's uncertainty allows it, and otherwise NAN. */
double kw_get_measured_energy_j(const kw_metered_total *total);

/* Returns a copy of total->intervals without the counters' energy. */
GArray *kw_subtract_counting(const kw_metered_total *total);

void kw_metered_total_clear(kw_metered_total *total);
