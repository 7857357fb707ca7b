#include "import/reader/line_reader.h"

#include <errno.h>

constexpr size_t MAX_LINE_BYTES = (size_t)KW_MAX_LINE_MIB << 20;
#define UTF8_BOM "\xef\xbb\xbf"
#define UTF16LE_BOM "\xff\xfe" /* PowerShell's > operator writes UTF-16 */

static void set_error(kw_line_reader *reader, const char *location, const char *format,
                      va_list arguments)
{
    if (reader->failed)
        return;
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    kw_error_set(&reader->error, "%s %s%s", reader->path, location, cause);
    reader->failed = true;
}

void kw_reject_file(kw_line_reader *reader, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_error(reader, "", format, arguments);
    va_end(arguments);
}

void kw_reject_line(kw_line_reader *reader, const char *format, ...)
{
    g_autofree char *location = g_strdup_printf("line %zu", reader->line_number);
    va_list arguments;
    va_start(arguments, format);
    set_error(reader, location, format, arguments);
    va_end(arguments);
}

void kw_reject_empty_output(kw_line_reader *reader, const char *tool, const char *hint)
{
    reader->has_no_results |= !reader->failed;
    kw_reject_file(reader, "is %s output with no results; %s", tool, hint);
}

bool kw_line_reader_check(const kw_line_reader *reader, kw_error *err)
{
    if (reader->failed)
        *err = reader->error;
    return !reader->failed;
}

kw_line_reader *kw_line_reader_open(const char *path)
{
    kw_line_reader *reader = g_new(kw_line_reader, 1);
    *reader = (kw_line_reader){.path = path,
                               .head_bytes = (size_t)KW_HEAD_MIB << 20,
                               .current_line = g_string_new(""),
                               .segment = g_string_new("")};
    FILE *file = fopen(path, "re");
    if (!file) {
        kw_reject_file(reader, "cannot be read: %s; check the path", g_strerror(errno));
        return reader;
    }
    reader->channel = kw_input_channel_new(file);
    char bom[sizeof UTF16LE_BOM] = "";
    g_autoptr(GError) error = nullptr;
    g_io_channel_read_chars(&reader->channel->base, bom, strlen(UTF16LE_BOM), nullptr, &error);
    if (error)
        kw_reject_file(reader, "cannot be read: %s; check the path", error->message);
    kw_line_reader_rewind(reader);
    if (strcmp(bom, UTF16LE_BOM) == 0)
        g_io_channel_set_encoding(&reader->channel->base, "UTF-16LE", nullptr);
    return reader;
}

void kw_line_reader_close(kw_line_reader *reader)
{
    if (reader->channel)
        g_io_channel_unref(&reader->channel->base);
    g_string_free(reader->current_line, TRUE);
    g_string_free(reader->segment, TRUE);
    g_free(reader);
}

void kw_require_utf8(kw_line_reader *reader)
{
    if (reader->failed || !reader->channel->head ||
        g_io_channel_get_encoding(&reader->channel->base))
        return;
    const GString *head = reader->channel->head;
    const char *valid_end;
    g_utf8_validate_len(head->str, head->len, &valid_end);
    const size_t remaining = head->len - (size_t)(valid_end - head->str);
    if (remaining >=
        (feof(reader->channel->file) ? 1 : 4)) /* the head can end inside a character */
        kw_reject_file(reader, "is not UTF-8 text (a workbook, a profiler's report, an archive or "
                               "another encoding); save or export it as CSV UTF-8");
}

/* True for U+00A0, unless it separates groups of digits, which the number parser handles. */
static bool is_no_break_space(const GString *line, const char *cursor)
{
    return cursor[0] == '\xc2' && cursor[1] == '\xa0' &&
           !(cursor > line->str && g_ascii_isdigit(cursor[-1]) &&
             strspn(cursor + 2, G_CSET_DIGITS) == 3);
}

/* The length of the CSI or OSC escape sequence at `cursor`; 0 if there is no complete one, so that
 * a stray ESC byte does not remove a delimiter. */
