#include "models/training/fit_timing.h"

#include "common/base.h"
#include "models/power/devices.h"
#include "models/power/timing.h"

#include <glib.h>
#include <gsl/gsl_blas.h>
#include <gsl/gsl_errno.h>
#include <gsl/gsl_multifit_nlinear.h>
#include <gsl/gsl_sort_double.h>
#include <math.h>
#include <stdint.h>

constexpr int MAX_ITERATIONS = 30;
/* The fit ends when two iterations together lower the loss by less than this fraction. A single
 * small step can be one that the trust region shortened. */
constexpr double LOSS_TOLERANCE = 1e-2;
constexpr double FD_STEP = 1e-4;         /* of the finite differences */
constexpr double BOTTLENECK_STEP = 1e-8; /* smaller, since slowdown^norm_exponent multiplies it */
constexpr double HUBER_ERROR = 0.02;     /* the error in log time above which the loss is linear */
constexpr double PRIOR_CORE_LOAD = 0.5;  /* of a unit, in the workload that uses it most */
constexpr double SATURATED_SM_LOAD =
    0.9; /* the same, if that workload is a Hopper micro-benchmark */
constexpr double MIN_WRITE_PEAK_FRACTION = 0.7; /* of the DRAM's peak rate, in a saturating write */

constexpr int MAX_PARAMETERS = 7 + KW_MAX_TERMS + 3 * KW_MAX_KNOTS;

/* A field of the model with a Gaussian prior on its value, or on its logarithm if is_log. */
typedef struct {
    double *field;
    double prior_mean, prior_sd;
    bool is_log;
} parameter;

/* A row that was timed at other clocks than its profile's. */
typedef struct {
    const kw_training_row *row;
    size_t profile_index;
    double weight, log_slowdown;
} observation;

/* The log slowdowns of the two clock domains. */
typedef struct {
    double core, dram;
} slowdowns;

typedef struct {
    kw_model *model;
    observation *observations;
    GArray *rates; /* double: term_count per distinct profile */
    size_t observation_count, profile_count;

    /* The first nonlinear_count parameters determine the bottlenecks. The slowdowns are linear in
     * the others, with the derivatives in `gradients`: observation_count per parameter. */
    parameter parameters[MAX_PARAMETERS];
    size_t parameter_count, nonlinear_count;
    slowdowns *gradients;

    slowdowns *domain_slowdowns; /* per observation, at the parameters last loaded */
    double *errors;              /* likewise: predicted minus measured log slowdown */
    kw_bottlenecks *bottlenecks; /* per profile, likewise */
} timing_fit;

kw_time_model kw_get_prior_timing(void)
{
    return (kw_time_model){.norm_exponent = 5,
                           .dram_core_fraction = 0.5,
                           .latency_weights = {2},
                           .core_exponent = 1,
                           .mem_exponent = 1,
                           .core_mhz = {NAN, NAN},
                           .mem_mhz = {NAN, NAN}};
}

/* The prior is that the busiest workload saturates the DRAM, and that each core unit's highest rate
 * is PRIOR_CORE_LOAD of its capacity. Hopper's micro-benchmarks saturate the SM's units and each
 * direction of the DRAM, and its L2 does not follow the core clock in full. */
static void set_prior_time_model(kw_model *model, const kw_training_row *rows, size_t row_count,
                                 bool adapt, bool has_micro_rows)
{
    model->timing = kw_get_prior_timing();
    double max_rates[KW_MAX_TERMS] = {}, max_dram_rate = 0;
    /* A few rows do not load every unit, but the base model's did, on the same chip. */
    for (size_t t = 0; adapt && t < model->term_count; t++)
        if (model->terms[t].is_throughput && model->terms[t].follows_voltage)
            max_rates[t] = model->terms[t].max_rate;
    for (const kw_training_row *row = rows; row < rows + row_count; row++) {
        if (row > rows && row[-1].profiled.counts == row->profiled.counts)
            continue;
        double rates[KW_MAX_TERMS], dram_rate = 0;
        kw_compute_throughput_rates(model, &row->profiled, rates);
        for (size_t t = 0; t < model->term_count; t++) {
            max_rates[t] = fmax(max_rates[t], rates[t]);
            dram_rate += model->terms[t].follows_voltage ? 0 : rates[t];
        }
        max_dram_rate = fmax(max_dram_rate, dram_rate);
    }
    const bool is_saturated = kw_is_hopper(model->device) && has_micro_rows;
    for (size_t t = 0; t < model->term_count; t++) {
        kw_term *term = &model->terms[t];
        if (max_rates[t] == 0)
            term->time_per_event_s = 0;
        else if (term->follows_voltage)
            term->time_per_event_s =
                (is_saturated && !kw_is_l2_traffic(term) ? SATURATED_SM_LOAD : PRIOR_CORE_LOAD) /
                max_rates[t];
        else if (is_saturated && max_rates[t] > MIN_WRITE_PEAK_FRACTION * max_dram_rate)
            term->time_per_event_s = 1 / max_rates[t];
        else
            term->time_per_event_s = 1 / max_dram_rate;
    }
}

