#include "analysis/measurement.h"

#include "analysis/idle_power.h"

#include <math.h>

/* Takes the difference from total_j, mainly the tracer's delay, off the segments' idle energy. */
static void normalize_idle_energy(const GArray *segments, double total_j)
{
    kw_gpu_segment *items = (kw_gpu_segment *)(void *)segments->data;
    double excess_j = -total_j, idle_j = 0;
    for (guint i = 0; i < segments->len; i++) {
        excess_j += items[i].energy_j;
        idle_j += items[i].idle_j;
    }
    for (guint i = 0; idle_j > fabs(excess_j) && i < segments->len; i++) {
        items[i].energy_j -= items[i].idle_j * excess_j / idle_j;
        items[i].idle_j *= 1 - excess_j / idle_j;
        items[i].own_idle_j *= 1 - excess_j / idle_j;
    }
}

kw_measurement kw_measure_gpu(const kw_capture_gpu *gpu, size_t tick_count, kw_span run,
                              double tracer_delay_s, GPtrArray *notes)
{
    GArray *intervals = kw_compute_energy_intervals((const void *)gpu->ticks->data, tick_count);
    kw_measurement result = {kw_compute_metered_total(gpu, intervals, run),
                             kw_create_process_split()};
    if (intervals->len && isnan(result.total.energy_j))
        g_ptr_array_add(notes, g_strdup("there is no measured energy: the run was shorter than the "
                                        "meter's tick, or the meter did not cover it"));
    if (isnan(result.total.energy_j) || (!gpu->process_samples->len && tracer_delay_s == 0))
        return result;
    g_autoptr(GArray) corrected = kw_subtract_counting(&result.total),
                      processes = kw_find_recorded_processes(gpu);
    double idle_w = kw_measure_idle_w(gpu, corrected, processes);
    if (isnan(idle_w))
        idle_w = kw_predict_idle_w(gpu);
    kw_subtract_tracer_delay(&result.total, idle_w * tracer_delay_s);
    if (processes->len) {
        kw_split_by_process(&(kw_shared_gpu_readings){.span = run,
                                                      .intervals = corrected,
                                                      .samples = gpu->process_samples,
                                                      .processes = processes,
                                                      .idle_w = idle_w},
                            &result.split);
        normalize_idle_energy(result.split.segments, result.total.energy_j);
    }
    return result;
}

void kw_measurement_clear(kw_measurement *measurement)
{
    kw_metered_total_clear(&measurement->total);
    kw_process_split_clear(&measurement->split);
}
