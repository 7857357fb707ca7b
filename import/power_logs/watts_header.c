#include "import/power_logs/watts_header.h"

#include "import/power_logs/column_names.h"
#include "import/reader/units.h"

static const char DELIMITERS[] = ";\t, ";

static bool has_column_options(const kw_import_options *options)
{
    return options->time_column || options->power_columns;
}

/* Prefers a name that is exactly "timestamp" or "time", and then one with a known unit. */
static size_t find_time_column(const kw_csv_record *names, const kw_import_options *options)
{
    if (options->time_column)
        return kw_find_option_column(names, options->time_column);
    size_t column = kw_find_column(names, "timestamp|time|datetime"), fallback = KW_NO_COLUMN;
    for (size_t c = 0; column == KW_NO_COLUMN && c < kw_count_fields(names); c++) {
        if (!kw_is_time_name(kw_get_field(names, c)))
            continue;
        fallback = MIN(fallback, c);
        if (!isnan(kw_get_time_scale(kw_get_field(names, c))))
            column = c;
    }
    return column == KW_NO_COLUMN ? fallback : column;
}

/* True for a number or a timestamp, and not for a name like "12V rail". */
static bool is_number(const char *field)
{
    return kw_is_numeric(field) && !field[strspn(field, G_CSET_DIGITS "+-.,:/ eETZW")];
}

static bool has_number(const kw_csv_record *record)
{
    for (size_t c = 0; c < kw_count_fields(record); c++)
        if (is_number(kw_get_field(record, c)))
            return true;
    return false;
}

static bool has_power_name(const kw_csv_record *names, const kw_import_options *options)
{
    if (options->power_columns)
        return kw_find_option_column(names, *options->power_columns) != KW_NO_COLUMN;
    for (size_t c = 0; c < kw_count_fields(names); c++)
        if (kw_parse_power_name(kw_get_field(names, c)).kind != KW_COLUMN_UNRELATED)
            return true;
    return false;
}

/* A sentence can contain both words too, so a header that is separated by blanks has two names. */
kw_csv_record *kw_parse_watts_header(const char *line, const kw_import_options *options)
{
    for (const char *delimiter = DELIMITERS; *delimiter && !g_ascii_isdigit(*line); delimiter++) {
        if (!strchr(line, *delimiter))
            continue;
        g_autoptr(kw_csv_record) names = kw_csv_record_new(*delimiter);
        kw_split_line(names, line + strspn(line, "# "));
        if ((*delimiter != KW_WHITESPACE || kw_count_fields(names) == 2 ||
             has_column_options(options)) &&
            !has_number(names) && find_time_column(names, options) != KW_NO_COLUMN &&
            has_power_name(names, options))
            return g_steal_pointer(&names);
    }
    return nullptr;
}

/* True for a time and a number, or a date, a time of day and a number. */
static bool is_time_and_number(const kw_csv_record *row)
{
    const size_t column_count = kw_count_used_fields(row);
    return (column_count == 2 || (column_count == 3 && strchr(kw_get_field(row, 1), ':'))) &&
           kw_is_numeric(kw_get_field(row, column_count - 1));
}

kw_csv_record *kw_parse_headerless_row(const char *line, const kw_import_options *options)
{
    if (!has_column_options(options) && !kw_is_numeric(line + strspn(line, "\"[ ")))
        return nullptr;
    for (const char *delimiter = DELIMITERS; *delimiter; delimiter++) {
        if (!strchr(line, *delimiter))
            continue;
        g_autoptr(kw_csv_record) row = kw_csv_record_new(*delimiter);
        kw_split_line(row, line);
        size_t number_count = 0;
        for (size_t c = 0; c < kw_count_fields(row); c++)
            number_count += is_number(kw_get_field(row, c));
        if (is_time_and_number(row) ||
            (number_count >= 2 &&
             (*delimiter != KW_WHITESPACE || number_count == kw_count_used_fields(row))))
            return g_steal_pointer(&row);
    }
    return nullptr;
}

/* True if each field of `row` is empty or a unit, which may be in brackets. */
static bool has_only_units(const kw_csv_record *row)
{
    for (size_t c = 0; c < kw_count_used_fields(row); c++) {
        g_autofree char *unit = g_strdelimit(g_strdup(kw_get_field(row, c)), "#()[]", ' ');
        if (*g_strstrip(unit) && kw_parse_unit(unit).quantity == KW_QUANTITY_UNKNOWN)
            return false;
    }
    return true;
}

