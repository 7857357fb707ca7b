/* Chooses a clock pair or a power limit from the predictions at several. */
#pragma once

#include "models/power/predict.h"

/* The prediction at one clock pair. The half-widths are those of the 90% intervals of its
 * differences from the baseline. */
typedef struct {
    kw_clocks clocks;
    double time_s, energy_j, time_half_width_s, saving_half_width_j;
    double limit_w; /* the power limit that gives these clocks; 0 if they are locked */
} kw_clock_candidate;

void kw_candidate_add_estimate(kw_clock_candidate *candidate, const kw_estimate *estimate);

constexpr int KW_MAX_LIMIT_CANDIDATES = 80;

/* Predicts one GPU's run under power limits in whole watts, from the highest that lowers its clock
 * down to a third of limit_w, which is the recorded limit or NAN. Returns their count. */
size_t kw_list_limit_candidates(const kw_model *model, const kw_model_input *inputs, size_t count,
                                double limit_w,
                                kw_clock_candidate candidates[KW_MAX_LIMIT_CANDIDATES]);

constexpr double KW_DEFAULT_MAX_SLOWDOWN = 0.05;

typedef struct {
    bool minimizes_edp;  /* minimise the energy-delay product instead of energy */
    double max_slowdown; /* the limit on the slowdown's upper bound, as a fraction */
    double host_w;       /* host power, which is added for the duration of the work */
} kw_objective;

/* Fractions of the baseline's energy and time, with the half-widths of their 90% intervals. */
typedef struct {
    double saving, saving_half_width, slowdown, slowdown_half_width;
} kw_relative_change;

kw_relative_change kw_compute_relative_change(const kw_clock_candidate *baseline,
                                              const kw_clock_candidate *candidate,
                                              kw_objective objective);

/* Returns the best candidate whose gain exceeds its median error, which is median_error_fraction of
 * its half-width. Returns `baseline` if there is none. */
const kw_clock_candidate *kw_choose_best_candidate(const kw_clock_candidate *baseline,
                                                   const kw_clock_candidate *candidates,
                                                   size_t count, kw_objective objective,
                                                   double median_error_fraction);

/* True if no other candidate has at most the same time and at most the same energy. */
bool kw_is_pareto_optimal(const kw_clock_candidate *candidate, const kw_clock_candidate *candidates,
                          size_t count, kw_objective objective);
