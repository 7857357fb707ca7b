#include "app/range_energies.h"

#include "analysis/metered_total.h"
#include "db/range_results.h"
#include "prediction/slices.h"

#include <math.h>

/* Returns the predicted energy of each part's slices. Free it with g_free. */
static double *sum_slices(const kw_slices *slices, const kw_estimate *estimates)
{
    double *sums_j = g_new0(double, slices->whole->model_inputs->len);
    for (guint s = 0; s < slices->items->len; s++)
        sums_j[g_array_index(slices->items, kw_stored_slice, s).part_index] +=
            estimates[s].energy_j;
    return sums_j;
}

void kw_store_modelled_ranges(kw_db *db, const kw_prediction_input *input,
                              const kw_part_energy *parts)
{
    enum { IS_LAST, SHARE, SHARE_TIME, SHARE_COUNT_FRACTION, RANGE_ID };
    const kw_value *gpu_id = KW_VALUES(KW_INT(input->gpu_id));
    if (!kw_db_query_integer(db, "SELECT count(*) FROM nvtx_range WHERE card = ?", gpu_id))
        return;
    g_autoptr(kw_slices) slices = kw_read_slices(input);
    g_autofree kw_estimate *estimates =
        kw_estimate_slices(slices, (kw_operating_point){.as_run = true}, &(kw_clocks){});
    g_autofree double *predicted_j = sum_slices(slices, estimates);
    double total_half_width_j = 0;
    for (guint p = 0; p < input->model_inputs->len; p++)
        total_half_width_j += parts[p].half_width_j;
    sqlite3_stmt *row =
        kw_db_query(db,
                    "SELECT r.id IS NOT lead(r.id) OVER (ORDER BY r.id), x.slice, x.time_s, "
                    "  x.count_fraction, r.id FROM nvtx_range r "
                    "JOIN range_slice x ON x.nvtx_range = r.id WHERE r.card = ? ORDER BY r.id",
                    gpu_id);
    for (kw_part_energy range = {}; kw_db_step(db, row);) {
        kw_share share;
        if (kw_read_share(slices, row, SHARE, &share)) {
            const guint p =
                g_array_index(slices->items, kw_stored_slice, share.slice_index).part_index;
            const double fraction =
                predicted_j[p] > 0
                    ? kw_estimate_share(slices, estimates, share).energy_j / predicted_j[p]
                    : share.time_fraction *
                          g_array_index(slices->model_inputs, kw_model_input, share.slice_index)
                              .time_s /
                          g_array_index(input->model_inputs, kw_model_input, p).time_s;
            range.energy_j += fraction * parts[p].energy_j;
            range.half_width_j += fraction * parts[p].half_width_j;
        }
        if (!sqlite3_column_int(row, IS_LAST))
            continue;
        /* The total is known, so the range is known as well as the rest of the run. */
        kw_db_execute(db,
                      "UPDATE nvtx_range SET metered_j = ?, metered_half_width_j = ? WHERE id = ?",
                      KW_VALUES(KW_REAL(range.energy_j),
                                KW_REAL(fmin(range.half_width_j,
                                             fabs(total_half_width_j - range.half_width_j))),
                                KW_INT(sqlite3_column_int64(row, RANGE_ID))));
        range = (kw_part_energy){};
    }
}

#define RUN_RANGES_SQL "card IN (SELECT id FROM card WHERE run = ?1) "

/* Returns whether the stored instances of the range `path` are all that it has. */
static bool has_all_instances(kw_db *db, const kw_value *run_and_path)
{
    return kw_db_query_integer(
        db,
        "SELECT min(count = (SELECT count(*) FROM instance WHERE nvtx_range = r.id)) "
        "FROM nvtx_range r WHERE " RUN_RANGES_SQL "AND path = ?2",
        run_and_path);
}

/* The meter's reading is a sum over the GPUs. It replaces a modelled energy only if it is more
 * precise, and not of a sample of instances, which may be from one part of the run. */
