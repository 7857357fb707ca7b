#include "profiler/logging/sample_log.h"

#include "common/base.h"

/* A longer sample is stale: the first of a session covers a long time before the session. */
constexpr int64_t STALE_NS = 50 * KW_MS;

void kw_sample_log_flush(kw_sample_log *log)
{
    if (!log->sampled_ns)
        return;
    /* Scale up for invalid samples, which are assumed to have the mean rates. */
    const double scale = (double)(log->span.end_ns - log->span.start_ns) / (double)log->sampled_ns;
    float counts[KW_MAX_COUNTERS];
    for (size_t c = 0, next = 0; c < log->counter_count; c++)
        counts[c] = log->omitted_mask >> c & 1 ? NAN : (float)(scale * log->sums[next++]);
    memset(log->sums, 0, sizeof log->sums);
    kw_stream_write_record(log->stream, KW_REC_SUM, &log->span, sizeof log->span, counts,
                           log->counter_count * sizeof *counts);
    log->sampled_ns = 0;
}

void kw_log_sample(kw_sample_log *log, kw_rec_span span, const float *counts)
{
    const size_t count = log->counter_count - (size_t)__builtin_popcountll(log->omitted_mask);
    if (span.end_ns > span.start_ns)
        log->covered_ns = span.end_ns;
    const bool is_valid = kw_is_valid_time(span.start_ns) && kw_is_valid_time(span.end_ns) &&
                          span.start_ns < span.end_ns && span.end_ns - span.start_ns < STALE_NS &&
                          kw_are_valid_counts(counts, count);
    const int64_t middle_ns = is_valid ? span.start_ns + (span.end_ns - span.start_ns) / 2 : 0;
    if (is_valid && (middle_ns < log->period.start_ns || middle_ns >= log->period.end_ns)) {
        kw_sample_log_flush(log);
        log->period = kw_find_period(&log->schedule, middle_ns);
    }
    if (!log->omitted_mask && (log->period.is_detailed || !log->period.end_ns)) {
        kw_stream_write_record(log->stream, KW_REC_SAMPLE, &span, sizeof span, counts,
                               count * sizeof *counts);
    } else if (is_valid) {
        if (!log->sampled_ns)
            log->span = span;
        log->span.end_ns = span.end_ns;
        log->sampled_ns += span.end_ns - span.start_ns;
        for (size_t c = 0; c < count; c++)
            log->sums[c] += counts[c];
    }
}

void kw_log_gap(kw_sample_log *log, uint32_t gpu, int64_t end_ns, const char *reason)
{
    kw_sample_log_flush(log);
    kw_stream_write_strings(
        log->stream, KW_REC_GAP,
        &(kw_rec_span){.start_ns = log->covered_ns, .end_ns = end_ns, .gpu = gpu},
        sizeof(kw_rec_span), &reason, 1);
    log->covered_ns = end_ns;
}
