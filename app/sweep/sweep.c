#include "app/sweep/sweep.h"

#include "app/model_check.h"
#include "app/record/capture_recovery.h"
#include "app/record/gpu_probe.h"
#include "app/sweep/trial.h"
#include "app/sweep/trial_files.h"
#include "common/log.h"
#include "db/sweeps.h"
#include "profiler/capture/redact.h"

#include <inttypes.h>
#include <math.h>

static void append_strings(GPtrArray *array, char *const *strings)
{
    for (; strings && *strings; strings++)
        g_ptr_array_add(array, *strings);
}

/* Returns the templates, `argv` and the other strings in which placeholders are substituted. The
 * array does not own them. */
static GPtrArray *list_texts(const kw_sweep_state *sweep, char *const *argv)
{
    GPtrArray *texts = g_ptr_array_copy(sweep->template_texts, nullptr, nullptr);
    g_ptr_array_set_free_func(texts, nullptr);
    append_strings(texts, argv);
    append_strings(texts, sweep->config->variables);
    append_strings(texts, (char *[]){(char *)sweep->config->results_pattern, nullptr});
    return texts;
}

static bool build_grid(kw_sweep_state *sweep, kw_error *err)
{
    const kw_sweep_config *config = sweep->config;
    for (char *const *parameter = config->parameters; parameter && *parameter; parameter++)
        if (!kw_grid_add(&sweep->grid, *parameter, err))
            return false;
    if (!kw_gpu_settings_add(&sweep->gpu_settings, config->gpu_settings, &sweep->grid, err))
        return false;
    for (char *const *variable = config->variables; variable && *variable; variable++)
        if (!kw_is_assignment(*variable))
            return kw_fail_usage(err, "invalid --env %s: expected NAME=TEXT", *variable);
    const double trial_count = kw_grid_count_scenarios(&sweep->grid) * config->repeat_count;
    if (trial_count < 1 || trial_count > KW_MAX_TRIALS)
        return kw_fail_usage(err,
                             "a sweep has from 1 to %d runs, not %g; change --repeat or the grid",
                             KW_MAX_TRIALS, trial_count);
    if (sweep->recording.ignores_gpus &&
        (sweep->records_itself || sweep->gpu_settings.parameter_count))
        return kw_fail_usage(
            err, "--host-only and --device cannot be combined with GPU settings or with "
                 "a program that records itself");
    if (sweep->records_itself && kw_has_meter_request(config->meters))
        return kw_fail_usage(
            err, "the program records itself, so pass --meter and --meter-command to it");
    g_autoptr(GPtrArray) texts = list_texts(sweep, config->argv);
    kw_grid_redact_values(&sweep->grid, config->argv, texts);
    return kw_grid_check_placeholders(&sweep->grid, texts, err);
}

static bool prepare_sweep(kw_sweep_state *sweep, kw_error *err)
{
    const kw_sweep_config *config = sweep->config;
    g_autofree char *program = g_path_get_basename(config->argv[0]);
    sweep->redacted_argv = kw_redact_arguments(config->argv);
    sweep->command = g_strjoinv(" ", sweep->redacted_argv);
    sweep->name = config->name ? kw_redact_text(config->name) : g_strdup(sweep->command);
    sweep->template_texts = g_ptr_array_new_with_free_func(g_free);
    sweep->runs_kernwatt = strcmp(program, "kernwatt") == 0 && config->argv[1];
    sweep->records_itself = config->records_itself || sweep->runs_kernwatt;
    sweep->recording = (kw_recording){.group = KW_DEFAULT_GROUP,
                                      .meter = true,
                                      .allow_missing_sources = true,
                                      .ignores_gpus = config->is_host_only || config->device};
    for (char *const *path = config->template_paths; path && *path; path++) {
        char *text = kw_template_read(*path, config->db_path, err);
        if (!text)
            return false;
        g_ptr_array_add(sweep->template_texts, text);
    }
    return build_grid(sweep, err) && kw_select_meter(config->meters, &sweep->meter, err);
}

