#include "analysis/periods.h"

#include "common/base.h"
#include "models/thermal/period.h"

#include <math.h>

/* A gap in the samples up to this long is ignored. */
constexpr int64_t MAX_IGNORED_GAP_NS = 5 * KW_MS;
constexpr int64_t MAX_PERIOD_COUNT = 1200; /* a longer run gets longer periods */

/* `positions` has, for each activity and clock state, the index plus one of its latest share. */
static void add_share(GArray *shares, guint *positions, uint32_t state_count, kw_period_share share)
{
    guint *position = &positions[(size_t)share.activity_index * state_count + share.clock_state];
    kw_period_share *latest =
        *position ? &g_array_index(shares, kw_period_share, *position - 1) : nullptr;
    if (latest && latest->period == share.period)
        latest->time_s += share.time_s;
    else
        *position = g_array_append_val(shares, share)->len;
}

static void add_counts(GArray *counts, size_t counter_count, size_t period, const kw_slot *slot,
                       double fraction)
{
    g_array_set_size(counts, (guint)((period + 1) * counter_count));
    const double missing = slot->end_ns - slot->start_ns > MAX_IGNORED_GAP_NS ? NAN : 0;
    for (size_t c = 0; c < counter_count; c++)
        g_array_index(counts, double, period *counter_count + c) +=
            slot->counts ? fraction * slot->counts[c] : missing;
}

kw_periods kw_split_into_periods(const kw_timeline *timeline, const kw_overlap *overlap,
                                 const kw_activities *activities)
{
    const kw_capture_gpu *gpu = timeline->gpu;
    if ((!gpu->temperatures->len && !gpu->ticks->len) || !gpu->source || kw_is_replayed(gpu))
        return (kw_periods){};
    const int64_t start_ns = timeline->span.start_ns,
                  period_ns = MAX(kw_s_to_ns(KW_THERMAL_PERIOD_S),
                                  (timeline->span.end_ns - start_ns) / MAX_PERIOD_COUNT + 1);
    const uint32_t state_count = activities->clock_state_count;
    g_autofree guint *positions = g_new0(guint, (size_t)activities->items->len * state_count);
    GArray *shares = g_array_new(FALSE, FALSE, sizeof(kw_period_share));
    GArray *counts = g_array_new(FALSE, TRUE, sizeof(double));
    for (size_t s = 0; s < overlap->slot_count; s++) {
        const kw_slot *slot = &overlap->slots[s];
        const kw_slot_row row = kw_overlap_get_row(overlap, s);
        for (int64_t from_ns = slot->start_ns, to_ns; from_ns < slot->end_ns; from_ns = to_ns) {
            const int64_t period = (from_ns - start_ns) / period_ns;
            to_ns = MIN(slot->end_ns, start_ns + (period + 1) * period_ns);
            const double fraction =
                (double)(to_ns - from_ns) / (double)(slot->end_ns - slot->start_ns);
            add_counts(counts, gpu->counter_count, (size_t)period, slot, fraction);
            KW_EACH_ENTRY (entry, row)
                add_share(shares, positions, state_count,
                          (kw_period_share){.period = (uint32_t)period,
                                            .activity_index = kw_get_activity_index(
                                                activities, overlap, entry->class_id),
                                            .clock_state = slot->idle_class,
                                            .time_s = fraction * entry->time_s});
        }
    }
    return (kw_periods){.period_s = kw_ns_to_s(period_ns), .shares = shares, .counts = counts};
}
