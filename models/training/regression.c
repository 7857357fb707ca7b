#include "models/training/regression.h"

#include "models/power/rates.h"
#include "models/training/accuracy.h"

#include <glib.h>
#include <gsl/gsl_rng.h>
#include <math.h>

constexpr double HUBER_ERROR = 0.03; /* the relative error above which the loss is linear */
constexpr int BOOTSTRAP_DRAWS = 200;
constexpr double MIN_VOLTAGE_FACTOR = 0.05;
constexpr double CONVERGED_CHANGE = 1e-8; /* of an unknown in one round, as a fraction of power */
constexpr double LIGHT_RIDGE = 1e-3;

/* Standard deviations of one row's relative error, and of the Gaussian priors. */
constexpr double ROW_SD = 0.05;
constexpr double VOLTAGE_STEP_SD = 0.08;
constexpr double FIXED_VOLTAGE_STEP_SD = 1e-4;
constexpr double VOLTAGE_CURVATURE_SD = 0.03;
constexpr double HEAVY_LOAD_SD = 0.3;
constexpr double ADAPTED_CORE_SD = 0.15;
constexpr double ADAPTED_UNCORE_SD = 0.5;

static_assert(KW_MAX_TERMS + KW_VOLTAGE_STEPS <= KW_MAX_UNKNOWNS, "KW_MAX_UNKNOWNS is too small");

/* The highest step is first. A row's factors are zero for the steps below its clock, and
 * kw_normal_add_rows skips trailing zeros. */
static size_t get_step_unknown(const kw_regression *fit, size_t step)
{
    return fit->unknown_count - 1 - step;
}

static void load_voltage_steps(kw_regression *fit)
{
    for (size_t step = 0; step < KW_VOLTAGE_STEPS; step++)
        fit->x[get_step_unknown(fit, step)] =
            fit->model->voltage_squared[step + 1] - fit->model->voltage_squared[step];
}

static void scale_rates(kw_regression *fit)
{
    const kw_model *model = fit->model;
    double squares[KW_MAX_TERMS] = {}, inverses[KW_MAX_TERMS];
    for (size_t r = 0; r < fit->row_count; r++) {
        const kw_model_input *input = &fit->rows[r].metered;
        double *rates = fit->rates + r * fit->term_count;
        kw_compute_term_rates(model, input, rates);
        kw_weight_rates(model, input, rates);
        const double per_watt = 1 / fit->rows[r].power_w;
        for (size_t t = 0; t < fit->term_count; t++) {
            rates[t] *= per_watt;
            squares[t] += rates[t] * rates[t];
        }
    }
    for (size_t t = 0; t < fit->term_count; t++) {
        const kw_term *term = &model->terms[t];
        fit->scale[t] = sqrt(squares[t] / (double)fit->row_count);
        /* The lower bound keeps the prior effective for a unit that the few new rows hardly use. */
        if (fit->options.adapt)
            fit->scale[t] = fmax(fit->scale[t], 0.1 * term->max_rate / model->mean_power_w);
        inverses[t] = fit->scale[t] > 0 ? 1 / fit->scale[t] : 1;
        fit->x[t] = fit->options.adapt ? term->coefficient * fit->scale[t] : 0;
        fit->on_core[t] = term->follows_voltage;
    }
    for (size_t r = 0; r < fit->row_count; r++)
        for (size_t t = 0; t < fit->term_count; t++)
            fit->rates[r * fit->term_count + t] *= inverses[t];
    load_voltage_steps(fit);
}

/* Adds a Gaussian prior, centred on the current value with standard deviation prior_sd, on x[i] -
 * x[j], or on x[i] if j == i. */
static void add_prior(kw_regression *fit, size_t i, size_t j, double prior_sd)
{
    double row[KW_MAX_UNKNOWNS] = {};
    row[j] = -1;
    row[i] = 1;
    kw_normal_add_row(&fit->priors, row, fit->x[i] - (j != i ? fit->x[j] : 0),
                      pow(ROW_SD / prior_sd, 2));
}

static bool is_pooled(const kw_regression *fit, size_t t)
{
    const kw_term *term = &fit->model->terms[t];
    return term->basis == KW_BASIS_COUNTERS && term->follows_voltage && fit->scale[t] > 0;
}

