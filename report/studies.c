#include "report/studies.h"

#include "report/clocks.h"

constexpr size_t MAX_RUNS_BYTES = 200 * KW_KB;
constexpr size_t MAX_CURVES_BYTES = 400 * KW_KB;
constexpr size_t MAX_MODELS_BYTES = 550 * KW_KB;
constexpr size_t MAX_RESIDUALS_BYTES = 170 * KW_KB;
constexpr size_t MAX_WORST_BYTES = 30 * KW_KB;
constexpr size_t MAX_BENCHMARKS_BYTES = 400 * KW_KB;

static const char runs_sql[] =
    "SELECT run, name, device, started_at, time_s, measured_energy_j, predicted_energy_j, scope, "
    "counter_source FROM runs ORDER BY run DESC";

/* The latest result of each case that did not fail. SHOC prints the standard deviation over
 * its ranks as a test, which is no result. */
static const char benchmarks_sql[] =
    "SELECT max(b.run) AS run, b.benchmark, b.size, b.device, b.variant, s.label AS scenario, "
    "b.time_s, b.gflops, iif(b.throughput_unit = 'GB/s', b.throughput, NULL) AS gb_per_s, "
    "b.throughput, b.throughput_unit, b.energy_j, b.power_w, b.gflops_per_w, b.gb_per_j, "
    "b.energy_from, b.scope "
    "FROM benchmark_results b LEFT JOIN trial_run l ON l.run = b.run "
    "LEFT JOIN trial t ON t.id = l.trial LEFT JOIN scenario s ON s.id = t.scenario "
    "WHERE b.passed IS NOT 0 AND coalesce(t.exit_status, 0) = 0 "
    "AND b.benchmark NOT GLOB '*(stddev)' "
    "GROUP BY 2, 3, 4, 5, 6, b.scope ORDER BY 2, 3, s.position, 4, 5";

static const char worst_workloads_sql[] =
    "SELECT workload, 100 * avg(abs(y / x - 1)) AS error_percent, "
    "100 * avg(y / x - 1) AS bias_percent, avg(x) AS measured_w, avg(y) AS predicted_w "
    "FROM (SELECT o.workload, o.power_w AS x, iif(?2, r.held_out_w, r.predicted_w) AS y "
    "  FROM residual r JOIN observation o ON o.id = r.observation WHERE r.model = ?1) "
    "WHERE y NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10";

/* Reads the model last trained for each device, counter source and scope, whether or not it became
 * the default. Each training reinserts its residuals, so their rowids give the order. */
static json_t *read_models(kw_db *db)
{
    enum { MODEL_ID = 0, HELD_OUT_COUNT = 5 };
    kw_list models = kw_list_open(MAX_MODELS_BYTES);
    sqlite3_stmt *row = kw_db_query(
        db,
        "SELECT m.id, m.name, m.device, m.counter_source, m.scope, count(r.held_out_w) AS held_out,"
        "100 * avg(abs(r.held_out_w / o.power_w - 1)) AS error_percent "
        "FROM model m JOIN residual r ON r.model = m.id "
        "JOIN observation o ON o.id = r.observation WHERE m.id IN (SELECT model FROM ("
        "  SELECT model, max(residual.rowid) FROM residual JOIN model t ON t.id = model"
        "  GROUP BY t.device, t.counter_source, t.scope)) "
        "GROUP BY m.id ORDER BY max(r.rowid) DESC",
        nullptr);
    while (kw_db_step(db, row)) {
        if (kw_list_skip_if_full(&models))
            continue;
        json_t *model = kw_row_to_json(row);
        const kw_value *parameters = KW_VALUES(KW_INT(sqlite3_column_int64(row, MODEL_ID)),
                                               KW_INT(sqlite3_column_int64(row, HELD_OUT_COUNT)));
        json_object_set_new(model, "worst",
                            kw_query_list(db, worst_workloads_sql, parameters, MAX_WORST_BYTES));
        /* Ordered by a hash of the id, so that the rows within the budget are an unbiased sample.
         */
        json_object_set_new(
            model, "residuals",
            kw_query_list(db,
                          "SELECT o.workload, round(o.core_mhz) AS mhz, o.power_w AS x, "
                          "iif(?2, r.held_out_w, r.predicted_w) AS y FROM residual r JOIN "
                          "observation o ON o.id = r.observation WHERE r.model = ?1 AND "
                          "y NOT NULL ORDER BY o.id * 2654435761 % 4294967296",
                          parameters, MAX_RESIDUALS_BYTES));
        kw_list_add(&models, model);
    }
    return kw_list_close(&models);
}

json_t *kw_read_overview(kw_db *db)
{
    return json_pack("{so so so so}", "runs", kw_query_list(db, runs_sql, nullptr, MAX_RUNS_BYTES),
                     "curves", kw_read_measured_curves(db, MAX_CURVES_BYTES), "models",
                     read_models(db), "benchmarks",
                     kw_query_list(db, benchmarks_sql, nullptr, MAX_BENCHMARKS_BYTES));
}
