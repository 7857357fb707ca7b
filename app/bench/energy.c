#include "app/bench/energy.h"

#include "app/host_power.h"
#include "db/counter_values.h"
#include "models/numeric/confidence_interval.h"
#include "models/power/model_file.h"
#include "models/power/predict.h"

#include <math.h>

static void set_energy(kw_benchmark_result *result, double power_w, double power_sd_w,
                       const char *source, const char *scope)
{
    result->energy_j = power_w * result->time_s;
    if (isnan(result->energy_j))
        return;
    result->energy_sd_j =
        hypot(power_sd_w * result->time_s, power_w * result->time_sd_s / sqrt(result->repeats));
    result->energy_from = source;
    result->scope = g_intern_string(scope);
}

void kw_set_gpu_meter_energy(kw_db *db, int64_t gpu_id, int64_t end_ns, kw_benchmark_result *result)
{
    enum { POWER, VARIANCE, SCOPE };
    sqlite3_stmt *row =
        kw_db_query(db,
                    "SELECT o.power_w, avg((p.power_w - o.power_w) * (p.power_w - o.power_w)) /"
                    "  (count(p.power_w) - 1), c.scope "
                    "FROM card c JOIN run r ON r.id = c.run JOIN observation o ON o.card = c.id "
                    "JOIN power_sample p ON p.card = c.id "
                    "WHERE c.id = ?1 AND p.t_s - p.time_s / 2 >= (?2 - r.started_ns) / 1e9"
                    "  AND p.t_s + p.time_s / 2 <= (?3 - r.started_ns) / 1e9",
                    KW_VALUES(KW_INT(gpu_id), KW_INT(result->started_ns), KW_INT(end_ns)));
    while (kw_db_step(db, row))
        set_energy(result, kw_get_column_real(row, POWER), sqrt(kw_get_column_real(row, VARIANCE)),
                   "measured", kw_get_column_text(row, SCOPE));
}

void kw_set_external_meter_energy(kw_db *db, int64_t run, const char *scope, int64_t end_ns,
                                  kw_benchmark_result *result)
{
    enum { POWER, VARIANCE };
    sqlite3_stmt *row = kw_db_query(
        db,
        "SELECT iif(min(readings) >= 3, sum(power_w), NULL), sum(variance) FROM ("
        "  SELECT sum(p.power_w * p.time_ns) / sum(p.time_ns) AS power_w, count(*) AS readings,"
        "    (avg(p.power_w * p.power_w) - avg(p.power_w) * avg(p.power_w)) / (count(*) - 1)"
        "    AS variance FROM run r JOIN log_source s ON s.run = r.id"
        "  LEFT JOIN log_power p ON p.source = s.id AND s.energy_j NOT NULL"
        "    AND p.start_ns >= ?3 - r.started_ns AND p.start_ns + p.time_ns <= ?4 - r.started_ns"
        "  WHERE r.id = ?1 AND s.scope = ?2 AND s.is_chosen GROUP BY s.id)",
        KW_VALUES(KW_INT(run), KW_TEXT(scope), KW_INT(result->started_ns), KW_INT(end_ns)));
    while (kw_db_step(db, row))
        set_energy(result, kw_get_column_real(row, POWER),
                   sqrt(fmax(0, kw_get_column_real(row, VARIANCE))), "measured", scope);
}

enum { OBSERVATION, DEVICE, SOURCE, LIMIT, MODEL_INPUT };

static void predict_row(kw_model_resolver *resolver, sqlite3_stmt *row, kw_benchmark_result *result,
                        kw_error *err)
{
    json_auto_t *document = kw_resolve_model(resolver, 0, kw_get_column_text(row, DEVICE),
                                             kw_get_column_text(row, SOURCE), err);
    kw_model model;
    if (!document || !kw_model_extract(document, kw_get_column_text(row, SOURCE), &model, err))
        return;
    g_auto(kw_count_reader) counts = kw_count_reader_open(resolver->db, &model);
    const kw_model_input input =
        kw_read_model_input(&counts, KW_OBSERVATION_COUNTS, sqlite3_column_int64(row, OBSERVATION),
                            kw_read_input_conditions(row, MODEL_INPUT));
    bool is_present[KW_MAX_MODEL_COUNTERS] = {};
    kw_mark_present_counters(&model, input.counts, is_present);
    g_autofree kw_reduction *reduction = g_new(kw_reduction, 1);
    if (!kw_reduce_resolved_model(resolver, document, &model, is_present, reduction, err))
        return;
    kw_impute_input(&model, reduction, &input);
    kw_estimate estimate;
    kw_predict_energy(&model, &input, 1, kw_get_column_real(row, LIMIT), &estimate);
    set_energy(result, estimate.energy_j / estimate.time_s,
               kw_compute_half_width_w(&model, &estimate, 0) / KW_NORMAL_QUANTILE, "predicted",
               model.scope);
}

void kw_set_predicted_energy(kw_db *db, kw_model_resolver *resolver, int64_t gpu_id,
                             kw_benchmark_result *result, kw_error *err)
{
    kw_error_set(err, "the GPU has no meter, and its counters did not cover the window; stop "
                      "any other process that uses it");
    sqlite3_stmt *row = kw_db_query(
        db,
        "SELECT o.id, c.device, c.counter_source, c.power_limit_w, o.time_s, o.core_mhz, o.mem_mhz,"
        "  o.capped FROM card c JOIN observation o ON o.card = c.id WHERE c.id = ? AND o.counted",
        KW_VALUES(KW_INT(gpu_id)));
    resolver->db = db;
    while (kw_db_step(db, row))
        predict_row(resolver, row, result, err);
    resolver->db = nullptr;
}

void kw_add_stated_energy(kw_variant variant, double host_power_w, kw_benchmark_result *result)
{
    if (variant == KW_NATIVE)
        return;
    const kw_cost cost =
        kw_add_host_energy((kw_cost){.time_s = result->time_s,
                                     .time_error_s = result->time_sd_s / sqrt(result->repeats),
                                     .energy_j = result->energy_j,
                                     .energy_error_j = result->energy_sd_j,
                                     .energy_source = result->energy_from,
                                     .scope = result->scope},
                           variant == KW_HOST ? KW_WORK_HOST_ONLY : KW_WORK_USES_GPU, host_power_w);
    result->energy_j = cost.energy_j;
    result->energy_sd_j = cost.energy_error_j;
    result->energy_from = cost.energy_source;
    result->scope = cost.scope;
}
