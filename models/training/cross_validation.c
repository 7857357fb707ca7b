#include "models/training/cross_validation.h"

#include "models/training/data_variation.h"
#include "models/training/interval_scales.h"
#include "models/training/model_selection.h"
#include "models/training/outliers.h"

#include <glib.h>
#include <math.h>

/* The arrays have an element for each row that is not an outlier. */
typedef struct {
    kw_training_row *rows;
    size_t *input_indices; /* in the caller's arrays */
    size_t *row_folds;
    kw_test_result *results;
    size_t row_count, fold_count; /* some folds may be empty */
    kw_fit_options options;
} fold_set;

/* Writes the maximum number of folds for the micro-benchmarks [0] and for the targets [1]. */
static void choose_max_folds(const kw_training_row *rows, size_t row_count, size_t max_folds[2])
{
    const size_t workload_count = kw_count_workloads(rows, row_count),
                 target_count = kw_separates_micro(rows, row_count)
                                    ? kw_count_targets(rows, row_count)
                                    : workload_count;
    max_folds[0] = workload_count > KW_MAX_LEAVE_ONE_OUT ? KW_FOLD_COUNT : KW_MAX_LEAVE_ONE_OUT;
    max_folds[1] = target_count > KW_MAX_LEAVE_ONE_OUT ? KW_FOLD_COUNT : KW_MAX_LEAVE_ONE_OUT;
}

bool kw_uses_grouped_folds(const kw_training_row *rows, const bool *tested, size_t row_count)
{
    size_t max_folds[2];
    choose_max_folds(rows, row_count, max_folds);
    for (size_t r = 0; r < row_count; r++)
        if ((!tested || tested[r]) && max_folds[rows[r].is_target] == KW_FOLD_COUNT)
            return true;
    return false;
}

/* Resolves which rows are targets, and assigns the workloads to folds in rotation. A fold has
 * either targets or micro-benchmarks. */
static void assign_folds(fold_set *folds, const size_t max_folds[2])
{
    const bool separates_micro = kw_separates_micro(folds->rows, folds->row_count);
    size_t assigned_counts[2] = {};
    folds->fold_count = max_folds[0] + max_folds[1];
    for (size_t first_row = 0, end_row; first_row < folds->row_count; first_row = end_row) {
        end_row = kw_find_workload_end(folds->rows, folds->row_count, first_row);
        const bool is_target = folds->rows[first_row].is_target || !separates_micro;
        const size_t fold =
            (is_target ? max_folds[0] : 0) + assigned_counts[is_target]++ % max_folds[is_target];
        for (size_t r = first_row; r < end_row; r++) {
            folds->rows[r].is_target = is_target;
            folds->row_folds[r] = fold;
        }
    }
}

/* The targets calibrate the intervals, so their folds are needed even if they are not tested. */
static bool is_fold_needed(const fold_set *folds, size_t fold, const bool *tested)
{
    for (size_t r = 0; r < folds->row_count; r++)
        if (folds->row_folds[r] == fold &&
            (folds->rows[r].is_target || tested[folds->input_indices[r]]))
            return true;
    return false;
}

static bool fit_without_fold(const fold_set *folds, size_t fold, kw_model *model, kw_error *err)
{
    g_autofree kw_training_row *training_rows = g_new(kw_training_row, folds->row_count);
    size_t training_count = 0;
    for (size_t r = 0; r < folds->row_count; r++)
        if (folds->row_folds[r] != fold)
            training_rows[training_count++] = folds->rows[r];
    kw_prepared_rows prepared =
        kw_prepare_rows(model, training_rows, training_count, folds->options);
    g_autofree kw_regression *regression = g_new(kw_regression, 1);
    const bool is_solved = kw_select_and_fit(model, &prepared, folds->options, regression, err);
    if (is_solved)
        kw_fit_data_variation(model, prepared.rows, prepared.row_count);
    kw_regression_free(regression);
    kw_prepared_rows_free(&prepared);
    return is_solved;
}

