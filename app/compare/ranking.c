#include "app/compare/ranking.h"

#include <math.h>

/* Returns joules or seconds per unit of work; INFINITY if `pair` is NULL or has no valid cost. */
static double compute_cost(const kw_pair *pair, const kw_ranking *ranking)
{
    if (!pair || pair->candidate->representative.is_shared)
        return INFINITY;
    const kw_quantity cost = ranking->has_energy ? pair->candidate->energy : pair->candidate->time;
    return isnan(cost.value / pair->work_ratio) ? INFINITY : cost.value / pair->work_ratio;
}

static void rank_job(GArray *rankings, const kw_pair *pairs, guint pair_count)
{
    kw_ranking ranking = {};
    for (guint i = 0; i < pair_count; i++)
        ranking.has_energy |= compute_cost(&pairs[i], &(kw_ranking){.has_energy = true}) < INFINITY;
    const kw_pair *best = nullptr, *second = nullptr;
    for (const kw_pair *pair = pairs; pair < pairs + pair_count; pair++) {
        ranking.omits_cases |= !isfinite(compute_cost(pair, &ranking));
        if (compute_cost(pair, &ranking) < compute_cost(best, &ranking)) {
            second = best;
            best = pair;
        } else if (compute_cost(pair, &ranking) < compute_cost(second, &ranking)) {
            second = pair;
        }
    }
    if (!best || !second)
        return;
    ranking.pair = (kw_pair){.candidate = second->candidate,
                             .baseline = best->candidate,
                             .work_ratio = second->work_ratio / best->work_ratio,
                             .worker_count = NAN,
                             .baseline_worker_count = NAN};
    const kw_ratios ratios = kw_compute_ratios(&ranking.pair);
    ranking.best_cost = compute_cost(best, &ranking) * best->work_ratio;
    ranking.cost_ratio = compute_cost(second, &ranking) / compute_cost(best, &ranking);
    ranking.bounds = kw_compute_confidence_interval(
        ranking.has_energy ? ratios.energy : ratios.speedup, KW_CONFIDENCE);
    g_array_append_val(rankings, ranking);
}

GArray *kw_rank_scenarios(const GArray *pairs)
{
    GArray *rankings = g_array_new(FALSE, FALSE, sizeof(kw_ranking));
    const kw_pair *first = (const kw_pair *)(void *)pairs->data;
    for (guint start = 0, end = 1; start < pairs->len; end++) {
        if (end == pairs->len || first[end].job_index != first[start].job_index) {
            rank_job(rankings, first + start, end - start);
            start = end;
        }
    }
    return rankings;
}
