#include "analysis/label_mixes.h"

#include "analysis/label_windows.h"

#include <math.h>
#include <stdlib.h>

constexpr double MIN_LAUNCH_FRACTION = 1e-6; /* a smaller share is only of partial iterations */

typedef struct {
    double launch_count, time_ns;
} launch_sum;

/* The launches of one label in one group, which is a cluster or else a kernel. */
typedef struct {
    uint32_t group, label;
    launch_sum reliable, sample;
} label_sum;

static void add_launches(launch_sum *sum, launch_sum addend, double factor)
{
    sum->launch_count += factor * addend.launch_count;
    sum->time_ns += factor * addend.time_ns;
}

static int compare_sums(const void *left, const void *right)
{
    const label_sum *a = left, *b = right;
    return a->group != b->group ? (a->group > b->group ? 1 : -1)
                                : (a->label > b->label) - (a->label < b->label);
}

static uint32_t get_kernel_group(const kw_attributed_run *run, const kw_launch_cluster *cluster)
{
    return (uint32_t)run->overlap->clusters.count +
           run->activities->activity_indexes[cluster->shape];
}

static label_sum *find_or_add_sum(GArray *sums, GHashTable *positions, uint32_t group,
                                  uint32_t label)
{
    void *key = GSIZE_TO_POINTER((size_t)group << 32 | (label ^ (group * 2654435761u)));
    guint position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, key));
    if (!position) {
        position =
            g_array_append_vals(sums, (&(label_sum){.group = group, .label = label}), 1)->len;
        g_hash_table_insert(positions, key, GUINT_TO_POINTER(position));
    }
    return &g_array_index(sums, label_sum, position - 1);
}

/* Returns label_sum, by group. */
static GArray *sum_labelled_launches(const kw_capture_labels *labels, const kw_attributed_run *run)
{
    g_autofree kw_launch_weight *weights = kw_weight_labelled_launches(labels);
    g_autoptr(GHashTable) positions = g_hash_table_new(nullptr, nullptr);
    GArray *sums = g_array_new(FALSE, FALSE, sizeof(label_sum));
    const kw_launch_clusters *clusters = &run->overlap->clusters;
    for (guint i = 0; i < labels->launches->len; i++) {
        const kw_labelled_launch *launch = &g_array_index(labels->launches, kw_labelled_launch, i);
        const kw_launch_cluster *cluster =
            launch->gpu == run->timeline->gpu->uuid
                ? kw_find_cluster(clusters, launch->shape, launch->time_ns)
                : nullptr;
        if (!cluster)
            continue;
        const launch_sum one_launch = {1, (double)MAX(launch->time_ns, 1)};
        label_sum *sum =
            find_or_add_sum(sums, positions, (uint32_t)(cluster - clusters->items), launch->label);
        add_launches(&sum->reliable, one_launch, weights[i].is_reliable);
        add_launches(&sum->sample, one_launch, weights[i].sample_weight);
        sum = find_or_add_sum(sums, positions, get_kernel_group(run, cluster), launch->label);
        add_launches(&sum->sample, one_launch, weights[i].sample_weight);
    }
    g_array_sort(sums, compare_sums);
    return sums;
}

/* Adds the mix of a group that has `launch_count` launches in the run, and returns its index. */
static uint32_t add_mix(kw_label_mixes *mixes, const label_sum *sums, size_t sum_count,
                        double launch_count)
{
    launch_sum reliable = {}, sample = {}, total = {};
    for (size_t i = 0; i < sum_count; i++) {
        add_launches(&reliable, sums[i].reliable, 1);
        add_launches(&sample, sums[i].sample, 1);
    }
    launch_count = fmax(fmax(round(launch_count), reliable.launch_count), 1);
    const double sample_factor = (launch_count - reliable.launch_count) / sample.launch_count;
    const guint first_index = mixes->shares->len;
    for (size_t i = 0; i < sum_count; i++) {
        launch_sum estimate = sums[i].reliable;
        add_launches(&estimate, sums[i].sample, sample_factor);
        if (estimate.launch_count < fmin(MIN_LAUNCH_FRACTION * launch_count, 0.5))
            continue;
        const kw_mix_share share = {mixes->mix_count, sums[i].label, estimate.time_ns,
                                    estimate.launch_count};
        g_array_append_val(mixes->shares, share);
        add_launches(&total, estimate, 1);
    }
    for (guint i = first_index; i < mixes->shares->len; i++) {
        g_array_index(mixes->shares, kw_mix_share, i).time_fraction /= total.time_ns;
        g_array_index(mixes->shares, kw_mix_share, i).launch_fraction /= total.launch_count;
    }
    return mixes->mix_count++;
}

/* The sums of a group, and its mix once it is needed. */
typedef struct {
    const label_sum *sums;
    size_t sum_count;
    uint32_t mix;
} label_group;

/* True if the cluster was seen only in partial iterations, and with labels that its kernel has in
 * whole ones. The kernel's proportions are then more representative. */
