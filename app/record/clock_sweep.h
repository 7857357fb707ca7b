/* Repeats a calibration's metered pass at other clocks and power limits. */
#pragma once

#include "app/record/calibration_pass.h"
#include "profiler/recorder/clock_lock.h"

/* `pass` is the metered pass at the GPU's original settings, and `run` is its stored run. */
bool kw_sweep_clocks(kw_db *db, kw_pass pass, int64_t run, kw_clock_lock *lock, kw_error *err);
bool kw_sweep_power_limits(kw_db *db, kw_pass pass, int64_t run, kw_clock_lock *lock,
                           kw_error *err);
