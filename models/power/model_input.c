#include "models/power/model_input.h"

#include <math.h>

static void convert_utilisations(const kw_model *model, const kw_model_input *input, double *counts)
{
    for (size_t c = 0; c < model->counter_count; c++) {
        const kw_basis basis = model->counter_bases[c];
        const double mhz = basis == KW_BASIS_CORE_CLOCK ? input->core_mhz : input->mem_mhz;
        if (basis != KW_BASIS_COUNTERS) /* an unknown clock is taken as 1 GHz */
            counts[c] *= input->time_s * 1e6 * (isnan(mhz) ? 1000 : mhz);
    }
}

kw_model_input kw_build_model_input(const kw_model *model, kw_input_conditions conditions,
                                    double *counts)
{
    const kw_model_input input = {
        .time_s = conditions.time_s,
        .core_mhz = conditions.core_mhz > 0 ? conditions.core_mhz : NAN,
        .mem_mhz = conditions.mem_mhz > 0 ? conditions.mem_mhz : NAN,
        .is_capped = conditions.is_capped,
        .is_idle = conditions.is_idle,
        .is_copy = conditions.is_copy,
        .is_call = conditions.is_call,
        /* A table does not say what lowered a clock, and a limit is the usual cause. */
        .is_throttled = conditions.is_call,
        .counts = counts};
    if (counts)
        convert_utilisations(model, &input, counts);
    return input;
}

void kw_model_input_add(const kw_model *model, kw_model_input *sum, double *sum_counts,
                        const kw_model_input *addend)
{
    sum->time_s += addend->time_s;
    const double weight = addend->time_s / sum->time_s;
    sum->core_mhz += weight * (addend->core_mhz - sum->core_mhz);
    sum->mem_mhz += weight * (addend->mem_mhz - sum->mem_mhz);
    sum->correction.change += weight * (addend->correction.change - sum->correction.change);
    sum->correction.half_width +=
        weight * (addend->correction.half_width - sum->correction.half_width);
    sum->correction.static_change +=
        weight * (addend->correction.static_change - sum->correction.static_change);
    sum->correction.share += addend->correction.share;
    for (size_t c = 0; c < model->counter_count; c++)
        sum_counts[c] += addend->counts[c];
    sum->counts = sum_counts;
}
