#include "import/workload_store.h"

#include <math.h>

/* Each combination of device, scope, counter source and power limit has its own row of `card`. A
 * row without counts shares the last one of its device and scope. `gpu_ids` indexes them, because
 * `card` has no index on those columns. */
static int64_t find_or_insert_gpu(kw_db *db, int64_t run, GHashTable *gpu_ids,
                                  const kw_workload_row *row)
{
    const char *source = row->counter_source;
    const double limit_w = source ? row->limit_w : NAN;
    g_autofree char *device_key = g_strconcat(row->scope, " ", row->device, nullptr);
    g_autofree char *key =
        source ? g_strdup_printf("%a\n%s\n%s", limit_w, source, device_key) : g_strdup(device_key);
    int64_t gpu_id = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(gpu_ids, key));
    if (gpu_id)
        return gpu_id;
    gpu_id = kw_db_execute(db,
                           "INSERT INTO card (run, device, scope, counter_source, power_limit_w) "
                           "VALUES (?, ?, ?, ?, ?)",
                           KW_VALUES(KW_INT(run), KW_TEXT(row->device), KW_TEXT(row->scope),
                                     KW_TEXT(source), KW_REAL(limit_w)));
    g_hash_table_insert(gpu_ids, g_steal_pointer(&key), GSIZE_TO_POINTER((size_t)gpu_id));
    g_hash_table_insert(gpu_ids, g_steal_pointer(&device_key), GSIZE_TO_POINTER((size_t)gpu_id));
    return gpu_id;
}

void kw_store_workload_rows(kw_db *db, int64_t run, const kw_workload_row *rows, size_t row_count,
                            const GPtrArray *counter_names)
{
    g_autofree int64_t *counter_ids = g_new(int64_t, counter_names->len);
    for (guint c = 0; c < counter_names->len; c++)
        counter_ids[c] = kw_db_intern_counter(db, counter_names->pdata[c]);
    g_autoptr(GHashTable) gpu_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    /* GPUs with counters are inserted first, so that rows without counts can refer to them. */
    for (const kw_workload_row *row = rows; row < rows + row_count; row++)
        if (row->counter_source)
            find_or_insert_gpu(db, run, gpu_ids, row);
    for (const kw_workload_row *row = rows; row < rows + row_count; row++)
        kw_store_observation(db, find_or_insert_gpu(db, run, gpu_ids, row), &row->observation,
                             counter_ids, counter_names->len);
}
