#include "import/reader/csv_table.h"

#include "import/reader/csv_fields.h"

constexpr int MAX_TABLE_MIB = 256;
constexpr int MAX_TABLE_COLUMNS = 4096;

static void append_row(kw_csv_table *table, const kw_csv_record *row)
{
    for (size_t c = 0; c < table->column_count; c++) {
        const char *field = kw_get_field(row, c);
        g_ptr_array_add(table->fields, *field ? g_string_chunk_insert(table->strings, field) : "");
    }
}

static void read_rows(kw_csv_table *table, kw_line_reader *reader, kw_csv_record *row)
{
    for (const char *line; (line = kw_read_head_line(reader));) {
        const size_t first_line = reader->line_number;
        if (!(kw_split_line(row, line) || kw_split_continuation(row, reader)))
            break;
        const size_t used_count = kw_count_used_fields(row), expected_count = table->column_count;
        if (!used_count)
            continue;
        if (used_count > expected_count || kw_count_fields(row) < expected_count)
            kw_reject_file(reader,
                           "line %zu has %zu fields, and the header has %zu; check for a "
                           "truncated line, or a '%c' in an unquoted field",
                           first_line,
                           used_count > expected_count ? used_count : kw_count_fields(row),
                           expected_count, table->delimiter);
        g_array_append_val(table->line_numbers, first_line);
        append_row(table, row);
    }
    if (kw_read_line(reader))
        kw_reject_file(reader, "is over %d MiB; split it", MAX_TABLE_MIB);
}

kw_csv_table *kw_csv_table_read(kw_line_reader *reader, const char *key_names)
{
    reader->head_bytes = (size_t)MAX_TABLE_MIB << 20;
    g_autoptr(kw_csv_record) record = nullptr;
    for (const char *line; !record && (line = kw_read_head_line(reader));)
        record = kw_parse_header(line, KW_DELIMITERS, key_names);
    if (!record)
        kw_reject_file(reader, "has no header with a column %s; see docs/formats.md", key_names);
    else if (kw_count_used_fields(record) > MAX_TABLE_COLUMNS)
        kw_reject_file(reader, "has over %d columns; remove unneeded ones", MAX_TABLE_COLUMNS);
    if (!record || reader->failed)
        return nullptr;
    g_autoptr(kw_csv_table) table = g_new(kw_csv_table, 1);
    *table = (kw_csv_table){.delimiter = kw_get_delimiter(record),
                            .column_count = kw_count_used_fields(record),
                            .line_numbers = g_array_new(FALSE, FALSE, sizeof(size_t)),
                            .fields = g_ptr_array_new(),
                            .strings = g_string_chunk_new(1 << 16)};
    append_row(table, record);
    read_rows(table, reader, record);
    table->header = (const char *const *)table->fields->pdata;
    return reader->failed ? nullptr : g_steal_pointer(&table);
}

size_t kw_csv_table_find_column(const kw_csv_table *table, const char *name)
{
    size_t column = 0;
    while (column < table->column_count && g_ascii_strcasecmp(table->header[column], name) != 0)
        column++;
    return column;
}

const char *kw_csv_table_get_field(const kw_csv_table *table, size_t row, size_t column)
{
    const size_t column_count = table->column_count;
    return column < column_count ? table->fields->pdata[(row + 1) * column_count + column] : "";
}

void kw_csv_table_free(kw_csv_table *table)
{
    g_array_unref(table->line_numbers);
    g_ptr_array_unref(table->fields);
    g_string_chunk_free(table->strings);
    g_free(table);
}
