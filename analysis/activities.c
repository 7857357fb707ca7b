#include "analysis/activities.h"

#include "common/base.h"

#include <libiberty/demangle.h>
#include <math.h>

/* Kernels that ran only in gaps are estimated if their time is below this fraction of the rest. */
constexpr double MAX_IMPUTED_FRACTION = 0.01;
constexpr double MAX_IMPUTED_BURST_FRACTION =
    0.1; /* a short phase can end before its burst starts */

static uint32_t add_activity(kw_activities *activities, const char *kind, char *name)
{
    const kw_activity activity = {.kind = kind,
                                  .name = name,
                                  .state_totals =
                                      g_new0(kw_state_totals *, activities->clock_state_count)};
    return g_array_append_val(activities->items, activity)->len - 1;
}

static kw_activity *find_or_add_activity(kw_activities *activities, GHashTable *by_name,
                                         const GArray *shapes, uint32_t shape_index)
{
    uint32_t *index = &activities->activity_indexes[shape_index];
    if (!*index) {
        const kw_shape *shape = &g_array_index(shapes, kw_shape, shape_index);
        g_autofree char *name = cplus_demangle_v3(shape->name, DMGL_PARAMS | DMGL_ANSI);
        if (!name)
            name = g_strdup(shape->name);
        *index = GPOINTER_TO_UINT(g_hash_table_lookup(by_name, name));
        if (!*index) {
            *index = add_activity(activities, shape->is_copy ? "copy" : "kernel", name);
            g_hash_table_insert(by_name, g_steal_pointer(&name), GUINT_TO_POINTER(*index));
        }
    }
    return &g_array_index(activities->items, kw_activity, *index);
}

static void count_launches(kw_activities *activities, const kw_timeline *timeline,
                           const GArray *shapes)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < timeline->work.launch_count; i++) {
        const kw_launch *launch = &timeline->work.launches[i];
        kw_activity *activity = find_or_add_activity(activities, by_name, shapes, launch->shape);
        activity->launch_count++;
        activities->launch_counts[launch->shape]++;
        activity->time_s +=
            kw_ns_to_s(MIN(launch->start_ns + launch->time_ns, timeline->span.end_ns) -
                       MAX(launch->start_ns, timeline->span.start_ns));
    }
    for (size_t i = 0; i < timeline->work.total_count; i++) {
        const kw_launch_total *total = &timeline->work.totals[i];
        kw_activity *activity = find_or_add_activity(activities, by_name, shapes, total->shape);
        activity->launch_count += total->launch_count;
        activities->launch_counts[total->shape] += total->launch_count;
        activity->time_s += kw_ns_to_s(total->time_ns);
    }
    for (guint s = 0; timeline->estimate.launch_counts && s < shapes->len; s++)
        g_array_index(activities->items, kw_activity, activities->activity_indexes[s])
            .estimated_count += timeline->estimate.launch_counts[s];
}

uint32_t kw_get_activity_index(const kw_activities *activities, const kw_overlap *overlap,
                               uint32_t class_id)
{
    return class_id < overlap->untraced_class ? KW_IDLE
           : class_id == overlap->untraced_class
               ? KW_UNTRACED
               : activities->activity_indexes[overlap->classes[class_id].shape];
}

/* An unsampled class takes the mean rates of its activity's sampled classes. An activity's
 * uncertainty is the time-weighted mean over its classes, with 1 for unsampled ones. */
