#include "analysis/untraced_ranges.h"

#include "analysis/burst_references.h"
#include "analysis/slot_sums.h"
#include "common/base.h"

#include <math.h>

/* An instance this long spans many samples of the signals, and far more than the launch queue. */
constexpr double MIN_ESTIMATED_S = 1;
/* A range's host time is its pace if its time on the GPU is within this fraction of it. */
constexpr double MAX_HOST_DIFFERENCE = 0.2;
constexpr double MIN_TIME_RATIO = 0.4; /* of an untraced instance to a traced one */

constexpr int64_t MIN_GROUP_NS = 250 * KW_MS;
constexpr int MAX_GROUP_COUNT = 300; /* a longer run has longer groups */

/* Consecutive instances of one range, which are all traced or all untraced. */
typedef struct {
    kw_nvtx_instance **first, **end;
    kw_signal_sample mean; /* of the signals during them */
    double added_count;    /* of the untraced instances that a traced group represents */
} instance_group;

static int compare_instances(const void *left, const void *right)
{
    const kw_nvtx_instance *a = *(kw_nvtx_instance *const *)left,
                           *b = *(kw_nvtx_instance *const *)right;
    return a->range != b->range ? (a->range > b->range) - (a->range < b->range)
                                : kw_compare_start_times(&a->span, &b->span);
}

static double get_host_s(const kw_nvtx_instance *instance)
{
    return kw_ns_to_s(kw_get_duration_ns(instance->span));
}

/* Of the first GPU that was untraced in some of the run. */
static kw_signature compute_mean_signature(const kw_capture *capture, kw_span span)
{
    kw_signature mean = {};
    const kw_capture_gpu *gpu = nullptr;
    for (guint g = 0; g < capture->gpus->len && !(gpu && gpu->untraced_spans->len); g++)
        gpu = capture->gpus->pdata[g];
    const GArray *samples = gpu ? kw_select_signal_series(gpu)->samples : nullptr;
    for (guint i = samples ? kw_count_spans_until(samples, span.start_ns) : 0;
         samples && i < samples->len; i++) {
        const kw_signal_sample *sample = &g_array_index(samples, kw_signal_sample, i);
        const int64_t overlap_ns = kw_get_duration_ns(kw_intersect_spans(sample->span, span));
        if (overlap_ns <= 0)
            break;
        for (size_t v = 0; v < KW_MAX_SIGNALS; v++)
            mean.values[v] +=
                sample->signature.values[v] * (float)overlap_ns / (float)kw_get_duration_ns(span);
    }
    return mean;
}

static GArray *group_instances(const kw_capture *capture, kw_nvtx_instance **first,
                               kw_nvtx_instance **end)
{
    const int64_t length_ns =
        MAX(MIN_GROUP_NS, kw_get_duration_ns(capture->span) / MAX_GROUP_COUNT);
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(instance_group));
    while (first < end) {
        instance_group group = {.first = first, .end = first + 1};
        while (group.end < end && (*group.end)->is_untraced == (*first)->is_untraced &&
               (*group.end)->span.end_ns - (*first)->span.start_ns < length_ns)
            group.end++;
        group.mean.span = (kw_span){(*first)->span.start_ns,
                                    MAX(group.end[-1]->span.end_ns, (*first)->span.start_ns + 1)};
        group.mean.signature = compute_mean_signature(capture, group.mean.span);
        g_array_append_val(groups, group);
        first = group.end;
    }
    return groups;
}

/* Returns the count of an untraced group, whose instances are then only counted. */
static double withdraw_group(kw_range *range, const instance_group *group)
{
    double count = 0;
    for (kw_nvtx_instance **item = group->first; item < group->end; item++) {
        count += (*item)->count;
        range->untraced_host_s += (*item)->count * get_host_s(*item);
        (*item)->count = 0;
        (*item)->span = (kw_span){};
    }
    range->untraced_count += count;
    return count;
}

