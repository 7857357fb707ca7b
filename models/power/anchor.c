#include "models/power/anchor.h"

#include "models/power/model_input.h"
#include "models/power/predict.h"

#include <glib.h>

/* Returns the factor by which the power limit scaled the estimate of `input`. */
static double compute_limit_scale(const kw_model *model, const kw_model_input *input,
                                  const kw_estimate *limited)
{
    kw_estimate unlimited;
    const kw_model_input uncapped = kw_clear_capped_flag(*input);
    kw_predict_energy(model, &uncapped, 1, NAN, &unlimited);
    return unlimited.energy_j > 0 ? limited->energy_j / unlimited.energy_j : 1;
}

void kw_anchor_to_limit(const kw_model *model, kw_model_input *inputs, size_t count, double limit_w)
{
    bool has_capped_input = false;
    for (size_t i = 0; i < count; i++)
        has_capped_input |= inputs[i].is_capped;
    if (!has_capped_input)
        return;
    g_autofree kw_estimate *estimates = g_new(kw_estimate, count);
    kw_predict_energy(model, inputs, count, limit_w, estimates);
    for (size_t i = 0; i < count; i++)
        if (inputs[i].is_capped)
            inputs[i].energy_scale = compute_limit_scale(model, &inputs[i], &estimates[i]);
}

double kw_anchor_to_measurement(const kw_model *model, kw_model_input *inputs, size_t count,
                                double limit_w, double measured_w)
{
    g_autofree kw_estimate *estimates = g_new(kw_estimate, count);
    kw_predict_energy(model, inputs, count, limit_w, estimates);
    double energy_j = 0, time_s = 0;
    for (size_t i = 0; i < count; i++) {
        if (!(estimates[i].energy_j > 0))
            continue;
        energy_j += estimates[i].energy_j;
        time_s += estimates[i].time_s;
    }
    if (!(energy_j > 0))
        return NAN;
    const double factor = measured_w * time_s / energy_j;
    for (size_t i = 0; i < count; i++) {
        if (!(estimates[i].energy_j > 0))
            continue;
        inputs[i].energy_scale = factor * compute_limit_scale(model, &inputs[i], &estimates[i]);
        inputs[i].measured_fraction = estimates[i].energy_j / energy_j;
    }
    return factor;
}
