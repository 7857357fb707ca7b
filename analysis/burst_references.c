#include "analysis/burst_references.h"

#include "common/base.h"

#include <math.h>

constexpr int64_t MIN_REFERENCE_NS = 30 * KW_MS;
constexpr guint MAX_REFERENCE_COUNT = 4096; /* more are subsampled */
constexpr double GROUP_DURATION_RATIO = 1.5;

/* A reference's weight falls with its distance beyond the nearest one's, and with time. */
constexpr double DISTANCE_BANDWIDTH = 0.04;
constexpr double TIME_BANDWIDTH_NS = 3e9;
constexpr double MIN_WEIGHT = 1e-3; /* as a fraction of the highest */
constexpr double MAX_PACE = 4;      /* a nearly idle reference must not be scaled to a full load */

const kw_signal_series *kw_select_signal_series(const kw_capture_gpu *gpu)
{
    return &gpu->signals[gpu->signals[0].samples->len < 0.8 * gpu->signals[1].samples->len];
}

static void *get_group_key(const kw_launch *launch)
{
    const size_t bin = (size_t)(log((double)launch->time_ns + 1) / log(GROUP_DURATION_RATIO));
    return GSIZE_TO_POINTER((size_t)launch->shape << 7 | bin);
}

int64_t kw_find_launch_group(const kw_burst_references *references, const kw_launch *launch)
{
    return (int64_t)GPOINTER_TO_UINT(
               g_hash_table_lookup(references->group_indexes, get_group_key(launch))) -
           1;
}

/* `positions` has, for each group, the index plus one of its latest total. */
static void add_launch(kw_burst_references *references, kw_burst_reference *reference,
                       GArray *positions, const kw_launch *launch)
{
    int64_t group_index = kw_find_launch_group(references, launch);
    if (group_index < 0) {
        group_index = g_array_append_vals(references->group_shapes, &launch->shape, 1)->len - 1;
        g_hash_table_insert(references->group_indexes, get_group_key(launch),
                            GUINT_TO_POINTER((guint)group_index + 1));
        g_array_set_size(positions, (guint)group_index + 1);
    }
    guint *position = &g_array_index(positions, guint, group_index);
    if (*position <= reference->first_total_index) {
        *position = g_array_append_vals(references->totals,
                                        &(kw_group_total){.group_index = (uint32_t)group_index}, 1)
                        ->len;
        reference->total_count++;
    }
    const int64_t time_ns = MIN(launch->time_ns, KW_MAX_RUN_NS);
    kw_group_total *total = &g_array_index(references->totals, kw_group_total, *position - 1);
    total->launch_count++;
    total->time_ns = MIN(total->time_ns + time_ns, KW_MAX_RUN_NS);
    reference->launch_count++;
    reference->launch_ns += (double)time_ns;
}

/* Signals count cycles, so the busy fraction needs the clock at that time. */
static double compute_busy_signal(const kw_capture_gpu *gpu, const kw_signal_sample *sample)
{
    const kw_rec_state *states = (const kw_rec_state *)(void *)gpu->states->data;
    guint low = 0;
    for (guint high = gpu->states->len; high - low > 1;) {
        const guint middle = low + (high - low) / 2;
        *(states[middle].t_ns <= sample->span.end_ns ? &low : &high) = middle;
    }
    const bool has_clock = gpu->states->len && states[low].core_mhz > 0;
    const double clock_fraction = has_clock && gpu->attributes.max_core_mhz
                                      ? (double)states[low].core_mhz / gpu->attributes.max_core_mhz
                                      : 1;
    return fmin(sample->signature.values[0] / clock_fraction, 1);
}

/* Returns the part of `span` before the first untraced span in it, or else the part after. */
static kw_span find_traced_part(const GArray *untraced_spans, kw_span span)
{
    guint next = kw_count_spans_until(untraced_spans, span.start_ns);
    const kw_span *untraced = (const kw_span *)(void *)untraced_spans->data;
    if (next < untraced_spans->len && untraced[next].start_ns <= span.start_ns)
        span.start_ns = untraced[next++].end_ns;
    if (next < untraced_spans->len)
        span.end_ns = MIN(span.end_ns, untraced[next].start_ns);
    return span;
}

/* Returns the references without their launches. Periods of launch totals give none. */
static GArray *list_traced_parts(const kw_timeline *timeline, const kw_signal_series *series)
{
    GArray *parts = g_array_new(FALSE, FALSE, sizeof(kw_burst_reference));
    const kw_launch_total *total = timeline->work.totals, *end = total + timeline->work.total_count;
    for (guint i = 0; i < series->samples->len; i++) {
        const kw_signal_sample *sample = &g_array_index(series->samples, kw_signal_sample, i);
        const kw_span span = find_traced_part(timeline->gpu->untraced_spans,
                                              kw_intersect_spans(sample->span, timeline->span));
        while (total < end && total->end_ns <= span.start_ns)
            total++;
        if (kw_get_duration_ns(span) < MIN_REFERENCE_NS ||
            (total < end && total->start_ns < span.end_ns))
            continue;
        const kw_burst_reference part = {.span = span,
                                         .sample = sample,
                                         .busy_signal = compute_busy_signal(timeline->gpu, sample)};
        g_array_append_val(parts, part);
    }
    const guint stride = parts->len / MAX_REFERENCE_COUNT + 1;
    guint retained_count = 0;
    for (guint i = 0; i < parts->len; i += stride)
        g_array_index(parts, kw_burst_reference, retained_count++) =
            g_array_index(parts, kw_burst_reference, i);
    return g_array_set_size(parts, retained_count);
}

