/* Predicts energy from a model and its inputs. The functions keep no state. */
#pragma once

#include "common/error.h"
#include "models/power/rates.h"
#include "models/power/timing.h"

/* The 90% bound of the relative error per unit of clock distance, outside the trained range. */
constexpr double KW_UNTRAINED_INTERVAL_SCALE = 0.3;

/* Estimates of disjoint time intervals can be summed with kw_estimate_add. */
typedef struct {
    double time_s, energy_j;
    double term_j[KW_MAX_TERMS];
    double loads[KW_MAX_TERMS]; /* seconds that each term's events take at its max_rate */
    double extrapolated_j;      /* the energy of event rates and clocks outside the trained range */
    double power_capped_j; /* the energy that the power limit determines instead of the model */
    /* After a change of clocks: the half-widths of the 90% intervals of time and of energy saved.
     */
    double time_half_width_s, saving_half_width_j;
    double untrained_j;           /* energy times the clock distance outside the trained range */
    double transfer_half_width_s; /* the part of time_half_width_s that another GPU adds */
    double measured_fraction;     /* of the measured energy that the inputs were scaled to */
    /* From the inputs' kw_thermal_correction: the sums of `share`, of the size of the change, and
     * of the half-width. */
    double thermal_share, thermal_change_j, thermal_half_width_j;
} kw_estimate;

/* Writes an estimate for each of the `count` inputs of one GPU's run. limit_w (NAN if unknown)
 * bounds their mean power; a single kernel may exceed it. */
void kw_predict_energy(const kw_model *model, const kw_model_input *inputs, size_t count,
                       double limit_w, kw_estimate *estimates);

/* The predicted energy and the time of inputs that share a power limit. */
typedef struct {
    double work_j, work_s, idle_j, idle_s;
} kw_limited_sums;

void kw_limited_sums_add(kw_limited_sums *sums, const kw_model_input *input,
                         const kw_estimate *estimate, double fraction);

/* The factor on the work's energy that keeps the mean power within capped_power_w, and at it if the
 * driver reported `is_capped`. NAN if there is no work, or if that report must be stale. */
double kw_compute_limit_factor(const kw_model *model, kw_limited_sums sums, double capped_power_w,
                               bool is_capped);

/* Like kw_predict_energy, at other clocks. If the kernels' mean power exceeds limit_w, the core
 * clock is lowered until it does not, as the driver does. A core clock below the maximum is a lock.
 * Returns the resulting clocks. */
kw_clocks kw_predict_at_clocks(const kw_model *model, const kw_model_input *inputs, size_t count,
                               kw_clocks clocks, double limit_w, kw_estimate *estimates);

/* Like kw_predict_at_clocks, under the power limit that lowers the core clock to core_mhz. Returns
 * that limit; NAN if no kernel has an energy. */
double kw_predict_throttled(const kw_model *model, const kw_model_input *inputs, size_t count,
                            double core_mhz, kw_estimate *estimates);

/* Fails with KW_ERROR_USAGE if a requested clock is too far from the trained ones for the model to
 * describe it. A NAN clock is accepted, and so is any clock of a domain that training never knew.
 */
bool kw_check_model_clocks(const kw_model *model, kw_clocks clocks, kw_error *err);

void kw_estimate_add(kw_estimate *sum, const kw_estimate *addend);

/* Adds `factor` times the addend's time, energy, term energies and extrapolated energy. The factor
 * may be negative. The other fields of `sum` do not change. */
void kw_estimate_add_scaled(kw_estimate *sum, const kw_estimate *addend, double factor);

/* Dynamic energy is that of the terms that are computed from counters. */
double kw_get_dynamic_energy_j(const kw_model *model, const kw_estimate *estimate);
void kw_scale_dynamic_energy(const kw_model *model, kw_estimate *estimate, double factor);

/* From 0 to 1: how much a term's energy varies with the data, if training has not shown that. */
double kw_get_default_data_dependence(const kw_model *model, const kw_term *term);

/* The sum of the terms' energies, each weighted from 0 to 1 by how much it varies with the data. */
double kw_get_data_dependent_energy_j(const kw_model *model, const kw_estimate *estimate);

/* The factor on a term's energy for the `change` of a kw_thermal_correction. It is above 0. */
double kw_compute_correction_factor(const kw_model *model, const kw_term *term, double change);

/* The energy of the terms of one hardware unit, such as "dram"; 0 if the model has none. */
double kw_get_unit_energy_j(const kw_model *model, const kw_estimate *estimate, const char *unit);

/* Writes the model's distinct hardware units in the order of its terms, and returns their count. */
size_t kw_list_units(const kw_model *model, const char *units[KW_MAX_TERMS]);

/* An estimate's time, power and energy with their 90% intervals. No lower bound is below 0. */
typedef struct {
    double time_s, time_lo_s, time_hi_s;
    double power_w, power_lo_w, power_hi_w;
    double energy_j, energy_lo_j, energy_hi_j;
} kw_bounded_estimate;

/* `attribution_uncertainty` is from 0 to 1. A NAN energy gives NAN bounds. */
kw_bounded_estimate kw_bound_estimate(const kw_model *model, const kw_estimate *estimate,
                                      double attribution_uncertainty);

/* The half-widths of the 90% intervals. attribution_uncertainty is from 0 to 1. */
double kw_compute_half_width_w(const kw_model *model, const kw_estimate *estimate,
                               double attribution_uncertainty);
double kw_compute_half_width_j(const kw_model *model, const kw_estimate *estimate,
                               double attribution_uncertainty);

bool kw_is_extrapolated(const kw_estimate *estimate);

/* Returns the term with the highest rate relative to its max_rate; NULL if none reaches half. */
const kw_term *kw_find_bottleneck_term(const kw_model *model, const kw_estimate *estimate);
