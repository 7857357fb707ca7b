/* Sets the energy of a timed benchmark result: measured, predicted or stated. Each function leaves
 * `result` without an energy if its source does not cover the window. */
#pragma once

#include "app/bench/session.h"

/* Uses the power samples of `gpu_id` from result->started_ns to `end_ns`. */
void kw_set_gpu_meter_energy(kw_db *db, int64_t gpu_id, int64_t end_ns,
                             kw_benchmark_result *result);

/* Uses the external meters of `run` that have this `scope`, over the same interval. */
void kw_set_external_meter_energy(kw_db *db, int64_t run, const char *scope, int64_t end_ns,
                                  kw_benchmark_result *result);

/* Predicts from the counters of `gpu_id`. If that fails, `err` has the cause. */
void kw_set_predicted_energy(kw_db *db, kw_model_resolver *resolver, int64_t gpu_id,
                             kw_benchmark_result *result, kw_error *err);

/* Does nothing for KW_NATIVE, where the host only waits. The stored energy is then the GPU's alone,
 * and compare can still add a host power to it. */
void kw_add_stated_energy(kw_variant variant, double host_power_w, kw_benchmark_result *result);
