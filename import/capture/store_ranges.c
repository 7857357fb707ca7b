#include "import/capture/store_ranges.h"

#include "db/row_batch.h"

/* Returns the id of each range of the capture, or 0 if it has no instance on the GPU. The capture
 * lists each range after its parent, and the ids keep that order. */
static int64_t *store_range_names(kw_db *db, int64_t gpu_id, const kw_capture *capture,
                                  const kw_range_count *totals)
{
    int64_t *range_ids = g_new0(int64_t, capture->ranges->len);
    for (guint r = 0; r < capture->ranges->len; r++) {
        const kw_range *range = &g_array_index(capture->ranges, kw_range, r);
        const kw_range_count *total = &totals[r];
        if (total->instance_count)
            range_ids[r] = kw_db_execute(
                db,
                "INSERT INTO nvtx_range (card, name, path, depth, count, work, gpu_fraction) "
                "VALUES (?, ?, ?, ?, ?, ?, ?)",
                KW_VALUES(KW_INT(gpu_id), KW_TEXT(range->name), KW_TEXT(range->path),
                          KW_INT(range->depth), KW_INT(total->instance_count), KW_REAL(total->work),
                          KW_REAL(total->apportioned_count / (double)total->instance_count)));
    }
    return range_ids;
}

static int compare_instance_ranges(const void *left, const void *right)
{
    const uint32_t a = (*(const kw_range_instance *const *)left)->range_index,
                   b = (*(const kw_range_instance *const *)right)->range_index;
    return (a > b) - (a < b);
}

/* Predictions read one range at a time, so its instances get adjacent rows. */
static void store_instances(kw_db *db, int64_t run_start_ns, const kw_gpu_analysis *result,
                            const int64_t *range_ids, const int64_t *counter_ids)
{
    static const char insert_counts_sql[] =
        "INSERT OR FAIL INTO instance_count (instance, counter, value) "
        "SELECT c1, c2, c3 FROM " KW_ROW_BATCH_TABLE;
    const kw_range_instances *ranges = &result->ranges;
    const size_t counter_count = result->gpu->counter_count;
    g_auto(kw_batch_insert) counts = kw_begin_batch_insert(db, insert_counts_sql);
    g_autoptr(GPtrArray) by_range = g_ptr_array_sized_new(ranges->instances->len);
    for (guint i = 0; i < ranges->instances->len; i++)
        g_ptr_array_add(by_range, &g_array_index(ranges->instances, kw_range_instance, i));
    g_ptr_array_sort(by_range, compare_instance_ranges); /* stable */
    for (guint position = 0; position < by_range->len; position++) {
        const kw_range_instance *instance = by_range->pdata[position];
        const size_t i =
            (size_t)(instance - &g_array_index(ranges->instances, kw_range_instance, 0));
        const int64_t id = kw_db_execute(
            db,
            "INSERT INTO instance (nvtx_range, weight, start_s, end_s, time_s, launches, core_mhz, "
            "mem_mhz, capped, doubt, work) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            KW_VALUES(KW_INT(range_ids[instance->range_index]), KW_INT(instance->weight),
                      KW_REAL(kw_ns_to_s(instance->span.start_ns - run_start_ns)),
                      KW_REAL(kw_ns_to_s(instance->span.end_ns - run_start_ns)),
                      KW_REAL(instance->time_s), KW_REAL(instance->launch_count),
                      KW_REAL(instance->core_mhz), KW_REAL(instance->mem_mhz),
                      KW_INT(instance->is_capped), KW_REAL(instance->uncertainty),
                      KW_REAL(instance->work)));
        for (size_t c = 0; c < counter_count; c++)
            KW_INSERT_ROW(&counts, KW_INT(id), KW_INT(counter_ids[c]),
                          KW_REAL(g_array_index(ranges->counts, double, i *counter_count + c)));
    }
}

/* Several processes can have the same range, so a key can occur more than once. */
static void store_range_slices(kw_db *db, const kw_gpu_analysis *result, const int64_t *range_ids,
                               const int64_t *slice_ids)
{
    static const char insert_sql[] =
        "INSERT INTO range_slice (nvtx_range, slice, launches, time_s, count_fraction) "
        "SELECT c1, c2, c3, c4, c5 FROM " KW_ROW_BATCH_TABLE " WHERE true ON CONFLICT DO UPDATE "
        "SET launches = launches + excluded.launches, time_s = time_s + excluded.time_s, "
        "count_fraction = count_fraction + excluded.count_fraction";
    g_auto(kw_batch_insert) rows = kw_begin_batch_insert(db, insert_sql);
    for (guint i = 0; i < result->ranges.slices->len; i++) {
        const kw_range_slice *row = &g_array_index(result->ranges.slices, kw_range_slice, i);
        const kw_slice *slice = result->activities.slices->pdata[row->share.slice_index];
        KW_INSERT_ROW(&rows, KW_INT(range_ids[row->range_index]),
                      KW_INT(slice_ids[row->share.slice_index]), KW_REAL(row->share.launch_count),
                      KW_REAL(row->share.time_s),
                      KW_REAL(slice->work_s > 0 ? row->share.work_s / slice->work_s : 0));
    }
}

void kw_store_ranges(kw_db *db, int64_t gpu_id, const kw_capture *capture,
                     const kw_gpu_analysis *result, const int64_t *counter_ids,
                     const int64_t *slice_ids)
{
    g_autofree int64_t *range_ids = store_range_names(db, gpu_id, capture, result->ranges.totals);
    store_instances(db, capture->span.start_ns, result, range_ids, counter_ids);
    store_range_slices(db, result, range_ids, slice_ids);
}