static void impute_unsampled_classes(kw_activities *activities, const kw_overlap *overlap,
                                     kw_attribution *attribution)
{
    const size_t counter_count = attribution->counter_count;
    g_autofree double *sampled_s = g_new0(double, activities->items->len);
    g_autofree double *total_s = g_new0(double, activities->items->len),
                      *counts = g_new0(double, activities->items->len *counter_count);
    for (uint32_t k = 0; k < overlap->class_count; k++) {
        const uint32_t a = kw_get_activity_index(activities, overlap, k);
        const bool is_sampled = !isnan(attribution->uncertainty[k]);
        const double work_s = overlap->classes[k].work_s;
        total_s[a] += work_s;
        sampled_s[a] += is_sampled * work_s;
        g_array_index(activities->items, kw_activity, a).uncertainty +=
            work_s * (is_sampled ? attribution->uncertainty[k] : 1);
        for (size_t c = 0; c < counter_count; c++)
            counts[a * counter_count + c] += work_s * attribution->rates[k * counter_count + c];
    }
    for (uint32_t k = 0; k < overlap->class_count; k++) {
        const uint32_t a = kw_get_activity_index(activities, overlap, k);
        for (size_t c = 0;
             isnan(attribution->uncertainty[k]) && sampled_s[a] > 0 && c < counter_count; c++)
            attribution->rates[k * counter_count + c] =
                counts[a * counter_count + c] / sampled_s[a];
    }
    for (guint a = 0; a < activities->items->len; a++) {
        double *uncertainty = &g_array_index(activities->items, kw_activity, a).uncertainty;
        *uncertainty = a == KW_UNTRACED ? 0 : sampled_s[a] > 0 ? *uncertainty / total_s[a] : NAN;
    }
}

/* Activities with no sampled class take the mean rates of all launches and an uncertainty of 1, so
 * that a short gap does not leave the whole run without an energy. */
static void impute_unsampled_activities(kw_activities *activities, const kw_overlap *overlap,
                                        kw_attribution *attribution, double max_fraction)
{
    const size_t counter_count = attribution->counter_count;
    kw_activity *items = (kw_activity *)(void *)activities->items->data;
    double counts[KW_MAX_ATTRIBUTED_COUNTERS] = {}, sampled_s = 0, unsampled_s = 0;
    for (uint32_t k = overlap->untraced_class + 1; k < overlap->class_count; k++) {
        const double work_s = overlap->classes[k].work_s;
        const bool is_sampled =
            !isnan(items[kw_get_activity_index(activities, overlap, k)].uncertainty);
        if (is_sampled)
            sampled_s += work_s;
        else
            unsampled_s += work_s;
        for (size_t c = 0; is_sampled && c < counter_count; c++)
            counts[c] += work_s * attribution->rates[k * counter_count + c];
    }
    if (unsampled_s >= max_fraction * sampled_s)
        return;
    for (uint32_t k = overlap->untraced_class + 1; k < overlap->class_count; k++)
        for (size_t c = 0;
             isnan(items[kw_get_activity_index(activities, overlap, k)].uncertainty) &&
             c < counter_count;
             c++)
            attribution->rates[k * counter_count + c] = counts[c] / sampled_s;
    for (guint a = 0; a < activities->items->len; a++)
        if (items[a].name && isnan(items[a].uncertainty))
            items[a].uncertainty = 1;
}

/* A new slice also gets the state totals of its activity. */
static kw_slice *find_or_add_slice(kw_activities *activities, const kw_overlap *overlap,
                                   uint32_t class_id, uint32_t clock_state, size_t counter_count)
{
    uint32_t *position =
        kw_get_slice_position(activities, &overlap->classes[class_id], clock_state);
    if (!*position) {
        kw_slice *slice = g_malloc0(sizeof *slice + counter_count * sizeof(double));
        slice->activity_index = kw_get_activity_index(activities, overlap, class_id);
        slice->clock_state = clock_state;
        slice->shape_index = overlap->classes[class_id].shape;
        g_ptr_array_add(activities->slices, slice);
        *position = activities->slices->len;
        kw_state_totals **totals =
            &g_array_index(activities->items, kw_activity, slice->activity_index)
                 .state_totals[clock_state];
        if (!*totals)
            *totals = g_malloc0(sizeof **totals + counter_count * sizeof(double));
    }
    return activities->slices->pdata[*position - 1];
}

