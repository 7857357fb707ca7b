#include "lib/kernwatt.h"

#include "common/clock_range.h"
#include "common/kernel_name.h"
#include "models/power/bundled.h"
#include "models/power/model_input.h"
#include "models/power/predict.h"
#include "models/power/terms.h"
#include "models/thermal/online.h"
#include "models/thermal/thermal_file.h"

#include <glib.h>
#include <math.h>

static_assert(KERNWATT_MAX_COUNTERS == KW_MAX_MODEL_COUNTERS, "callers size arrays by it");

struct kernwatt_model {
    kw_model model;
    const char *counters[KW_MAX_MODEL_COUNTERS];
    kw_thermal_model thermal;
    kw_error thermal_error; /* why `thermal` has no filter */
};

struct kernwatt_thermal {
    kw_online_fusion fusion;
    double time_s; /* the sum of the intervals so far */
};

static void copy_error(const kw_error *err, kernwatt_error *error)
{
    if (error)
        g_strlcpy(error->message, err->message, sizeof error->message);
}

/* If `document` is NULL, `err` already holds the cause. */
static kernwatt_model *create_model(const json_t *document, const char *counter_source,
                                    kw_error *err, kernwatt_error *error)
{
    g_autofree kernwatt_model *model = g_try_new0(kernwatt_model, 1);
    if (!model)
        kw_error_set(err, "out of memory while loading a model");
    if (!model || !document || !kw_model_extract(document, counter_source, &model->model, err)) {
        copy_error(err, error);
        return nullptr;
    }
    for (size_t c = 0; c < model->model.counter_count; c++)
        model->counters[c] = model->model.counters[c];
    kw_choose_thermal_model(nullptr, 0, document, &model->thermal, &model->thermal_error);
    return g_steal_pointer(&model);
}

kernwatt_model *kernwatt_load(const char *path, const char *counter_source, kernwatt_error *error)
{
    kw_error err;
    json_auto_t *document = kw_model_load(path, &err);
    return create_model(document, counter_source, &err, error);
}

kernwatt_model *kernwatt_load_bundled(const char *name, const char *counter_source,
                                      kernwatt_error *error)
{
    kw_error err;
    json_auto_t *document = kw_load_bundled_model(name);
    if (!document)
        kw_error_set(&err, "there is no bundled model of %s; create one with kernwatt calibrate",
                     name);
    return create_model(document, counter_source, &err, error);
}

void kernwatt_free(kernwatt_model *model)
{
    g_free(model);
}

kernwatt_description kernwatt_describe(const kernwatt_model *model)
{
    const kw_model *inner = &model->model;
    return (kernwatt_description){.device = inner->device,
                                  .counter_source = inner->counter_source,
                                  .scope = inner->scope,
                                  .counter_count = inner->counter_count,
                                  .counters = model->counters};
}

int kernwatt_counter_index(const kernwatt_model *model, const char *name)
{
    return kw_find_model_counter(&model->model, name);
}

static bool check_clocks(double core_mhz, double mem_mhz, kw_error *err)
{
    return ((core_mhz == 0 || kw_is_valid_clock(core_mhz)) &&
            (mem_mhz == 0 || kw_is_valid_clock(mem_mhz))) ||
           kw_fail(err, "invalid core_mhz %g or mem_mhz %g: expected %d to %d MHz, or 0", core_mhz,
                   mem_mhz, KW_MIN_CLOCK_MHZ, KW_MAX_CLOCK_MHZ);
}

static bool check_work(const kw_model *model, const kernwatt_work *work, kw_error *err)
{
    if (work->count != model->counter_count)
        return kw_fail(err, "the model needs %zu counts, not %zu; kernwatt_describe lists them",
                       model->counter_count, work->count);
    for (size_t c = 0; c < work->count; c++)
        if (!(work->counts[c] >= 0 && isfinite(work->counts[c])))
            return kw_fail(err, "the count of %s is %g: expected a finite number, 0 or more",
                           model->counters[c], work->counts[c]);
    if (!(work->time_s > 0 && isfinite(work->time_s)))
        return kw_fail(err, "invalid time_s %g: expected seconds above 0", work->time_s);
    return check_clocks(work->core_mhz, work->mem_mhz, err);
}

static double get_positive_or_default(double value, double default_value)
{
    return value > 0 ? value : default_value;
}

static kw_clocks get_requested_clocks(const kernwatt_setting *setting)
{
    return (kw_clocks){get_positive_or_default(setting->core_mhz, NAN),
                       get_positive_or_default(setting->mem_mhz, NAN)};
}

static bool check_setting(const kw_model *model, const kernwatt_setting *setting, kw_error *err)
{
    return check_clocks(setting->core_mhz, setting->mem_mhz, err) &&
           kw_check_model_clocks(model, get_requested_clocks(setting), err) &&
           (setting->limit_w >= 0 ||
            kw_fail(err, "invalid limit_w %g: expected watts, or 0 for no limit",
                    setting->limit_w));
}

