/* kernwatt calibrate: records the calibration workloads, and trains a model from them. */
#include "app/record/calibration.h"
#include "app/record/thermal_calibration.h"
#include "cli/meter_options.h"
#include "cli/output/training_tables.h"
#include "prediction/model_resolver.h"

static char *model_path, *base_model_name, *capture_prefix;
static int quick, no_exact, no_meter, sweep_clocks, sweep_power_limits;

static struct poptOption options[] = {
    {nullptr, 'o', POPT_ARG_STRING, &model_path, 0, "also write the model to this file", "MODEL"},
    {"quick", 0, POPT_ARG_NONE, &quick, 0, "run only a few workloads; requires --from", nullptr},
    {"no-exact", 0, POPT_ARG_NONE, &no_exact, 0,
     "skip the replay pass, which trains the model for record --exact and Nsight Compute files",
     nullptr},
    {"no-meter", 0, POPT_ARG_NONE, &no_meter, 0,
     "train no model; fit this GPU's temperatures to the model's predictions, in under a minute",
     nullptr},
    {"from", 0, POPT_ARG_STRING, &base_model_name, 0,
     "adapt this model of a similar GPU: a file, or a bundled name such as h100", "MODEL"},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_meter_options, 0, nullptr, nullptr},
    {"sweep-clocks", 0, POPT_ARG_NONE, &sweep_clocks, 0,
     "also measure at lower clocks; locks the clocks temporarily, and needs root", nullptr},
    {"sweep-power-limits", 0, POPT_ARG_NONE, &sweep_power_limits, 0,
     "also measure under lower power limits; sets the limit temporarily, and needs root", nullptr},
    {"capture", 0, POPT_ARG_STRING, &capture_prefix, 0,
     "also write the raw capture of each pass to PREFIX-PASS.kwcap", "PREFIX"},
    POPT_TABLEEND};

static bool calibrate_temperatures(const kw_invocation *invocation,
                                   const kw_calibration_config *config, kw_error *err)
{
    kw_thermal_calibration result;
    const bool ok = kw_calibrate_without_meter(config->db_path, config->base_model,
                                               config->capture_prefix, &result, err);
    if (ok)
        kw_print_caption(invocation,
                         "Predictions on this GPU now use its %s. The coefficients are in %s.",
                         result.thermal.filters->uses_memory ? "core and memory temperatures"
                                                             : "core temperature",
                         result.path);
    g_free(result.path);
    return ok;
}

static bool run_calibrate(kw_invocation *invocation, kw_error *err)
{
    if (no_meter && (model_path || quick || no_exact || sweep_clocks || sweep_power_limits ||
                     kw_has_meter_request(kw_get_meter_config())))
        return kw_fail_usage(
            err,
            "--no-meter trains no model, so it can be combined only with --from and --capture");
    if (quick && !base_model_name)
        return kw_fail_usage(
            err,
            "--quick has too few workloads for a new model; pass a model to adapt with --from");
    json_auto_t *base_model = base_model_name ? kw_open_model(base_model_name, err) : nullptr;
    if ((base_model_name && !base_model) || !kw_check_output(invocation, model_path, err))
        return false;
    if (quick && kw_is_sweep_document(base_model))
        return kw_fail_usage(
            err, "--quick needs a model with counters to adapt, and %s has only a sweep",
            base_model_name);
    const kw_calibration_config config = {.db_path = invocation->db_path,
                                          .meters = kw_get_meter_config(),
                                          .base_model = base_model,
                                          .model_path = model_path,
                                          .capture_prefix = capture_prefix,
                                          .is_quick = quick,
                                          .skips_replay = no_exact,
                                          .sweeps_clocks = sweep_clocks,
                                          .sweeps_power_limits = sweep_power_limits};
    if (no_meter)
        return calibrate_temperatures(invocation, &config, err);
    g_auto(kw_trained_models) models = {};
    const char *scope;
    if (!kw_calibrate_gpu(&config, &models, &scope, err))
        return false;
    kw_print_trained_models(invocation, &models);
    if (strcmp(scope, "machine") == 0)
        kw_print_caption(invocation,
                         "The term static is the fitted baseline: the host, and the idle GPU.");
    return true;
}

const kw_command kw_calibrate_command = {
    .name = "calibrate",
    .summary = "Measures the calibration workloads on the first visible GPU, and trains a model.",
    .usage = "[OPTION...]",
    .example = "kernwatt calibrate -o h100.json",
    .operand_mode = KW_NO_OPERANDS,
    .options = options,
    .run = run_calibrate};