kw_burst_references kw_collect_burst_references(const kw_timeline *timeline, const GArray *shapes)
{
    kw_burst_references references = {.gpu = timeline->gpu,
                                      .series = kw_select_signal_series(timeline->gpu),
                                      .totals = g_array_new(FALSE, FALSE, sizeof(kw_group_total)),
                                      .group_shapes = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                                      .group_indexes = g_hash_table_new(nullptr, nullptr)};
    references.references = list_traced_parts(timeline, references.series);
    g_autoptr(GArray) positions = g_array_new(FALSE, TRUE, sizeof(guint));
    const kw_launch *launch = timeline->work.launches, *end = launch + timeline->work.launch_count;
    for (guint r = 0; r < references.references->len; r++) {
        kw_burst_reference *reference =
            &g_array_index(references.references, kw_burst_reference, r);
        reference->first_total_index = references.totals->len;
        for (int64_t covered_ns = 0; launch < end && launch->start_ns < reference->span.end_ns;
             launch++) {
            if (launch->start_ns < reference->span.start_ns)
                continue;
            add_launch(&references, reference, positions, launch);
            reference->block_count +=
                kw_count_blocks(&g_array_index(shapes, kw_shape, launch->shape));
            const int64_t end_ns = launch->start_ns + launch->time_ns;
            reference->busy_ns += (double)MAX(0, end_ns - MAX(launch->start_ns, covered_ns));
            covered_ns = MAX(covered_ns, end_ns);
        }
    }
    return references;
}

void kw_burst_references_clear(kw_burst_references *references)
{
    g_array_unref(references->references);
    g_array_unref(references->totals);
    g_array_unref(references->group_shapes);
    g_hash_table_unref(references->group_indexes);
}

double kw_compute_time_weight(const kw_signal_sample *sample, const kw_signal_sample *other)
{
    return pow(1 + (double)llabs(sample->span.start_ns - other->span.start_ns) / TIME_BANDWIDTH_NS,
               -2);
}

double kw_weigh_references(const GArray *references, const kw_signal_sample *sample,
                           double *weights)
{
    const kw_burst_reference *items = (const kw_burst_reference *)(void *)references->data;
    double min_distance = INFINITY, max_weight = 0, sum = 0;
    for (guint r = 0; r < references->len; r++) {
        weights[r] = kw_compute_signature_distance(&sample->signature, &items[r].sample->signature);
        min_distance = fmin(min_distance, weights[r]);
    }
    for (guint r = 0; r < references->len; r++) {
        const double excess = (weights[r] - min_distance) / DISTANCE_BANDWIDTH;
        weights[r] = exp(-excess * excess / 2) * kw_compute_time_weight(sample, items[r].sample) *
                     (double)kw_get_duration_ns(items[r].span);
        max_weight = fmax(max_weight, weights[r]);
    }
    for (guint r = 0; r < references->len; r++) {
        weights[r] = weights[r] < MIN_WEIGHT * max_weight ? 0 : weights[r];
        sum += weights[r];
    }
    for (guint r = 0; r < references->len; r++)
        weights[r] /= sum;
    return min_distance;
}

kw_reference_match kw_match_references(const kw_burst_references *references,
                                       const kw_signal_sample *sample, double *weights)
{
    kw_reference_match match = {.distance =
                                    kw_weigh_references(references->references, sample, weights)};
    kw_signature expected = {}, actual = sample->signature;
    double busy_signal = 0;
    for (guint r = 0; r < references->references->len; r++) {
        const kw_burst_reference *reference =
            &g_array_index(references->references, kw_burst_reference, r);
        const double factor = weights[r] / (double)kw_get_duration_ns(reference->span);
        for (size_t i = 0; factor > 0 && i < KW_MAX_SIGNALS; i++)
            expected.values[i] += (float)weights[r] * reference->sample->signature.values[i];
        busy_signal += weights[r] * reference->busy_signal;
        match.launch_rate += factor * reference->launch_count;
        match.block_rate += factor * reference->block_count;
        match.launch_fraction += factor * reference->launch_ns;
        match.busy_fraction += factor * reference->busy_ns;
    }
    for (size_t i = 0; i < KW_MAX_SIGNALS; i++) {
        expected.values[i] *= references->series->pace_weights[i];
        actual.values[i] *= references->series->pace_weights[i];
    }
    match.pace = fmin(kw_fit_signature(&actual, &expected), MAX_PACE);
    match.time_ratio =
        busy_signal > 0 ? compute_busy_signal(references->gpu, sample) / busy_signal : match.pace;
    return match;
}
