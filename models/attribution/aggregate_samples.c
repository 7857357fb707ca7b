#include "models/attribution/aggregate_samples.h"

#include "common/base.h"

#include <glib.h>
#include <math.h>

/* The error of the fitted rates, as a fraction of an aggregate sample's counts. */
constexpr double AGGREGATE_NOISE = 0.02;
/* A proxy's prior_ratio has the weight of this many seconds at the run's highest proxy rate. */
constexpr int PRIOR_WEIGHT_S = 5;

/* The ratio of counter c to its proxy over the slots that have both, shrunk towards prior_ratio. */
static double estimate_proxy_ratio(const kw_overlap *overlap, size_t c, kw_proxy_counter proxy)
{
    double counter_sum = 0, proxy_sum = 0, max_rate = 0;
    for (const kw_slot *slot = overlap->slots; slot < overlap->slots + overlap->slot_count;
         slot++) {
        if (!slot->counts)
            continue;
        const double proxy_count = slot->counts[proxy.counter_index];
        if (isnan(slot->counts[c])) {
            max_rate = fmax(max_rate, proxy_count / kw_ns_to_s(slot->end_ns - slot->start_ns));
        } else {
            counter_sum += slot->counts[c];
            proxy_sum += proxy_count;
        }
    }
    const double weight = PRIOR_WEIGHT_S * max_rate + 1;
    return (counter_sum + weight * proxy.prior_ratio) / (proxy_sum + weight);
}

/* The count of counter c that the classes with fitted rates explain in this row. */
static double predict_fitted_count(const kw_attribution *fitted, kw_slot_row row, size_t c)
{
    double count = 0;
    KW_EACH_ENTRY (entry, row)
        if (!isnan(fitted->uncertainty[entry->class_id]))
            count += entry->work_s * fitted->rates[entry->class_id * fitted->counter_count + c];
    return count;
}

/* Imputes each missing counter from its proxy counter. Classes with fitted rates use their own
 * ratio; the rest of the proxy's count uses the run-wide ratio in ratios[]. */
static void impute_missing_counts(const kw_attribution *fitted, const kw_proxy_counter *proxies,
                                  const double *ratios, kw_slot_row row, float *counts)
{
    bool has_unfitted_class = false;
    KW_EACH_ENTRY (entry, row)
        has_unfitted_class |= isnan(fitted->uncertainty[entry->class_id]);
    for (size_t c = 0; c < fitted->counter_count; c++) {
        if (!isnan(counts[c]))
            continue;
        const double proxy_count = counts[proxies[c].counter_index],
                     expected = predict_fitted_count(fitted, row, proxies[c].counter_index),
                     explained = has_unfitted_class || expected == 0 ? fmin(proxy_count, expected)
                                                                     : proxy_count;
        counts[c] = (float)((proxy_count - explained) * ratios[c]);
        if (explained > 0)
            counts[c] += (float)(predict_fitted_count(fitted, row, c) * explained / expected);
    }
}

/* Assigns the residual of one aggregate sample to its unfitted classes. The smaller their fraction
 * of the busy time, the noisier the residual, and the more weight a split by time gets. */
static void distribute_residual(const kw_attribution *fitted, const kw_slot *slot, kw_slot_row row,
                                kw_attribution *residual_rates, double *work_s)
{
    const size_t counter_count = fitted->counter_count;
    double busy_s = 0, unfitted_s = 0;
    for (size_t e = 0; e < row.traced_count; e++) {
        busy_s += row.entries[e].work_s;
        unfitted_s +=
            isnan(fitted->uncertainty[row.entries[e].class_id]) ? row.entries[e].work_s : 0;
    }
    if (!(unfitted_s > 0))
        return;
    const double residual_weight = 1 / (1 + pow(AGGREGATE_NOISE * (busy_s / unfitted_s - 1), 2));
    const kw_overlap_entry *traced_end = row.entries + row.traced_count;
    for (const kw_overlap_entry *entry = row.entries; entry < traced_end; entry++) {
        work_s[entry->class_id] += entry->work_s;
        residual_rates->uncertainty[entry->class_id] +=
            entry->work_s * (1 - residual_weight * entry->work_s / unfitted_s);
    }
    for (size_t c = 0; c < counter_count; c++) {
        const double residual = slot->counts[c] - predict_fitted_count(fitted, row, c);
        const double rate = residual_weight * fmax(residual, 0) / unfitted_s +
                            (1 - residual_weight) * slot->counts[c] / busy_s;
        for (const kw_overlap_entry *entry = row.entries; entry < traced_end; entry++)
            residual_rates->rates[entry->class_id * counter_count + c] += entry->work_s * rate;
    }
}

void kw_apply_aggregate_samples(const kw_overlap *overlap, const kw_proxy_counter *proxies,
                                kw_attribution *attribution)
{
    const size_t n = overlap->class_count, counter_count = attribution->counter_count;
    double ratios[KW_MAX_ATTRIBUTED_COUNTERS];
    for (size_t c = 0; c < counter_count; c++)
        ratios[c] =
            proxies[c].counter_index == c ? 1 : estimate_proxy_ratio(overlap, c, proxies[c]);
    g_autofree double *rate_sums = g_new0(double, n *counter_count),
                      *uncertainty_sums = g_new0(double, n);
    kw_attribution residual_rates = {
        .counter_count = counter_count, .rates = rate_sums, .uncertainty = uncertainty_sums};
    g_autofree double *work_s = g_new0(double, n);
    for (size_t s = 0; s < overlap->slot_count; s++) {
        const kw_slot *slot = &overlap->slots[s];
        if (!slot->is_aggregate || !slot->counts)
            continue;
        const kw_slot_row row = kw_overlap_get_row(overlap, s);
        impute_missing_counts(attribution, proxies, ratios, row, slot->counts);
        distribute_residual(attribution, slot, row, &residual_rates, work_s);
    }
    for (size_t k = 0; k < n; k++) {
        if (!isnan(attribution->uncertainty[k]) || !(work_s[k] > 0))
            continue;
        attribution->uncertainty[k] = residual_rates.uncertainty[k] / work_s[k];
        for (size_t c = 0; c < counter_count; c++)
            attribution->rates[k * counter_count + c] =
                residual_rates.rates[k * counter_count + c] / work_s[k];
    }
}
