/* Estimates the clock offset between a power log and a run, by correlating power with activity. */
#pragma once

#include "common/error.h"
#include "profiler/capture/energy_counter.h"

typedef struct {
    const GArray *power;      /* kw_interval, relative to the log's start; not empty */
    const GArray *busy_spans; /* kw_span, relative to the run's start and sorted by start */
    double time_s;            /* the duration of the run */
    double clock_shift_s;     /* the shift that the timestamps give; NAN if either has no date */
    bool is_near_clock; /* the shift must be within minutes of that, or of another time zone's */
} kw_alignment_input;

typedef struct {
    double shift_s;     /* added to a time in the log, it gives the time in the run */
    double correlation; /* NAN if no shift correlates, and shift_s is clock_shift_s */
} kw_alignment_result;

bool kw_align_log(const kw_alignment_input *input, kw_alignment_result *alignment, kw_error *err);

/* The mean length of the intervals in `power`; NAN if there is none. */
double kw_get_mean_period_s(const GArray *power);
