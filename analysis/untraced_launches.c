#include "analysis/untraced_launches.h"

#include "analysis/burst_references.h"
#include "analysis/slot_sums.h"
#include "common/base.h"

#include <math.h>

constexpr guint MAX_PERIOD_COUNT = 1200; /* a longer run has several samples in a period */
constexpr guint MAX_MATCHES_PER_PERIOD = 16;
/* Tracing inflates the signals of launches this short, so their pace comes from a block counter. */
constexpr double SHORT_LAUNCH_NS = 15000;
constexpr double MAX_CORRECTION = 2;
constexpr double MAX_DURATION_RATIO = 1.5; /* of a launch between bursts to the same in one */
constexpr double MAX_DELAY_NS = 20000;     /* for each traced launch */
/* A sample that resembles no reference is reported beyond this multiple of the usual distance. */
constexpr double UNMATCHED_DISTANCE = 3 * KW_MAX_SIGNATURE_DISTANCE;

/* An untraced interval with counters on: the blocks that it ran, and those that its signals imply.
 */
typedef struct {
    const kw_signal_sample *sample;
    double counted_blocks, estimated_blocks;
} pace_check;

/* What the untraced time takes from one reference, in nanoseconds of that reference. */
typedef struct {
    double launch_ns, time_ns; /* for launch counts, and for their durations; in the open period */
    double matched_ns,
        paced_ns; /* the run's time that resembles it, and that time times its pace */
} reference_use;

typedef struct {
    double launch_count, time_ns; /* not yet in a total */
} group_remainder;

typedef struct {
    kw_timeline *timeline;
    const kw_burst_references *references;
    GArray *checks; /* pace_check */
    GArray *totals; /* kw_capture_total */
    double *weights;
    reference_use *uses;
    group_remainder *remainders;
    bool *has_traced_totals; /* for each shape: another process logged totals between the bursts */
    size_t launch_index;
} estimator;

static const kw_signal_sample *get_sample(const estimator *self, guint index)
{
    return &g_array_index(self->references->series->samples, kw_signal_sample, index);
}

static bool has_short_launches(const kw_reference_match *match)
{
    return match->launch_fraction < SHORT_LAUNCH_NS * match->launch_rate;
}

static void collect_pace_checks(estimator *self, kw_span untraced)
{
    const GArray *samples = self->references->series->samples;
    const size_t block_index = kw_find_counter_index(self->timeline->gpu, KW_BLOCK_COUNTER);
    for (guint i = kw_count_spans_until(samples, untraced.start_ns);
         block_index < self->timeline->gpu->counter_count && i < samples->len &&
         get_sample(self, i)->span.start_ns < untraced.end_ns;
         i++) {
        const kw_slot_sums sums =
            kw_sum_slots(self->timeline, kw_intersect_spans(get_sample(self, i)->span, untraced));
        if (!sums.sampled_ns)
            continue;
        const kw_reference_match match =
            kw_match_references(self->references, get_sample(self, i), self->weights);
        const pace_check check = {get_sample(self, i), sums.counts[block_index],
                                  match.pace * match.block_rate * (double)sums.sampled_ns};
        if (has_short_launches(&match))
            g_array_append_val(self->checks, check);
    }
}

/* The ratio of counted to estimated blocks in similar intervals, or 1 if there is none. */
static double compute_pace_correction(const estimator *self, const kw_signal_sample *sample)
{
    double counted = 0, estimated = 0;
    for (guint i = 0; i < self->checks->len; i++) {
        const pace_check *check = &g_array_index(self->checks, pace_check, i);
        if (kw_compute_signature_distance(&sample->signature, &check->sample->signature) >
            KW_MAX_SIGNATURE_DISTANCE)
            continue;
        const double weight = sqrt(kw_compute_time_weight(sample, check->sample));
        counted += weight * check->counted_blocks;
        estimated += weight * check->estimated_blocks;
    }
    return estimated > 0 ? CLAMP(counted / estimated, 1 / MAX_CORRECTION, MAX_CORRECTION) : 1;
}

