/* Shares samplers between the ranks of one job step on one host. The first rank to lock a GPU owns
 * it, and records it until the last rank that uses it has ended. The other, secondary, ranks
 * transfer their launches to the owner.
 *
 * The locks are on a file in the temporary directory, so a killed rank releases them. */
#pragma once

#include "common/error.h"
#include "profiler/capture/job_rank.h"

typedef struct {
    int fd;
    char *directory, *step;
    GPtrArray *owned, *secondary; /* UUIDs; NULL before kw_gpu_locks_open */
} kw_gpu_locks;

/* Blocks other ranks until kw_gpu_locks_unlock_startup, so that no program starts before its GPUs'
 * samplers. Call kw_gpu_locks_close afterwards, even on failure. */
bool kw_gpu_locks_open(kw_gpu_locks *gpu_locks, const kw_rank *rank, kw_error *err);

/* Becomes the owner of the GPU `uuid` for the directory `capture`, or else a secondary rank of it.
 */
bool kw_gpu_locks_acquire(kw_gpu_locks *gpu_locks, const char *uuid, const char *capture,
                          kw_error *err);

void kw_gpu_locks_unlock_startup(const kw_gpu_locks *gpu_locks);

/* Links the tracer streams of `capture` into each owner's capture, and releases the secondary
 * locks. */
bool kw_gpu_locks_transfer_streams(kw_gpu_locks *gpu_locks, const char *capture, kw_error *err);

/* True once no secondary rank uses an owned GPU. New ranks then block until kw_gpu_locks_close. */
bool kw_gpu_locks_try_shutdown(const kw_gpu_locks *gpu_locks);

void kw_gpu_locks_close(kw_gpu_locks *gpu_locks);
