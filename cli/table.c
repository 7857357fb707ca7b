#include "cli/table.h"

#include <csv.h>
#include <jansson.h>
#include <math.h>
#include <sys/ioctl.h>

constexpr int MIN_TEXT_WIDTH = 24; /* a column is never truncated below this width */

static kw_markup table_markup;

void kw_set_table_markup(kw_markup markup)
{
    table_markup = markup;
}

kw_markup kw_get_table_markup(void)
{
    return table_markup;
}

char *kw_escape_control_characters(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *escaped = g_string_new("");
    for (const char *cursor = valid; *cursor; cursor = g_utf8_next_char(cursor)) {
        const gunichar c = g_utf8_get_char(cursor);
        if (g_unichar_iscntrl(c))
            g_string_append_printf(escaped, "\\x%02x", c);
        else
            g_string_append_unichar(escaped, c);
    }
    return g_string_free(escaped, FALSE);
}

kw_table kw_table_open(FILE *out, kw_format format)
{
    return (kw_table){.out = out,
                      .format = format,
                      .column_names = g_ptr_array_new_with_free_func(g_free),
                      .cell_texts = g_ptr_array_new_with_free_func(g_free),
                      .is_number = g_array_new(FALSE, TRUE, sizeof(bool)),
                      .significant_digits = 4};
}

static void write_csv_text(FILE *out, const char *text)
{
    /* A spreadsheet evaluates text that starts with one of these characters as a formula. */
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autofree char *escaped =
        g_strconcat(*text && strchr("=+-@\t\r", *text) ? "'" : "", valid, nullptr);
    if (!*escaped || strpbrk(escaped, ",;\t\"\r\n") || *escaped == ' ')
        csv_fwrite(out, escaped, strlen(escaped));
    else
        fputs(escaped, out);
}

static char *text_to_json(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    json_auto_t *string = json_string(valid);
    return json_dumps(string, JSON_ENCODE_ANY);
}

void kw_table_add_column(kw_table *table, const char *name)
{
    if (table->format == KW_FORMAT_CSV) {
        fputs(table->column_names->len ? "," : "", table->out);
        write_csv_text(table->out, name);
    }
    g_ptr_array_add(table->column_names, table->format == KW_FORMAT_JSON
                                             ? text_to_json(name)
                                             : kw_escape_control_characters(name));
    g_array_set_size(table->is_number, table->column_names->len);
}

void kw_table_add_columns(kw_table *table, const char *names)
{
    g_auto(GStrv) name_list = g_strsplit(names, " ", -1);
    for (char **name = name_list; *name; name++)
        kw_table_add_column(table, *name);
}

/* Returns false, with `text` unchanged, if `value` is not a finite number. */
static bool format_number(const kw_table *table, kw_value value, char text[32])
{
    if (value.type == SQLITE_INTEGER)
        snprintf(text, 32, "%lld", (long long)value.integer);
    else if (value.type != SQLITE_FLOAT || !isfinite(value.real))
        return false;
    else if (table->format != KW_FORMAT_TABLE)
        snprintf(text, 32, "%.15g", value.real);
    else if (fabs(value.real) >= pow(10, table->significant_digits - 1) && fabs(value.real) < 1e9)
        snprintf(text, 32, "%.0f", value.real);
    else
        snprintf(text, 32, "%.*g", table->significant_digits, value.real);
    return true;
}

void kw_table_add_cell(kw_table *table, kw_value value)
{
    const size_t column = table->cell_count % table->column_names->len;
    const char *text = value.type == SQLITE_TEXT ? value.bytes : nullptr;
    char number[32] = "";
    const bool is_number = format_number(table, value, number);
    if (table->format == KW_FORMAT_TABLE) {
        g_ptr_array_add(table->cell_texts, kw_escape_control_characters(text ? text : number));
        g_array_index(table->is_number, bool, column) |= is_number;
    } else if (table->format == KW_FORMAT_CSV) {
        fputc(column ? ',' : '\n', table->out);
        if (text)
            write_csv_text(table->out, text);
        fputs(number, table->out);
    } else {
        g_autofree char *string = text ? text_to_json(text) : nullptr;
        fprintf(table->out, "%s%s: %s",
                column              ? ", "
                : table->cell_count ? "},\n {"
                                    : "[{",
                (char *)table->column_names->pdata[column],
                string      ? string
                : is_number ? number
                            : "null");
    }
    table->cell_count++;
}

void kw_table_add_cells(kw_table *table, const kw_value *values)
{
    for (; values->type; values++)
        kw_table_add_cell(table, *values);
}

