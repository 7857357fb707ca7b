#include "analysis/steady_phases.h"

#include "analysis/spans.h"

#include <math.h>

constexpr double MIN_BLOCK_S = 0.25;
constexpr int MIX_SIZE = 64; /* element 0 is the time outside launches; shapes share the others */
constexpr int MAX_PHASE_COUNT = 64;
/* Blocks of one phase differ by at most these: in relative power, and in the fraction of time that
 * would have to move between kernels. */
constexpr double MAX_POWER_DIFFERENCE = 0.08;
constexpr double MAX_MIX_DIFFERENCE = 0.12;
constexpr double MIN_LABEL_S = 0.45;
constexpr double MIN_SAMPLED_S = 0.1;
constexpr double MIN_BUSY_FRACTION = 0.02;
constexpr double MIN_UNSTEADY_LABEL_S = 2;

/* Sums over consecutive ticks, or over all of a phase. */
typedef struct {
    double time_s, energy_j, sampled_s, mix_s[MIX_SIZE];
} time_summary;

typedef struct {
    guint first_index, end_index; /* of its intervals */
    int phase_index;              /* -1 if it has none */
} block;

/* Returns the length of the longest slot in `span`. */
static double add_slots(const kw_timeline *timeline, const kw_overlap *overlap, kw_span span,
                        time_summary *sum)
{
    double max_slot_s = 0;
    for (size_t s = kw_count_spans_until(timeline->slots, span.start_ns);
         s < overlap->slot_count && overlap->slots[s].start_ns < span.end_ns; s++) {
        const kw_span slot = {overlap->slots[s].start_ns, overlap->slots[s].end_ns};
        const double overlap_s = kw_compute_overlap_s(slot, span);
        const kw_slot_row row = kw_overlap_get_row(overlap, s);
        KW_EACH_ENTRY (entry, row)
            sum->mix_s[entry->class_id > overlap->untraced_class
                           ? 1 + overlap->classes[entry->class_id].shape % (MIX_SIZE - 1)
                           : 0] += entry->time_s * overlap_s / kw_get_span_s(slot);
        sum->sampled_s += overlap->slots[s].counts ? overlap_s : 0;
        max_slot_s = fmax(max_slot_s, kw_get_span_s(slot));
    }
    return max_slot_s;
}

/* At most 1 for summaries of one phase. */
static double compute_distance(const time_summary *a, const time_summary *b)
{
    double mix_difference = 0;
    for (size_t i = 0; i < MIX_SIZE; i++)
        mix_difference += fabs(a->mix_s[i] / a->time_s - b->mix_s[i] / b->time_s) / 2;
    return fmax(mix_difference / MAX_MIX_DIFFERENCE,
                fabs(log(a->energy_j / a->time_s / b->energy_j * b->time_s)) /
                    MAX_POWER_DIFFERENCE);
}

/* Adds `sum` to the nearest of `phases`, or else to a new one. Returns its index, or -1. */
static int assign_phase(GArray *phases, const time_summary *sum)
{
    if (!(sum->energy_j > 0))
        return -1;
    guint nearest = phases->len;
    double min_distance = 1;
    for (guint p = 0; p < phases->len; p++) {
        const double distance = compute_distance(&g_array_index(phases, time_summary, p), sum);
        if (distance <= min_distance) {
            min_distance = distance;
            nearest = p;
        }
    }
    if (nearest == phases->len)
        g_array_set_size(phases, nearest + 1);
    time_summary *phase = &g_array_index(phases, time_summary, nearest);
    phase->time_s += sum->time_s;
    phase->energy_j += sum->energy_j;
    phase->sampled_s += sum->sampled_s;
    for (size_t i = 0; i < MIX_SIZE; i++)
        phase->mix_s[i] += sum->mix_s[i];
    return (int)nearest;
}

/* A block is no shorter than its slots, within which the mix is unknown. */
static GArray *assign_blocks(const kw_timeline *timeline, const kw_overlap *overlap,
                             const GArray *corrected, kw_span window, GArray *phases)
{
    constexpr int MAX_CANDIDATE_COUNT = 16 * MAX_PHASE_COUNT; /* transitions make some too */
    GArray *blocks = g_array_new(FALSE, FALSE, sizeof(block));
    time_summary sum = {};
    double min_block_s = MIN_BLOCK_S;
    guint first = kw_count_spans_until(corrected, window.start_ns) + 1;
    for (guint i = first; i < corrected->len && phases->len < MAX_CANDIDATE_COUNT; i++) {
        const kw_interval *interval = &g_array_index(corrected, kw_interval, i);
        if (interval->span.end_ns > window.end_ns)
            break;
        sum.time_s += interval->time_s;
        sum.energy_j += interval->energy_j;
        min_block_s = fmax(min_block_s, add_slots(timeline, overlap, interval->span, &sum));
        if (sum.time_s < min_block_s)
            continue;
        const block added = {first, i + 1, assign_phase(phases, &sum)};
        g_array_append_val(blocks, added);
        first = i + 1;
        sum = (time_summary){};
        min_block_s = MIN_BLOCK_S;
    }
    return blocks;
}

/* Appends the ticks of `item` that have counters off, and returns their time. */
static double add_labels(const kw_metered_total *meter, const block *item, GArray *labels)
{
    double time_s = 0;
    for (guint i = item->first_index; i < item->end_index; i++) {
        const kw_interval *interval = &g_array_index(meter->intervals, kw_interval, i);
        if (g_array_index(meter->corrections, kw_meter_correction, i).is_counting ||
            isnan(interval->energy_j))
            continue;
        g_array_append_vals(labels, interval, 1);
        time_s += interval->time_s;
    }
    return time_s;
}

GPtrArray *kw_find_steady_phases(const kw_timeline *timeline, const kw_overlap *overlap,
                                 const kw_metered_total *meter, kw_span window)
{
    GPtrArray *result = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GArray) corrected = kw_subtract_counting(meter),
                      phases = g_array_new(FALSE, TRUE, sizeof(time_summary)),
                      blocks = assign_blocks(timeline, overlap, corrected, window, phases);
    const block *items = (const block *)(void *)blocks->data;
    for (guint p = 0; p < phases->len && result->len < MAX_PHASE_COUNT; p++) {
        const time_summary *phase = &g_array_index(phases, time_summary, p);
        if (phase->sampled_s < MIN_SAMPLED_S ||
            phase->mix_s[0] > (1 - MIN_BUSY_FRACTION) * phase->time_s)
            continue;
        g_autoptr(GArray) labels = g_array_new(FALSE, FALSE, sizeof(kw_interval));
        double label_s = 0;
        for (guint b = 1; b + 1 < blocks->len; b++)
            if (items[b - 1].phase_index == (int)p && items[b].phase_index == (int)p &&
                items[b + 1].phase_index == (int)p)
                label_s += add_labels(meter, &items[b], labels);
        if (label_s >= MIN_LABEL_S)
            g_ptr_array_add(result, g_steal_pointer(&labels));
    }
    g_autoptr(GArray) labels = g_array_new(FALSE, FALSE, sizeof(kw_interval));
    double label_s = 0;
    for (guint b = 0; !result->len && b < blocks->len; b++)
        label_s += add_labels(meter, &items[b], labels);
    if (label_s >= MIN_UNSTEADY_LABEL_S)
        g_ptr_array_add(result, g_steal_pointer(&labels));
    return result;
}
