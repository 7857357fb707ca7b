#include "db/range_results.h"

#include <math.h>

/* A range is measured if its instances fill this fraction of the ticks that they overlap, weighted
 * by the overlap. Time with no tick counts as 0. */
constexpr double MIN_FILLED_FRACTION = 0.9;
constexpr int MAX_LISTED_PATHS = 5;

typedef struct {
    double start_s, end_s, power_w;
} meter_tick;

typedef struct {
    double energy_j, overlap_s;
    double filled_s;       /* overlap_s, weighted by the fraction of each tick that it fills */
    guint tick_index;      /* the tick that is being filled */
    double tick_overlap_s; /* of that tick */
} tick_sweep;

/* Joins the first column of the first MAX_LISTED_PATHS rows into `list`. Returns the row count. */
static int list_paths(kw_db *db, sqlite3_stmt *row, GString *list)
{
    int count = 0;
    for (; kw_db_step(db, row); count++)
        if (count <= MAX_LISTED_PATHS)
            g_string_append_printf(list, "%s%s", count ? ", " : "",
                                   count < MAX_LISTED_PATHS ? kw_get_column_text(row, 0) : "...");
    return count;
}

bool kw_match_range_path(kw_db *db, int64_t run, const char *text, char **path, kw_error *err)
{
    g_autoptr(GString) matches = g_string_new("");
    const int match_count =
        list_paths(db,
                   kw_db_query(db,
                               "WITH paths AS (SELECT DISTINCT path FROM card c "
                               "  JOIN nvtx_range r ON r.card = c.id WHERE c.run = ?1) "
                               "SELECT path FROM paths WHERE path = ?2 OR ?2 NOT IN paths "
                               "  AND substr(path, -length(?2) - 3) = ' > ' || ?2",
                               KW_VALUES(KW_INT(run), KW_TEXT(text))),
                   matches);
    *path = match_count == 1 && !db->failed ? g_strdup(matches->str) : nullptr;
    return kw_db_check(db, err) &&
           (match_count <= 1 ||
            kw_fail(err, "run %lld has %d ranges named %s; pass one of their paths: %s",
                    (long long)run, match_count, text, matches->str));
}

bool kw_check_has_ranges(kw_db *db, int64_t run, kw_error *err)
{
    const int64_t range_count = kw_db_query_integer(
        db, "SELECT count(*) FROM card c JOIN nvtx_range r ON r.card = c.id WHERE c.run = ?",
        KW_VALUES(KW_INT(run)));
    return kw_db_check(db, err) &&
           (range_count || kw_fail(err,
                                   "run %lld has no NVTX range; mark a part of the program with "
                                   "torch.cuda.nvtx.range, or nvtxRangePush and nvtxRangePop",
                                   (long long)run));
}

bool kw_check_range_kernels(kw_db *db, int64_t run, kw_error *err)
{
    const int64_t old_count =
        kw_db_query_integer(db,
                            "SELECT count(*) FROM card c JOIN nvtx_range r ON r.card = c.id WHERE "
                            "c.run = ? AND r.gpu_fraction IS NULL",
                            KW_VALUES(KW_INT(run)));
    return kw_db_check(db, err) &&
           (!old_count ||
            kw_fail(err,
                    "run %lld was stored by an earlier kernwatt, without the kernels of its "
                    "ranges, so only a plain predict --by range applies; record it again, or "
                    "import its capture into a new database",
                    (long long)run));
}

char *kw_find_range_path(kw_db *db, int64_t run, const char *text, kw_error *err)
{
    char *path = nullptr;
    if (!kw_check_has_ranges(db, run, err) || !kw_match_range_path(db, run, text, &path, err) ||
        path)
        return path;
    g_autoptr(GString) paths = g_string_new("");
    list_paths(db,
               kw_db_query(db,
                           "SELECT path FROM card c JOIN nvtx_range r ON r.card = c.id "
                           "WHERE c.run = ? GROUP BY path ORDER BY min(depth), min(r.id)",
                           KW_VALUES(KW_INT(run))),
               paths);
    kw_error_set(err, "run %lld has no range %s; it has: %s", (long long)run, text, paths->str);
    return nullptr;
}

/* Returns the GPU's meter_tick array, which `ticks_by_gpu` caches. It omits the counters' power,
 * and is empty if the GPU has no metered energy. */
static const GArray *read_ticks(kw_db *db, GHashTable *ticks_by_gpu, int64_t gpu_id)
{
    enum { START, END, POWER };
    void *key = GSIZE_TO_POINTER((size_t)gpu_id);
    GArray *ticks = g_hash_table_lookup(ticks_by_gpu, key);
    if (ticks)
        return ticks;
    ticks = g_array_new(FALSE, FALSE, sizeof(meter_tick));
    g_hash_table_insert(ticks_by_gpu, key, ticks);
    sqlite3_stmt *row = kw_db_query(db,
                                    "SELECT t_s - time_s / 2, t_s + time_s / 2, power_w - "
                                    "coalesce(p.counting_w, 0) FROM card c "
                                    "JOIN power_sample p ON p.card = c.id WHERE c.id = ? AND "
                                    "coalesce(c.metered_j, c.measured_energy_j) NOT NULL "
                                    "AND power_w NOT NULL AND time_s > 0 ORDER BY t_s",
                                    KW_VALUES(KW_INT(gpu_id)));
    while (kw_db_step(db, row)) {
        const meter_tick tick = {kw_get_column_real(row, START), kw_get_column_real(row, END),
                                 kw_get_column_real(row, POWER)};
        g_array_append_val(ticks, tick);
    }
    return ticks;
}

