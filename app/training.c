#include "app/training.h"

#include "app/log_training.h"
#include "app/thermal_training.h"
#include "common/atomic_file.h"
#include "common/log.h"
#include "db/stored_models.h"
#include "models/power/bundled.h"
#include "models/power/counter_moments.h"
#include "models/thermal/thermal_file.h"
#include "models/training/fit_sweep.h"

#include <math.h>

constexpr int MAX_WARNINGS = 5;

const char *const kw_method_names[] = {
    [KW_ROBUST] = "robust", [KW_NNLS] = "nnls", [KW_RIDGE] = "ridge", [KW_OLS] = "ols", nullptr};

GPtrArray *kw_select_training_sets(kw_db *db, const kw_training_options *options, kw_error *err)
{
    const kw_training_filter filter = {.device = options->device,
                                       .scope = options->scope,
                                       .groups = options->groups,
                                       .runs = options->runs};
    return kw_find_training_sets(db, &filter, err);
}

bool kw_pick_scoped_model(const json_t *document, const char *counter_source, const char *scope,
                          kw_model *model, kw_error *err)
{
    return kw_model_extract(document, counter_source, model, err) &&
           (strcmp(model->scope, scope) == 0 ||
            kw_fail(err,
                    "the model is of scope %s, and the measurements of scope %s; name a model of "
                    "that scope",
                    model->scope, scope));
}

/* Replaces set->model with the model in `document`, but keeps the set's device name. */
static bool copy_base_model(kw_training_set *set, const json_t *document, kw_error *err)
{
    g_autofree kw_model *base = g_new(kw_model, 1);
    if (!kw_pick_scoped_model(document, set->model.counter_source, set->model.scope, base, err))
        return false;
    memcpy(base->device, set->model.device, sizeof base->device);
    set->model = *base;
    return true;
}

bool kw_load_training_set(kw_db *db, kw_training_set *set, const kw_training_options *options,
                          kw_error *err)
{
    if (!set->is_sweep &&
        (!(options->base_model ? copy_base_model(set, options->base_model, err)
                               : kw_choose_training_terms(db, set, options->features, err)) ||
         !kw_read_training_rows(db, set, err)))
        return false;
    g_auto(GStrv) warnings = g_strsplit(set->skip_messages->str, "\n", -1);
    const guint warning_count = *warnings ? g_strv_length(warnings) - 1 : 0;
    for (guint i = 0; i < MIN(warning_count, MAX_WARNINGS); i++)
        kw_log_message("%s", warnings[i]);
    if (warning_count > MAX_WARNINGS)
        kw_log_message("skipped %u more", warning_count - MAX_WARNINGS);
    return true;
}

void kw_set_base_model(kw_training_options *options, const json_t *document)
{
    if (document && kw_is_sweep_document(document))
        options->sweep_model = document;
    else
        options->base_model = document;
}

static const kw_training_row *get_rows(const kw_training_set *set)
{
    return (const kw_training_row *)(void *)set->rows->data;
}

bool kw_choose_fit_options(kw_db *db, const kw_training_set *set,
                           const kw_training_options *options, kw_model *prior, kw_fit_options *fit,
                           kw_error *err)
{
    *fit = (kw_fit_options){.method = options->method, .adapt = options->base_model != nullptr};
    if (options->sweep_model) {
        fit->sweep_model = prior;
        return kw_pick_scoped_model(options->sweep_model, KW_SOURCE_SWEEP, set->model.scope, prior,
                                    err);
    }
    g_autoptr(GPtrArray) sweeps = kw_find_device_sweep(db, set->model.device, set->model.scope);
    if (!sweeps->len)
        return kw_db_check(db, err);
    const kw_training_set *sweep = sweeps->pdata[0];
    *prior = sweep->model;
    fit->sweep_model = prior;
    return kw_fit_sweep_model(prior, get_rows(sweep), sweep->rows->len, nullptr, err);
}

void kw_log_outlier(const kw_training_set *set, guint row_index)
{
    const kw_training_row *row = &g_array_index(set->rows, kw_training_row, row_index);
    kw_log_message("excluded outlier %s at %.0f MHz: its measured power of %g W is far from the "
                   "fit of the other rows; check the value and its unit",
                   g_array_index(set->origins, kw_row_origin, row_index).workload,
                   row->metered.core_mhz, row->power_w);
}

