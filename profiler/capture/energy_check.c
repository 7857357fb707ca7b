#include "profiler/capture/energy_check.h"

#include "common/base.h"
#include "profiler/capture/energy_counter.h"
#include "profiler/capture/plausible_power.h"

/* From Ampere on, a power reading is the mean of the preceding second, updated every 100 ms. So it
 * lags by MEAN_LAG_NS on average, and by up to MAX_LAG_NS. */
constexpr int64_t MEAN_LAG_NS = 600 * KW_MS;
constexpr int64_t MAX_LAG_NS = 1100 * KW_MS;

/* The counter's mean power over a window must be within a factor of min_ratio of what the readings
 * allow. Older GPUs report instantaneous power, which can miss bursts, so the short window has the
 * wider tolerance. */
typedef struct {
    int64_t window_ns;
    double min_ratio;
} window_check;

static const window_check checks[] = {{KW_S, 0.5}, {4 * KW_S, 0.7}};

/* Returns the range of the mean power in `span` that the plausible readings allow; NAN if there are
 * none. `first_index` is a cursor into gpu->states, for calls in time order. */
static kw_power_range find_reading_range(const kw_capture_gpu *gpu, kw_span span,
                                         guint *first_index)
{
    const kw_power_range plausible = kw_get_plausible_power(gpu->attributes.power_limit_mw);
    const kw_rec_state *states = (const kw_rec_state *)(void *)gpu->states->data;
    while (*first_index < gpu->states->len && states[*first_index].t_ns < span.start_ns)
        ++*first_index;
    double min_w = NAN, max_w = NAN, sum_w = 0, reading_count = 0;
    for (guint i = *first_index; i < gpu->states->len && states[i].t_ns <= span.end_ns + MAX_LAG_NS;
         i++) {
        const double power_w = states[i].power_mw / 1000.0;
        if (!kw_is_in_power_range(plausible, power_w))
            continue;
        min_w = fmin(min_w, power_w);
        max_w = fmax(max_w, power_w);
        if (states[i].t_ns <= span.end_ns) {
            sum_w += power_w;
            reading_count++;
        }
    }
    const double mean_w = sum_w / reading_count,
                 lag_error_w =
                     (max_w - min_w) * MEAN_LAG_NS / (double)(span.end_ns - span.start_ns);
    return (kw_power_range){mean_w - lag_error_w, mean_w + lag_error_w};
}

/* Whether the energy from tick `from` to tick `to` is outside `range` for all possible edge times.
 * False if either is NAN. */
static bool is_outside_range(const kw_rec_tick *from, const kw_rec_tick *to, double energy_j,
                             kw_power_range range)
{
    return energy_j > range.max_w * kw_ns_to_s(to->before_ns - from->after_ns) ||
           energy_j < range.min_w * kw_ns_to_s(to->after_ns - from->before_ns);
}

/* Returns a new description of the fault between the ticks `from` and `to`, or NULL. */
static char *check_window(const kw_capture_gpu *gpu, const kw_rec_tick *from, const kw_rec_tick *to,
                          double min_ratio, guint *state_index)
{
    const kw_span span = {kw_get_edge_ns(from), kw_get_edge_ns(to)};
    if (span.end_ns <= span.start_ns)
        return nullptr;
    const double energy_j = kw_compute_tick_energy_j(from, to),
                 power_w = energy_j / kw_ns_to_s(span.end_ns - span.start_ns);
    const kw_power_range plausible = kw_get_plausible_power(gpu->attributes.power_limit_mw);
    if (is_outside_range(from, to, energy_j, plausible))
        return g_strdup_printf("%.4g W, which is implausible for this GPU (%.4g to %.4g W)",
                               power_w, plausible.min_w, plausible.max_w);
    if (span.end_ns - span.start_ns < KW_S) /* shorter than the average of a reading */
        return nullptr;
    const kw_power_range readings = find_reading_range(gpu, span, state_index),
                         accepted = {readings.min_w * min_ratio, readings.max_w / min_ratio};
    return is_outside_range(from, to, energy_j, accepted)
               ? g_strdup_printf("%.4g W, which disagrees with the power reading of %.4g W",
                                 power_w, (readings.min_w + readings.max_w) / 2)
               : nullptr;
}

/* Returns the last tick of the window that starts at `from`. A remainder of less than `window_ns`
 * before `last` is included. */
static kw_rec_tick *find_window_end(kw_rec_tick *from, kw_rec_tick *last, int64_t window_ns)
{
    kw_rec_tick *to = from + 1;
    while (to < last && kw_get_edge_ns(to) - kw_get_edge_ns(from) < window_ns)
        to++;
    return kw_get_edge_ns(last) - kw_get_edge_ns(to) < window_ns ? last : to;
}

/* Checks the ticks from `first` to `last`, between which the counter was not reset. */
static void check_segment(const kw_capture_gpu *gpu, kw_rec_tick *first, kw_rec_tick *last,
                          window_check check, guint *state_index, char **first_fault)
{
    for (kw_rec_tick *from = first; from < last;) {
        kw_rec_tick *to = find_window_end(from, last, check.window_ns);
        g_autofree char *fault = check_window(gpu, from, to, check.min_ratio, state_index);
        for (kw_rec_tick *tick = from + 1; fault && tick <= to; tick++)
            tick->is_rejected = true;
        if (!*first_fault)
            *first_fault = g_steal_pointer(&fault);
        from = to;
    }
}

char *kw_reject_implausible_ticks(const kw_capture_gpu *gpu)
{
    kw_rec_tick *ticks = (kw_rec_tick *)(void *)gpu->ticks->data;
    g_autofree char *fault = nullptr;
    for (size_t c = 0; c < KW_COUNT(checks); c++) {
        guint state_index = 0;
        for (guint first = 0, last = 0; last < gpu->ticks->len; last++) {
            if (last + 1 < gpu->ticks->len &&
                !isnan(kw_compute_tick_energy_j(&ticks[last], &ticks[last + 1])))
                continue;
            check_segment(gpu, &ticks[first], &ticks[last], checks[c], &state_index, &fault);
            first = last + 1;
        }
    }
    return fault ? g_strdup_printf("the energy counter of %s gives %s; its values are discarded "
                                   "where they fail this check; measure with --meter-command",
                                   gpu->uuid, fault)
                 : nullptr;
}
