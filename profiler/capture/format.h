/* The capture format: what a recording writes to disk. docs/formats.md describes it.
 *
 * A capture is one or more streams, each written by one process. A stream is a sequence of records:
 * a kw_record_header, then one of the structs below, then the tail that its comment lists. Strings
 * are NUL-terminated. Numbers are little-endian, and times are from kw_get_time_ns. */
#pragma once

#include "common/counter_source.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

constexpr int KW_CAPTURE_VERSION = 6;
constexpr unsigned KW_RECORD_MAX_BYTES = 1u << 24;
constexpr int KW_MAX_COUNTERS = 64;
constexpr int KW_MAX_GPUS = 64;

/* Environment variables that the recorder sets for its child processes. */
#define KW_ENV_CAPTURE "KERNWATT_CAPTURE" /* the capture directory */
#define KW_ENV_FROM "KERNWATT_FROM_NS"    /* launches that end earlier are dropped */
#define KW_ENV_UNTIL "KERNWATT_UNTIL_NS"  /* launches that start later are dropped */
#define KW_ENV_WINDOWS "KERNWATT_WINDOWS" /* a file of "start_ns end_ns calls name" lines */
#define KW_ENV_EXACT "KERNWATT_EXACT"     /* 1 replays kernels; 2 also counts cache hits */
#define KW_ENV_DETAIL "KERNWATT_DETAIL"   /* "origin_ns detail_ns windows_path" */

#define KW_ENV_OVERHEAD "KERNWATT_OVERHEAD_PPM" /* if positive, the sampler runs in bursts */
#define KW_ENV_DETACH "KERNWATT_DETACH"         /* if set, CUPTI detaches between bursts */
#define KW_BURST_CONTROL_FILE "bursts"          /* in the capture directory */

#define KW_ENV_OPERATORS "KERNWATT_OPERATORS"       /* 1 labels launches with PyTorch's operators */
constexpr double KW_LABEL_OVERHEAD_FRACTION = 0.25; /* the part of the overhead that labels use */

#define KW_ENV_GPUS "KERNWATT_GPUS" /* the UUIDs of the GPUs that are sampled */

#define KW_MICRO_GROUP "micro" /* of the calibration workloads */

/* Utilisation does not distinguish one busy multiprocessor from all, so this counter is derived
 * from the launches' grids. Untraced work is assumed to use all multiprocessors. */
#define KW_TRACED_SM_COUNTER "traced_sm_cycles"

/* A run's primary counters are on track 0. A metered run can also have these secondary tracks. */
enum { KW_TRACK_GPM = 1, KW_TRACK_UTILISATION = 2 };

/* A run in bursts has the same readings on these tracks. See signals.h. */
enum { KW_TRACK_GPM_SIGNALS = 3, KW_TRACK_UTILISATION_SIGNALS = 4 };

static inline bool kw_is_signal_track(uint32_t track)
{
    return track == KW_TRACK_GPM_SIGNALS || track == KW_TRACK_UTILISATION_SIGNALS;
}

/* A sampler with KW_LIVE as its directory argument writes its stream to KW_LIVE_FD. */
#define KW_LIVE "-"
constexpr int KW_LIVE_FD = 3;

