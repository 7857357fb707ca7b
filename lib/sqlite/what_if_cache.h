/* Caches the runs, models and predictions of one statement, since a join calls what_if once for
 * each outer row. */
#pragma once

#include "lib/sqlite/what_if_model.h"
#include "prediction/predict_run.h"

typedef struct {
    kw_db *db;
    int change_count; /* sqlite3_total_changes when the cache was created */
    GArray *run_ids;  /* int64_t: the ids of all runs, ascending */
    GHashTable *named_runs, *models[2], *runs, *predictions;
    size_t bytes; /* the approximate size of the cached runs and predictions */
} kw_what_if_cache;

typedef struct {
    guint input_index, item_index;
} kw_row_index;

typedef struct {
    int64_t id;
    kw_requested_model *requested;
    kw_prediction_inputs *inputs; /* NULL if it cannot be predicted */
    char *error_message;          /* set if `inputs` is NULL */
    GArray *row_indices;          /* kw_row_index: one for each result row */
    GHashTable *by_kernel;        /* kernel name -> GArray of kw_row_index */
    guint max_pair_count;         /* the largest number of clock pairs among the GPUs' models */
    GPtrArray *precomputed;       /* for each input, the precomputed values of its model inputs */
} kw_cached_run;

typedef struct {
    const char *quality;
    double core_mhz, mem_mhz;
    kw_bounded_estimate values;
} kw_cached_row;

typedef struct {
    uint64_t id;          /* a hash of the cache key, from which rowids are derived */
    kw_cached_row rows[]; /* one for each item of the input */
} kw_cached_prediction;

/* Caches, runs and predictions are reference-counted with g_rc_box, so they stay valid after
 * eviction. Release a kw_cached_prediction with g_rc_box_release. */
kw_what_if_cache *kw_cache_new(sqlite3 *handle, kw_error *err);
void kw_cache_release(kw_what_if_cache *cache);

/* Cached versions of kw_find_run and kw_requested_model_new. The cache owns the model. */
bool kw_cache_find_run(kw_what_if_cache *cache, const char *number_or_name, int64_t *run,
                       kw_error *err);
kw_requested_model *kw_cache_get_model(kw_what_if_cache *cache, const char *text, bool any_device,
                                       kw_error *err);

kw_cached_run *kw_cache_get_run(kw_what_if_cache *cache, int64_t id, kw_requested_model *requested);
void kw_cached_run_release(kw_cached_run *run);

kw_cached_prediction *kw_cache_get_prediction(kw_what_if_cache *cache, const kw_cached_run *run,
                                              guint input_index, kw_operating_point setting);
