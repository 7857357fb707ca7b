#include "analysis/peak_rates.h"

#include "common/base.h"
#include "models/power/terms.h"

/* Events per SM and core cycle; the first matching prefix applies. An SM issues four warp
 * instructions per cycle. The memory limits are 1.5 to 3 times the highest rates that the
 * calibration workloads reach on an H200. */
static const struct {
    const char *prefix;
    double per_sm_cycle;
} peak_table[] = {
    {"sm__thread_inst_executed", 128},
    {"sm__inst_executed", 4},
    {"sm__pipe_", 4},
    {"l1tex__", 2},
    {"lts__t_sectors", 3},
    {"lts__t_requests", 1.5},
    {"dram__bytes", 32},
};

/* Writes events per second for each of the GPU's counters, or 0 where no peak is known. */
static void compute_peak_rates(const kw_capture_gpu *gpu, double *peak_rates)
{
    const double sm_cycles_per_s = 1e6 * gpu->attributes.max_core_mhz * gpu->attributes.sm_count;
    for (size_t c = 0; c < gpu->counter_count; c++) {
        g_autofree char *name = kw_normalize_counter_name(gpu->counters[c]);
        peak_rates[c] = 0;
        for (size_t i = 0; i < KW_COUNT(peak_table) && peak_rates[c] == 0; i++)
            if (g_str_has_prefix(name, peak_table[i].prefix))
                peak_rates[c] = peak_table[i].per_sm_cycle * sm_cycles_per_s;
    }
}

static bool exceeds_peak_rate(const kw_activity *activity, uint32_t clock_state_count,
                              const double *peak_rates, size_t counter_count)
{
    for (size_t c = 0; c < counter_count; c++) {
        double count = 0;
        for (uint32_t s = 0; s < clock_state_count; s++)
            count += activity->state_totals[s] ? activity->state_totals[s]->counts[c] : 0;
        if (peak_rates[c] > 0 && count > peak_rates[c] * activity->time_s)
            return true;
    }
    return false;
}

bool kw_bound_impossible_rates(const kw_capture_gpu *gpu, const kw_activities *activities,
                               const kw_overlap *overlap, kw_attribution *attribution)
{
    if (!gpu->source ||
        kw_find_counter_source(gpu->source)->attribution != KW_ATTRIBUTION_REGRESSION)
        return false;
    double peak_rates[KW_MAX_COUNTERS];
    compute_peak_rates(gpu, peak_rates);
    for (guint a = 0; a < activities->items->len; a++) {
        const kw_activity *activity = &g_array_index(activities->items, kw_activity, a);
        if (activity->name && exceeds_peak_rate(activity, activities->clock_state_count, peak_rates,
                                                gpu->counter_count)) {
            kw_set_max_rates(attribution, overlap, peak_rates);
            return true;
        }
    }
    return false;
}
