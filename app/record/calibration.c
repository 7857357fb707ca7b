#include "app/record/calibration.h"

#include "app/record/clock_sweep.h"
#include "app/record/thermal_calibration.h"
#include "common/counter_source.h"
#include "common/log.h"
#include "db/training_sets.h"
#include "models/power/model_file.h"

static bool probe_hardware(kw_meter_config meters, kw_gpu_capabilities *gpu,
                           kw_meter_selection *meter, kw_error *err)
{
    if (!kw_probe_first_gpu(gpu, err))
        return false;
    if (*gpu->probe_error.message)
        return kw_fail(err, "calibration needs the GPU's %s", gpu->probe_error.message);
    if (!kw_select_meter(meters, meter, err))
        return false;
    return meter->scope || !*gpu->meter_error.message ||
           kw_fail(err,
                   "calibration needs the GPU's %s; or select another meter with --meter or "
                   "--meter-command",
                   gpu->meter_error.message);
}

static bool adapts_model(const kw_calibration_config *config)
{
    return config->base_model && !kw_is_sweep_document(config->base_model);
}

static bool record_passes(kw_db *db, const kw_calibration_config *config, kw_pass metered,
                          kw_clock_lock *lock, kw_error *err)
{
    const bool has_replay_pass =
        !config->is_quick && !config->skips_replay &&
        (!adapts_model(config) || kw_model_has_source(config->base_model, KW_SOURCE_REPLAY));
    const int pass_count = 2 + has_replay_pass;
    int64_t run;
    kw_log_message("pass 1 of %d: counting events", pass_count);
    kw_pass counted = kw_make_counted_pass(metered.workload_set, config->capture_prefix);
    counted.always_reads_meter = !kw_has_meter_request(metered.meters);
    if (!kw_record_pass(db, counted, &run, err))
        return false;
    kw_log_message("pass 2 of %d: measuring power, with counters off", pass_count);
    if (!kw_record_pass(db, metered, &run, err))
        return false;
    if (has_replay_pass) {
        kw_log_message("pass 3 of 3: counting events by replay");
        /* The sampled model does not need this pass, so a failure is only logged. */
        if (!kw_record_pass(db, kw_make_replayed_pass(metered.workload_set, config->capture_prefix),
                            &(int64_t){}, err))
            kw_log_message("there will be no model for --exact: %s", err->message);
    }
    return (!config->sweeps_clocks || kw_sweep_clocks(db, metered, run, lock, err)) &&
           (!config->sweeps_power_limits || kw_sweep_power_limits(db, metered, run, lock, err));
}

static bool record_calibration(kw_db *db, const kw_calibration_config *config,
                               const kw_gpu_capabilities *gpu, const kw_meter_selection *meter,
                               kw_error *err)
{
    kw_pass metered =
        kw_make_metered_pass(config->is_quick ? "quick" : "all", config->capture_prefix,
                             meter->scope ? meter->period_s : gpu->period_s);
    metered.meters = meter->config;
    const bool changes_settings = config->sweeps_clocks || config->sweeps_power_limits;
    kw_log_message("calibrating %s; %s", gpu->device,
                   changes_settings ? "its settings will be changed temporarily, and then restored"
                                    : "no GPU setting is changed");
    if (meter->scope)
        kw_log_message("labels come from%s, in windows of %.3g s", meter->description,
                       metered.window_s);
    kw_clock_lock lock = {.socket = -1};
    const bool is_recorded = (!changes_settings || kw_clock_lock_open(&lock, gpu->uuid, err)) &&
                             record_passes(db, config, metered, &lock, err);
    return kw_clock_lock_close(&lock, err) && is_recorded;
}

bool kw_calibrate_gpu(const kw_calibration_config *config, kw_trained_models *models,
                      const char **scope, kw_error *err)
{
    g_auto(kw_gpu_capabilities) gpu = {};
    kw_meter_selection meter;
    if (!probe_hardware(config->meters, &gpu, &meter, err))
        return false;
    *scope = meter.scope ? meter.scope : "board";
    /* Reject a base model of another scope now, rather than after minutes of measurement. */
    if (config->base_model &&
        !kw_pick_scoped_model(config->base_model, nullptr, *scope, &(kw_model){}, err))
        return false;
    g_autoptr(kw_db) db = kw_db_open(config->db_path, KW_DB_CREATE, err);
    if (!db || !record_calibration(db, config, &gpu, &meter, err))
        return false;
    /* .scope excludes earlier calibrations in the database that used another meter. */
    kw_training_options options = {.device = gpu.device,
                                   .scope = *scope,
                                   .groups = (const char *[]){KW_MICRO_GROUP, nullptr},
                                   .output_path = config->model_path};
    kw_set_base_model(&options, config->base_model);
    if (kw_train_models(db, &options, models, err)) {
        kw_calibrate_with_meter(db, gpu.uuid,
                                g_array_index(models->models, kw_trained_model, 0).document);
        return true;
    }
    if (!models->sets && kw_db_check(db, err))
        kw_error_set(err, "the %s meter gave no label; query the view notes for the cause", *scope);
    return false;
}