typedef enum {
    KW_REC_STREAM = 0x5043574b, /* "KWCP". Opens a stream: uint32_t version. */
    KW_REC_END = 1,             /* Closes a complete stream. Empty. */
    KW_REC_NOTE = 2,            /* A string for the user. */
    KW_REC_RUN = 3,
    KW_REC_RUN_END = 4,
    KW_REC_WINDOW = 5,
    KW_REC_GPU = 6,
    KW_REC_CLOCKS = 7,
    KW_REC_COUNTERS = 8,
    KW_REC_SAMPLE = 9,
    KW_REC_GAP = 10,
    KW_REC_TICK = 11,
    KW_REC_STATE = 12,
    KW_REC_DEVICE = 13,
    KW_REC_SHAPE = 14,
    KW_REC_LAUNCHES = 15,  /* An array of kw_rec_launch. */
    KW_REC_PROCESSOR = 16, /* The name of the host's processor. */
    KW_REC_REPLAY = 17,
    KW_REC_SECONDARY_COUNTERS = 18,
    KW_REC_SHARING = 19,
    KW_REC_JOB = 20,
    KW_REC_METER = 21, /* METER and READING: see profiler/meters/readings.c. */
    KW_REC_READING = 22,
    KW_REC_TOTALS = 23,
    KW_REC_SUM = 24, /* Like SAMPLE, but aggregated. NAN marks a counter that was not read. */
    KW_REC_RANGE_NAME = 25,
    KW_REC_RANGES = 26,       /* An array of kw_rec_range. */
    KW_REC_CALLS = 27,        /* An array of kw_rec_call. */
    KW_REC_CORRELATIONS = 28, /* A uint32_t for each launch of the latest LAUNCHES. */
    KW_REC_TEMPERATURES = 29,
    KW_REC_KERNEL_SHAPE = 30,        /* Like SHAPE, with the head kw_rec_kernel_shape. */
    KW_REC_WORK_RANGES = 31,         /* An array of kw_rec_work_range. */
    KW_REC_THERMAL_CALIBRATION = 32, /* Strings: a UUID, and the text of that GPU's file. */
    KW_REC_SWITCH = 33,
    KW_REC_UNTRACED = 34,  /* A kw_rec_period of host time in which the process was not traced. */
    KW_REC_PROCESSES = 50, /* Head: kw_rec_span. Tail: an array of kw_rec_process. */
    KW_REC_LABEL = 60,
    KW_REC_LABELLED_CALLS = 61, /* An array of kw_rec_labelled_call. */
} kw_record_type;

typedef struct {
    uint32_t type, bytes; /* bytes that follow this header */
} kw_record_header;

/* Tail: name, group, command, host. */
typedef struct {
    int64_t start_ns;
} kw_rec_run;

typedef struct {
    int64_t end_ns;
    int32_t exit_status; /* 128 + the signal, for a program that was killed */
    uint32_t killed;
} kw_rec_run_end;

/* An interval in which the program repeated one workload. Tail: its name. */
typedef struct {
    int64_t start_ns, end_ns;
    double calls;
} kw_rec_window;

/* Zero means unknown. Tail: UUID, device name. */
typedef struct {
    uint32_t gpu, sm_count, max_core_mhz, power_limit_mw;
} kw_rec_gpu;

/* Head of CLOCKS (tail: uint32_t core and memory MHz pairs), COUNTERS (tail: the source, then each
 * counter's name) and DEVICE (gpu is the process's CUDA ordinal; tail: UUID). */
typedef struct {
    uint32_t gpu;
} kw_rec_index;

/* Head of SAMPLE (tail: a float for each counter) and GAP (tail: why samples were lost). */
typedef struct {
    int64_t start_ns, end_ns;
    uint32_t gpu, track;
} kw_rec_span;

/* PM sampling was enabled or disabled between start_ns and end_ns. It is on initially. */
typedef struct {
    int64_t start_ns, end_ns;
    uint32_t gpu, is_on;
} kw_rec_switch;

/* Head of SECONDARY_COUNTERS, which is COUNTERS for a track above 0. */
typedef struct {
    uint32_t gpu, track;
} kw_rec_track;

/* A process that NVML's utilisation samples name. */
typedef struct {
    uint32_t pid; /* in the driver's PID namespace */
    uint8_t busy_percent, memory_percent;
    uint16_t is_descendant; /* of the process that started the sampler */
} kw_rec_process;

/* `process_count` processes, at least two, used the GPU between start_ns and end_ns. From version
 * 6 on, PROCESSES replaces it. */
typedef struct {
    int64_t start_ns, end_ns;
    uint32_t gpu, process_count;
} kw_rec_sharing;

/* Tail: cluster, job, step, and from version 6 on user and account; empty where there is none. */
typedef struct {
    int32_t rank; /* or -1 */
} kw_rec_job;

/* The energy counter changed to energy_mj between after_ns and before_ns. */
typedef struct {
    int64_t after_ns, before_ns;
    uint64_t energy_mj;
    uint32_t gpu;
    uint16_t follows_skip; /* the ticks since the previous record were skipped deliberately */
    uint16_t
        is_rejected; /* 0 on disk; the reader sets it if the step to this tick is implausible */
} kw_rec_tick;

/* The GPU's state according to NVML. -1 means unknown. */
typedef struct {
    int64_t t_ns;
    uint32_t gpu;
    int32_t core_mhz, mem_mhz, temperature_c, capped;
    int32_t power_mw; /* the power reading, in a metered run only; otherwise 0 */
} kw_rec_state;

