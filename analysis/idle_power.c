#include "analysis/idle_power.h"

#include "analysis/gpu_processes.h"
#include "analysis/spans.h"
#include "models/power/bundled.h"
#include "models/power/model_input.h"
#include "models/power/nearest_model.h"
#include "models/power/predict.h"
#include "profiler/capture/energy_counter.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

constexpr double MIN_CLOCK_FRACTION = 0.95;
constexpr double MIN_IDLE_S = 0.3;
constexpr int64_t SETTLING_NS = 100 * KW_MS; /* power lags a change of clock */

static kw_gpu_ratings find_ratings(const kw_capture_gpu *gpu)
{
    kw_gpu_ratings ratings = {.limit_w = gpu->attributes.power_limit_mw / 1e3};
    for (guint i = 0; i < gpu->states->len; i++) {
        const kw_rec_state *state = &g_array_index(gpu->states, kw_rec_state, i);
        ratings.core_mhz = fmax(ratings.core_mhz, state->core_mhz);
        ratings.mem_mhz = fmax(ratings.mem_mhz, state->mem_mhz);
    }
    return ratings;
}

static bool is_idle_at_clock(const kw_capture_gpu *gpu, const GArray *processes, kw_span span,
                             double min_mhz)
{
    for (guint p = 0; p < processes->len; p++)
        if (kw_overlaps_spans(g_array_index(processes, kw_gpu_process, p).spans, span))
            return false;
    span.start_ns -= SETTLING_NS;
    const kw_rec_state *end, *state = kw_find_states(gpu, span, &end);
    while (state < end && state->core_mhz >= min_mhz)
        state++;
    return state == end;
}

double kw_measure_idle_w(const kw_capture_gpu *gpu, const GArray *intervals,
                         const GArray *processes)
{
    const double min_mhz = MIN_CLOCK_FRACTION * find_ratings(gpu).core_mhz;
    g_autofree double *powers_w = g_new(double, intervals->len);
    size_t count = 0;
    double idle_s = 0;
    for (guint i = 0; processes->len && i < intervals->len; i++) {
        const kw_interval *interval = &g_array_index(intervals, kw_interval, i);
        if (!isnan(interval->energy_j) &&
            is_idle_at_clock(gpu, processes, interval->span, min_mhz)) {
            powers_w[count++] = interval->energy_j / interval->time_s;
            idle_s += interval->time_s;
        }
    }
    return idle_s >= MIN_IDLE_S ? gsl_stats_median(powers_w, 1, count) : NAN;
}

double kw_predict_idle_w(const kw_capture_gpu *gpu)
{
    const kw_gpu_ratings ratings = find_ratings(gpu);
    json_auto_t *document =
        gpu->device ? kw_find_bundled_model(gpu->device, KW_SOURCE_PM) : nullptr;
    const bool is_other_device = !document;
    if (is_other_device)
        document = kw_find_nearest_bundled_model(KW_SOURCE_PM, ratings);
    g_autofree kw_model *model = g_new(kw_model, 1);
    if (!document || !kw_model_extract(document, KW_SOURCE_PM, model, &(kw_error){}))
        return NAN;
    if (is_other_device)
        kw_scale_static_power(model, ratings.limit_w);
    double counts[KW_MAX_MODEL_COUNTERS] = {};
    const kw_model_input input = kw_build_model_input(
        model, (kw_input_conditions){.time_s = 1, .core_mhz = ratings.core_mhz, .is_idle = true},
        counts);
    kw_estimate estimate;
    kw_predict_energy(model, &input, 1, NAN, &estimate);
    return estimate.energy_j;
}
