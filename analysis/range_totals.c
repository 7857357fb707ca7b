#include "analysis/range_totals.h"

#include "analysis/edge_shares.h"
#include "common/base.h"

#include <math.h>

typedef struct {
    const kw_timeline *timeline;
    const kw_overlap *overlap;
    const kw_attribution *attribution;
    kw_range_sums sums;
    double *counts; /* workspace for one overlap row */
} sum_context;

static size_t count_edges_until(const kw_range_sums *sums, int64_t host_ns)
{
    size_t low = 0;
    for (size_t high = sums->edge_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (sums->host_ns[middle] <= host_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_scaled(double *sum, const double *addend, double factor, size_t length)
{
    for (size_t i = 0; i < length; i++)
        sum[i] += factor * addend[i];
}

static void add_entry(const sum_context *context, const kw_overlap_entry *entry,
                      const double *counts, double *sum)
{
    const kw_phase_class *class = &context->overlap->classes[entry->class_id];
    const size_t counter_count = context->timeline->gpu->counter_count;
    const double uncertainty =
        counter_count ? context->attribution->uncertainty[entry->class_id] : 0;
    const bool is_launch = entry->class_id > context->overlap->untraced_class;
    sum[KW_SUM_TIME] += entry->time_s;
    sum[KW_SUM_UNKNOWN] +=
        entry->class_id == context->overlap->untraced_class ||
                (is_launch && isnan(uncertainty) && kw_is_replayed(context->timeline->gpu))
            ? entry->time_s
            : 0;
    sum[KW_SUM_UNCERTAINTY] += is_launch ? entry->time_s * fmin(uncertainty, 1) : 0;
    sum[KW_SUM_LAUNCHES] += is_launch && class->launch_s > 0 ? entry->work_s / class->launch_s : 0;
    for (size_t c = 0; c < counter_count; c++) /* a replay may omit the cache counters */
        sum[KW_SUM_COUNTS + c] += isnan(counts[c]) ? 0 : counts[c];
}

double *kw_sum_clusters(const kw_attributed_run *run)
{
    const kw_overlap *overlap = run->overlap;
    const size_t counter_count = run->timeline->gpu->counter_count,
                 sum_length = KW_SUM_COUNTS + counter_count;
    const sum_context context = {
        .timeline = run->timeline, .overlap = overlap, .attribution = run->attribution};
    g_autofree double *counts = g_new(double, KW_MAX_ROW_ENTRIES(overlap) * sum_length);
    double *cluster_sums = g_new0(double, overlap->class_count *sum_length);
    for (size_t s = 0; s < overlap->slot_count; s++) {
        const kw_slot_row row = kw_attribute_slot(run->attribution, overlap, s, counts);
        for (size_t e = 0; e < row.individual_count; e++)
            add_entry(&context, &row.entries[e], counts + e * counter_count,
                      cluster_sums +
                          overlap->classes[row.entries[e].class_id].first_phase * sum_length);
    }
    return cluster_sums;
}

/* Adds each launch to the first edge after its API call, with its cluster's mean counts and its own
 * duration, and delays that edge's GPU time until the launch ends. */
static void add_launches(sum_context *context, const kw_nvtx_process *process,
                         const double *cluster_sums)
{
    kw_range_sums *sums = &context->sums;
    for (guint i = 0; i < process->launch_requests->len; i++) {
        const kw_launch_request *submission =
            &g_array_index(process->launch_requests, kw_launch_request, i);
        const size_t edge = count_edges_until(sums, submission->call_ns);
        const kw_launch_cluster *cluster =
            kw_find_cluster(&context->overlap->clusters, submission->shape, submission->time_ns);
        if (process->gpus[submission->gpu] != context->timeline->gpu->uuid || !cluster ||
            edge == sums->edge_count)
            continue;
        const double *cluster_sum = cluster_sums + cluster->first_class * sums->sum_length,
                     fraction = cluster_sum[KW_SUM_LAUNCHES] > 0
                                    ? 1 / fmax(cluster_sum[KW_SUM_LAUNCHES], 1)
                                    : 0,
                     duration_ratio = cluster->total_ns > 0
                                          ? (double)submission->time_ns * cluster->launch_count /
                                                cluster->total_ns
                                          : 1;
        double *sum = sums->prefix_sums + edge * sums->sum_length;
        add_scaled(sum, cluster_sum, fraction * duration_ratio, KW_SUM_LAUNCHES);
        add_scaled(sum + KW_SUM_COUNTS, cluster_sum + KW_SUM_COUNTS, fraction,
                   sums->sum_length - KW_SUM_COUNTS);
        sum[KW_SUM_LAUNCHES]++;
        kw_add_launch_share(sums->shares, edge, cluster,
                            (kw_span){submission->end_ns - submission->time_ns, submission->end_ns},
                            fraction * duration_ratio * cluster_sum[KW_SUM_TIME]);
        /* A cluster has no counts if all of its slots were shared with another process. */
        sum[KW_SUM_UNKNOWN] += fraction > 0 ? 0 : kw_ns_to_s(submission->time_ns);
        sums->gpu_ns[edge] = MAX(sums->gpu_ns[edge], submission->end_ns);
    }
    for (size_t e = 1; e < sums->edge_count; e++) {
        add_scaled(sums->prefix_sums + e * sums->sum_length,
                   sums->prefix_sums + (e - 1) * sums->sum_length, 1, sums->sum_length);
        sums->gpu_ns[e] = MAX(sums->gpu_ns[e], sums->gpu_ns[e - 1]);
    }
}

/* Iterates over time, and measures the part that no individual launch covers. */
typedef struct {
    const kw_launch *next, *end;
    int64_t cursor_ns, covered_ns;
} gap_iterator;

static double advance_gap_iterator(gap_iterator *iterator, int64_t until_ns)
{
    int64_t uncovered_ns = 0;
    while (iterator->cursor_ns < until_ns) {
        for (; iterator->next < iterator->end && iterator->next->start_ns <= iterator->cursor_ns;
             iterator->next++)
            iterator->covered_ns =
                MAX(iterator->covered_ns, iterator->next->start_ns + iterator->next->time_ns);
        const bool is_uncovered = iterator->covered_ns <= iterator->cursor_ns;
        const int64_t to_ns =
            MIN(until_ns, !is_uncovered                    ? iterator->covered_ns
                          : iterator->next < iterator->end ? iterator->next->start_ns
                                                           : until_ns);
        uncovered_ns += is_uncovered ? to_ns - iterator->cursor_ns : 0;
        iterator->cursor_ns = to_ns;
    }
    return kw_ns_to_s(uncovered_ns);
}

/* Spreads each slot's other entries over the time that its individual launches do not cover. */
static void add_slots(sum_context *context)
{
    const kw_range_sums *sums = &context->sums;
    const kw_launch_trace *work = &context->timeline->work;
    gap_iterator iterator = {.next = work->launches, .end = work->launches + work->launch_count};
    g_autofree double *running_sum = g_new0(double, sums->sum_length),
                      *remainder_sum = g_new(double, sums->sum_length);
    size_t edge = 0;
    for (size_t s = 0; s < context->overlap->slot_count && edge < sums->edge_count; s++) {
        const kw_slot *slot = &context->overlap->slots[s];
        const kw_gpu_state *state = &g_array_index(context->timeline->states, kw_gpu_state, s);
        const kw_slot_row row =
            kw_attribute_slot(context->attribution, context->overlap, s, context->counts);
        memset(remainder_sum, 0, sums->sum_length * sizeof *remainder_sum);
        for (size_t e = row.individual_count; e < row.count; e++) {
            add_entry(context, &row.entries[e],
                      context->counts + e * context->timeline->gpu->counter_count, remainder_sum);
            remainder_sum[KW_SUM_TOTALS] += e < row.traced_count ? row.entries[e].time_s : 0;
        }
        const double state_values[] = {1, fmax(state->core_mhz, 0), fmax(state->mem_mhz, 0),
                                       state->capped_fraction};
        const bool is_untraced = !row.traced_count && remainder_sum[KW_SUM_UNKNOWN] > 0;
        advance_gap_iterator(&iterator, slot->start_ns);
        for (int64_t from_ns = slot->start_ns; from_ns < slot->end_ns; edge++) {
            const bool has_edge = edge < sums->edge_count && sums->gpu_ns[edge] < slot->end_ns;
            const int64_t to_ns = has_edge ? MAX(sums->gpu_ns[edge], from_ns) : slot->end_ns;
            const double uncovered_s = advance_gap_iterator(&iterator, to_ns),
                         time_s = kw_ns_to_s(to_ns - from_ns);
            if (remainder_sum[KW_SUM_TIME] > 0) {
                const double fraction =
                    (is_untraced ? time_s : uncovered_s) / remainder_sum[KW_SUM_TIME];
                add_scaled(running_sum, remainder_sum, fraction, sums->sum_length);
                kw_add_remainder_shares(sums->shares, edge, s, row, fraction);
            }
            add_scaled(running_sum + KW_SUM_WINDOW, state_values, time_s, KW_COUNT(state_values));
            if (!has_edge)
                break;
            add_scaled(sums->prefix_sums + edge * sums->sum_length, running_sum, 1,
                       sums->sum_length);
            from_ns = to_ns;
        }
    }
    for (; edge < sums->edge_count; edge++)
        add_scaled(sums->prefix_sums + edge * sums->sum_length, running_sum, 1, sums->sum_length);
}

kw_range_sums kw_range_sums_build(const kw_nvtx_process *process, const kw_attributed_run *run,
                                  const double *cluster_sums)
{
    const size_t edge_count = 2 * (size_t)process->instances->len,
                 sum_length = KW_SUM_COUNTS + run->timeline->gpu->counter_count;
    int64_t *host_ns = g_new(int64_t, edge_count);
    for (guint i = 0; i < process->instances->len; i++) {
        host_ns[2 * (size_t)i] =
            g_array_index(process->instances, kw_nvtx_instance, i).span.start_ns;
        host_ns[2 * (size_t)i + 1] =
            g_array_index(process->instances, kw_nvtx_instance, i).span.end_ns;
    }
    qsort(host_ns, edge_count, sizeof *host_ns, kw_compare_start_times);
    g_autofree double *counts = g_new(double, KW_MAX_ROW_ENTRIES(run->overlap) * sum_length);
    sum_context context = {.timeline = run->timeline,
                           .overlap = run->overlap,
                           .attribution = run->attribution,
                           .sums = {.sum_length = sum_length,
                                    .edge_count = edge_count,
                                    .host_ns = host_ns,
                                    .gpu_ns = g_memdup2(host_ns, edge_count * sizeof *host_ns),
                                    .prefix_sums = g_new0(double, edge_count *sum_length),
                                    .shares = kw_edge_shares_new(run)},
                           .counts = counts};
    add_launches(&context, process, cluster_sums);
    add_slots(&context);
    kw_edge_shares_sort(context.sums.shares, edge_count);
    return context.sums;
}

kw_edge_pair kw_find_edges(const kw_range_sums *sums, kw_span host_span)
{
    return (kw_edge_pair){count_edges_until(sums, host_span.start_ns) - 1,
                          count_edges_until(sums, host_span.end_ns) - 1};
}

kw_span kw_sum_instance(const kw_range_sums *sums, kw_edge_pair edges, double *sum)
{
    for (size_t i = 0; i < sums->sum_length; i++)
        sum[i] = fmax(0, sums->prefix_sums[edges.end * sums->sum_length + i] -
                             sums->prefix_sums[edges.start * sums->sum_length + i]);
    return (kw_span){sums->gpu_ns[edges.start], sums->gpu_ns[edges.end]};
}

void kw_range_sums_free(kw_range_sums *sums)
{
    g_free(sums->host_ns);
    g_free(sums->gpu_ns);
    g_free(sums->prefix_sums);
    kw_edge_shares_free(sums->shares);
}
