/* Imports Watts Up? logs: the serial records, and the headerless rows that its loggers write. */
#include "import/power_logs/log.h"

enum { DECIWATTS_COLUMN = 3 }; /* in "#d,-,18,423,..." */

static bool has_signature(const char *line)
{
    return strstr(line, "#d,-,") != nullptr;
}

static bool is_mains_voltage(const char *field)
{
    const double volts = g_ascii_strtod(field, nullptr);
    return volts >= 90 && volts <= 260;
}

/* Splits "TIME, W, V, A, ..." or "DATE TIME NUMBER W V A", and sets `power_column`. NULL if the
 * line has neither form. */
static kw_csv_record *parse_row(const char *line, size_t *power_column)
{
    for (const char *delimiter = ";\t, "; *delimiter; delimiter++) {
        if (!strchr(line, *delimiter))
            continue;
        g_autoptr(kw_csv_record) row = kw_csv_record_new(*delimiter);
        kw_split_line(row, line);
        *power_column = *delimiter == KW_WHITESPACE ? 3 : 1;
        const char *time = kw_get_field(row, *power_column == 1 ? 0 : 1);
        if (kw_count_used_fields(row) > *power_column + 2 &&
            is_mains_voltage(kw_get_field(row, *power_column + 1)) &&
            kw_is_numeric(kw_get_field(row, *power_column)) &&
            kw_is_numeric(kw_get_field(row, *power_column + 2)) && kw_is_numeric(time) &&
            (strchr(time, ':') || strspn(time, G_CSET_DIGITS) >= 10))
            return g_steal_pointer(&row);
    }
    return nullptr;
}

static bool is_candidate(const char *line)
{
    g_autoptr(kw_csv_record) row =
        kw_is_numeric(line + (*line == '"')) ? parse_row(line, &(size_t){}) : nullptr;
    return row != nullptr;
}

static void read_record(kw_log *log, kw_source *meter, const char *line)
{
    g_autoptr(kw_csv_record) record = kw_csv_record_new(',');
    kw_split_line(record, strstr(line, "#d,-,"));
    if (kw_count_fields(record) > DECIWATTS_COLUMN + 1)
        kw_log_add_power(
            log, meter, kw_log_parse_timestamp(log, line, &line),
            kw_parse_field_number(log->job->reader, kw_get_field(record, DECIWATTS_COLUMN)) / 10);
}

static void import_log(kw_import_job *job)
{
    g_autoptr(kw_log) log = kw_log_new(job);
    kw_source *meter = kw_log_get_source(log, (kw_source){.name = "Watts", .scope = "machine"});
    for (const char *line; (line = kw_read_line(job->reader));) {
        size_t power_column = 0;
        g_autoptr(kw_csv_record) row =
            has_signature(line) ? nullptr : parse_row(line, &power_column);
        if (has_signature(line))
            read_record(log, meter, line);
        else if (row)
            kw_log_add_power(log, meter,
                             power_column == 1 ? kw_log_parse_time(log, kw_get_field(row, 0), 1)
                                               : kw_log_parse_timestamp(log, line, &line),
                             kw_log_parse_power(log, kw_get_field(row, power_column), 1));
        else if (kw_is_numeric(line))
            kw_log_skip_line(log);
    }
    kw_log_store(log, "check that the meter logs watts");
}

const kw_importer kw_wattsup_importer = {.name = "wattsup",
                                         .has_signature = has_signature,
                                         .import_file = import_log,
                                         .is_candidate = is_candidate};