static void replace_record(kw_csv_record **record, kw_csv_record *replacement)
{
    g_clear_pointer(record, kw_csv_record_free);
    *record = replacement;
}

/* Updates the names, the units or the first row of `header` from one line. A later header replaces
 * an earlier one, since a title can look like a header. */
static void parse_header_line(kw_watts_header *header, const char *line, const kw_import_job *job)
{
    const kw_import_options *options = job->options;
    g_autoptr(kw_csv_record) names = kw_parse_watts_header(line, options);
    g_autoptr(kw_csv_record) row =
        header->names ? kw_csv_record_new(kw_get_delimiter(header->names)) : nullptr;
    if (row && !kw_split_line(row, line))
        kw_reject_file(job->reader, "line %zu has a line break within quotes; remove it",
                       job->reader->line_number);
    if (row && kw_count_used_fields(row) && kw_count_fields(row) >= 2) {
        const char *time = kw_get_field(row, find_time_column(header->names, options));
        if (!names && strpbrk(time, G_CSET_DIGITS)) {
            header->first_row = g_steal_pointer(&row);
            return;
        }
        if (!header->units && kw_count_used_fields(row) <= kw_count_used_fields(header->names) &&
            (has_only_units(row) || (!names && *line != '#' && !has_number(row)))) {
            header->units = g_steal_pointer(&row);
            return;
        }
    }
    if (names) {
        replace_record(&header->names, g_steal_pointer(&names));
        replace_record(&header->units, nullptr);
    } else if (!header->names || has_column_options(options)) {
        header->first_row = kw_parse_headerless_row(line, options);
        if (header->first_row)
            replace_record(&header->names, nullptr);
    }
}

/* Rejects the file if `line`, which precedes a headerless row, is a header that was not matched. */
static void reject_unmatched_header(kw_line_reader *text, const kw_csv_record *first_row,
                                    const char *line)
{
    g_autoptr(kw_csv_record) names = kw_csv_record_new(kw_get_delimiter(first_row));
    if (kw_split_line(names, line) &&
        kw_count_used_fields(names) == kw_count_used_fields(first_row))
        kw_reject_file(text,
                       "has the header \"%.80s\", which names no time and power columns; name them "
                       "with --time-column and --power-column",
                       line);
}

kw_watts_header kw_read_watts_header(const kw_import_job *job)
{
    kw_watts_header header = {};
    g_autoptr(GString) previous_line = g_string_new("");
    for (const char *line; !header.first_row && (line = kw_read_line(job->reader));) {
        parse_header_line(&header, line, job);
        if (header.first_row)
            header.first_line = g_strdup(line);
        else if (*kw_skip_prefix(line, "") && *line != '#')
            g_string_assign(previous_line, line);
    }
    if (header.first_row && !header.names)
        reject_unmatched_header(job->reader, header.first_row, previous_line->str);
    return header;
}

void kw_watts_header_clear(kw_watts_header *header)
{
    g_clear_pointer(&header->names, kw_csv_record_free);
    g_clear_pointer(&header->units, kw_csv_record_free);
    g_clear_pointer(&header->first_row, kw_csv_record_free);
    g_clear_pointer(&header->first_line, g_free);
}

/* The name of a column, followed by its field in the row of units. Free it with g_free. */
static char *format_column_name(const kw_watts_header *header, size_t column)
{
    const char *unit = header->units ? kw_get_field(header->units, column) : "";
    return g_strdup_printf(kw_is_missing(unit) && !strpbrk(unit, "[<") ? "%s" : "%s [%s]",
                           kw_get_field(header->names, column), unit);
}

static void add_power_column(kw_watts_columns *columns, const kw_watts_header *header, size_t index)
{
    kw_watts_column column = {.index = index, .attributes = {.name = "watts"}};
    g_autofree char *name = header->names ? format_column_name(header, index) : g_strdup("watts");
    g_autofree char *number = g_strdup_printf("column %zu", index + 1);
    const char *const *requested = columns->log->job->options->power_columns;
    if (header->names)
        column.attributes.name = kw_get_field(header->names, index);
    else if (requested && requested[1])
        column.attributes.name = g_intern_string(number);
    column.scale = kw_log_get_power_scale(columns->log, name);
    kw_add_watts_column(columns, column);
}