/* Returns the element of `sets` with `counter_source`, with its model and rows read for the
 * document `bundled`. NULL if there is none, or if that model has another scope. */
static const kw_training_set *read_for_bundled_model(kw_db *db, const GPtrArray *sets,
                                                     const char *counter_source,
                                                     const json_t *bundled)
{
    kw_error ignored;
    for (guint i = 0; sets && i < sets->len; i++) {
        kw_training_set *set = sets->pdata[i];
        if (strcmp(set->model.counter_source, counter_source) == 0)
            return copy_base_model(set, bundled, &ignored) &&
                           kw_read_training_rows(db, set, &ignored)
                       ? set
                       : nullptr;
    }
    return nullptr;
}

/* Sets trained->bundled_error and trained->trained_error. */
static void compare_with_bundled_model(kw_db *db, kw_trained_model *trained,
                                       kw_training_options options)
{
    const kw_model *model = &trained->set->model;
    options.device = model->device;
    options.scope = model->scope;
    json_auto_t *bundled = kw_find_bundled_model(model->device, model->counter_source);
    g_autoptr(GPtrArray) sets =
        bundled ? kw_select_training_sets(db, &options, &(kw_error){}) : nullptr;
    const kw_training_set *set = read_for_bundled_model(db, sets, model->counter_source, bundled);
    g_autoptr(GHashTable) held_out_w = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint r = 0; set && r < trained->set->rows->len; r++)
        g_hash_table_insert(held_out_w,
                            &g_array_index(trained->set->origins, kw_row_origin, r).observation,
                            &trained->report.held_out_w[r]);
    double bundled_sum = 0, trained_sum = 0, row_count = 0;
    for (guint r = 0; set && r < set->rows->len; r++) {
        const double *trained_w = g_hash_table_lookup(
            held_out_w, &g_array_index(set->origins, kw_row_origin, r).observation);
        const kw_test_result outcome =
            kw_evaluate_row(&set->model, &g_array_index(set->rows, kw_training_row, r));
        if (!trained_w || isnan(*trained_w + outcome.predicted_w))
            continue;
        bundled_sum += fabs(outcome.predicted_w / outcome.measured_w - 1);
        trained_sum += fabs(*trained_w / outcome.measured_w - 1);
        row_count++;
    }
    trained->bundled_error = row_count > 0 ? bundled_sum / row_count : NAN;
    trained->trained_error = row_count > 0 ? trained_sum / row_count : NAN;
}

static void clear_trained_model(void *pointer)
{
    kw_trained_model *trained = pointer;
    g_free(trained->report.fitted_w);
    g_free(trained->report.held_out_w);
    json_decref(trained->document);
}

/* An adapted model keeps the moments of `base_model`, which had more workloads. */
static void add_counter_moments(const kw_trained_model *trained, const json_t *base_model)
{
    const kw_model *model = &trained->set->model;
    const kw_training_row *rows = get_rows(trained->set);
    const size_t row_count = trained->set->rows->len;
    g_autofree kw_counter_moments *moments = g_new0(kw_counter_moments, 1);
    if (!base_model || !kw_read_counter_moments(base_model, model, moments)) {
        *moments =
            (kw_counter_moments){.workload_count = (double)kw_count_workloads(rows, row_count)};
        const double weight = 1 / (double)(row_count - trained->report.outlier_count);
        for (size_t r = 0; r < row_count; r++)
            if (!trained->report.outlier_count || !isnan(trained->report.held_out_w[r]))
                kw_counter_moments_add_row(moments, model, &rows[r].metered, rows[r].power_w,
                                           weight);
    }
    kw_write_counter_moments(trained->document, model, moments);
}

static bool train_sweep_model(kw_db *db, kw_trained_model *trained, kw_error *err)
{
    kw_training_set *set = trained->set;
    if (!kw_fit_sweep_model(&set->model, get_rows(set), set->rows->len, &trained->report, err))
        return kw_wrap_error(err, "%s: %s", set->model.device, err->message);
    trained->document =
        kw_build_model_document(db, set, &trained->report, kw_method_names[KW_ROBUST]);
    return true;
}

