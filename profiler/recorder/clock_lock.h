/* Sets a GPU's clocks and power limit through kernwatt-clock-keeper, which restores them even if
 * kernwatt is killed. */
#pragma once

#include "common/error.h"

#include <glib.h>

typedef struct {
    GPid pid;
    int socket;
} kw_clock_lock;

/* Starts the helper, and changes no setting. Call kw_clock_lock_close afterwards, even on failure.
 */
bool kw_clock_lock_open(kw_clock_lock *lock, const char *uuid, kw_error *err);

/* 0 selects the GPU's original value. */
typedef struct {
    unsigned core_mhz, mem_mhz, limit_w;
} kw_gpu_setting;

/* Both fail if the GPU does not support `setting`. Only kw_clock_lock_set applies it. */
bool kw_clock_lock_check(kw_clock_lock *lock, kw_gpu_setting setting, kw_error *err);
bool kw_clock_lock_set(kw_clock_lock *lock, kw_gpu_setting setting, kw_error *err);

/* Waits until the original settings are restored. Returns false if that failed. */
bool kw_clock_lock_close(kw_clock_lock *lock, kw_error *err);
