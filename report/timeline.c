#include "report/timeline.h"

#include "report/bins.h"
#include "report/lists.h"

#include <math.h>

constexpr int MAX_BIN_COUNT = 4000;
constexpr double MIN_BIN_S = 1e-6;
constexpr guint MAX_NAMED_LANE_COUNT = 500;
constexpr size_t MAX_CELL_COUNT = 50'000; /* non-zero values in all lanes, of up to 9 bytes each */
constexpr int MAX_LEVEL = 999;            /* a lane's highest value, as an integer */
constexpr double MIN_BUSY = 1e-9;         /* lower fractions are rounding errors */
constexpr size_t MAX_POWER_BYTES = 300 * KW_KB;

/* Each source is averaged into at most MAX_BIN_COUNT intervals. */
json_t *kw_read_power(kw_db *db, int64_t run, const char *gpu)
{
    enum { SOURCE, SCOPE, COUNTERS_ON, SPAN_S };
    enum { START_S, END_S, POWER_W };
    kw_list sources = kw_list_open(MAX_POWER_BYTES);
    sqlite3_stmt *source = kw_db_query(
        db,
        "SELECT source, scope, counters_on, max(t_s) - min(t_s) AS span_s FROM power_samples "
        "WHERE run = ?1 AND t_s NOT NULL AND (source IS ?2 OR NOT EXISTS (SELECT 1 FROM card "
        "WHERE run = ?1 AND gpu = source)) GROUP BY 1, 2, 3 HAVING count(power_w) "
        "ORDER BY source IS NOT ?2, 1",
        KW_VALUES(KW_INT(run), KW_TEXT(gpu)));
    while (kw_db_step(db, source)) {
        if (kw_list_skip_if_full(&sources))
            continue;
        json_t *series = kw_row_to_json(source), *intervals = json_array();
        sqlite3_stmt *row = kw_db_query(
            db,
            "SELECT min(t_s - coalesce(time_s, 0) / 2), max(t_s + coalesce(time_s, 0) / 2), "
            "coalesce(sum(power_w * time_s) / sum(iif(power_w IS NULL, 0, time_s)), avg(power_w)) "
            "FROM power_samples WHERE run = ? AND source IS ? AND scope IS ? AND counters_on = ? "
            "AND t_s NOT NULL GROUP BY CAST(t_s / ? AS INTEGER) ORDER BY 1",
            KW_VALUES(KW_INT(run), KW_TEXT(kw_get_column_text(source, SOURCE)),
                      KW_TEXT(kw_get_column_text(source, SCOPE)),
                      KW_INT(sqlite3_column_int(source, COUNTERS_ON)),
                      KW_REAL(kw_get_column_real(source, SPAN_S) / MAX_BIN_COUNT)));
        while (kw_db_step(db, row))
            json_array_append_new(
                intervals, json_pack("[ooo]", kw_number_to_json(kw_get_column_real(row, START_S)),
                                     kw_number_to_json(kw_get_column_real(row, END_S)),
                                     kw_number_to_json(kw_get_column_real(row, POWER_W))));
        json_object_set_new(series, "intervals", intervals);
        kw_list_add(&sources, series);
    }
    return kw_list_close(&sources);
}

/* A cell is `stride` consecutive bins; the last may have fewer. Returns the lane's mean in it. */
static double compute_cell_busy(const kw_bins *bins, const kw_lane *lane, size_t first_bin,
                                size_t stride)
{
    const size_t end_bin = MIN(first_bin + stride, bins->bin_count);
    double sum = 0;
    for (size_t b = first_bin; b < end_bin; b++)
        sum += lane->busy[b];
    return sum / (double)(end_bin - first_bin);
}

/* Widens the cells until they fit, since dropping the small ones would falsify a zoomed table. */
static size_t choose_stride(const kw_bins *bins)
{
    for (size_t stride = 1;; stride *= 2) {
        size_t cell_count = 0;
        for (guint i = 0; i < bins->lanes->len; i++)
            for (size_t b = 0; b < bins->bin_count; b += stride)
                cell_count += compute_cell_busy(bins, &g_array_index(bins->lanes, kw_lane, i), b,
                                                stride) > MIN_BUSY;
        if (cell_count <= MAX_CELL_COUNT)
            return stride;
    }
}

/* Returns a Lane, or NULL if it is empty. Each level's rounding error is carried into the next, so
 * that sums are unbiased. */
static json_t *lane_to_json(const kw_bins *bins, const kw_lane *lane, size_t stride)
{
    double max_busy = 0, carry = 0;
    for (size_t b = 0; b < bins->bin_count; b += stride)
        max_busy = fmax(max_busy, compute_cell_busy(bins, lane, b, stride));
    if (max_busy <= MIN_BUSY)
        return nullptr;
    json_t *levels = json_array();
    json_int_t zero_count = 0;
    for (size_t b = 0; b < bins->bin_count; b += stride) {
        const double busy = compute_cell_busy(bins, lane, b, stride),
                     exact_level = busy / max_busy * MAX_LEVEL + carry;
        const json_int_t level = busy > MIN_BUSY ? llround(exact_level) : 0;
        carry = exact_level - (double)level;
        if (level <= 0) {
            zero_count++;
            continue;
        }
        if (zero_count)
            json_array_append_new(levels, json_integer(-zero_count));
        json_array_append_new(levels, json_integer(level));
        zero_count = 0;
    }
    return json_pack("{sf so so}", "scale", max_busy / MAX_LEVEL, "power_w",
                     kw_number_to_json(lane->power_w), "levels", levels);
}

json_t *kw_read_timeline(kw_db *db, int64_t gpu_id, const kw_prediction_input *input,
                         const GPtrArray *names)
{
    g_autoptr(GPtrArray) lane_names = g_ptr_array_new();
    for (guint i = 0; i < MIN(names->len, MAX_NAMED_LANE_COUNT); i++)
        g_ptr_array_add(lane_names, names->pdata[i]);
    g_auto(kw_bins) bins =
        kw_bin_launches_by_name(db, gpu_id, input, MAX_BIN_COUNT, MIN_BIN_S, lane_names);
    if (!bins.bin_count)
        return json_null();
    const size_t stride = choose_stride(&bins);
    json_t *lanes = json_array(), *power = bins.power_w ? json_array() : json_null();
    for (guint i = 0; i < bins.lanes->len; i++) {
        json_t *lane = lane_to_json(&bins, &g_array_index(bins.lanes, kw_lane, i), stride);
        if (lane && i < lane_names->len)
            json_object_set_new(lane, "kernel", json_integer(i));
        if (lane)
            json_array_append_new(lanes, lane);
    }
    for (size_t b = 0; bins.power_w && b < bins.bin_count; b++)
        json_array_append_new(power, kw_number_to_json(bins.power_w[b]));
    return json_pack("{sf sI sI sb so so? so}", "end_s", bins.bin_s * (double)bins.bin_count,
                     "bin_count", (json_int_t)bins.bin_count, "stride", (json_int_t)stride,
                     "is_complete", bins.is_complete, "lanes", lanes, "gaps",
                     bins.power_w ? lane_to_json(&bins, &bins.gaps, stride) : nullptr, "power_w",
                     power);
}
