#include "import/capture/store_gpu.h"

#include "db/row_batch.h"
#include "import/capture/store_labels.h"
#include "import/capture/store_launches.h"
#include "import/capture/store_measurement.h"
#include "import/capture/store_observations.h"
#include "import/capture/store_ranges.h"
#include "import/capture/store_temperatures.h"

#include <math.h>

typedef struct {
    kw_db *db;
    const kw_capture *capture;
    int64_t gpu_id;
    size_t counter_count;
    int64_t counter_ids[KW_MAX_COUNTERS];
} store_context;

static double get_run_offset_s(const store_context *store, int64_t t_ns)
{
    return kw_ns_to_s(t_ns - store->capture->span.start_ns);
}

/* Writes the row id of the activity's part in each clock state to `part_ids`. */
static int64_t store_activity(const store_context *store, const kw_activity *activity,
                              uint32_t clock_state_count, int64_t *part_ids)
{
    const int64_t id = kw_db_execute(
        store->db,
        "INSERT INTO activity (card, kind, name, launches, time_s, doubt, traced_fraction) "
        "VALUES (?, ?, ?, ?, ?, ?, ?)",
        KW_VALUES(KW_INT(store->gpu_id), KW_TEXT(activity->kind), KW_TEXT(activity->name),
                  activity->name ? KW_INT(activity->launch_count) : KW_NULL,
                  KW_REAL(activity->time_s), KW_REAL(activity->uncertainty),
                  KW_REAL(1 - (double)activity->estimated_count /
                                  (double)MAX(activity->launch_count, 1))));
    for (uint32_t s = 0; s < clock_state_count; s++) {
        const kw_state_totals *totals = activity->state_totals[s];
        if (!totals)
            continue;
        const kw_gpu_state *state = &totals->state;
        part_ids[s] =
            kw_db_execute(store->db,
                          "INSERT INTO part (activity, time_s, core_mhz, mem_mhz, temperature_c, "
                          "capped) VALUES (?, ?, ?, ?, ?, ?)",
                          KW_VALUES(KW_INT(id), KW_REAL(state->time_s), KW_REAL(state->core_mhz),
                                    KW_REAL(state->mem_mhz), KW_REAL(state->temperature_c),
                                    KW_INT(state->capped_fraction > 0.5)));
        for (size_t c = 0; !isnan(activity->uncertainty) && c < store->counter_count; c++)
            if (isfinite(totals->counts[c]))
                kw_db_execute(store->db,
                              "INSERT INTO part_count (part, counter, value) VALUES (?, ?, ?)",
                              KW_VALUES(KW_INT(part_ids[s]), KW_INT(store->counter_ids[c]),
                                        KW_REAL(totals->counts[c])));
    }
    return id;
}

static void store_gaps(const store_context *store, const GArray *gaps)
{
    for (guint i = 0; i < gaps->len; i++) {
        const kw_gap *gap = &g_array_index(gaps, kw_gap, i);
        kw_db_execute(
            store->db, "INSERT INTO gap (card, start_s, time_s, reason) VALUES (?, ?, ?, ?)",
            KW_VALUES(KW_INT(store->gpu_id), KW_REAL(get_run_offset_s(store, gap->span.start_ns)),
                      KW_REAL(kw_ns_to_s(gap->span.end_ns - gap->span.start_ns)),
                      KW_TEXT(gap->reason)));
    }
}

static kw_value clip_to_run_offset(const store_context *store, int64_t t_ns)
{
    const kw_span run = store->capture->span;
    return KW_REAL(get_run_offset_s(store, CLAMP(t_ns, run.start_ns, run.end_ns)));
}

static void store_counting_intervals(const store_context *store, const GArray *intervals)
{
    for (guint i = 0; i < intervals->len; i++) {
        const kw_counting_interval *interval = &g_array_index(intervals, kw_counting_interval, i);
        if (interval->disabling.end_ns > store->capture->span.start_ns &&
            interval->enabling.start_ns < store->capture->span.end_ns)
            kw_db_execute(store->db,
                          "INSERT OR REPLACE INTO counting_interval (card, start_s, on_s, off_s, "
                          "end_s) VALUES (?, ?, ?, ?, ?)",
                          KW_VALUES(KW_INT(store->gpu_id),
                                    clip_to_run_offset(store, interval->enabling.start_ns),
                                    clip_to_run_offset(store, interval->enabling.end_ns),
                                    clip_to_run_offset(store, interval->disabling.start_ns),
                                    clip_to_run_offset(store, interval->disabling.end_ns)));
    }
}

