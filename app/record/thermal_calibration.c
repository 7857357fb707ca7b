#include "app/record/thermal_calibration.h"

#include "app/model_check.h"
#include "app/record/calibration_pass.h"
#include "app/thermal_training.h"
#include "app/training.h"
#include "common/atomic_file.h"
#include "common/log.h"
#include "models/thermal/thermal_file.h"
#include "profiler/recorder/thermal_state.h"

#include <errno.h>

/* Fits the GPU options->uuid, and writes its file. */
static bool fit_and_save(kw_db *db, const kw_thermal_training *options,
                         kw_thermal_calibration *result, kw_error *err)
{
    if (!kw_train_thermal_model(db, options, &result->thermal, err))
        return false;
    json_auto_t *document =
        json_pack("{ss ss}", "format", "kernwatt-thermal", "gpu", options->uuid);
    kw_write_thermal_model(document, &result->thermal);
    result->path = kw_get_user_calibration_path(options->uuid);
    g_autofree char *directory = g_path_get_dirname(result->path);
    return (g_mkdir_with_parents(directory, 0700) == 0 ||
            kw_fail(err, "cannot create %s: %s; set XDG_STATE_HOME to a writable directory",
                    directory, g_strerror(errno))) &&
           kw_write_file(result->path, kw_write_model_document, document, err);
}

void kw_calibrate_with_meter(kw_db *db, const char *uuid, json_t *document)
{
    if (!json_object_get(document, "thermal"))
        return;
    const kw_thermal_training options = {
        .document = document, .uuid = uuid, .groups = (const char *[]){KW_MICRO_GROUP, nullptr}};
    kw_thermal_calibration calibration = {};
    kw_error error;
    if (fit_and_save(db, &options, &calibration, &error))
        kw_log_message("wrote this GPU's thermal calibration to %s", calibration.path);
    else
        kw_log_message("this GPU gets no thermal calibration: %s", error.message);
    g_free(calibration.path);
}

/* Resolves the model for the counters that the first visible GPU gives, and sets `uuid`. */
static json_t *resolve_reference_model(kw_model_resolver *resolver, char **uuid, kw_error *err)
{
    kw_sampler sampler;
    json_t *document = nullptr;
    if (kw_run_probe(&sampler, "counters", err)) {
        const kw_probe_status *status = kw_sampler_find_status(&sampler, "device", true);
        const kw_sampled_device device = kw_sampler_describe_device(&sampler, status);
        *uuid = g_strdup(status->gpu);
        if (kw_require_device_model(resolver, &device, err))
            document = kw_resolve_model(resolver, 0, device.name, device.source, err);
    }
    kw_sampler_stop(&sampler);
    return document;
}

bool kw_calibrate_without_meter(const char *db_path, json_t *base_model, const char *capture_prefix,
                                kw_thermal_calibration *result, kw_error *err)
{
    *result = (kw_thermal_calibration){};
    g_autoptr(kw_db) db = kw_db_open(db_path, KW_DB_CREATE, err);
    g_auto(kw_model_resolver) resolver = {.db = db, .named = json_incref(base_model)};
    g_autofree char *uuid = nullptr;
    json_auto_t *document = db ? resolve_reference_model(&resolver, &uuid, err) : nullptr;
    if (!document || !kw_pick_scoped_model(document, nullptr, "board", &(kw_model){}, err))
        return false;
    kw_log_message("running the reference workloads on %s; no meter is read, and no GPU setting is "
                   "changed",
                   uuid);
    kw_thermal_training options = {.document = document, .uuid = uuid};
    return kw_record_pass(db, kw_make_reference_pass(capture_prefix), &options.reference_run,
                          err) &&
           fit_and_save(db, &options, result, err);
}

bool kw_describe_thermal_calibration(kw_model_resolver *resolver, const char *uuid,
                                     const char *device, const char *counter_source,
                                     kw_error *description)
{
    g_autofree char *path = kw_find_calibration_path(uuid),
                    *text = kw_read_thermal_calibration(uuid);
    json_auto_t *document = kw_resolve_model(resolver, 0, device, counter_source, description);
    kw_thermal_model thermal;
    const bool is_usable = kw_choose_thermal_model(text, g_get_real_time() / G_USEC_PER_SEC,
                                                   document, &thermal, description);
    if (is_usable)
        kw_error_set(description, "coefficients from %s%s",
                     kw_describe_thermal_level(thermal.level),
                     path ? "" : "; kernwatt calibrate --no-meter fits them to this one");
    if (path)
        kw_error_set(description, "%s. To reset them, delete %s", description->message, path);
    return is_usable;
}
