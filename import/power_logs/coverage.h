/* Computes the time span that each power reading represents, and the time that none does. */
#pragma once

#include <glib.h>

/* The largest fraction of a log, or of a run that it is attached to, that is interpolated. */
constexpr double KW_MAX_STALL_FRACTION = 0.1;
/* Valid readings up to this many sampling periods or seconds apart are always interpolated. */
constexpr int KW_MAX_STEP_PERIODS = 10;
constexpr double KW_MAX_STEP_S = 1;

typedef struct {
    double t_s;     /* NAN if the log has no timestamps */
    double time_s;  /* the averaging interval, centred on t_s; NAN for an instantaneous reading */
    double power_w; /* NAN if missing */
    float core_c, memory_c; /* a GPU's temperatures; valid only if above 0 */
} kw_reading;

typedef struct {
    double start_s, end_s;
} kw_time_range;

typedef struct {
    const GArray *readings; /* kw_reading, sorted by time */
    kw_time_range range;    /* the time to cover; if NAN, from the first reading to the last */
    bool is_zero_valid;     /* 0 W is a measurement, as for a rail that is switched off */
} kw_series;

typedef struct {
    kw_time_range *spans;          /* one for each reading; NAN for an invalid reading */
    guint valid_count, zero_count; /* zero_count counts the invalid readings of 0 W */
    double time_s;                 /* the length of the range */
    double interpolated_s;         /* time with no valid reading that the spans include */
    double uncovered_s;            /* time with no valid reading that they exclude */
} kw_coverage;

/* A span extends halfway to the neighbouring valid readings, which gives the trapezoid rule, unless
 * the gap between them is too long to interpolate. */
kw_coverage kw_compute_coverage(const kw_series *series);

void kw_coverage_clear(kw_coverage *coverage);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_coverage, kw_coverage_clear)

/* The median time between consecutive readings; NAN if there are under two, or no timestamps. */
double kw_get_median_period_s(const GArray *readings);
