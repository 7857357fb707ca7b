#include "prediction/operating_point.h"

#include <math.h>

kw_clocks kw_estimate_model_inputs(const kw_prediction_input *input, kw_operating_point setting,
                                   kw_estimate *estimates)
{
    const kw_model *model = &input->gpu->model;
    const kw_model_input *model_inputs = (const kw_model_input *)(void *)input->model_inputs->data;
    const size_t count = input->model_inputs->len;
    if (!setting.as_run)
        return kw_predict_at_clocks(model, model_inputs, count, setting.clocks,
                                    isnan(setting.limit_w) ? input->limit_w : setting.limit_w,
                                    estimates);
    kw_predict_energy(model, model_inputs, count, input->limit_w, estimates);
    return (kw_clocks){NAN, NAN};
}
