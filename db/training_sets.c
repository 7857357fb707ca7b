#include "db/training_sets.h"

#include "db/kernel_overlap.h"
#include "db/training_sweeps.h"
#include "models/power/terms.h"
#include "models/training/sweep_clocks.h"

#include <math.h>

/* Two runs of one name that differ by more than these did different work. */
constexpr double MAX_BUSY_DIFFERENCE = 0.1;
constexpr int MAX_TIME_RATIO = 2;
constexpr double MIN_KERNEL_OVERLAP = 0.5;

/* A measurement, and the counted observation that it is paired with. */
typedef struct {
    kw_training_row row; /* without its counts */
    kw_row_origin origin;
    int64_t profile_id;
    bool has_time;
    kw_input_conditions metered, profiled; /* become the inputs of `row` once it has a model */
} observation_pair;

/* Lists the counted observations that each measurement could be paired with, best first: its own
 * counts, then those of a selected run (?3), of its group, of its GPU, and of the nearest run.
 * A table that has both power and counts is a complete study, whose workload names say nothing
 * about other runs; it lends only the counts of a workload that it has no power for. Coarse sources
 * come last, since the first model of a file is its default. */
static const char candidates_sql[] =
    "WITH study (run) AS (SELECT id FROM run r WHERE origin = 'table' AND"
    "  (SELECT max(counted) AND count(power_w) FROM card c JOIN observation o ON o.card = c.id"
    "   WHERE c.run = r.id)) "
    "SELECT c.device, pc.counter_source, coalesce(t.scope, c.scope), o.id, c.id, o.workload,"
    "  o.workload_group, o.power_w, o.time_s, o.core_mhz, o.mem_mhz, o.capped, o.busy,"
    "  p.id, p.time_s, p.core_mhz, p.mem_mhz, p.capped, p.busy, pc.power_limit_w,"
    "  (SELECT origin = 'table' FROM run WHERE id = pc.run), pc.id, pc.run = c.run, pc.run "
    "FROM observation o JOIN card c ON c.id = o.card "
    "LEFT JOIN attachment t ON t.id = o.attachment "
    "JOIN observation p ON p.workload = o.workload AND p.counted "
    "JOIN card pc ON pc.id = p.card AND pc.device = c.device "
    "WHERE o.power_w > 0 AND c.device = coalesce(?1, c.device)"
    "  AND (?2 IS NULL OR coalesce(t.scope, c.scope) = ?2)"
    "  AND (?3 IS NULL OR instr(?3, ',' || c.run || ','))"
    "  AND (pc.run = c.run OR (c.run NOT IN study AND NOT (pc.run IN study AND EXISTS ("
    "    SELECT 1 FROM observation m JOIN card mc ON mc.id = m.card"
    "    WHERE m.workload = p.workload AND mc.run = pc.run AND m.power_w NOT NULL)))) "
    "ORDER BY 1, pc.counter_source IN (SELECT name FROM counter_sources WHERE NOT draws_power),"
    "  2, 3, o.workload, o.id, p.id = o.id DESC, instr(?3, ',' || pc.run || ',') > 0 DESC,"
    "  p.workload_group = o.workload_group DESC, pc.gpu IS c.gpu DESC, abs(pc.run - c.run), p.id";

// NOLINTNEXTLINE(cert-int09-c): METERED and PROFILED each start four columns
enum {
    DEVICE,
    SOURCE,
    SCOPE,
    ID,
    GPU_ID,
    WORKLOAD,
    GROUP,
    POWER,
    METERED,
    BUSY = METERED + 4,
    PROFILE,
    PROFILED,
    PROFILED_BUSY = PROFILED + 4,
    LIMIT,
    IS_TABLE,
    PROFILED_GPU_ID,
    IS_SAME_RUN,
    COUNTED_RUN
};

static kw_training_set *find_or_add_set(GPtrArray *sets, sqlite3_stmt *row)
{
    char names[3][KW_NAME_BYTES];
    for (int i = DEVICE; i <= SCOPE; i++)
        g_strlcpy(names[i], kw_get_column_text(row, i) ? kw_get_column_text(row, i) : "",
                  KW_NAME_BYTES);
    kw_training_set *set = sets->len ? sets->pdata[sets->len - 1] : nullptr;
    if (set && strcmp(set->model.device, names[DEVICE]) == 0 &&
        strcmp(set->model.counter_source, names[SOURCE]) == 0 &&
        strcmp(set->model.scope, names[SCOPE]) == 0)
        return set;
    set = kw_add_training_set(sets, names[DEVICE], names[SOURCE], names[SCOPE]);
    set->pairs = g_array_new(FALSE, FALSE, sizeof(observation_pair));
    return set;
}

