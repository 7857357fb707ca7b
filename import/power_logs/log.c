#include "import/power_logs/log.h"

#include "import/power_logs/column_names.h"
#include "import/reader/parse_time.h"
#include "import/reader/units.h"

constexpr double DAY_S = 86400.0;
constexpr guint MAX_PEEKED_LINES = 2000;
constexpr size_t MAX_PEEKED_BYTES = 1 << 20;
/* A GPU exceeds its power limit briefly, but not by this factor. */
constexpr double MAX_LIMIT_RATIO = 2;

static void free_source(void *pointer)
{
    kw_source *source = pointer;
    g_array_unref(source->readings);
    g_array_unref(source->counter_samples);
    g_free(source);
}

kw_log *kw_log_new(kw_import_job *job)
{
    kw_log *log = g_new(kw_log, 1);
    *log = (kw_log){.job = job,
                    .sources = g_ptr_array_new_with_free_func(free_source),
                    .date_order = job->options->date_order,
                    .strings = g_string_chunk_new(256),
                    .first_wall_s = NAN,
                    .latest_s = NAN};
    return log;
}

void kw_log_free(kw_log *log)
{
    g_ptr_array_unref(log->sources);
    g_string_chunk_free(log->strings);
    g_free(log);
}

kw_source *kw_log_find_source(const kw_log *log, const char *name)
{
    for (guint i = 0; i < log->sources->len; i++)
        if (strcmp(((kw_source *)log->sources->pdata[i])->name, name) == 0)
            return log->sources->pdata[i];
    return nullptr;
}

kw_source *kw_log_get_source(kw_log *log, kw_source attributes)
{
    g_autofree char *valid_name = g_utf8_validate(attributes.name, -1, nullptr)
                                      ? nullptr
                                      : g_utf8_make_valid(attributes.name, -1);
    attributes.name = valid_name ? valid_name : attributes.name;
    kw_source *source = kw_log_find_source(log, attributes.name);
    if (source)
        return source;
    if (log->sources->len == KW_MAX_SOURCES) {
        kw_reject_file(log->job->reader, "has over %d meters, GPUs or rails; split it",
                       KW_MAX_SOURCES);
        return log->sources->pdata[0];
    }
    attributes.name = g_string_chunk_insert(log->strings, attributes.name);
    attributes.device = kw_intern_text(log->strings, attributes.device ? attributes.device : "");
    attributes.energy_j = NAN;
    attributes.readings = g_array_new(FALSE, FALSE, sizeof(kw_reading));
    attributes.counter_samples = g_array_new(FALSE, FALSE, sizeof(kw_counter_sample));
    source = g_memdup2(&attributes, sizeof attributes);
    g_ptr_array_add(log->sources, source);
    return source;
}

void kw_log_rename_source(kw_log *log, kw_source *source, const char *name)
{
    g_autofree char *valid_name = g_utf8_make_valid(name, -1);
    source->name = g_string_chunk_insert(log->strings, valid_name);
}

double kw_log_check_limit(kw_source *source, double power_w, double limit_w)
{
    const bool is_implausible = limit_w > 0 && power_w > MAX_LIMIT_RATIO * limit_w;
    source->implausible_count += is_implausible;
    return is_implausible ? NAN : power_w;
}

void kw_log_add_reading(kw_log *log, kw_source *source, kw_reading reading)
{
    kw_line_reader *text = log->job->reader;
    const GArray *readings = source->readings;
    /* Absolute times can be sorted. Relative times cannot: the logger may have restarted. */
    if (readings->len && reading.t_s < KW_MIN_EPOCH_S &&
        reading.t_s < g_array_index(readings, kw_reading, readings->len - 1).t_s)
        kw_reject_line(text, " goes back in time, to %g s; sort the log, or split it there",
                       reading.t_s);
    if (++log->value_count > KW_MAX_READINGS)
        kw_reject_file(text, "has over %d readings; split it", KW_MAX_READINGS);
    if (reading.power_w < 0 || isinf(reading.power_w))
        reading.power_w = NAN;
    g_array_append_val(source->readings, reading);
}

void kw_log_add_power(kw_log *log, kw_source *source, double t_s, double power_w)
{
    kw_log_add_reading(log, source, (kw_reading){.t_s = t_s, .time_s = NAN, .power_w = power_w});
}

void kw_log_set_temperatures(kw_source *source, double core_c, double memory_c)
{
    constexpr double MAX_CELSIUS = 1000; /* DCGM's codes for a missing value are far higher */
    kw_reading *reading = &g_array_index(source->readings, kw_reading, source->readings->len - 1);
    reading->core_c = core_c > 0 && core_c < MAX_CELSIUS ? (float)core_c : 0;
    reading->memory_c = memory_c > 0 && memory_c < MAX_CELSIUS ? (float)memory_c : 0;
}

GPtrArray *kw_log_peek_lines(const kw_log *log, const char *line)
{
    kw_line_reader *text = log->job->reader;
    const size_t line_number = text->line_number;
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    for (size_t byte_count = 0;
         line && lines->len < MAX_PEEKED_LINES && byte_count < MAX_PEEKED_BYTES;
         line = kw_read_head_line(text)) {
        g_ptr_array_add(lines, g_strdup(line));
        byte_count += strlen(line);
    }
    bool has_line = text->line_number > line_number && kw_line_reader_rewind(text);
    while (has_line && text->line_number < line_number)
        has_line = kw_read_line(text) != nullptr;
    return lines;
}

void kw_log_skip_line(kw_log *log)
{
    if (!log->skipped_count++)
        log->first_skipped_line = log->job->reader->line_number;
}

