#include "report/comparisons.h"

#include "app/compare/kernel_changes.h"
#include "report/cases.h"
#include "report/lists.h"

#include <math.h>

constexpr size_t MAX_COMPARISONS_BYTES = 400 * KW_KB;
constexpr size_t MAX_KERNELS_BYTES = 40 * KW_KB; /* in one comparison */
constexpr int MAX_RANGE_COUNT = 6;               /* for one pair of runs */
/* Each comparison predicts its runs again, so no pair is started after this many kernels in all. */
constexpr int64_t MAX_COMPARED_KERNEL_COUNT = 10'000;

static json_t *sides_to_json(double before, double after)
{
    return json_pack("[oo]", kw_number_to_json(before), kw_number_to_json(after));
}

static json_t *kernel_change_to_json(const kw_kernel_change *kernel)
{
    return json_pack(
        "{so so so so so so so}", "kind", kw_text_to_json(kernel->kind), "name",
        kw_text_to_json(kernel->name), "brief", kw_short_name_to_json(kernel->name), "launches",
        sides_to_json(kernel->launch_count[KW_BEFORE], kernel->launch_count[KW_AFTER]), "time_s",
        sides_to_json(kernel->time_s[KW_BEFORE], kernel->time_s[KW_AFTER]), "energy_j",
        sides_to_json(kernel->energy[KW_BEFORE].estimate.energy_j,
                      kernel->energy[KW_AFTER].estimate.energy_j),
        "half_width_j", kw_number_to_json(kernel->half_width_j));
}

static json_t *pair_to_json(kw_comparison *comparison, const kw_pair *pair)
{
    const kw_kernel_changes changes = kw_compare_kernels(comparison, pair);
    g_autoptr(GPtrArray) kernels = changes.kernels;
    const kw_result *result = &pair->candidate->representative;
    kw_list rows = kw_list_open(MAX_KERNELS_BYTES);
    double launch_counts[KW_SIDE_COUNT] = {};
    for (guint k = 0; k < kernels->len; k++) {
        const kw_kernel_change *kernel = kernels->pdata[k];
        for (size_t side = 0; side < KW_SIDE_COUNT && strcmp(kernel->kind, "kernel") == 0; side++)
            launch_counts[side] += kernel->launch_count[side];
        if (!kw_list_skip_if_full(&rows))
            kw_list_add(&rows, kernel_change_to_json(kernel));
    }
    return json_pack("{so so so s[II] s[oo] so so sb so}", "range", kw_text_to_json(result->range),
                     "work_unit", kw_text_to_json(result->work_unit), "unit_count",
                     kw_number_to_json(result->unit_count), "runs",
                     (json_int_t)pair->baseline->representative.run, (json_int_t)result->run,
                     "sides", kw_case_to_json(pair->baseline), kw_case_to_json(pair->candidate),
                     "launches", sides_to_json(launch_counts[KW_BEFORE], launch_counts[KW_AFTER]),
                     "energy_ratio", kw_quantity_to_json(kw_compute_ratios(pair).energy),
                     "has_energy", changes.has_energy, "kernels", kw_list_close(&rows));
}

/* `range` is NULL for the whole runs. */
static void add_comparison(kw_list *comparisons, const kw_model_resolver *resolver,
                           int64_t before_run, int64_t after_run, const char *range)
{
    g_autofree char *before = g_strdup_printf("run:%" G_GINT64_FORMAT, before_run),
                    *after = g_strdup_printf("run:%" G_GINT64_FORMAT, after_run);
    g_auto(kw_comparison) comparison = {};
    if (!kw_load_cases(&comparison, resolver, range, (char *[]){before, after, nullptr}))
        return;
    const kw_pair pair = {.baseline = kw_get_side(&comparison, KW_BEFORE)->cases->pdata[0],
                          .candidate = kw_get_side(&comparison, KW_AFTER)->cases->pdata[0],
                          .work_ratio = 1,
                          .worker_count = NAN,
                          .baseline_worker_count = NAN};
    if (!pair.baseline->representative.benchmark && !pair.candidate->representative.benchmark)
        kw_list_add(comparisons, pair_to_json(&comparison, &pair));
}

/* Compares the whole runs, and then the ranges that both have: those with a count of work first,
 * then repeated ones, then the outermost. Returns the number of comparisons. */
static int64_t add_pair(kw_list *comparisons, const kw_model_resolver *resolver, int64_t before_run,
                        int64_t after_run)
{
    enum { PATH };
    int64_t comparison_count = 1;
    add_comparison(comparisons, resolver, before_run, after_run, nullptr);
    sqlite3_stmt *row = kw_db_query(
        resolver->db,
        "SELECT path FROM ranges WHERE run IN (?, ?) GROUP BY path HAVING min(run) < max(run) "
        "ORDER BY count(work) < count(*), max(count) = 1, min(depth), sum(time_s) DESC LIMIT ?",
        KW_VALUES(KW_INT(before_run), KW_INT(after_run), KW_INT(MAX_RANGE_COUNT)));
    for (; kw_db_step(resolver->db, row); comparison_count++)
        if (!kw_list_skip_if_full(comparisons))
            add_comparison(comparisons, resolver, before_run, after_run,
                           kw_get_column_text(row, PATH));
    return comparison_count;
}

json_t *kw_compare_run_pairs(const kw_model_resolver *resolver, const GArray *runs)
{
    enum { BEFORE_RUN, AFTER_RUN, KERNEL_COUNT };
    json_auto_t *run_ids = json_array();
    for (guint i = 0; i < runs->len; i++)
        json_array_append_new(run_ids, json_integer(g_array_index(runs, int64_t, i)));
    g_autofree char *run_ids_text = kw_serialize_for_script(run_ids);
    kw_list comparisons = kw_list_open(MAX_COMPARISONS_BYTES);
    int64_t compared_kernel_count = 0;
    sqlite3_stmt *row =
        kw_db_query(resolver->db,
                    "WITH shown AS (SELECT r.id, r.name, count(*) AS kernel_count FROM run r "
                    "  JOIN card c ON c.run = r.id JOIN activity a ON a.card = c.id "
                    "  WHERE r.id IN (SELECT value FROM json_each(?)) AND r.complete "
                    "  AND coalesce(r.exit_status, 0) = 0 GROUP BY r.id) "
                    "SELECT a.id, b.id, a.kernel_count + b.kernel_count FROM shown a JOIN shown b "
                    "ON a.id < b.id ORDER BY a.name <> b.name, b.id - a.id, b.id DESC",
                    KW_VALUES(KW_TEXT(run_ids_text)));
    while (kw_db_step(resolver->db, row)) {
        if (comparisons.omitted_count || compared_kernel_count > MAX_COMPARED_KERNEL_COUNT) {
            comparisons.omitted_count++;
            continue;
        }
        compared_kernel_count +=
            sqlite3_column_int64(row, KERNEL_COUNT) *
            add_pair(&comparisons, resolver, sqlite3_column_int64(row, BEFORE_RUN),
                     sqlite3_column_int64(row, AFTER_RUN));
    }
    return kw_list_close(&comparisons);
}