static void skip_measurement(kw_training_set *set, const char *workload, const char *cause,
                             const char *detail)
{
    g_autofree char *line = g_strdup_printf("left out %s: %s%s\n", workload, cause, detail);
    if (!g_str_has_suffix(set->skip_messages->str, line))
        g_string_append(set->skip_messages, line);
}

static void add_pair(kw_training_set *set, sqlite3_stmt *row)
{
    observation_pair pair = {
        .row = {.power_w = kw_get_column_real(row, POWER),
                .limit_w = kw_get_column_real(row, LIMIT),
                .is_target = strcmp(kw_get_column_text(row, GROUP), KW_MICRO_GROUP) != 0},
        .origin = {.observation = sqlite3_column_int64(row, ID),
                   .gpu_id = sqlite3_column_int64(row, GPU_ID),
                   .counted_run = sqlite3_column_int64(row, COUNTED_RUN),
                   .workload =
                       g_string_chunk_insert_const(set->strings, kw_get_column_text(row, WORKLOAD)),
                   .group =
                       g_string_chunk_insert_const(set->strings, kw_get_column_text(row, GROUP))},
        .metered = kw_read_input_conditions(row, METERED),
        .profiled = kw_read_input_conditions(row, PROFILED),
        .profile_id = sqlite3_column_int64(row, PROFILE)};
    pair.row.is_micro = !pair.row.is_target;
    kw_input_conditions *metered = &pair.metered, *profiled = &pair.profiled;
    const double busy = kw_get_column_real(row, BUSY),
                 profiled_busy = kw_get_column_real(row, PROFILED_BUSY);
    if (isnan(metered->core_mhz) && metered->is_capped) {
        skip_measurement(set, pair.origin.workload, "a row at a power limit has no core_mhz", "");
        return;
    }
    /* An imported benchmark's output has no clocks. */
    if (isnan(metered->core_mhz)) {
        metered->core_mhz = profiled->core_mhz;
        metered->mem_mhz = profiled->mem_mhz;
    }
    profiled->is_call = sqlite3_column_int(row, IS_TABLE) && isnan(profiled_busy);
    metered->is_call = profiled->is_call;
    const kw_training_row clocks_only = {
        .metered = kw_build_model_input(&set->model, *metered, nullptr),
        .profiled = kw_build_model_input(&set->model, *profiled, nullptr)};
    const bool changes_clocks = kw_row_changes_clocks(&clocks_only),
               has_calls = isnan(busy) && isnan(profiled_busy);
    /* Without a call count, only the rates of two runs are comparable, not their times. */
    pair.row.is_timed = has_calls && metered->time_s > 0 && profiled->time_s > 0;
    pair.has_time = !isnan(profiled->time_s);
    if (!pair.has_time)
        profiled->time_s = 1;
    if (!pair.row.is_timed)
        metered->time_s = profiled->time_s;

    if (!changes_clocks && !profiled->is_call &&
        (fabs(busy - profiled_busy) > MAX_BUSY_DIFFERENCE ||
         fabs(log(metered->time_s / profiled->time_s)) > log(MAX_TIME_RATIO)))
        skip_measurement(set, pair.origin.workload,
                         "its counted and its metered run did different work", "");
    else
        g_array_append_val(set->pairs, pair);
}

/* Kernel times cover a whole run. A table's row or a declared window (busy is NULL) is one of
 * several workloads in its run, so for those any common kernel is enough. */
static bool has_same_kernels(kw_kernel_cache *cache, sqlite3_stmt *row)
{
    if (sqlite3_column_int(row, IS_SAME_RUN))
        return true;
    const double overlap = kw_compute_kernel_overlap(cache, sqlite3_column_int64(row, GPU_ID),
                                                     sqlite3_column_int64(row, PROFILED_GPU_ID));
    const bool is_whole_run =
        !isnan(kw_get_column_real(row, BUSY)) && !isnan(kw_get_column_real(row, PROFILED_BUSY));
    return isnan(overlap) || (is_whole_run ? overlap >= MIN_KERNEL_OVERLAP : overlap > 0);
}

