#include "analysis/gpu_processes.h"

#include "analysis/spans.h"
#include "profiler/capture/reader_state.h"

/* Work can start this long before the first sample that names its process. */
constexpr int64_t MARGIN_NS = 100 * KW_MS;
/* A sample names one process, so one of two that alternate is often missed for a second. On an H100
 * it was missed for 2.2 s, while the utilisation stayed as it was. */
constexpr int64_t MAX_GAP_NS = KW_S;
constexpr int64_t MAX_STEADY_GAP_NS = 5 * KW_S;
constexpr int MAX_STEADY_DIFFERENCE_PERCENT = 3;
/* A process that is active after an idle time is reported from up to this long before. */
constexpr int64_t MAX_LEAD_NS = KW_S + MARGIN_NS;
/* Of a process's presence. A program that starts its own profiler is traced only in part. */
constexpr double MIN_EXPLAINED_FRACTION = 0.3;

static void clear_process(void *process)
{
    g_array_unref(((kw_gpu_process *)process)->spans);
}

/* The whole GPU's utilisation in one poll, which is the sum over its processes. */
typedef struct {
    kw_span span;
    int busy_percent, memory_percent;
} utilisation_poll;

static GArray *sum_polls(const GArray *samples)
{
    GArray *polls = g_array_new(FALSE, TRUE, sizeof(utilisation_poll));
    for (guint i = 0; i < samples->len; i++) {
        const kw_process_sample *sample = &g_array_index(samples, kw_process_sample, i);
        if (!i || sample[-1].span.end_ns != sample->span.end_ns)
            g_array_set_size(polls, polls->len + 1);
        utilisation_poll *poll = &g_array_index(polls, utilisation_poll, polls->len - 1);
        poll->span = sample->span;
        poll->busy_percent += sample->process.busy_percent;
        poll->memory_percent += sample->process.memory_percent;
    }
    return polls;
}

static bool are_similar(const utilisation_poll *a, const utilisation_poll *b)
{
    return ABS(a->busy_percent - b->busy_percent) <= MAX_STEADY_DIFFERENCE_PERCENT &&
           ABS(a->memory_percent - b->memory_percent) <= MAX_STEADY_DIFFERENCE_PERCENT;
}

/* True if most of `gap` has the utilisation of the poll before it or of the one after it. */
static bool is_steady_gap(const GArray *polls, kw_span gap)
{
    constexpr double MIN_STEADY_FRACTION = 0.8;
    const guint first = kw_count_spans_until(polls, gap.start_ns),
                end = kw_count_spans_until(polls, gap.end_ns);
    if (!first || end >= polls->len || kw_get_duration_ns(gap) > MAX_STEADY_GAP_NS)
        return false;
    const utilisation_poll *items = (const utilisation_poll *)(void *)polls->data;
    double steady_s = 0;
    for (guint i = first; i < end; i++)
        if (are_similar(&items[i], &items[first - 1]) || are_similar(&items[i], &items[end]))
            steady_s += kw_get_span_s(items[i].span);
    return steady_s >= MIN_STEADY_FRACTION * kw_get_span_s(gap);
}

static void add_presence(GArray *spans, const GArray *polls, kw_span sampled)
{
    const kw_span gap = {spans->len ? g_array_index(spans, kw_span, spans->len - 1).end_ns : 0,
                         sampled.start_ns};
    const bool is_steady =
        spans->len && kw_get_duration_ns(gap) > MAX_GAP_NS && is_steady_gap(polls, gap);
    sampled.start_ns -= MARGIN_NS;
    kw_join_span(spans, sampled, is_steady ? MAX_STEADY_GAP_NS : MAX_GAP_NS);
}

