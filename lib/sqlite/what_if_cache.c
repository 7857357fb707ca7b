#include "lib/sqlite/what_if_cache.h"

#include "models/power/model_file.h"

#include <math.h>

constexpr size_t MAX_CACHE_BYTES = (size_t)256 << 20;
constexpr int ENTRY_BYTES = 160; /* the approximate overhead of a hash table entry */

/* The struct has no padding, so that its bytes can be hashed and compared. */
typedef struct {
    int64_t run;
    const kw_requested_model *requested;
    size_t input_index;
    double core_mhz, mem_mhz, limit_w; /* 0 if not set */
} cache_key;

/* All 64 bits are mixed, since rowids are derived from the hash. */
static uint64_t compute_key_hash(const cache_key *key)
{
    uint64_t words[sizeof *key / sizeof(uint64_t)], hash = 0;
    memcpy(words, key, sizeof words);
    for (size_t i = 0; i < KW_COUNT(words); i++) {
        hash ^= words[i];
        for (int round = 0; round < 2; round++)
            hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
    }
    return hash;
}

static guint hash_key(const void *key)
{
    return (guint)(compute_key_hash(key) >> 32);
}

static gboolean is_same_key(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(cache_key)) == 0;
}

static GHashTable *create_string_table(GDestroyNotify free_value)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value);
}

kw_what_if_cache *kw_cache_new(sqlite3 *handle, kw_error *err)
{
    kw_db *db = kw_db_borrow(handle, err);
    if (!db)
        return nullptr;
    kw_what_if_cache *cache = g_rc_box_new(kw_what_if_cache);
    *cache = (kw_what_if_cache){
        .db = db,
        .change_count = sqlite3_total_changes(handle),
        .run_ids = g_array_new(FALSE, FALSE, sizeof(int64_t)),
        .named_runs = create_string_table(g_free),
        .models = {create_string_table((GDestroyNotify)kw_requested_model_free),
                   create_string_table((GDestroyNotify)kw_requested_model_free)},
        .runs = g_hash_table_new_full(hash_key, is_same_key, g_free,
                                      (GDestroyNotify)kw_cached_run_release),
        .predictions = g_hash_table_new_full(hash_key, is_same_key, g_free, g_rc_box_release)};
    for (sqlite3_stmt *row = kw_db_query(db, "SELECT id FROM run ORDER BY id", nullptr);
         kw_db_step(db, row);)
        g_array_append_vals(cache->run_ids, &(int64_t){sqlite3_column_int64(row, 0)}, 1);
    return cache;
}

static void clear_cache(void *pointer)
{
    kw_what_if_cache *cache = pointer;
    GHashTable *tables[] = {cache->predictions, cache->runs, cache->models[0], cache->models[1],
                            cache->named_runs};
    for (size_t i = 0; i < KW_COUNT(tables); i++)
        g_hash_table_unref(tables[i]);
    g_array_unref(cache->run_ids);
    kw_db_close(cache->db);
}

void kw_cache_release(kw_what_if_cache *cache)
{
    g_rc_box_release_full(cache, clear_cache);
}

bool kw_cache_find_run(kw_what_if_cache *cache, const char *number_or_name, int64_t *run,
                       kw_error *err)
{
    const int64_t *cached_id = g_hash_table_lookup(cache->named_runs, number_or_name);
    if (cached_id)
        *run = *cached_id;
    else if (kw_find_run(cache->db, number_or_name, run, err))
        g_hash_table_insert(cache->named_runs, g_strdup(number_or_name),
                            g_memdup2(run, sizeof *run));
    else
        return false;
    return true;
}

kw_requested_model *kw_cache_get_model(kw_what_if_cache *cache, const char *text, bool any_device,
                                       kw_error *err)
{
    const char *key = text ? text : "";
    kw_requested_model *requested = g_hash_table_lookup(cache->models[any_device], key);
    if (requested)
        return requested;
    requested = kw_requested_model_new(cache->db, text, any_device, err);
    if (requested)
        g_hash_table_insert(cache->models[any_device], g_strdup(key), requested);
    return requested;
}

/* Evicts all runs and predictions first if the cache exceeds MAX_CACHE_BYTES. */
static void insert_entry(kw_what_if_cache *cache, GHashTable *table, const cache_key *key,
                         void *value, size_t bytes)
{
    if (cache->bytes > MAX_CACHE_BYTES) {
        g_hash_table_remove_all(cache->runs);
        g_hash_table_remove_all(cache->predictions);
        cache->bytes = 0;
    }
    cache->bytes += bytes + ENTRY_BYTES;
    g_hash_table_insert(table, g_memdup2(key, sizeof *key), value);
}