/* Adds each group's added_count evenly to its instances. Rounding keeps the total exact. */
static void spread_added_counts(kw_range *range, const GPtrArray *groups)
{
    double remainder = 0;
    for (guint g = 0; g < groups->len; g++) {
        const instance_group *group = groups->pdata[g];
        for (kw_nvtx_instance **item = group->first; item < group->end; item++) {
            remainder += group->added_count / (double)(group->end - group->first);
            const double added = fmin(fmax(round(remainder), 0), UINT32_MAX - (*item)->count);
            remainder -= added;
            (*item)->count += (uint32_t)added;
            range->substitute_host_s += added * get_host_s(*item);
        }
    }
}

/* At least one instance must be traced. */
static void pass_untraced_counts(const kw_capture *capture, kw_range *range,
                                 kw_nvtx_instance **first, kw_nvtx_instance **end)
{
    g_autoptr(GArray) groups = group_instances(capture, first, end),
                      references = g_array_new(FALSE, FALSE, sizeof(kw_burst_reference));
    g_autoptr(GPtrArray) traced_groups = g_ptr_array_new();
    for (guint g = 0; g < groups->len; g++) {
        instance_group *group = &g_array_index(groups, instance_group, g);
        const kw_burst_reference reference = {.span = group->mean.span, .sample = &group->mean};
        if ((*group->first)->is_untraced)
            continue;
        g_array_append_val(references, reference);
        g_ptr_array_add(traced_groups, group);
    }
    g_autofree double *weights = g_new(double, references->len);
    for (guint g = 0; g < groups->len; g++) {
        const instance_group *group = &g_array_index(groups, instance_group, g);
        if (!(*group->first)->is_untraced)
            continue;
        const double count = withdraw_group(range, group);
        kw_weigh_references(references, &group->mean, weights);
        for (guint r = 0; r < references->len; r++)
            ((instance_group *)traced_groups->pdata[r])->added_count += weights[r] * count;
    }
    spread_added_counts(range, traced_groups);
}

static void reweigh_range(const kw_capture *capture, kw_range *range, kw_nvtx_instance **first,
                          kw_nvtx_instance **end)
{
    double untraced_s = 0, untraced_count = 0;
    size_t traced_count = 0;
    for (kw_nvtx_instance **item = first; item < end; item++) {
        untraced_s += (*item)->is_untraced * (double)(*item)->count * get_host_s(*item);
        untraced_count += (*item)->is_untraced * (double)(*item)->count;
        traced_count += !(*item)->is_untraced;
    }
    const bool is_long = untraced_count > 0 && untraced_s >= MIN_ESTIMATED_S * untraced_count;
    range->is_estimated |= is_long;
    if (is_long || !traced_count)
        return;
    /* The first instance includes the program's warm-up, so it represents only itself. */
    pass_untraced_counts(capture, range, first + (traced_count > 1 && !(*first)->is_untraced), end);
}

void kw_reweigh_untraced_instances(kw_capture *capture)
{
    for (guint p = 0; p < capture->processes->len; p++) {
        const GArray *instances = g_array_index(capture->processes, kw_nvtx_process, p).instances;
        g_autoptr(GPtrArray) sorted = g_ptr_array_new();
        bool has_untraced = false;
        for (guint i = 0; i < instances->len; i++) {
            kw_nvtx_instance *instance = &g_array_index(instances, kw_nvtx_instance, i);
            has_untraced |= instance->is_untraced;
            if (instance->span.end_ns >= instance->span.start_ns && instance->span.start_ns)
                g_ptr_array_add(sorted, instance);
        }
        if (!has_untraced)
            continue;
        g_ptr_array_sort(sorted, compare_instances);
        kw_nvtx_instance **items = (kw_nvtx_instance **)sorted->pdata;
        for (guint first = 0, end = 0; first < sorted->len; first = end) {
            while (end < sorted->len && items[end]->range == items[first]->range)
                end++;
            reweigh_range(capture, &g_array_index(capture->ranges, kw_range, items[first]->range),
                          items + first, items + end);
        }
    }
}

