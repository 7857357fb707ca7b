#include "analysis/range_instances.h"

#include <math.h>

constexpr double MAX_UNKNOWN_FRACTION = 0.05; /* of an instance's time; memsets account for less */
/* Launch totals are split among instances by time. That is accurate for an instance that is far
 * longer than a period and the launch queue, or that has a small fraction of such time. */
constexpr int MIN_LONG_INSTANCE_S = 10;
constexpr double MAX_TOTALS_FRACTION = 0.02;
/* Counts that go to the wrong kernel move by about this many samples, so those of a longer instance
 * stay inside it. */
constexpr int MISATTRIBUTION_SAMPLES = 2;

/* Returns the number of GPUs that `process` launched on, or 0 if `gpu` is not among them. */
static int count_used_gpus(const kw_nvtx_process *process, const kw_capture_gpu *gpu)
{
    bool is_used[KW_MAX_GPUS] = {}, uses_gpu = false;
    for (guint i = 0; process->instances->len && i < process->launch_requests->len; i++)
        is_used[g_array_index(process->launch_requests, kw_launch_request, i).gpu] = true;
    int gpu_count = 0;
    for (size_t g = 0; g < KW_MAX_GPUS; g++) {
        gpu_count += is_used[g] && process->gpus[g];
        uses_gpu |= is_used[g] && process->gpus[g] == gpu->uuid;
    }
    return uses_gpu ? gpu_count : 0;
}

static double get_mean_clock_mhz(const double *sum, int index)
{
    return sum[index] > 0 ? sum[index] / sum[KW_SUM_WINDOW] : NAN;
}

static double compute_uncertainty(const double *sum, double sample_s)
{
    const double time_s = sum[KW_SUM_TIME];
    return time_s > 0 ? sum[KW_SUM_UNCERTAINTY] /
                            (time_s + time_s * time_s / (MISATTRIBUTION_SAMPLES * sample_s))
                      : 0;
}

/* The first pass adds the accurate instances. The second adds those that are approximated from
 * launch totals, for ranges that have no accurate one. */
static void add_instances(kw_range_instances *ranges, const kw_capture *capture,
                          const kw_nvtx_process *process, const kw_range_sums *sums,
                          const kw_attributed_run *run)
{
    const double sample_s = run->overlap->sample_s;
    g_autoptr(GArray) usable = g_array_new(FALSE, FALSE, sizeof(kw_weighted_instance));
    const guint counter_count = (guint)sums->sum_length - KW_SUM_COUNTS;
    g_autofree bool *has_accurate = g_new0(bool, capture->ranges->len);
    g_autofree double *sum = g_new(double, sums->sum_length);
    for (int pass = 0; pass < 2; pass++) {
        for (guint i = 0; i < process->instances->len; i++) {
            const kw_nvtx_instance *instance =
                &g_array_index(process->instances, kw_nvtx_instance, i);
            const kw_edge_pair edges = kw_find_edges(sums, instance->span);
            const kw_span span = instance->span, gpu_span = kw_sum_instance(sums, edges, sum);
            const double time_s = sum[KW_SUM_TIME];
            const bool is_approximate =
                !g_array_index(capture->ranges, kw_range, instance->range).is_estimated &&
                (instance->is_untraced || (time_s < MIN_LONG_INSTANCE_S &&
                                           sum[KW_SUM_TOTALS] > MAX_TOTALS_FRACTION * time_s));
            if (span.start_ns < capture->span.start_ns || span.end_ns > capture->span.end_ns ||
                span.end_ns < span.start_ns ||
                sum[KW_SUM_UNKNOWN] > MAX_UNKNOWN_FRACTION * time_s ||
                is_approximate != (pass == 1) || (is_approximate && has_accurate[instance->range]))
                continue;
            has_accurate[instance->range] |= !is_approximate;
            const double uncertainty = is_approximate ? 1 : compute_uncertainty(sum, sample_s);
            const kw_range_instance result = {.range_index = instance->range,
                                              .weight = instance->count,
                                              .span = gpu_span,
                                              .work = instance->work,
                                              .time_s = time_s,
                                              .launch_count = sum[KW_SUM_LAUNCHES],
                                              .core_mhz = get_mean_clock_mhz(sum, KW_SUM_CORE),
                                              .mem_mhz = get_mean_clock_mhz(sum, KW_SUM_MEMORY),
                                              .uncertainty = counter_count ? uncertainty : NAN,
                                              .is_capped =
                                                  sum[KW_SUM_CAPPED] > sum[KW_SUM_WINDOW] / 2};
            g_array_append_val(ranges->instances, result);
            g_array_append_vals(ranges->counts, sum + KW_SUM_COUNTS, counter_count);
            g_array_append_vals(
                usable, (&(kw_weighted_instance){instance->range, instance->count, edges}), 1);
        }
    }
    kw_append_range_slices(ranges->slices, sums->shares, usable);
}

static void scale_slices_to_all_instances(kw_range_instances *ranges, guint range_count)
{
    g_autofree double *usable_counts = g_new0(double, range_count);
    for (guint i = 0; i < ranges->instances->len; i++) {
        const kw_range_instance *instance = &g_array_index(ranges->instances, kw_range_instance, i);
        usable_counts[instance->range_index] += instance->weight;
    }
    for (guint i = 0; i < ranges->slices->len; i++) {
        kw_range_slice *slice = &g_array_index(ranges->slices, kw_range_slice, i);
        kw_slice_share scaled = {};
        kw_slice_share_add(&scaled, &slice->share,
                           (double)ranges->totals[slice->range_index].instance_count /
                               usable_counts[slice->range_index]);
        slice->share = scaled;
    }
}

kw_range_instances kw_sum_range_instances(const kw_capture *capture, const kw_attributed_run *run)
{
    kw_range_instances ranges = {};
    g_autofree double *cluster_sums = nullptr;
    for (guint p = 0; p < capture->processes->len; p++) {
        const kw_nvtx_process *process = &g_array_index(capture->processes, kw_nvtx_process, p);
        const int gpu_count = count_used_gpus(process, run->timeline->gpu);
        if (!gpu_count)
            continue;
        if (!ranges.instances) {
            cluster_sums = kw_sum_clusters(run);
            ranges = (kw_range_instances){
                .totals = g_new0(kw_range_count, capture->ranges->len),
                .instances = g_array_new(FALSE, FALSE, sizeof(kw_range_instance)),
                .counts = g_array_new(FALSE, FALSE, sizeof(double)),
                .slices = g_array_new(FALSE, FALSE, sizeof(kw_range_slice))};
        }
        for (guint i = 0; i < process->instances->len; i++) {
            const kw_nvtx_instance *instance =
                &g_array_index(process->instances, kw_nvtx_instance, i);
            kw_range_count *total = &ranges.totals[instance->range];
            total->instance_count += instance->count;
            total->apportioned_count += (double)instance->count / gpu_count;
            total->work += instance->summed_work;
        }
        kw_range_sums sums = kw_range_sums_build(process, run, cluster_sums);
        add_instances(&ranges, capture, process, &sums, run);
        kw_range_sums_free(&sums);
    }
    if (ranges.instances)
        scale_slices_to_all_instances(&ranges, capture->ranges->len);
    return ranges;
}

void kw_range_instances_clear(kw_range_instances *ranges)
{
    g_clear_pointer(&ranges->totals, g_free);
    g_clear_pointer(&ranges->slices, g_array_unref);
    g_clear_pointer(&ranges->instances, g_array_unref);
    g_clear_pointer(&ranges->counts, g_array_unref);
}
