#include "app/validation.h"

#include "common/log.h"
#include "kernels/bench/suite.h"
#include "models/power/model_file.h"
#include "models/training/cross_validation.h"
#include "models/training/fit_sweep.h"
#include "prediction/prediction_set.h"

#include <math.h>

/* Tests the rows whose counts are from `run`, with the model reduced to that run's counters. */
static bool test_run(kw_model_resolver *resolver, const json_t *document, kw_training_set *set,
                     int64_t run, const bool *is_tested, kw_test_result *outcomes, kw_error *err)
{
    const kw_training_row *rows = (const kw_training_row *)(void *)set->rows->data;
    const kw_row_origin *origins = (const kw_row_origin *)(void *)set->origins->data;
    bool is_present[KW_MAX_MODEL_COUNTERS] = {};
    for (guint r = 0; r < set->rows->len; r++)
        if (origins[r].counted_run == run)
            kw_mark_present_counters(&set->model, rows[r].profiled.counts, is_present);
    g_autofree kw_reduction *reduction = g_new(kw_reduction, 1);
    if (!kw_reduce_resolved_model(resolver, document, &set->model, is_present, reduction, err))
        return false;
    guint incomplete_count = 0;
    for (guint r = 0; r < set->rows->len; r++) {
        if (origins[r].counted_run != run || !is_tested[r])
            continue;
        kw_impute_input(&set->model, reduction, &rows[r].profiled);
        const char *missing = kw_find_nan_counter(&set->model, rows[r].profiled.counts);
        if (!missing)
            outcomes[r] = kw_evaluate_row(&set->model, &rows[r]);
        else if (!incomplete_count++)
            kw_log_message("left out %s: it lacks the counter %s", origins[r].workload, missing);
    }
    if (incomplete_count > 1)
        kw_log_message("skipped %u more", incomplete_count - 1);
    return true;
}

/* A run that the model cannot be reduced to is logged and skipped. */
static void test_named_model(kw_model_resolver *resolver, const json_t *document,
                             kw_training_set *set, const bool *is_tested, kw_test_result *outcomes)
{
    g_autoptr(GHashTable) visited_runs = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint r = 0; r < set->rows->len; r++) {
        int64_t *run = &g_array_index(set->origins, kw_row_origin, r).counted_run;
        kw_error error;
        if (is_tested[r] && g_hash_table_add(visited_runs, run) &&
            !test_run(resolver, document, set, *run, is_tested, outcomes, &error))
            kw_log_message("left out run %lld: %s", (long long)*run, error.message);
    }
}

/* Returns an outcome for each row of `set`, or NULL. */
static kw_test_result *validate_set(kw_model_resolver *resolver, kw_training_set *set,
                                    kw_training_options options, kw_error *err)
{
    const char *source = set->model.counter_source;
    if (set->is_sweep && resolver->named) {
        kw_error_set(err,
                     "the rows of %s have no counts for --model to read; omit it to cross-validate "
                     "their sweep",
                     set->model.device);
        return nullptr;
    }
    json_auto_t *document =
        resolver->named ? kw_resolve_model(resolver, 0, set->model.device, source, err) : nullptr;
    options.base_model = document;
    set->keeps_incomplete_rows = document != nullptr;
    if ((resolver->named && !document) || !kw_load_training_set(resolver->db, set, &options, err))
        return nullptr;
    const kw_training_row *rows = (const kw_training_row *)(void *)set->rows->data;
    g_autofree bool *is_tested = g_new0(bool, set->rows->len);
    g_autofree kw_test_result *outcomes = g_new(kw_test_result, set->rows->len + 1);
    for (guint r = 0; r < set->rows->len; r++) {
        const kw_row_origin *origin = &g_array_index(set->origins, kw_row_origin, r);
        is_tested[r] = (!options.groups || g_strv_contains(options.groups, origin->group)) &&
                       !(document && kw_model_was_trained_on(document, source, origin->workload));
        outcomes[r] = (kw_test_result){.predicted_w = NAN};
    }
    if (document) {
        test_named_model(resolver, document, set, is_tested, outcomes);
        return g_steal_pointer(&outcomes);
    }
    if (set->is_sweep) {
        if (!kw_cross_validate_sweep(rows, set->rows->len, outcomes, err))
            return nullptr;
        for (guint r = 0; r < set->rows->len; r++)
            outcomes[r].predicted_w = is_tested[r] ? outcomes[r].predicted_w : NAN;
        return g_steal_pointer(&outcomes);
    }
    if (kw_uses_grouped_folds(rows, is_tested, set->rows->len))
        kw_log_message("%s has many workloads, so they are left out in %d groups",
                       set->model.device, KW_FOLD_COUNT);
    g_autofree kw_model *prior = g_new(kw_model, 1);
    kw_fit_options fit;
    if (!kw_choose_fit_options(resolver->db, set, &options, prior, &fit, err) ||
        !kw_cross_validate(&set->model, rows, is_tested, set->rows->len, fit, outcomes, err))
        return nullptr;
    for (guint r = 0; r < set->rows->len; r++)
        if (outcomes[r].is_outlier)
            kw_log_outlier(set, r);
    return g_steal_pointer(&outcomes);
}