/* Returns the row id of each slice. `part_ids` is indexed by activity, and then by clock state. */
static int64_t *store_slices(const store_context *store, const kw_activities *activities,
                             const int64_t *part_ids, const int64_t *shape_ids)
{
    static const char insert_counts_sql[] =
        "INSERT OR FAIL INTO slice_count (slice, counter, value) "
        "SELECT c1, c2, c3 FROM " KW_ROW_BATCH_TABLE;
    const size_t state_count = activities->clock_state_count;
    g_autofree guint *slice_counts = g_new0(guint, activities->items->len * state_count);
    for (guint i = 0; i < activities->slices->len; i++) {
        const kw_slice *slice = activities->slices->pdata[i];
        slice_counts[slice->activity_index * state_count + slice->clock_state]++;
    }
    int64_t *slice_ids = g_new(int64_t, activities->slices->len);
    g_auto(kw_batch_insert) counts = kw_begin_batch_insert(store->db, insert_counts_sql);
    for (guint i = 0; i < activities->slices->len; i++) {
        const kw_slice *slice = activities->slices->pdata[i];
        const kw_activity *activity =
            &g_array_index(activities->items, kw_activity, slice->activity_index);
        const size_t part_index = slice->activity_index * state_count + slice->clock_state;
        const bool is_counted = !isnan(activity->uncertainty);
        slice_ids[i] = kw_db_execute(
            store->db, "INSERT INTO slice (part, shape, time_s, uncertainty) VALUES (?, ?, ?, ?)",
            KW_VALUES(KW_INT(part_ids[part_index]),
                      activity->name ? KW_INT(shape_ids[slice->shape_index]) : KW_NULL,
                      KW_REAL(slice->time_s),
                      KW_REAL(activity->name && is_counted ? slice->uncertain_s / slice->time_s
                                                           : activity->uncertainty)));
        for (size_t c = 0; is_counted && slice_counts[part_index] > 1 && c < store->counter_count;
             c++)
            if (isfinite(slice->counts[c]))
                KW_INSERT_ROW(&counts, KW_INT(slice_ids[i]), KW_INT(store->counter_ids[c]),
                              KW_REAL(slice->counts[c]));
    }
    return slice_ids;
}

static double zero_to_nan(uint32_t value)
{
    return value ? (double)value : NAN;
}

void kw_store_gpu(kw_db *db, int64_t run, const kw_capture *capture, const kw_gpu_analysis *result,
                  kw_track_role role)
{
    const kw_capture_gpu *gpu = result->gpu;
    store_context store = {.db = db, .capture = capture, .counter_count = gpu->counter_count};
    store.gpu_id = kw_db_execute(
        db,
        "INSERT INTO card (run, gpu, device, counter_source, power_limit_w, max_core_mhz, "
        "supported_clocks, shared_s, tracer_delay_s) VALUES (?, ?, ?, ?, ?, ?, ?, nullif(?, 0), ?)",
        KW_VALUES(KW_INT(run), KW_TEXT(gpu->uuid), KW_TEXT(gpu->device), KW_TEXT(gpu->source),
                  KW_REAL(zero_to_nan(gpu->attributes.power_limit_mw) / 1000),
                  KW_REAL(zero_to_nan(gpu->attributes.max_core_mhz)),
                  KW_BLOB(gpu->clocks->data, gpu->clocks->len * sizeof(uint32_t)),
                  KW_REAL(result->shared_s), KW_REAL(result->tracer_delay_s)));
    for (size_t c = 0; c < gpu->counter_count; c++)
        store.counter_ids[c] = kw_db_intern_counter(db, gpu->counters[c]);

    const GArray *activities = result->activities.items;
    g_autofree int64_t *activity_ids = g_new0(int64_t, activities->len);
    const uint32_t state_count = result->activities.clock_state_count;
    g_autofree int64_t *part_ids = g_new0(int64_t, (size_t)activities->len *state_count);
    for (guint a = 0; a < activities->len; a++) {
        const kw_activity *activity = &g_array_index(activities, kw_activity, a);
        if (activity->name || activity->time_s > 0)
            activity_ids[a] =
                store_activity(&store, activity, state_count, part_ids + (size_t)a * state_count);
    }
    if (role == KW_PRIMARY_TRACK) {
        g_autofree int64_t *shape_ids = kw_store_shapes(db, capture->shapes, result, activity_ids);
        g_autofree int64_t *slice_ids =
            store_slices(&store, &result->activities, part_ids, shape_ids);
        kw_store_launches(db, store.gpu_id, capture, result, activity_ids, shape_ids);
        if (result->ranges.instances)
            kw_store_ranges(db, store.gpu_id, capture, result, store.counter_ids, slice_ids);
        if (result->label_mixes.shares)
            kw_store_labels(db, store.gpu_id, capture->labels, &result->label_mixes, slice_ids);
    }
    for (guint i = 0; i < result->observations->len; i++)
        kw_store_observation(db, store.gpu_id,
                             &g_array_index(result->observations, kw_observation, i),
                             store.counter_ids, store.counter_count);
    kw_store_temperatures(db, store.gpu_id, capture, result, part_ids);
    store_gaps(&store, result->gaps);
    store_counting_intervals(&store, gpu->counting_intervals);
    kw_store_measurement(db, store.gpu_id, capture->span, &result->measurement);
}
