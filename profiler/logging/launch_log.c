#include "profiler/logging/launch_log.h"

#include "common/base.h"
#include "profiler/logging/tracing_state.h"

#include <stdlib.h>

/* Totals start only after detail_ns / this many individual launches: a million by default. */
constexpr int BUSY_LAUNCH_NS = 120000;
constexpr int DURATION_BUCKETS = 12; /* totals for each shape, by duration in factors of four */
constexpr int LONG_LAUNCH_DIVISOR =
    16; /* a launch longer than period / this is logged individually */

static void write_launches(kw_launch_log *log)
{
    const size_t count = log->launch_count;
    if (count)
        kw_stream_write_record(log->stream, KW_REC_LAUNCHES, log->launches,
                               count * sizeof *log->launches, nullptr, 0);
    if (count && (log->needs_calls || log->needs_correlations))
        kw_stream_write_record(log->stream, KW_REC_CORRELATIONS, log->correlations,
                               count * sizeof *log->correlations, nullptr, 0);
    log->launch_count = 0;
}

static void write_calls(kw_launch_log *log)
{
    if (log->call_count)
        kw_stream_write_record(log->stream, KW_REC_CALLS, log->calls,
                               log->call_count * sizeof *log->calls, nullptr, 0);
    log->call_count = 0;
}

static void write_totals(kw_launch_log *log, kw_open_period *open)
{
    const kw_rec_period period = {open->period.start_ns, open->period.end_ns};
    kw_rec_total batch[KW_LAUNCH_BATCH];
    size_t count = 0;
    for (size_t i = 0; period.end_ns && i < open->capacity; i++) {
        if (open->totals[i].launches)
            batch[count++] = open->totals[i];
        open->totals[i] = (kw_rec_total){};
        if (count == KW_COUNT(batch) || (count && i + 1 == open->capacity)) {
            kw_stream_write_record(log->stream, KW_REC_TOTALS, &period, sizeof period, batch,
                                   count * sizeof *batch);
            count = 0;
        }
    }
    open->period = (kw_period){};
}

/* Shortens `period`, which contains t_ns, so that it does not overlap the latest burst. */
static void exclude_burst(kw_period *period, int64_t t_ns)
{
    const int64_t start_ns = kw_burst_start_ns, end_ns = kw_burst_end_ns;
    if (t_ns < start_ns && period->end_ns > start_ns)
        period->end_ns = start_ns;
    if (t_ns >= end_ns && period->start_ns < end_ns)
        period->start_ns = end_ns;
}

static bool should_aggregate_at(kw_launch_log *log, int64_t t_ns)
{
    if (!kw_is_after_initial_period(&log->schedule, t_ns) ||
        log->individual_count < log->schedule.detail_ns / BUSY_LAUNCH_NS || kw_is_in_burst(t_ns))
        return false;
    if (t_ns < log->latest.start_ns || t_ns >= log->latest.end_ns)
        log->latest = kw_find_period(&log->schedule, t_ns);
    exclude_burst(&log->latest, t_ns);
    return !log->latest.is_detailed;
}

static kw_open_period *open_latest_period(kw_launch_log *log)
{
    kw_open_period *a = &log->open[0], *b = &log->open[1];
    exclude_burst(&a->period, a->period.start_ns);
    exclude_burst(&b->period, b->period.start_ns);
    if (a->period.end_ns == log->latest.end_ns || b->period.end_ns == log->latest.end_ns)
        return a->period.end_ns == log->latest.end_ns ? a : b;
    kw_open_period *older = a->period.end_ns < b->period.end_ns ? a : b;
    write_totals(log, older);
    older->period = log->latest;
    return older;
}

/* Returns false if the launch must be logged individually. */
static bool add_to_totals(kw_launch_log *log, const kw_rec_launch *launch)
{
    if (!should_aggregate_at(log, launch->start_ns) ||
        launch->time_ns > (log->latest.end_ns - log->latest.start_ns) / LONG_LAUNCH_DIVISOR)
        return false;
    size_t bucket = 0;
    while (bucket + 1 < DURATION_BUCKETS && launch->time_ns >> (2 * bucket + 11))
        bucket++;
    const size_t index = (size_t)launch->shape * DURATION_BUCKETS + bucket;
    kw_open_period *open = open_latest_period(log);
    if (index >= open->capacity) {
        const size_t capacity = 2 * index + DURATION_BUCKETS;
        kw_rec_total *resized = realloc(open->totals, capacity * sizeof *resized);
        if (!resized)
            return false;
        memset(resized + open->capacity, 0, (capacity - open->capacity) * sizeof *resized);
        open->totals = resized;
        open->capacity = capacity;
    }
    open->totals[index].shape = launch->shape;
    open->totals[index].launches++;
    open->totals[index].time_ns += launch->time_ns;
    return true;
}

void kw_log_launch(kw_launch_log *log, kw_rec_launch launch, uint32_t correlation)
{
    if (add_to_totals(log, &launch))
        return;
    log->individual_count++;
    log->correlations[log->launch_count] = correlation;
    log->launches[log->launch_count] = launch;
    if (++log->launch_count == KW_LAUNCH_BATCH)
        write_launches(log);
}

void kw_log_call(kw_launch_log *log, kw_rec_call call)
{
    if (should_aggregate_at(log, call.t_ns))
        return;
    log->calls[log->call_count] = call;
    if (++log->call_count == KW_LAUNCH_BATCH)
        write_calls(log);
}

void kw_launch_log_flush(kw_launch_log *log, int64_t before_ns)
{
    write_launches(log);
    write_calls(log);
    for (size_t i = 0; i < KW_COUNT(log->open); i++) {
        exclude_burst(&log->open[i].period, log->open[i].period.start_ns);
        if (log->open[i].period.end_ns < before_ns)
            write_totals(log, &log->open[i]);
    }
}

void kw_launch_log_reset(kw_launch_log *log)
{
    for (size_t i = 0; i < KW_COUNT(log->open); i++)
        free(log->open[i].totals);
    *log = (kw_launch_log){.stream = log->stream};
}