/* Prefers a meter, then counters and a model. With neither, only time is recorded. */
static void select_energy_source(kw_sweep_state *sweep, const kw_sampler *sampler)
{
    if (sweep->meter.scope || kw_sampler_find_status(sampler, "meter", true) ||
        !kw_sampler_find_status(sampler, "meter", false))
        return;
    kw_error error;
    const kw_probe_status *counter_failure = kw_sampler_find_status(sampler, "counters", false);
    const kw_sampled_device device =
        kw_sampler_describe_device(sampler, kw_sampler_find_status(sampler, "device", true));
    sweep->recording.meter = false;
    sweep->recording.counters = counter_failure
                                    ? kw_fail(&error, "%s", counter_failure->text)
                                    : kw_require_device_model(sweep->resolver, &device, &error);
    if (sweep->recording.counters)
        kw_log_message("the GPU has no meter, so energy is predicted from counters");
    else
        kw_log_message("the GPU has no meter, and energy cannot be predicted either: %s",
                       error.message);
}

static bool probe_hardware(kw_sweep_state *sweep, kw_db *db, kw_error *err)
{
    const bool changes_settings = sweep->gpu_settings.parameter_count > 0;
    if (sweep->recording.ignores_gpus || (sweep->records_itself && !changes_settings))
        return true;
    kw_sampler sampler;
    const bool has_gpus = kw_probe_gpus(&sampler, err);
    const bool ok =
        !changes_settings ||
        (has_gpus && kw_gpu_settings_open(&sweep->gpu_settings, &sweep->grid, &sampler, err));
    sweep->recording.ignores_gpus = !has_gpus;
    sweep->resolver->db = db;
    if (ok && !has_gpus)
        kw_log_message("only the host is recorded: %s", err->message);
    else if (ok && !sweep->records_itself)
        select_energy_source(sweep, &sampler);
    sweep->resolver->db = nullptr;
    kw_sampler_stop(&sampler);
    return ok;
}

/* Hashes everything that defines a sweep except repeat_count. Databases store the hash, and
 * resuming looks it up, so its input must not change between releases. Credentials on the command
 * line are excluded, so that they cannot be guessed from the hash. */
static char *compute_plan_hash(const kw_sweep_state *sweep)
{
    const kw_sweep_config *config = sweep->config;
    g_autoptr(GPtrArray) texts = list_texts(sweep, sweep->redacted_argv);
    g_autofree char *directory = g_get_current_dir();
    g_autofree char *options =
        g_strdup_printf("%d %d %zu %g %s", config->records_itself, config->is_host_only,
                        sweep->gpu_settings.parameter_count, config->host_power_w,
                        config->device ? config->device : "");
    append_strings(texts, (char *[]){sweep->name, directory, options,
                                     (char *)sweep->meter.description, nullptr});
    for (size_t p = 0; p < sweep->grid.parameter_count; p++) {
        g_ptr_array_add(texts, sweep->grid.names[p]);
        append_strings(texts, sweep->grid.redacted_values[p]);
    }
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    for (guint i = 0; i < texts->len; i++) {
        const bool is_template = i < sweep->template_texts->len;
        g_autofree char *text =
            is_template ? g_strdup(texts->pdata[i]) : kw_redact_text(texts->pdata[i]);
        g_checksum_update(checksum, (const guchar *)text, (gssize)strlen(text) + 1);
    }
    return g_strdup(g_checksum_get_string(checksum));
}

/* Appends the indices of the trials that are not done, shuffled within each repeat. Drift then
 * favours no scenario, and an interrupted sweep is still balanced. */
static void list_pending_trials(GArray *pending, const bool *is_done, size_t scenario_count,
                                size_t trial_count)
{
    for (size_t trial = 0, repeat_start = 0; trial < trial_count; trial++) {
        if (trial % scenario_count == 0)
            repeat_start = pending->len;
        if (is_done[trial])
            continue;
        g_array_append_val(pending, trial);
        size_t *trials = (size_t *)(void *)pending->data;
        const gint32 swap_index = g_random_int_range((gint32)repeat_start, (gint32)pending->len);
        trials[pending->len - 1] = trials[swap_index];
        trials[swap_index] = trial;
    }
}

