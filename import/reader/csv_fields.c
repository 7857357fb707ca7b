#include "import/reader/csv_fields.h"

#include <csv.h>

struct kw_csv_record {
    char delimiter;
    struct csv_parser parser;
    GString *text;   /* the fields, each terminated by NUL, in its first text_length bytes */
    GArray *offsets; /* guint: the start of each of the field_count fields in `text` */
    size_t text_length, field_count;
    bool is_complete;
};

static int is_space(unsigned char character)
{
    return character == ' ';
}

kw_csv_record *kw_csv_record_new(char delimiter)
{
    kw_csv_record *record = g_new(kw_csv_record, 1);
    *record = (kw_csv_record){.delimiter = delimiter,
                              .text = g_string_new(""),
                              .offsets = g_array_new(FALSE, FALSE, sizeof(guint))};
    csv_init(&record->parser, CSV_REPALL_NL);
    csv_set_delim(&record->parser, (unsigned char)delimiter);
    if (delimiter == '\t') /* by default, libcsv treats a tab as a space */
        csv_set_space_func(&record->parser, is_space);
    csv_set_blk_size(&record->parser, 1 << 12);
    return record;
}

void kw_csv_record_free(kw_csv_record *record)
{
    csv_free(&record->parser);
    g_string_free(record->text, TRUE);
    g_array_unref(record->offsets);
    g_free(record);
}

static void on_field(void *bytes, size_t length, void *context)
{
    kw_csv_record *record = context;
    const char *field = bytes;
    if (record->field_count > KW_MAX_COLUMNS)
        return;
    while (length && g_ascii_isspace(field[length - 1]))
        length--;
    for (; length && g_ascii_isspace(*field); length--)
        field++;
    const size_t offset = record->text_length;
    record->text_length += length + 1;
    if (record->text_length > record->text->len)
        g_string_set_size(record->text, record->text_length);
    if (record->field_count == record->offsets->len)
        g_array_set_size(record->offsets, record->offsets->len + 1);
    g_array_index(record->offsets, guint, record->field_count++) = (guint)offset;
    if (length)
        memcpy(record->text->str + offset, field, length);
    record->text->str[offset + length] = '\0';
}

static void on_record_end(int, void *context)
{
    ((kw_csv_record *)context)->is_complete = true;
}

static bool parse_line(kw_csv_record *record, const char *line)
{
    csv_parse(&record->parser, line, strlen(line), on_field, on_record_end, record);
    csv_parse(&record->parser, "\n", 1, on_field, on_record_end, record);
    return record->is_complete;
}

void kw_csv_record_clear(kw_csv_record *record)
{
    csv_fini(&record->parser, nullptr, nullptr, nullptr);
    record->text_length = 0;
    record->field_count = 0;
    record->is_complete = false;
}

bool kw_split_line(kw_csv_record *record, const char *line)
{
    kw_csv_record_clear(record);
    if (record->delimiter != KW_WHITESPACE)
        return parse_line(record, line);
    for (line += strspn(line, " \t"); *line; line += strspn(line, " \t")) {
        const size_t length = strcspn(line, " \t");
        on_field((void *)line, length, record);
        line += length;
    }
    return true;
}

bool kw_split_continuation(kw_csv_record *record, kw_line_reader *reader)
{
    const size_t first_line = reader->line_number;
    size_t size = 0;
    for (const char *line; size <= (size_t)KW_MAX_LINE_MIB << 20 && (line = kw_read_line(reader));
         size += strlen(line) + 1)
        if (parse_line(record, line))
            return true;
    kw_reject_file(reader, "line %zu opens a quote that is never closed; close or remove it",
                   first_line);
    return false;
}

void kw_swap_records(kw_csv_record **first, kw_csv_record **second)
{
    kw_csv_record *old_first = *first;
    *first = *second;
    *second = old_first;
}

char kw_get_delimiter(const kw_csv_record *record)
{
    return record->delimiter;
}

size_t kw_count_fields(const kw_csv_record *record)
{
    return record->field_count;
}

size_t kw_count_used_fields(const kw_csv_record *record)
{
    size_t used_count = kw_count_fields(record);
    while (used_count && !*kw_get_field(record, used_count - 1))
        used_count--;
    return used_count;
}

const char *kw_get_field(const kw_csv_record *record, size_t column)
{
    const GArray *offsets = record->offsets;
    return column < record->field_count ? record->text->str + g_array_index(offsets, guint, column)
                                        : "";
}

size_t kw_find_column(const kw_csv_record *header, const char *names)
{
    for (size_t length; *names; names += length + (names[length] == '|')) {
        length = strcspn(names, "|");
        for (size_t c = 0; c < kw_count_fields(header); c++)
            if (g_ascii_strncasecmp(kw_get_field(header, c), names, length) == 0 &&
                !kw_get_field(header, c)[length])
                return c;
    }
    return KW_NO_COLUMN;
}

/* A fast test that avoids splitting most of the lines that are not headers. */
static bool contains_name(const char *line, const char *names)
{
    for (size_t length; *names; names += length + (names[length] == '|')) {
        length = strcspn(names, "|");
        const char initials[] = {g_ascii_tolower(*names), g_ascii_toupper(*names), '\0'};
        for (const char *at = strpbrk(line, initials); at; at = strpbrk(at + 1, initials))
            if (g_ascii_strncasecmp(at, names, length) == 0)
                return true;
    }
    return false;
}

kw_csv_record *kw_parse_header(const char *line, const char *delimiters, const char *names)
{
    if (!contains_name(line, names))
        return nullptr;
    for (; *delimiters; delimiters++) {
        g_autoptr(kw_csv_record) header = kw_csv_record_new(*delimiters);
        if (kw_split_line(header, line) && kw_count_used_fields(header) > 1 &&
            kw_find_column(header, names) != KW_NO_COLUMN)
            return g_steal_pointer(&header);
    }
    return nullptr;
}

bool kw_is_header(const char *line, const char *first_name, const char *second_name)
{
    g_autoptr(kw_csv_record) header = kw_parse_header(line, KW_DELIMITERS, first_name);
    return header && kw_find_column(header, second_name) != KW_NO_COLUMN;
}
