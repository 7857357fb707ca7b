/* Predicts the duration of work at other clocks. */
#pragma once

#include "models/power/model.h"

typedef struct {
    double core_mhz, mem_mhz; /* NAN leaves that clock unchanged */
} kw_clocks;

/* The core-bound, DRAM-bound and latency-bound fractions of time^norm_exponent. */
typedef struct kw_bottlenecks {
    double core, dram, latency;
    double core_latency_fraction; /* the fraction of the latency that follows the core clock */
} kw_bottlenecks;

bool kw_is_dram_traffic(const kw_term *term);
bool kw_is_l2_traffic(const kw_term *term);

/* Writes each term's rate at the maximum clocks; 0 for terms that cannot be a bottleneck. */
void kw_compute_throughput_rates(const kw_model *model, const kw_model_input *input, double *rates);
kw_bottlenecks kw_compute_bottlenecks(const kw_model *model, const double *rates);

/* The log slowdown of the work, given the log slowdowns of the core and DRAM clock domains. */
double kw_compute_log_slowdown(const kw_time_model *timing, kw_bottlenecks bottlenecks,
                               double log_core, double log_dram);

/* Writes the log slowdowns of the core and DRAM clock domains between two clock pairs. */
void kw_compute_clock_slowdowns(const kw_time_model *timing, kw_clocks from, kw_clocks to,
                                double *log_core, double *log_dram);

typedef struct {
    double events[KW_MAX_TERMS];
    kw_bottlenecks bottlenecks;
} kw_input_cache;

/* Computes the clock-independent values of an input that is predicted many times, and points the
 * input to `cache`. The cache is valid until the model's terms or timing change. */
void kw_precompute_input(const kw_model *model, kw_model_input *input, kw_input_cache *cache);

/* Returns the input for the same work at other clocks. Idle time depends on the host, and does not
 * change. */
kw_model_input kw_scale_input_to_clocks(const kw_model *model, const kw_model_input *input,
                                        kw_clocks clocks);

/* True if training saw workloads at core clocks far enough apart to fit the time model. */
bool kw_has_clock_training(const kw_model *model);

/* The Euclidean distance between two inputs' log clocks. Prediction errors grow with it. */
double kw_compute_clock_distance(const kw_model_input *from, const kw_model_input *to);

/* The part of the clock distance that lies outside the clock ranges of the timing data. */
double kw_compute_untrained_distance(const kw_model *model, const kw_model_input *from,
                                     const kw_model_input *to);
