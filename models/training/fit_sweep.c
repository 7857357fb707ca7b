#include "models/training/fit_sweep.h"

#include "models/power/terms.h"
#include "models/training/cross_validation.h"
#include "models/training/fit_timing.h"
#include "models/training/sweep_clocks.h"

#include <glib.h>

constexpr int ROUNDS = 20;
constexpr double FD_STEP = 1e-6;
constexpr double HUBER_ERROR = 0.02;
constexpr double ROW_SD = 0.02;
constexpr double WORKLOAD_WEIGHT = 10; /* in rows; a workload's errors are correlated */
constexpr double MAX_UNCORE_FRACTION = 0.9;
constexpr double MIN_VOLTAGE_FACTOR = 0.05;
constexpr double COVERAGE = 0.9;
constexpr int FLAT_STEPS = 4; /* GPUs keep their minimum voltage up to about half of the clock */

/* The unknowns. The two powers are fractions of the lowest power of a workload at its highest
 * clock, so their sum is at most 1. AWAKE_FRACTION is the part of a workload's power
 * that stays at any speed, as the memory's does. The steps of the voltage curve follow, from the
 * lowest. */
enum { STATIC_POWER, CLOCK_POWER, UNCORE_WEIGHT, AWAKE_FRACTION, FIRST_STEP };
constexpr size_t UNKNOWN_COUNT = FIRST_STEP + KW_VOLTAGE_STEPS;

typedef struct {
    double mean, sd;
} prior;

static prior get_prior(size_t unknown)
{
    if (unknown < UNCORE_WEIGHT)
        return (prior){0.25, 0.5};
    if (unknown == UNCORE_WEIGHT)
        return (prior){1, 0.5};
    if (unknown == AWAKE_FRACTION)
        return (prior){0, 0.05};
    return unknown < FIRST_STEP + FLAT_STEPS ? (prior){0, 0.001} : (prior){0.07, 0.1};
}

typedef struct {
    kw_model *model; /* holds the voltage curve of x */
    kw_sweep_bounds bounds;
    double unit_power_w;
    double x[KW_MAX_UNKNOWNS];
} sweep_fit;

static void load_voltage_curve(const sweep_fit *fit)
{
    double *curve = fit->model->voltage_squared;
    curve[KW_VOLTAGE_STEPS] = 1;
    for (size_t step = KW_VOLTAGE_STEPS; step--;)
        curve[step] = fmax(MIN_VOLTAGE_FACTOR, curve[step + 1] - fit->x[FIRST_STEP + step]);
}

/* The rows with their real clocks. The arrays have an element for each row. */
typedef struct {
    const kw_training_row *rows;
    size_t row_count;
    kw_model_input *states;
    double *uncore_fractions;
} inferred_rows;

static inferred_rows infer_rows(const kw_training_row *rows, size_t row_count,
                                kw_sweep_bounds bounds)
{
    const inferred_rows inferred = {rows, row_count, g_new(kw_model_input, row_count),
                                    g_new(double, row_count)};
    for (size_t first_row = 0, end_row; first_row < row_count; first_row = end_row) {
        end_row = kw_find_workload_end(rows, row_count, first_row);
        const double fraction = kw_infer_sweep_clocks(rows + first_row, end_row - first_row, bounds,
                                                      inferred.states + first_row);
        for (size_t r = first_row; r < end_row; r++)
            inferred.uncore_fractions[r] = fraction;
    }
    return inferred;
}

