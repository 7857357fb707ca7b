#include "analysis/process_energies.h"

#include "analysis/spans.h"
#include "models/numeric/confidence_interval.h"
#include "profiler/capture/energy_counter.h"

#include <math.h>

/* The driver samples every 0.2 s, but consecutive samples tend to name the same process. */
constexpr double SAMPLE_PERIOD_S = 0.4;
/* Time slices are equal, so processes that all keep the GPU busy get equal shares. That is assumed
 * if it is this busy, and each sampled share is within so many standard deviations. */
constexpr double MIN_SATURATED_FRACTION = 0.9;
constexpr double MAX_SHARE_DEVIATIONS = 2.5;
/* Relative standard deviations: of an equal share, of a process's rate about the mean of those that
 * run with it, and of its rate between two equally long times. */
constexpr double EQUAL_SHARE_SD = 0.02;
constexpr double RATE_PRIOR_SD = 0.4;
constexpr double RATE_DRIFT_SD = 0.03;
constexpr double SOLO_EDGE_SD_S = 0.15; /* the uncertainty of a solo time's ends */

/* A process in one segment. */
typedef struct {
    kw_process_energy *total;
    double busy_s, share_sd, claim_j, variance;
} member;

typedef struct {
    kw_gpu_segment totals;
    double covered_s;
    GArray *members; /* member */
} segment;

static void clear_segment(void *element)
{
    g_array_unref(((segment *)element)->members);
}

kw_process_split kw_create_process_split(void)
{
    return (kw_process_split){.segments = g_array_new(FALSE, FALSE, sizeof(kw_gpu_segment)),
                              .processes = g_array_new(FALSE, FALSE, sizeof(kw_process_energy))};
}

static kw_process_energy *find_total(const GArray *totals, uint32_t pid)
{
    for (guint i = totals->len; i--;)
        if (g_array_index(totals, kw_process_energy, i).pid == pid)
            return &g_array_index(totals, kw_process_energy, i);
    return nullptr;
}

/* Cuts readings->span wherever a process arrives or leaves. */
static GArray *create_segments(const kw_shared_gpu_readings *readings)
{
    const kw_span run = readings->span;
    g_autoptr(GArray) edges_ns =
        g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(int64_t)), &run.end_ns, 1);
    for (guint p = 0; p < readings->processes->len; p++) {
        const GArray *spans = g_array_index(readings->processes, kw_gpu_process, p).spans;
        g_array_append_vals(edges_ns, spans->data, 2 * spans->len);
    }
    g_array_sort(edges_ns, kw_compare_start_times);
    GArray *segments = g_array_new(FALSE, FALSE, sizeof(segment));
    g_array_set_clear_func(segments, clear_segment);
    int64_t start_ns = run.start_ns;
    for (guint i = 0; i < edges_ns->len; i++) {
        const int64_t end_ns = MIN(g_array_index(edges_ns, int64_t, i), run.end_ns);
        if (end_ns <= start_ns)
            continue;
        const segment added = {.totals.span = {start_ns, end_ns},
                               .members = g_array_new(FALSE, FALSE, sizeof(member))};
        g_array_append_val(segments, added);
        start_ns = end_ns;
    }
    return segments;
}

/* Returns the first segment that overlaps `span`, and sets `end` past the last. */
static segment *find_segments(const GArray *segments, kw_span span, segment **end)
{
    segment *items = (segment *)(void *)segments->data,
            *first = items + kw_count_spans_until(segments, span.start_ns);
    for (*end = first; *end < items + segments->len && (*end)->totals.span.start_ns < span.end_ns;)
        ++*end;
    return first;
}

static void add_members(const kw_shared_gpu_readings *readings, const GArray *totals,
                        const GArray *segments)
{
    for (guint p = 0; p < readings->processes->len; p++) {
        const kw_gpu_process *process = &g_array_index(readings->processes, kw_gpu_process, p);
        const member added = {.total = find_total(totals, process->pid)};
        for (guint i = 0; i < process->spans->len; i++)
            for (segment *end,
                 *item = find_segments(segments, g_array_index(process->spans, kw_span, i), &end);
                 item < end; item++)
                g_array_append_val(item->members, added);
    }
}

static void add_readings(const kw_shared_gpu_readings *readings, const GArray *segments)
{
    for (guint i = 0; i < readings->samples->len; i++) {
        const kw_process_sample *sample = &g_array_index(readings->samples, kw_process_sample, i);
        for (segment *end, *item = find_segments(segments, sample->span, &end); item < end; item++)
            for (guint m = 0; m < item->members->len; m++)
                if (g_array_index(item->members, member, m).total->pid == sample->process.pid)
                    g_array_index(item->members, member, m).busy_s +=
                        sample->process.busy_percent / 100.0 *
                        kw_compute_overlap_s(item->totals.span, sample->span);
    }
    for (guint i = 0; i < readings->intervals->len; i++) {
        const kw_interval *interval = &g_array_index(readings->intervals, kw_interval, i);
        if (isnan(interval->energy_j))
            continue;
        for (segment *end, *item = find_segments(segments, interval->span, &end); item < end;
             item++) {
            const double overlap_s = kw_compute_overlap_s(item->totals.span, interval->span);
            item->covered_s += overlap_s;
            item->totals.energy_j += interval->energy_j * overlap_s / kw_get_span_s(interval->span);
        }
    }
}

