/* Builds the page's JSON data. Every list has a byte budget, which bounds the page's size. */
#pragma once

#include "db/db.h"

#include <jansson.h>

constexpr size_t KW_KB = 1000;

/* Both return JSON null for a missing value. Text is made valid UTF-8, and truncated if very long.
 */
json_t *kw_number_to_json(double value);
json_t *kw_text_to_json(const char *text);

/* Returns the short form of a kernel's name, or JSON null for NULL. */
json_t *kw_short_name_to_json(const char *name);

/* Returns an object with a key for each column of the current row. */
json_t *kw_row_to_json(sqlite3_stmt *row);

/* Serialises `value` with "<" escaped, so that it cannot close its script element. Free the
 * result with g_free. */
char *kw_serialize_for_script(const json_t *value);

typedef struct {
    json_t *rows;
    size_t remaining_bytes, omitted_count;
} kw_list;

kw_list kw_list_open(size_t max_bytes);

/* Takes ownership of `row`. The first row that exceeds the budget, and all later rows, are only
 * counted as omitted. */
void kw_list_add(kw_list *list, json_t *row);

/* If the list is full, counts one omitted row and returns true, so the caller need not build it. */
bool kw_list_skip_if_full(kw_list *list);

/* Returns {"rows": [...], "left_out": N}. */
json_t *kw_list_close(kw_list *list);

json_t *kw_query_list(kw_db *db, const char *sql, const kw_value *values, size_t max_bytes);