static void build_priors(kw_regression *fit)
{
    static const double ridges[] = {
        [KW_ROBUST] = LIGHT_RIDGE, [KW_NNLS] = 0, [KW_RIDGE] = 10 * LIGHT_RIDGE, [KW_OLS] = 0};
    fit->priors = (kw_normal_equations){.size = fit->unknown_count};
    const bool is_robust = fit->options.method == KW_ROBUST;
    double core_terms = 0;
    for (size_t t = 0; t < fit->term_count; t++)
        core_terms += is_pooled(fit, t);
    for (size_t t = 0; t < fit->term_count; t++) {
        const kw_term *term = &fit->model->terms[t];
        if (fit->options.adapt) {
            add_prior(fit, t, t,
                      (term->follows_voltage ? ADAPTED_CORE_SD : ADAPTED_UNCORE_SD) *
                          (fabs(fit->x[t]) + 0.02));
        } else if (term->basis == KW_BASIS_COUNTERS && fit->scale[t] > 0) {
            fit->priors.gram[t][t] += ridges[fit->options.method] * (double)fit->row_count;
            for (size_t other = 0; is_pooled(fit, t) && other <= t; other++)
                fit->priors.gram[t][other] += is_pooled(fit, other) * fit->pooling *
                                              (double)fit->row_count *
                                              ((other == t) - 1 / core_terms);
            /* Without this prior, a counter with only background events in training would be fitted
             * as a constant, with a huge coefficient. */
            if (is_robust && term->prior_sd > 0)
                add_prior(fit, t, t, term->prior_sd * fit->scale[t]);
        }
    }
    for (size_t i = fit->term_count; i < fit->unknown_count; i++) {
        add_prior(fit, i, i, fit->fits_voltage ? VOLTAGE_STEP_SD : FIXED_VOLTAGE_STEP_SD);
        if (i > fit->term_count)
            add_prior(fit, i, i - 1, VOLTAGE_CURVATURE_SD);
    }
}

/* A row at the current solution. `core` is relative to the measured power, at a voltage factor
 * of 1. */
typedef struct {
    double core, voltage, heavy_load_excess, throttled_excess, error;
} row_power;

static row_power evaluate_row(const kw_regression *fit, size_t r)
{
    const double *restrict rates = fit->rates + r * fit->term_count;
    double core = 0, uncore = 0;
    for (size_t t = 0; t < fit->term_count; t++) {
        if (fit->on_core[t])
            core += rates[t] * fit->x[t];
        else
            uncore += rates[t] * fit->x[t];
    }
    const kw_model_input *input = &fit->rows[r].metered;
    const kw_heavy_load *load = &fit->model->heavy_load;
    const double unloaded = kw_compute_voltage_factor(fit->model, input),
                 excess = kw_compute_heavy_load_excess(
                     fit->model, unloaded, (core * unloaded + uncore) * fit->rows[r].power_w),
                 throttled_excess =
                     input->is_capped || input->is_throttled
                         ? kw_compute_heavy_load_excess(fit->model, unloaded,
                                                        (core + uncore) * fit->rows[r].power_w)
                         : 0,
                 voltage = unloaded + MAX(load->lost_fraction * excess,
                                          load->throttled_fraction * throttled_excess);
    return (row_power){core, voltage, excess, throttled_excess, core * voltage + uncore - 1};
}

/* A row at a known limit is scaled to that limit in prediction. A throttled row without one is not,
 * so heavy_load.throttled_fraction must explain its power. */
static bool has_unknown_limit(const kw_regression *fit, const kw_training_row *row)
{
    return !fit->fits_voltage && row->metered.is_throttled && isnan(row->limit_w);
}

typedef enum { LOST_FRACTION, THROTTLED_FRACTION } heavy_load_parameter;

/* One step of coordinate descent. The errors of power-capped rows go here, where they affect only
 * work near the limit, instead of into the voltage curve. */
static void update_heavy_load(const kw_regression *fit, heavy_load_parameter parameter,
                              double prior_fraction)
{
    const bool is_throttled = parameter == THROTTLED_FRACTION;
    kw_heavy_load *load = &fit->model->heavy_load;
    double *fraction = is_throttled ? &load->throttled_fraction : &load->lost_fraction,
           precision = 0, gradient = 0;
    for (size_t r = 0; r < fit->row_count; r++) {
        if (has_unknown_limit(fit, &fit->rows[r]) != is_throttled)
            continue;
        const row_power power = evaluate_row(fit, r);
        const double slope =
            power.core * (is_throttled ? power.throttled_excess : power.heavy_load_excess);
        precision += fit->weights[r] * slope * slope;
        gradient += fit->weights[r] * slope * power.error;
    }
    const double prior_precision = pow(ROW_SD / HEAVY_LOAD_SD, 2);
    gradient += prior_precision * (*fraction - prior_fraction);
    if (precision > 0)
        *fraction = CLAMP(*fraction - gradient / (precision + prior_precision), 0, 1);
}

