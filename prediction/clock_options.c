#include "prediction/clock_options.h"

#include "prediction/merged_input.h"
#include "prediction/slices.h"

#include <math.h>

/* Uses the same code path as the clock pairs, so that model errors cancel in the differences. */
static kw_clock_candidate predict_recorded_clocks(const kw_prediction_input *input)
{
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(kw_prediction));
    const kw_prediction total = kw_predict_items(
        input, (kw_operating_point){.clocks = {NAN, NAN}, .limit_w = INFINITY}, rows);
    kw_clock_candidate candidate = {.clocks = {total.core_mhz, total.mem_mhz}};
    kw_candidate_add_estimate(&candidate, &total.estimate);
    return candidate;
}

/* Predicts the total of `input` with each of the model's pairs replaced by the same element of
 * `clocks`. It then lowers each element to the clocks that input->limit_w allows. */
static kw_clock_predictions predict_total(const kw_prediction_input *input, kw_clocks *clocks)
{
    const GArray *pairs = input->gpu->clock_pairs;
    g_auto(kw_merged_input) merged = kw_merge_input(input);
    const GArray *model_inputs = merged.input.model_inputs;
    g_autofree kw_estimate *estimates = g_new(kw_estimate, model_inputs->len);
    kw_clock_candidate *candidates = g_new0(kw_clock_candidate, pairs->len + 1);
    candidates[0] = predict_recorded_clocks(&merged.input);
    for (guint p = 0; p < pairs->len; p++) {
        kw_clock_candidate *candidate = &candidates[p + 1];
        candidate->clocks = g_array_index(pairs, kw_clocks, p);
        if (isnan(candidate->clocks.mem_mhz))
            candidate->clocks.mem_mhz = candidates[0].clocks.mem_mhz;
        clocks[p] = kw_predict_at_clocks(&input->gpu->model,
                                         (const kw_model_input *)(void *)model_inputs->data,
                                         model_inputs->len, clocks[p], input->limit_w, estimates);
        for (guint i = 0; i < model_inputs->len; i++)
            kw_candidate_add_estimate(candidate, &estimates[i]);
    }
    return (kw_clock_predictions){
        .input = input, .pair_count = pairs->len, .candidates = candidates};
}

static kw_clocks *copy_clock_pairs(const kw_prediction_input *input)
{
    const GArray *pairs = input->gpu->clock_pairs;
    return g_memdup2(pairs->data, pairs->len * sizeof(kw_clocks));
}

/* Returns the clocks that the power limit allows the whole run at each of the model's pairs. */
static kw_clocks *limit_clock_pairs(const kw_prediction_input *input)
{
    kw_clocks *clocks = copy_clock_pairs(input);
    g_free(predict_total(input->slices ? input->slices->whole : input, clocks).candidates);
    return clocks;
}

kw_clock_predictions kw_predict_clock_pairs(const kw_prediction_input *input)
{
    g_autofree kw_clocks *clocks =
        input->slices ? limit_clock_pairs(input) : copy_clock_pairs(input);
    kw_prediction_input limited = *input;
    limited.limit_w = input->slices ? NAN : input->limit_w;
    kw_clock_predictions predictions = predict_total(&limited, clocks);
    predictions.input = input;
    return predictions;
}

void kw_predict_item_clock_pairs(const kw_prediction_input *input, kw_item_callback *on_item,
                                 void *context)
{
    g_autofree kw_clocks *limited_clocks = limit_clock_pairs(input);
    g_autoptr(GArray) model_inputs = g_array_new(FALSE, FALSE, sizeof(kw_model_input));
    kw_prediction_input item_input = *input;
    item_input.model_inputs = model_inputs;
    item_input.limit_w = NAN;
    for (guint i = 0; i < input->items->len; i++) {
        const kw_prediction_item *item = &g_array_index(input->items, kw_prediction_item, i);
        if (item->first_index == item->end_index)
            continue;
        g_array_append_vals(g_array_set_size(model_inputs, 0),
                            &g_array_index(input->model_inputs, kw_model_input, item->first_index),
                            item->end_index - item->first_index);
        const kw_clock_predictions predictions = predict_total(&item_input, limited_clocks);
        on_item(context, item, &predictions);
        g_free(predictions.candidates);
    }
}

kw_clock_predictions kw_predict_power_limits(const kw_prediction_input *input)
{
    g_auto(kw_merged_input) merged = kw_merge_input(input);
    const GArray *model_inputs = merged.input.model_inputs;
    kw_clock_candidate *candidates = g_new(kw_clock_candidate, KW_MAX_LIMIT_CANDIDATES + 1);
    candidates[0] = predict_recorded_clocks(&merged.input);
    const size_t limit_count = kw_list_limit_candidates(
        &input->gpu->model, (const kw_model_input *)(void *)model_inputs->data, model_inputs->len,
        input->limit_w, candidates + 1);
    return (kw_clock_predictions){
        .input = input, .pair_count = limit_count, .candidates = candidates};
}
