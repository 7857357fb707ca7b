#include "import/power_logs/align.h"

#include "common/base.h"
#include "import/power_logs/coverage.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

constexpr int MAX_BINS = 200;
constexpr int MIN_RUN_PERIODS = 5; /* a shorter run has too few readings to correlate */
constexpr double MIN_CORRELATION = 0.7;
/* From this correlation up, the shift that the timestamps give is only refined. */
constexpr double MIN_CLOCK_CORRELATION = 0.3;
/* Two shifts whose correlations differ by less than this are ambiguous. */
constexpr double CORRELATION_MARGIN = 0.1;
/* A peak below this can be neither the best shift nor an ambiguous second. */
constexpr double MIN_PEAK_CORRELATION = MIN_CORRELATION - 2 * CORRELATION_MARGIN;
/* Power that varies by a smaller ratio is noise, which can correlate by chance. */
constexpr double MIN_POWER_RATIO = 1.03;
constexpr int MAX_DRIFT_S = 120;
constexpr int TIME_ZONE_STEP_S = 900; /* time zones differ by a multiple of this */
constexpr int MAX_TIME_ZONE_OFFSET_S = 26 * 3600;

typedef struct {
    double energy_j, time_s;
} prefix_sum;

/* The run and a margin on each side of it are divided into bins, from start_s. */
typedef struct {
    const kw_alignment_input *input;
    const kw_interval *power;
    prefix_sum *prefix_sums; /* element i is the sum of power[0..i) */
    double period_s, bin_s, start_s;
    size_t bin_count;
    double busy_fractions[MAX_BINS + 1];
    double weights[MAX_BINS + 1]; /* busy_fractions, scaled to a mean of 0 and a norm of 1 */
} alignment_context;

double kw_get_mean_period_s(const GArray *power)
{
    double time_s = 0;
    for (guint i = 0; i < power->len; i++)
        time_s += g_array_index(power, kw_interval, i).time_s;
    return time_s / power->len;
}

static void add_busy_span(alignment_context *context, double start_s, double end_s)
{
    const double start_bin = fmax(0, (start_s - context->start_s) / context->bin_s),
                 end_bin =
                     fmin((double)context->bin_count, (end_s - context->start_s) / context->bin_s);
    for (size_t b = start_bin < end_bin ? (size_t)start_bin : context->bin_count;
         (double)b < end_bin; b++)
        context->busy_fractions[b] += fmin(end_bin, (double)b + 1) - fmax(start_bin, (double)b);
}

static alignment_context create_context(const kw_alignment_input *input)
{
    const GArray *power = input->power;
    alignment_context context = {.input = input,
                                 .power = (const kw_interval *)(void *)power->data,
                                 .prefix_sums = g_new0(prefix_sum, power->len + 1),
                                 .period_s = kw_get_mean_period_s(power)};
    for (guint i = 0; i < power->len; i++)
        context.prefix_sums[i + 1] =
            (prefix_sum){context.prefix_sums[i].energy_j + context.power[i].energy_j,
                         context.prefix_sums[i].time_s + context.power[i].time_s};
    const double margin_s = fmax(3 * context.period_s, input->time_s / 5);
    context.bin_s = fmax(context.period_s, (input->time_s + 2 * margin_s) / MAX_BINS);
    context.bin_count = (size_t)ceil((input->time_s + 2 * margin_s) / context.bin_s);
    context.start_s = -margin_s;
    int64_t previous_end_ns = INT64_MIN;
    for (guint i = 0; i < input->busy_spans->len; i++) {
        const kw_span *span = &g_array_index(input->busy_spans, kw_span, i);
        add_busy_span(&context, kw_ns_to_s(MAX(span->start_ns, previous_end_ns)),
                      kw_ns_to_s(span->end_ns));
        previous_end_ns = MAX(previous_end_ns, span->end_ns);
    }
    const double mean = gsl_stats_mean(context.busy_fractions, 1, context.bin_count);
    const double norm = sqrt(gsl_stats_tss_m(context.busy_fractions, 1, context.bin_count, mean));
    for (size_t b = 0; b < context.bin_count; b++)
        context.weights[b] = (context.busy_fractions[b] - mean) / norm;
    return context;
}