static void detect_power_columns(kw_watts_columns *columns, const kw_watts_header *header)
{
    g_autofree char *other_name = nullptr;
    for (size_t c = 0; c < columns->column_count; c++) {
        g_autofree char *name = format_column_name(header, c);
        const kw_column_kind kind = kw_parse_power_name(name).kind;
        const char *value = kw_get_field(header->first_row, c);
        if (c == columns->time_column)
            continue;
        /* A text column, such as power_source, has no unit to ask for. */
        if (kind == KW_COLUMN_POWER ||
            (kind == KW_COLUMN_UNKNOWN_UNIT && (kw_is_numeric(value) || kw_is_missing(value))))
            add_power_column(columns, header, c);
        else if (kind != KW_COLUMN_UNRELATED && !other_name)
            other_name = g_steal_pointer(&name);
    }
    if (!columns->power_columns->len)
        kw_reject_file(columns->log->job->reader,
                       "has no power column: \"%.60s\" is not a power reading; log watts, or name "
                       "the column and its unit with --power-column and --power-unit",
                       other_name ? other_name : "");
}

/* Rejects a summary with a row for each job, whose timestamps are not those of its mean power. */
static void reject_job_summary(kw_line_reader *text, const kw_csv_record *names)
{
    const size_t duration_column = kw_find_column(names, "duration|duration_s|duration(s)|runtime");
    if (kw_find_column(names, "emissions") != KW_NO_COLUMN &&
        kw_find_column(names, "energy_consumed") != KW_NO_COLUMN)
        kw_reject_file(text, "is CodeCarbon's emissions.csv, which has totals and not a series of "
                             "power readings; import a log of time and power instead");
    else if (duration_column != KW_NO_COLUMN &&
             kw_find_column(names, "run_id|job_id|jobid|project_name|experiment_id") !=
                 KW_NO_COLUMN)
        kw_reject_file(text,
                       "has a row for each job, with its \"%.40s\", and not a series of power "
                       "readings; if it is one, name its --time-column and --power-column",
                       kw_get_field(names, duration_column));
}

/* The time is in the first column, or in the second if the first is a date. */
static void map_headerless_time_column(kw_watts_columns *columns, const kw_csv_record *row)
{
    const char *option = columns->log->job->options->time_column;
    if (option)
        columns->time_column = kw_log_find_column(columns->log, row, "--time-column", option);
    else
        columns->time_column =
            strchr(kw_get_field(row, 1), ':') && !strchr(kw_get_field(row, 0), ':');
    const char *time = kw_get_field(row, columns->time_column);
    const char *previous = columns->time_column ? kw_get_field(row, columns->time_column - 1) : "";
    const bool is_time_of_day = time[strspn(time, G_CSET_DIGITS)] == ':';
    if (is_time_of_day && strlen(previous) >= strlen("YYYYMMDD") &&
        kw_is_numeric(previous + (*previous == '[')))
        columns->date_column = columns->time_column - 1;
}

static void map_time_column(kw_watts_columns *columns, const kw_watts_header *header)
{
    const kw_import_options *options = columns->log->job->options;
    const kw_csv_record *row = header->first_row;
    if (header->names) {
        columns->time_column = find_time_column(header->names, options);
        g_autofree char *name = format_column_name(header, columns->time_column);
        columns->time_scale = kw_get_time_scale(name);
        if (columns->time_column == kw_find_column(header->names, "time"))
            columns->date_column = kw_find_column(header->names, "date");
        if (isnan(columns->time_scale) && !options->time_scale &&
            !strchr(kw_get_field(row, columns->time_column), ':'))
            kw_reject_file(columns->log->job->reader,
                           "has the time column \"%.60s\", whose unit is unknown; pass --time-unit",
                           name);
    } else {
        map_headerless_time_column(columns, row);
    }
    if (options->time_scale)
        columns->time_scale = options->time_scale;
}

kw_watts_columns *kw_map_watts_columns(kw_log *log, const kw_watts_header *header)
{
    const kw_import_options *options = log->job->options;
    const kw_csv_record *record = header->names ? header->names : header->first_row;
    kw_watts_columns *columns = kw_create_watts_columns(log, record);
    if (header->names && !(options->time_column && options->power_columns))
        reject_job_summary(log->job->reader, header->names);
    map_time_column(columns, header);
    if (options->power_columns)
        for (const char *const *name = options->power_columns; *name; name++)
            add_power_column(columns, header,
                             kw_log_find_column(log, record, "--power-column", *name));
    else if (header->names)
        detect_power_columns(columns, header);
    else if (is_time_and_number(record) && columns->time_column + 1 < columns->column_count)
        add_power_column(columns, header, columns->column_count - 1);
    else
        kw_reject_file(log->job->reader,
                       "has %zu columns and no header; give their numbers, from 1, with "
                       "--time-column and --power-column",
                       columns->column_count);
    return columns;
}
