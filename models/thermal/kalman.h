/* A Kalman filter and smoother, for independent state transitions and one measurement a step. */
#pragma once

#include <stddef.h>

constexpr int KW_KALMAN_STATES = 11;

typedef struct {
    double mean[KW_KALMAN_STATES];
    double covariance[KW_KALMAN_STATES][KW_KALMAN_STATES];
} kw_kalman_state;

typedef struct {
    /* Each state is multiplied by its factor, and gets noise of this variance. */
    double factors[KW_KALMAN_STATES], process_variances[KW_KALMAN_STATES];
    /* The measurement is weights . state plus noise. It is NAN if there is none. */
    double weights[KW_KALMAN_STATES], measurement, noise_variance;

    /* Outputs of kw_kalman_predict. kw_kalman_smooth replaces `state` by the smoothed one. */
    kw_kalman_state state;
    double innovation, innovation_variance;
} kw_kalman_step;

/* Sets the outputs of `step` from the filtered state of the previous one. */
void kw_kalman_predict(const kw_kalman_state *previous, kw_kalman_step *step);

/* Returns the filtered state after a predicted step. */
kw_kalman_state kw_kalman_update(const kw_kalman_step *step);

/* Conditions the state of each predicted step on all measurements. */
void kw_kalman_smooth(kw_kalman_step *steps, size_t step_count);

/* Returns the mean of weights . state, and sets `variance`. */
double kw_kalman_project(const kw_kalman_state *state, const double *weights, double *variance);