static void add_blob(kw_table *table, const unsigned char *bytes, int size)
{
    g_autoptr(GString) hex = g_string_new("");
    for (int i = 0; i < size; i++)
        g_string_append_printf(hex, "%02x", bytes[i]);
    kw_table_add_cell(table, KW_TEXT(hex->str));
}

void kw_table_add_query(kw_table *table, kw_db *db, sqlite3_stmt *query)
{
    const int column_count = sqlite3_column_count(query);
    bool has_row = kw_db_step(db, query);
    for (int c = 0; c < column_count && !db->failed; c++)
        kw_table_add_column(table, sqlite3_column_name(query, c));
    for (; has_row && !ferror(table->out); has_row = kw_db_step(db, query)) {
        for (int c = 0; c < column_count; c++) {
            const int type = sqlite3_column_type(query, c);
            if (type == SQLITE_BLOB)
                add_blob(table, sqlite3_column_blob(query, c), sqlite3_column_bytes(query, c));
            else
                kw_table_add_cell(table,
                                  type == SQLITE_INTEGER ? KW_INT(sqlite3_column_int64(query, c))
                                  : type == SQLITE_FLOAT ? KW_REAL(sqlite3_column_double(query, c))
                                                         : KW_TEXT(kw_get_column_text(query, c)));
        }
    }
    sqlite3_reset(query);
}

/* If the output is a terminal, narrows the widest text column so that rows do not wrap. */
static void shrink_to_terminal(const kw_table *table, long *widths)
{
    struct winsize window;
    if (ioctl(fileno(table->out), TIOCGWINSZ, &window) != 0 || !window.ws_col)
        return;
    long total_width = -2, *widest = nullptr;
    for (guint c = 0; c < table->column_names->len; c++) {
        total_width += widths[c] + 2;
        if (!g_array_index(table->is_number, bool, c) && (!widest || widths[c] > *widest))
            widest = &widths[c];
    }
    if (widest && total_width > window.ws_col && *widest > MIN_TEXT_WIDTH)
        *widest = MAX(MIN_TEXT_WIDTH, *widest - (total_width - window.ws_col));
}

static void write_aligned_row(const kw_table *table, char *const *cells, const long *widths)
{
    g_autoptr(GString) line = g_string_new("");
    for (guint c = 0; c < table->column_names->len; c++) {
        const long length = g_utf8_strlen(cells[c], -1);
        const int padding = (int)MAX(0, widths[c] - length);
        if (length > widths[c])
            g_string_append(
                g_string_append_len(line, cells[c],
                                    g_utf8_offset_to_pointer(cells[c], widths[c] - 3) - cells[c]),
                "...  ");
        else if (g_array_index(table->is_number, bool, c))
            g_string_append_printf(line, "%*s%s  ", padding, "", cells[c]);
        else
            g_string_append_printf(line, "%s%*s  ", cells[c], padding, "");
    }
    fprintf(table->out, "%s\n", g_strchomp(line->str));
}

static void write_aligned_table(const kw_table *table)
{
    const guint column_count = table->column_names->len;
    char *const *names = (char *const *)table->column_names->pdata;
    char *const *texts = (char *const *)table->cell_texts->pdata;
    g_autofree long *widths = g_new(long, column_count);
    for (guint c = 0; c < column_count; c++) {
        widths[c] = g_utf8_strlen(names[c], -1);
        for (guint i = c; i < table->cell_texts->len; i += column_count)
            widths[c] = MAX(widths[c], g_utf8_strlen(texts[i], -1));
    }
    if (!table->disables_truncation)
        shrink_to_terminal(table, widths);
    write_aligned_row(table, names, widths);
    for (guint i = 0; i < table->cell_texts->len; i += column_count)
        write_aligned_row(table, texts + i, widths);
}

void kw_table_close(kw_table *table)
{
    if (table->column_names->len && table->format == KW_FORMAT_TABLE && table_markup)
        kw_write_markup_table(table->out, table_markup,
                              &(kw_text_table){.column_count = table->column_names->len,
                                               .cell_count = table->cell_texts->len,
                                               .column_names = (char **)table->column_names->pdata,
                                               .cell_texts = (char **)table->cell_texts->pdata,
                                               .is_number = (bool *)table->is_number->data});
    else if (table->column_names->len && table->format == KW_FORMAT_TABLE)
        write_aligned_table(table);
    else if (table->column_names->len)
        fputs(table->format == KW_FORMAT_CSV ? "\n"
              : table->cell_count            ? "}]\n"
                                             : "[]\n",
              table->out);
    g_ptr_array_unref(table->column_names);
    g_ptr_array_unref(table->cell_texts);
    g_array_unref(table->is_number);
}
