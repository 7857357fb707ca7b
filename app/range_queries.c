#include "app/range_queries.h"

#include "db/range_results.h"
#include "prediction/prediction_set.h"

#include <math.h>

#define SELECTED_RANGES_SQL                                                                        \
    "FROM ranges WHERE run = ?1 AND (?2 IS NULL OR " KW_IS_WITHIN_SQL("path", "?2") ") "

int64_t kw_count_ranges(kw_db *db, const kw_range_query *query)
{
    return kw_db_query_integer(db, "SELECT count(*) " SELECTED_RANGES_SQL,
                               KW_VALUES(KW_INT(query->run), KW_TEXT(query->path)));
}

/* Runs `sql`, followed by the cost columns and by `suffix`. Parameter ?3 is max_count. */
static sqlite3_stmt *query_with_costs(kw_db *db, const kw_range_query *query, int max_count,
                                      GString *sql, const char *suffix)
{
    constexpr size_t FIRST_COST_INDEX = 3;
    kw_value values[FIRST_COST_INDEX + KW_MAX_COST_COLUMNS + 1] = {
        KW_INT(query->run), KW_TEXT(query->path), KW_INT(max_count ? max_count : -1)};
    kw_cost_column costs[KW_MAX_COST_COLUMNS];
    for (size_t c = 0, count = kw_list_cost_columns(query->cost_rates, costs); c < count; c++) {
        g_string_append_printf(sql, ", energy_j * ?%zu AS %s", FIRST_COST_INDEX + c + 1,
                               costs[c].name);
        values[FIRST_COST_INDEX + c] = KW_REAL(costs[c].per_joule);
    }
    return kw_db_query(db, g_intern_string(g_string_append(sql, suffix)->str), values);
}

sqlite3_stmt *kw_query_ranges(kw_db *db, const kw_range_query *query)
{
    g_autoptr(GString) sql = g_string_new(
        "SELECT \"range\", path, depth, gpu, count, launches, time_s, power_w, median_j, p05_j, "
        "p95_j, sd_j, energy_j, energy_lo_j, energy_hi_j, quality, scope, work, energy_per_unit_j");
    return query_with_costs(db, query, 0, sql,
                            " " SELECTED_RANGES_SQL "ORDER BY position LIMIT ?3");
}

sqlite3_stmt *kw_query_top_ranges(kw_db *db, const kw_range_query *query, int max_count)
{
    g_autoptr(GString) sql = g_string_new(
        "WITH top AS MATERIALIZED (SELECT * " SELECTED_RANGES_SQL
        "ORDER BY energy_j DESC LIMIT ?3) "
        "SELECT iif((SELECT count(DISTINCT gpu) FROM top) > 1, substr(gpu, 1, 12) || ' ', '') || "
        "  path AS \"range\", count, time_s / count AS mean_s, power_w, median_j, p05_j, p95_j, "
        "  energy_j, round(100 * (energy_hi_j / energy_j - 1)) AS \"+-%\"");
    if (kw_db_query_integer(db, "SELECT count(work) " SELECTED_RANGES_SQL,
                            KW_VALUES(KW_INT(query->run), KW_TEXT(query->path))))
        g_string_append(sql, ", work, energy_per_unit_j");
    return query_with_costs(
        db, query, max_count, sql,
        ", CASE WHEN quality IS NULL THEN 'no energy' "
        "  WHEN quality NOT IN ('resolved', 'replayed') THEN quality END AS note "
        "FROM top ORDER BY gpu, path || ' > '");
}

/* The result's path is in `strings`, and is NULL on failure. */
static kw_range_result read_range(kw_db *db, int64_t run, const char *range, GStringChunk *strings,
                                  kw_error *err)
{
    g_autofree char *path = kw_find_range_path(db, run, range, err);
    g_autoptr(GArray) results =
        path ? kw_read_range_results(db, run, path, false, strings) : nullptr;
    return results && kw_db_check(db, err) ? g_array_index(results, kw_range_result, 0)
                                           : (kw_range_result){};
}

sqlite3_stmt *kw_validate_range(kw_model_resolver *resolver, int64_t counted_run,
                                int64_t metered_run, const char *range, kw_error *err)
{
    kw_db *db = resolver->db;
    g_auto(kw_prediction_set) predicted = {};
    const kw_predict_options options = {.setting.as_run = true, .stores_rows = true};
    if (!kw_predict_run(resolver, counted_run, options, &predicted, err) ||
        !kw_check_any_energy(&predicted, err))
        return nullptr;
    GStringChunk *strings = predicted.inputs->strings;
    const kw_range_result counted = read_range(db, counted_run, range, strings, err),
                          metered = counted.path ? read_range(db, metered_run, range, strings, err)
                                                 : counted;
    if (!metered.path)
        return nullptr;
    if (isnan(metered.measured_j)) {
        kw_error_set(
            err,
            "the meter cannot measure the range %s of run %lld: its instances must fill the "
            "meter's ticks; choose a range that lasts 0.5 s or more, such as one around a loop",
            metered.path, (long long)metered_run);
        return nullptr;
    }
    /* The two runs can differ in length, so the error is that of one unit. */
    const bool has_work = !isnan(counted.work + metered.work);
    sqlite3_stmt *comparison = kw_db_query(
        db,
        "SELECT path AS \"range\", predicted_j, plus_minus_j, ?3 AS measured_j, ?4 AS per, "
        "  predicted_j / ?5 AS predicted_per_unit_j, ?3 / ?6 AS measured_per_unit_j, "
        "  100 * (predicted_j / ?5 / ?3 * ?6 - 1) AS error_percent, ?7 AS counted_s, "
        "  ?8 AS metered_s, 100 * (predicted_j / ?7 / ?3 * ?8 - 1) AS power_error_percent, scope "
        "FROM (SELECT path, iif(count(energy_j) = count(*), sum(energy_j), NULL) AS predicted_j, "
        "    sum(energy_hi_j - energy_j) AS plus_minus_j, scope FROM ranges "
        "  WHERE run = ?1 AND path = ?2)",
        KW_VALUES(KW_INT(counted_run), KW_TEXT(g_intern_string(counted.path)),
                  KW_REAL(metered.measured_j), KW_TEXT(has_work ? "unit" : "instance"),
                  KW_REAL(has_work ? counted.work : counted.instance_count),
                  KW_REAL(has_work ? metered.work : metered.instance_count),
                  KW_REAL(counted.time_s), KW_REAL(metered.time_s)));
    return kw_db_check(db, err) ? comparison : nullptr;
}
