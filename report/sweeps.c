#include "report/sweeps.h"

#include "app/compare/ranking.h"
#include "app/compare/scenarios.h"
#include "report/cases.h"
#include "report/lists.h"

constexpr size_t MAX_SCENARIOS_BYTES = 300 * KW_KB;

static void add_scenario(kw_list *scenarios, json_t *sweep, const kw_pair *pair, bool is_best)
{
    if (kw_list_skip_if_full(scenarios))
        return;
    const kw_result *result = &pair->candidate->representative;
    g_autofree char *benchmark = kw_format_benchmark(pair->candidate);
    json_t *scenario = kw_case_to_json(pair->candidate);
    json_object_update(scenario, sweep);
    json_object_update_new(
        scenario,
        json_pack("{so so so sI sI so sb}", "scenario", kw_text_to_json(result->parameters),
                  "benchmark", kw_text_to_json(benchmark), "variant",
                  kw_text_to_json(result->variant), "job", (json_int_t)pair->job_index, "repeats",
                  (json_int_t)pair->candidate->results->len, "work_ratio",
                  kw_number_to_json(pair->work_ratio), "is_best", is_best));
    kw_list_add(scenarios, scenario);
}

static void add_sweep(kw_list *scenarios, json_t *sweep, const GPtrArray *cases)
{
    kw_error error;
    g_autoptr(GArray) pairs = kw_pair_scenarios(cases, &(kw_scenario_options){}, &error);
    if (!pairs)
        return;
    g_autoptr(GArray) rankings = kw_rank_scenarios(pairs);
    g_autoptr(GHashTable) best_cases = g_hash_table_new(nullptr, nullptr);
    for (guint i = 0; i < rankings->len; i++)
        g_hash_table_add(best_cases, (void *)g_array_index(rankings, kw_ranking, i).pair.baseline);
    /* The best go first, so that a full list omits others. */
    for (int pass = 0; pass < 2; pass++)
        for (guint i = 0; i < pairs->len; i++) {
            const kw_pair *pair = &g_array_index(pairs, kw_pair, i);
            const bool is_best = g_hash_table_contains(best_cases, pair->candidate);
            if (is_best == (pass == 0))
                add_scenario(scenarios, sweep, pair, is_best);
        }
}

json_t *kw_read_scenarios(const kw_model_resolver *resolver)
{
    enum { SWEEP_ID };
    kw_db *db = resolver->db;
    kw_list scenarios = kw_list_open(MAX_SCENARIOS_BYTES);
    sqlite3_stmt *row = kw_db_query(db, "SELECT sweep, name FROM sweeps ORDER BY 1 DESC", nullptr);
    while (kw_db_step(db, row)) {
        const int64_t sweep_id = sqlite3_column_int64(row, SWEEP_ID);
        if (scenarios.omitted_count) {
            scenarios.omitted_count += (size_t)kw_db_query_integer(
                db, "SELECT count(*) FROM scenario WHERE sweep = ?", KW_VALUES(KW_INT(sweep_id)));
            continue;
        }
        g_autofree char *operand = g_strdup_printf("sweep:%" G_GINT64_FORMAT, sweep_id);
        json_auto_t *sweep = kw_row_to_json(row);
        g_auto(kw_comparison) comparison = {};
        if (kw_load_cases(&comparison, resolver, nullptr, (char *[]){operand, nullptr}))
            add_sweep(&scenarios, sweep, kw_get_side(&comparison, 0)->cases);
    }
    return kw_list_close(&scenarios);
}
