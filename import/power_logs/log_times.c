#include "import/power_logs/log_times.h"

static int compare_times(const void *a, const void *b)
{
    const double first = ((const kw_reading *)a)->t_s, second = ((const kw_reading *)b)->t_s;
    return (first > second) - (first < second);
}

/* Logging can start within the first second, so its readings are placed at its end, with the
 * spacing of the next second. */
static void spread_timestamps(kw_reading *readings, guint count)
{
    guint start = 0, first_count = 0;
    for (guint end = 1; end <= count; end++) {
        if (end < count && readings[end].t_s == readings[start].t_s)
            continue;
        const guint group_size = end - start;
        for (guint i = 0; start && start == first_count && group_size > first_count && i < start;
             i++)
            readings[i].t_s =
                floor(readings[i].t_s) + (double)(group_size - first_count + i) / group_size;
        for (guint i = 1; i < group_size; i++)
            readings[start + i].t_s += (double)i / group_size;
        first_count = start ? first_count : group_size;
        start = end;
    }
}

void kw_assign_timestamps(kw_source *source, double period_s)
{
    kw_reading *readings = (kw_reading *)(void *)source->readings->data;
    const guint count = source->readings->len;
    bool has_times = true, has_integer_times = true, is_sorted = true;
    for (guint i = 0; i < count; i++) {
        has_times &= !isnan(readings[i].t_s);
        has_integer_times &= readings[i].t_s == floor(readings[i].t_s) && isnan(readings[i].time_s);
        is_sorted &= !i || readings[i].t_s >= readings[i - 1].t_s;
    }
    for (guint i = 0; !has_times && i < count; i++)
        readings[i].t_s = period_s > 0 ? i * period_s : NAN;
    if (has_times && !is_sorted && !source->counter_samples->len)
        g_array_sort(source->readings, compare_times);
    if (has_times && has_integer_times)
        spread_timestamps(readings, count);
}
