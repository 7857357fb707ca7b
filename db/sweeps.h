/* Stores sweeps, their scenarios, and the runs of each trial. */
#pragma once

#include "db/db.h"

typedef struct {
    const char *plan, *name, *command;
    double host_power_w;
} kw_sweep_plan;

typedef struct {
    int64_t sweep;
    size_t scenario, repeat; /* the index in the grid, from 0; the repeat number, from 1 */
    const char *label;
    const char *const *names, *const *values; /* of the parameters; NULL-terminated */
    int exit_status;
} kw_trial;

/* Returns the id of the latest sweep with this plan hash, or 0. */
int64_t kw_find_sweep(kw_db *db, const char *plan, bool *is_complete);

int64_t kw_store_sweep(kw_db *db, const kw_sweep_plan *plan);
void kw_set_sweep_complete(kw_db *db, int64_t sweep, bool is_complete);

/* Sets is_completed[(repeat - 1) * scenario_count + scenario] for each trial that succeeded. */
void kw_read_completed_trials(kw_db *db, int64_t sweep, size_t scenario_count, size_t repeat_count,
                              bool *is_completed);

/* Links the trial to the runs from first_run to last_run whose host is this machine or NULL.
 * Returns the highest of their ids, or 0. */
int64_t kw_store_trial(kw_db *db, const kw_trial *trial, int64_t first_run, int64_t last_run);

/* Sets the energy of each benchmark result of `run` that has none to the run's mean power
 * multiplied by the result's time_s. */
void kw_prorate_energy(kw_db *db, int64_t run);