/* Computes the slices, and the GPU's mean state in each of the activities' state totals. */
static void sum_slices(kw_activities *activities, const kw_timeline *timeline,
                       const kw_overlap *overlap, const kw_attribution *attribution)
{
    const size_t counter_count = timeline->gpu->counter_count;
    g_autofree double *counts = g_new(double, KW_MAX_ROW_ENTRIES(overlap) * counter_count);
    for (size_t s = 0; s < overlap->slot_count; s++) {
        const kw_slot_row row = kw_attribute_slot(attribution, overlap, s, counts);
        for (size_t e = 0; e < row.count; e++) {
            const kw_overlap_entry *entry = &row.entries[e];
            kw_slice *slice = find_or_add_slice(activities, overlap, entry->class_id,
                                                overlap->slots[s].idle_class, counter_count);
            const kw_activity *activity =
                &g_array_index(activities->items, kw_activity, slice->activity_index);
            kw_gpu_state_add(&activity->state_totals[slice->clock_state]->state,
                             &g_array_index(timeline->states, kw_gpu_state, s), entry->time_s);
            slice->time_s += entry->time_s;
            slice->work_s += entry->work_s;
            if (counter_count) { /* an unsampled class has NAN, which counts as 1 */
                const double uncertainty = attribution->uncertainty[entry->class_id];
                slice->uncertain_s += entry->time_s * (uncertainty < 1 ? uncertainty : 1);
            }
            for (size_t c = 0; c < counter_count; c++)
                slice->counts[c] += counts[e * counter_count + c];
        }
    }
}

kw_activities kw_sum_activities(const kw_timeline *timeline, const kw_overlap *overlap,
                                kw_attribution *attribution, const GArray *shapes)
{
    kw_activities activities = {
        .items = g_array_new(FALSE, FALSE, sizeof(kw_activity)),
        .activity_indexes = g_new0(uint32_t, shapes->len),
        .launch_counts = g_new0(int64_t, shapes->len),
        .clock_state_count = timeline->clock_state_count,
        .slices = g_ptr_array_new_with_free_func(g_free),
        .slice_positions = g_new0(uint32_t, overlap->class_count * timeline->clock_state_count)};
    add_activity(&activities, "idle", nullptr);
    add_activity(&activities, "unattributed", nullptr);
    count_launches(&activities, timeline, shapes);

    const size_t counter_count = timeline->gpu->counter_count;
    if (counter_count)
        impute_unsampled_classes(&activities, overlap, attribution);
    if (counter_count && !kw_is_replayed(timeline->gpu)) {
        impute_unsampled_activities(&activities, overlap, attribution,
                                    kw_has_counter_switches(timeline->gpu)
                                        ? MAX_IMPUTED_BURST_FRACTION
                                        : MAX_IMPUTED_FRACTION);
        kw_estimate_untraced_rates(attribution, overlap);
    }
    sum_slices(&activities, timeline, overlap, attribution);
    for (guint i = 0; i < activities.slices->len; i++) {
        const kw_slice *slice = activities.slices->pdata[i];
        kw_activity *activity =
            &g_array_index(activities.items, kw_activity, slice->activity_index);
        for (size_t c = 0; c < counter_count; c++)
            activity->state_totals[slice->clock_state]->counts[c] += slice->counts[c];
        if (!activity->name)
            activity->time_s += slice->time_s;
    }
    for (guint a = 0; !counter_count && a < activities.items->len; a++)
        g_array_index(activities.items, kw_activity, a).uncertainty = NAN;
    return activities;
}

void kw_activities_free(kw_activities *activities)
{
    for (guint a = 0; a < activities->items->len; a++) {
        kw_activity *activity = &g_array_index(activities->items, kw_activity, a);
        for (uint32_t r = 0; r < activities->clock_state_count; r++)
            g_free(activity->state_totals[r]);
        g_free(activity->state_totals);
        g_free(activity->name);
    }
    g_array_unref(activities->items);
    g_free(activities->activity_indexes);
    g_free(activities->launch_counts);
    g_ptr_array_unref(activities->slices);
    g_free(activities->slice_positions);
}