static void store_reading(kw_db *db, int64_t run, const kw_range_result *range)
{
    enum { MODELLED_J, HALF_WIDTH_J, GPU_COUNT };
    const kw_value *key = KW_VALUES(KW_INT(run), KW_TEXT(range->path));
    double factor = NAN;
    double half_width_j = NAN;
    int gpu_count = 0;
    for (sqlite3_stmt *row = kw_db_query(
             db,
             "SELECT sum(metered_j), sum(metered_half_width_j), count(*) FROM nvtx_range "
             "WHERE " RUN_RANGES_SQL "AND path = ?2",
             key);
         kw_db_step(db, row);) {
        factor = range->measured_j / kw_get_column_real(row, MODELLED_J);
        half_width_j = kw_get_column_real(row, HALF_WIDTH_J);
        gpu_count = sqlite3_column_int(row, GPU_COUNT);
    }
    const double uncertainty = range->resolution_j / range->measured_j;
    if (isfinite(factor) && range->resolution_j < half_width_j && has_all_instances(db, key))
        kw_db_execute(db,
                      "UPDATE nvtx_range SET metered_j = metered_j * ?3, metered_half_width_j = "
                      "  ?3 * iif(path = ?2, metered_j * ?4, metered_half_width_j) "
                      "WHERE " RUN_RANGES_SQL "AND " KW_IS_WITHIN_SQL("path", "?2"),
                      KW_VALUES(key[0], key[1], KW_REAL(factor), KW_REAL(uncertainty)));
    else if (!isfinite(factor) && gpu_count == 1)
        kw_db_execute(
            db,
            "UPDATE nvtx_range SET metered_j = ?3, metered_half_width_j = ?4 "
            "WHERE " RUN_RANGES_SQL "AND path = ?2",
            KW_VALUES(key[0], key[1], KW_REAL(range->measured_j), KW_REAL(range->resolution_j)));
}

/* A range whose instances are all stored has the counters' mean power between the first and the
 * last. Any other has the run's relative uncertainty. */
static const char add_correction_sql[] =
    "WITH correction AS MATERIALIZED (SELECT r.id, iif(c.counting_w IS NULL, 0, coalesce("
    "    (SELECT c.counting_half_width_w / c.counting_w * (SELECT total(p.counting_w * p.time_s) / "
    "         sum(p.power_w * p.time_s) FROM power_sample p WHERE p.card = c.id "
    "         AND p.t_s + p.time_s / 2 > i.start_s AND p.t_s - p.time_s / 2 < i.end_s) "
    "     FROM (SELECT count(*) AS count, min(start_s) AS start_s, max(end_s) AS end_s "
    "           FROM instance WHERE nvtx_range = r.id) i WHERE i.count = r.count), "
    "    c.metered_half_width_j / c.metered_j)) AS uncertainty "
    "  FROM card c JOIN nvtx_range r ON r.card = c.id WHERE c.run = ?1 AND r.metered_j NOT NULL) "
    "UPDATE nvtx_range SET measured_energy_j = iif(uncertainty < ?2, metered_j, NULL), "
    "  metered_half_width_j = metered_half_width_j + uncertainty * metered_j "
    "FROM correction WHERE correction.id = nvtx_range.id";

void kw_store_measured_ranges(kw_db *db, int64_t run)
{
    g_autoptr(GStringChunk) strings = g_string_chunk_new(4096);
    g_autoptr(GArray) ranges = kw_read_range_results(db, run, nullptr, false, strings);
    for (guint i = 0; i < ranges->len; i++) /* a range precedes those nested in it */
        if (!isnan(g_array_index(ranges, kw_range_result, i).measured_j))
            store_reading(db, run, &g_array_index(ranges, kw_range_result, i));
    kw_db_execute(db, add_correction_sql,
                  KW_VALUES(KW_INT(run), KW_REAL(KW_MAX_CORRECTION_UNCERTAINTY)));
}
