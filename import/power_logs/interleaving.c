#include "import/power_logs/interleaving.h"

#include "import/power_logs/coverage.h"

#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

constexpr guint MIN_ROUNDS = 3;
constexpr double MIN_STEP_RATIO = 3;          /* of the step between bursts to that within one */
constexpr double MIN_COMPLETE_FRACTION = 0.6; /* of rows that are in bursts of the full size */
constexpr double MAX_ROUND_PERIODS = 0.9;     /* a later row belongs to the next round */
constexpr double MAX_CYCLE_RATIO = 0.4;
/* The smallest step, as a fraction of the mean power, that shows a cycle in a short or a long log.
 */
constexpr double MIN_SHORT_LOG_STEP = 0.2;
constexpr double MIN_LONG_LOG_STEP = 0.01;
constexpr guint MIN_LONG_LOG_ROWS = 200;

/* The number of rows from `first` to the end of its burst, among the first `row_count`. */
static guint count_burst_rows(const kw_reading *rows, guint first, guint row_count,
                              double max_step_s)
{
    guint end = first + 1;
    while (end < row_count && rows[end].t_s - rows[end - 1].t_s <= max_step_s)
        end++;
    return end - first;
}

kw_bursts kw_detect_bursts(const GArray *readings)
{
    const kw_reading *rows = (const kw_reading *)(void *)readings->data;
    const guint row_count = MIN(readings->len, KW_MAX_INSPECTED_ROWS);
    const kw_bursts no_bursts = {.source_count = 1};
    g_autofree double *steps_s = g_new(double, row_count);
    for (guint i = 1; i < row_count; i++) {
        steps_s[i - 1] = rows[i].t_s - rows[i - 1].t_s;
        if (isnan(steps_s[i - 1]))
            return no_bursts;
    }
    if (row_count)
        gsl_sort(steps_s, 1, row_count - 1);
    for (guint size = 2; size <= KW_MAX_INTERLEAVED_SOURCES && MIN_ROUNDS * size <= row_count;
         size++) {
        /* With bursts of `size` rows, the longest 1 / size of the steps are between bursts. */
        const double inner_s =
            gsl_stats_quantile_from_sorted_data(steps_s, 1, row_count - 1, 0.5 - 0.5 / size);
        const double outer_s =
            gsl_stats_quantile_from_sorted_data(steps_s, 1, row_count - 1, 1 - 0.5 / size);
        const double max_step_s = (inner_s + outer_s) / 2;
        guint complete_count = 0;
        for (guint i = 0; outer_s > MIN_STEP_RATIO * inner_s && i < row_count;) {
            const guint burst_size = count_burst_rows(rows, i, row_count, max_step_s);
            complete_count += burst_size == size ? size : 0;
            i += burst_size;
        }
        if (complete_count >= MIN_COMPLETE_FRACTION * row_count)
            return (kw_bursts){.source_count = size,
                               .max_step_s = max_step_s,
                               .period_s = outer_s + (size - 1) * inner_s};
    }
    return no_bursts;
}

/* Assigns the rows of one round to sources in increasing order. Where rows were dropped, each goes
 * to the source whose previous power, in `previous_w`, is nearest. */
static void assign_round(const kw_reading *rows, guint row_count, guint source_count,
                         double *previous_w, guint8 *sources)
{
    guint source = 0;
    for (guint i = 0; i < row_count; i++, source++) {
        for (guint other = source + 1; other + row_count - i <= source_count; other++)
            if (fabs(rows[i].power_w - previous_w[other]) <
                fabs(rows[i].power_w - previous_w[source]))
                source = other;
        sources[i] = (guint8)source;
        previous_w[source] = rows[i].power_w;
    }
}

guint8 *kw_assign_sources(const GArray *readings, kw_bursts bursts)
{
    const kw_reading *rows = (const kw_reading *)(void *)readings->data;
    const guint row_count = readings->len, size = bursts.source_count;
    g_assert(size > 1 && size <= KW_MAX_INTERLEAVED_SOURCES);
    guint8 *sources = g_new(guint8, row_count);
    double previous_w[KW_MAX_INTERLEAVED_SOURCES] = {};
    /* The first complete burst is the reference for an incomplete first round. */
    for (guint i = 0; i < row_count;) {
        const guint burst_size = count_burst_rows(rows, i, row_count, bursts.max_step_s);
        for (guint source = 0; burst_size == size && source < size; source++)
            previous_w[source] = rows[i + source].power_w;
        i = burst_size == size ? row_count : i + burst_size;
    }
    for (guint first = 0, end = 1; first < row_count; end++) {
        bool is_round_complete = end == row_count || end - first == size;
        if (!is_round_complete && rows[end].t_s - rows[end - 1].t_s > bursts.max_step_s) {
            /* The next burst continues this round only if it starts with late rows. */
            const guint burst_size = count_burst_rows(rows, end, row_count, bursts.max_step_s);
            is_round_complete = burst_size % size == 0 ||
                                (burst_size < size && rows[end].t_s - rows[first].t_s >
                                                          MAX_ROUND_PERIODS * bursts.period_s);
        }
        if (is_round_complete) {
            assign_round(rows + first, end - first, size, previous_w, sources + first);
            first = end;
        }
    }
    return sources;
}

/* The median absolute difference between values that are `lag` rows apart; NAN if there is none. */
static double compute_median_change(const GArray *values, guint lag)
{
    g_autofree double *changes = g_new(double, values->len);
    size_t count = 0;
    for (guint i = lag; i < values->len; i++) {
        changes[count] =
            fabs(g_array_index(values, double, i) - g_array_index(values, double, i - lag));
        if (!isnan(changes[count]))
            count++;
    }
    return count ? gsl_stats_median(changes, 1, count) : NAN;
}

bool kw_has_row_cycle(const GArray *values, double min_step)
{
    const double step = compute_median_change(values, 1);
    for (guint lag = 2;
         step >= min_step && lag <= KW_MAX_INTERLEAVED_SOURCES && MIN_ROUNDS * lag <= values->len;
         lag++)
        if (compute_median_change(values, lag) < MAX_CYCLE_RATIO * step)
            return true;
    return false;
}

bool kw_has_power_cycle(const GArray *readings)
{
    g_autoptr(GArray) power_w = g_array_new(FALSE, FALSE, sizeof(double));
    double sum_w = 0;
    for (guint i = 0; i < MIN(readings->len, KW_MAX_INSPECTED_ROWS); i++) {
        const double value_w = g_array_index(readings, kw_reading, i).power_w;
        g_array_append_val(power_w, value_w);
        sum_w += isnan(value_w) ? 0 : value_w;
    }
    const double min_step =
        power_w->len < MIN_LONG_LOG_ROWS ? MIN_SHORT_LOG_STEP : MIN_LONG_LOG_STEP;
    return kw_has_row_cycle(power_w, min_step * sum_w / power_w->len);
}