static size_t count_clock_changing_workloads(const kw_training_row *rows, size_t row_count)
{
    size_t workload_count = 0;
    const kw_training_row *previous = nullptr;
    for (size_t r = 0; r < row_count; r++) {
        const kw_training_row *row = &rows[r];
        if (!kw_row_changes_clocks(row))
            continue;
        workload_count += !previous || previous->workload != row->workload;
        previous = row;
    }
    return workload_count;
}

/* Sets a knot at each distinct clock, or at KW_MAX_KNOTS evenly spaced ranks. Overwrites `clocks`.
 */
static void choose_knots(kw_clock_curve *curve, double range_mhz[2], GArray *clocks)
{
    double *mhz = (double *)(void *)clocks->data;
    gsl_sort(mhz, 1, clocks->len);
    size_t distinct_count = 0;
    for (guint i = 0; i < clocks->len; i++)
        if (!distinct_count || mhz[i] > mhz[distinct_count - 1] * (1 + KW_CLOCK_TOLERANCE / 2))
            mhz[distinct_count++] = mhz[i];
    if (distinct_count < 2)
        return;
    curve->knot_count = MIN(distinct_count, KW_MAX_KNOTS);
    for (size_t k = 0; k < curve->knot_count; k++)
        curve->mhz[k] = mhz[k * (distinct_count - 1) / (curve->knot_count - 1)];
    range_mhz[0] = mhz[0];
    range_mhz[1] = mhz[clocks->len - 1];
}

static void choose_all_knots(kw_time_model *timing, const kw_training_row *rows, size_t row_count)
{
    g_autoptr(GArray) core_mhz = g_array_new(FALSE, FALSE, sizeof(double)),
                      mem_mhz = g_array_new(FALSE, FALSE, sizeof(double));
    for (const kw_training_row *row = rows; row < rows + row_count; row++) {
        if (!kw_row_changes_clocks(row))
            continue;
        for (int is_metered = 0; is_metered < 2; is_metered++) {
            const kw_model_input *input = is_metered ? &row->metered : &row->profiled;
            g_array_append_vals(core_mhz, &input->core_mhz, (guint)!isnan(input->core_mhz));
            g_array_append_vals(mem_mhz, &input->mem_mhz, (guint)!isnan(input->mem_mhz));
        }
    }
    choose_knots(&timing->core_curve, timing->core_mhz, core_mhz);
    choose_knots(&timing->dram_curve, timing->mem_mhz, mem_mhz);
    timing->dram_by_core_curve = timing->core_curve;
}

static void collect_observations(timing_fit *fit, const kw_training_row *rows,
                                 const double *weights, size_t row_count)
{
    const kw_training_row *previous = nullptr;
    double total_weight = 0, workload_count = 0;
    for (size_t r = 0; r < row_count; r++) {
        const kw_training_row *row = &rows[r];
        if (!row->is_timed || !kw_row_changes_clocks(row))
            continue;
        if (!previous || previous->profiled.counts != row->profiled.counts) {
            double rates[KW_MAX_TERMS];
            kw_compute_throughput_rates(fit->model, &row->profiled, rates);
            g_array_append_vals(fit->rates, rates, (guint)fit->model->term_count);
            fit->profile_count++;
        }
        workload_count += !previous || previous->workload != row->workload;
        previous = row;
        total_weight += weights[r];
        fit->observations[fit->observation_count++] =
            (observation){.row = row,
                          .profile_index = fit->profile_count - 1,
                          .weight = weights[r],
                          .log_slowdown = log(row->metered.time_s / row->profiled.time_s)};
    }
    /* The errors of a workload's rows are correlated, so together they count as two observations.
     */
    for (size_t i = 0; i < fit->observation_count; i++)
        fit->observations[i].weight *= 2 * workload_count / total_weight / pow(HUBER_ERROR, 2);
}