/* Adds duration_ns of the behaviour that `sample` shows to the open period. */
static void add_sample(estimator *self, const kw_signal_sample *sample, double duration_ns)
{
    kw_reference_match match = kw_match_references(self->references, sample, self->weights);
    if (has_short_launches(&match))
        match.time_ratio = match.pace *= compute_pace_correction(self, sample);
    const double max_time_ratio = 1 / fmax(match.busy_fraction, 1e-9),
                 time_ratio = fmin(CLAMP(match.time_ratio, match.pace / MAX_DURATION_RATIO,
                                         match.pace * MAX_DURATION_RATIO),
                                   max_time_ratio),
                 pace = fmin(match.pace, time_ratio * MAX_DURATION_RATIO);
    const bool is_matched = match.distance <= KW_MAX_SIGNATURE_DISTANCE && pace > 0;
    for (guint r = 0; r < self->references->references->len; r++) {
        const double used_ns = self->weights[r] * duration_ns;
        self->uses[r].launch_ns += pace * used_ns;
        self->uses[r].time_ns += time_ratio * used_ns;
        self->uses[r].matched_ns += is_matched * used_ns;
        self->uses[r].paced_ns += is_matched * time_ratio * used_ns;
    }
    if (match.distance > UNMATCHED_DISTANCE && sample->signature.values[0] >= KW_MIN_BUSY_SIGNAL)
        self->timeline->estimate.unmatched_s += 1e-9 * duration_ns;
}

static void add_used_references(estimator *self)
{
    const kw_burst_references *references = self->references;
    for (guint r = 0; r < references->references->len; r++) {
        const kw_burst_reference *reference =
            &g_array_index(references->references, kw_burst_reference, r);
        reference_use *use = &self->uses[r];
        const double duration_ns = (double)kw_get_duration_ns(reference->span);
        for (guint t = 0; use->launch_ns > 0 && t < reference->total_count; t++) {
            const kw_group_total *total = &g_array_index(references->totals, kw_group_total,
                                                         reference->first_total_index + t);
            group_remainder *remainder = &self->remainders[total->group_index];
            remainder->launch_count += use->launch_ns / duration_ns * total->launch_count;
            remainder->time_ns += use->time_ns / duration_ns * (double)total->time_ns;
        }
        use->launch_ns = use->time_ns = 0;
    }
}

/* Another process can be traced while this one is not. Its launches are not estimated again. */
static void subtract_traced_launches(estimator *self, kw_span period)
{
    const kw_launch_trace *work = &self->timeline->work;
    for (; self->launch_index < work->launch_count &&
           work->launches[self->launch_index].start_ns < period.end_ns;
         self->launch_index++) {
        const kw_launch *launch = &work->launches[self->launch_index];
        const int64_t group_index = launch->start_ns < period.start_ns
                                        ? -1
                                        : kw_find_launch_group(self->references, launch);
        if (group_index < 0)
            continue;
        group_remainder *remainder = &self->remainders[group_index];
        remainder->time_ns *= remainder->launch_count > 1 ? 1 - 1 / remainder->launch_count : 0;
        remainder->launch_count = fmax(0, remainder->launch_count - 1);
    }
}

/* Writes whole launches, and carries each group's fraction of one into the next period. */
static void close_period(estimator *self, kw_span period)
{
    add_used_references(self);
    subtract_traced_launches(self, period);
    const GArray *group_shapes = self->references->group_shapes;
    for (guint g = 0; g < group_shapes->len; g++) {
        group_remainder *remainder = &self->remainders[g];
        const uint32_t shape = g_array_index(group_shapes, uint32_t, g);
        if (remainder->launch_count < 1 || self->has_traced_totals[shape])
            continue;
        const double launch_count = floor(fmin(remainder->launch_count, UINT32_MAX)),
                     time_ns = remainder->time_ns * launch_count / remainder->launch_count;
        const kw_capture_total total = {.span = period,
                                        .time_ns = (int64_t)fmin(time_ns, (double)KW_MAX_RUN_NS),
                                        .shape = shape,
                                        .launches = (uint32_t)launch_count};
        g_array_append_val(self->totals, total);
        self->timeline->estimate.launch_counts[shape] += total.launches;
        remainder->launch_count -= launch_count;
        remainder->time_ns -= time_ns;
    }
}

