#include "models/training/sweep_clocks.h"

#include <glib.h>
#include <gsl/gsl_fit.h>

constexpr double PLATEAU_TOLERANCE = 0.015; /* of power */
constexpr double MIN_PLATEAU_WIDTH = 0.02;  /* as a fraction of the clock */
constexpr double AT_LIMIT_FRACTION = 0.95;
constexpr double MIN_SLOWDOWN =
    1.03; /* a row with less may be on the plateau of the highest clock */
constexpr double NEARBY_CLOCK_RATIO = 1.25;
constexpr double MIN_CLOCK_SENSITIVITY = 0.3; /* of log time to log clock, for inferring a clock */

static bool is_locked(const kw_training_row *row)
{
    return row->metered.core_mhz > 0 && !row->metered.is_capped;
}

bool kw_is_clock_sweep(const kw_training_row *rows, size_t row_count)
{
    size_t clock_count = 0;
    double previous_mhz = 0;
    for (const kw_training_row *row = rows; row < rows + row_count; row++) {
        if (!(row->metered.core_mhz > (1 + 2 * KW_CLOCK_TOLERANCE) * previous_mhz))
            continue;
        previous_mhz = row->metered.core_mhz;
        clock_count++;
    }
    return clock_count >= KW_MIN_SWEPT_CLOCKS;
}

/* Returns the clock from which one workload's power stops rising, or its highest clock. */
static double find_plateau_mhz(const kw_training_row *rows, size_t row_count)
{
    const kw_training_row *top = &rows[row_count - 1], *first = top;
    while (first > rows && is_locked(first - 1) &&
           fabs(first[-1].power_w / top->power_w - 1) < PLATEAU_TOLERANCE)
        first--;
    double plateau_mhz = first->metered.core_mhz;
    /* Refine it with the line through the two rows below. */
    if (first < top && first - rows >= 2 && is_locked(first - 1) && is_locked(first - 2) &&
        first[-1].power_w > first[-2].power_w) {
        const double mhz_per_watt = (first[-1].metered.core_mhz - first[-2].metered.core_mhz) /
                                    (first[-1].power_w - first[-2].power_w);
        plateau_mhz =
            fmin(plateau_mhz, first[-1].metered.core_mhz +
                                  mhz_per_watt * fmax(0, top->power_w - first[-1].power_w));
    }
    return plateau_mhz < (1 - MIN_PLATEAU_WIDTH) * top->metered.core_mhz ? plateau_mhz
                                                                         : top->metered.core_mhz;
}

kw_sweep_bounds kw_find_sweep_bounds(const kw_training_row *rows, size_t row_count)
{
    kw_sweep_bounds bounds = {.limit_w = NAN};
    double max_power_w = 0;
    for (size_t first_row = 0, end_row; first_row < row_count; first_row = end_row) {
        end_row = kw_find_workload_end(rows, row_count, first_row);
        bounds.max_mhz = fmax(bounds.max_mhz, rows[end_row - 1].metered.core_mhz);
        max_power_w = fmax(max_power_w, rows[end_row - 1].power_w);
    }
    g_autofree double *plateaus_mhz = g_new(double, row_count + 1);
    size_t plateau_count = 0;
    for (size_t first_row = 0, end_row; first_row < row_count; first_row = end_row) {
        end_row = kw_find_workload_end(rows, row_count, first_row);
        const kw_training_row *top = &rows[end_row - 1];
        const double plateau_mhz = find_plateau_mhz(rows + first_row, end_row - first_row);
        const bool has_plateau = plateau_mhz < top->metered.core_mhz;
        if (top->power_w < AT_LIMIT_FRACTION * max_power_w)
            plateaus_mhz[plateau_count++] = has_plateau ? plateau_mhz : bounds.max_mhz;
        else if (has_plateau)
            bounds.limit_w = max_power_w;
    }
    bounds.max_locked_mhz =
        plateau_count ? kw_compute_quantile(plateaus_mhz, plateau_count, 0.5) : bounds.max_mhz;
    return bounds;
}

/* Returns the clock at which the workload takes time_s, from a fit of time = a + b / clock to the
 * nearest rows below the plateau. NAN if time depends too little on the clock. */
static double invert_time(const kw_training_row *rows, size_t row_count, double time_s)
{
    const double min_time_s = MIN_SLOWDOWN * rows[row_count - 1].metered.time_s;
    const kw_model_input *nearest = nullptr;
    for (const kw_training_row *row = rows; row < rows + row_count; row++)
        if (is_locked(row) && row->metered.time_s > min_time_s &&
            (!nearest || fabs(row->metered.time_s - time_s) < fabs(nearest->time_s - time_s)))
            nearest = &row->metered;
    if (!nearest)
        return NAN;
    g_autofree double *periods = g_new(double, row_count), *times_s = g_new(double, row_count);
    size_t point_count = 0;
    /* A coarse sweep needs a wider window for a second point. */
    for (int width = 1; width <= 3 && point_count < 2; width++) {
        point_count = 0;
        for (const kw_training_row *row = rows; row < rows + row_count; row++) {
            if (!is_locked(row) || !(row->metered.time_s > min_time_s) ||
                fabs(log(row->metered.core_mhz / nearest->core_mhz)) >
                    width * log(NEARBY_CLOCK_RATIO))
                continue;
            periods[point_count] = 1 / row->metered.core_mhz;
            times_s[point_count++] = row->metered.time_s;
        }
    }
    if (point_count < 2)
        return NAN;
    double intercept_s, slope, unused;
    gsl_fit_linear(periods, 1, times_s, 1, point_count, &intercept_s, &slope, &unused, &unused,
                   &unused, &unused);
    return slope > 0 && 1 - intercept_s / time_s > MIN_CLOCK_SENSITIVITY
               ? slope / (time_s - intercept_s)
               : NAN;
}

/* One minus the elasticity of time, between the highest clock and about half of it. */
static double compute_uncore_fraction(const kw_training_row *rows, size_t row_count, double top_mhz)
{
    const kw_model_input *top = &rows[row_count - 1].metered, *half = top;
    for (const kw_training_row *row = rows; row < rows + row_count; row++)
        if (fabs(row->metered.core_mhz - top_mhz / 2) < fabs(half->core_mhz - top_mhz / 2))
            half = &row->metered;
    const double elasticity = log(half->time_s / top->time_s) / log(top_mhz / half->core_mhz);
    return half->core_mhz < top_mhz ? CLAMP(1 - elasticity, 0, 1) : 0;
}

double kw_infer_sweep_clocks(const kw_training_row *rows, size_t row_count, kw_sweep_bounds bounds,
                             kw_model_input *states)
{
    const kw_training_row *top = &rows[row_count - 1];
    double top_mhz = fmin(top->metered.core_mhz, bounds.max_locked_mhz);
    if (is_locked(top) && top->power_w > AT_LIMIT_FRACTION * bounds.limit_w)
        top_mhz = fmin(top_mhz, invert_time(rows, row_count, top->metered.time_s));
    for (size_t r = 0; r < row_count; r++) {
        states[r] = rows[r].metered;
        if (is_locked(&rows[r])) {
            states[r].core_mhz = fmin(states[r].core_mhz, top_mhz);
        } else if (isnan(states[r].core_mhz) && states[r].is_capped) {
            const double inferred_mhz = invert_time(rows, row_count, states[r].time_s);
            states[r].core_mhz = inferred_mhz > bounds.max_mhz ? bounds.max_mhz : inferred_mhz;
        }
    }
    return compute_uncore_fraction(rows, row_count, top_mhz);
}