/* The energy and the covered time of the log up to `t_s`. The search starts at the interval
 * `*cursor`, which must not start after `t_s` unless it is 0, and updates it. */
static prefix_sum integrate_until(const alignment_context *context, double t_s, guint *cursor)
{
    const guint count = context->input->power->len;
    const double t_ns = 1e9 * t_s;
    guint step = 1;
    for (; *cursor + step < count && (double)context->power[*cursor + step].span.start_ns <= t_ns;
         step *= 2)
        *cursor += step;
    for (step /= 2; step; step /= 2)
        if (*cursor + step < count && (double)context->power[*cursor + step].span.start_ns <= t_ns)
            *cursor += step;
    const kw_interval *last = &context->power[*cursor];
    const double fraction = CLAMP((t_s - kw_ns_to_s(last->span.start_ns)) / last->time_s, 0, 1);
    return (prefix_sum){context->prefix_sums[*cursor].energy_j + fraction * last->energy_j,
                        context->prefix_sums[*cursor].time_s + fraction * last->time_s};
}

/* Pearson's correlation over the bins that the log covers. It is -1 if the log does not cover the
 * whole run, or if its power is constant. */
static double compute_correlation(const alignment_context *context, double shift_s)
{
    const double time_s = context->input->time_s, origin_s = context->start_s - shift_s;
    guint cursor = 0;
    prefix_sum before = integrate_until(context, origin_s, &cursor);
    guint run_cursor = cursor;
    const double before_run_s = integrate_until(context, -shift_s, &run_cursor).time_s;
    if (time_s < MIN_RUN_PERIODS * context->period_s ||
        integrate_until(context, time_s - shift_s, &run_cursor).time_s - before_run_s <
            time_s - 1e-6)
        return -1;
    double fractions[MAX_BINS + 1], power_w[MAX_BINS + 1];
    size_t count = 0;
    for (size_t b = 0; b < context->bin_count; b++) {
        const prefix_sum after =
            integrate_until(context, origin_s + (double)(b + 1) * context->bin_s, &cursor);
        if (after.time_s - before.time_s > context->bin_s / 2) {
            fractions[count] = context->busy_fractions[b];
            power_w[count++] = (after.energy_j - before.energy_j) / (after.time_s - before.time_s);
        }
        before = after;
    }
    if (!count ||
        gsl_stats_max(power_w, 1, count) < MIN_POWER_RATIO * gsl_stats_min(power_w, 1, count))
        return -1;
    return fmax(-1, gsl_stats_correlation(fractions, 1, power_w, 1, count));
}

static kw_alignment_result evaluate_shift(const alignment_context *context, double shift_s)
{
    return (kw_alignment_result){shift_s, compute_correlation(context, shift_s)};
}

static kw_alignment_result refine_shift(const alignment_context *context, kw_alignment_result best)
{
    for (double step_s = context->bin_s; step_s > context->period_s / 64;) {
        const kw_alignment_result earlier = evaluate_shift(context, best.shift_s - step_s),
                                  later = evaluate_shift(context, best.shift_s + step_s);
        const kw_alignment_result better =
            earlier.correlation > later.correlation ? earlier : later;
        if (better.correlation > best.correlation + 1e-9)
            best = better;
        else
            step_s /= 2;
    }
    return best;
}

/* The correlation with bins whose power is power_w[0], power_w[stride] and so on. It equals
 * compute_correlation where the log covers every bin, and runs for every shift, so it is one pass.
 */
