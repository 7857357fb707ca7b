#include "models/thermal/thermal_file.h"

#include <glib.h>

constexpr int MAX_AGE_DAYS = 180; /* dust and ageing paste change a cooler's resistance */
constexpr int64_t DAY_S = 86400;

static json_t *array_to_json(const double *values, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_real(values[i]));
    return array;
}

static json_t *filter_to_json(const kw_thermal_filter *filter)
{
    return json_pack(
        "{so so* so* sf sf s[ff] sf sf sf}", "core",
        array_to_json(filter->coefficients[KW_CORE_SENSOR], KW_SENSOR_FEATURES), "memory",
        filter->uses_memory
            ? array_to_json(filter->coefficients[KW_MEMORY_SENSOR], KW_SENSOR_FEATURES)
            : nullptr,
        "unit_weights",
        filter->uses_units ? array_to_json(filter->unit_weights, KW_REMOTE_UNIT_COUNT) : nullptr,
        "wake_weight", filter->wake_weight, "offset_w", filter->offset_w, "range_w", filter->idle_w,
        filter->max_w, "noise_w", filter->noise_w, "hot_spot_fraction", filter->hot_spot_fraction,
        "log_half_width", filter->log_half_width);
}

void kw_write_thermal_model(json_t *document, const kw_thermal_model *thermal)
{
    json_t *filters = json_array();
    for (size_t i = 0; i < thermal->filter_count; i++)
        json_array_append_new(filters, filter_to_json(&thermal->filters[i]));
    json_object_set_new(document, "thermal",
                        json_pack("{sb sI sf sf so}", "metered", thermal->level == KW_THERMAL_METER,
                                  "fitted_s", (json_int_t)thermal->fitted_s, "counting_w",
                                  thermal->counting_w, "idle_c", thermal->idle_c, "filters",
                                  filters));
}

/* A NULL `array` is valid. Each value must be from 0 to max_value. */
static bool array_from_json(const json_t *array, size_t count, double max_value, double *values)
{
    bool is_valid = !array || json_array_size(array) == count;
    for (size_t i = 0; array && is_valid && i < count; i++) {
        values[i] = json_number_value(json_array_get(array, i));
        is_valid =
            json_is_number(json_array_get(array, i)) && values[i] >= 0 && values[i] <= max_value;
    }
    return is_valid;
}

static bool filter_from_json(json_t *object, kw_thermal_filter *filter)
{
    constexpr double MAX_COEFFICIENT = 1e4;
    json_t *core, *memory = nullptr, *unit_weights = nullptr;
    if (json_unpack(object, "{so s?o s?o s?F sF s[FF] sF sF sF}", "core", &core, "memory", &memory,
                    "unit_weights", &unit_weights, "wake_weight", &filter->wake_weight, "offset_w",
                    &filter->offset_w, "range_w", &filter->idle_w, &filter->max_w, "noise_w",
                    &filter->noise_w, "hot_spot_fraction", &filter->hot_spot_fraction,
                    "log_half_width", &filter->log_half_width) != 0)
        return false;
    filter->uses_memory = memory != nullptr;
    filter->uses_units = unit_weights != nullptr;
    return filter->noise_w > 0 && filter->hot_spot_fraction > 0 && filter->log_half_width >= 0 &&
           filter->idle_w >= 0 && filter->wake_weight >= 0 &&
           filter->wake_weight <= KW_MAX_WAKE_WEIGHT &&
           array_from_json(core, KW_SENSOR_FEATURES, MAX_COEFFICIENT,
                           filter->coefficients[KW_CORE_SENSOR]) &&
           array_from_json(memory, KW_SENSOR_FEATURES, MAX_COEFFICIENT,
                           filter->coefficients[KW_MEMORY_SENSOR]) &&
           array_from_json(unit_weights, KW_REMOTE_UNIT_COUNT, 1, filter->unit_weights);
}

bool kw_read_thermal_model(const json_t *document, kw_thermal_model *thermal, kw_error *err)
{
    *thermal = (kw_thermal_model){};
    json_t *object = json_object_get(document, "thermal"), *filters = nullptr;
    if (!object)
        return true;
    int is_metered = 0;
    json_int_t fitted_s = 0;
    bool is_valid = json_unpack(object, "{sb sI sF s?F so}", "metered", &is_metered, "fitted_s",
                                &fitted_s, "counting_w", &thermal->counting_w, "idle_c",
                                &thermal->idle_c, "filters", &filters) == 0 &&
                    fitted_s >= 0 && json_array_size(filters) > 0 &&
                    json_array_size(filters) <= KW_MAX_THERMAL_FILTERS;
    for (size_t i = 0; is_valid && i < json_array_size(filters); i++)
        is_valid = filter_from_json(json_array_get(filters, i), &thermal->filters[i]);
    thermal->level = is_metered ? KW_THERMAL_METER : KW_THERMAL_REFERENCE;
    thermal->fitted_s = fitted_s;
    thermal->filter_count = is_valid ? json_array_size(filters) : 0;
    return is_valid || kw_fail(err, "its key \"thermal\" is malformed");
}

bool kw_choose_thermal_model(const char *calibration, int64_t now_s, const json_t *document,
                             kw_thermal_model *thermal, kw_error *err)
{
    json_auto_t *parsed = calibration ? json_loads(calibration, 0, nullptr) : nullptr;
    const bool is_valid = kw_read_thermal_model(calibration ? parsed : document, thermal, err);
    /* The static power is the model's, whatever GPU the filters are of. */
    thermal->idle_c =
        json_number_value(json_object_get(json_object_get(document, "thermal"), "idle_c"));
    if (!calibration)
        thermal->level = KW_THERMAL_OTHER_GPU;
    if (!thermal->filter_count && calibration)
        kw_error_set(err, "the GPU's thermal calibration is damaged");
    else if (!thermal->filter_count)
        kw_error_set(err, is_valid ? "there are no thermal coefficients for this GPU"
                                   : "the model's thermal coefficients are damaged");
    else if (calibration && now_s - thermal->fitted_s > MAX_AGE_DAYS * DAY_S)
        kw_error_set(err, "the GPU's thermal calibration is over %d days old", MAX_AGE_DAYS);
    else
        return true;
    thermal->filter_count = 0;
    return kw_wrap_error(err, "%s; run kernwatt calibrate --no-meter", err->message);
}

const char *kw_describe_thermal_level(kw_thermal_level level)
{
    return level == KW_THERMAL_METER       ? "this GPU's meter"
           : level == KW_THERMAL_REFERENCE ? "this GPU's reference workloads"
                                           : "the model's lab GPU";
}
