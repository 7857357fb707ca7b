/* Imports a dump of the Power Measurement Toolkit: "timestamp NAME...", then seconds and watts. */
#include "import/power_logs/watts_columns.h"

#include <fnmatch.h>

/* The first pattern that matches a column name applies. Sensors that overlap differ in rank. */
static const kw_source sensors[] = {{.name = "gpu_instant", .scope = "board"},
                                    {.name = "gpu_average", .scope = "board", .rank = 1},
                                    {.name = "device", .scope = "board"},
                                    {.name = "package-*", .scope = "package"},
                                    {.name = "VDD_IN", .scope = "machine"},
                                    {.name = "psys", .scope = "machine", .rank = 1},
                                    {.name = "V*_GPU*", .scope = "rail", .rank = 1},
                                    {.name = "VDD_*", .scope = "rail", .rank = 2},
                                    {.name = "VIN_*", .scope = "rail", .rank = 2},
                                    {.name = "dram*", .scope = "rail", .rank = 2},
                                    {.name = "core", .scope = "rail", .rank = 2},
                                    {.name = "uncore", .scope = "rail", .rank = 2}};

static const kw_source *find_sensor(const char *name)
{
    for (size_t i = 0; i < KW_COUNT(sensors); i++)
        if (fnmatch(sensors[i].name, name, FNM_CASEFOLD) == 0)
            return &sensors[i];
    return nullptr;
}

static kw_csv_record *parse_header(const char *line)
{
    return kw_skip_prefix(line + (*line == '"'), "timestamp")
               ? kw_parse_header(line, ",; ", "timestamp")
               : nullptr;
}

static bool has_signature(const char *line)
{
    g_autoptr(kw_csv_record) header = parse_header(line);
    return header && find_sensor(kw_get_field(header, 1)) &&
           (kw_get_delimiter(header) == KW_WHITESPACE ||
            find_sensor(kw_get_field(header, kw_count_used_fields(header) - 1)));
}

static void import_log(kw_import_job *job)
{
    g_autoptr(kw_log) log = kw_log_new(job);
    g_autoptr(kw_csv_record) header = nullptr;
    for (const char *line; !header && (line = kw_read_line(job->reader));)
        header = parse_header(line);
    g_autoptr(kw_watts_columns) columns = header ? kw_create_watts_columns(log, header) : nullptr;
    for (size_t c = 1; columns && c < columns->column_count; c++) {
        const kw_source *sensor = find_sensor(kw_get_field(header, c));
        kw_source attributes = sensor ? *sensor : (kw_source){.rank = (int)(KW_COUNT(sensors) + c)};
        attributes.name = kw_get_field(header, c);
        kw_add_watts_column(columns,
                            (kw_watts_column){.index = c, .scale = 1, .attributes = attributes});
    }
    for (const char *line; columns && (line = kw_read_line(job->reader));)
        if (*line != 'M') /* a marker line starts with M */
            kw_read_watts_row(columns, line);
    kw_log_store(log, "let the dump run for longer");
}

const kw_importer kw_pmt_importer = {
    .name = "pmt", .has_signature = has_signature, .import_file = import_log};