static void add_parameter(timing_fit *fit, double *field, double prior_sd)
{
    fit->parameters[fit->parameter_count++] =
        (parameter){.field = field, .prior_mean = *field, .prior_sd = prior_sd};
}

static void add_log_parameter(timing_fit *fit, double *field, double prior_sd)
{
    fit->parameters[fit->parameter_count++] = (parameter){
        .field = field, .prior_mean = log(*field), .prior_sd = prior_sd, .is_log = true};
}

static void select_parameters(timing_fit *fit)
{
    kw_time_model *timing = &fit->model->timing;
    add_log_parameter(fit, &timing->norm_exponent, 0.7);
    add_log_parameter(fit, &timing->dram_core_fraction, 0.4);
    for (size_t i = 0; i < KW_COUNT(timing->latency_weights); i++)
        add_parameter(fit, &timing->latency_weights[i], i ? 3 : 2);
    for (size_t t = 0; t < fit->model->term_count; t++) {
        kw_term *term = &fit->model->terms[t];
        if (term->time_per_event_s > 0)
            add_log_parameter(fit, &term->time_per_event_s, term->follows_voltage ? 0.4 : 0.15);
    }
    fit->nonlinear_count = fit->parameter_count;
    add_parameter(fit, &timing->core_exponent, 0.2);
    add_parameter(fit, &timing->mem_exponent, 0.2);
    for (size_t k = 0; k < timing->core_curve.knot_count; k++) {
        add_parameter(fit, &timing->core_curve.log_slowdown[k], 0.1);
        add_parameter(fit, &timing->dram_by_core_curve.log_slowdown[k], 0.2);
    }
    for (size_t k = 0; k < timing->dram_curve.knot_count; k++)
        add_parameter(fit, &timing->dram_curve.log_slowdown[k], 0.05);
}

/* The solver's variables are z-scores: distances from prior_mean in units of prior_sd. */
static void set_parameter(const parameter *target, double z_score)
{
    const double value = target->prior_mean + z_score * target->prior_sd;
    *target->field = target->is_log ? exp(value) : value;
}

static void compute_slowdowns(const timing_fit *fit, slowdowns *results)
{
    for (size_t i = 0; i < fit->observation_count; i++) {
        const kw_model_input *from = &fit->observations[i].row->profiled,
                             *to = &fit->observations[i].row->metered;
        kw_compute_clock_slowdowns(&fit->model->timing, (kw_clocks){from->core_mhz, from->mem_mhz},
                                   (kw_clocks){to->core_mhz, to->mem_mhz}, &results[i].core,
                                   &results[i].dram);
    }
}

static void compute_profile_bottlenecks(const timing_fit *fit, kw_bottlenecks *results)
{
    for (size_t i = 0; i < fit->profile_count; i++)
        results[i] = kw_compute_bottlenecks(
            fit->model, &g_array_index(fit->rates, double, i * fit->model->term_count));
}

/* Observation i's error in log time, with `offset` added to its domain_slowdowns. */
static double compute_error(const timing_fit *fit, size_t i, kw_bottlenecks bottlenecks,
                            slowdowns offset)
{
    return kw_compute_log_slowdown(&fit->model->timing, bottlenecks,
                                   fit->domain_slowdowns[i].core + offset.core,
                                   fit->domain_slowdowns[i].dram + offset.dram) -
           fit->observations[i].log_slowdown;
}

static void load_parameters(const timing_fit *fit, const gsl_vector *z_scores)
{
    for (size_t p = 0; p < fit->parameter_count; p++)
        set_parameter(&fit->parameters[p], gsl_vector_get(z_scores, p));
    compute_slowdowns(fit, fit->domain_slowdowns);
    compute_profile_bottlenecks(fit, fit->bottlenecks);
    for (size_t i = 0; i < fit->observation_count; i++)
        fit->errors[i] = compute_error(fit, i, fit->bottlenecks[fit->observations[i].profile_index],
                                       (slowdowns){});
}

