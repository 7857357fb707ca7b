#include "analysis/tracer_delay.h"

#include <math.h>

constexpr double MAX_REMOVED_IDLE_FRACTION = 0.9;

static double get_state_time_s(const kw_activity *activity, uint32_t clock_state)
{
    return activity->state_totals[clock_state] ? activity->state_totals[clock_state]->state.time_s
                                               : 0;
}

/* The delay is between launches, so it is taken from the clock state in which they ran longest. */
double kw_remove_tracer_delay(kw_activities *activities, const kw_timeline *timeline)
{
    kw_activity *items = (kw_activity *)(void *)activities->items->data;
    uint32_t clock_state = 0;
    double max_time_s = 0;
    for (uint32_t s = 0; s < activities->clock_state_count; s++) {
        double time_s = 0;
        for (guint a = KW_UNTRACED + 1; a < activities->items->len; a++)
            time_s += get_state_time_s(&items[a], s);
        clock_state = time_s > max_time_s ? s : clock_state;
        max_time_s = fmax(max_time_s, time_s);
    }
    const double idle_s = max_time_s > 0 ? get_state_time_s(&items[KW_IDLE], clock_state) : 0,
                 delay_s =
                     fmin(timeline->estimate.tracer_delay_s, MAX_REMOVED_IDLE_FRACTION * idle_s);
    if (!(delay_s > 0))
        return 0;
    const double factor = 1 - delay_s / idle_s;
    kw_state_totals *totals = items[KW_IDLE].state_totals[clock_state];
    items[KW_IDLE].time_s -= delay_s;
    totals->state.time_s -= delay_s;
    for (size_t c = 0; c < timeline->gpu->counter_count; c++)
        totals->counts[c] *= factor;
    for (guint i = 0; i < activities->slices->len; i++) {
        kw_slice *slice = activities->slices->pdata[i];
        if (slice->activity_index != KW_IDLE || slice->clock_state != clock_state)
            continue;
        slice->time_s *= factor;
        slice->work_s *= factor;
        slice->uncertain_s *= factor;
        for (size_t c = 0; c < timeline->gpu->counter_count; c++)
            slice->counts[c] *= factor;
    }
    return delay_s;
}
