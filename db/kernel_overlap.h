/* Measures how far two stored runs launched the same kernels. */
#pragma once

#include "db/statement.h"

typedef struct {
    kw_db *db;
    GHashTable *by_gpu; /* gpu_id -> a table from kernel name to its fraction of the kernel time */
} kw_kernel_cache;

kw_kernel_cache kw_kernel_cache_create(kw_db *db);
void kw_kernel_cache_clear(kw_kernel_cache *cache);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_kernel_cache, kw_kernel_cache_clear)

/* Returns the fraction of kernel time in kernels that both GPUs launched, on the GPU where it is
 * lower. A GPU with no kernel is compared by its copies. NAN if either has no timed launch. */
double kw_compute_kernel_overlap(kw_kernel_cache *cache, int64_t first_gpu_id,
                                 int64_t second_gpu_id);
