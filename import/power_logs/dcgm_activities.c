#include "import/power_logs/dcgm_activities.h"

#include "import/power_logs/dcgm_fields.h"

constexpr size_t MAX_ACTIVITIES = 8;
/* Models are not linear in the load, so samples are averaged only within these steps of it. */
constexpr int LOAD_STEP_COUNT = 20;
constexpr int CLOCK_STEP_MHZ = 50;

/* The activities that a source has a value for in at least one row. */
typedef struct {
    const char *counters[MAX_ACTIVITIES];
    size_t count;
} activity_list;

/* One row, or the time-weighted sum of rows. */
typedef struct {
    double time_s, core_mhz, mem_mhz;
    double activities[MAX_ACTIVITIES]; /* in the order of the activity_list */
} gpu_state;

static bool is_selected_gpu(const kw_log *log, const kw_source *source)
{
    const char *const *names = log->job->options->sources;
    return source->rank == 0 && (!names || g_strv_contains(names, source->name));
}

/* Returns a gpu_state for each reading, with NAN for what the row lacks. Free it with g_free. */
static gpu_state *collect_states(const kw_source *source, activity_list *list)
{
    g_autoptr(GHashTable) fields = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    gpu_state *states = g_new(gpu_state, source->readings->len);
    gpu_state missing = {.core_mhz = NAN, .mem_mhz = NAN};
    for (size_t a = 0; a < MAX_ACTIVITIES; a++)
        missing.activities[a] = NAN;
    for (guint i = 0; i < source->readings->len; i++)
        states[i] = missing;
    for (guint i = 0; i < source->counter_samples->len; i++) {
        const kw_counter_sample *sample =
            &g_array_index(source->counter_samples, kw_counter_sample, i);
        if (!g_hash_table_contains(fields, sample->counter)) { /* the names are interned */
            const kw_dcgm_field field = kw_find_dcgm_field(sample->counter);
            g_hash_table_insert(fields, (void *)sample->counter, g_memdup2(&field, sizeof field));
            if (field.counter)
                list->counters[list->count++] = field.counter;
        }
        const kw_dcgm_field *field = g_hash_table_lookup(fields, sample->counter);
        gpu_state *state = &states[sample->reading_index];
        if (field->role == KW_DCGM_CORE_CLOCK && sample->value > 0)
            state->core_mhz = sample->value;
        if (field->role == KW_DCGM_MEM_CLOCK && sample->value > 0)
            state->mem_mhz = sample->value;
        for (size_t a = 0; a < list->count; a++)
            if (list->counters[a] == field->counter && sample->value >= 0 && sample->value <= 1)
                state->activities[a] = sample->value;
    }
    return states;
}

/* The highest activity of a row; NAN if it lacks one. */
static double get_load(const gpu_state *state, const activity_list *list)
{
    double load = list->count ? 0 : NAN;
    for (size_t a = 0; a < list->count && !isnan(load); a++)
        load = isnan(state->activities[a]) ? NAN : fmax(load, state->activities[a]);
    return load;
}

static void add_state(GTree *sums, const gpu_state *state, const activity_list *list, double time_s)
{
    char key[96];
    g_snprintf(key, sizeof key, "%.0f %.0f %.0f", ceil(get_load(state, list) * LOAD_STEP_COUNT),
               state->core_mhz / CLOCK_STEP_MHZ, state->mem_mhz / CLOCK_STEP_MHZ);
    gpu_state *sum = g_tree_lookup(sums, key);
    if (!sum) {
        sum = g_new0(gpu_state, 1);
        g_tree_insert(sums, g_strdup(key), sum);
    }
    sum->time_s += time_s;
    sum->core_mhz += time_s * state->core_mhz;
    sum->mem_mhz += time_s * state->mem_mhz;
    for (size_t a = 0; a < list->count; a++)
        sum->activities[a] += time_s * state->activities[a];
}

/* DCGM does not see kernels, so all time is unattributed. `uncertainty` is NAN for time that has no
 * counters. */
static int64_t insert_activity(kw_db *db, int64_t gpu_id, double time_s, double uncertainty)
{
    return kw_db_execute(
        db, "INSERT INTO activity (card, kind, time_s, doubt) VALUES (?, 'unattributed', ?, ?)",
        KW_VALUES(KW_INT(gpu_id), KW_REAL(time_s), KW_REAL(uncertainty)));
}

static void insert_part(kw_db *db, int64_t activity_id, const gpu_state *sum,
                        const activity_list *list)
{
    const int64_t part_id = kw_db_execute(
        db, "INSERT INTO part (activity, time_s, core_mhz, mem_mhz, capped) VALUES (?, ?, ?, ?, 0)",
        KW_VALUES(KW_INT(activity_id), KW_REAL(sum->time_s), KW_REAL(sum->core_mhz / sum->time_s),
                  KW_REAL(sum->mem_mhz / sum->time_s)));
    for (size_t a = 0; a < list->count; a++)
        kw_db_execute(db, "INSERT INTO part_count (part, counter, value) VALUES (?, ?, ?)",
                      KW_VALUES(KW_INT(part_id),
                                KW_INT(kw_db_intern_counter(db, list->counters[a])),
                                KW_REAL(sum->activities[a] / sum->time_s)));
}