/* Sets the segment's busy and idle totals, and each member's busy time and share_sd. */
static void estimate_shares(segment *item, double idle_w)
{
    member *members = (member *)(void *)item->members->data;
    const guint count = item->members->len;
    const double time_s = kw_get_span_s(item->totals.span);
    double sampled_s = 0;
    for (guint m = 0; m < count; m++)
        sampled_s += members[m].busy_s;
    item->totals.busy_s = fmin(sampled_s, time_s);
    item->totals.idle_j =
        count ? fmin(item->totals.energy_j, idle_w * item->covered_s) : item->totals.energy_j;
    const double sample_count = fmax(1, time_s / SAMPLE_PERIOD_S),
                 equal_share = 1.0 / MAX(count, 1),
                 equal_sd = sqrt(equal_share * (1 - equal_share) / sample_count);
    bool are_equal = sampled_s >= MIN_SATURATED_FRACTION * time_s;
    for (guint m = 0; m < count; m++)
        are_equal &=
            fabs(members[m].busy_s / sampled_s - equal_share) <= MAX_SHARE_DEVIATIONS * equal_sd;
    for (guint m = 0; m < count; m++) {
        const double share =
            are_equal || sampled_s == 0 ? equal_share : members[m].busy_s / sampled_s;
        members[m].busy_s = share * item->totals.busy_s;
        members[m].share_sd =
            are_equal ? EQUAL_SHARE_SD : sqrt((1 - share) / fmax(1, share * sample_count));
    }
}

static double get_active_j(const segment *item)
{
    return item->totals.energy_j - item->totals.idle_j;
}

/* Combines the process's solo rate with the segment's mean rate. */
static void estimate_claim(member *claimant, const segment *item)
{
    const kw_process_energy *total = claimant->total;
    const double mean_j = get_active_j(item) * (item->totals.busy_s > 0
                                                    ? claimant->busy_s / item->totals.busy_s
                                                    : 1.0 / item->members->len),
                 prior_weight = pow(RATE_PRIOR_SD, -2);
    const bool has_rate = total->solo_busy_s > 0 && item->totals.busy_s > 0;
    const double solo_weight =
        has_rate ? 1 / (pow(RATE_DRIFT_SD, 2) * (1 + claimant->busy_s / total->solo_busy_s) +
                        pow(SOLO_EDGE_SD_S / total->solo_busy_s, 2))
                 : 0;
    const double solo_j = has_rate ? claimant->busy_s * total->solo_j / total->solo_busy_s : 0;
    claimant->claim_j =
        (prior_weight * mean_j + solo_weight * solo_j) / (prior_weight + solo_weight);
    claimant->variance =
        pow(claimant->claim_j, 2) * (1 / (prior_weight + solo_weight) + pow(claimant->share_sd, 2));
}

/* The half-width of the sum of claims with `variance`, given that all claims add up. */
static double compute_half_width_j(double variance, double total_variance)
{
    return variance > 0
               ? KW_NORMAL_QUANTILE * sqrt(variance * fmax(0, 1 - variance / total_variance))
               : 0;
}

static void split_segment(segment *item)
{
    member *members = (member *)(void *)item->members->data, *end = members + item->members->len;
    double residual_j = get_active_j(item), variance = 0, own_variance = 0, sum_j = 0;
    for (member *claimant = members; claimant < end; claimant++) {
        estimate_claim(claimant, item);
        residual_j -= claimant->claim_j;
        variance += claimant->variance;
    }
    for (member *claimant = members; claimant < end; claimant++) {
        if (variance > 0)
            claimant->claim_j =
                fmax(0, claimant->claim_j + residual_j * claimant->variance / variance);
        sum_j += claimant->claim_j;
    }
    kw_gpu_segment *totals = &item->totals;
    for (const member *claimant = members; claimant < end; claimant++) {
        const double energy_j = sum_j > 0 ? claimant->claim_j * get_active_j(item) / sum_j
                                          : get_active_j(item) / item->members->len;
        claimant->total->energy_j += energy_j;
        claimant->total->busy_s += claimant->busy_s;
        claimant->total->half_width_j += compute_half_width_j(claimant->variance, variance);
        totals->own_j += claimant->total->is_own * energy_j;
        totals->own_busy_s += claimant->total->is_own * claimant->busy_s;
        own_variance += claimant->total->is_own * claimant->variance;
    }
    totals->own_half_width_j = compute_half_width_j(own_variance, variance);
    bool has_own = members == end;
    for (const member *claimant = members; claimant < end; claimant++)
        has_own |= claimant->total->is_own;
    totals->own_idle_j =
        totals->idle_j * (totals->busy_s > 0 ? totals->own_busy_s / totals->busy_s : has_own);
}

void kw_split_by_process(const kw_shared_gpu_readings *readings, kw_process_split *split)
{
    for (guint p = 0; p < readings->processes->len; p++) {
        const kw_gpu_process *process = &g_array_index(readings->processes, kw_gpu_process, p);
        if (!find_total(split->processes, process->pid))
            g_array_append_vals(split->processes, &(kw_process_energy){.pid = process->pid}, 1);
        find_total(split->processes, process->pid)->is_own = process->is_own;
    }
    g_autoptr(GArray) segments = create_segments(readings);
    if (!segments->len)
        return;
    add_members(readings, split->processes, segments);
    add_readings(readings, segments);
    for (segment *end, *item = find_segments(segments, readings->span, &end); item < end; item++) {
        estimate_shares(item, readings->idle_w);
        if (item->members->len != 1)
            continue;
        kw_process_energy *total = g_array_index(item->members, member, 0).total;
        total->solo_busy_s +=
            item->totals.busy_s * item->covered_s / kw_get_span_s(item->totals.span);
        total->solo_j += get_active_j(item);
    }
    for (segment *end, *item = find_segments(segments, readings->span, &end); item < end; item++) {
        split_segment(item);
        g_array_append_val(split->segments, item->totals);
    }
}

void kw_process_split_clear(kw_process_split *split)
{
    g_clear_pointer(&split->segments, g_array_unref);
    g_clear_pointer(&split->processes, g_array_unref);
}
