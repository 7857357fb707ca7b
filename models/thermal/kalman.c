#include "models/thermal/kalman.h"

#include <math.h>

constexpr int N = KW_KALMAN_STATES;

static double compute_dot_product(const double *left, const double *right)
{
    double sum = 0;
    for (int i = 0; i < N; i++)
        sum += left[i] * right[i];
    return sum;
}

double kw_kalman_project(const kw_kalman_state *state, const double *weights, double *variance)
{
    *variance = 0;
    for (int i = 0; i < N; i++)
        *variance += weights[i] * compute_dot_product(state->covariance[i], weights);
    return compute_dot_product(state->mean, weights);
}

void kw_kalman_predict(const kw_kalman_state *previous, kw_kalman_step *step)
{
    for (int i = 0; i < N; i++) {
        step->state.mean[i] = step->factors[i] * previous->mean[i];
        for (int j = 0; j < N; j++)
            step->state.covariance[i][j] =
                step->factors[i] * step->factors[j] * previous->covariance[i][j];
        step->state.covariance[i][i] += step->process_variances[i];
    }
    step->innovation = step->measurement -
                       kw_kalman_project(&step->state, step->weights, &step->innovation_variance);
    step->innovation_variance += step->noise_variance;
}

static void compute_gains(const kw_kalman_step *step, double gains[N])
{
    for (int i = 0; i < N; i++)
        gains[i] = compute_dot_product(step->state.covariance[i], step->weights) /
                   step->innovation_variance;
}

kw_kalman_state kw_kalman_update(const kw_kalman_step *step)
{
    kw_kalman_state state = step->state;
    if (isnan(step->innovation))
        return state;
    double gains[N];
    compute_gains(step, gains);
    for (int i = 0; i < N; i++) {
        state.mean[i] += gains[i] * step->innovation;
        for (int j = 0; j < N; j++)
            state.covariance[i][j] -= gains[i] * gains[j] * step->innovation_variance;
    }
    return state;
}

/* Adds the step's measurement to the gradient and the information matrix in `adjoint`. */
static void add_measurement(const kw_kalman_step *step, kw_kalman_state *adjoint)
{
    double gains[N], products[N], quadratic_form;
    compute_gains(step, gains);
    const double projection = kw_kalman_project(adjoint, gains, &quadratic_form);
    for (int i = 0; i < N; i++)
        products[i] = compute_dot_product(adjoint->covariance[i], gains);
    const double *weights = step->weights;
    for (int i = 0; i < N; i++) {
        adjoint->mean[i] +=
            weights[i] * (step->innovation / step->innovation_variance - projection);
        for (int j = 0; j < N; j++)
            adjoint->covariance[i][j] +=
                weights[i] * weights[j] * (1 / step->innovation_variance + quadratic_form) -
                weights[i] * products[j] - products[i] * weights[j];
    }
}

/* The modified Bryson-Frazier smoother, which inverts no matrix. */
void kw_kalman_smooth(kw_kalman_step *steps, size_t step_count)
{
    kw_kalman_state adjoint = {};
    for (size_t k = step_count; k-- > 0;) {
        kw_kalman_step *step = &steps[k];
        if (!isnan(step->innovation))
            add_measurement(step, &adjoint);
        const kw_kalman_state prior = step->state;
        for (int i = 0; i < N; i++) {
            double products[N];
            for (int j = 0; j < N; j++)
                products[j] = compute_dot_product(adjoint.covariance[j], prior.covariance[i]);
            step->state.mean[i] += compute_dot_product(prior.covariance[i], adjoint.mean);
            for (int j = 0; j < N; j++)
                step->state.covariance[i][j] -= compute_dot_product(prior.covariance[j], products);
        }
        for (int i = 0; i < N; i++) {
            adjoint.mean[i] *= step->factors[i];
            for (int j = 0; j < N; j++)
                adjoint.covariance[i][j] *= step->factors[i] * step->factors[j];
        }
    }
}
