#include "analysis/replay_scaling.h"

#include "common/base.h"

#include <math.h>

/* Launches whose durations are within this ratio are assumed to do the same work. */
constexpr double SAME_WORK_RATIO = 1.3;
/* A replayed launch's duration includes starting and stopping the counters. */
constexpr int TIMING_OVERHEAD_NS = 1200;
/* Added to both durations in a ratio, so that timing noise in short launches is ignored. */
constexpr double JITTER_S = 2e-6;
constexpr double UNCERTAINTY_PER_LOG_RATIO = 0.08; /* for each factor of e in time */
constexpr double MAX_SCALING_UNCERTAINTY = 0.25;
/* For a copy, and for a kernel that was replayed only with another shape. */
constexpr double IMPUTED_UNCERTAINTY = 0.3;
constexpr int SECTOR_BYTES = 32;

static int64_t get_net_time_ns(const kw_replay *replay)
{
    return MAX(replay->time_ns - TIMING_OVERHEAD_NS, replay->time_ns / 3 + 1);
}

static void add_replayed_launches(kw_capture_gpu *gpu)
{
    for (guint r = 0; r < gpu->replays->len; r++) {
        kw_replay *replay = &g_array_index(gpu->replays, kw_replay, r);
        replay->span.end_ns -= get_net_time_ns(replay);
        const kw_rec_launch launch = {.start_ns = replay->span.end_ns,
                                      .time_ns = get_net_time_ns(replay),
                                      .shape = replay->shape,
                                      .stream = replay->stream};
        g_array_append_val(gpu->launches, launch);
    }
    g_array_sort(gpu->launches, kw_compare_start_times);
}

static guint count_windows_before(const GArray *windows, guint index, int64_t t_ns)
{
    while (index < windows->len && g_array_index(windows, kw_window, index).span.end_ns <= t_ns)
        index++;
    return index;
}

static void split_shapes_by_window(kw_capture *capture, kw_capture_gpu *gpu)
{
    struct latest_replay {
        guint epoch; /* the window index of its latest replay, plus one */
        uint32_t shape;
    } *latest = g_new0(struct latest_replay, capture->shapes->len);
    for (guint i = 0, r = 0, epoch = 0; i < gpu->launches->len; i++) {
        kw_rec_launch *launch = &g_array_index(gpu->launches, kw_rec_launch, i);
        for (; r < gpu->replays->len; r++) {
            kw_replay *replay = &g_array_index(gpu->replays, kw_replay, r);
            if (replay->span.start_ns > launch->start_ns)
                break;

            epoch = count_windows_before(capture->windows, epoch, replay->span.start_ns);
            struct latest_replay *entry = &latest[replay->shape];
            const kw_shape shape = g_array_index(capture->shapes, kw_shape, replay->shape);
            if (entry->epoch != epoch + 1)
                *entry = (struct latest_replay){
                    epoch + 1, entry->epoch ? g_array_append_val(capture->shapes, shape)->len - 1
                                            : replay->shape};
            replay->shape = entry->shape;
        }
        if (latest[launch->shape].epoch)
            launch->shape = latest[launch->shape].shape;
    }
    g_free(latest);
}

void kw_merge_replayed_launches(kw_capture *capture, kw_capture_gpu *gpu)
{
    add_replayed_launches(gpu);
    split_shapes_by_window(capture, gpu);
}

/* Bounds on the duration that a concurrent launch would have had alone, as in a replay. */
typedef struct {
    double min_s, max_s;
} duration_bounds;

static double estimate_solo_time_s(const kw_replay *replay, duration_bounds time)
{
    return CLAMP(kw_ns_to_s(get_net_time_ns(replay)), time.min_s, time.max_s);
}

static double compute_log_distance(const kw_replay *replay, duration_bounds time)
{
    return fabs(log((estimate_solo_time_s(replay, time) + JITTER_S) /
                    (kw_ns_to_s(get_net_time_ns(replay)) + JITTER_S)));
}

static double get_replay_count(const kw_capture_gpu *gpu, const kw_replay *replay, size_t counter)
{
    const double count = g_array_index(gpu->counts, float, replay->first_count_index + counter);
    return isfinite(count) && count >= 0 ? count : NAN;
}

/* Returns the replay with the closest duration that read `counter`, or NULL. Of similar ones it
 * prefers the latest, which ran with warm caches. */
static const kw_replay *find_nearest_replay(const kw_capture_gpu *gpu, const GPtrArray *replays,
                                            size_t counter, duration_bounds time)
{
    const kw_replay *best = nullptr;
    for (guint i = 0; replays && i < replays->len; i++)
        if (!isnan(get_replay_count(gpu, replays->pdata[i], counter)) &&
            (!best || compute_log_distance(replays->pdata[i], time) <=
                          fmax(compute_log_distance(best, time), log(SAME_WORK_RATIO) / 2)))
            best = replays->pdata[i];
    return best;
}

/* Fills `rates` from replays of the same shape, or else of the same kernel name. Returns the
 * attribution uncertainty of the first counter, or NAN if no replay read it. */
