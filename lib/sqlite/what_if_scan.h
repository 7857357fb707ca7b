/* Iterates over the result rows of one call of what_if. */
#pragma once

#include "lib/sqlite/what_if_cache.h"

/* The function's arguments in order, then the columns whose equality constraints filter a scan.
 * SQLite checks those constraints again, so a scan may return extra rows. */
enum {
    KW_OF_RUN,
    KW_AT_CORE_MHZ,
    KW_AT_MEM_MHZ,
    KW_AT_LIMIT_W,
    KW_BY_MODEL,
    KW_ANY_DEVICE,
    KW_RUN_FILTER,
    KW_KERNEL_FILTER,
    KW_SCAN_INPUT_COUNT
};

typedef struct {
    kw_what_if_cache *cache;
    sqlite3_value *arguments[KW_SCAN_INPUT_COUNT]; /* NULL if the statement omits it */

    /* The parsed inputs. */
    kw_requested_model *requested;
    kw_operating_point setting;
    bool all_clocks, has_named_run;
    int64_t single_run;
    const int64_t *next_run, *end_of_runs;

    /* The current position: every row of a run, for each clock pair. `input` is NULL at the end. */
    kw_cached_run *run;
    const GArray *row_indices;
    guint pair_index, next_row, item_index;
    const kw_prediction_input *input;
    kw_cached_prediction *prediction;
} kw_scan;

/* Copies `inputs`, and advances to the first row. */
bool kw_scan_start(kw_scan *scan, sqlite3_value *const arguments[KW_SCAN_INPUT_COUNT],
                   kw_error *err);
bool kw_scan_next(kw_scan *scan, kw_error *err);

/* Frees and resets every field except `cache`. */
void kw_scan_stop(kw_scan *scan);