/* `thermal` may be NULL. `reading` is used only with it, and its time is set here. */
static bool predict_work(const kw_model *inner, kernwatt_thermal *thermal,
                         kw_temperature_sample reading, const kernwatt_work *work,
                         const kernwatt_setting *setting, kernwatt_prediction *prediction,
                         kernwatt_error *error)
{
    kw_error err;
    if (!check_work(inner, work, &err) || (setting && !check_setting(inner, setting, &err))) {
        copy_error(&err, error);
        return false;
    }
    double counts[KW_MAX_MODEL_COUNTERS];
    for (size_t c = 0; c < work->count; c++)
        counts[c] = work->counts[c];
    const kw_input_conditions conditions = {.time_s = work->time_s,
                                            .core_mhz = work->core_mhz,
                                            .mem_mhz = work->mem_mhz,
                                            .is_call = true};
    kw_model_input input = kw_build_model_input(inner, conditions, counts);
    if (thermal) {
        reading.t_s = thermal->time_s += work->time_s;
        kw_add_online_reading(&thermal->fusion, reading);
        kw_correct_online_sample(&thermal->fusion, reading.t_s, &input);
    }

    kw_estimate estimate;
    kw_clocks clocks = {NAN, NAN};
    if (setting)
        clocks = kw_predict_at_clocks(inner, &input, 1, get_requested_clocks(setting),
                                      get_positive_or_default(setting->limit_w, NAN), &estimate);
    else
        kw_predict_energy(inner, &input, 1, NAN, &estimate);
    const kw_bounded_estimate values = kw_bound_estimate(inner, &estimate, 0);
    *prediction = (kernwatt_prediction){
        .core_mhz = get_positive_or_default(
            clocks.core_mhz, get_positive_or_default(input.core_mhz, inner->core_mhz[1])),
        .mem_mhz = get_positive_or_default(
            clocks.mem_mhz, get_positive_or_default(input.mem_mhz, inner->mem_mhz[1])),
        .time_s = values.time_s,
        .power_w = values.power_w,
        .power_lo_w = values.power_lo_w,
        .power_hi_w = values.power_hi_w,
        .energy_j = values.energy_j,
        .energy_lo_j = values.energy_lo_j,
        .energy_hi_j = values.energy_hi_j,
        .is_extrapolated = kw_is_extrapolated(&estimate)};
    return true;
}

bool kernwatt_predict(const kernwatt_model *model, const kernwatt_work *work,
                      const kernwatt_setting *setting, kernwatt_prediction *prediction,
                      kernwatt_error *error)
{
    return predict_work(&model->model, nullptr, (kw_temperature_sample){}, work, setting,
                        prediction, error);
}

static bool load_thermal_model(const kernwatt_model *model, const char *calibration_path,
                               kw_thermal_model *thermal, kw_error *err)
{
    *thermal = model->thermal;
    *err = model->thermal_error;
    g_autofree char *text = nullptr;
    g_autoptr(GError) error = nullptr;
    if (!calibration_path)
        return thermal->filter_count > 0;
    if (!g_file_get_contents(calibration_path, &text, nullptr, &error))
        return kw_fail(err, "cannot read calibration_path: %s", error->message);
    const bool is_valid =
        kw_choose_thermal_model(text, g_get_real_time() / G_USEC_PER_SEC, nullptr, thermal, err);
    thermal->idle_c = model->thermal.idle_c;
    return is_valid;
}

kernwatt_thermal *kernwatt_thermal_new(const kernwatt_model *model, const char *calibration_path,
                                       kernwatt_error *error)
{
    kw_error err = {.message = "out of memory while loading a thermal model"};
    g_autofree kernwatt_thermal *thermal = g_try_new0(kernwatt_thermal, 1);
    if (!thermal || !load_thermal_model(model, calibration_path, &thermal->fusion.thermal, &err)) {
        copy_error(&err, error);
        return nullptr;
    }
    thermal->fusion.model = &model->model;
    thermal->fusion.limit_w = NAN;
    return g_steal_pointer(&thermal);
}

void kernwatt_thermal_free(kernwatt_thermal *thermal)
{
    g_free(thermal);
}

bool kernwatt_thermal_predict(kernwatt_thermal *thermal, const kernwatt_work *work, double core_c,
                              double memory_c, const kernwatt_setting *setting,
                              kernwatt_prediction *prediction, kernwatt_error *error)
{
    const kw_temperature_sample reading = {
        .celsius = {[KW_CORE_SENSOR] = core_c, [KW_MEMORY_SENSOR] = memory_c}};
    return predict_work(thermal->fusion.model, thermal, reading, work, setting, prediction, error);
}

void kernwatt_shorten_names(const char *const *names, size_t count,
                            kernwatt_short_name *short_names)
{
    g_autoptr(GPtrArray) full_names = g_ptr_array_new();
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(full_names, (void *)names[i]);
    g_autoptr(GHashTable) by_full_name = kw_shorten_kernel_names(full_names);
    for (size_t i = 0; i < count; i++)
        g_strlcpy(short_names[i].text, g_hash_table_lookup(by_full_name, names[i]),
                  sizeof short_names[i].text);
}