/* Intervals are added in order, and do not overlap. */
static void add_interval(tick_sweep *sweep, const GArray *ticks, double start_s, double end_s)
{
    for (; sweep->tick_index < ticks->len; sweep->tick_index++, sweep->tick_overlap_s = 0) {
        const meter_tick *tick = &g_array_index(ticks, meter_tick, sweep->tick_index);
        const double overlap_s = fmax(0, fmin(end_s, tick->end_s) - fmax(start_s, tick->start_s));
        sweep->energy_j += overlap_s * tick->power_w;
        sweep->overlap_s += overlap_s;
        sweep->filled_s +=
            overlap_s * (overlap_s + 2 * sweep->tick_overlap_s) / (tick->end_s - tick->start_s);
        sweep->tick_overlap_s += overlap_s;
        if (tick->end_s > end_s)
            return;
    }
}

/* Adds the range's energy on one GPU to `result`: the mean power in its instances, times time_s. */
static void add_measured_energy(kw_db *db, const GArray *ticks, int64_t range_id, double time_s,
                                kw_range_result *result)
{
    enum { START, END };
    tick_sweep sweep = {};
    double covered_until_s = -INFINITY, covered_s = 0;
    for (sqlite3_stmt *row =
             ticks->len ? kw_db_query(db,
                                      "SELECT start_s, coalesce(end_s, start_s + time_s) "
                                      "FROM instance WHERE nvtx_range = ? ORDER BY start_s",
                                      KW_VALUES(KW_INT(range_id)))
                        : nullptr;
         row && kw_db_step(db, row);) {
        const double start_s = fmax(kw_get_column_real(row, START), covered_until_s);
        covered_until_s = fmax(kw_get_column_real(row, END), start_s);
        covered_s += covered_until_s - start_s;
        add_interval(&sweep, ticks, start_s, covered_until_s);
    }
    const double filled_fraction = sweep.filled_s / covered_s,
                 energy_j = filled_fraction >= MIN_FILLED_FRACTION
                                ? time_s * sweep.energy_j / sweep.overlap_s
                                : NAN;
    result->measured_j += energy_j;
    result->resolution_j += fmax(0, 1 - filled_fraction) * energy_j;
}

GArray *kw_read_range_results(kw_db *db, int64_t run, const char *path, bool includes_nested,
                              GStringChunk *strings)
{
    enum { PATH, GPU_ID, RANGE_ID, INSTANCE_COUNT, WORK, TIME };
    GArray *results = g_array_new(FALSE, TRUE, sizeof(kw_range_result));
    g_autoptr(GHashTable) ticks_by_gpu =
        g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)g_array_unref);
    sqlite3_stmt *row =
        kw_db_query(db,
                    "SELECT r.path, c.id, r.id, r.count * coalesce(r.gpu_fraction, 1), "
                    "  nullif(r.gpu_fraction * " KW_MEASURED_WORK_SQL ", 0), "
                    "  (SELECT r.count * sum(weight * time_s) / sum(weight) FROM instance "
                    "   WHERE nvtx_range = r.id) "
                    "FROM card c JOIN nvtx_range r ON r.card = c.id WHERE c.run = ?1 "
                    "AND (?2 IS NULL OR r.path = ?2 OR ?3 AND " KW_IS_WITHIN_SQL(
                        "r.path", "?2") ") "
                                        "ORDER BY r.path || ' > '",
                    KW_VALUES(KW_INT(run), KW_TEXT(path), KW_INT(includes_nested)));
    for (kw_range_result *result = nullptr; kw_db_step(db, row);) {
        const char *row_path = g_string_chunk_insert_const(strings, kw_get_column_text(row, PATH));
        if (!result || result->path != row_path) {
            g_array_set_size(results, results->len + 1);
            result = &g_array_index(results, kw_range_result, results->len - 1);
            result->path = row_path;
        }
        const double time_s = kw_get_column_real(row, TIME);
        result->instance_count += kw_get_column_real(row, INSTANCE_COUNT);
        result->work += kw_get_column_real(row, WORK);
        if (isnan(time_s) || time_s > result->time_s)
            result->time_s = time_s;
        add_measured_energy(db, read_ticks(db, ticks_by_gpu, sqlite3_column_int64(row, GPU_ID)),
                            sqlite3_column_int64(row, RANGE_ID), time_s, result);
    }
    return results;
}
