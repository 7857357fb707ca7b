#include "db/training_sweeps.h"

#include "models/training/sweep_clocks.h"

/* The rows are those at each workload's highest memory clock, in the order of sweep_clocks.h. */
static const char sweeps_sql[] =
    "SELECT * FROM (SELECT c.device, c.scope, o.id, c.id AS card, o.workload, o.workload_group,"
    "    o.power_w, o.time_s, o.core_mhz, o.mem_mhz, o.capped,"
    "    max(o.mem_mhz) OVER (PARTITION BY c.device, c.scope, o.workload) AS max_mem_mhz"
    "  FROM run r JOIN card c ON c.run = r.id JOIN observation o ON o.card = c.id"
    "  WHERE r.origin = 'table' AND NOT o.counted AND o.power_w > 0 AND o.time_s > 0"
    "    AND c.device = coalesce(?1, c.device) AND c.scope = coalesce(?2, c.scope)"
    "    AND (?3 IS NULL OR instr(?3, ',' || c.run || ','))"
    "    AND NOT EXISTS (SELECT 1 FROM observation p JOIN card pc ON pc.id = p.card"
    "      WHERE p.workload = o.workload AND p.counted AND pc.device = c.device)) "
    "WHERE mem_mhz IS NULL OR mem_mhz > 0.98 * max_mem_mhz "
    "ORDER BY device, scope, workload, core_mhz, id";
enum { DEVICE, SCOPE, ID, GPU_ID, WORKLOAD, GROUP, POWER, CONDITIONS };

static kw_training_row *get_rows(const kw_training_set *set)
{
    return (kw_training_row *)(void *)set->rows->data;
}

/* Removes the set's last workload unless it is a clock sweep. */
static void finish_workload(kw_training_set *set, guint first_row)
{
    if (first_row == set->rows->len ||
        kw_is_clock_sweep(get_rows(set) + first_row, set->rows->len - first_row))
        return;
    g_string_append_printf(
        set->skip_messages,
        "left out %s: it has no counts, and fewer than %d distinct core clocks\n",
        g_array_index(set->origins, kw_row_origin, first_row).workload, KW_MIN_SWEPT_CLOCKS);
    g_array_set_size(set->rows, first_row);
    g_array_set_size(set->origins, first_row);
}

static void add_row(kw_training_set *set, sqlite3_stmt *row, const char *workload,
                    size_t workload_index)
{
    const kw_model_input input =
        kw_build_model_input(&set->model, kw_read_input_conditions(row, CONDITIONS), nullptr);
    const kw_training_row training_row = {.power_w = kw_get_column_real(row, POWER),
                                          .limit_w = NAN,
                                          .workload = workload_index,
                                          .metered = input,
                                          .profiled = input,
                                          .is_timed = true,
                                          .is_target = true};
    const kw_row_origin origin = {
        .observation = sqlite3_column_int64(row, ID),
        .gpu_id = sqlite3_column_int64(row, GPU_ID),
        .workload = workload,
        .group = g_string_chunk_insert_const(set->strings, kw_get_column_text(row, GROUP))};
    g_array_append_val(set->rows, training_row);
    g_array_append_val(set->origins, origin);
}

static void finish_set(GPtrArray *sets, kw_training_set *set, guint first_row)
{
    if (!set)
        return;
    finish_workload(set, first_row);
    if (kw_count_workloads(get_rows(set), set->rows->len) < KW_MIN_SWEPT_WORKLOADS)
        g_ptr_array_remove_index(sets, sets->len - 1);
}

void kw_append_sweep_sets(kw_db *db, const kw_training_filter *filter, const char *run_ids,
                          GPtrArray *sets)
{
    sqlite3_stmt *row =
        kw_db_query(db, sweeps_sql,
                    KW_VALUES(KW_TEXT(filter->device), KW_TEXT(filter->scope), KW_TEXT(run_ids)));
    kw_training_set *set = nullptr;
    const char *workload = nullptr;
    guint first_row = 0; /* of the current workload */
    while (kw_db_step(db, row)) {
        if (filter->groups && !g_strv_contains(filter->groups, kw_get_column_text(row, GROUP)))
            continue;
        const char *device = kw_get_column_text(row, DEVICE),
                   *scope = kw_get_column_text(row, SCOPE);
        if (!set || strcmp(set->model.device, device) != 0 ||
            strcmp(set->model.scope, scope) != 0) {
            finish_set(sets, set, first_row);
            set = kw_add_training_set(sets, device, KW_SOURCE_SWEEP, scope);
            set->is_sweep = true;
            workload = nullptr;
            first_row = 0;
        }
        if (g_strcmp0(workload, kw_get_column_text(row, WORKLOAD)) != 0) {
            finish_workload(set, first_row);
            workload = g_string_chunk_insert_const(set->strings, kw_get_column_text(row, WORKLOAD));
            first_row = set->rows->len;
        }
        add_row(set, row, workload, first_row);
    }
    finish_set(sets, set, first_row);
}
