#include "analysis/coarse_samples.h"

#include "common/base.h"

#include <math.h>

constexpr double BUSY_MARGIN = 0.85; /* the driver counts short gaps between launches as busy */
/* A kernel that is alone in its samples is still mixed with the lag and the gaps around it. */
constexpr double MIN_UNCERTAINTY = 0.31;

static const char traced_sm_counter[] = KW_TRACED_SM_COUNTER;

void kw_add_sm_counter(kw_capture_gpu *gpu)
{
    const size_t counter_count = gpu->counter_count;
    bool is_needed =
        g_strcmp0(gpu->source, KW_SOURCE_UTILISATION) == 0 && counter_count < KW_MAX_COUNTERS;
    for (size_t c = 0; c < counter_count; c++)
        is_needed &= strcmp(gpu->counters[c], traced_sm_counter) != 0;
    if (!is_needed)
        return;
    gpu->counters[gpu->counter_count++] = traced_sm_counter;
    float *counts = (float *)(void *)g_array_set_size(
                        gpu->counts, (guint)(gpu->samples->len * (counter_count + 1)))
                        ->data;
    for (size_t i = gpu->samples->len; i-- > 0;) {
        memmove(counts + i * (counter_count + 1), counts + i * counter_count,
                counter_count * sizeof *counts);
        counts[i * (counter_count + 1) + counter_count] = 0;
    }
}

static double compute_sm_fraction(const kw_shape *shape, uint32_t sm_count)
{
    const double blocks = (double)shape->grid[0] * shape->grid[1] * shape->grid[2];
    return shape->is_copy ? 0 : blocks < sm_count ? blocks / sm_count : 1;
}

void kw_compute_sm_counter(const kw_timeline *timeline, const kw_overlap *overlap,
                           const GArray *shapes)
{
    const kw_capture_gpu *gpu = timeline->gpu;
    if (gpu->counters[gpu->counter_count - 1] != traced_sm_counter)
        return;
    for (size_t s = 0; s < overlap->slot_count; s++) {
        float *counts = overlap->slots[s].counts;
        if (!counts)
            continue;
        const kw_gpu_state *state = &g_array_index(timeline->states, kw_gpu_state, s);
        const kw_slot_row row = kw_overlap_get_row(overlap, s);
        const double hz = 1e6 * fmax(state->core_mhz, 0);
        double filled_s = 0, traced_s = 0;
        for (const kw_overlap_entry *entry = row.entries; entry < row.entries + row.traced_count;
             entry++) {
            const kw_shape *shape =
                &g_array_index(shapes, kw_shape, overlap->classes[entry->class_id].shape);
            filled_s += entry->work_s * compute_sm_fraction(shape, gpu->attributes.sm_count);
            traced_s += entry->time_s;
        }
        const double untraced =
            kw_has_untraced(overlap, row) ? fmax(0, counts[0] - hz * traced_s) : 0;
        counts[gpu->counter_count - 1] = (float)fmin(hz * filled_s + untraced, hz * state->time_s);
    }
}

/* Returns the traced time over the duration of `span`. A total is spread evenly over its period. */
static double compute_traced_fraction(const kw_launch_trace *work, kw_span span)
{
    double traced_ns = 0;
    for (size_t i = 0; i < work->launch_count; i++) {
        const kw_launch *launch = &work->launches[i];
        traced_ns += (double)MAX(0, MIN(launch->start_ns + launch->time_ns, span.end_ns) -
                                        MAX(launch->start_ns, span.start_ns));
    }
    for (size_t i = 0; i < work->total_count; i++) {
        const kw_launch_total *total = &work->totals[i];
        traced_ns +=
            (double)MAX(0, MIN(total->end_ns, span.end_ns) - MAX(total->start_ns, span.start_ns)) *
            (double)total->time_ns / (double)MAX(1, total->end_ns - total->start_ns);
    }
    return traced_ns / (double)(span.end_ns - span.start_ns);
}

/* A sample can describe work up to lag_ns away, so use the lowest busy fraction within lag_ns. The
 * run's end has no later samples, so there a bound that earlier launches explain is dropped. */
void kw_bound_coarse_busy_time(kw_timeline *timeline)
{
    const int64_t lag_ns = kw_find_counter_source(timeline->gpu->source)->lag_ns;
    kw_slot *slots = (kw_slot *)(void *)timeline->slots->data;
    const kw_span ending = {timeline->span.end_ns - lag_ns, timeline->span.end_ns};
    const double ending_fraction = compute_traced_fraction(&timeline->work, ending);
    for (guint s = 0, first = 0; s < timeline->slots->len; s++) {
        while (slots[first].end_ns < slots[s].start_ns - lag_ns)
            first++;
        double min_fraction = slots[s].counts ? 1 : 0;
        for (guint n = first;
             n < timeline->slots->len && slots[n].start_ns <= slots[s].end_ns + lag_ns; n++) {
            const kw_gpu_state *state = &g_array_index(timeline->states, kw_gpu_state, n);
            if (slots[n].counts)
                min_fraction = fmin(min_fraction,
                                    slots[n].counts[0] / (1e6 * state->core_mhz * state->time_s));
        }
        const double bound = BUSY_MARGIN * min_fraction;
        const bool is_explained = slots[s].end_ns > ending.start_ns && bound <= ending_fraction;
        slots[s].min_busy_fraction = is_explained ? 0 : (float)bound;
    }
}

kw_attribution kw_split_by_time(const kw_timeline *timeline, const kw_overlap *overlap)
{
    const size_t counter_count = timeline->gpu->counter_count, class_count = overlap->class_count;
    kw_attribution attribution = {.counter_count = counter_count,
                                  .rates = g_new0(double, class_count *counter_count),
                                  .uncertainty = g_new0(double, class_count)};
    g_autofree double *work_s = g_new0(double, class_count);
    for (guint s = 0; s < timeline->slots->len; s++) {
        const kw_slot *slot = &g_array_index(timeline->slots, kw_slot, s);
        if (!slot->counts)
            continue;
        const kw_slot_row row = kw_overlap_get_row(overlap, s);
        double busy_s = 0;
        KW_EACH_ENTRY (entry, row)
            busy_s += entry->class_id >= overlap->untraced_class ? entry->time_s : 0;
        KW_EACH_ENTRY (entry, row) {
            work_s[entry->class_id] += entry->work_s;
            if (entry->class_id <= overlap->untraced_class || !(busy_s > 0))
                continue;
            const double fraction = entry->time_s / busy_s;
            /* The relative error if all of the sample's counts are this kernel's. */
            attribution.uncertainty[entry->class_id] +=
                entry->work_s * CLAMP(1 / fraction - 1, MIN_UNCERTAINTY, 1);
            for (size_t c = 0; c < counter_count; c++)
                attribution.rates[entry->class_id * counter_count + c] +=
                    fraction * slot->counts[c];
        }
    }
    for (size_t k = 0; k < class_count; k++) {
        attribution.uncertainty[k] = work_s[k] > 0 ? attribution.uncertainty[k] / work_s[k] : NAN;
        for (size_t c = 0; work_s[k] > 0 && c < counter_count; c++)
            attribution.rates[k * counter_count + c] /= work_s[k];
    }
    return attribution;
}