static double compute_kernel_rates(const kw_capture_gpu *gpu, const GPtrArray *shape_replays,
                                   const GPtrArray *name_replays, duration_bounds time,
                                   double *rates)
{
    double uncertainty = NAN;
    const kw_replay *replay = nullptr;
    bool is_same_shape = false;
    for (size_t c = 0; c < gpu->counter_count; c++) {
        if (!replay || isnan(get_replay_count(gpu, replay, c))) {
            replay = find_nearest_replay(gpu, shape_replays, c, time);
            is_same_shape = replay != nullptr;
            replay = is_same_shape ? replay : find_nearest_replay(gpu, name_replays, c, time);
        }
        rates[c] = NAN;
        if (!replay)
            continue;
        const bool is_same_work =
            is_same_shape && compute_log_distance(replay, time) < log(SAME_WORK_RATIO);
        const double scale =
            is_same_work ? 1
                         : estimate_solo_time_s(replay, time) / kw_ns_to_s(get_net_time_ns(replay));
        rates[c] = get_replay_count(gpu, replay, c) / time.max_s *
                   (strstr(gpu->counters[c], "_elapsed") ? time.min_s / kw_ns_to_s(replay->time_ns)
                                                         : scale);
        if (c == 0)
            uncertainty =
                is_same_work ? 0
                : !is_same_shape
                    ? IMPUTED_UNCERTAINTY
                    : fmin(MAX_SCALING_UNCERTAINTY,
                           UNCERTAINTY_PER_LOG_RATIO * compute_log_distance(replay, time));
    }
    return uncertainty;
}

/* Copies cannot be replayed, so `rates` are derived from the copy's size in bytes. */
static double compute_copy_rates(const kw_capture_gpu *gpu, const kw_shape *shape, double time_s,
                                 double *rates)
{
    const double rate = ldexp(shape->grid[0], (int)MIN(shape->grid[1], 63)) / time_s;
    const double read = strstr(shape->name, "host to") ? 0 : rate,
                 written = strstr(shape->name, "to host") ? 0 : rate;
    /* The SMs execute a device-to-device copy, so it gets a kernel's elapsed cycles. */
    const kw_replay *kernel_replay =
        gpu->replays->len && read == written ? (const void *)gpu->replays->data : nullptr;
    for (size_t c = 0; c < gpu->counter_count; c++) {
        const char *name = gpu->counters[c];
        if (g_str_has_prefix(name, "dram__bytes"))
            rates[c] = strstr(name, "read") ? read : written;
        else if (strcmp(name, "lts__t_sectors.sum") == 0)
            rates[c] = (read + written) / SECTOR_BYTES;
        else if (kernel_replay && strstr(name, "_elapsed"))
            rates[c] = get_replay_count(gpu, kernel_replay, c) / kw_ns_to_s(kernel_replay->time_ns);
    }
    return IMPUTED_UNCERTAINTY;
}

static void index_replay(GHashTable *lists, const void *key, const kw_replay *replay)
{
    if (!g_hash_table_contains(lists, key))
        g_hash_table_insert(lists, (void *)key, g_ptr_array_new());
    g_ptr_array_add(g_hash_table_lookup(lists, key), (void *)replay);
}

kw_attribution kw_compute_replay_rates(const kw_capture *capture, const kw_capture_gpu *gpu,
                                       const kw_overlap *overlap)
{
    /* The keys are the addresses of shapes and of names. */
    g_autoptr(GHashTable) lists =
        g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)g_ptr_array_unref);
    const kw_shape *shapes = (const kw_shape *)(void *)capture->shapes->data;
    for (guint r = 0; r < gpu->replays->len; r++) {
        const kw_replay *replay = &g_array_index(gpu->replays, kw_replay, r);
        index_replay(lists, &shapes[replay->shape], replay);
        index_replay(lists, shapes[replay->shape].name, replay);
    }
    const size_t counter_count = gpu->counter_count;
    kw_attribution attribution = {.counter_count = counter_count,
                                  .rates = g_new0(double, overlap->class_count *counter_count),
                                  .uncertainty = g_new0(double, overlap->class_count)};
    for (size_t k = overlap->untraced_class + 1; k < overlap->class_count; k++) {
        const kw_phase_class *class = &overlap->classes[k];
        const kw_shape *shape = &shapes[class->shape];
        const double time_s = fmax(class->launch_s, 1e-9),
                     exclusive_fraction =
                         class->work_s > 0 ? fmin(class->time_s / class->work_s, 1) : 1;
        double *rates = attribution.rates + k * counter_count;
        attribution.uncertainty[k] =
            shape->is_copy
                ? compute_copy_rates(gpu, shape, time_s, rates)
                : compute_kernel_rates(gpu, g_hash_table_lookup(lists, shape),
                                       g_hash_table_lookup(lists, shape->name),
                                       (duration_bounds){exclusive_fraction * time_s, time_s},
                                       rates);
        if (isnan(attribution.uncertainty[k]))
            memset(rates, 0, counter_count * sizeof *rates);
    }
    return attribution;
}