static size_t get_escape_length(const char *cursor)
{
    if (cursor[0] != '\033' || (cursor[1] != '[' && cursor[1] != ']'))
        return 0;
    const bool is_csi = cursor[1] == '[';
    const size_t last =
        2 + (is_csi ? strspn(cursor + 2, G_CSET_DIGITS ";?") : strcspn(cursor + 2, "\a\033"));
    if (is_csi)
        return g_ascii_isalpha(cursor[last]) ? last + 1 : 0;
    if (cursor[last] == '\a')
        return last + 1;
    return g_str_has_prefix(cursor + last, "\033\\") ? last + 2 : 0;
}

/* Removes CSI and OSC escape sequences, and replaces no-break spaces by spaces. */
static void sanitize_line(GString *line)
{
    char *output = line->str;
    for (const char *input = output, *end = input + line->len; input < end; input++) {
        const size_t escape_length = get_escape_length(input);
        if (escape_length)
            input += escape_length - 1;
        else if (is_no_break_space(line, input))
            *output++ = ' ', input++;
        else
            *output++ = *input;
    }
    g_string_truncate(line, (size_t)(output - line->str));
}

/* Reads up to LF, CR or CRLF into reader->current_line. GLib also ends a line at NUL and U+2029,
 * which are dropped here. False at the end of the file, or after an error. */
static bool read_raw_line(kw_line_reader *reader)
{
    kw_input_channel *channel = reader->channel;
    channel->max_offset = channel->offset + MAX_LINE_BYTES;
    /* A line that starts in the head must fit in it too. */
    channel->max_head_bytes = reader->head_bytes + 2 * MAX_LINE_BYTES;
    GString *line = g_string_truncate(reader->current_line, 0), *segment = reader->segment;
    g_autoptr(GError) error = nullptr;
    size_t length;
    bool has_ending = false;
    while (!has_ending && g_io_channel_read_line_string(&channel->base, segment, &length, &error) ==
                              G_IO_STATUS_NORMAL) {
        g_string_append_len(line, segment->str, (gssize)length);
        has_ending = segment->str[length] == '\n' || segment->str[length] == '\r';
        reader->is_line_truncated = !has_ending;
    }
    if (g_error_matches(error, G_IO_CHANNEL_ERROR, G_IO_CHANNEL_ERROR_FBIG))
        kw_reject_file(reader, "line %zu is over %d MiB, or the file is not UTF-8 text; check it",
                       reader->line_number + 1, KW_MAX_LINE_MIB);
    else if (error)
        kw_reject_file(reader, "cannot be read: %s; check the path and the file", error->message);
    return !error && (line->len || has_ending);
}

char *kw_read_line(kw_line_reader *reader)
{
    if (reader->failed || !read_raw_line(reader))
        return nullptr;
    GString *line = reader->current_line;
    reader->line_number++;
    if (strpbrk(line->str, "\033\xc2"))
        sanitize_line(line);
    /* Concatenated files have a byte order mark on later lines too. */
    return line->str + (strncmp(line->str, UTF8_BOM, strlen(UTF8_BOM)) == 0 ? strlen(UTF8_BOM) : 0);
}

char *kw_read_head_line(kw_line_reader *reader)
{
    return reader->failed || reader->channel->offset > reader->head_bytes ? nullptr
                                                                          : kw_read_line(reader);
}

bool kw_line_reader_rewind(kw_line_reader *reader)
{
    if (!reader->channel || g_io_channel_seek_position(&reader->channel->base, 0, G_SEEK_SET,
                                                       nullptr) != G_IO_STATUS_NORMAL)
        return false;
    reader->line_number = 0;
    return true;
}

const char *kw_intern_text(GStringChunk *strings, const char *text)
{
    g_autofree char *valid = g_strstrip(g_utf8_make_valid(text, -1));
    return *valid ? g_string_chunk_insert_const(strings, valid) : nullptr;
}

static const char *skip_blanks(const char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

const char *kw_skip_prefix(const char *line, const char *prefix)
{
    for (line = skip_blanks(line); *prefix; prefix++) {
        if (*prefix == ' ')
            line = skip_blanks(line);
        else if (g_ascii_tolower(*line++) != g_ascii_tolower(*prefix))
            return nullptr;
    }
    return skip_blanks(line);
}
