#include "lib/sqlite/what_if.h"

#include "lib/sqlite/what_if_scan.h"

/* The scan's inputs come first, so that an input's index equals its column number. */
static const char declaration[] =
    "CREATE TABLE x (of_run HIDDEN, at_core_mhz HIDDEN, at_mem_mhz HIDDEN, at_limit_w HIDDEN, "
    "by_model HIDDEN, any_device HIDDEN, run INTEGER, kernel TEXT, gpu TEXT, model TEXT, "
    "kind TEXT, quality TEXT, scope TEXT, launches INTEGER, core_mhz REAL, mem_mhz REAL, "
    "time_s REAL, power_w REAL, power_lo_w REAL, power_hi_w REAL, energy_j REAL, "
    "energy_lo_j REAL, energy_hi_j REAL)";
enum { RUN = KW_RUN_FILTER, KERNEL, GPU, MODEL, KIND, QUALITY, SCOPE, LAUNCHES, FIRST_REAL };

/* Row estimates for the query planner: runs per database, and rows per run. */
constexpr int TYPICAL_RUN_COUNT = 100;
constexpr int TYPICAL_ROW_COUNT = 100;

/* The cache exists while any cursor uses it. SQLite opens a subquery's next cursor before it
 * closes the previous one, so the cache lasts for the whole statement. */
typedef struct {
    sqlite3_vtab base;
    sqlite3 *handle;
    kw_what_if_cache *cache;
    size_t cursor_count; /* the number of open cursors that use `cache` */
} what_if_table;

typedef struct {
    sqlite3_vtab_cursor base;
    kw_scan scan;
} what_if_cursor;

static int set_table_error(sqlite3_vtab *base, const kw_error *err)
{
    sqlite3_free(base->zErrMsg);
    base->zErrMsg = sqlite3_mprintf("what_if: %s", err->message);
    return SQLITE_ERROR;
}

static int connect_table(sqlite3 *handle, void *, int, const char *const *, sqlite3_vtab **base,
                         char **)
{
    const int result = sqlite3_declare_vtab(handle, declaration);
    if (result != SQLITE_OK)
        return result;
    /* Views and triggers stored in a database cannot call the function. */
    sqlite3_vtab_config(handle, SQLITE_VTAB_DIRECTONLY);
    *base = g_memdup2(&(what_if_table){.handle = handle}, sizeof(what_if_table));
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *base)
{
    g_free(base);
    return SQLITE_OK;
}

/* Bit i of plan->idxNum is set if xFilter receives scan input i. */
static int choose_plan(sqlite3_vtab *, sqlite3_index_info *plan)
{
    int count = 0;
    for (int input = 0; input < KW_SCAN_INPUT_COUNT; input++) {
        const bool is_argument = input < RUN;
        bool is_given = false;
        int usable = -1;
        for (int i = 0; i < plan->nConstraint && usable < 0; i++) {
            const struct sqlite3_index_constraint *term = &plan->aConstraint[i];
            if (term->iColumn != input || term->op != SQLITE_INDEX_CONSTRAINT_EQ ||
                (input == KERNEL &&
                 sqlite3_stricmp(sqlite3_vtab_collation(plan, i), "BINARY") != 0))
                continue;
            is_given = true;
            usable = term->usable ? i : -1;
        }
        if (usable >= 0) {
            count++;
            plan->aConstraintUsage[usable] =
                (struct sqlite3_index_constraint_usage){count, is_argument};
            plan->idxNum |= 1 << input;
        } else if (is_given && is_argument) {
            return SQLITE_CONSTRAINT; /* its value comes from a table that must be read first */
        }
    }
    const int runs = plan->idxNum & 1 << RUN         ? 1
                     : plan->idxNum & 1 << KW_OF_RUN ? 2
                                                     : TYPICAL_RUN_COUNT;
    plan->estimatedRows =
        (sqlite3_int64)runs * (plan->idxNum & 1 << KERNEL ? 1 : TYPICAL_ROW_COUNT);
    plan->estimatedCost = 10 * (double)plan->estimatedRows;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **opened)
{
    what_if_table *owner = (what_if_table *)base;
    if (owner->cursor_count && owner->cache->change_count == sqlite3_total_changes(owner->handle) &&
        !owner->cache->db->failed) {
        g_rc_box_acquire(owner->cache);
    } else {
        kw_error err;
        owner->cursor_count = 0;
        owner->cache = kw_cache_new(owner->handle, &err);
        if (!owner->cache)
            return set_table_error(base, &err);
    }
    owner->cursor_count++;
    *opened = g_memdup2(&(what_if_cursor){.scan.cache = owner->cache}, sizeof(what_if_cursor));
    return SQLITE_OK;
}

