/* Computes energy and power from the ticks of an energy counter. A result is NAN if the ticks do
 * not determine it. */
#pragma once

#include "profiler/capture/capture.h"

/* The interval between two precisely located edges of the counter. */
typedef struct {
    kw_span span;
    double time_s;   /* a multiple of the counter's period, so more precise than `span` */
    double energy_j; /* NAN if the counter was reset, jumped or stalled */
} kw_interval;

/* Returns the midpoint of the interval in which the tick occurred. */
int64_t kw_get_edge_ns(const kw_rec_tick *tick);

/* Returns the energy between two ticks, or NAN if the counter was reset, jumped or was rejected. */
double kw_compute_tick_energy_j(const kw_rec_tick *from, const kw_rec_tick *to);

/* Returns an array of kw_interval in time order. */
GArray *kw_compute_energy_intervals(const kw_rec_tick *ticks, size_t count);

/* Returns the energy in `span`. NAN unless `intervals` cover it, at least one lies entirely inside
 * it, and neither end of it is inside a long stall. */
double kw_integrate_energy_j(const GArray *intervals, kw_span span);

/* Returns the mean power of the intervals entirely inside `span`, or NAN for fewer than three. */
double kw_compute_steady_power_w(const GArray *intervals, kw_span span);
