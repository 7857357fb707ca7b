/* Fits a thermal filter to series of temperatures and power. */
#pragma once

#include "common/error.h"
#include "models/thermal/period.h"

/* One GPU in one run or log. Each array has an element for each period. */
typedef struct {
    double period_s;
    size_t period_count;
    kw_thermal_features *features;
    double *power_w;                               /* NAN where it is unknown */
    double (*remote_unit_w)[KW_REMOTE_UNIT_COUNT]; /* likewise; it may be NULL */
    double *wake_w; /* the dynamic power up to kw_get_wake_w; NULL if there is no model */
} kw_thermal_series;

/* Fits `filter`, whose uses_memory and uses_units the caller sets, to the periods that have those
 * inputs. If `prior` is not NULL, the filter stays near a multiple of it. Fails if the series are
 * too short or too steady, or if the temperatures do not explain the power. */
bool kw_fit_thermal_filter(const kw_thermal_series *series, size_t series_count,
                           const kw_thermal_filter *prior, kw_thermal_filter *filter,
                           kw_error *err);

/* Writes the relative error of each series' energy by a filter that was fitted to the others, or
 * NAN if there is none, and sets filter->log_half_width from those errors. */
void kw_cross_validate_thermal_filter(const kw_thermal_series *series, size_t series_count,
                                      kw_thermal_filter *filter, double *errors);