static void clear_inferred_rows(inferred_rows *inferred)
{
    g_free(inferred->states);
    g_free(inferred->uncore_fractions);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(inferred_rows, clear_inferred_rows)

static double get_uncore_fraction(const sweep_fit *fit, const inferred_rows *inferred, size_t r)
{
    return fmin(MAX_UNCORE_FRACTION, fit->x[UNCORE_WEIGHT] * inferred->uncore_fractions[r]);
}

/* Returns the power without work, and writes the work's power up to a factor of the workload. */
static double compute_base_power_w(const sweep_fit *fit, const inferred_rows *inferred, size_t r,
                                   double top_time_s, double *work)
{
    const kw_model_input *state = &inferred->states[r];
    const double voltage = kw_compute_voltage_factor(fit->model, state),
                 uncore = get_uncore_fraction(fit, inferred, r);
    *work = (uncore + (1 - uncore) * voltage) * top_time_s / state->time_s + fit->x[AWAKE_FRACTION];
    return fit->unit_power_w * (fit->x[STATIC_POWER] + fit->x[CLOCK_POWER] * voltage *
                                                           state->core_mhz / fit->bounds.max_mhz);
}

/* A row without a clock gets NAN. */
static void predict_powers(const sweep_fit *fit, const inferred_rows *inferred, double *powers_w)
{
    load_voltage_curve(fit);
    for (size_t first_row = 0, end_row; first_row < inferred->row_count; first_row = end_row) {
        end_row = kw_find_workload_end(inferred->rows, inferred->row_count, first_row);
        const double top_time_s = inferred->states[end_row - 1].time_s;
        double top_work, work;
        const double top_work_w =
            inferred->rows[end_row - 1].power_w -
            compute_base_power_w(fit, inferred, end_row - 1, top_time_s, &top_work);
        for (size_t r = first_row; r < end_row; r++) {
            const double base_w = compute_base_power_w(fit, inferred, r, top_time_s, &work);
            powers_w[r] = base_w + top_work_w * work / top_work;
        }
    }
}

static void add_priors(kw_normal_equations *normal)
{
    for (size_t i = 0; i < UNKNOWN_COUNT; i++) {
        double factors[KW_MAX_UNKNOWNS] = {};
        factors[i] = 1;
        kw_normal_add_row(normal, factors, get_prior(i).mean, pow(ROW_SD / get_prior(i).sd, 2));
    }
}

/* One Gauss-Newton round on the relative errors, with Huber weights. */
static bool improve_fit(sweep_fit *fit, const inferred_rows *inferred)
{
    const size_t row_count = inferred->row_count;
    g_autofree double *powers_w = g_new(double, (UNKNOWN_COUNT + 1) * row_count);
    for (size_t i = 0; i < UNKNOWN_COUNT; i++) {
        sweep_fit stepped = *fit;
        stepped.x[i] += FD_STEP;
        predict_powers(&stepped, inferred, powers_w + (i + 1) * row_count);
    }
    predict_powers(fit, inferred, powers_w);
    kw_normal_equations normal = {.size = UNKNOWN_COUNT};
    add_priors(&normal);
    for (size_t first_row = 0, end_row; first_row < row_count; first_row = end_row) {
        end_row = kw_find_workload_end(inferred->rows, row_count, first_row);
        const double weight = fmin(1, WORKLOAD_WEIGHT / (double)(end_row - first_row));
        for (size_t r = first_row; r < end_row; r++) {
            const double measured_w = inferred->rows[r].power_w,
                         error = powers_w[r] / measured_w - 1;
            if (isnan(error))
                continue;
            double factors[KW_MAX_UNKNOWNS] = {}, value = -error;
            for (size_t i = 0; i < UNKNOWN_COUNT; i++) {
                factors[i] =
                    (powers_w[(i + 1) * row_count + r] - powers_w[r]) / measured_w / FD_STEP;
                value += factors[i] * fit->x[i];
            }
            kw_normal_add_row(&normal, factors, value, weight * fmin(1, HUBER_ERROR / fabs(error)));
        }
    }
    if (!kw_solve_nnls(&normal, 0, fit->x))
        return false;
    if (fit->x[STATIC_POWER] + fit->x[CLOCK_POWER] <= 1)
        return true;
    const double constraint[KW_MAX_UNKNOWNS] = {[STATIC_POWER] = 1, [CLOCK_POWER] = 1};
    kw_normal_add_row(&normal, constraint, 1, 100 * (double)row_count);
    return kw_solve_nnls(&normal, 0, fit->x);
}

/* Sets every field of `fit` but `model`, and the model's curve, clock ranges and mean power. */
static bool solve_sweep(sweep_fit *fit, const kw_training_row *rows, size_t row_count,
                        kw_error *err)
{
    kw_model *model = fit->model;
    fit->bounds = kw_find_sweep_bounds(rows, row_count);
    fit->unit_power_w = INFINITY;
    model->core_mhz[0] = fit->bounds.max_mhz;
    model->core_mhz[1] = fit->bounds.max_mhz;
    model->locked_clock_ratio = fit->bounds.max_mhz / fit->bounds.max_locked_mhz;
    model->mean_power_w = 0;
    for (size_t r = 0; r < row_count; r++) {
        model->core_mhz[0] = fmin(model->core_mhz[0], rows[r].metered.core_mhz);
        model->mean_power_w += rows[r].power_w / (double)row_count;
        if (r + 1 == row_count || rows[r + 1].workload != rows[r].workload)
            fit->unit_power_w = fmin(fit->unit_power_w, rows[r].power_w);
    }
    for (size_t i = 0; i < UNKNOWN_COUNT; i++)
        fit->x[i] = get_prior(i).mean;
    g_auto(inferred_rows) inferred = infer_rows(rows, row_count, fit->bounds);
    for (int round = 0; round < ROUNDS; round++)
        if (!improve_fit(fit, &inferred))
            return kw_fail(err, "the fit of the sweep has no solution; check the rows for extreme "
                                "times or powers");
    load_voltage_curve(fit);
    return true;
}

/* Predicts the workloads of `fold`, which are every fold_count-th. */
static bool test_fold(const kw_training_row *rows, size_t row_count, size_t fold, size_t fold_count,
                      kw_test_result *results, kw_error *err)
{
    g_autofree kw_training_row *training_rows = g_new(kw_training_row, row_count);
    g_autofree bool *is_held_out = g_new(bool, row_count);
    size_t training_count = 0;
    for (size_t r = 0, workload_index = 0; r < row_count; r++) {
        workload_index += r && rows[r].workload != rows[r - 1].workload;
        is_held_out[r] = workload_index % fold_count == fold;
        if (!is_held_out[r])
            training_rows[training_count++] = rows[r];
    }
    g_autofree kw_model *model = g_new0(kw_model, 1);
    sweep_fit fit = {.model = model};
    if (!solve_sweep(&fit, training_rows, training_count, err))
        return false;
    g_auto(inferred_rows) inferred = infer_rows(rows, row_count, fit.bounds);
    g_autofree double *powers_w = g_new(double, row_count);
    predict_powers(&fit, &inferred, powers_w);
    for (size_t first_row = 0, end_row; first_row < row_count; first_row = end_row) {
        end_row = kw_find_workload_end(rows, row_count, first_row);
        for (size_t r = first_row; is_held_out[first_row] && r < end_row; r++) {
            const bool is_tested = rows[r].metered.core_mhz < rows[end_row - 1].metered.core_mhz;
            results[r] = (kw_test_result){.measured_w = rows[r].power_w,
                                          .predicted_w = is_tested ? powers_w[r] : NAN,
                                          .constant_guess_w = model->mean_power_w,
                                          .measured_s = NAN,
                                          .predicted_s = NAN,
                                          .half_width_j = NAN};
        }
    }
    return true;
}

/* A workload's interval is the quantile of the other workloads' errors. */
static void set_intervals(const kw_training_row *rows, size_t row_count, kw_test_result *results)
{
    g_autofree double *errors = g_new(double, row_count);
    for (size_t first_row = 0, end_row; first_row < row_count; first_row = end_row) {
        end_row = kw_find_workload_end(rows, row_count, first_row);
        size_t error_count = 0;
        for (size_t r = 0; r < row_count; r++)
            if ((r < first_row || r >= end_row) && !isnan(results[r].predicted_w))
                errors[error_count++] = fabs(results[r].measured_w / results[r].predicted_w - 1);
        const double bound = kw_compute_quantile(errors, error_count, COVERAGE);
        for (kw_test_result *result = results + first_row; result < results + end_row; result++) {
            result->half_width_w = bound * result->predicted_w;
            result->power_lo_w = result->predicted_w - result->half_width_w;
            result->power_hi_w = result->predicted_w + result->half_width_w;
        }
    }
}

bool kw_cross_validate_sweep(const kw_training_row *rows, size_t row_count, kw_test_result *results,
                             kw_error *err)
{
    const size_t workload_count = kw_count_workloads(rows, row_count),
                 fold_count =
                     workload_count > KW_MAX_LEAVE_ONE_OUT ? KW_FOLD_COUNT : workload_count;
    for (size_t fold = 0; fold < fold_count; fold++)
        if (!test_fold(rows, row_count, fold, fold_count, results, err))
            return false;
    set_intervals(rows, row_count, results);
    return true;
}

/* The counters of the core also count work that does not follow its voltage in full, such as the
 * L2's. So the stored curve is that of the median workload, with its uncore fraction. */
static void store_median_curve(const sweep_fit *fit, const inferred_rows *inferred)
{
    g_autofree double *fractions = g_new(double, inferred->row_count);
    size_t workload_count = 0;
    for (size_t r = 0; r < inferred->row_count;
         r = kw_find_workload_end(inferred->rows, inferred->row_count, r))
        fractions[workload_count++] = get_uncore_fraction(fit, inferred, r);
    const double uncore = kw_compute_quantile(fractions, workload_count, 0.5);
    for (size_t i = 0; i < KW_VOLTAGE_STEPS; i++)
        fit->model->voltage_squared[i] = uncore + (1 - uncore) * fit->model->voltage_squared[i];
}

/* Completes the model, so that it is valid in a model file. */
static void store_terms(const sweep_fit *fit, double mem_mhz)
{
    kw_model *model = fit->model;
    kw_model_select_terms(model, (const char *[]){nullptr}, nullptr);
    size_t retained_count = 0;
    for (size_t t = 0; t < model->term_count; t++) {
        kw_term term = model->terms[t];
        if (term.basis == KW_BASIS_MEM_CLOCK)
            continue;
        const bool is_constant = term.basis == KW_BASIS_CONSTANT;
        term.max_rate = is_constant ? 1 : 1e6 * fit->bounds.max_mhz;
        term.coefficient =
            fit->unit_power_w * fit->x[is_constant ? STATIC_POWER : CLOCK_POWER] / term.max_rate;
        model->terms[retained_count++] = term;
    }
    model->term_count = retained_count;
    model->mem_mhz[0] = mem_mhz;
    model->mem_mhz[1] = mem_mhz;
    model->limit_w = NAN;
    model->limit_fraction = 1;
    model->interval_scale = 1;
    model->load_exponent = 1;
    model->timing = kw_get_prior_timing();
}

static bool fill_report(const sweep_fit *fit, const inferred_rows *inferred, kw_fit_report *report,
                        kw_error *err)
{
    const kw_training_row *rows = inferred->rows;
    const size_t row_count = inferred->row_count;
    g_autofree kw_test_result *held_out = g_new0(kw_test_result, row_count);
    if (!kw_cross_validate_sweep(rows, row_count, held_out, err))
        return false;
    predict_powers(fit, inferred, report->fitted_w);
    double residual_squares = 0, total_squares = 0, fitted_count = 0;
    for (size_t r = 0; r < row_count; r++) {
        report->held_out_w[r] = held_out[r].predicted_w;
        if (isnan(report->fitted_w[r]))
            continue;
        residual_squares += pow(report->fitted_w[r] - rows[r].power_w, 2);
        total_squares += pow(rows[r].power_w - fit->model->mean_power_w, 2);
        fitted_count++;
    }
    report->r_squared = 1 - residual_squares / total_squares;
    report->rmse_w = sqrt(residual_squares / fitted_count);
    report->held_out = kw_compute_accuracy(held_out, row_count);
    report->condition = NAN;
    for (size_t t = 0; t < fit->model->term_count; t++)
        report->inflation[t] = NAN;
    return true;
}

bool kw_fit_sweep_model(kw_model *model, const kw_training_row *rows, size_t row_count,
                        kw_fit_report *report, kw_error *err)
{
    sweep_fit fit = {.model = model};
    if (!solve_sweep(&fit, rows, row_count, err))
        return false;
    store_terms(&fit, rows[row_count - 1].metered.mem_mhz);
    g_auto(inferred_rows) inferred = infer_rows(rows, row_count, fit.bounds);
    if (report && !fill_report(&fit, &inferred, report, err))
        return false;
    store_median_curve(&fit, &inferred);
    return true;
}