static void score_fold(const fold_set *folds, size_t fold, kw_model *model)
{
    if (!folds->options.adapt)
        model->interval_scale = 1;
    for (size_t first_row = 0, end_row; first_row < folds->row_count; first_row = end_row) {
        end_row = kw_find_workload_end(folds->rows, folds->row_count, first_row);
        if (folds->row_folds[first_row] != fold || !folds->rows[first_row].is_target)
            continue;
        for (size_t r = first_row; r < end_row; r++)
            folds->results[r] = kw_evaluate_row(model, &folds->rows[r]);
        kw_score_workload(folds->rows + first_row, end_row - first_row, folds->results + first_row);
    }
}

/* Calibrates the fold's model on the scores of the other folds, and writes the caller's results. */
static void test_fold(const fold_set *folds, size_t fold, kw_model *model, const bool *tested,
                      kw_test_result *results)
{
    g_autofree bool *is_other_fold = g_new(bool, folds->row_count);
    for (size_t r = 0; r < folds->row_count; r++)
        is_other_fold[r] = folds->row_folds[r] != fold;
    kw_calibrate_intervals(model, folds->rows, folds->results, is_other_fold, folds->row_count,
                           folds->options);
    for (size_t r = 0; r < folds->row_count; r++) {
        if (is_other_fold[r] || !tested[folds->input_indices[r]])
            continue;
        kw_test_result *result = &results[folds->input_indices[r]];
        *result = kw_evaluate_row(model, &folds->rows[r]);
        result->is_scored = folds->results[r].is_scored;
        memcpy(result->scores, folds->results[r].scores, sizeof result->scores);
    }
}

static bool run_folds(const fold_set *folds, const kw_model *unfitted, const bool *tested,
                      kw_test_result *results, kw_error *err)
{
    g_autofree kw_model *models = g_new(kw_model, folds->fold_count);
    for (size_t fold = 0; fold < folds->fold_count; fold++) {
        if (!is_fold_needed(folds, fold, tested))
            continue;
        models[fold] = *unfitted;
        if (!fit_without_fold(folds, fold, &models[fold], err))
            return false;
        score_fold(folds, fold, &models[fold]);
    }
    for (size_t fold = 0; fold < folds->fold_count; fold++)
        if (is_fold_needed(folds, fold, tested))
            test_fold(folds, fold, &models[fold], tested, results);
    return true;
}

bool kw_cross_validate(const kw_model *unfitted, const kw_training_row *rows, const bool *tested,
                       size_t row_count, kw_fit_options options, kw_test_result *results,
                       kw_error *err)
{
    g_autofree bool *is_outlier = g_new(bool, row_count + 1);
    kw_find_outliers(unfitted, rows, row_count, options, is_outlier);
    g_autofree kw_training_row *inliers = g_new(kw_training_row, row_count);
    g_autofree size_t *input_indices = g_new(size_t, row_count),
                      *row_folds = g_new(size_t, row_count);
    g_autofree kw_test_result *scored_results = g_new0(kw_test_result, row_count);
    fold_set folds = {.rows = inliers,
                      .input_indices = input_indices,
                      .row_folds = row_folds,
                      .results = scored_results,
                      .options = options};
    bool has_tested_row = false;
    for (size_t r = 0; r < row_count; r++) {
        results[r] = (kw_test_result){
            .measured_w = rows[r].power_w, .predicted_w = NAN, .is_outlier = is_outlier[r]};
        has_tested_row |= tested[r];
        if (is_outlier[r])
            continue;
        inliers[folds.row_count] = rows[r];
        input_indices[folds.row_count++] = r;
    }
    if (row_count && !has_tested_row)
        return true;
    const size_t workload_count = kw_count_workloads(inliers, folds.row_count);
    if (workload_count < KW_MIN_WORKLOADS)
        return kw_fail(err,
                       "a fit needs %d workloads with both power and counts, and has %zu%s; run "
                       "kernwatt calibrate, or import more",
                       KW_MIN_WORKLOADS, workload_count,
                       folds.row_count < row_count ? " that are not outliers" : "");
    size_t max_folds[2];
    choose_max_folds(rows, row_count, max_folds);
    assign_folds(&folds, max_folds);
    return run_folds(&folds, unfitted, tested, results, err);
}