static bool is_partial_view(const label_group *cluster, const label_group *kernel)
{
    for (size_t i = 0; i < cluster->sum_count; i++) {
        const label_sum *sum = &cluster->sums[i];
        const label_sum key = {.group = kernel->sums->group, .label = sum->label},
                        *match = bsearch(&key, kernel->sums, kernel->sum_count, sizeof key,
                                         compare_sums);
        if (sum->reliable.launch_count > 0 || match->sample.launch_count < 1)
            return false;
    }
    return true;
}

/* Returns the index of the cluster's slice in `clock_state` plus one, or 0 if it has none. */
static uint32_t get_slice_position(const kw_attributed_run *run, const kw_launch_cluster *cluster,
                                   uint32_t clock_state)
{
    return *kw_get_slice_position(run->activities, &run->overlap->classes[cluster->first_class],
                                  clock_state);
}

/* A cluster does not count the launches in totals, so each shape's count is divided by work. */
static void count_slice_launches(GArray *slice_mixes, const kw_attributed_run *run)
{
    const kw_activities *activities = run->activities;
    g_autofree double *shape_sums = g_new0(double, run->timeline->work.shape_count);
    for (size_t c = 0; c < run->overlap->clusters.count; c++) {
        const kw_launch_cluster *cluster = &run->overlap->clusters.items[c];
        const double launch_s = run->overlap->classes[cluster->first_class].launch_s;
        for (uint32_t s = 0; launch_s > 0 && s < activities->clock_state_count; s++) {
            const uint32_t position = get_slice_position(run, cluster, s);
            if (!position)
                continue;
            const kw_slice *slice = activities->slices->pdata[position - 1];
            g_array_index(slice_mixes, kw_slice_mix, position - 1).launch_count =
                slice->work_s / launch_s;
            shape_sums[cluster->shape] += slice->work_s / launch_s;
        }
    }
    for (guint i = 0; i < slice_mixes->len; i++) {
        const uint32_t shape = ((const kw_slice *)activities->slices->pdata[i])->shape_index;
        double *launch_count = &g_array_index(slice_mixes, kw_slice_mix, i).launch_count;
        if (*launch_count > 0)
            *launch_count *= (double)activities->launch_counts[shape] / shape_sums[shape];
    }
}

/* Sets the mix of the cluster's slice in each clock state. */
static void assign_cluster(kw_label_mixes *mixes, const kw_attributed_run *run,
                           size_t cluster_index, label_group *groups)
{
    const kw_launch_cluster *cluster = &run->overlap->clusters.items[cluster_index];
    label_group *kernel = &groups[get_kernel_group(run, cluster)],
                *group = is_partial_view(&groups[cluster_index], kernel) ? kernel
                                                                         : &groups[cluster_index];
    double launch_count = 0;
    for (uint32_t s = 0; s < run->activities->clock_state_count; s++) {
        const uint32_t position = get_slice_position(run, cluster, s);
        launch_count +=
            position ? g_array_index(mixes->slices, kw_slice_mix, position - 1).launch_count : 0;
    }
    if (!group->mix)
        group->mix = group->sum_count ? add_mix(mixes, group->sums, group->sum_count, launch_count)
                                      : KW_UNLABELLED_MIX;
    for (uint32_t s = 0; s < run->activities->clock_state_count; s++) {
        const uint32_t position = get_slice_position(run, cluster, s);
        if (position)
            g_array_index(mixes->slices, kw_slice_mix, position - 1).mix = group->mix;
    }
}

kw_label_mixes kw_estimate_label_mixes(const kw_capture_labels *labels,
                                       const kw_attributed_run *run)
{
    g_autoptr(GArray) sums = sum_labelled_launches(labels, run);
    if (!sums->len)
        return (kw_label_mixes){};
    const size_t cluster_count = run->overlap->clusters.count;
    g_autofree label_group *groups =
        g_new0(label_group, cluster_count + run->activities->items->len);
    for (guint i = 0; i < sums->len; i++) {
        const label_sum *sum = &g_array_index(sums, label_sum, i);
        if (!groups[sum->group].sum_count++)
            groups[sum->group].sums = sum;
    }
    kw_label_mixes mixes = {.mix_count = KW_FIRST_LABELLED_MIX,
                            .shares = g_array_new(FALSE, FALSE, sizeof(kw_mix_share)),
                            .slices = g_array_new(FALSE, FALSE, sizeof(kw_slice_mix))};
    for (guint i = 0; i < run->activities->slices->len; i++) {
        const kw_slice *slice = run->activities->slices->pdata[i];
        const kw_slice_mix entry = {.mix = MIN(slice->activity_index, KW_UNLABELLED_MIX)};
        g_array_append_val(mixes.slices, entry);
    }
    count_slice_launches(mixes.slices, run);
    for (size_t c = 0; c < cluster_count; c++)
        assign_cluster(&mixes, run, c, groups);
    return mixes;
}

void kw_label_mixes_clear(kw_label_mixes *mixes)
{
    g_clear_pointer(&mixes->shares, g_array_unref);
    g_clear_pointer(&mixes->slices, g_array_unref);
}