/* A sample also stands for the time before it that no sample covers, and the last for the rest. */
static void estimate_span(estimator *self, kw_span untraced)
{
    const GArray *samples = self->references->series->samples;
    const guint last = samples->len - 1, samples_per_period = last / MAX_PERIOD_COUNT + 1,
                stride = (samples_per_period - 1) / MAX_MATCHES_PER_PERIOD + 1;
    kw_span period = {untraced.start_ns, untraced.start_ns};
    for (guint i = kw_count_spans_until(samples, untraced.start_ns), sample_count = 0;
         period.end_ns < untraced.end_ns; i += stride) {
        const guint final_index = i + stride - 1;
        const int64_t end_ns =
            final_index >= last ? untraced.end_ns
                                : MIN(get_sample(self, final_index)->span.end_ns, untraced.end_ns);
        add_sample(self, get_sample(self, MIN(i, last)), (double)(end_ns - period.end_ns));
        period.end_ns = end_ns;
        sample_count += stride;
        if (sample_count < samples_per_period && end_ns < untraced.end_ns)
            continue;
        close_period(self, period);
        period.start_ns = end_ns;
        sample_count = 0;
    }
}

/* A reference whose kernels fill P times as much of the time between bursts would have taken 1 / P
 * of its own time. Noise can give P < 1, so only the sum is bounded by 0. */
static double estimate_tracer_delay_s(const estimator *self)
{
    double delay_ns = 0;
    for (guint r = 0; r < self->references->references->len; r++) {
        const kw_burst_reference *reference =
            &g_array_index(self->references->references, kw_burst_reference, r);
        const reference_use *use = &self->uses[r];
        if (!(use->paced_ns > 0))
            continue;
        const double duration_ns = (double)kw_get_duration_ns(reference->span),
                     limit_ns = fmin(fmax(0, duration_ns - reference->busy_ns),
                                     MAX_DELAY_NS * reference->launch_count);
        delay_ns += CLAMP(duration_ns * (1 - use->matched_ns / use->paced_ns), -limit_ns, limit_ns);
    }
    return 1e-9 * fmax(0, delay_ns);
}

static void for_each_untraced_span(estimator *self, void (*visit)(estimator *, kw_span))
{
    const GArray *spans = self->timeline->gpu->untraced_spans;
    for (guint i = 0; i < spans->len; i++) {
        const kw_span span =
            kw_intersect_spans(g_array_index(spans, kw_span, i), self->timeline->span);
        if (kw_get_duration_ns(span) > 0)
            visit(self, span);
    }
}

void kw_estimate_untraced_launches(kw_timeline *timeline, kw_capture_gpu *gpu, const GArray *shapes)
{
    if (!gpu->untraced_spans->len)
        return;
    g_auto(kw_burst_references) references = kw_collect_burst_references(timeline, shapes);
    const guint reference_count = references.references->len;
    if (!reference_count)
        return;
    g_autoptr(GArray) checks = g_array_new(FALSE, FALSE, sizeof(pace_check)),
                      totals = g_array_new(FALSE, FALSE, sizeof(kw_capture_total));
    g_autofree double *weights = g_new(double, reference_count);
    g_autofree reference_use *uses = g_new0(reference_use, reference_count);
    g_autofree group_remainder *remainders = g_new0(group_remainder, references.group_shapes->len);
    g_autofree bool *has_traced_totals = g_new0(bool, shapes->len);
    for (guint i = 0; i < gpu->totals->len; i++) {
        const kw_capture_total *total = &g_array_index(gpu->totals, kw_capture_total, i);
        has_traced_totals[total->shape] |= kw_is_inside_spans(gpu->untraced_spans, total->span);
    }
    estimator self = {.timeline = timeline,
                      .references = &references,
                      .checks = checks,
                      .totals = totals,
                      .weights = weights,
                      .uses = uses,
                      .remainders = remainders,
                      .has_traced_totals = has_traced_totals};
    timeline->estimate.launch_counts = g_new0(int64_t, shapes->len);
    for_each_untraced_span(&self, collect_pace_checks);
    for_each_untraced_span(&self, estimate_span);
    timeline->estimate.tracer_delay_s = estimate_tracer_delay_s(&self);

    g_array_sort(g_array_append_vals(gpu->totals, totals->data, totals->len),
                 kw_compare_start_times);
    timeline->work.totals = (const kw_launch_total *)(void *)gpu->totals->data;
    timeline->work.total_count = gpu->totals->len;
}