void kw_log_add_counter_value(kw_log *log, kw_source *source, const char *counter, double value)
{
    if (isnan(value))
        return;
    const kw_counter_sample sample = {.reading_index = source->readings->len,
                                      .counter = g_string_chunk_insert_const(log->strings, counter),
                                      .value = value};
    g_array_append_val(source->counter_samples, sample);
    log->value_count++;
}

static const char *parse_date(kw_log *log, const char *text, double *t_s)
{
    GTimeZone *zone = log->job->options->time_zone;
    kw_timestamp timestamp, day_first_timestamp;
    const char *rest = kw_parse_timestamp(text, zone, g_strcmp0(log->date_order, "dmy") == 0,
                                          log->latest_s, &timestamp);
    const bool has_year_first = strspn(text, G_CSET_DIGITS) > 2;
    const char *day_first_rest =
        log->date_order || has_year_first
            ? nullptr
            : kw_parse_timestamp(text, zone, true, log->latest_s, &day_first_timestamp);
    if (rest && day_first_rest && day_first_timestamp.wall_s != timestamp.wall_s)
        kw_reject_line(log->job->reader,
                       ": \"%.10s\" could have the month or the day first; pass --dates mdy or dmy",
                       text);
    if (!rest && !day_first_rest)
        return nullptr;
    if (!log->date_order && !has_year_first && (!rest || !day_first_rest))
        log->date_order = rest ? "mdy" : "dmy";
    timestamp = rest ? timestamp : day_first_timestamp;
    if (isnan(log->first_wall_s))
        log->first_wall_s = timestamp.wall_s;
    *t_s = timestamp.utc_s;
    return rest ? rest : day_first_rest;
}

static double normalize_epoch_time(double time)
{
    for (int i = 0; i < 3 && time >= 100 * KW_MIN_EPOCH_S; i++)
        time /= 1000; /* the unit was ms, us or ns */
    return time;
}

/* Converts a time of day to the time since the log's first timestamp, across midnights. */
static double to_elapsed_time_s(kw_log *log, double time_of_day_s)
{
    if (isnan(log->first_wall_s)) {
        log->first_wall_s = time_of_day_s;
        log->midnight_s = -time_of_day_s;
    }
    if (log->midnight_s + time_of_day_s < log->latest_s - DAY_S / 2)
        log->midnight_s += DAY_S;
    return log->midnight_s + time_of_day_s;
}

double kw_log_parse_timestamp(kw_log *log, const char *line, const char **rest)
{
    const char *text = line + strspn(line, " \t["), *end = nullptr;
    const size_t digit_count = strspn(text, G_CSET_DIGITS);
    double t_s = NAN;
    if (digit_count >= 10) {
        t_s = normalize_epoch_time(g_ascii_strtod(text, (char **)&end));
    } else if (digit_count && text[digit_count] == ':') {
        end = kw_parse_time_of_day(text, &t_s);
        if (end)
            t_s = to_elapsed_time_s(log, t_s);

    } else if (digit_count ? strchr(text, ':') != nullptr : g_ascii_isupper(*text)) {
        end = parse_date(log, text, &t_s);
    }
    *rest = end ? end + strspn(end, "] \t") : line;
    if (!end)
        return NAN;
    log->latest_s = t_s;
    return t_s;
}

double kw_log_parse_time(kw_log *log, const char *field, double scale)
{
    const char *rest;
    double t_s;
    if (strpbrk(field, ":[")) {
        t_s = kw_log_parse_timestamp(log, field, &rest);
    } else {
        const double value = kw_parse_leading_number(log->job->reader, field, &rest);
        t_s = normalize_epoch_time(value *
                                   (*rest ? kw_get_unit_scale(rest, KW_QUANTITY_TIME) : scale));
        rest = "";
    }
    if (isnan(t_s) || *rest)
        kw_reject_line(
            log->job->reader,
            ": the time is \"%.40s\"; write it in seconds, or like 2024-03-15 13:57:59.791", field);
    return t_s;
}

double kw_log_parse_power(kw_log *log, const char *field, double scale)
{
    const char *unit;
    const double value = kw_parse_leading_number(log->job->reader, field, &unit);
    if (!*unit)
        return value * scale;

    const double unit_scale = isnan(value) ? NAN : kw_get_unit_scale(unit, KW_QUANTITY_POWER);
    return isnan(unit_scale) ? kw_require_number(log->job->reader, field, "the power")
                             : value * unit_scale;
}

double kw_log_get_power_scale(kw_log *log, const char *column_name)
{
    if (log->job->options->power_scale > 0)
        return log->job->options->power_scale;
    const kw_power_name name = kw_parse_power_name(column_name);
    if (name.kind != KW_COLUMN_POWER)
        kw_reject_file(
            log->job->reader,
            "has the column \"%.60s\", %s; pass --power-unit if it is power, or name the "
            "power columns with --power-column",
            column_name,
            name.kind == KW_COLUMN_NOT_POWER ? "which is not a power reading"
                                             : "whose unit is unknown");
    return name.scale;
}

size_t kw_find_option_column(const kw_csv_record *header, const char *column)
{
    guint64 number;
    if (g_ascii_string_to_unsigned(column, 10, 1, G_MAXUINT, &number, nullptr))
        return number <= kw_count_fields(header) ? number - 1 : KW_NO_COLUMN;
    return kw_find_column(header, column);
}

size_t kw_log_find_column(kw_log *log, const kw_csv_record *header, const char *option,
                          const char *column)
{
    const size_t index = kw_find_option_column(header, column);
    if (index == KW_NO_COLUMN)
        kw_reject_file(
            log->job->reader,
            "has no column %.60s; %s takes a name from the header, or a number from 1 to %zu",
            column, option, kw_count_fields(header));
    return index;
}
