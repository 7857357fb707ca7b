#include "prediction/adjusted_inputs.h"

#include "common/log.h"
#include "models/power/transfer.h"
#include "prediction/measured_scale.h"

#include <math.h>

/* `target` and `source` are the same work, each read with the counters of its model. */
static void transfer_input(const kw_transfer *transfer, const kw_prediction_input *source,
                           kw_prediction_input *target)
{
    for (guint i = 0; i < target->model_inputs->len; i++) {
        kw_model_input *input = &g_array_index(target->model_inputs, kw_model_input, i);
        *input = kw_transfer_input(transfer,
                                   &g_array_index(source->model_inputs, kw_model_input, i), input);
    }
    target->limit_w = transfer->target->limit_w;
}

/* The entries of `source` are those of `target`, less any that scaling removed. */
static bool transfer_inputs(const kw_prediction_inputs *source, kw_prediction_inputs *target,
                            kw_error *err)
{
    kw_transfer transfer = {};
    guint source_count = source->entries->len;
    for (guint i = target->entries->len; i--;) {
        kw_prediction_input *input = &g_array_index(target->entries, kw_prediction_input, i);
        const kw_prediction_input *original =
            source_count ? &g_array_index(source->entries, kw_prediction_input, source_count - 1)
                         : nullptr;
        if (!original || original->observation_id != input->observation_id) {
            kw_remove_input(target, i);
            continue;
        }
        source_count--;
        if (transfer.source != &original->gpu->model &&
            !kw_prepare_transfer(&original->gpu->model, &input->gpu->model, &transfer, err))
            return false;
        transfer_input(&transfer, original, input);
    }
    return true;
}

kw_prediction_inputs *kw_read_adjusted_inputs(kw_model_resolver *resolver, int64_t run,
                                              kw_input_options options, kw_adjustment adjustment,
                                              kw_error *err)
{
    kw_input_options source_options = options;
    source_options.stores_models &= !adjustment.target_model;
    g_autoptr(kw_prediction_inputs) source =
        kw_read_prediction_inputs(resolver, run, source_options, err);
    if (!source ||
        (adjustment.scales_to_measured && !kw_scale_inputs_to_measured(resolver->db, source, err)))
        return nullptr;
    if (!adjustment.target_model)
        return g_steal_pointer(&source);
    g_auto(kw_model_resolver) target_resolver = {.db = resolver->db,
                                                 .named = json_incref(adjustment.target_model),
                                                 .any_device = true,
                                                 .ignores_temperatures = true,
                                                 .logged_reduction = resolver->logged_reduction};
    g_autoptr(kw_prediction_inputs) target =
        kw_read_prediction_inputs(&target_resolver, run, options, err);
    if (!target || !transfer_inputs(source, target, err))
        return nullptr;
    const kw_model *model = &((const kw_modelled_gpu *)target->gpus->pdata[0])->model;
    if (isnan(model->limit_w))
        kw_log_message("the model of %s has no power limit, so kernels keep their fraction of the "
                       "highest clock; --power-limit sets one",
                       model->device);
    return g_steal_pointer(&target);
}
