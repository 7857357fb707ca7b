#include "models/attribution/attribute.h"

#include "common/base.h"
#include "models/attribution/aggregate_samples.h"
#include "models/attribution/rate_fit.h"

#include <glib.h>
#include <gsl/gsl_rng.h>
#include <math.h>

/* A long run is subsampled to MAX_SAMPLES_PER_CLASS, beyond which accuracy does not improve. With
 * many classes, MAX_TOTAL_SAMPLES lowers that number to bound the memory. */
constexpr int MAX_SAMPLES_PER_CLASS = 1000;
constexpr int MIN_SAMPLES_PER_CLASS = 100;
constexpr double MAX_TOTAL_SAMPLES = 2e6;

/* The skew between launch and sample timestamps, by which a launch can extend further into a slot.
 */
constexpr double MAX_SKEW_S = 20e-6;

static bool is_regression_row(const kw_overlap *overlap, size_t slot, kw_slot_row *row)
{
    if (!overlap->slots[slot].counts || overlap->slots[slot].is_aggregate)
        return false;
    *row = kw_overlap_get_row(overlap, slot);
    return row->individual_count == row->traced_count && !kw_has_untraced(overlap, *row);
}

/* Subsamples the slots at random, with a probability that each slot's rarest class determines. */
static kw_sampled_rows select_regression_rows(const kw_overlap *overlap)
{
    kw_slot_row row;
    g_autofree double *sample_counts = g_new0(double, overlap->class_count);
    for (size_t s = 0; s < overlap->slot_count; s++)
        if (is_regression_row(overlap, s, &row))
            KW_EACH_ENTRY (entry, row)
                sample_counts[entry->class_id]++;

    const double target_sample_count = CLAMP(MAX_TOTAL_SAMPLES / (double)overlap->class_count,
                                             MIN_SAMPLES_PER_CLASS, MAX_SAMPLES_PER_CLASS);
    kw_sampled_rows rows = {.slots = g_new(kw_slot, overlap->slot_count),
                            .starts = g_new0(size_t, overlap->slot_count + 1)};
    GArray *entries = g_array_sized_new(FALSE, FALSE, sizeof(kw_overlap_entry), 1);
    gsl_rng *rng = gsl_rng_alloc(gsl_rng_taus2);
    for (size_t s = 0; s < overlap->slot_count; s++) {
        const double uniform_draw = gsl_rng_uniform(rng);
        if (!is_regression_row(overlap, s, &row))
            continue;
        double min_sample_count = INFINITY;
        KW_EACH_ENTRY (entry, row)
            min_sample_count = MIN(min_sample_count, sample_counts[entry->class_id]);
        if (uniform_draw * min_sample_count > target_sample_count)
            continue;
        rows.slots[rows.count++] = overlap->slots[s];
        g_array_append_vals(entries, row.entries, (guint)row.count);
        rows.starts[rows.count] = entries->len;
    }
    gsl_rng_free(rng);
    rows.entries = (kw_overlap_entry *)(void *)g_array_free(entries, FALSE);
    return rows;
}

kw_attribution kw_attribute_counts(const kw_overlap *overlap, const kw_proxy_counter *proxies,
                                   size_t counter_count)
{
    const kw_sampled_rows rows = select_regression_rows(overlap);
    kw_attribution attribution = kw_fit_rates(overlap, &rows, counter_count);
    g_free(rows.slots);
    g_free(rows.starts);
    g_free(rows.entries);
    kw_apply_aggregate_samples(overlap, proxies, &attribution);
    return attribution;
}

void kw_set_max_rates(kw_attribution *attribution, const kw_overlap *overlap,
                      const double *peak_rates)
{
    for (size_t s = 0; s < overlap->slot_count; s++) {
        const kw_slot *slot = &overlap->slots[s];
        const double duration_s = kw_ns_to_s(slot->end_ns - slot->start_ns);
        for (size_t c = 0; slot->counts && c < attribution->counter_count; c++)
            if (peak_rates[c] > 0 && slot->counts[c] > peak_rates[c] * duration_s)
                return;
    }
    memcpy(attribution->max_rates, peak_rates, attribution->counter_count * sizeof *peak_rates);
    attribution->has_max_rates = true;
}

/* The longest time for which the entry can have run in its slot. */
static double get_max_time_s(const kw_overlap *overlap, const kw_overlap_entry *entry)
{
    const kw_phase_class *phase = &overlap->classes[entry->class_id];
    return MAX(MAX(entry->time_s, entry->work_s),
               MIN(phase->launch_s * phase->fraction, MAX_SKEW_S));
}

/* A short launch can share a sample with work that is not traced, such as a copy engine's memset.
 * Clips each entry to max_rates. The excess goes to the other entries in proportion to their
 * headroom, which keeps the slot's total. */
