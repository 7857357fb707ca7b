#include "app/compare/kernel_changes.h"

#include "app/compare/range_cases.h"

#include <math.h>

constexpr double MIN_SIGNIFICANT_FRACTION = 0.05; /* of the sum of all positive growths */
constexpr int MAX_SIGNIFICANT_KERNELS = 10;

typedef struct {
    GPtrArray *kernels;
    GHashTable *by_name;
} kernel_index;

static void free_kernel(void *pointer)
{
    kw_kernel_change *kernel = pointer;
    g_free(kernel->kind);
    g_free(kernel->name);
    g_free(kernel);
}

static kw_kernel_change *find_or_add_kernel(kernel_index *index, const char *kind, const char *name)
{
    g_autofree char *key = g_strconcat(kind, "\n", name, nullptr);
    kw_kernel_change *kernel = g_hash_table_lookup(index->by_name, key);
    if (!kernel) {
        kernel = g_new(kw_kernel_change, 1);
        *kernel = (kw_kernel_change){.kind = g_strdup(kind), .name = g_strdup(name)};
        g_ptr_array_add(index->kernels, kernel);
        g_hash_table_insert(index->by_name, g_steal_pointer(&key), kernel);
    }
    return kernel;
}

/* Returns false if `job_case` has no counted run, or one that cannot be predicted. */
static bool add_predictions(kernel_index *index, kw_comparison *comparison, const kw_case *job_case,
                            size_t side)
{
    const guint run_count = job_case->counted_runs->len;
    comparison->resolver.db = job_case->side->db;
    for (guint r = 0; r < run_count; r++) {
        const int64_t run = g_array_index(job_case->counted_runs, int64_t, r);
        const kw_predict_options options = {.setting.as_run = true};
        g_auto(kw_prediction_set) predicted = {};
        if (!kw_predict_run(&comparison->resolver, run, options, &predicted, &(kw_error){}) ||
            !kw_select_predictions(&predicted, options,
                                   (kw_selection){.range = job_case->representative.range},
                                   &(kw_error){}))
            return false;
        const double weight =
            1.0 / run_count /
            kw_read_unit_count(comparison, job_case->side->db, run, &job_case->representative);
        for (guint i = 0; i < predicted.rows->len; i++) {
            const kw_prediction *row = &g_array_index(predicted.rows, kw_prediction, i);
            kw_kernel_change *kernel = find_or_add_kernel(index, row->item.kind, row->item.kernel);
            kernel->launch_count[side] += weight * (double)row->item.launch_count;
            kernel->time_s[side] += weight * row->estimate.time_s;
            kw_add_predicted_energy(comparison->models, &kernel->energy[side], row, weight);
        }
    }
    return run_count > 0;
}

/* Returns false if the kernels of a range are not stored. */
static bool add_times(kernel_index *index, const kw_case *job_case, size_t side)
{
    enum { KIND, NAME, LAUNCHES, TIME };
    kw_db *db = job_case->side->db;
    const guint run_count = job_case->results->len;
    bool has_rows = true;
    for (guint r = 0; r < run_count && has_rows; r++) {
        const kw_result *result = &g_array_index(job_case->results, kw_result, r);
        const double weight = 1.0 / run_count / (result->range ? result->unit_count : 1);
        sqlite3_stmt *row =
            result->range ? kw_db_query(db,
                                        "SELECT kind, kernel, launches, time_s FROM range_kernels "
                                        "WHERE run = ? AND path = ?",
                                        KW_VALUES(KW_INT(result->run), KW_TEXT(result->range)))
                          : kw_db_query(db,
                                        "SELECT a.kind, a.name, a.launches, a.time_s FROM card c "
                                        "JOIN activity a ON a.card = c.id WHERE c.run = ?",
                                        KW_VALUES(KW_INT(result->run)));
        has_rows = !result->range;
        while (kw_db_step(db, row)) {
            has_rows = true;
            kw_kernel_change *kernel = find_or_add_kernel(index, kw_get_column_text(row, KIND),
                                                          kw_get_column_text(row, NAME));
            kernel->launch_count[side] += weight * sqlite3_column_double(row, LAUNCHES);
            kernel->time_s[side] += weight * sqlite3_column_double(row, TIME);
        }
    }
    return has_rows;
}

/* By descending magnitude, with NAN last. */
static int compare_growths(const void *a, const void *b)
{
    const double x = fmax(fabs((*(kw_kernel_change *const *)a)->growth), -1),
                 y = fmax(fabs((*(kw_kernel_change *const *)b)->growth), -1);
    return (x < y) - (x > y);
}

static void mark_significant_kernels(const GPtrArray *kernels)
{
    double total_growth = 0;
    for (guint k = 0; k < kernels->len; k++)
        total_growth += fmax(0, ((const kw_kernel_change *)kernels->pdata[k])->growth);
    for (guint k = 0, count = 0; k < kernels->len && count < MAX_SIGNIFICANT_KERNELS; k++) {
        kw_kernel_change *kernel = kernels->pdata[k];
        kernel->is_significant =
            kernel->growth > 0 &&
            (!count || kernel->growth >= MIN_SIGNIFICANT_FRACTION * total_growth);
        count += kernel->is_significant;
    }
}

static void compute_growth(kw_kernel_change *kernel, bool has_energy)
{
    const kw_predicted_energy *before = &kernel->energy[KW_BEFORE],
                              *after = &kernel->energy[KW_AFTER];
    kernel->growth = has_energy ? after->estimate.energy_j - before->estimate.energy_j
                                : kernel->time_s[KW_AFTER] - kernel->time_s[KW_BEFORE];
    kernel->half_width_j = kw_compute_difference_half_width_j(after, before, 1);
}

kw_kernel_changes kw_compare_kernels(kw_comparison *comparison, const kw_pair *pair)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    kernel_index index = {g_ptr_array_new_with_free_func(free_kernel), by_name};
    const bool has_energy = add_predictions(&index, comparison, pair->baseline, KW_BEFORE) &&
                            add_predictions(&index, comparison, pair->candidate, KW_AFTER);
    if (!has_energy) {
        g_hash_table_remove_all(by_name);
        g_ptr_array_set_size(index.kernels, 0);
        if (!add_times(&index, pair->baseline, KW_BEFORE) ||
            !add_times(&index, pair->candidate, KW_AFTER))
            g_ptr_array_set_size(index.kernels, 0);
    }
    for (guint k = 0; k < index.kernels->len; k++)
        compute_growth(index.kernels->pdata[k], has_energy);
    g_ptr_array_sort(index.kernels, compare_growths);
    mark_significant_kernels(index.kernels);
    return (kw_kernel_changes){.kernels = index.kernels,
                               .has_energy = has_energy,
                               .work_unit = pair->candidate->representative.work_unit};
}

kw_kernel_change kw_sum_kernel_changes(const kw_kernel_changes *changes, guint first_index)
{
    kw_kernel_change sum = {};
    for (size_t side = 0; side < KW_SIDE_COUNT; side++) {
        kw_predicted_energy *energy = &sum.energy[side];
        for (guint k = first_index; k < changes->kernels->len; k++) {
            const kw_kernel_change *kernel = changes->kernels->pdata[k];
            sum.launch_count[side] += kernel->launch_count[side];
            sum.time_s[side] += kernel->time_s[side];
            kw_predicted_energy_add(energy, &kernel->energy[side], 1);
        }
        if (energy->model) /* as for a run's total, in which attribution errors cancel */
            energy->half_width_j = kw_compute_half_width_j(energy->model, &energy->estimate, 0);
    }
    compute_growth(&sum, changes->has_energy);
    return sum;
}
