#include "import/capture/store_launches.h"

#include "db/row_batch.h"

static int64_t store_shape(kw_db *db, const kw_shape *shape, int64_t activity_id,
                           int64_t launch_count)
{
    g_autofree char *grid =
        g_strdup_printf("%ux%ux%u", shape->grid[0], shape->grid[1], shape->grid[2]);
    g_autofree char *block =
        g_strdup_printf("%ux%ux%u", shape->block[0], shape->block[1], shape->block[2]);
    return kw_db_execute(
        db,
        "INSERT INTO shape (activity, grid, block, launches, shared_bytes, registers) "
        "VALUES (?, ?, ?, ?, ?, ?)",
        KW_VALUES(KW_INT(activity_id), KW_TEXT(shape->is_copy ? nullptr : grid),
                  KW_TEXT(shape->is_copy ? nullptr : block), KW_INT(launch_count),
                  shape->register_count ? KW_INT(shape->shared_bytes) : KW_NULL,
                  shape->register_count ? KW_INT(shape->register_count) : KW_NULL));
}

int64_t *kw_store_shapes(kw_db *db, const GArray *shapes, const kw_gpu_analysis *result,
                         const int64_t *activity_ids)
{
    const kw_activities *activities = &result->activities;
    int64_t *shape_ids = g_new0(int64_t, result->work.shape_count);
    for (guint s = 0; s < result->work.shape_count; s++)
        if (activities->activity_indexes[s])
            shape_ids[s] = store_shape(db, &g_array_index(shapes, kw_shape, s),
                                       activity_ids[activities->activity_indexes[s]],
                                       activities->launch_counts[s]);
    return shape_ids;
}

static void store_individual_launches(kw_db *db, const kw_launch_trace *work, int64_t run_start_ns,
                                      const int64_t *shape_ids)
{
    static const char insert_sql[] =
        "INSERT OR FAIL INTO launch (shape, start_ns, time_ns, stream) "
        "SELECT c1, c2, c3, c4 FROM " KW_ROW_BATCH_TABLE;
    g_auto(kw_batch_insert) rows = kw_begin_batch_insert(db, insert_sql);
    for (size_t i = 0; i < work->launch_count; i++) {
        const kw_launch *launch = &work->launches[i];
        KW_INSERT_ROW(&rows, KW_INT(shape_ids[launch->shape]),
                      KW_INT(launch->start_ns - run_start_ns), KW_INT(launch->time_ns),
                      KW_INT(launch->stream));
    }
}

void kw_store_launches(kw_db *db, int64_t gpu_id, const kw_capture *capture,
                       const kw_gpu_analysis *result, const int64_t *activity_ids,
                       const int64_t *shape_ids)
{
    const kw_launch_trace *work = &result->work;
    const uint32_t *activity_indexes = result->activities.activity_indexes;
    const int64_t last_id = kw_db_query_integer(db, "SELECT max(id) FROM launch", nullptr);
    store_individual_launches(db, work, capture->span.start_ns, shape_ids);
    kw_db_execute(db, "UPDATE card SET first_launch = ?1 + 1, last_launch = ?1 + ?2 WHERE id = ?3",
                  KW_VALUES(KW_INT(last_id), KW_INT(work->launch_count), KW_INT(gpu_id)));

    for (size_t i = 0; i < work->total_count; i++) {
        const kw_launch_total *total = &work->totals[i];
        kw_db_execute(
            db,
            "INSERT INTO launch_total (activity, start_ns, period_ns, launches, time_ns, "
            "is_estimated) "
            "VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
            "launches = launches + excluded.launches, time_ns = time_ns + excluded.time_ns",
            KW_VALUES(KW_INT(activity_ids[activity_indexes[total->shape]]),
                      KW_INT(total->start_ns - capture->span.start_ns),
                      KW_INT(total->end_ns - total->start_ns), KW_INT(total->launch_count),
                      KW_INT(total->time_ns),
                      KW_INT(kw_is_inside_spans(result->gpu->untraced_spans,
                                                (kw_span){total->start_ns, total->end_ns}))));
    }
}