static bool train_model(kw_db *db, kw_trained_model *trained, const kw_training_options *options,
                        kw_error *err)
{
    kw_training_set *set = trained->set;
    if (!kw_load_training_set(db, set, options, err))
        return false;
    trained->report = (kw_fit_report){.fitted_w = g_new(double, set->rows->len),
                                      .held_out_w = g_new(double, set->rows->len)};
    if (set->is_sweep)
        return train_sweep_model(db, trained, err);
    g_autofree kw_model *prior = g_new(kw_model, 1);
    kw_fit_options fit;
    if (!kw_choose_fit_options(db, set, options, prior, &fit, err) ||
        !kw_fit_model(&set->model, get_rows(set), set->rows->len, fit, &trained->report, err))
        return kw_wrap_error(err, "%s, %s counters: %s", set->model.device,
                             set->model.counter_source, err->message);
    for (guint r = 0; trained->report.outlier_count && r < set->rows->len; r++)
        if (isnan(trained->report.held_out_w[r]))
            kw_log_outlier(set, r);
    compare_with_bundled_model(db, trained, *options);
    if (trained->bundled_error < trained->trained_error)
        trained->best = KW_BEST_BUNDLED;
    else if (trained->report.held_out.constant_guess_error < trained->report.held_out.mean_error)
        trained->best = KW_BEST_CONSTANT;
    trained->document = kw_build_model_document(
        db, set, &trained->report, fit.adapt ? "adapted" : kw_method_names[fit.method]);
    add_counter_moments(trained, options->base_model);
    kw_write_reference_factors(trained->document, set, &trained->report);
    return true;
}

static bool has_same_device_and_scope(const kw_training_set *a, const kw_training_set *b)
{
    return strcmp(a->model.device, b->model.device) == 0 &&
           strcmp(a->model.scope, b->model.scope) == 0;
}

/* Appends `trained`, and merges its document into an earlier one of the same device and scope. */
static void append_model(GArray *models, kw_trained_model trained)
{
    for (guint i = 0; i < models->len; i++) {
        const kw_trained_model *earlier = &g_array_index(models, kw_trained_model, i);
        if (has_same_device_and_scope(earlier->set, trained.set)) {
            kw_model_append_entries(earlier->document, trained.document);
            json_decref(trained.document);
            trained.document = json_incref(earlier->document);
            break;
        }
    }
    g_array_append_val(models, trained);
}

static bool check_single_file(const GPtrArray *sets, kw_error *err)
{
    for (guint i = 1; i < sets->len; i++) {
        const kw_training_set *first = sets->pdata[0], *other = sets->pdata[i];
        if (!has_same_device_and_scope(first, other))
            return kw_fail(err,
                           "a model file is for one device and scope, but the rows have several "
                           "(%s, %s; %s, %s); choose with --device, --scope or --group",
                           first->model.device, first->model.scope, other->model.device,
                           other->model.scope);
    }
    return true;
}

/* kw_write_file detects a failure through the stream's error flag. */
bool kw_write_model_document(FILE *out, void *document, kw_error *)
{
    json_dumpf(document, out, JSON_INDENT(1) | KW_MODEL_PRECISION);
    fputc('\n', out);
    return true;
}

/* Adds the thermal model of the recorded runs to each document, if they give one. */
static void add_thermal_models(kw_db *db, const GArray *models, const kw_training_options *options)
{
    for (guint i = 0; i < models->len; i++) {
        const kw_trained_model *trained = &g_array_index(models, kw_trained_model, i);
        const kw_thermal_training training = {.document = trained->document,
                                              .groups = options->groups};
        kw_thermal_model thermal;
        if (strcmp(trained->set->model.scope, "board") == 0 &&
            (!i || trained[-1].document != trained->document) &&
            !json_object_get(trained->document, "thermal") &&
            kw_train_thermal_model(db, &training, &thermal, &(kw_error){}))
            kw_write_thermal_model(trained->document, &thermal);
    }
}

/* Returns the document that goes to a model file, which is for one device and scope. A log model of
 * another device than the other models' is stored, but not written. */
