#include "lib/sqlite/what_if_scan.h"

#include "common/clock_range.h"

#include <math.h>

static const char *get_value_text(sqlite3_value *value)
{
    return value ? (const char *)sqlite3_value_text(value) : nullptr;
}

/* Returns NAN for NULL, and -1 for a value that is not numeric. */
static double get_value_number(sqlite3_value *value)
{
    const int type = value ? sqlite3_value_numeric_type(value) : SQLITE_NULL;
    return type == SQLITE_NULL                              ? NAN
           : type == SQLITE_INTEGER || type == SQLITE_FLOAT ? sqlite3_value_double(value)
                                                            : -1;
}

static bool parse_setting(kw_scan *scan, kw_error *err)
{
    sqlite3_value *core = scan->arguments[KW_AT_CORE_MHZ];
    scan->all_clocks = core && sqlite3_value_type(core) == SQLITE_TEXT &&
                       g_strcmp0(get_value_text(core), "all") == 0;
    const double core_mhz = scan->all_clocks ? NAN : get_value_number(core),
                 mem_mhz = get_value_number(scan->arguments[KW_AT_MEM_MHZ]),
                 limit_w = get_value_number(scan->arguments[KW_AT_LIMIT_W]);
    scan->setting = (kw_operating_point){.as_run = !scan->all_clocks && isnan(core_mhz) &&
                                                   isnan(mem_mhz) && isnan(limit_w),
                                         .clocks = {core_mhz, mem_mhz},
                                         .limit_w = limit_w};
    if (!(isnan(core_mhz) || kw_is_valid_clock(core_mhz)))
        return kw_fail(err, "the core clock at_core_mhz must be %d to %d, 'all' or NULL, not %s",
                       KW_MIN_CLOCK_MHZ, KW_MAX_CLOCK_MHZ, get_value_text(core));
    if (!(isnan(mem_mhz) || (kw_is_valid_clock(mem_mhz) && !scan->all_clocks)))
        return kw_fail(err,
                       "the memory clock at_mem_mhz must be %d to %d or NULL, and NULL with 'all'",
                       KW_MIN_CLOCK_MHZ, KW_MAX_CLOCK_MHZ);
    return !(limit_w <= 0) || kw_fail(err, "the power limit at_limit_w must be above 0, or NULL");
}

static bool parse_model(kw_scan *scan, kw_error *err)
{
    const char *text = get_value_text(scan->arguments[KW_BY_MODEL]);
    if (text && !*text)
        return kw_fail(err, "by_model is empty; pass NULL for the default model");
    scan->requested = kw_cache_get_model(scan->cache, text,
                                         get_value_number(scan->arguments[KW_ANY_DEVICE]) > 0, err);
    return scan->requested != nullptr;
}

static bool parse_runs(kw_scan *scan, kw_error *err)
{
    const char *name = get_value_text(scan->arguments[KW_OF_RUN]);
    sqlite3_value *filter = scan->arguments[KW_RUN_FILTER];
    const GArray *run_ids = scan->cache->run_ids;
    scan->has_named_run = name != nullptr;
    scan->next_run = &scan->single_run;
    scan->end_of_runs = scan->next_run + 1;
    if (name)
        return kw_cache_find_run(scan->cache, name, &scan->single_run, err);
    if (filter && sqlite3_value_type(filter) == SQLITE_INTEGER) {
        scan->single_run = sqlite3_value_int64(filter);
    } else if (run_ids->len) {
        scan->next_run = (const int64_t *)(void *)run_ids->data;
        scan->end_of_runs = scan->next_run + run_ids->len;
    } else {
        scan->end_of_runs = scan->next_run;
    }
    return true;
}

bool kw_scan_start(kw_scan *scan, sqlite3_value *const arguments[KW_SCAN_INPUT_COUNT],
                   kw_error *err)
{
    kw_scan_stop(scan);
    for (size_t i = 0; i < KW_SCAN_INPUT_COUNT; i++) {
        scan->arguments[i] = sqlite3_value_dup(arguments[i]);
        if (arguments[i] && !scan->arguments[i])
            return kw_fail(err, "out of memory");
    }
    return parse_setting(scan, err) && parse_model(scan, err) && parse_runs(scan, err) &&
           kw_scan_next(scan, err);
}

static const GArray *select_rows(const kw_scan *scan)
{
    sqlite3_value *filter = scan->arguments[KW_KERNEL_FILTER];
    if (filter && sqlite3_value_type(filter) == SQLITE_NULL)
        return nullptr;
    return filter && sqlite3_value_type(filter) == SQLITE_TEXT
               ? g_hash_table_lookup(scan->run->by_kernel, get_value_text(filter))
               : scan->run->row_indices;
}

/* A run that cannot be predicted has no rows, which is an error only if of_run names it. */
static bool open_run(kw_scan *scan, int64_t id, kw_error *err)
{
    g_clear_pointer(&scan->run, kw_cached_run_release);
    scan->run = kw_cache_get_run(scan->cache, id, scan->requested);
    scan->row_indices = select_rows(scan);
    scan->pair_index = 0;
    scan->next_row = 0;
    if (!kw_db_check(scan->cache->db, err))
        return false;
    if (scan->has_named_run && scan->run->error_message)
        return kw_fail(err, "%s", scan->run->error_message);
    if (scan->run->inputs && !scan->all_clocks &&
        !kw_check_requested_clocks(scan->run->inputs, scan->setting.clocks, err))
        return false;
    return !(scan->has_named_run && scan->all_clocks && !scan->run->max_pair_count) ||
           kw_fail(err, "the model lists no clocks; pass at_core_mhz in MHz instead of 'all'");
}

/* Returns false if the row's model has no clock pair at the current index. */
static bool seek_row(kw_scan *scan, kw_row_index row_index)
{
    const kw_prediction_input *input =
        &g_array_index(scan->run->inputs->entries, kw_prediction_input, row_index.input_index);
    const GArray *pairs = input->gpu->clock_pairs;
    if (scan->all_clocks && scan->pair_index >= pairs->len)
        return false;
    scan->item_index = row_index.item_index;
    if (input == scan->input)
        return true;
    if (scan->all_clocks)
        scan->setting.clocks = g_array_index(pairs, kw_clocks, scan->pair_index);
    g_clear_pointer(&scan->prediction, g_rc_box_release);
    scan->prediction =
        kw_cache_get_prediction(scan->cache, scan->run, row_index.input_index, scan->setting);
    scan->input = input;
    return true;
}

bool kw_scan_next(kw_scan *scan, kw_error *err)
{
    for (;;) {
        while (scan->row_indices && scan->next_row < scan->row_indices->len)
            if (seek_row(scan, g_array_index(scan->row_indices, kw_row_index, scan->next_row++)))
                return true;
        scan->input = nullptr;
        if (scan->row_indices && scan->all_clocks && ++scan->pair_index < scan->run->max_pair_count)
            scan->next_row = 0;
        else if (scan->next_run == scan->end_of_runs)
            return kw_db_check(scan->cache->db, err);
        else if (!open_run(scan, *scan->next_run++, err))
            return false;
    }
}

void kw_scan_stop(kw_scan *scan)
{
    for (size_t i = 0; i < KW_SCAN_INPUT_COUNT; i++)
        sqlite3_value_free(scan->arguments[i]);
    g_clear_pointer(&scan->prediction, g_rc_box_release);
    g_clear_pointer(&scan->run, kw_cached_run_release);
    *scan = (kw_scan){.cache = scan->cache};
}
