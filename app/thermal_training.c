#include "app/thermal_training.h"

#include "models/thermal/thermal_file.h"

#include <math.h>

/* With a meter, the filters that need counters have the fewest periods, so the first filter is
 * their prior. With no meter, the lab's filters are the priors. */
static bool fit_filters(const GArray *series, const kw_thermal_model *lab,
                        kw_thermal_model *thermal, kw_error *err)
{
    for (int i = 0; i < KW_MAX_THERMAL_FILTERS; i++) {
        kw_thermal_filter filter = {.uses_memory = i % 2 == 0, .uses_units = i >= 2};
        const kw_thermal_filter *prior =
            thermal->level == KW_THERMAL_REFERENCE
                ? kw_select_thermal_filter(lab, filter.uses_memory, filter.uses_units)
                : nullptr;
        if (!prior && filter.uses_units && thermal->filter_count)
            prior = thermal->filters;
        if (kw_fit_thermal_filter((const kw_thermal_series *)(void *)series->data, series->len,
                                  prior, &filter, filter.uses_units ? &(kw_error){} : err))
            thermal->filters[thermal->filter_count++] = filter;
    }
    return thermal->filter_count > 0;
}

/* The slope of the fitted filter's power against the lab filter's, over a reference run. */
static double compute_output_scale(const kw_thermal_series *series, const kw_thermal_filter *fitted,
                                   const kw_thermal_filter *origin)
{
    double count = 0, origin_sum = 0, fitted_sum = 0, squares = 0, products = 0;
    for (size_t p = 0; p < series->period_count; p++) {
        const double origin_w = kw_apply_thermal_filter(origin, &series->features[p]);
        double fitted_w = kw_apply_thermal_filter(fitted, &series->features[p]);
        for (int u = 0; u < KW_REMOTE_UNIT_COUNT; u++)
            fitted_w +=
                (fitted->unit_weights[u] - origin->unit_weights[u]) * series->remote_unit_w[p][u];
        if (isnan(origin_w + fitted_w))
            continue;
        count++;
        origin_sum += origin_w;
        fitted_sum += fitted_w;
        squares += origin_w * origin_w;
        products += origin_w * fitted_w;
    }
    return (count * products - origin_sum * fitted_sum) /
           (count * squares - origin_sum * origin_sum);
}

/* A scale that is fitted to predictions has the model's error on this GPU, which is about as large
 * as the difference between like chassis. So a scale near the lab's is shrunk towards it. The
 * reference workloads' hot spots bias a filter that has no counters to explain them, so the lab's
 * such filters are kept, with the scale and the change of shape of the one that has. */
static void combine_with_lab_filters(const kw_thermal_series *series, const kw_thermal_model *lab,
                                     kw_thermal_model *thermal)
{
    constexpr double MIN_FITTED_WEIGHT = 1 / 3.0;
    constexpr double OTHER_CHASSIS_LOG_SCALE = 0.3; /* from here on the fit counts alone */
    const kw_thermal_filter *fitted = kw_select_thermal_filter(thermal, true, true),
                            *origin = kw_select_thermal_filter(lab, fitted->uses_memory, true);
    if (!fitted->uses_units || !origin || !origin->uses_units ||
        origin->uses_memory != fitted->uses_memory)
        return;
    const kw_thermal_filter own = *fitted;
    const double fitted_scale = compute_output_scale(series, fitted, origin),
                 weight = fmin(1, MIN_FITTED_WEIGHT +
                                      (1 - MIN_FITTED_WEIGHT) *
                                          pow(log(fitted_scale) / OTHER_CHASSIS_LOG_SCALE, 2)),
                 scale = pow(fitted_scale, weight);
    for (size_t i = 0; isfinite(scale) && scale > 0 && i < thermal->filter_count; i++) {
        kw_thermal_filter *filter = &thermal->filters[i];
        const kw_thermal_filter *source = kw_select_thermal_filter(lab, filter->uses_memory, false);
        const bool is_replaced =
            !filter->uses_units && source && source->uses_memory == filter->uses_memory;
        if (is_replaced)
            *filter = *source;
        for (int s = 0; s <= filter->uses_memory; s++) {
            for (int f = 0; f < KW_SENSOR_FEATURES; f++) {
                double *coefficient = &filter->coefficients[s][f];
                const double shape_change =
                    own.coefficients[s][f] / fitted_scale - origin->coefficients[s][f];
                *coefficient = scale * (is_replaced ? fmax(0, *coefficient + shape_change)
                                                    : *coefficient / fitted_scale);
            }
        }
    }
}

bool kw_train_thermal_model(kw_db *db, const kw_thermal_training *options,
                            kw_thermal_model *thermal, kw_error *err)
{
    kw_thermal_model lab;
    kw_read_thermal_model(options->document, &lab, &(kw_error){});
    *thermal = (kw_thermal_model){.level = options->reference_run ? KW_THERMAL_REFERENCE
                                                                  : KW_THERMAL_METER,
                                  .counting_w = lab.counting_w};
    g_autoptr(GArray) series = kw_read_thermal_series(db, options, thermal);
    if (!series->len)
        return kw_db_check(db, err) &&
               kw_fail(err, "the GPU gave no usable temperatures; check that nvidia-smi shows one");
    if (!fit_filters(series, &lab, thermal, err))
        return false;
    if (options->reference_run)
        combine_with_lab_filters((const kw_thermal_series *)(void *)series->data, &lab, thermal);
    return true;
}