/* The driver's flag stays set after the load ends, and toggles near the power limit. */
static inline bool kw_is_capped(const kw_rec_state *state, const kw_rec_gpu *gpu)
{
    constexpr double MAX_CAPPED_CLOCK_FRACTION = 0.985;
    return state->capped == 1 && state->core_mhz < MAX_CAPPED_CLOCK_FRACTION * gpu->max_core_mhz;
}

/* Written when a temperature changes, and at least once a second. 0 or less means unknown. */
typedef struct {
    int64_t t_ns;
    uint32_t gpu;
    int32_t core_c, memory_c;
    int16_t neighbour_c; /* the core of the machine's hottest other GPU */
    uint8_t has_fan, fan_percent;
} kw_rec_temperatures;

/* A kernel at one launch shape, or one kind of copy. A stream numbers its shapes from 0 in the
 * order of these records. A copy moves about grid[0] << grid[1] bytes.
 * Tail: the name, as the compiler mangled it. */
typedef struct {
    uint32_t ordinal, is_copy, grid[3], block[3];
} kw_rec_shape;

typedef struct {
    kw_rec_shape shape;
    uint32_t shared_bytes;   /* static and dynamic, per block */
    uint32_t register_count; /* per thread; 0 if it and shared_bytes are unknown */
} kw_rec_kernel_shape;

typedef struct {
    int64_t start_ns, time_ns;
    uint32_t shape, stream;
} kw_rec_launch;

/* Head of TOTALS. Tail: kw_rec_total entries for the launches that started in the period and have
 * no kw_rec_launch. */
typedef struct {
    int64_t start_ns, end_ns;
} kw_rec_period;

typedef struct {
    int64_t time_ns; /* total duration */
    uint32_t shape, launches;
} kw_rec_total;

constexpr int KW_MAX_RANGE_DEPTH = 64; /* of nested ranges */

/* An NVTX range. A stream numbers them from 0 in the order of these records. Tail: its name. */
typedef struct {
    uint32_t parent; /* the enclosing range's id + 1, or 0 */
} kw_rec_range_name;

/* One instance of a range, in host time. It represents `count` instances, itself included. If both
 * times are 0, only the count is valid. */
typedef struct {
    int64_t start_ns, end_ns;
    uint32_t range, count;
} kw_rec_range;

/* An instance with its NVTX payload. The summed_work of a range's records adds up to the payloads
 * of all its instances. NAN marks an instance with no payload, and a sum that includes one. */
typedef struct {
    kw_rec_range instance;
    double work, summed_work;
} kw_rec_work_range;

/* The time of the API call that requested the launches with this correlation id. */
typedef struct {
    int64_t t_ns;
    uint32_t correlation, unused;
} kw_rec_call;

/* What a PyTorch program was executing. A stream numbers its labels from 0 in the order of these
 * records. Tail: operator, root module, module path, source line and NVTX range; empty if unknown.
 */
typedef struct {
    uint32_t is_backward;
} kw_rec_label;

/* The label of the launches with this correlation id. Labels are sampled in windows of consecutive
 * calls, which are separated by an entry with KW_LABEL_WINDOW_START. */
typedef struct {
    uint32_t correlation, label;
} kw_rec_labelled_call;

constexpr uint32_t KW_LABEL_WINDOW_START = UINT32_MAX;

/* One launch under the range profiler, which blocked the program from start_ns to end_ns. It has no
 * kw_rec_launch. Tail: a float for each counter, NAN for those not read in this replay. */
typedef struct {
    int64_t start_ns, end_ns;
    int64_t time_ns; /* duration of the launch itself */
    uint32_t gpu, shape, stream, unused;
} kw_rec_replay;

/* The upper bound, in the year 2116, prevents overflow in sums and differences of times. */
static inline bool kw_is_valid_time(int64_t ns)
{
    return ns >= 0 && ns < INT64_C(1) << 62;
}

static inline bool kw_are_valid_counts(const float *counts, size_t count)
{
    for (size_t c = 0; c < count; c++)
        if (!isfinite(counts[c]) || counts[c] < 0)
            return false;
    return true;
}

static inline bool kw_rec_window_is_valid(const kw_rec_window *window)
{
    return kw_is_valid_time(window->start_ns) && kw_is_valid_time(window->end_ns) &&
           window->start_ns < window->end_ns && window->calls >= 1 && window->calls < 1e18;
}
