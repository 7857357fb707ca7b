/* A table with confidence intervals. CSV and JSON have every column and both bounds. The aligned
 * format omits empty columns, and prints constant labels once in a caption. */
#pragma once

#include "cli/command.h"
#include "models/numeric/confidence_interval.h"

/* Must start zeroed. Every row adds the same columns, and strings must outlive the table. */
typedef struct {
    GArray *cells;
    guint column_count;
} kw_interval_table;

void kw_add_value_cell(kw_interval_table *table, const char *name, kw_value value);

/* The aligned format shows this column only if `text` differs between rows. */
void kw_add_label_cell(kw_interval_table *table, const char *name, const char *text);

/* Adds the columns <name><unit>, <name>_lo<unit> and <name>_hi<unit>. */
void kw_add_interval_cell(kw_interval_table *table, const char *name, const char *unit,
                          kw_quantity quantity);

void kw_end_row(kw_interval_table *table);

/* Prints `table` unless it is empty, and frees its cells. */
void kw_print_interval_table(const kw_invocation *invocation, kw_interval_table *table);
