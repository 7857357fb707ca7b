#include "models/training/voltage_priors.h"

#include "common/base.h"
#include "models/power/devices.h"
#include "models/power/rates.h"

#include <string.h>

/* The first three are the output of `kernwatt train` for the clock and power-limit sweeps in
 * github.com/AyeshaAfzal91/GPU-Energy-Sweetspot, from the Erlangen National High Performance
 * Computing Center (FAU). The last is the mean of an A100's voltage and the shape of an H100's idle
 * power, both published with EnergAIzer (ISPASS 2026). */
// clang-format off
static const struct voltage_prior {
    const char *device_pattern;
    double locked_clock_ratio, voltage_squared[KW_VOLTAGE_STEPS + 1];
} priors[] = {
    {KW_HOPPER_PATTERN, 1.077, {0.416, 0.416, 0.416, 0.416, 0.416, 0.428, 0.465, 0.564, 0.639, 0.830, 1}},
    {"\\bA100\\b", 1, {0.488, 0.488, 0.488, 0.488, 0.488, 0.491, 0.503, 0.504, 0.584, 0.714, 1}},
    {"\\bA40\\b", 1, {0.452, 0.452, 0.452, 0.452, 0.452, 0.452, 0.452, 0.464, 0.545, 0.719, 1}},
    {"", 1, {0.61, 0.61, 0.61, 0.61, 0.61, 0.61, 0.63, 0.67, 0.76, 0.88, 1}},
};
// clang-format on

/* The fraction is fitted to the calibration workloads that run at the 700 W limit of an H100 and an
 * H200. Their powers without it are 560 W or more; the sweep's are mostly below 400 W. */
static const kw_heavy_load hopper_heavy_load = {.power_w = {400, 560}, .lost_fraction = 0.4};

/* A curve is relative to its model's maximum clock, and the two models' maxima may differ. */
static void resample_curve(kw_model *model, const kw_model *sweep_model)
{
    const double max_mhz = kw_resolve_clock_mhz(model->core_mhz[1], sweep_model->core_mhz);
    kw_model_input input = {.core_mhz = max_mhz, .is_throttled = true};
    const double max_factor = kw_compute_voltage_factor(sweep_model, &input);
    for (size_t i = 0; i <= KW_VOLTAGE_STEPS; i++) {
        input.core_mhz = fmax(1, max_mhz * (double)i / KW_VOLTAGE_STEPS);
        model->voltage_squared[i] = kw_compute_voltage_factor(sweep_model, &input) / max_factor;
    }
    model->locked_clock_ratio = sweep_model->locked_clock_ratio;
}

void kw_set_prior_voltage(kw_model *model, const kw_model *sweep_model)
{
    const bool is_board = strcmp(model->scope, "board") == 0;
    model->heavy_load =
        is_board && kw_is_hopper(model->device) ? hopper_heavy_load : (kw_heavy_load){};
    if (sweep_model) {
        resample_curve(model, sweep_model);
        return;
    }
    const struct voltage_prior *prior = priors;
    while (prior + 1 < priors + KW_COUNT(priors) &&
           !kw_device_matches(model->device, prior->device_pattern))
        prior++;
    memcpy(model->voltage_squared, prior->voltage_squared, sizeof model->voltage_squared);
    model->locked_clock_ratio = prior->locked_clock_ratio;
}

static double get_constant_power_w(const kw_model *model)
{
    double power_w = 0;
    for (const kw_term *term = model->terms; term < model->terms + model->term_count; term++)
        power_w += term->basis == KW_BASIS_CONSTANT ? term->coefficient : 0;
    return power_w;
}

void kw_split_static_power(kw_model *model, const kw_model *sweep_model)
{
    const double constant_w = get_constant_power_w(model);
    if (sweep_model && model->clock_fraction > 0 && constant_w > 0)
        model->clock_fraction = fmax(0, 1 - get_constant_power_w(sweep_model) / constant_w);
}
