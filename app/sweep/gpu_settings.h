/* The parameters of a sweep that set the GPUs' clocks and power limit. */
#pragma once

#include "app/sweep/grid.h"
#include "profiler/recorder/sampler_process.h"

enum { KW_GPU_CORE_CLOCK, KW_GPU_MEMORY_CLOCK, KW_GPU_POWER_LIMIT, KW_GPU_SETTING_COUNT };

/* Zero-initialise it. */
typedef struct {
    size_t first_parameter, parameter_count; /* their range in the grid */
    bool is_swept[KW_GPU_SETTING_COUNT];
    GArray *locks; /* kw_clock_lock */
} kw_gpu_settings;

/* Adds a parameter to `grid` for each of the KW_GPU_SETTING_COUNT `value_lists` that is not NULL.
 * Add the other parameters first. */
bool kw_gpu_settings_add(kw_gpu_settings *settings, const char *const *value_lists, kw_grid *grid,
                         kw_error *err);

/* Checks that each GPU of `sampler` supports each value. Changes no setting. */
bool kw_gpu_settings_open(kw_gpu_settings *settings, const kw_grid *grid, const kw_sampler *sampler,
                          kw_error *err);

bool kw_gpu_settings_apply(kw_gpu_settings *settings, const kw_scenario *scenario, kw_error *err);

/* For a forked child, whose copies of the locks' sockets would delay restoring the settings. */
void kw_gpu_settings_close_sockets(const kw_gpu_settings *settings);

/* Waits until the original settings are restored. Call it on failure too. */
bool kw_gpu_settings_restore(kw_gpu_settings *settings, kw_error *err);
