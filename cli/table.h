/* Writes results as a table for people to read, CSV or JSON. Text is escaped for each format. */
#pragma once

#include "cli/markup.h"
#include "db/db.h"

#include <stdio.h>

typedef enum { KW_FORMAT_TABLE, KW_FORMAT_CSV, KW_FORMAT_JSON } kw_format;

typedef struct {
    FILE *out;
    kw_format format;
    GPtrArray *column_names;
    size_t cell_count;
    GPtrArray *cell_texts;    /* an aligned table's cells, buffered until the widths are known */
    GArray *is_number;        /* bool, for each column */
    int significant_digits;   /* significant digits in an aligned table */
    bool disables_truncation; /* do not truncate text to fit a terminal */
} kw_table;

/* The markup of every KW_FORMAT_TABLE table and caption of this process. By default there is none,
 * and columns are aligned with spaces. It changes neither the columns nor the rounding. */
void kw_set_table_markup(kw_markup markup);
kw_markup kw_get_table_markup(void);

kw_table kw_table_open(FILE *out, kw_format format);

/* Add every column before the first cell. `names` is separated by spaces. */
void kw_table_add_columns(kw_table *table, const char *names);
void kw_table_add_column(kw_table *table, const char *name);

/* Cells are added in row-major order. */
void kw_table_add_cell(kw_table *table, kw_value value);
void kw_table_add_cells(kw_table *table, const kw_value *values);

/* Adds the columns and rows of `query`. Adds nothing if it fails before its first row. */
void kw_table_add_query(kw_table *table, kw_db *db, sqlite3_stmt *query);

void kw_table_close(kw_table *table);

/* Returns `text` as valid UTF-8, with control characters escaped. Free it with g_free. */
char *kw_escape_control_characters(const char *text);
