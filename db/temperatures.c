#include "db/temperatures.h"

#include <math.h>

bool kw_has_temperature_tables(kw_db *db)
{
    return kw_db_query_integer(
        db, "SELECT 1 FROM main.sqlite_schema WHERE name = 'log_temperature'", nullptr);
}

bool kw_has_log_temperatures(kw_db *db, int64_t run)
{
    return kw_db_query_integer(
        db,
        "SELECT 1 FROM log_source s JOIN log_temperature t ON t.source = s.id "
        "WHERE s.run = ? LIMIT 1",
        KW_VALUES(KW_INT(run)));
}

static GArray *read_samples(kw_db *db, const char *sql, int64_t id)
{
    enum { TIME, CORE, MEMORY, FAN, NEIGHBOUR };
    GArray *samples = g_array_new(FALSE, FALSE, sizeof(kw_temperature_sample));
    for (sqlite3_stmt *row = kw_db_query(db, sql, KW_VALUES(KW_INT(id))); kw_db_step(db, row);) {
        const kw_temperature_sample sample = {
            .t_s = kw_get_column_real(row, TIME),
            .celsius = {[KW_CORE_SENSOR] = kw_get_column_real(row, CORE),
                        [KW_MEMORY_SENSOR] = kw_get_column_real(row, MEMORY)},
            .cooling = {[KW_FAN_PERCENT] = sqlite3_column_double(row, FAN),
                        [KW_NEIGHBOUR_C] = sqlite3_column_double(row, NEIGHBOUR)}};
        g_array_append_val(samples, sample);
    }
    return samples;
}

GArray *kw_read_gpu_temperatures(kw_db *db, int64_t gpu_id)
{
    return read_samples(
        db,
        "SELECT t_s, core_c, memory_c, fan_percent, neighbour_c FROM temperature_sample "
        "WHERE card = ? ORDER BY t_s",
        gpu_id);
}

GArray *kw_read_log_temperatures(kw_db *db, int64_t source_id)
{
    return read_samples(db,
                        "SELECT t_s, core_c, memory_c, NULL, NULL FROM log_temperature "
                        "WHERE source = ? AND t_s NOT NULL ORDER BY t_s",
                        source_id);
}

double kw_read_position_offset_c(kw_db *db, int64_t source_id)
{
    double offset_c = NAN;
    sqlite3_stmt *row = kw_db_query(
        db,
        "SELECT avg(iif(id = ?1, lowest_c, NULL)) - avg(iif(id = ?1, NULL, lowest_c)) FROM "
        "(SELECT s.id, min(t.core_c) AS lowest_c FROM log_source s JOIN log_temperature t "
        " ON t.source = s.id WHERE s.run = (SELECT run FROM log_source WHERE id = ?1) GROUP BY "
        "s.id)",
        KW_VALUES(KW_INT(source_id)));
    while (kw_db_step(db, row))
        offset_c = kw_get_column_real(row, 0);
    return offset_c;
}

double *kw_read_period_power(kw_db *db, const char *sql, int64_t id, double origin_s,
                             double period_s, size_t period_count)
{
    enum { START, TIME, POWER };
    constexpr double MIN_COVERED_FRACTION = 0.9;
    double *power_w = g_new0(double, period_count);
    g_autofree double *covered_s = g_new0(double, period_count);
    for (sqlite3_stmt *row = kw_db_query(db, sql, KW_VALUES(KW_INT(id))); kw_db_step(db, row);) {
        const double start_s = sqlite3_column_double(row, START) - origin_s,
                     end_s = start_s + sqlite3_column_double(row, TIME);
        for (size_t p = (size_t)CLAMP(start_s / period_s, 0, (double)period_count);
             p < period_count && (double)p * period_s < end_s; p++) {
            const double overlap_s =
                fmin(end_s, (double)(p + 1) * period_s) - fmax(start_s, (double)p * period_s);
            power_w[p] += overlap_s * kw_get_column_real(row, POWER);
            covered_s[p] += overlap_s;
        }
    }
    for (size_t p = 0; p < period_count; p++)
        power_w[p] =
            covered_s[p] > MIN_COVERED_FRACTION * period_s ? power_w[p] / covered_s[p] : NAN;
    return power_w;
}
