#include "models/training/model_selection.h"

#include "common/base.h"
#include "models/training/voltage_priors.h"

#include <glib.h>
#include <math.h>

constexpr int ROUNDS = 8;
constexpr int TRIAL_ROUNDS = 4;
constexpr double MAX_SCORED_ERROR = 0.25; /* bounds one row's effect on model selection */
constexpr double MIN_GAIN_OVER_POOLED = 0.12;
constexpr double MIN_WORKLOADS_PER_TERM = 2.5;

/* The hyperparameters that KW_ROBUST selects by held-out error, in this order. The first candidate
 * of each is the simplest. A gap is a fraction of the median call duration. */
enum { MICRO_WEIGHT, GAP, FORM, HYPERPARAMETER_COUNT };
static const double micro_weights[] = {1, 0.05, 0.001},
                    gap_fractions[] = {0, 0.015, 0.035, 0.07, 0.2, 1};
static const struct {
    double load_exponent, pooling;
} forms[] = {{1, 0}, {0.75, 0}, {0.75, 0.03}};
/* The relative error reduction that a candidate needs to replace the simplest. It is highest for
 * MICRO_WEIGHT, since micro-benchmarks constrain the model on work unlike its real workloads. */
static const double min_gains[HYPERPARAMETER_COUNT] = {0.15, 0.03, 0.03};
static const size_t candidate_counts[HYPERPARAMETER_COUNT] = {
    KW_COUNT(micro_weights), KW_COUNT(gap_fractions), KW_COUNT(forms)};

typedef struct {
    kw_regression *regression;
    const kw_prepared_rows *prepared;
    double prior_voltage_squared[KW_VOLTAGE_STEPS + 1];
    kw_heavy_load prior_load;
    size_t selection[HYPERPARAMETER_COUNT]; /* the index of each one's candidate */
    bool scores_all_rows;                   /* set if micro-benchmarks have full weight */
} search_state;

static bool fit_selection(const search_state *search, int round_count)
{
    kw_regression *regression = search->regression;
    kw_model *model = regression->model;
    const size_t *selection = search->selection;
    kw_compute_row_weights(search->prepared, micro_weights[selection[MICRO_WEIGHT]],
                           regression->row_weights);
    regression->pooling = forms[selection[FORM]].pooling;
    if (!regression->options.adapt) {
        model->load_exponent = forms[selection[FORM]].load_exponent;
        model->gap_s =
            selection[GAP] ? gap_fractions[selection[GAP]] * search->prepared->median_call_s : 0;
    }
    memcpy(model->voltage_squared, search->prior_voltage_squared, sizeof model->voltage_squared);
    model->heavy_load = search->prior_load;
    return kw_regression_solve(regression, round_count);
}

/* The mean error of the scored workloads, each on a fit without it; NAN if a fit fails. The search
 * minimises it, so it underestimates the error on new workloads and is never reported. */
static double score_selection(const search_state *search)
{
    if (!fit_selection(search, TRIAL_ROUNDS))
        return NAN;
    const kw_regression *regression = search->regression;
    const kw_training_row *rows = regression->rows;
    g_autofree kw_model *model = g_memdup2(regression->model, sizeof *model);
    kw_nnls_tableau tableau;
    kw_build_tableau(&regression->normal, regression->x, &tableau);
    double error_sum = 0, scored_count = 0;
    for (size_t first_row = 0, end_row; first_row < regression->row_count; first_row = end_row) {
        end_row = kw_find_workload_end(rows, regression->row_count, first_row);
        if (!rows[first_row].is_target && !search->scores_all_rows)
            continue;
        if (!kw_regression_solve_without(regression, &tableau, first_row, end_row, model))
            return NAN;
        for (size_t r = first_row; r < end_row; r++) {
            const kw_estimate estimate = kw_predict_row(model, &rows[r]);
            const double error = fabs(estimate.energy_j / estimate.time_s / rows[r].power_w - 1);
            error_sum += error > MAX_SCORED_ERROR ? MAX_SCORED_ERROR : error; /* preserves NAN */
            scored_count++;
        }
    }
    return error_sum / scored_count;
}

/* With few workloads per term, held-out error is too noisy to show the pooled form's benefit, so
 * the search starts from that form. */
static void select_hyperparameters(search_state *search)
{
    const kw_prepared_rows *prepared = search->prepared;
    size_t *selection = search->selection;
    if ((double)kw_count_workloads(prepared->rows, prepared->row_count) <
        MIN_WORKLOADS_PER_TERM * (double)search->regression->model->term_count)
        selection[FORM] = KW_COUNT(forms) - 1;
    double best_error = score_selection(search);
    for (size_t h = 0; h < HYPERPARAMETER_COUNT; h++) {
        if ((h == MICRO_WEIGHT && !prepared->separates_micro) ||
            (h == GAP && isnan(prepared->median_call_s)))
            continue;
        const size_t start = selection[h];
        size_t chosen = start;
        double error_threshold = best_error * (1 - (start ? MIN_GAIN_OVER_POOLED : min_gains[h]));
        for (selection[h] = 0; selection[h] < candidate_counts[h]; selection[h]++) {
            const double error = selection[h] == start ? NAN : score_selection(search);
            if (error < error_threshold) {
                best_error = error;
                error_threshold = error;
                chosen = selection[h];
            }
        }
        selection[h] = chosen;
        if (h == MICRO_WEIGHT && !chosen) {
            search->scores_all_rows = true;
            best_error = score_selection(search);
        }
    }
}

bool kw_select_and_fit(kw_model *model, const kw_prepared_rows *prepared, kw_fit_options options,
                       kw_regression *regression, kw_error *err)
{
    *regression = (kw_regression){.model = model,
                                  .rows = prepared->rows,
                                  .row_count = prepared->row_count,
                                  .row_weights = g_new(double, prepared->row_count),
                                  .options = options,
                                  .fits_voltage = prepared->has_clock_sweep};
    search_state search = {
        .regression = regression, .prepared = prepared, .prior_load = model->heavy_load};
    memcpy(search.prior_voltage_squared, model->voltage_squared, sizeof model->voltage_squared);
    if (options.method == KW_ROBUST && !options.adapt)
        select_hyperparameters(&search);
    if (!fit_selection(&search, ROUNDS))
        return kw_fail(err, "the regression has no solution; check the rows for extreme counts or "
                            "times, or use --method robust");
    kw_split_static_power(model, options.sweep_model);
    return true;
}