/* Pairs each measurement, for each counter source, with its first candidate that ran the same
 * kernels. */
static void pair_measurements(kw_db *db, sqlite3_stmt *row, const char *const *groups,
                              GPtrArray *sets)
{
    g_auto(kw_kernel_cache) cache = kw_kernel_cache_create(db);
    kw_training_set *set = nullptr;
    int64_t measurement_id = 0;
    const char *unpaired_workload = nullptr;
    for (bool has_row = true; has_row;) {
        has_row = kw_db_step(db, row);
        if (has_row && groups && !g_strv_contains(groups, kw_get_column_text(row, GROUP)))
            continue;
        kw_training_set *row_set = has_row ? find_or_add_set(sets, row) : nullptr;
        if (!has_row || row_set != set || sqlite3_column_int64(row, ID) != measurement_id) {
            if (unpaired_workload)
                skip_measurement(set, unpaired_workload,
                                 "its counted and its metered run did different work: ",
                                 "most of their kernels differ");
            if (!has_row)
                break;
            set = row_set;
            measurement_id = sqlite3_column_int64(row, ID);
            unpaired_workload =
                g_string_chunk_insert_const(set->strings, kw_get_column_text(row, WORKLOAD));
        }
        if (unpaired_workload && has_same_kernels(&cache, row)) {
            add_pair(set, row);
            unpaired_workload = nullptr;
        }
    }
}

/* Returns the ids as ",1,2,", or NULL if an entry of `runs` matches no run. */
static char *format_run_ids(kw_db *db, const char *const *runs, kw_error *err)
{
    g_autoptr(GString) text = g_string_new(",");
    for (; *runs; runs++) {
        g_autoptr(GArray) ids = kw_find_runs(db, *runs, err);
        if (!ids)
            return nullptr;
        for (guint i = 0; i < ids->len; i++)
            g_string_append_printf(text, "%" G_GINT64_FORMAT ",", g_array_index(ids, int64_t, i));
    }
    return g_strdup(text->str);
}

static void append_condition(GString *text, const char *prefix, const char *const *values)
{
    for (size_t i = 0; values && values[i]; i++)
        g_string_append_printf(text, "%s%s", i ? " or " : prefix, values[i]);
}

GPtrArray *kw_find_training_sets(kw_db *db, const kw_training_filter *filter, kw_error *err)
{
    g_autofree char *run_ids = filter->runs ? format_run_ids(db, filter->runs, err) : nullptr;
    if (filter->runs && !run_ids)
        return nullptr;
    g_autoptr(GPtrArray) sets = kw_create_training_sets();
    pair_measurements(
        db,
        kw_db_query(db, candidates_sql,
                    KW_VALUES(KW_TEXT(filter->device), KW_TEXT(filter->scope), KW_TEXT(run_ids))),
        filter->groups, sets);
    kw_append_sweep_sets(db, filter, run_ids, sets);
    if (!kw_db_check(db, err))
        return nullptr;
    if (sets->len)
        return g_steal_pointer(&sets);
    g_autoptr(GString) conditions = g_string_new("");
    append_condition(conditions, " of group ", filter->groups);
    append_condition(conditions, " of run ", filter->runs);
    append_condition(conditions, " on ", (const char *[]){filter->device, nullptr});
    append_condition(conditions, " of scope ", (const char *[]){filter->scope, nullptr});
    kw_error_set(
        err,
        "no workload%s has both measured power and counts; run kernwatt calibrate, import a table "
        "that has both, or record a program twice under one name, once with --no-counters (the "
        "measurements view lists the measured workloads). A sweep without counts needs %d "
        "workloads with time_s and power_w at %d core clocks",
        conditions->str, KW_MIN_SWEPT_WORKLOADS, KW_MIN_SWEPT_CLOCKS);
    return nullptr;
}

GPtrArray *kw_find_device_sweep(kw_db *db, const char *device, const char *scope)
{
    GPtrArray *sets = kw_create_training_sets();
    kw_append_sweep_sets(db, &(kw_training_filter){.device = device, .scope = scope}, nullptr,
                         sets);
    return sets;
}

/* Outside a transaction, SQLite locks the file again for each of the many small queries. */
static void begin_read_transaction(kw_db *db)
{
    kw_db_execute(db, "SAVEPOINT training", nullptr);
}