/* Weighted sums over a range's usable instances, and its idle time in all instances. */
typedef struct {
    double weight, time_s, traced_launch_count, idle_s;
    double time_factor, idle_factor;
} range_sums;

static double count_launches_before(const kw_launch_trace *work, int64_t t_ns)
{
    size_t low = 0;
    for (size_t high = work->launch_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (work->launches[middle].start_ns < t_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return (double)low;
}

/* Returns the delay as a fraction of the range's time. A long range has its launches' part of the
 * run's delay. A short one is compared with its own untraced instances, if the host paces it. */
static double compute_delay_fraction(const kw_range *range, const range_sums *sums,
                                     double delay_per_launch_s)
{
    if (range->is_estimated)
        return delay_per_launch_s * sums->traced_launch_count / sums->time_s;
    const double time_s = sums->time_s / sums->weight,
                 host_s = range->substitute_host_s / range->untraced_count;
    return fabs(host_s - time_s) <= MAX_HOST_DIFFERENCE * time_s
               ? 1 - CLAMP(range->untraced_host_s / range->substitute_host_s, MIN_TIME_RATIO, 1)
               : 0;
}

static bool is_idle_share(const kw_activities *activities, const kw_slice_share *share)
{
    return ((const kw_slice *)activities->slices->pdata[share->slice_index])->activity_index ==
           KW_IDLE;
}

void kw_remove_range_delays(kw_range_instances *ranges, const kw_capture *capture,
                            const kw_timeline *timeline, const kw_activities *activities,
                            double tracer_delay_s)
{
    const kw_capture_gpu *gpu = timeline->gpu;
    const kw_launch_trace *work = &timeline->work;
    if (!ranges->instances || !gpu->untraced_spans->len || !work->launch_count)
        return;
    kw_range_instance *instances = (kw_range_instance *)(void *)ranges->instances->data;
    kw_range_slice *slices = (kw_range_slice *)(void *)ranges->slices->data;
    g_autofree range_sums *sums = g_new0(range_sums, capture->ranges->len);
    for (guint i = 0; i < ranges->instances->len; i++) {
        range_sums *sum = &sums[instances[i].range_index];
        sum->weight += instances[i].weight;
        sum->time_s += instances[i].weight * instances[i].time_s;
        sum->traced_launch_count += count_launches_before(work, instances[i].span.end_ns) -
                                    count_launches_before(work, instances[i].span.start_ns);
    }
    for (guint i = 0; i < ranges->slices->len; i++)
        if (is_idle_share(activities, &slices[i].share))
            sums[slices[i].range_index].idle_s += slices[i].share.time_s;

    for (guint r = 0; r < capture->ranges->len; r++) {
        range_sums *sum = &sums[r];
        sum->time_factor = sum->idle_factor = 1;
        if (!(sum->time_s > 0 && sum->idle_s > 0))
            continue;
        const double total_s = sum->time_s / sum->weight * (double)ranges->totals[r].instance_count,
                     fraction =
                         compute_delay_fraction(&g_array_index(capture->ranges, kw_range, r), sum,
                                                tracer_delay_s / (double)work->launch_count),
                     delay_s = fmin(fraction * total_s, sum->idle_s);
        sum->time_factor = fmax(0, 1 - delay_s / total_s);
        sum->idle_factor = 1 - delay_s / sum->idle_s;
    }
    const size_t clock_index = kw_find_counter_index(gpu, "gpc__cycles_elapsed");
    for (guint i = 0; i < ranges->instances->len; i++) {
        const double factor = sums[instances[i].range_index].time_factor;
        instances[i].time_s *= factor;
        if (clock_index < gpu->counter_count)
            g_array_index(ranges->counts, double, i * gpu->counter_count + clock_index) *= factor;
    }
    for (guint i = 0; i < ranges->slices->len; i++) {
        kw_slice_share *share = &slices[i].share;
        const double factor =
            is_idle_share(activities, share) ? sums[slices[i].range_index].idle_factor : 1;
        share->time_s *= factor;
        share->work_s *= factor;
    }
}