static json_t *build_output_document(const kw_trained_models *result, kw_error *err)
{
    const GArray *log_models = result->log_models;
    if (!result->models->len && log_models->len > 1) {
        kw_error_set(
            err, "a model file is for one device, but the logs have several; choose with --device");
        return nullptr;
    }
    if (!result->models->len)
        return json_incref(g_array_index(log_models, kw_log_model, 0).document);
    const kw_trained_model *first = &g_array_index(result->models, kw_trained_model, 0);
    for (guint i = 0; i < log_models->len; i++) {
        kw_log_model *log_model = &g_array_index(log_models, kw_log_model, i);
        if (strcmp(log_model->model.device, first->set->model.device) == 0 &&
            strcmp(log_model->model.scope, first->set->model.scope) == 0) {
            kw_model_append_entries(first->document, log_model->document);
            json_decref(log_model->document);
            log_model->document = json_incref(first->document);
        }
    }
    return json_incref(first->document);
}

static bool store_models(kw_db *db, const kw_trained_models *result, const char *output_path,
                         kw_error *err)
{
    json_auto_t *output = output_path ? build_output_document(result, err) : nullptr;
    if (output_path && !output)
        return false;
    const kw_trained_model *trained = (const kw_trained_model *)(void *)result->models->data;
    kw_db_begin(db);
    /* Reverse order makes the scope "board", which sorts first, the latest and so the default. */
    for (guint i = result->models->len; i--;) {
        const int64_t model_id =
            kw_store_trained_model(db, trained[i].document, trained[i].set, &trained[i].report);
        if (trained[i].best == KW_BEST_TRAINED)
            kw_set_default_model(db, model_id);
    }
    for (guint i = 0; i < result->log_models->len; i++) {
        const kw_log_model *log_model = &g_array_index(result->log_models, kw_log_model, i);
        kw_set_default_model(db, kw_store_model(db, log_model->document, &log_model->model));
    }
    return kw_db_commit(db, err) &&
           (!output_path || kw_write_file(output_path, kw_write_model_document, output, err) ||
            kw_wrap_error(err,
                          "%s; the model is in the database, and kernwatt train -o writes it "
                          "again",
                          err->message));
}

/* Logs have no groups, and no terms to select or adapt. */
static bool selects_logs(const kw_training_options *options)
{
    return !options->groups && !options->runs && !options->features && !options->base_model &&
           (!options->scope || strcmp(options->scope, "board") == 0);
}

bool kw_train_models(kw_db *db, const kw_training_options *options, kw_trained_models *result,
                     kw_error *err)
{
    GPtrArray *sets = kw_select_training_sets(db, options, err);
    kw_error log_error = {};
    *result = (kw_trained_models){
        .sets = sets,
        .models = g_array_new(FALSE, FALSE, sizeof(kw_trained_model)),
        .log_models = selects_logs(options) ? kw_train_log_models(db, options->device, &log_error)
                                            : g_array_new(FALSE, FALSE, sizeof(kw_log_model))};
    g_array_set_clear_func(result->models, clear_trained_model);
    if (*log_error.message && !sets && !result->log_models->len)
        *err = log_error;
    else if (*log_error.message)
        kw_log_message("%s", log_error.message);
    if (sets && options->output_path && !check_single_file(sets, err))
        return false;
    for (guint i = 0; sets && i < sets->len; i++) {
        kw_trained_model trained = {.set = sets->pdata[i]};
        if (train_model(db, &trained, options, err)) {
            append_model(result->models, trained);
            continue;
        }
        clear_trained_model(&trained);
        /* If every set fails, the caller reports the last error. */
        if (result->models->len || result->log_models->len || i + 1 < sets->len)
            kw_log_message("one model is skipped: %s", err->message);
    }
    add_thermal_models(db, result->models, options);
    if ((!result->models->len && !result->log_models->len) ||
        !store_models(db, result, options->output_path, err))
        return false;
    if (options->output_path)
        kw_log_message("wrote %s", options->output_path);
    return true;
}

void kw_trained_models_clear(kw_trained_models *result)
{
    g_clear_pointer(&result->models, g_array_unref);
    g_clear_pointer(&result->log_models, g_array_unref);
    g_clear_pointer(&result->sets, g_ptr_array_unref);
}
