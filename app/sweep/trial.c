#include "app/sweep/trial.h"

#include "app/sweep/trial_files.h"
#include "db/sweeps.h"
#include "prediction/prediction_set.h"

/* Appends `texts`, which may be NULL, with their placeholders substituted, and then NULL. */
static GPtrArray *append_substituted(GPtrArray *array, const kw_scenario *scenario,
                                     char *const *texts)
{
    for (; texts && *texts; texts++)
        g_ptr_array_add(array, kw_scenario_substitute(scenario, *texts));
    g_ptr_array_add(array, nullptr);
    return array;
}

static GPtrArray *build_argv(const kw_sweep_state *sweep, const kw_scenario *scenario)
{
    GPtrArray *argv =
        append_substituted(g_ptr_array_new_with_free_func(g_free), scenario, sweep->config->argv);
    if (sweep->runs_kernwatt)
        g_ptr_array_insert(argv, 2, g_strconcat("--db=", sweep->config->db_path, nullptr));
    return argv;
}

/* A program that records itself is credited with the runs whose ids are above `run`. */
static bool find_last_run(const char *db_path, int64_t *run, kw_error *err)
{
    g_autoptr(kw_db) db = kw_db_open(db_path, KW_DB_READ, err);
    *run = db ? kw_db_query_integer(db, "SELECT max(id) FROM run", nullptr) : 0;
    return db && kw_db_check(db, err);
}

/* A program may catch the signal and exit with status 0 before its work is complete. */
static bool mark_interrupted(kw_db *db, int64_t run, kw_error *err)
{
    kw_db_begin(db);
    kw_db_execute(db, "UPDATE run SET complete = 0 WHERE id = ?", KW_VALUES(KW_INT(run)));
    kw_db_execute(
        db,
        "INSERT INTO note (run, text) SELECT id, 'its sweep was interrupted' FROM run WHERE id = ?",
        KW_VALUES(KW_INT(run)));
    return kw_db_commit(db, err);
}

static bool predict_energy(kw_db *db, kw_model_resolver *resolver, int64_t run, kw_error *err)
{
    g_auto(kw_prediction_set) predictions = {};
    resolver->db = db;
    const bool ok = kw_predict_run(
        resolver, run, (kw_predict_options){.setting.as_run = true, .stores_rows = true},
        &predictions, err);
    resolver->db = nullptr;
    return ok;
}

bool kw_run_trial(kw_sweep_state *sweep, size_t scenario_index, size_t repeat, int *exit_status,
                  kw_error *err)
{
    const kw_sweep_config *config = sweep->config;
    const kw_scenario scenario = kw_grid_get_scenario(&sweep->grid, scenario_index);
    for (guint i = 0; i < sweep->template_texts->len; i++)
        if (!kw_template_write(config->template_paths[i], sweep->template_texts->pdata[i],
                               &scenario, err))
            return false;
    int64_t last_run = 0;
    if ((sweep->records_itself && !find_last_run(config->db_path, &last_run, err)) ||
        !kw_gpu_settings_apply(&sweep->gpu_settings, &scenario, err))
        return false;
    g_autofree char *label = kw_scenario_format_label(&scenario);
    g_autofree char *name =
        *label ? g_strdup_printf("%s [%s]", sweep->name, label) : g_strdup(sweep->name);
    g_autofree char *pattern = config->results_pattern
                                   ? kw_scenario_substitute(&scenario, config->results_pattern)
                                   : nullptr;
    g_autoptr(GHashTable) snapshot = kw_snapshot_result_files(pattern);
    kw_scenario redacted = scenario;
    memcpy(redacted.values, scenario.redacted_values, sizeof redacted.values);
    g_autoptr(GPtrArray) argv = build_argv(sweep, &scenario),
                         stored_argv = build_argv(sweep, &redacted);
    g_autoptr(GPtrArray) environment =
        append_substituted(kw_scenario_list_assignments(&scenario), &scenario, config->variables);
    g_autoptr(GString) output = g_string_new("");
    kw_child child = {.db_path = config->db_path,
                      .config = {.recording = sweep->recording, .meters = sweep->meter.config},
                      .records_itself = sweep->records_itself,
                      .gpu_settings = &sweep->gpu_settings,
                      .output_stream = config->program_output,
                      .output = output};
    child.config.recording.argv = (char *const *)argv->pdata;
    child.config.recording.environment_overrides = (char *const *)environment->pdata;
    child.config.recording.stored_argv = (char *const *)stored_argv->pdata;
    child.config.recording.name = name;
    const bool has_run = kw_run_child(&child, &sweep->signals, err),
               is_interrupted = kw_is_stop_requested(&sweep->signals);
    *exit_status = is_interrupted ? 0 : child.exit_status;
    if (!has_run)
        return is_interrupted;

    g_autoptr(kw_db) db = kw_db_open(config->db_path, KW_DB_WRITE, err);
    if (!db || is_interrupted)
        return db && mark_interrupted(db, child.run, err);
    if (child.run && sweep->recording.counters &&
        !predict_energy(db, sweep->resolver, child.run, err))
        return false;
    kw_db_begin(db);
    const kw_trial trial = {.sweep = sweep->id,
                            .scenario = scenario_index,
                            .repeat = repeat,
                            .label = label,
                            .names = scenario.names,
                            .values = scenario.redacted_values,
                            .exit_status = child.exit_status};
    const int64_t run = child.run ? kw_store_trial(db, &trial, child.run, child.run)
                                  : kw_store_trial(db, &trial, last_run + 1, INT64_MAX);
    if (!run && !child.exit_status && !db->failed)
        return kw_fail(err,
                       "the program stored no run in %s; pass it the same --db as the sweep, or "
                       "omit --records-itself",
                       config->db_path);
    if (child.run && config->device)
        kw_db_execute(db, "UPDATE card SET device = ? WHERE run = ?",
                      KW_VALUES(KW_TEXT(config->device), KW_INT(run)));
    if (run && !child.exit_status && (child.run || pattern)) {
        if (!kw_store_trial_results(db, run, pattern, snapshot, output, err))
            return false;
        kw_prorate_energy(db, run);
    }
    return kw_db_commit(db, err);
}