/* A calibration has rows of every counter source, but `document` may have models for only some.
 * The last set is kept, so that resolving its model reports the mismatch. */
static void remove_unmodelled_sets(GPtrArray *sets, const json_t *document)
{
    for (guint i = sets->len; i-- && sets->len > 1;) {
        const kw_training_set *set = sets->pdata[i];
        const char *source = set->model.counter_source;
        if (set->is_sweep) {
            g_ptr_array_remove_index(sets, i);
        } else if (!kw_model_has_source(document, source)) {
            kw_log_message("the file has no model for %s counters, so those rows are skipped",
                           source);
            g_ptr_array_remove_index(sets, i);
        }
    }
}

bool kw_validate_rows(kw_model_resolver *resolver, const kw_training_options *options,
                      kw_validation *result, kw_error *err)
{
    kw_training_options all_groups = *options;
    all_groups.groups = nullptr;
    *result = (kw_validation){kw_select_training_sets(resolver->db, &all_groups, err),
                              g_ptr_array_new_with_free_func(g_free)};
    if (!result->sets)
        return false;
    if (resolver->named)
        remove_unmodelled_sets(result->sets, resolver->named);
    size_t tested_count = 0;
    for (guint i = 0; i < result->sets->len; i++) {
        kw_training_set *set = result->sets->pdata[i];
        kw_test_result *outcomes = validate_set(resolver, set, *options, err);
        if (!outcomes)
            return false;
        g_ptr_array_add(result->outcomes, outcomes);
        tested_count += kw_compute_accuracy(outcomes, set->rows->len).row_count;
    }
    g_autofree char *groups =
        options->groups ? g_strjoinv(" or ", (char **)options->groups) : nullptr;
    return tested_count ||
           kw_fail(err,
                   "there is nothing to test: no usable row%s%s%s; the view measurements lists "
                   "the stored rows",
                   groups ? " is in group " : "", groups ? groups : "",
                   resolver->named ? " that the model was not trained on" : "");
}

void kw_validation_clear(kw_validation *result)
{
    g_clear_pointer(&result->sets, g_ptr_array_unref);
    g_clear_pointer(&result->outcomes, g_ptr_array_unref);
}

bool kw_shares_calibration(const kw_training_set *set, guint row_index)
{
    const kw_suite_entry *entry =
        kw_find_workload_entry(g_array_index(set->origins, kw_row_origin, row_index).workload);
    return entry && entry->is_in_calibration;
}

/* The runs, with the energy of their GPUs' meters, or else of an outside one. */
#define METERED_RUNS_SQL                                                                           \
    "(SELECT *, coalesce(measured_energy_j, (SELECT iif(count(metered_j) = count(*), "             \
    "sum(metered_j), NULL) FROM card WHERE run = runs.run)) AS energy_j FROM runs)"

bool kw_has_metered_energy(kw_db *db, int64_t run)
{
    return kw_db_query_integer(db,
                               "SELECT energy_j NOT NULL FROM " METERED_RUNS_SQL " WHERE run = ?",
                               KW_VALUES(KW_INT(run)));
}

sqlite3_stmt *kw_validate_run(kw_model_resolver *resolver, int64_t counted_run, int64_t metered_run,
                              kw_error *err)
{
    g_auto(kw_prediction_set) predicted = {};
    const kw_predict_options options = {.setting.as_run = true, .stores_rows = true};
    if (!kw_predict_run(resolver, counted_run, options, &predicted, err) ||
        !kw_check_any_energy(&predicted, err))
        return nullptr;
    double half_width_j = 0;
    for (guint i = 0; i < predicted.totals->len; i++) {
        const kw_bounded_estimate total =
            kw_bound_prediction(&g_array_index(predicted.totals, kw_prediction, i));
        half_width_j += total.energy_hi_j - total.energy_j;
    }
    sqlite3_stmt *comparison = kw_db_query(
        resolver->db,
        "SELECT c.predicted_energy_j AS predicted_j, ?3 AS plus_minus_j,"
        "  m.energy_j AS measured_j,"
        "  100 * (c.predicted_energy_j / m.energy_j - 1) AS error_percent,"
        "  c.time_s AS counted_s, m.time_s AS metered_s,"
        "  100 * (c.predicted_energy_j / c.time_s / m.energy_j * m.time_s - 1)"
        "    AS power_error_percent, m.scope, (SELECT sum(metered_half_width_j) FROM card"
        "    WHERE run = ?2) AS measured_plus_minus_j "
        "FROM runs c, " METERED_RUNS_SQL " m WHERE c.run = ?1 AND m.run = ?2",
        KW_VALUES(KW_INT(counted_run), KW_INT(metered_run), KW_REAL(half_width_j)));
    return kw_db_check(resolver->db, err) ? comparison : nullptr;
}