/* Sets the equation of row r, and returns its relative error at the current solution. */
static double linearize_row(kw_regression *fit, size_t r)
{
    const kw_model_input *input = &fit->rows[r].metered;
    const double *restrict rates = fit->rates + r * fit->term_count;
    double *restrict equation = fit->equations + r * (fit->unknown_count + 1);
    const row_power power = evaluate_row(fit, r);
    const double core_fraction = power.core, voltage = power.voltage;
    double value = 1;
    for (size_t t = 0; t < fit->term_count; t++)
        equation[t] = rates[t] * (fit->on_core[t] ? voltage : 1);
    double step_fraction;
    const size_t step_index =
        get_step_unknown(fit, kw_find_voltage_step(fit->model, input, &step_fraction));
    memset(equation + fit->term_count, 0, KW_VOLTAGE_STEPS * sizeof *equation);
    for (size_t i = fit->term_count; i <= step_index; i++) {
        equation[i] = core_fraction * (i == step_index ? step_fraction - 1 : -1);
        value += equation[i] * fit->x[i];
    }
    equation[fit->unknown_count] = value;
    return power.error;
}

static void store_solution(const kw_regression *fit, const double *x, kw_model *model)
{
    for (size_t t = 0; t < fit->term_count; t++)
        model->terms[t].coefficient = fit->scale[t] > 0 ? x[t] / fit->scale[t] : 0;
    for (size_t step = KW_VOLTAGE_STEPS; step--;)
        model->voltage_squared[step] = fmax(MIN_VOLTAGE_FACTOR, model->voltage_squared[step + 1] -
                                                                    x[get_step_unknown(fit, step)]);
}

static bool solve_coefficients(const kw_regression *fit, const kw_normal_equations *normal,
                               double *x, kw_model *model)
{
    const bool allows_negative = fit->options.method == KW_OLS || fit->options.method == KW_RIDGE;
    if (!kw_solve_nnls(normal, allows_negative ? fit->term_count : 0, x))
        return false;
    store_solution(fit, x, model);
    return true;
}

/* The coefficients stay fixed while only the smaller of the two heavy_load fractions changes. */
static bool has_converged(const kw_regression *fit, const double *previous_x,
                          const kw_heavy_load *previous_load)
{
    const kw_heavy_load *load = &fit->model->heavy_load;
    if (fabs(load->lost_fraction - previous_load->lost_fraction) > CONVERGED_CHANGE ||
        fabs(load->throttled_fraction - previous_load->throttled_fraction) > CONVERGED_CHANGE)
        return false;
    for (size_t i = 0; i < fit->unknown_count; i++)
        if (fabs(fit->x[i] - previous_x[i]) > CONVERGED_CHANGE)
            return false;
    return true;
}

bool kw_regression_solve(kw_regression *fit, int round_count)
{
    fit->term_count = fit->model->term_count;
    fit->unknown_count = fit->term_count + KW_VOLTAGE_STEPS;
    fit->rates = g_renew(double, fit->rates, fit->row_count * fit->term_count);
    fit->equations = g_renew(double, fit->equations, fit->row_count *(fit->unknown_count + 1));
    fit->weights = g_renew(double, fit->weights, fit->row_count);
    scale_rates(fit);
    build_priors(fit);
    const kw_heavy_load prior_load = fit->model->heavy_load;
    for (int round = 0; round < round_count; round++) {
        const kw_heavy_load previous_load = fit->model->heavy_load;
        if (round && prior_load.power_w[1] > 0) {
            update_heavy_load(fit, LOST_FRACTION, prior_load.lost_fraction);
            update_heavy_load(fit, THROTTLED_FRACTION,
                              fmax(prior_load.lost_fraction, prior_load.throttled_fraction));
        }
        for (size_t r = 0; r < fit->row_count; r++) {
            const double error = linearize_row(fit, r);
            const bool is_linear_loss =
                round && fit->options.method == KW_ROBUST && fabs(error) > HUBER_ERROR;
            fit->weights[r] =
                fit->row_weights[r] * (is_linear_loss ? HUBER_ERROR / fabs(error) : 1);
        }
        kw_normal_copy(&fit->normal, &fit->priors);
        kw_normal_add_rows(&fit->normal, fit->equations, fit->weights, fit->row_count);
        double previous_x[KW_MAX_UNKNOWNS];
        memcpy(previous_x, fit->x, sizeof previous_x);
        if (!solve_coefficients(fit, &fit->normal, fit->x, fit->model))
            return false;
        load_voltage_steps(fit);
        if (round && has_converged(fit, previous_x, &previous_load))
            break;
    }
    return true;
}

