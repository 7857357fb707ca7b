#include "profiler/recorder/excerpt.h"

#include "common/base.h"
#include "profiler/capture/directory.h"
#include "profiler/capture/file.h"
#include "profiler/recorder/run_records.h"

constexpr int64_t COVERAGE_TIMEOUT_NS = 20 * KW_S;
constexpr int64_t MIN_METERED_NS = KW_S;
constexpr int MIN_TICK_COUNT = 6;
constexpr int64_t POLL_NS = 5 * KW_MS;
constexpr int64_t MARGIN_NS = 50 * KW_MS; /* samples this near the interval are copied too */

/* How far one GPU's readings reach. */
typedef struct {
    bool has_counters, is_between_bursts;
    int64_t counted_ns, signalled_ns;
    int64_t metered_ns; /* 0 if it has no meter */
    int tick_count;     /* inside the excerpt */
} gpu_coverage;

typedef struct {
    const kw_excerpt *excerpt;
    gpu_coverage gpus[KW_MAX_GPUS];
    int open_stream_count;
} coverage;

typedef struct {
    const kw_excerpt *options;
    bool keeps_ticks, is_complete;
    kw_stream stream;
    bool has_stream;
    bool is_in_interval[KW_MAX_GPUS]; /* the GPU's latest sample with valid times was */
} excerpt_writer;

#define HAS_VALID_GPU(header, head) ((header).bytes >= sizeof *(head) && (head)->gpu < KW_MAX_GPUS)

/* Returns NULL unless the record has a kw_rec_span of a valid GPU. */
static const kw_rec_span *get_span(kw_record_header header, const void *payload)
{
    const kw_rec_span *span = payload;
    return (header.type == KW_REC_SAMPLE || header.type == KW_REC_SUM ||
            header.type == KW_REC_GAP) &&
                   HAS_VALID_GPU(header, span)
               ? span
               : nullptr;
}

static bool has_valid_times(const kw_rec_span *span)
{
    return kw_is_valid_time(span->start_ns) && kw_is_valid_time(span->end_ns) &&
           span->start_ns < span->end_ns;
}

static bool update_coverage(void *context, kw_record_header header, const void *payload, kw_error *)
{
    coverage *covered = context;
    const kw_rec_span *span = get_span(header, payload);
    const kw_rec_index *counters = payload;
    const kw_rec_switch *change = payload;
    const kw_rec_tick *tick = payload;
    covered->open_stream_count += (header.type == KW_REC_STREAM) - (header.type == KW_REC_END);
    if (span && has_valid_times(span) && span->track)
        covered->gpus[span->gpu].signalled_ns = span->end_ns;
    else if (span && has_valid_times(span))
        covered->gpus[span->gpu].counted_ns = span->end_ns;
    else if (header.type == KW_REC_COUNTERS && HAS_VALID_GPU(header, counters))
        covered->gpus[counters->gpu].has_counters = true;
    else if (header.type == KW_REC_SWITCH && HAS_VALID_GPU(header, change))
        covered->gpus[change->gpu].is_between_bursts = !change->is_on;
    else if (header.type == KW_REC_TICK && HAS_VALID_GPU(header, tick)) {
        covered->gpus[tick->gpu].metered_ns = tick->after_ns;
        covered->gpus[tick->gpu].tick_count += tick->after_ns >= covered->excerpt->start_ns &&
                                               tick->after_ns < covered->excerpt->end_ns;
    }
    return true;
}

static bool do_samples_reach(const coverage *covered, int64_t t_ns)
{
    for (const gpu_coverage *gpu = covered->gpus; gpu < covered->gpus + KW_MAX_GPUS; gpu++)
        if (gpu->has_counters && gpu->counted_ns < t_ns &&
            !(gpu->is_between_bursts && gpu->signalled_ns >= t_ns))
            return false;
    return true;
}

static bool do_meters_reach(const coverage *covered, int64_t t_ns)
{
    for (const gpu_coverage *gpu = covered->gpus; gpu < covered->gpus + KW_MAX_GPUS; gpu++)
        if (gpu->metered_ns && gpu->metered_ns < t_ns)
            return false;
    return true;
}

static bool has_enough_ticks(const coverage *covered)
{
    for (const gpu_coverage *gpu = covered->gpus; gpu < covered->gpus + KW_MAX_GPUS; gpu++)
        if (gpu->metered_ns && gpu->tick_count < MIN_TICK_COUNT)
            return false;
    return true;
}

/* Sets self->is_complete, and can clear self->keeps_ticks. A meter that stalls does not make the
 * run partial. */
static bool wait_for_coverage(excerpt_writer *self, kw_error *err)
{
    const char *directory = self->options->source_directory;
    for (const int64_t deadline_ns = kw_get_time_ns() + COVERAGE_TIMEOUT_NS;;
         kw_sleep_ns(POLL_NS)) {
        const bool is_in_progress = kw_capture_directory_is_in_use(directory);
        coverage covered = {.excerpt = self->options};
        if (!kw_capture_walk(directory, update_coverage, &covered, err))
            return false;
        self->is_complete = is_in_progress ? do_samples_reach(&covered, self->options->end_ns)
                                           : !covered.open_stream_count;
        if (self->is_complete && !has_enough_ticks(&covered))
            self->keeps_ticks = false;
        if (!is_in_progress || kw_get_time_ns() > deadline_ns ||
            (self->is_complete &&
             (!self->keeps_ticks || do_meters_reach(&covered, self->options->end_ns))))
            return true;
    }
}

static bool close_stream(excerpt_writer *self, kw_error *err)
{
    const bool ok = !self->has_stream || kw_stream_close(&self->stream, self->is_complete, err);
    self->has_stream = false;
    return ok;
}

static bool copy_record(void *context, kw_record_header header, const void *payload, kw_error *err)
{
    excerpt_writer *self = context;
    if (header.type == KW_REC_STREAM) {
        self->has_stream =
            close_stream(self, err) &&
            kw_stream_open(&self->stream, self->options->target_directory, "recorder", err);
        return self->has_stream;
    }
    if (header.type == KW_REC_RUN) {
        kw_write_run_records(&self->stream, &self->options->run, self->options->start_ns);
        kw_stream_write_record(&self->stream, KW_REC_RUN_END,
                               &(kw_rec_run_end){.end_ns = self->options->end_ns},
                               sizeof(kw_rec_run_end), nullptr, 0);
    }
    if (header.type == KW_REC_RUN || header.type == KW_REC_RUN_END || header.type == KW_REC_END ||
        (header.type == KW_REC_TICK && !self->keeps_ticks))
        return true;
    const kw_rec_span *span = get_span(header, payload);
    const bool is_primary_sample = span && !span->track;
    if (is_primary_sample && has_valid_times(span))
        self->is_in_interval[span->gpu] = span->end_ns > self->options->start_ns - MARGIN_NS &&
                                          span->start_ns < self->options->end_ns + MARGIN_NS;
    if (!is_primary_sample || self->is_in_interval[span->gpu])
        kw_stream_write_record(&self->stream, header.type, payload, header.bytes, nullptr, 0);
    return true;
}

bool kw_write_excerpt(const kw_excerpt *excerpt, kw_error *err)
{
    excerpt_writer writer = {.options = excerpt,
                             .keeps_ticks = excerpt->end_ns - excerpt->start_ns >= MIN_METERED_NS};
    const bool ok = wait_for_coverage(&writer, err) &&
                    kw_capture_walk(excerpt->source_directory, copy_record, &writer, err);
    return close_stream(&writer, ok ? err : &(kw_error){}) && ok;
}