static double correlate_bins(const alignment_context *context, const double *power_w, size_t stride)
{
    double product = 0, sum = 0, square_sum = 0;
    for (size_t b = 0; b < context->bin_count; b++) {
        const double deviation_w = power_w[b * stride] - power_w[0];
        product += context->weights[b] * deviation_w;
        sum += deviation_w;
        square_sum += deviation_w * deviation_w;
    }
    const double variation = square_sum - sum * sum / (double)context->bin_count;
    /* A smaller variation implies a range below MIN_POWER_RATIO. */
    const double min_variation = pow((MIN_POWER_RATIO - 1) * power_w[0], 2) / 4;
    return variation > min_variation ? product / sqrt(variation) : -1;
}

/* The best shift that starts the run at `start_s` in the log, or at an end of the reading there. */
static kw_alignment_result snap_to_reading(const alignment_context *context, double start_s)
{
    guint cursor = 0;
    integrate_until(context, start_s, &cursor);
    const kw_span span = context->power[cursor].span;
    const double starts_s[] = {kw_ns_to_s(span.start_ns), kw_ns_to_s(span.end_ns), start_s};
    kw_alignment_result best = {NAN, -1};
    for (size_t i = 0; i < KW_COUNT(starts_s); i++) {
        const kw_alignment_result result = evaluate_shift(context, -starts_s[i]);
        if (result.correlation > best.correlation)
            best = result;
    }
    return best;
}

/* Appends to `peaks` the local maxima of the correlation, for a run that starts at each step from
 * starts.start_s to starts.end_s in the log. The log has no gap in `covered`. */
static void find_peaks(const alignment_context *context, kw_time_range covered,
                       kw_time_range starts, GArray *peaks)
{
    const size_t stride = context->bin_s >= 2 * context->period_s ? 2 : 1; /* steps in a bin */
    const double step_s = context->bin_s / (double)stride,
                 origin_s = starts.start_s + context->start_s;
    const size_t start_count = (size_t)((starts.end_s - starts.start_s) / step_s) + 1;
    const size_t point_count = start_count + stride * context->bin_count;
    g_autofree double *power_w = g_new(double, point_count); /* of the bin from each step on */
    guint cursor = 0;
    for (size_t i = 0; i < point_count; i++)
        power_w[i] = integrate_until(context, origin_s + (double)i * step_s, &cursor).energy_j;
    for (size_t i = 0; i + stride < point_count; i++)
        power_w[i] = (power_w[i + stride] - power_w[i]) / context->bin_s;
    double earlier = -1, previous = -1;
    for (size_t i = 0; i <= start_count; i++) {
        const double start_s = starts.start_s + (double)i * step_s;
        const double first_bin_s = start_s + context->start_s;
        const bool is_covered =
            first_bin_s >= covered.start_s &&
            first_bin_s + (double)context->bin_count * context->bin_s <= covered.end_s;
        const double current = i == start_count ? -1
                               : is_covered     ? correlate_bins(context, power_w + i, stride)
                                                : compute_correlation(context, -start_s);
        if (previous >= MIN_PEAK_CORRELATION && previous >= earlier && previous > current) {
            const kw_alignment_result peak = snap_to_reading(context, start_s - step_s);
            g_array_append_val(peaks, peak);
        }
        earlier = previous;
        previous = current;
    }
}

/* The best shift from `min_shift_s` to `max_shift_s`. `second_best` gets the best of those that are
 * over half the run's duration from it. */