GArray *kw_find_gpu_processes(const GArray *samples)
{
    GArray *processes = g_array_new(FALSE, FALSE, sizeof(kw_gpu_process));
    g_array_set_clear_func(processes, clear_process);
    g_autoptr(GArray) polls = sum_polls(samples);
    g_autoptr(GHashTable) positions = g_hash_table_new(nullptr, nullptr);
    for (guint i = 0; i < samples->len; i++) {
        const kw_process_sample *sample = &g_array_index(samples, kw_process_sample, i);
        void *key = GUINT_TO_POINTER(sample->process.pid);
        if (!g_hash_table_contains(positions, key)) {
            const kw_gpu_process process = {.pid = sample->process.pid,
                                            .spans = kw_create_array(sizeof(kw_span))};
            g_hash_table_insert(positions, key, GUINT_TO_POINTER(processes->len));
            g_array_append_val(processes, process);
        }
        kw_gpu_process *process = &g_array_index(
            processes, kw_gpu_process, GPOINTER_TO_UINT(g_hash_table_lookup(positions, key)));
        process->is_own |= sample->process.is_descendant != 0;
        add_presence(process->spans, polls, sample->span);
    }
    return processes;
}

/* Returns the ratio of intersection to union of a process's presence and the `count` activities of
 * one traced process; 0 if those explain too little of it. For a descendant any part suffices. */
static double compute_similarity(const kw_gpu_process *process,
                                 const kw_process_activity *activities, size_t count)
{
    const double present_s = kw_sum_overlap_s(process->spans, (kw_span){0, KW_END_OF_TIME_NS});
    double traced_s = 0, common_s = 0, explained_s = 0;
    for (const kw_process_activity *activity = activities; activity < activities + count;
         activity++) {
        const kw_span launches = {activity->span.start_ns - MARGIN_NS,
                                  activity->span.end_ns - KW_ACTIVITY_LAG_NS};
        traced_s += kw_get_span_s(launches);
        common_s += kw_sum_overlap_s(process->spans, launches);
        explained_s +=
            kw_sum_overlap_s(process->spans, (kw_span){activity->span.start_ns - MAX_LEAD_NS,
                                                       activity->span.end_ns});
    }
    return explained_s > (process->is_own ? 0 : MIN_EXPLAINED_FRACTION * present_s)
               ? (common_s + kw_ns_to_s(MARGIN_NS)) / (present_s + traced_s - common_s)
               : 0;
}

typedef struct {
    double score;
    guint traced_index, process_index;
} candidate_match;

static int compare_scores(const void *left, const void *right)
{
    const candidate_match *a = left, *b = right;
    return (a->score < b->score) - (a->score > b->score);
}

/* Returns the candidates, best first. Descendants precede all others. A traced process is
 * identified by the index of its first activity. */
static GArray *list_matches(const GArray *processes, const GArray *activities)
{
    constexpr double DESCENDANT_SCORE = 100;
    GArray *matches = g_array_new(FALSE, FALSE, sizeof(candidate_match));
    const kw_process_activity *items = (const void *)activities->data;
    for (guint first = 0, end = 0; first < activities->len; first = end) {
        while (end < activities->len && items[end].process == items[first].process)
            end++;
        for (guint p = 0; p < processes->len; p++) {
            const kw_gpu_process *process = &g_array_index(processes, kw_gpu_process, p);
            const double similarity = compute_similarity(process, items + first, end - first);
            const candidate_match match = {similarity + process->is_own * DESCENDANT_SCORE, first,
                                           p};
            if (similarity > 0)
                g_array_append_val(matches, match);
        }
    }
    g_array_sort(matches, compare_scores);
    return matches;
}

GArray *kw_find_recorded_processes(const kw_capture_gpu *gpu)
{
    GArray *processes = kw_find_gpu_processes(gpu->process_samples);
    g_autoptr(GArray) matches = list_matches(processes, gpu->process_activities);
    g_autofree bool *is_traced_matched = g_new0(bool, gpu->process_activities->len);
    for (guint i = 0; i < matches->len; i++) {
        const candidate_match *match = &g_array_index(matches, candidate_match, i);
        kw_gpu_process *process = &g_array_index(processes, kw_gpu_process, match->process_index);
        if (!is_traced_matched[match->traced_index] && !process->is_traced)
            is_traced_matched[match->traced_index] = process->is_traced = process->is_own = true;
    }
    bool is_identified = gpu->process_activities->len > 0;
    for (guint p = 0; p < processes->len; p++)
        is_identified |= g_array_index(processes, kw_gpu_process, p).is_own;
    for (guint p = 0; !is_identified && p < processes->len; p++)
        g_array_index(processes, kw_gpu_process, p).is_own = true;
    return processes;
}