bool kw_regression_solve_without(const kw_regression *fit, const kw_nnls_tableau *tableau,
                                 size_t first_row, size_t end_row, kw_model *model)
{
    const double *equations = fit->equations + first_row * (fit->unknown_count + 1);
    double x[KW_MAX_UNKNOWNS];
    if (end_row == first_row + 1 &&
        kw_solve_without_equation(tableau, equations, fit->weights[first_row], x)) {
        store_solution(fit, x, model);
        return true;
    }
    kw_normal_equations normal;
    kw_normal_copy(&normal, &fit->normal);
    g_autofree double *negated = g_new(double, end_row - first_row);
    for (size_t r = first_row; r < end_row; r++)
        negated[r - first_row] = -fit->weights[r];
    kw_normal_add_rows(&normal, equations, negated, end_row - first_row);
    /* For a term that only the removed rows use, the remainder is rounding error. */
    for (size_t t = 0; t < fit->term_count; t++)
        if (normal.gram[t][t] < 1e-9 * fit->normal.gram[t][t])
            normal.gram[t][t] = 0;
    memcpy(x, fit->x, sizeof x);
    return solve_coefficients(fit, &normal, x, model);
}

void kw_bootstrap_coefficients(const kw_regression *fit)
{
    g_autofree size_t *workload_starts = g_new(size_t, fit->row_count + 1);
    size_t workload_count = 0, draw_count = 0;
    for (workload_starts[0] = 0; workload_starts[workload_count] < fit->row_count; workload_count++)
        workload_starts[workload_count + 1] =
            kw_find_workload_end(fit->rows, fit->row_count, workload_starts[workload_count]);
    g_autofree double *drawn_coefficients = g_new(double, fit->term_count *BOOTSTRAP_DRAWS),
                      *multiplicities = g_new(double, workload_count),
                      *weights = g_new(double, fit->row_count);
    g_autofree kw_model *drawn_model = g_memdup2(fit->model, sizeof *drawn_model);
    gsl_rng *rng = gsl_rng_alloc(gsl_rng_taus2);
    for (int attempt = 0; attempt < BOOTSTRAP_DRAWS; attempt++) {
        memset(multiplicities, 0, workload_count * sizeof *multiplicities);
        for (size_t i = 0; i < workload_count; i++)
            multiplicities[gsl_rng_uniform_int(rng, workload_count)]++;
        for (size_t i = 0; i < workload_count; i++)
            for (size_t r = workload_starts[i]; r < workload_starts[i + 1]; r++)
                weights[r] = multiplicities[i] * fit->weights[r];
        kw_normal_equations normal;
        kw_normal_copy(&normal, &fit->priors);
        kw_normal_add_rows(&normal, fit->equations, weights, fit->row_count);
        double x[KW_MAX_UNKNOWNS];
        memcpy(x, fit->x, sizeof x);
        if (!solve_coefficients(fit, &normal, x, drawn_model))
            continue;
        for (size_t t = 0; t < fit->term_count; t++)
            drawn_coefficients[t * BOOTSTRAP_DRAWS + draw_count] =
                drawn_model->terms[t].coefficient;
        draw_count++;
    }
    gsl_rng_free(rng);
    for (size_t t = 0; t < fit->term_count; t++) {
        fit->model->terms[t].coefficient_lo =
            kw_compute_quantile(drawn_coefficients + t * BOOTSTRAP_DRAWS, draw_count, 0.05);
        fit->model->terms[t].coefficient_hi =
            kw_compute_quantile(drawn_coefficients + t * BOOTSTRAP_DRAWS, draw_count, 0.95);
    }
}

void kw_regression_free(kw_regression *fit)
{
    g_free(fit->row_weights);
    g_free(fit->rates);
    g_free(fit->equations);
    g_free(fit->weights);
}