static kw_alignment_result search_shifts(const alignment_context *context, double min_shift_s,
                                         double max_shift_s, kw_alignment_result *second_best)
{
    const kw_alignment_input *input = context->input;
    g_autoptr(GArray) peak_array = g_array_new(FALSE, FALSE, sizeof(kw_alignment_result));
    /* Each part of the log between gaps is searched apart, so a long gap takes no time. */
    for (guint first = 0, last = 0; last < input->power->len; last++) {
        if (last + 1 < input->power->len &&
            context->power[last + 1].span.start_ns <= context->power[last].span.end_ns)
            continue;
        const kw_time_range covered = {kw_ns_to_s(context->power[first].span.start_ns),
                                       kw_ns_to_s(context->power[last].span.end_ns)};
        const kw_time_range starts = {fmax(covered.start_s, -max_shift_s),
                                      fmin(covered.end_s - input->time_s, -min_shift_s)};
        if (starts.start_s <= starts.end_s && input->time_s >= MIN_RUN_PERIODS * context->period_s)
            find_peaks(context, covered, starts, peak_array);
        first = last + 1;
    }
    const kw_alignment_result *peaks = (const kw_alignment_result *)(void *)peak_array->data;
    kw_alignment_result best = {NAN, -1};
    *second_best = best;
    for (guint i = 0; i < peak_array->len; i++)
        if (peaks[i].correlation > best.correlation)
            best = peaks[i];
    for (guint i = 0; i < peak_array->len; i++)
        if (fabs(peaks[i].shift_s - best.shift_s) > input->time_s / 2 &&
            peaks[i].correlation > second_best->correlation)
            *second_best = peaks[i];
    return best.correlation < MIN_CORRELATION ? best : refine_shift(context, best);
}

/* A shift near that of the timestamps is preferred to a better one elsewhere, which may be that of
 * another run of the same program. */
static bool align_near_clock(const alignment_context *context, kw_alignment_result *alignment)
{
    const double clock_shift_s = context->input->clock_shift_s;
    const kw_alignment_result clock_alignment = evaluate_shift(context, clock_shift_s);
    kw_alignment_result second_best;
    if (clock_alignment.correlation >= MIN_CLOCK_CORRELATION) {
        *alignment = refine_shift(context, clock_alignment);
        if (alignment->correlation < MIN_CORRELATION ||
            fabs(alignment->shift_s - clock_shift_s) <= context->period_s ||
            alignment->correlation < clock_alignment.correlation + CORRELATION_MARGIN / 2)
            *alignment = clock_alignment;
        return true;
    }
    *alignment = search_shifts(context, clock_shift_s - MAX_DRIFT_S, clock_shift_s + MAX_DRIFT_S,
                               &second_best);
    return alignment->correlation >= MIN_CORRELATION &&
           second_best.correlation < alignment->correlation - CORRELATION_MARGIN;
}

static bool choose_alignment(const alignment_context *context, kw_alignment_result *alignment,
                             kw_error *err)
{
    const kw_alignment_input *input = context->input;
    const bool has_clocks = input->is_near_clock && !isnan(input->clock_shift_s);
    if (has_clocks && align_near_clock(context, alignment))
        return true;
    kw_alignment_result second_best;
    *alignment = search_shifts(context, -INFINITY, INFINITY, &second_best);
    const double clock_shift_s = isnan(input->clock_shift_s) ? 0 : input->clock_shift_s,
                 offset_s = alignment->shift_s - clock_shift_s;
    if (alignment->correlation >= MIN_CORRELATION &&
        second_best.correlation >= alignment->correlation - CORRELATION_MARGIN)
        return kw_fail(err,
                       "its power matches the run at offsets of both %.1f and %.1f s; choose one "
                       "with --offset",
                       offset_s, second_best.shift_s - clock_shift_s);
    if (alignment->correlation >= MIN_CORRELATION)
        return !has_clocks ||
               (fabs(remainder(offset_s, TIME_ZONE_STEP_S)) <= MAX_DRIFT_S &&
                fabs(offset_s) <= MAX_TIME_ZONE_OFFSET_S) ||
               kw_fail(err,
                       "its power matches the run only at an offset of %.1f s, which no time zone "
                       "explains; if it is the right log, pass that as --offset",
                       offset_s);
    *alignment = (kw_alignment_result){clock_shift_s, NAN};
    if (has_clocks)
        return true;
    return kw_fail(
        err,
        "its power does not correlate with the run's activity at any offset, or the run is too "
        "short or too long for it, so the offset cannot be estimated; pass --offset SECONDS");
}

bool kw_align_log(const kw_alignment_input *input, kw_alignment_result *alignment, kw_error *err)
{
    const alignment_context context = create_context(input);
    const bool ok = choose_alignment(&context, alignment, err);
    g_free(context.prefix_sums);
    return ok;
}
