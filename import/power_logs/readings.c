#include "import/power_logs/readings.h"

#include "db/row_batch.h"
#include "profiler/capture/energy_counter.h"

#include <math.h>

/* An invalid reading of 0 W is stored with no span. Returns the energy; NAN if there is no span. */
static double insert_readings(kw_batch_insert *rows, int64_t source_id, const GArray *readings,
                              const kw_time_range *spans)
{
    double energy_j = 0;
    bool has_span = false;
    for (guint i = 0, sample = 0; i < readings->len; i++) {
        const kw_reading *reading = &g_array_index(readings, kw_reading, i);
        if (isnan(reading->power_w))
            continue;
        const double start_ns = round(1e9 * spans[i].start_s);
        const double time_ns = round(1e9 * spans[i].end_s) - start_ns;
        KW_INSERT_ROW(rows, KW_INT(source_id), KW_INT(sample), KW_REAL(reading->t_s),
                      isnan(start_ns) ? KW_NULL : KW_INT(start_ns),
                      time_ns > 0 ? KW_INT(time_ns) : KW_NULL, KW_REAL(reading->power_w));
        sample++;
        if (time_ns > 0) {
            energy_j += reading->power_w * time_ns / 1e9;
            has_span = true;
        }
    }
    return has_span ? energy_j : NAN;
}

static void add_coverage_notes(kw_db *db, int64_t run, const char *name,
                               const kw_coverage *coverage)
{
    if (coverage->zero_count)
        kw_add_note(db, run,
                    "%s has readings of 0 W, which count as missing outside the scope rail: %u",
                    name, coverage->zero_count);
    if (coverage->uncovered_s > 0)
        kw_add_note(
            db, run,
            "%s is silent for %.3g of its %.4g s (no valid reading), so it has no total energy",
            name, coverage->uncovered_s, coverage->time_s);
    else if (coverage->interpolated_s > 0)
        kw_add_note(db, run,
                    "%s has no valid reading for %.3g of %.4g s; its power is interpolated there",
                    name, coverage->interpolated_s, coverage->time_s);
}

double kw_store_readings(kw_db *db, int64_t source_id, const GArray *readings, kw_time_range range)
{
    enum { RUN, NAME, IS_RAIL, IS_CHOSEN };
    const kw_value *source_key = KW_VALUES(KW_INT(source_id));
    kw_db_execute(db, "DELETE FROM log_power WHERE source = ?", source_key);
    double energy_j = NAN;
    g_auto(kw_batch_insert) rows = kw_begin_batch_insert(
        db, "INSERT OR FAIL INTO log_power (source, sample, t_s, start_ns, time_ns, power_w) "
            "SELECT c1, c2, c3, c4, c5, c6 FROM " KW_ROW_BATCH_TABLE);
    sqlite3_stmt *row =
        kw_db_query(db, "SELECT run, name, scope IS 'rail', is_chosen FROM log_source WHERE id = ?",
                    source_key);
    while (kw_db_step(db, row)) {
        g_auto(kw_coverage) coverage =
            kw_compute_coverage(&(kw_series){.readings = readings,
                                             .range = range,
                                             .is_zero_valid = sqlite3_column_int(row, IS_RAIL)});
        energy_j = insert_readings(&rows, source_id, readings, coverage.spans);
        if (coverage.uncovered_s > 0)
            energy_j = NAN;
        if (sqlite3_column_int(row, IS_CHOSEN))
            add_coverage_notes(db, sqlite3_column_int64(row, RUN), kw_get_column_text(row, NAME),
                               &coverage);
    }
    return energy_j;
}

void kw_store_log_temperatures(kw_db *db, int64_t source_id, const GArray *readings)
{
    kw_db_execute(db, "DELETE FROM log_temperature WHERE source = ?", KW_VALUES(KW_INT(source_id)));
    g_auto(kw_batch_insert) rows = kw_begin_batch_insert(
        db, "INSERT OR FAIL INTO log_temperature (source, sample, t_s, core_c, memory_c) "
            "SELECT c1, c2, c3, c4, c5 FROM " KW_ROW_BATCH_TABLE);
    for (guint i = 0, sample = 0; i < readings->len; i++) {
        const kw_reading *reading = &g_array_index(readings, kw_reading, i);
        if (reading->core_c == 0)
            continue;
        KW_INSERT_ROW(&rows, KW_INT(source_id), KW_INT(sample), KW_REAL(reading->t_s),
                      KW_REAL(reading->core_c),
                      reading->memory_c > 0 ? KW_REAL(reading->memory_c) : KW_NULL);
        sample++;
    }
}

GArray *kw_read_power_intervals(kw_db *db, int64_t source_id)
{
    enum { START_NS, TIME_NS, POWER_W };
    GArray *intervals = g_array_new(FALSE, FALSE, sizeof(kw_interval));
    sqlite3_stmt *row = kw_db_query(db,
                                    "SELECT start_ns, time_ns, power_w FROM log_power "
                                    "WHERE source = ? AND time_ns > 0 ORDER BY sample",
                                    KW_VALUES(KW_INT(source_id)));
    while (kw_db_step(db, row)) {
        const int64_t start_ns = sqlite3_column_int64(row, START_NS);
        const int64_t time_ns = sqlite3_column_int64(row, TIME_NS);
        const kw_interval interval = {.span = {start_ns, start_ns + time_ns},
                                      .time_s = kw_ns_to_s(time_ns),
                                      .energy_j = kw_ns_to_s(time_ns) *
                                                  sqlite3_column_double(row, POWER_W)};
        g_array_append_val(intervals, interval);
    }
    return intervals;
}
