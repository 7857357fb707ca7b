#include "models/power/clock_residuals.h"

#include "models/power/rates.h"

double kw_interpolate_clock_residual(const kw_model *model, const kw_model_input *input)
{
    const double core_mhz = kw_resolve_clock_mhz(input->core_mhz, model->core_mhz),
                 mem_mhz = kw_resolve_clock_mhz(input->mem_mhz, model->mem_mhz);
    const kw_clock_residual *first = model->clock_residuals,
                            *end = first + model->clock_residual_count, *nearest = first,
                            *below = nullptr, *above = nullptr;
    for (const kw_clock_residual *pair = first; pair < end; pair++)
        if (fabs(pair->mem_mhz - mem_mhz) < fabs(nearest->mem_mhz - mem_mhz))
            nearest = pair;
    for (const kw_clock_residual *pair = first; pair < end; pair++) {
        if (pair->mem_mhz != nearest->mem_mhz)
            continue;
        if (pair->core_mhz <= core_mhz && (!below || pair->core_mhz > below->core_mhz))
            below = pair;
        if (pair->core_mhz > core_mhz && (!above || pair->core_mhz < above->core_mhz))
            above = pair;
    }
    if (!below || !above)
        return below ? below->log_factor : above ? above->log_factor : 0;
    return below->log_factor + (above->log_factor - below->log_factor) *
                                   (core_mhz - below->core_mhz) /
                                   (above->core_mhz - below->core_mhz);
}