static kw_scan *get_scan(sqlite3_vtab_cursor *base)
{
    return &((what_if_cursor *)base)->scan;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    what_if_table *owner = (what_if_table *)base->pVtab;
    kw_scan *scan = get_scan(base);
    owner->cursor_count -= scan->cache == owner->cache;
    kw_scan_stop(scan);
    kw_cache_release(scan->cache);
    g_free(base);
    return SQLITE_OK;
}

static int start_scan(sqlite3_vtab_cursor *base, int plan, const char *, int, sqlite3_value **argv)
{
    sqlite3_value *arguments[KW_SCAN_INPUT_COUNT];
    for (int input = 0; input < KW_SCAN_INPUT_COUNT; input++)
        arguments[input] = plan & 1 << input ? *argv++ : nullptr;
    kw_error err;
    return kw_scan_start(get_scan(base), arguments, &err) ? SQLITE_OK
                                                          : set_table_error(base->pVtab, &err);
}

static int advance_cursor(sqlite3_vtab_cursor *base)
{
    kw_error err;
    return kw_scan_next(get_scan(base), &err) ? SQLITE_OK : set_table_error(base->pVtab, &err);
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    return !get_scan(base)->input;
}

/* SQLite returns NULL for a column with no result, and for NAN. */
static int get_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
    const kw_scan *scan = get_scan(base);
    const kw_modelled_gpu *gpu = scan->input->gpu;
    const kw_prediction_item *item =
        &g_array_index(scan->input->items, kw_prediction_item, scan->item_index);
    const kw_cached_row *row = &scan->prediction->rows[scan->item_index];
    const kw_bounded_estimate *values = &row->values;
    if (column < RUN) {
        if (scan->arguments[column])
            sqlite3_result_value(result, scan->arguments[column]);
    } else if (column == RUN) {
        sqlite3_result_int64(result, scan->run->id);
    } else if (column < LAUNCHES) {
        const char *const texts[] = {
            [KERNEL] = item->kernel,
            [GPU] = gpu->uuid,
            [MODEL] = column == MODEL ? kw_get_resolved_model_name(scan->requested, &gpu->model)
                                      : nullptr,
            [KIND] = item->kind,
            [QUALITY] = row->quality,
            [SCOPE] = gpu->model.scope};
        sqlite3_result_text(result, texts[column], -1, SQLITE_TRANSIENT);
    } else if (column == LAUNCHES) {
        if (item->launch_count)
            sqlite3_result_int64(result, item->launch_count);
    } else {
        const double reals[] = {row->core_mhz,    row->mem_mhz,        values->time_s,
                                values->power_w,  values->power_lo_w,  values->power_hi_w,
                                values->energy_j, values->energy_lo_j, values->energy_hi_j};
        sqlite3_result_double(result, reals[column - FIRST_REAL]);
    }
    return SQLITE_OK;
}

/* SQLite scans once for each operand of an OR, and removes duplicate rows by rowid. */
static int get_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
    *rowid =
        (sqlite3_int64)((get_scan(base)->prediction->id + get_scan(base)->item_index) & INT64_MAX);
    return SQLITE_OK;
}

int kw_register_what_if(sqlite3 *handle)
{
    /* Without xCreate, the module is eponymous-only: CREATE VIRTUAL TABLE cannot use it. */
    static const sqlite3_module module = {.xConnect = connect_table,
                                          .xBestIndex = choose_plan,
                                          .xDisconnect = disconnect_table,
                                          .xOpen = open_cursor,
                                          .xClose = close_cursor,
                                          .xFilter = start_scan,
                                          .xNext = advance_cursor,
                                          .xEof = is_at_end,
                                          .xColumn = get_column,
                                          .xRowid = get_rowid};
    return sqlite3_create_module(handle, "what_if", &module, nullptr);
}
