/* Imports SPEC PTDaemon logs: "Time,DATE,Watts,W,Volts,...", then "Ch1,Watts,W,..." for each
 * channel. */
#include "import/power_logs/log.h"

enum { TIME_COLUMN = 1, FIRST_KEY_COLUMN };

static kw_csv_record *parse_sample(const char *line)
{
    const char *start = strcasestr(line, "Watts") ? strcasestr(line, "Time") : nullptr;
    kw_csv_record *row =
        start ? kw_parse_header(start - (start > line && start[-1] == '"'), KW_DELIMITERS, "Watts")
              : nullptr;
    if (row && (kw_find_column(row, "Watts") != FIRST_KEY_COLUMN ||
                !kw_is_numeric(kw_get_field(row, TIME_COLUMN))))
        g_clear_pointer(&row, kw_csv_record_free);
    return row;
}

static bool has_signature(const char *line)
{
    g_autoptr(kw_csv_record) row = parse_sample(line);
    return row != nullptr;
}

static void import_log(kw_import_job *job)
{
    g_autoptr(kw_log) log = kw_log_new(job);
    log->date_order = log->date_order ? log->date_order : "mdy";
    for (const char *line; (line = kw_read_line(job->reader));) {
        g_autoptr(kw_csv_record) row = parse_sample(line);
        const double t_s = row ? kw_log_parse_time(log, kw_get_field(row, TIME_COLUMN), 1) : NAN;
        /* The last field of a line may be truncated, so it is not read. A failed reading is -1. */
        for (size_t c = FIRST_KEY_COLUMN; row && c + 2 < kw_count_fields(row); c++) {
            if (g_ascii_strcasecmp(kw_get_field(row, c), "Watts") != 0)
                continue;
            const kw_source attributes = {.name = c == FIRST_KEY_COLUMN ? "Watts"
                                                                        : kw_get_field(row, c - 1),
                                          .scope = "machine",
                                          .rank = c > FIRST_KEY_COLUMN};
            kw_log_add_power(log, kw_log_get_source(log, attributes), t_s,
                             kw_log_parse_power(log, kw_get_field(row, c + 1), 1));
        }
    }
    kw_log_store(log, "every reading is an error; check the analyser's ranges");
}

const kw_importer kw_ptdaemon_importer = {
    .name = "ptdaemon", .has_signature = has_signature, .import_file = import_log};
