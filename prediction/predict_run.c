#include "prediction/predict_run.h"

#include "common/counter_source.h"
#include "prediction/slices.h"

#include <math.h>

/* At or above this attribution uncertainty, a kernel's counts depend more on adjacent kernels than
 * its interval accounts for. */
constexpr double SPLIT_BY_TIME_UNCERTAINTY = 0.3;

/* Adds `estimate` to `row`, and updates the row's time-weighted mean clocks. */
static void add_estimate(kw_prediction *row, const kw_model_input *model_input,
                         const kw_estimate *estimate)
{
    kw_estimate_add(&row->estimate, estimate);
    const double weight =
        row->estimate.time_s > estimate->time_s ? estimate->time_s / row->estimate.time_s : 1;
    row->core_mhz += weight * (model_input->core_mhz - row->core_mhz);
    row->mem_mhz += weight * (model_input->mem_mhz - row->mem_mhz);
}

const char *kw_classify_quality(const kw_prediction *row)
{
    if (isnan(row->estimate.energy_j))
        return nullptr;
    if (row->input->gpu->is_other_device || kw_is_extrapolated(&row->estimate))
        return "extrapolated";
    const bool is_uncertain = row->item.attribution_uncertainty >= SPLIT_BY_TIME_UNCERTAINTY;
    if (kw_is_replay(row->input->gpu->model.counter_source))
        return is_uncertain ? "extrapolated" : "replayed";
    return is_uncertain ? "split by time" : "resolved";
}

/* A NAN in `clocks` keeps the row's mean recorded clock. */
static void finalize_row(kw_prediction *row, kw_clocks clocks)
{
    row->core_mhz = isnan(clocks.core_mhz) ? row->core_mhz : clocks.core_mhz;
    row->mem_mhz = isnan(clocks.mem_mhz) ? row->mem_mhz : clocks.mem_mhz;
    row->quality = kw_classify_quality(row);
}

kw_prediction kw_predict_items(const kw_prediction_input *input, kw_operating_point setting,
                               GArray *rows)
{
    const kw_model_input *model_inputs = (const kw_model_input *)(void *)input->model_inputs->data;
    kw_clocks allowed;
    g_autofree kw_estimate *estimates = input->slices
                                            ? kw_estimate_slices(input->slices, setting, &allowed)
                                            : g_new(kw_estimate, input->model_inputs->len);
    if (!input->slices)
        allowed = kw_estimate_model_inputs(input, setting, estimates);
    /* Rows report the requested clocks or, under a requested limit, the resulting ones. */
    const kw_clocks reported = setting.as_run || !isnan(setting.limit_w) ? allowed : setting.clocks;

    kw_prediction total = {
        .input = input,
        .item = {.kind = "total", .kernel = input->name, .details = input->details}};
    for (guint i = 0; i < input->items->len; i++) {
        kw_prediction row = {.input = input,
                             .item = g_array_index(input->items, kw_prediction_item, i)};
        for (guint k = row.item.first_index; k < row.item.end_index; k++) {
            const kw_estimate *estimate = &estimates[input->slices ? 0 : k];
            kw_estimate share;
            if (input->slices) {
                share = kw_estimate_share(input->slices, estimates, input->shares[k]);
                estimate = &share;
            }
            add_estimate(&row, &model_inputs[k], estimate);
            add_estimate(&total, &model_inputs[k], estimate);
        }
        if (input->slices && row.item.first_index == row.item.end_index) /* it was only counted */
            row = (kw_prediction){.input = input,
                                  .item = row.item,
                                  .core_mhz = NAN,
                                  .mem_mhz = NAN,
                                  .estimate = {.time_s = NAN, .energy_j = NAN}};
        total.item.launch_count += row.item.launch_count;
        finalize_row(&row, reported);
        g_array_append_val(rows, row);
    }
    finalize_row(&total, reported);
    return total;
}

kw_bounded_estimate kw_bound_prediction(const kw_prediction *row)
{
    kw_bounded_estimate values = kw_bound_estimate(&row->input->gpu->model, &row->estimate,
                                                   row->item.attribution_uncertainty);
    if (!row->input->is_timed) {
        values.time_s = NAN;
        values.time_lo_s = NAN;
        values.time_hi_s = NAN;
        values.energy_j = NAN;
        values.energy_lo_j = NAN;
        values.energy_hi_j = NAN;
    }
    return values;
}
