#include "prediction/merged_input.h"

#include <math.h>

constexpr int BOTTLENECK_LEVELS = 24;
constexpr int POWER_LEVELS = 12;
constexpr int CLOCK_LEVELS = 25; /* per unit of log clock: steps of 4% */

/* A power mean preserves the energy of a term whose power is not linear in its event rate. */
static double get_mean_exponent(const kw_model *model, size_t term_index)
{
    return model->terms[term_index].follows_voltage ? model->load_exponent : 1;
}

static uint64_t append_level(uint64_t key, double level)
{
    return key << 9 | (isfinite(level) ? (uint64_t)(CLAMP(level, 0, 500) + 1.5) : 0);
}

/* The power of the core's terms at the maximum voltage. */
static double compute_core_power_w(const kw_model *model, const kw_model_input *input)
{
    double energy_j = 0;
    for (size_t t = 0; t < model->term_count; t++)
        if (model->terms[t].follows_voltage)
            energy_j += input->events[t] * model->terms[t].coefficient;
    return energy_j / input->time_s;
}

/* `input` is precomputed. Inputs with the same key are merged. */
static uint64_t compute_group_key(const kw_model *model, const kw_model_input *input)
{
    double event_rate = 0;
    for (size_t t = 0; t < model->term_count; t++)
        event_rate += input->events[t] / input->time_s;
    const double root = 1 / model->timing.norm_exponent;
    uint64_t key = input->is_idle | input->is_copy << 1u | !isfinite(event_rate) << 2u |
                   (input->is_capped || input->is_throttled) << 3u;
    if (model->heavy_load.lost_fraction > 0) /* the voltage factor then depends on the power */
        key = append_level(key, POWER_LEVELS * log1p(compute_core_power_w(model, input) /
                                                     model->heavy_load.power_w[0]));
    key = append_level(key, CLOCK_LEVELS * log(input->core_mhz));
    key = append_level(key, CLOCK_LEVELS * log(input->mem_mhz));
    key = append_level(key, BOTTLENECK_LEVELS * pow(input->bottlenecks->core, root));
    key = append_level(key, BOTTLENECK_LEVELS * pow(input->bottlenecks->dram, root));
    return append_level(key, BOTTLENECK_LEVELS * input->bottlenecks->core_latency_fraction);
}

static void update_mean(double *mean, double value, double weight)
{
    *mean += weight * (value - *mean);
}

/* Updates the time-weighted means in `sum` and `means`. Until finalize_group, means->events holds
 * the mean of each event rate raised to its exponent. */
static void add_to_group(const kw_model *model, kw_model_input *sum, kw_input_cache *means,
                         const kw_model_input *addend)
{
    sum->time_s += addend->time_s;
    const double weight = addend->time_s / sum->time_s;
    update_mean(&sum->correction.change, addend->correction.change, weight);
    update_mean(&sum->correction.half_width, addend->correction.half_width, weight);
    sum->correction.share += addend->correction.share;
    sum->measured_fraction += addend->measured_fraction;
    update_mean(&sum->core_mhz, addend->core_mhz, weight);
    update_mean(&sum->mem_mhz, addend->mem_mhz, weight);
    update_mean(&sum->energy_scale, addend->energy_scale > 0 ? addend->energy_scale : 1, weight);
    update_mean(&means->bottlenecks.core, addend->bottlenecks->core, weight);
    update_mean(&means->bottlenecks.dram, addend->bottlenecks->dram, weight);
    update_mean(&means->bottlenecks.latency, addend->bottlenecks->latency, weight);
    update_mean(&means->bottlenecks.core_latency_fraction,
                addend->bottlenecks->core_latency_fraction, weight);
    for (size_t t = 0; t < model->term_count; t++)
        update_mean(&means->events[t],
                    pow(addend->events[t] / addend->time_s, get_mean_exponent(model, t)), weight);
}

static void finalize_group(const kw_model *model, kw_model_input *sum, kw_input_cache *means)
{
    for (size_t t = 0; t < model->term_count; t++)
        means->events[t] = sum->time_s * pow(means->events[t], 1 / get_mean_exponent(model, t));
    sum->events = means->events;
    sum->bottlenecks = &means->bottlenecks;
}

/* Appends a model input to `sums` for each group, and returns their precomputed values. */
static kw_input_cache *merge_model_inputs(const kw_model *model, const GArray *model_inputs,
                                          GArray *sums)
{
    GArray *means = g_array_new(FALSE, TRUE, sizeof(kw_input_cache));
    /* The values are indices into `sums` and `means`, plus one. */
    g_autoptr(GHashTable) groups = g_hash_table_new(nullptr, nullptr);
    for (guint i = 0; i < model_inputs->len; i++) {
        kw_model_input addend = g_array_index(model_inputs, kw_model_input, i);
        kw_input_cache precomputed;
        kw_precompute_input(model, &addend, &precomputed);
        void *key = GSIZE_TO_POINTER(compute_group_key(model, &addend));
        if (!g_hash_table_contains(groups, key)) {
            const kw_model_input empty = {.is_idle = addend.is_idle,
                                          .is_copy = addend.is_copy,
                                          .is_throttled = addend.is_capped || addend.is_throttled};
            g_array_append_val(sums, empty);
            g_array_set_size(means, sums->len);
            g_hash_table_insert(groups, key, GUINT_TO_POINTER(sums->len));
        }
        const guint group = GPOINTER_TO_UINT(g_hash_table_lookup(groups, key)) - 1;
        add_to_group(model, &g_array_index(sums, kw_model_input, group),
                     &g_array_index(means, kw_input_cache, group), &addend);
    }
    for (guint group = 0; group < sums->len; group++)
        finalize_group(model, &g_array_index(sums, kw_model_input, group),
                       &g_array_index(means, kw_input_cache, group));
    return (kw_input_cache *)(void *)g_array_free(means, FALSE);
}

kw_merged_input kw_merge_input(const kw_prediction_input *input)
{
    const kw_model *model = &input->gpu->model;
    const guint count = input->model_inputs->len;
    GArray *model_inputs = g_array_new(FALSE, FALSE, sizeof(kw_model_input));
    kw_merged_input merged = {.input = *input};
    if (count > KW_MAX_UNMERGED_INPUTS) {
        merged.precomputed = merge_model_inputs(model, input->model_inputs, model_inputs);
    } else {
        g_array_append_vals(model_inputs, input->model_inputs->data, count);
        merged.precomputed = g_new(kw_input_cache, count);
        for (guint i = 0; i < count; i++)
            kw_precompute_input(model, &g_array_index(model_inputs, kw_model_input, i),
                                &merged.precomputed[i]);
    }
    const kw_prediction_item item = {.kind = "total", .end_index = model_inputs->len};
    merged.input.model_inputs = model_inputs;
    merged.input.slices = nullptr;
    merged.input.items = g_array_append_val(g_array_new(FALSE, FALSE, sizeof item), item);
    return merged;
}

void kw_merged_input_clear(kw_merged_input *merged)
{
    g_array_unref(merged->input.model_inputs);
    g_array_unref(merged->input.items);
    g_free(merged->precomputed);
}