/* The parameters must be at their prior means. */
static void compute_slowdown_gradients(const timing_fit *fit)
{
    compute_slowdowns(fit, fit->domain_slowdowns);
    for (size_t p = fit->nonlinear_count; p < fit->parameter_count; p++) {
        slowdowns *gradients = fit->gradients + (p - fit->nonlinear_count) * fit->observation_count;
        set_parameter(&fit->parameters[p], 1);
        compute_slowdowns(fit, gradients);
        set_parameter(&fit->parameters[p], 0);
        for (size_t i = 0; i < fit->observation_count; i++) {
            gradients[i].core -= fit->domain_slowdowns[i].core;
            gradients[i].dram -= fit->domain_slowdowns[i].dram;
        }
    }
}

/* The factor on observation i's error that makes its square the weighted pseudo-Huber loss. */
static double compute_residual_scale(const timing_fit *fit, size_t i)
{
    return sqrt(2 * fit->observations[i].weight * HUBER_ERROR /
                (hypot(fit->errors[i], HUBER_ERROR) + HUBER_ERROR));
}

/* The residuals are those of the observations, then the parameters' z-scores for the priors. */
static int compute_residuals(const gsl_vector *z_scores, void *context, gsl_vector *residuals)
{
    const timing_fit *fit = context;
    load_parameters(fit, z_scores);
    for (size_t i = 0; i < fit->observation_count; i++)
        gsl_vector_set(residuals, i, fit->errors[i] * compute_residual_scale(fit, i));
    for (size_t p = 0; p < fit->parameter_count; p++)
        gsl_vector_set(residuals, fit->observation_count + p, gsl_vector_get(z_scores, p));
    return GSL_SUCCESS;
}

/* The derivatives of observation i's error with respect to each field of its bottlenecks. */
static kw_bottlenecks compute_bottleneck_gradient(const timing_fit *fit, size_t i)
{
    kw_bottlenecks stepped, gradient;
    double *const fields[][2] = {{&stepped.core, &gradient.core},
                                 {&stepped.dram, &gradient.dram},
                                 {&stepped.latency, &gradient.latency},
                                 {&stepped.core_latency_fraction, &gradient.core_latency_fraction}};
    for (size_t f = 0; f < KW_COUNT(fields); f++) {
        stepped = fit->bottlenecks[fit->observations[i].profile_index];
        *fields[f][0] += BOTTLENECK_STEP;
        *fields[f][1] =
            (compute_error(fit, i, stepped, (slowdowns){}) - fit->errors[i]) / BOTTLENECK_STEP;
    }
    return gradient;
}

/* The chain rule, with finite differences for the bottlenecks and the two slowdowns, through which
 * the parameters act. Only parameter 0, norm_exponent, also affects the errors directly. */
static int compute_jacobian(const gsl_vector *z_scores, void *context, gsl_matrix *jacobian)
{
    const timing_fit *fit = context;
    const size_t n = fit->observation_count;
    load_parameters(fit, z_scores);
    g_autofree kw_bottlenecks *stepped =
        g_new(kw_bottlenecks, fit->nonlinear_count * fit->profile_count);
    g_autofree double *exponent_stepped = g_new(double, n);
    for (size_t p = 0; p < fit->nonlinear_count; p++) {
        set_parameter(&fit->parameters[p], gsl_vector_get(z_scores, p) + FD_STEP);
        compute_profile_bottlenecks(fit, stepped + p * fit->profile_count);
        for (size_t i = 0; !p && i < n; i++)
            exponent_stepped[i] =
                compute_error(fit, i, stepped[fit->observations[i].profile_index], (slowdowns){});
        set_parameter(&fit->parameters[p], gsl_vector_get(z_scores, p));
    }

    gsl_matrix_set_zero(jacobian);
    for (size_t i = 0; i < n; i++) {
        /* The derivative of the residual with respect to the error, divided by the step. */
        const double error = fit->errors[i], factor = fit->observations[i].weight * HUBER_ERROR /
                                                      (hypot(error, HUBER_ERROR) *
                                                       compute_residual_scale(fit, i) * FD_STEP);
        const size_t profile_index = fit->observations[i].profile_index;
        const kw_bottlenecks base = fit->bottlenecks[profile_index],
                             slope = compute_bottleneck_gradient(fit, i);
        double *row = gsl_matrix_ptr(jacobian, i, 0);
        row[0] = factor * (exponent_stepped[i] - error);
        for (size_t p = 1; p < fit->nonlinear_count; p++) {
            const kw_bottlenecks *next = &stepped[p * fit->profile_count + profile_index];
            row[p] = factor * (slope.core * (next->core - base.core) +
                               slope.dram * (next->dram - base.dram) +
                               slope.latency * (next->latency - base.latency) +
                               slope.core_latency_fraction *
                                   (next->core_latency_fraction - base.core_latency_fraction));
        }
        const double core_change =
                         compute_error(fit, i, base, (slowdowns){.core = FD_STEP}) - error,
                     dram_change =
                         compute_error(fit, i, base, (slowdowns){.dram = FD_STEP}) - error;
        for (size_t p = fit->nonlinear_count; p < fit->parameter_count; p++) {
            const slowdowns gradient = fit->gradients[(p - fit->nonlinear_count) * n + i];
            row[p] = factor * (gradient.core * core_change + gradient.dram * dram_change);
        }
    }
    for (size_t p = 0; p < fit->parameter_count; p++)
        gsl_matrix_set(jacobian, n + p, p, 1);
    return GSL_SUCCESS;
}

