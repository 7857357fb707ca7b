/* Reads a CSV table into memory. The delimiter may be a comma, a semicolon or a tab. Empty rows
 * and the lines above the header are skipped. */
#pragma once

#include "import/reader/line_reader.h"

typedef struct {
    char delimiter;
    size_t column_count;
    const char *const *header;
    GArray *line_numbers; /* size_t, for each row below the header */

    /* Private. */
    GPtrArray *fields; /* row-major, starting with the header */
    GStringChunk *strings;
} kw_csv_table;

/* The header is the first line that has a column among `key_names` (see kw_find_column). NULL if
 * the file is rejected. */
kw_csv_table *kw_csv_table_read(kw_line_reader *reader, const char *key_names);

/* The index of the column `name`, ignoring case; column_count if there is none. */
size_t kw_csv_table_find_column(const kw_csv_table *table, const char *name);

/* The trimmed field; "" if `column` is column_count. Row 0 is the first below the header. */
const char *kw_csv_table_get_field(const kw_csv_table *table, size_t row, size_t column);

void kw_csv_table_free(kw_csv_table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kw_csv_table, kw_csv_table_free)
