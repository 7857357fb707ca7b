#include "models/power/advice.h"

#include <glib.h>
#include <math.h>

constexpr double LIMIT_CLOCK_STEP = 0.01; /* of the recorded clock, between two candidates */
/* Drivers accept limits down to between a quarter and a third of the default. */
constexpr double MIN_LIMIT_FRACTION = 1.0 / 3;

void kw_candidate_add_estimate(kw_clock_candidate *candidate, const kw_estimate *estimate)
{
    candidate->time_s += estimate->time_s;
    candidate->energy_j += estimate->energy_j;
    candidate->time_half_width_s += estimate->time_half_width_s;
    candidate->saving_half_width_j += estimate->saving_half_width_j;
}

/* The time-weighted mean clock of the inputs that are not idle. */
static double compute_busy_clock_mhz(const kw_model *model, const kw_model_input *inputs,
                                     size_t count)
{
    double cycles = 0, time_s = 0;
    for (const kw_model_input *input = inputs; input < inputs + count; input++) {
        if (input->is_idle)
            continue;
        cycles += kw_resolve_clock_mhz(input->core_mhz, model->core_mhz) * input->time_s;
        time_s += input->time_s;
    }
    return cycles / time_s;
}

size_t kw_list_limit_candidates(const kw_model *model, const kw_model_input *inputs, size_t count,
                                double limit_w,
                                kw_clock_candidate candidates[KW_MAX_LIMIT_CANDIDATES])
{
    g_autofree kw_estimate *estimates = g_new(kw_estimate, count);
    const double recorded_mhz = compute_busy_clock_mhz(model, inputs, count),
                 default_limit_w = isnan(limit_w) ? model->limit_w : limit_w;
    double previous_w = fmin(limit_w, kw_predict_throttled(model, inputs, count, NAN, estimates));
    size_t candidate_count = 0;
    for (int step = 1; step <= KW_MAX_LIMIT_CANDIDATES && recorded_mhz > 0; step++) {
        const double core_mhz = recorded_mhz * (1 - step * LIMIT_CLOCK_STEP);
        kw_clock_candidate candidate = {
            .clocks = {core_mhz, NAN},
            .limit_w = ceil(kw_predict_throttled(model, inputs, count, core_mhz, estimates))};
        if (candidate.limit_w < MIN_LIMIT_FRACTION * default_limit_w)
            break;
        /* Under one limit, the GPU runs at the highest clock that fits. */
        if (!(candidate.limit_w < previous_w))
            continue;
        previous_w = candidate.limit_w;
        for (size_t i = 0; i < count; i++)
            kw_candidate_add_estimate(&candidate, &estimates[i]);
        candidates[candidate_count++] = candidate;
    }
    return candidate_count;
}

static double compute_total_energy_j(const kw_clock_candidate *candidate, kw_objective objective)
{
    return candidate->energy_j + objective.host_w * candidate->time_s;
}

kw_relative_change kw_compute_relative_change(const kw_clock_candidate *baseline,
                                              const kw_clock_candidate *candidate,
                                              kw_objective objective)
{
    const double baseline_j = compute_total_energy_j(baseline, objective);
    return (kw_relative_change){
        .saving = 1 - compute_total_energy_j(candidate, objective) / baseline_j,
        .saving_half_width =
            hypot(candidate->saving_half_width_j, objective.host_w * candidate->time_half_width_s) /
            baseline_j,
        .slowdown = candidate->time_s / baseline->time_s - 1,
        .slowdown_half_width = candidate->time_half_width_s / baseline->time_s};
}

const kw_clock_candidate *kw_choose_best_candidate(const kw_clock_candidate *baseline,
                                                   const kw_clock_candidate *candidates,
                                                   size_t count, kw_objective objective,
                                                   double median_error_fraction)
{
    const kw_clock_candidate *best = baseline;
    double best_gain = 0;
    for (const kw_clock_candidate *candidate = candidates; candidate < candidates + count;
         candidate++) {
        const kw_relative_change change =
            kw_compute_relative_change(baseline, candidate, objective);
        const double gain =
            1 - (1 - change.saving) * (1 + objective.minimizes_edp * change.slowdown);
        const double half_width =
            hypot(change.saving_half_width, objective.minimizes_edp * change.slowdown_half_width);
        if (change.slowdown + change.slowdown_half_width <= objective.max_slowdown &&
            gain > median_error_fraction * half_width && gain > best_gain) {
            best = candidate;
            best_gain = gain;
        }
    }
    return best;
}

bool kw_is_pareto_optimal(const kw_clock_candidate *candidate, const kw_clock_candidate *candidates,
                          size_t count, kw_objective objective)
{
    const double energy_j = compute_total_energy_j(candidate, objective);
    for (const kw_clock_candidate *other = candidates; other < candidates + count; other++)
        if (other->time_s <= candidate->time_s &&
            compute_total_energy_j(other, objective) <= energy_j &&
            (other->time_s < candidate->time_s ||
             compute_total_energy_j(other, objective) < energy_j || other < candidate))
            return false;
    return !isnan(energy_j);
}
