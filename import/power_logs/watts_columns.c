#include "import/power_logs/watts_columns.h"

kw_watts_columns *kw_create_watts_columns(kw_log *log, const kw_csv_record *header)
{
    kw_watts_columns *columns = g_new(kw_watts_columns, 1);
    *columns =
        (kw_watts_columns){.log = log,
                           .row = kw_csv_record_new(kw_get_delimiter(header)),
                           .column_count = kw_count_used_fields(header),
                           .date_column = KW_NO_COLUMN,
                           .time_scale = 1,
                           .power_columns = g_array_new(FALSE, FALSE, sizeof(kw_watts_column)),
                           .id_columns = g_array_new(FALSE, FALSE, sizeof(size_t)),
                           .ids = g_ptr_array_new_with_free_func(g_free),
                           .id_indexes = g_hash_table_new(g_str_hash, g_str_equal),
                           .id = g_string_new("")};
    return columns;
}

void kw_watts_columns_free(kw_watts_columns *columns)
{
    kw_csv_record_free(columns->row);
    g_array_unref(columns->power_columns);
    g_array_unref(columns->id_columns);
    g_hash_table_unref(columns->id_indexes);
    g_ptr_array_unref(columns->ids);
    g_string_free(columns->id, TRUE);
    g_free(columns);
}

void kw_add_watts_column(kw_watts_columns *columns, kw_watts_column column)
{
    g_array_append_val(columns->power_columns, column);
}

double kw_parse_row_time(kw_watts_columns *columns, kw_log *log, const char *line)
{
    kw_line_reader *text = log->job->reader;
    const kw_csv_record *row = columns->row;
    kw_split_line(columns->row, line);
    const char *time = kw_get_field(row, columns->time_column);
    const bool is_time =
        kw_is_numeric(time + (*time == '[')) ||
        (strchr(time, ':') && !isnan(kw_log_parse_timestamp(log, time, &(const char *){nullptr})));
    if (!is_time || (text->is_line_truncated && kw_count_fields(row) < columns->column_count))
        return NAN;
    if (kw_count_used_fields(row) > columns->column_count)
        kw_reject_line(text,
                       " has %zu fields, and the lines above have %zu; check for a decimal comma",
                       kw_count_used_fields(row), columns->column_count);
    g_autofree char *timestamp =
        columns->date_column == KW_NO_COLUMN
            ? nullptr
            : g_strjoin(" ", kw_get_field(row, columns->date_column), time, nullptr);
    return kw_log_parse_time(log, timestamp ? timestamp : time, columns->time_scale);
}

const char *kw_format_row_id(kw_watts_columns *columns, const GArray *id_columns)
{
    g_string_truncate(columns->id, 0);
    for (guint i = 0; i < id_columns->len; i++) {
        const char *field = kw_get_field(columns->row, g_array_index(id_columns, size_t, i));
        if (*field && columns->id->len)
            g_string_append_c(columns->id, ' ');
        g_string_append(columns->id, field);
    }
    return columns->id->str;
}

/* A source is named "ID COLUMN", or after the column alone if the id is empty. */
static void add_sources(kw_watts_columns *columns, const char *id)
{
    kw_log *log = columns->log;
    for (guint i = 0; i < columns->power_columns->len && !log->job->reader->failed; i++) {
        kw_source attributes = g_array_index(columns->power_columns, kw_watts_column, i).attributes;
        g_autofree char *name = g_strconcat(id, *id ? " " : "", attributes.name, nullptr);
        const guint source_count = log->sources->len;
        attributes.name = name;
        kw_log_get_source(log, attributes);
        if (log->sources->len == source_count)
            kw_reject_file(log->job->reader, "has two columns named %.60s; remove one", name);
    }
    char *key = g_strdup(id);
    g_hash_table_insert(columns->id_indexes, key, GUINT_TO_POINTER(columns->ids->len));
    g_ptr_array_add(columns->ids, key);
}

static guint get_id_index(kw_watts_columns *columns)
{
    if (!columns->id_columns->len && columns->ids->len)
        return 0;
    const char *id = kw_format_row_id(columns, columns->id_columns);
    void *index;
    if (g_hash_table_lookup_extended(columns->id_indexes, id, nullptr, &index))
        return GPOINTER_TO_UINT(index);
    add_sources(columns, id);
    return columns->ids->len - 1;
}

bool kw_read_watts_row(kw_watts_columns *columns, const char *line)
{
    kw_log *log = columns->log;
    const double t_s = kw_parse_row_time(columns, log, line);
    if (isnan(t_s)) {
        if (*kw_get_field(columns->row, 0) != '#' && strpbrk(line, G_CSET_DIGITS))
            kw_log_skip_line(log);
        return false;
    }
    const guint first_source = get_id_index(columns) * columns->power_columns->len;
    for (guint i = 0; i < columns->power_columns->len && !log->job->reader->failed; i++) {
        const kw_watts_column *column = &g_array_index(columns->power_columns, kw_watts_column, i);
        kw_log_add_power(
            log, log->sources->pdata[first_source + i], t_s,
            kw_log_parse_power(log, kw_get_field(columns->row, column->index), column->scale));
    }
    return true;
}
