#include "report/clocks.h"

#include "prediction/clock_options.h"
#include "report/lists.h"

#include <math.h>

static json_t *candidate_to_json(const kw_clock_candidate *candidate, bool is_on_front)
{
    return json_pack("[oooooob]", kw_number_to_json(round(candidate->clocks.core_mhz)),
                     kw_number_to_json(round(candidate->clocks.mem_mhz)),
                     kw_number_to_json(candidate->time_s), kw_number_to_json(candidate->energy_j),
                     kw_number_to_json(candidate->time_half_width_s),
                     kw_number_to_json(candidate->saving_half_width_j), is_on_front);
}

static json_t *candidates_to_json(const kw_clock_candidate *candidates, size_t count)
{
    json_t *points = json_array();
    for (const kw_clock_candidate *candidate = candidates; candidate < candidates + count;
         candidate++)
        if (isfinite(candidate->time_s + candidate->energy_j))
            json_array_append_new(
                points,
                candidate_to_json(candidate, kw_is_pareto_optimal(candidate, candidates, count,
                                                                  (kw_objective){})));
    return points;
}

/* Returns the default answer of kernwatt advise, among clock pairs or among power limits. */
static json_t *advice_to_json(const kw_clock_predictions *predictions)
{
    const kw_objective objective = {.max_slowdown = KW_DEFAULT_MAX_SLOWDOWN};
    const kw_clock_candidate *current = predictions->candidates,
                             *best = kw_choose_best_candidate(
                                 current, current + 1, predictions->pair_count, objective,
                                 predictions->input->gpu->model.timing.median_error_fraction);
    const kw_relative_change change = kw_compute_relative_change(current, best, objective);
    return json_pack(
        "{sf sf so so so so so}", "max_slowdown", objective.max_slowdown, "limit_w", best->limit_w,
        "point", best == current ? json_null() : candidate_to_json(best, false), "saving",
        kw_number_to_json(change.saving), "saving_half_width",
        kw_number_to_json(change.saving_half_width), "slowdown", kw_number_to_json(change.slowdown),
        "slowdown_half_width", kw_number_to_json(change.slowdown_half_width));
}

json_t *kw_advise_power_limit(const kw_prediction_input *input)
{
    if (!input->is_timed || input->gpu->clock_pairs->len < 2)
        return json_null();
    const kw_clock_predictions predictions = kw_predict_power_limits(input);
    json_t *advice = advice_to_json(&predictions);
    g_free(predictions.candidates);
    return advice;
}

json_t *kw_predict_curves(const GPtrArray *inputs, size_t max_bytes)
{
    kw_list curves = kw_list_open(max_bytes);
    for (guint s = 0; s < inputs->len; s++) {
        const kw_prediction_input *input = inputs->pdata[s];
        if (!input->is_timed || input->gpu->clock_pairs->len < 2 || kw_list_skip_if_full(&curves))
            continue;
        const kw_clock_predictions predictions = kw_predict_clock_pairs(input);
        const kw_clock_candidate *current = predictions.candidates;
        if (isfinite(current->energy_j))
            kw_list_add(&curves,
                        json_pack("{so so so so so}", "advice", advice_to_json(&predictions),
                                  "name", kw_text_to_json(input->name), "scope",
                                  kw_text_to_json(input->gpu->model.scope), "now",
                                  candidate_to_json(current, false), "points",
                                  candidates_to_json(current + 1, predictions.pair_count)));
        g_free(predictions.candidates);
    }
    return kw_list_close(&curves);
}

/* Power-capped rows are excluded, since the driver chose their clocks. */
#define UNCAPPED_ROWS_SQL                                                                          \
    "FROM measurements WHERE energy_j NOT NULL AND core_mhz > 0 AND NOT capped "

static json_t *read_measured_points(kw_db *db, sqlite3_stmt *workload)
{
    enum { WORKLOAD, DEVICE, SCOPE, GROUP };
    enum { CORE_MHZ, MEM_MHZ, TIME_S, ENERGY_J };
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(kw_clock_candidate));
    sqlite3_stmt *row = kw_db_query(
        db,
        "SELECT round(core_mhz), round(mem_mhz), avg(time_s), avg(energy_j) " UNCAPPED_ROWS_SQL
        "AND workload = ? AND device IS ? AND scope IS ? AND workload_group = ? GROUP BY 2, 1",
        KW_VALUES(KW_TEXT(kw_get_column_text(workload, WORKLOAD)),
                  KW_TEXT(kw_get_column_text(workload, DEVICE)),
                  KW_TEXT(kw_get_column_text(workload, SCOPE)),
                  KW_TEXT(kw_get_column_text(workload, GROUP))));
    while (kw_db_step(db, row)) {
        const kw_clock_candidate candidate = {
            .clocks = {kw_get_column_real(row, CORE_MHZ), kw_get_column_real(row, MEM_MHZ)},
            .time_s = kw_get_column_real(row, TIME_S),
            .energy_j = kw_get_column_real(row, ENERGY_J),
            .time_half_width_s = NAN,
            .saving_half_width_j = NAN};
        g_array_append_val(candidates, candidate);
    }
    return candidates_to_json((const kw_clock_candidate *)(void *)candidates->data,
                              candidates->len);
}

json_t *kw_read_measured_curves(kw_db *db, size_t max_bytes)
{
    kw_list curves = kw_list_open(max_bytes);
    sqlite3_stmt *workload = kw_db_query(
        db,
        "SELECT workload AS name, device, scope, workload_group " UNCAPPED_ROWS_SQL
        "GROUP BY 1, 2, 3, 4 HAVING max(core_mhz) > 1.1 * min(core_mhz) OR max(mem_mhz) > 1.1 * "
        "min(mem_mhz) ORDER BY workload_group = 'micro', 2, 1",
        nullptr);
    while (kw_db_step(db, workload)) {
        if (kw_list_skip_if_full(&curves))
            continue;
        json_t *curve = kw_row_to_json(workload);
        json_object_set_new(curve, "points", read_measured_points(db, workload));
        kw_list_add(&curves, curve);
    }
    return kw_list_close(&curves);
}