static void end_read_transaction(kw_db *db)
{
    kw_db_execute(db, "RELEASE training", nullptr);
}

static guint add_to_tally(GHashTable *tally, void *key, guint increment)
{
    const guint sum = GPOINTER_TO_UINT(g_hash_table_lookup(tally, key)) + increment;
    g_hash_table_replace(tally, key, GUINT_TO_POINTER(sum));
    return sum;
}

/* Returns a map from counter id to the number of pairs that have that counter. */
static GHashTable *tally_counters(kw_db *db, const GArray *pairs)
{
    GHashTable *pair_counts = g_hash_table_new(nullptr, nullptr);
    const observation_pair *items = (const observation_pair *)(void *)pairs->data;
    begin_read_transaction(db);
    for (guint first = 0, end = 0; first < pairs->len; first = end) {
        while (end < pairs->len && items[end].profile_id == items[first].profile_id)
            end++;
        sqlite3_stmt *row =
            kw_db_query(db, "SELECT counter FROM observation_count WHERE observation = ?",
                        KW_VALUES(KW_INT(items[first].profile_id)));
        while (kw_db_step(db, row))
            add_to_tally(pair_counts, GINT_TO_POINTER(sqlite3_column_int(row, 0)), end - first);
    }
    end_read_transaction(db);
    return pair_counts;
}

bool kw_choose_training_terms(kw_db *db, kw_training_set *set, const char *const *features,
                              kw_error *err)
{
    g_autoptr(GHashTable) by_id = tally_counters(db, set->pairs),
                          by_key = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    enum { COUNTER_ID, COUNTER_NAME };
    for (sqlite3_stmt *row = kw_db_query(db, "SELECT id, name FROM counter", nullptr);
         kw_db_step(db, row);) {
        const guint pair_count = GPOINTER_TO_UINT(
            g_hash_table_lookup(by_id, GINT_TO_POINTER(sqlite3_column_int(row, COUNTER_ID))));
        if (!pair_count)
            continue;
        g_autofree char *normalized =
            kw_normalize_counter_name(kw_get_column_text(row, COUNTER_NAME));
        char *key = g_string_chunk_insert_const(set->strings, normalized);
        if (add_to_tally(by_key, key, pair_count) >= set->pairs->len - set->pairs->len / 10)
            g_ptr_array_add(keys, key);
    }
    g_ptr_array_add(keys, nullptr);
    kw_model_select_terms(&set->model, (const char *const *)keys->pdata, features);
    if (!kw_db_check(db, err))
        return false;
    return set->model.counter_count || !set->pairs->len ||
           kw_fail(err,
                   "the rows of %s have none of the counters that %s; docs/models.md lists those "
                   "that a model can use",
                   set->model.device, features ? "--features selects" : "kernwatt supports");
}

bool kw_read_training_rows(kw_db *db, kw_training_set *set, kw_error *err)
{
    set->counts = kw_count_reader_open(db, &set->model);
    const char *previous_workload = nullptr;
    size_t workload_index = 0;
    begin_read_transaction(db);
    for (guint i = 0; i < set->pairs->len; i++) {
        observation_pair *pair = &g_array_index(set->pairs, observation_pair, i);
        if (i && pair[-1].profile_id == pair->profile_id)
            pair->row.profiled = pair[-1].row.profiled;
        else
            pair->row.profiled = kw_read_model_input(&set->counts, KW_OBSERVATION_COUNTS,
                                                     pair->profile_id, pair->profiled);
        pair->row.metered = kw_build_model_input(&set->model, pair->metered, nullptr);
        pair->row.metered.counts = pair->row.profiled.counts;
        if (!pair->has_time && kw_model_needs_time(&set->model)) {
            skip_measurement(set, pair->origin.workload,
                             "it has no time_s, and its counts are per call", "");
            continue;
        }
        const char *missing = kw_find_nan_counter(&set->model, pair->row.metered.counts);
        if (missing && !set->keeps_incomplete_rows) {
            skip_measurement(set, pair->origin.workload, "it lacks the counter ", missing);
            continue;
        }
        workload_index += pair->origin.workload != previous_workload;
        pair->row.workload = workload_index;
        previous_workload = pair->origin.workload;
        g_array_append_val(set->rows, pair->row);
        g_array_append_val(set->origins, pair->origin);
    }
    end_read_transaction(db);
    return kw_db_check(db, err);
}
