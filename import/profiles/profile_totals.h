/* The totals that profile.c accumulates and profile_store.c writes. */
#pragma once

#include "import/reader/importer.h"

/* The number of per-launch values that are stored. Kernels' totals include all values. */
constexpr int KW_MAX_LAUNCH_VALUES = 100000;

typedef struct {
    int64_t counter_id;
    bool is_count;
    double value; /* of the pending launch; NAN if it has none */
} kw_profile_metric;

/* A weighted sum over the launches that have a value. */
typedef struct {
    double sum, weight;
} kw_weighted_sum;

typedef struct {
    int64_t activity_id, gpu_id;
    const void *layout;
    double launch_count, time_s;
    kw_weighted_sum core_mhz, mem_mhz; /* weighted by time */
    GArray *totals;                    /* kw_weighted_sum by metric index, weighted by calls */
    GHashTable *shape_ids;
} kw_profile_kernel;

typedef struct kw_profile {
    kw_import_job *job;
    const char *counter_source;
    int64_t run;
    GChecksum *identity;
    GArray *metrics;         /* kw_profile_metric */
    GArray *pending_metrics; /* size_t: the indices of the pending launch's metrics */
    GPtrArray *kernels;      /* kw_profile_kernel, in file order */
    GPtrArray *notes;
    GHashTable *kernel_by_key, *gpu_ids;
    GHashTable *metric_by_name;    /* the index plus 1 */
    GHashTable *metric_by_address; /* caches metric_by_name, misses too, for string literals */
    GString *key;
    size_t launch_value_count, kernel_value_count;
    int64_t first_launch_id;
    bool is_truncated;
} kw_profile;
