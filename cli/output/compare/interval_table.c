#include "cli/output/compare/interval_table.h"

#include <math.h>

typedef struct {
    const char *name, *unit; /* `unit` is NULL except in interval cells */
    bool is_label;
    kw_value value;
    kw_interval_bounds bounds;
} table_cell;

typedef struct {
    bool has_value, has_bounds;
} column_layout;

static void append_cell(kw_interval_table *table, table_cell cell)
{
    if (!table->cells)
        table->cells = g_array_new(FALSE, FALSE, sizeof cell);
    g_array_append_val(table->cells, cell);
}

void kw_add_value_cell(kw_interval_table *table, const char *name, kw_value value)
{
    append_cell(table, (table_cell){.name = name, .value = value});
}

void kw_add_label_cell(kw_interval_table *table, const char *name, const char *text)
{
    append_cell(table, (table_cell){.name = name, .is_label = true, .value = KW_TEXT(text)});
}

void kw_add_interval_cell(kw_interval_table *table, const char *name, const char *unit,
                          kw_quantity quantity)
{
    append_cell(table,
                (table_cell){.name = name,
                             .unit = unit,
                             .value = KW_REAL(quantity.value),
                             .bounds = kw_compute_confidence_interval(quantity, KW_CONFIDENCE)});
}

void kw_end_row(kw_interval_table *table)
{
    if (!table->column_count)
        table->column_count = table->cells->len;
}

static bool is_valid_value(kw_value value)
{
    return value.type == SQLITE_INTEGER || (value.type == SQLITE_TEXT && value.bytes) ||
           (value.type == SQLITE_FLOAT && isfinite(value.real));
}

/* For the aligned format. A constant label is appended to `caption` instead of being shown. */
static column_layout choose_layout(const kw_interval_table *table, guint column, GString *caption)
{
    const table_cell *cells = (const table_cell *)(void *)table->cells->data,
                     *first = &cells[column];
    column_layout layout = {};
    bool is_constant = first->is_label;
    for (guint i = column; i < table->cells->len; i += table->column_count) {
        layout.has_value |= is_valid_value(cells[i].value);
        layout.has_bounds |= cells[i].unit && isfinite(cells[i].bounds.high);
        is_constant = is_constant && g_strcmp0(cells[i].value.bytes, first->value.bytes) == 0;
    }
    if (is_constant && layout.has_value)
        g_string_append_printf(caption, "%s%s: %s", caption->len ? "; " : "", first->name,
                               (const char *)first->value.bytes);
    layout.has_value &= !is_constant;
    return layout;
}

static void write_column_name(kw_table *writer, const table_cell *cell, const char *suffix)
{
    g_autofree char *name = g_strconcat(cell->name, suffix, cell->unit, nullptr);
    kw_table_add_column(writer, name);
}

static void write_header(kw_table *writer, const table_cell *cell, column_layout layout)
{
    if (layout.has_value)
        write_column_name(writer, cell, "");
    if (layout.has_bounds && writer->format == KW_FORMAT_TABLE) {
        kw_table_add_column(writer, "+-%");
    } else if (layout.has_bounds) {
        write_column_name(writer, cell, "_lo");
        write_column_name(writer, cell, "_hi");
    }
}

static void write_cell(kw_table *writer, const table_cell *cell, column_layout layout)
{
    const kw_interval_bounds bounds = cell->bounds;
    if (layout.has_value)
        kw_table_add_cell(writer, cell->value);
    if (layout.has_bounds && writer->format == KW_FORMAT_TABLE)
        kw_table_add_cell(writer, KW_REAL(round(1000 * (bounds.high / cell->value.real - 1)) / 10));
    else if (layout.has_bounds)
        kw_table_add_cells(writer, KW_VALUES(KW_REAL(bounds.low), KW_REAL(bounds.high)));
}

void kw_print_interval_table(const kw_invocation *invocation, kw_interval_table *table)
{
    if (!table->column_count)
        return;
    const table_cell *cells = (const table_cell *)(void *)table->cells->data;
    g_autofree column_layout *layouts = g_new(column_layout, table->column_count);
    g_autoptr(GString) caption = g_string_new("");
    for (guint c = 0; c < table->column_count; c++)
        layouts[c] = invocation->format == KW_FORMAT_TABLE
                         ? choose_layout(table, c, caption)
                         : (column_layout){.has_value = true, .has_bounds = cells[c].unit};
    if (caption->len)
        kw_print_caption(invocation, "%s", caption->str);
    kw_table writer = kw_table_open(invocation->out, invocation->format);
    for (guint c = 0; c < table->column_count; c++)
        write_header(&writer, &cells[c], layouts[c]);
    for (guint i = 0; i < table->cells->len; i++)
        write_cell(&writer, &cells[i], layouts[i % table->column_count]);
    kw_table_close(&writer);
    g_array_unref(table->cells);
}
