#include "db/kernel_overlap.h"

#include <math.h>

kw_kernel_cache kw_kernel_cache_create(kw_db *db)
{
    return (kw_kernel_cache){.db = db,
                             .by_gpu = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free,
                                                             (GDestroyNotify)g_hash_table_unref)};
}

void kw_kernel_cache_clear(kw_kernel_cache *cache)
{
    g_hash_table_unref(cache->by_gpu);
}

static GHashTable *get_time_fractions(kw_kernel_cache *cache, int64_t gpu_id)
{
    GHashTable *fractions = g_hash_table_lookup(cache->by_gpu, &gpu_id);
    if (fractions)
        return fractions;
    fractions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_hash_table_insert(cache->by_gpu, g_memdup2(&gpu_id, sizeof gpu_id), fractions);
    enum { NAME, FRACTION };
    sqlite3_stmt *row =
        kw_db_query(cache->db,
                    "SELECT name, time_s / sum(time_s) OVER () FROM activity "
                    "WHERE card = ?1 AND name NOT NULL AND time_s > 0 AND (kind = 'kernel' OR"
                    "  NOT EXISTS (SELECT 1 FROM activity WHERE card = ?1 AND kind = 'kernel'))",
                    KW_VALUES(KW_INT(gpu_id)));
    while (kw_db_step(cache->db, row))
        g_hash_table_insert(
            fractions, g_strdup(kw_get_column_text(row, NAME)),
            g_memdup2(&(double){kw_get_column_real(row, FRACTION)}, sizeof(double)));
    return fractions;
}

double kw_compute_kernel_overlap(kw_kernel_cache *cache, int64_t first_gpu_id,
                                 int64_t second_gpu_id)
{
    GHashTable *first = get_time_fractions(cache, first_gpu_id),
               *second = get_time_fractions(cache, second_gpu_id);
    if (!g_hash_table_size(first) || !g_hash_table_size(second))
        return NAN;
    double first_sum = 0, second_sum = 0;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, first);
    for (void *name, *first_fraction; g_hash_table_iter_next(&iterator, &name, &first_fraction);) {
        const double *second_fraction = g_hash_table_lookup(second, name);
        if (second_fraction) {
            first_sum += *(const double *)first_fraction;
            second_sum += *second_fraction;
        }
    }
    return fmin(first_sum, second_sum);
}