static bool begin_sweep(kw_sweep_state *sweep, GArray *pending, kw_error *err)
{
    const kw_sweep_config *config = sweep->config;
    g_autoptr(kw_db) db = kw_open_writable_db(config->db_path, KW_DB_CREATE, err);
    if (!db || !probe_hardware(sweep, db, err))
        return false;
    g_autofree char *plan_hash = compute_plan_hash(sweep);
    kw_db_begin(db);
    bool is_complete;
    sweep->id = kw_find_sweep(db, plan_hash, &is_complete);
    if (!sweep->id || config->resume_mode == KW_RESUME_NEVER ||
        (is_complete && config->resume_mode != KW_RESUME_ALWAYS))
        sweep->id = kw_store_sweep(db, &(kw_sweep_plan){.plan = plan_hash,
                                                        .name = sweep->name,
                                                        .command = sweep->command,
                                                        .host_power_w = config->host_power_w});
    kw_set_sweep_complete(db, sweep->id, false);
    const size_t scenario_count = (size_t)kw_grid_count_scenarios(&sweep->grid),
                 trial_count = scenario_count * (size_t)config->repeat_count;
    g_autofree bool *is_done = g_new0(bool, trial_count);
    kw_read_completed_trials(db, sweep->id, scenario_count, (size_t)config->repeat_count, is_done);
    list_pending_trials(pending, is_done, scenario_count, trial_count);
    if (pending->len < trial_count)
        kw_log_message("resuming sweep %" PRId64
                       ": %zu of %zu runs are done; --restart starts a new sweep",
                       sweep->id, trial_count - pending->len, trial_count);
    return kw_db_commit(db, err);
}

static bool run_trials(kw_sweep_state *sweep, const GArray *pending, int *exit_status,
                       kw_error *err)
{
    if (!kw_signal_monitor_open(&sweep->signals, err))
        return false;
    const size_t scenario_count = (size_t)kw_grid_count_scenarios(&sweep->grid),
                 trial_count = scenario_count * (size_t)sweep->config->repeat_count;
    g_autoptr(GTimer) timer = g_timer_new();
    bool ok = true;
    int failure_count = 0;
    for (guint i = 0; ok && i < pending->len && !kw_is_stop_requested(&sweep->signals); i++) {
        const size_t trial = g_array_index(pending, size_t, i), remaining_count = pending->len - i;
        const kw_scenario scenario = kw_grid_get_scenario(&sweep->grid, trial % scenario_count);
        g_autofree char *label = kw_scenario_format_label(&scenario);
        sweep->config->on_progress(label, trial_count - remaining_count, trial_count,
                                   i ? g_timer_elapsed(timer, nullptr) / i * (double)remaining_count
                                     : NAN);
        int status = 0;
        ok = kw_run_trial(sweep, trial % scenario_count, trial / scenario_count + 1, &status, err);
        if (ok && status) {
            kw_log_message("the run failed with exit status %d, and is excluded", status);
            *exit_status = failure_count ? *exit_status : status;
            failure_count++;
        }
    }
    const int stop_signal = sweep->signals.stop_signal;
    kw_signal_monitor_close(&sweep->signals);
    if (stop_signal)
        *exit_status = 128 + stop_signal;
    if (ok && stop_signal)
        return kw_fail(err, "sweep %" PRId64 " was interrupted; the same command resumes it",
                       sweep->id);
    if (ok && failure_count)
        kw_log_message("%d of %zu runs failed; the same command with --resume retries them",
                       failure_count, trial_count);
    return ok;
}

static bool mark_complete(const kw_sweep_state *sweep, kw_error *err)
{
    g_autoptr(kw_db) db = kw_db_open(sweep->config->db_path, KW_DB_WRITE, err);
    if (db)
        kw_set_sweep_complete(db, sweep->id, true);
    return db && kw_db_check(db, err);
}

bool kw_run_sweep(const kw_sweep_config *config, kw_model_resolver *resolver,
                  kw_sweep_result *result, kw_error *err)
{
    *result = (kw_sweep_result){};
    kw_sweep_state sweep = {.config = config, .resolver = resolver};
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(size_t));
    const bool has_run = prepare_sweep(&sweep, err) && begin_sweep(&sweep, pending, err) &&
                         run_trials(&sweep, pending, &result->exit_status, err);
    const bool ok =
        kw_gpu_settings_restore(&sweep.gpu_settings, err) && has_run && mark_complete(&sweep, err);
    result->sweep_id = sweep.id;
    kw_grid_clear(&sweep.grid);
    g_ptr_array_unref(sweep.template_texts);
    g_free(sweep.name);
    g_free(sweep.command);
    g_strfreev(sweep.redacted_argv);
    return ok;
}
