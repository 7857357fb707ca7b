#include "app/compare/range_cases.h"

#include "common/log.h"
#include "db/range_results.h"

#include <math.h>

static const char work_unit[] = "unit", instance_unit[] = "instance";

static bool append_range_results(kw_comparison *comparison, kw_db *db, kw_result result,
                                 GArray *results, kw_error *err)
{
    const kw_selection selection = comparison->selection;
    g_autofree char *path = nullptr;
    if (selection.range && !kw_match_range_path(db, result.run, selection.range, &path, err))
        return false;
    if (selection.range && !path)
        return true;
    g_autoptr(GArray) ranges = kw_read_range_results(
        db, result.run, path, selection.grouping == KW_GROUP_BY_RANGE, comparison->strings);
    for (guint r = 0; r < ranges->len; r++) {
        const kw_range_result *range = &g_array_index(ranges, kw_range_result, r);
        result.range = range->path;
        result.unit_count = range->work;
        result.instance_count = range->instance_count;
        result.time_s = range->time_s;
        /* A counted run's stored instances are mostly those in which counters drew power. */
        result.energy_j = result.is_counted ? NAN : range->measured_j;
        result.tick_j = range->resolution_j;
        result.scope = g_string_chunk_insert_const(comparison->strings, "board");
        g_array_append_val(results, result);
    }
    return kw_db_check(db, err);
}

bool kw_expand_range_results(kw_comparison *comparison, const kw_side *side, GArray *results,
                             kw_error *err)
{
    const guint run_count = results->len;
    guint skipped_count = 0;
    for (guint i = 0; i < run_count; i++) {
        const kw_result result = g_array_index(results, kw_result, i);
        const guint length = results->len;
        if (!result.benchmark && !append_range_results(comparison, side->db, result, results, err))
            return false;
        skipped_count += results->len == length;
    }
    const char *range = comparison->selection.range;
    if (run_count && skipped_count == run_count)
        return kw_fail(err,
                       "%s has no NVTX range%s%s; list the ranges with: kernwatt sql \"select run, "
                       "path from ranges\"",
                       side->operand, range ? " " : "", range ? range : "");
    if (skipped_count)
        kw_log_message("skipping %u results of %s that have no NVTX range%s%s", skipped_count,
                       side->operand, range ? " " : "", range ? range : "");
    g_array_remove_range(results, 0, run_count);
    return true;
}

static GPtrArray *list_results(const kw_comparison *comparison)
{
    GPtrArray *results = g_ptr_array_new();
    for (guint s = 0; s < comparison->sides->len; s++) {
        const GPtrArray *cases = kw_get_side(comparison, s)->cases;
        for (guint c = 0; c < cases->len; c++) {
            const kw_case *job_case = cases->pdata[c];
            for (guint i = 0; i < job_case->results->len; i++)
                g_ptr_array_add(results, &g_array_index(job_case->results, kw_result, i));
        }
    }
    return results;
}

void kw_normalize_range_results(kw_comparison *comparison)
{
    /* A single range is paired even if its path differs between the sides. */
    const bool is_by_range = comparison->selection.grouping == KW_GROUP_BY_RANGE;
    g_autoptr(GPtrArray) results = list_results(comparison);
    g_autoptr(GHashTable) without_work = g_hash_table_new(nullptr, nullptr); /* interned paths */
    for (guint i = 0; i < results->len; i++) {
        const kw_result *result = results->pdata[i];
        if (isnan(result->unit_count))
            g_hash_table_add(without_work, is_by_range ? (char *)result->range : nullptr);
    }
    for (guint i = 0; i < results->len; i++) {
        kw_result *result = results->pdata[i];
        const bool has_work =
            !g_hash_table_contains(without_work, is_by_range ? result->range : nullptr);
        result->work_unit = has_work ? work_unit : instance_unit;
        result->unit_count = has_work ? result->unit_count : result->instance_count;
        result->time_s /= result->unit_count;
        result->energy_j /= result->unit_count;
        result->tick_j /= result->unit_count;
    }
}

double kw_read_unit_count(kw_comparison *comparison, kw_db *db, int64_t run,
                          const kw_result *result)
{
    if (!result->range)
        return 1;
    g_autoptr(GArray) ranges =
        kw_read_range_results(db, run, result->range, false, comparison->strings);
    const kw_range_result *range =
        ranges->len ? &g_array_index(ranges, kw_range_result, 0) : nullptr;
    return !range ? NAN : result->work_unit == work_unit ? range->work : range->instance_count;
}

/* The predictions of one run's selected ranges. */
typedef struct {
    GHashTable *energies; /* a path -> kw_predicted_energy */
    const char *scope;    /* NULL if the prediction failed */
    kw_error error;
} run_prediction;

static void free_run_prediction(void *prediction)
{
    g_hash_table_unref(((run_prediction *)prediction)->energies);
    g_free(prediction);
}

static run_prediction *predict_ranges(kw_comparison *comparison, kw_db *db, int64_t run)
{
    run_prediction *result = g_new0(run_prediction, 1);
    result->energies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    const kw_predict_options options = {.setting.as_run = true};
    const kw_selection selection = {comparison->selection.range, KW_GROUP_BY_RANGE};
    g_auto(kw_prediction_set) predicted = {};
    comparison->resolver.db = db;
    if (!kw_predict_run(&comparison->resolver, run, options, &predicted, &result->error) ||
        !kw_select_predictions(&predicted, options, selection, &result->error))
        return result;
    for (guint i = 0; i < predicted.rows->len; i++) {
        const kw_prediction *row = &g_array_index(predicted.rows, kw_prediction, i);
        const char *path = row->item.kernel;
        if (!g_hash_table_contains(result->energies, path))
            g_hash_table_insert(result->energies, g_strdup(path), g_new0(kw_predicted_energy, 1));
        kw_add_predicted_energy(comparison->models, g_hash_table_lookup(result->energies, path),
                                row, 1);
    }
    const kw_modelled_gpu *gpu = predicted.inputs->gpus->pdata[0];
    result->scope = g_string_chunk_insert_const(comparison->strings, gpu->model.scope);
    return result;
}

bool kw_predict_range_result(kw_comparison *comparison, kw_case *job_case, kw_result *result,
                             kw_error *err)
{
    if (!comparison->range_predictions)
        comparison->range_predictions =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_run_prediction);
    kw_db *db = job_case->side->db;
    g_autofree char *key = g_strdup_printf("%lld %s", (long long)result->run, db->path);
    if (!g_hash_table_contains(comparison->range_predictions, key))
        g_hash_table_insert(comparison->range_predictions, g_strdup(key),
                            predict_ranges(comparison, db, result->run));
    const run_prediction *prediction = g_hash_table_lookup(comparison->range_predictions, key);
    if (!prediction->scope) {
        *err = prediction->error;
        return false;
    }
    const kw_predicted_energy *energy = g_hash_table_lookup(prediction->energies, result->range);
    if (!energy || !(energy->estimate.energy_j > 0) || isnan(result->time_s))
        return kw_fail(
            err, "the range %s of run %lld has no measured instance, or a kernel with no counts",
            result->range, (long long)result->run);
    result->energy_j = energy->estimate.energy_j / result->unit_count;
    result->energy_from = "predicted";
    result->scope = prediction->scope;
    kw_predicted_energy_add(&job_case->prediction, energy,
                            1 / result->unit_count / job_case->counted_runs->len);
    return true;
}
