#include "import/capture/store_temperatures.h"

#include "db/row_batch.h"

#include <math.h>

/* The readings just outside the run give the temperatures at its start and end. */
constexpr int64_t MARGIN_NS = 2 * KW_S;

static kw_value reading_to_value(int32_t celsius)
{
    return celsius > 0 ? KW_INT(celsius) : KW_NULL;
}

static void store_readings(kw_db *db, int64_t gpu_id, kw_span run, const GArray *readings)
{
    g_auto(kw_batch_insert) rows = kw_begin_batch_insert(
        db, "INSERT OR REPLACE INTO temperature_sample (card, t_s, core_c, memory_c, fan_percent, "
            "neighbour_c) SELECT c1, c2, c3, c4, c5, c6 FROM " KW_ROW_BATCH_TABLE);
    for (guint i = 0; i < readings->len; i++) {
        const kw_rec_temperatures *reading = &g_array_index(readings, kw_rec_temperatures, i);
        if (reading->t_ns > run.start_ns - MARGIN_NS && reading->t_ns < run.end_ns + MARGIN_NS)
            KW_INSERT_ROW(&rows, KW_INT(gpu_id), KW_REAL(kw_ns_to_s(reading->t_ns - run.start_ns)),
                          reading_to_value(reading->core_c), reading_to_value(reading->memory_c),
                          reading->has_fan ? KW_INT(reading->fan_percent) : KW_NULL,
                          reading_to_value(reading->neighbour_c));
    }
}

static void store_periods(kw_db *db, int64_t gpu_id, const kw_gpu_analysis *result,
                          const int64_t *part_ids)
{
    const GArray *shares = result->periods.shares;
    kw_db_execute(db, "UPDATE card SET period_s = ?, thermal_calibration = ? WHERE id = ?",
                  KW_VALUES(KW_REAL(result->periods.period_s),
                            KW_TEXT(result->gpu->thermal_calibration), KW_INT(gpu_id)));
    g_auto(kw_batch_insert) rows =
        kw_begin_batch_insert(db, "INSERT OR FAIL INTO part_period (part, position, time_s) "
                                  "SELECT c1, c2, c3 FROM " KW_ROW_BATCH_TABLE);
    for (guint i = 0; i < shares->len; i++) {
        const kw_period_share *share = &g_array_index(shares, kw_period_share, i);
        const int64_t part_id =
            part_ids[(size_t)share->activity_index * result->activities.clock_state_count +
                     share->clock_state];
        if (part_id)
            KW_INSERT_ROW(&rows, KW_INT(part_id), KW_INT(share->period), KW_REAL(share->time_s));
    }
}

static void store_period_counts(kw_db *db, int64_t gpu_id, const kw_gpu_analysis *result)
{
    const size_t counter_count = result->gpu->counter_count;
    const GArray *counts = result->periods.counts;
    int64_t counter_ids[KW_MAX_COUNTERS];
    for (size_t c = 0; c < counter_count; c++)
        counter_ids[c] = kw_db_intern_counter(db, result->gpu->counters[c]);
    g_auto(kw_batch_insert) rows =
        kw_begin_batch_insert(db, "INSERT OR FAIL INTO period_count (period, counter, value) "
                                  "SELECT c1, c2, c3 FROM " KW_ROW_BATCH_TABLE);
    for (size_t p = 0; p * counter_count < counts->len; p++) {
        const int64_t id = kw_db_execute(db, "INSERT INTO period (card, position) VALUES (?, ?)",
                                         KW_VALUES(KW_INT(gpu_id), KW_INT(p)));
        const double *values = &g_array_index(counts, double, p *counter_count);
        for (size_t c = 0; c < counter_count; c++)
            if (isfinite(values[c]))
                KW_INSERT_ROW(&rows, KW_INT(id), KW_INT(counter_ids[c]), KW_REAL(values[c]));
    }
}

static void store_window_spans(kw_db *db, int64_t gpu_id, const kw_capture *capture)
{
    for (guint i = 0; i < capture->windows->len; i++) {
        const kw_window *window = &g_array_index(capture->windows, kw_window, i);
        kw_db_execute(
            db, "UPDATE observation SET start_s = ?, end_s = ? WHERE card = ? AND workload = ?",
            KW_VALUES(KW_REAL(kw_ns_to_s(window->span.start_ns - capture->span.start_ns)),
                      KW_REAL(kw_ns_to_s(window->span.end_ns - capture->span.start_ns)),
                      KW_INT(gpu_id), KW_TEXT(window->name)));
    }
}

void kw_store_temperatures(kw_db *db, int64_t gpu_id, const kw_capture *capture,
                           const kw_gpu_analysis *result, const int64_t *part_ids)
{
    store_readings(db, gpu_id, capture->span, result->gpu->temperatures);
    store_window_spans(db, gpu_id, capture);
    if (!result->periods.shares)
        return;
    store_periods(db, gpu_id, result, part_ids);
    store_period_counts(db, gpu_id, result);
}