/* A join or at_core_mhz = 'all' predicts the same model inputs at many clocks. */
static void precompute_model_inputs(kw_cached_run *run, const kw_prediction_input *input)
{
    kw_input_cache *precomputed = g_new(kw_input_cache, input->model_inputs->len);
    g_ptr_array_add(run->precomputed, precomputed);
    for (guint u = 0; u < input->model_inputs->len; u++)
        kw_precompute_input(&input->gpu->model,
                            &g_array_index(input->model_inputs, kw_model_input, u),
                            &precomputed[u]);
}

/* Indexes the result rows of one input, and returns its approximate size in bytes. */
static size_t index_rows(kw_cached_run *run, guint input_index)
{
    const kw_prediction_input *input =
        &g_array_index(run->inputs->entries, kw_prediction_input, input_index);
    precompute_model_inputs(run, input);
    run->max_pair_count = MAX(run->max_pair_count, input->gpu->clock_pairs->len);
    for (kw_row_index row_index = {input_index, 0}; row_index.item_index < input->items->len;
         row_index.item_index++) {
        g_array_append_val(run->row_indices, row_index);
        const char *kernel =
            g_array_index(input->items, kw_prediction_item, row_index.item_index).kernel;
        if (!kernel)
            continue;
        GArray *same_name_rows = g_hash_table_lookup(run->by_kernel, kernel);
        if (!same_name_rows) {
            same_name_rows = g_array_new(FALSE, FALSE, sizeof row_index);
            g_hash_table_insert(run->by_kernel, (void *)kernel, same_name_rows);
        }
        g_array_append_val(same_name_rows, row_index);
    }
    return input->model_inputs->len *
           (ENTRY_BYTES + sizeof(kw_model_input) + sizeof(kw_input_cache) +
            input->gpu->model.counter_count * sizeof(double));
}

kw_cached_run *kw_cache_get_run(kw_what_if_cache *cache, int64_t id, kw_requested_model *requested)
{
    const cache_key key = {.run = id, .requested = requested};
    kw_cached_run *run = g_hash_table_lookup(cache->runs, &key);
    if (run)
        return g_rc_box_acquire(run);
    kw_error err;
    kw_prediction_inputs *inputs =
        kw_read_prediction_inputs(&requested->resolver, id, (kw_input_options){}, &err);
    run = g_rc_box_new(kw_cached_run);
    *run = (kw_cached_run){.id = id,
                           .requested = requested,
                           .inputs = inputs,
                           .error_message = inputs ? nullptr : g_strdup(err.message),
                           .row_indices = g_array_new(FALSE, FALSE, sizeof(kw_row_index)),
                           .by_kernel = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr,
                                                              (GDestroyNotify)g_array_unref),
                           .precomputed = g_ptr_array_new_with_free_func(g_free)};
    size_t bytes = inputs ? inputs->gpus->len * sizeof(kw_modelled_gpu) : 0;
    for (guint s = 0; inputs && s < inputs->entries->len; s++)
        bytes += index_rows(run, s);
    insert_entry(cache, cache->runs, &key, run, bytes);
    return g_rc_box_acquire(run);
}

static void clear_run(void *pointer)
{
    kw_cached_run *run = pointer;
    g_hash_table_unref(run->by_kernel);
    g_array_unref(run->row_indices);
    g_ptr_array_unref(run->precomputed);
    g_free(run->error_message);
    g_clear_pointer(&run->inputs, kw_prediction_inputs_free);
}

void kw_cached_run_release(kw_cached_run *run)
{
    g_rc_box_release_full(run, clear_run);
}

kw_cached_prediction *kw_cache_get_prediction(kw_what_if_cache *cache, const kw_cached_run *run,
                                              guint input_index, kw_operating_point setting)
{
    const cache_key key = {.run = run->id,
                           .requested = run->requested,
                           .input_index = input_index,
                           .core_mhz = fmax(0, setting.clocks.core_mhz),
                           .mem_mhz = fmax(0, setting.clocks.mem_mhz),
                           .limit_w = fmax(0, setting.limit_w)};
    kw_cached_prediction *prediction = g_hash_table_lookup(cache->predictions, &key);
    if (prediction)
        return g_rc_box_acquire(prediction);
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(kw_prediction));
    kw_predict_items(&g_array_index(run->inputs->entries, kw_prediction_input, input_index),
                     setting, rows);
    const size_t bytes = sizeof *prediction + rows->len * sizeof(kw_cached_row);
    prediction = g_rc_box_alloc(bytes);
    prediction->id = compute_key_hash(&key);
    for (guint r = 0; r < rows->len; r++) {
        const kw_prediction *row = &g_array_index(rows, kw_prediction, r);
        prediction->rows[r] = (kw_cached_row){.quality = row->quality,
                                              .core_mhz = row->core_mhz,
                                              .mem_mhz = row->mem_mhz,
                                              .values = kw_bound_prediction(row)};
    }
    insert_entry(cache, cache->predictions, &key, prediction, bytes);
    return g_rc_box_acquire(prediction);
}
