/* A capture in memory: the streams of all processes, merged by GPU. */
#pragma once

#include "common/error.h"
#include "profiler/capture/format.h"
#include "profiler/capture/job_rank.h"
#include "profiler/capture/signals.h"

#include <glib.h>

typedef struct {
    int64_t start_ns, end_ns;
} kw_span;

static inline int64_t kw_get_duration_ns(kw_span span)
{
    return span.end_ns - span.start_ns;
}

/* The duration of the result is not positive if the spans do not overlap. */
static inline kw_span kw_intersect_spans(kw_span a, kw_span b)
{
    return (kw_span){MAX(a.start_ns, b.start_ns), MIN(a.end_ns, b.end_ns)};
}

constexpr int64_t KW_END_OF_TIME_NS = INT64_C(1) << 62;

/* An interval in which counters drew power, which changes at some time in each of the two spans.
 * Without a switch, `enabling` is at 0 and `disabling` at KW_END_OF_TIME_NS. */
typedef struct {
    kw_span enabling, disabling;
} kw_counting_interval;

typedef struct {
    kw_span span;
    kw_signature signature;
} kw_signal_sample;

typedef struct {
    size_t count; /* of signals; 0 if the source was not read */
    float scales[KW_MAX_SIGNALS], pace_weights[KW_MAX_SIGNALS];
    GArray *samples; /* kw_signal_sample, in order */
} kw_signal_series;

typedef struct {
    kw_span span;
    const char *reason;
} kw_gap;

typedef struct {
    kw_span span;
    double calls;
    const char *name;
} kw_window;

typedef struct {
    const char *name;
    bool is_copy;
    uint32_t grid[3], block[3];
    uint32_t shared_bytes, register_count; /* both unknown if register_count is 0 */
} kw_shape;

typedef struct {
    kw_span span;    /* during which the replay blocked the program */
    int64_t time_ns; /* duration of the launch itself */
    uint32_t shape, stream;
    guint first_count_index; /* index into the GPU's `counts` */
} kw_replay;

/* The sum of the launches of one shape that started in `span` and were not logged individually. */
typedef struct {
    kw_span span;
    int64_t time_ns; /* total duration */
    uint32_t shape, launches;
} kw_capture_total;

/* An NVTX range. */
typedef struct {
    const char *name, *path; /* `path` starts with the names of the enclosing ranges */
    uint32_t depth;

    /* kw_reweigh_untraced_instances sets these. */
    bool is_estimated; /* its instances between bursts are usable */
    /* Otherwise: their number and host time, and that of the traced instances that replace them. */
    double untraced_count, untraced_host_s, substitute_host_s;
} kw_range;

typedef struct {
    kw_span span;          /* host time; empty if the instances were only counted */
    uint32_t range, count; /* `count` instances are represented by this one */
    /* Its NVTX payload, and its part of the sum of the range's payloads. NAN if there is none. */
    double work, summed_work;
    bool is_untraced; /* some of `span` is between bursts, so its launches are unknown */
} kw_nvtx_instance;

/* A launch, with the time of the API call that requested it. */
typedef struct {
    int64_t call_ns, end_ns, time_ns;
    uint32_t shape, gpu; /* gpu indexes the process's gpus */
} kw_launch_request;

/* A process that used NVTX ranges. */
typedef struct {
    GArray *instances;             /* kw_nvtx_instance */
    GArray *launch_requests;       /* kw_launch_request */
    const char *gpus[KW_MAX_GPUS]; /* UUIDs */
} kw_nvtx_process;

/* An interval in which NVML can report one traced process as active on a GPU. */
typedef struct {
    kw_span span;
    unsigned process;
} kw_process_activity;

typedef struct {
    kw_span span;
    kw_rec_process process;
} kw_process_sample;

typedef struct {
    const char *uuid, *device; /* `device` is NULL if the sampler did not detect this GPU */
    kw_rec_gpu attributes;
    GArray *clocks;                  /* uint32_t: the supported core and memory MHz, in pairs */
    const char *thermal_calibration; /* the text of the GPU's file, or NULL */

    const char *source; /* NULL if counters were off */
    const char *counters[KW_MAX_COUNTERS];
    size_t counter_count;
    GArray *samples;      /* kw_span, as CUPTI reported them: some are invalid */
    GArray *is_aggregate; /* bool for each sample: true if it aggregates many samples */
    GArray *counts;       /* float: counter_count for each sample, or each replay */
    GArray *replays;      /* kw_replay, by start */
    GArray *gaps;         /* kw_gap */

    GArray *ticks;              /* kw_rec_tick */
    GArray *states;             /* kw_rec_state */
    GArray *temperatures;       /* kw_rec_temperatures */
    GArray *launches;           /* kw_rec_launch, by start; `shape` indexes the capture's shapes */
    GArray *totals;             /* kw_capture_total, by start */
    GArray *sharing_records;    /* kw_rec_sharing */
    GArray *process_activities; /* kw_process_activity */
    GArray *process_samples;    /* kw_process_sample, in order */

    GArray *counting_intervals; /* kw_counting_interval, in order; empty if no source draws power */
    GArray *untraced_spans;     /* kw_span, sorted and disjoint: some process was between bursts */
    kw_signal_series signals[2];  /* from GPM, and from utilisation */
    guint finalized_launch_count; /* for the reader: the launches of earlier streams */
} kw_capture_gpu;

typedef struct {
    const char *name, *group, *command, *host;
    const char *processor; /* may be NULL */
    kw_span span;
    kw_rank rank;
    unsigned secondary_tracks; /* bit N is set if the capture has track N, for N > 0 */
    bool has_exit_status;
    int exit_status;
    bool complete; /* the program was not killed, and every stream was closed */

    GPtrArray *gpus;                  /* kw_capture_gpu */
    GArray *shapes;                   /* kw_shape, each once; equal names have equal pointers */
    GArray *windows;                  /* kw_window */
    GArray *ranges;                   /* kw_range, each path once */
    GArray *processes;                /* kw_nvtx_process */
    struct kw_capture_labels *labels; /* NULL if there are none; see read_labels.h */
    GPtrArray *notes;                 /* strings */
    GStringChunk *strings;
} kw_capture;

static inline bool kw_is_replayed(const kw_capture_gpu *gpu)
{
    return kw_is_replay(gpu->source);
}

static inline bool kw_has_counter_switches(const kw_capture_gpu *gpu)
{
    return gpu->counting_intervals->len &&
           g_array_index(gpu->counting_intervals, kw_counting_interval, 0).disabling.end_ns !=
               KW_END_OF_TIME_NS;
}

/* For an array whose elements start with sorted, disjoint kw_span: the number that end at or before
 * t_ns, whether any overlaps `span`, and whether one contains it. */
guint kw_count_spans_until(const GArray *spans, int64_t t_ns);
bool kw_overlaps_spans(const GArray *spans, kw_span span);
bool kw_is_inside_spans(const GArray *spans, kw_span span);

/* Comparator for structs whose first field is an int64_t time. */
int kw_compare_start_times(const void *left, const void *right);

constexpr int KW_MAX_RUN_DAYS = 30;
constexpr int64_t KW_MAX_RUN_NS = INT64_C(86400000000000) * KW_MAX_RUN_DAYS;

/* Returns NULL on failure. A truncated capture is read up to its last complete record. */
kw_capture *kw_capture_read(const char *path, kw_error *err);

/* Like kw_capture_read, but reads the counters of `track`. */
kw_capture *kw_capture_read_track(const char *path, uint32_t track, kw_error *err);

void kw_capture_free(kw_capture *capture);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kw_capture, kw_capture_free)