static void apply_max_rates(const kw_attribution *attribution, const kw_overlap *overlap,
                            kw_slot_row row, double *counts)
{
    const size_t counter_count = attribution->counter_count;
    double excess[KW_MAX_ATTRIBUTED_COUNTERS] = {}, total_time_s = 0;
    for (size_t e = 0; e < row.count; e++) {
        const double time_s = get_max_time_s(overlap, &row.entries[e]);
        total_time_s += time_s;
        for (size_t c = 0; e < row.traced_count && c < counter_count; c++) {
            const double max_count = attribution->max_rates[c] * time_s;
            if (counts[e * counter_count + c] > max_count && max_count > 0) {
                excess[c] += counts[e * counter_count + c] - max_count;
                counts[e * counter_count + c] = max_count;
            }
        }
    }
    for (size_t c = 0; c < counter_count; c++) {
        if (excess[c] == 0)
            continue;
        const double max_rate = attribution->max_rates[c];
        double total_headroom = max_rate * total_time_s;
        for (size_t e = 0; e < row.count; e++)
            total_headroom -= counts[e * counter_count + c];
        const double filled_fraction = total_headroom > excess[c] ? excess[c] / total_headroom : 1;
        for (size_t e = 0; e < row.count; e++) {
            double *count = &counts[e * counter_count + c];
            *count +=
                filled_fraction * (max_rate * get_max_time_s(overlap, &row.entries[e]) - *count);
        }
    }
}

kw_slot_row kw_attribute_slot(const kw_attribution *attribution, const kw_overlap *overlap,
                              size_t s, double *counts)
{
    const kw_slot *slot = &overlap->slots[s];
    const kw_slot_row row = kw_overlap_get_row(overlap, s);
    const size_t counter_count = attribution->counter_count;
    double expected[KW_MAX_ATTRIBUTED_COUNTERS] = {}, factors[KW_MAX_ATTRIBUTED_COUNTERS];
    const bool has_untraced = kw_has_untraced(overlap, row);
    for (size_t e = 0; e < row.count; e++) {
        /* Untraced work gets the sample's residual. Its rates apply only to unsampled slots. */
        const double work_s =
            slot->counts && has_untraced && e + 1 == row.count ? 0 : row.entries[e].work_s;
        for (size_t c = 0; c < counter_count; c++) {
            counts[e * counter_count + c] =
                work_s * attribution->rates[row.entries[e].class_id * counter_count + c];
            expected[c] += counts[e * counter_count + c];
        }
    }
    for (size_t c = 0; slot->counts && c < counter_count; c++) {
        const double sampled = slot->counts[c];
        factors[c] = 1;
        if (has_untraced && sampled >= expected[c])
            counts[(row.count - 1) * counter_count + c] += sampled - expected[c];
        else if (expected[c] > 0)
            factors[c] = sampled / expected[c];
        else
            for (size_t e = 0; e < row.count; e++)
                counts[e * counter_count + c] =
                    sampled * row.entries[e].time_s / kw_ns_to_s(slot->end_ns - slot->start_ns);
    }
    for (size_t e = 0; slot->counts && e < row.count; e++)
        for (size_t c = 0; c < counter_count; c++)
            counts[e * counter_count + c] *= factors[c];
    if (attribution->has_max_rates)
        apply_max_rates(attribution, overlap, row, counts);
    return row;
}

void kw_estimate_untraced_rates(kw_attribution *attribution, const kw_overlap *overlap)
{
    const size_t counter_count = attribution->counter_count;
    if (!(overlap->classes[overlap->untraced_class].time_s > 0))
        return;
    g_autofree double *counts = g_new(double, KW_MAX_ROW_ENTRIES(overlap) * counter_count);
    double sums[KW_MAX_ATTRIBUTED_COUNTERS] = {}, time_s = 0;
    for (size_t s = 0; s < overlap->slot_count; s++) {
        if (!overlap->slots[s].counts || !kw_has_untraced(overlap, kw_overlap_get_row(overlap, s)))
            continue;
        const kw_slot_row row = kw_attribute_slot(attribution, overlap, s, counts);
        time_s += row.entries[row.count - 1].time_s;
        for (size_t c = 0; c < counter_count; c++)
            sums[c] += counts[(row.count - 1) * counter_count + c];
    }
    for (size_t c = 0; time_s > 0 && c < counter_count; c++)
        attribution->rates[overlap->untraced_class * counter_count + c] = sums[c] / time_s;
}

void kw_attribution_free(kw_attribution *attribution)
{
    g_free(attribution->rates);
    g_free(attribution->uncertainty);
}