static int compare_keys(const void *first, const void *second, void *)
{
    return strcmp(first, second);
}

/* Rows that lack an activity are interpolated by the rules for missing power readings. */
static void store_gpu_activities(const kw_log *log, const kw_source *source, int64_t gpu_id)
{
    kw_db *db = log->job->db;
    activity_list list = {};
    g_autofree gpu_state *states = collect_states(source, &list);
    g_autoptr(GArray) loads = g_array_copy(source->readings);
    for (guint i = 0; i < loads->len; i++)
        g_array_index(loads, kw_reading, i).power_w = get_load(&states[i], &list);
    g_auto(kw_coverage) coverage = kw_compute_coverage(
        &(kw_series){.readings = loads, .range = log->range, .is_zero_valid = true});
    g_autoptr(GTree) sums = g_tree_new_full(compare_keys, nullptr, g_free, g_free);
    double covered_s = 0;
    for (guint i = 0; i < loads->len; i++) {
        const double time_s = coverage.spans[i].end_s - coverage.spans[i].start_s;
        if (time_s > 0) {
            add_state(sums, &states[i], &list, time_s);
            covered_s += time_s;
        }
    }
    const int64_t activity_id = covered_s > 0 ? insert_activity(db, gpu_id, covered_s, 0) : 0;
    for (GTreeNode *node = g_tree_node_first(sums); node; node = g_tree_node_next(node))
        insert_part(db, activity_id, g_tree_node_value(node), &list);
    if (coverage.uncovered_s > 0 || !activity_id) {
        const gpu_state rest = {.time_s = log->range.end_s - log->range.start_s - covered_s,
                                .core_mhz = NAN,
                                .mem_mhz = NAN};
        insert_part(db, insert_activity(db, gpu_id, rest.time_s, NAN), &rest, &(activity_list){});
    }
}

static bool has_activities(const kw_source *source)
{
    activity_list list = {};
    g_free(collect_states(source, &list));
    return list.count > 0;
}

/* Deletes the activities and predictions of a run, and each row of `card` but the first. */
static void delete_activities(kw_db *db, int64_t run)
{
    static const char *const statements[] = {
        "DELETE FROM forecast WHERE run = ?",
        "DELETE FROM part_count WHERE part IN (SELECT p.id FROM card c JOIN activity a "
        "ON a.card = c.id JOIN part p ON p.activity = a.id WHERE c.run = ?)",
        "DELETE FROM part WHERE activity IN "
        "(SELECT a.id FROM card c JOIN activity a ON a.card = c.id WHERE c.run = ?)",
        "DELETE FROM activity WHERE card IN (SELECT id FROM card WHERE run = ?)",
        "DELETE FROM card WHERE run = ?1 AND id > (SELECT min(id) FROM card WHERE run = ?1)"};
    for (size_t i = 0; i < KW_COUNT(statements); i++)
        kw_db_execute(db, statements[i], KW_VALUES(KW_INT(run)));
}

void kw_store_dcgm_activities(const kw_log *log, kw_stored_run stored)
{
    kw_db *db = log->job->db;
    const kw_import_options *options = log->job->options;
    const kw_value *run_key = KW_VALUES(KW_INT(stored.run));
    bool is_predictable = false;
    for (guint s = 0; s < log->sources->len && !is_predictable; s++)
        is_predictable =
            is_selected_gpu(log, log->sources->pdata[s]) && has_activities(log->sources->pdata[s]);
    if (!is_predictable || !(log->range.end_s > log->range.start_s) ||
        (!options->sources && !(options->period_s > 0) &&
         kw_db_query_integer(db, "SELECT count(counter_source) FROM card WHERE run = ?", run_key)))
        return;
    delete_activities(db, stored.run);
    int64_t gpu_id = kw_db_query_integer(db, "SELECT id FROM card WHERE run = ?", run_key);
    bool is_first = true;
    for (guint s = 0; s < log->sources->len; s++) {
        const kw_source *source = log->sources->pdata[s];
        if (!is_selected_gpu(log, source))
            continue;
        if (!is_first)
            gpu_id = kw_db_execute(db,
                                   "INSERT INTO card (run, device, scope) "
                                   "SELECT run, device, scope FROM card WHERE id = ?",
                                   KW_VALUES(KW_INT(gpu_id)));
        is_first = false;
        kw_db_execute(db, "UPDATE card SET gpu = ?, counter_source = 'dcgm' WHERE id = ?",
                      KW_VALUES(KW_TEXT(source->name), KW_INT(gpu_id)));
        store_gpu_activities(log, source, gpu_id);
    }
}