/* Runs Levenberg-Marquardt from the prior means, and leaves the best parameters loaded. */
static void minimize_loss(timing_fit *fit)
{
    gsl_set_error_handler_off();
    gsl_multifit_nlinear_fdf functions = {.f = compute_residuals,
                                          .df = compute_jacobian,
                                          .n = fit->observation_count + fit->parameter_count,
                                          .p = fit->parameter_count,
                                          .params = fit};
    gsl_multifit_nlinear_parameters settings = gsl_multifit_nlinear_default_parameters();
    settings.solver = gsl_multifit_nlinear_solver_cholesky;

    gsl_multifit_nlinear_workspace *solver =
        gsl_multifit_nlinear_alloc(gsl_multifit_nlinear_trust, &settings, functions.n, functions.p);
    double zeros[MAX_PARAMETERS] = {};
    const gsl_vector_view start = gsl_vector_view_array(zeros, functions.p);
    int status = gsl_multifit_nlinear_init(&start.vector, &functions, solver);
    double previous_losses[2] = {INFINITY, INFINITY};
    for (int iteration = 0; status == GSL_SUCCESS && iteration < MAX_ITERATIONS; iteration++) {
        const double loss = pow(gsl_blas_dnrm2(gsl_multifit_nlinear_residual(solver)), 2);
        if (!(loss < previous_losses[iteration % 2] * (1 - LOSS_TOLERANCE)))
            break;
        previous_losses[iteration % 2] = loss;
        status = gsl_multifit_nlinear_iterate(solver);
    }
    load_parameters(fit, gsl_multifit_nlinear_position(solver));
    gsl_multifit_nlinear_free(solver);
}

void kw_fit_timing(kw_model *model, const kw_training_row *rows, const double *weights,
                   size_t row_count, bool adapt, bool has_micro_rows)
{
    g_autofree observation *observations = g_new(observation, row_count);
    g_autoptr(GArray) rates = g_array_new(FALSE, FALSE, sizeof(double));
    timing_fit fit = {.model = model, .observations = observations, .rates = rates};
    set_prior_time_model(model, rows, row_count, adapt, has_micro_rows);
    /* The clock of an idle GPU drifts between two passes, which says nothing about time. */
    if (count_clock_changing_workloads(rows, row_count) < KW_MIN_SWEPT_WORKLOADS)
        return;
    choose_all_knots(&model->timing, rows, row_count);
    collect_observations(&fit, rows, weights, row_count);
    if (fit.observation_count) {
        select_parameters(&fit);
        const size_t n = fit.observation_count;
        fit.gradients = g_new0(slowdowns, (fit.parameter_count - fit.nonlinear_count) * n);
        fit.domain_slowdowns = g_new0(slowdowns, n);
        fit.errors = g_new0(double, n);
        fit.bottlenecks = g_new0(kw_bottlenecks, fit.profile_count);
        compute_slowdown_gradients(&fit);
        minimize_loss(&fit);

        g_free(fit.gradients);
        g_free(fit.domain_slowdowns);
        g_free(fit.errors);
        g_free(fit.bottlenecks);
    }
}
