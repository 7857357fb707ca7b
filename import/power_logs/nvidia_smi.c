/* Imports the output of nvidia-smi: --query-gpu with --format=csv, and dmon. */
#include "import/power_logs/interleaving.h"
#include "import/power_logs/log.h"

/* A GPU's temperature does not alternate by this much from one sample to the next. */
constexpr double MIN_TEMPERATURE_STEP_C = 2;
constexpr guint MIN_REPEATED_HEADERS = 3;

/* In order of preference. A row's power is the first of these that is not missing. */
static const char *const power_fields[] = {"power.draw", "power.draw.instant",
                                           "power.draw.average"};

/* A column that the log lacks is KW_NO_COLUMN. */
typedef struct {
    size_t time, gpu, device, limit, temperature, memory_temperature, power[KW_COUNT(power_fields)];
    double power_scales[KW_COUNT(power_fields)];
} query_columns;

typedef struct {
    kw_log *log;
    kw_csv_record *header, *row;
    query_columns columns;
    guint header_count;
    GArray *temperatures_c; /* of the first rows */
} smi_parser;

/* Columns are named like "power.draw [W]". */
static size_t find_column(const kw_csv_record *header, const char *name)
{
    for (size_t c = 0; c < kw_count_fields(header); c++) {
        const char *rest = kw_skip_prefix(kw_get_field(header, c), name);
        if (rest && (!*rest || *rest == '['))
            return c;
    }
    return KW_NO_COLUMN;
}

static kw_csv_record *parse_query_header(const char *line)
{
    static const char *const signatures[] = {"power.draw",         "power.draw.instant",
                                             "power.draw.average", "memory.used",
                                             "utilization.gpu",    "temperature.gpu"};
    if (!strcasestr(line, "power.draw") && !strcasestr(line, ".gpu") && !strcasestr(line, ".used"))
        return nullptr;
    for (const char *delimiter = ";\t,"; *delimiter; delimiter++) {
        g_autoptr(kw_csv_record) header = kw_csv_record_new(*delimiter);
        kw_split_line(header, line);
        for (size_t i = 0; (strchr(line, *delimiter) || !delimiter[1]) && i < KW_COUNT(signatures);
             i++)
            if (find_column(header, signatures[i]) != KW_NO_COLUMN && !strstr(line, "--"))
                return g_steal_pointer(&header);
    }
    return nullptr;
}

static bool is_query_header(const char *line)
{
    g_autoptr(kw_csv_record) header = parse_query_header(line);
    return header != nullptr;
}

/* The first column from `start` on whose value is like "120.00 W". */
static size_t find_watts_column(const kw_csv_record *row, size_t start)
{
    for (size_t c = start; c < kw_count_fields(row); c++)
        if (kw_is_numeric(kw_get_field(row, c)) && g_str_has_suffix(kw_get_field(row, c), " W"))
            return c;
    return KW_NO_COLUMN;
}

/* With --format=csv,noheader, only the unit identifies the power column. */
static bool is_headerless_row(const char *line)
{
    g_autoptr(kw_csv_record) row =
        strstr(line, " W") && !strpbrk(line, ";\t") ? kw_csv_record_new(',') : nullptr;
    return row && kw_split_line(row, line) && find_watts_column(row, 0) != KW_NO_COLUMN;
}

static void clear_records(smi_parser *parser)
{
    g_clear_pointer(&parser->header, kw_csv_record_free);
    g_clear_pointer(&parser->row, kw_csv_record_free);
}

/* Takes ownership of `header`. */
static void set_header(smi_parser *parser, kw_csv_record *header)
{
    clear_records(parser);
    parser->header = header;
    parser->row = kw_csv_record_new(kw_get_delimiter(header));
    parser->header_count++;
}

static void apply_column_options(smi_parser *parser)
{
    kw_log *log = parser->log;
    const kw_import_options *options = log->job->options;
    query_columns *columns = &parser->columns;
    if (options->time_column)
        columns->time =
            kw_log_find_column(log, parser->header, "--time-column", options->time_column);
    if (options->id_columns && *options->id_columns)
        columns->gpu = kw_log_find_column(log, parser->header, "--id-column", *options->id_columns);
    if (!options->power_columns)
        return;
    columns->power[0] =
        kw_log_find_column(log, parser->header, "--power-column", *options->power_columns);
    columns->power[1] = columns->power[2] = KW_NO_COLUMN;
    if (options->power_columns[1])
        kw_reject_file(log->job->reader,
                       "is nvidia-smi output, which has one power column for each "
                       "GPU; give one --power-column, or pass --as watts");
}

static void map_query_columns(smi_parser *parser)
{
    const kw_csv_record *header = parser->header;
    query_columns *columns = &parser->columns;
    *columns = (query_columns){
        .time = find_column(header, "timestamp"),
        .gpu =
            kw_find_column(header, "uuid|gpu_uuid|index|pci.bus_id|gpu_bus_id|serial|gpu_serial"),
        .device = kw_find_column(header, "name|gpu_name"),
        .limit =
            MIN(find_column(header, "power.limit"), find_column(header, "enforced.power.limit")),
        .temperature = find_column(header, "temperature.gpu"),
        .memory_temperature = find_column(header, "temperature.memory")};
    for (size_t i = 0; i < KW_COUNT(power_fields); i++)
        columns->power[i] = find_column(header, power_fields[i]);
    apply_column_options(parser);
    for (size_t i = 0; i < KW_COUNT(power_fields); i++)
        if (columns->power[i] != KW_NO_COLUMN)
            columns->power_scales[i] =
                kw_log_get_power_scale(parser->log, kw_get_field(header, columns->power[i]));
}

static bool is_constant_column(const smi_parser *parser, const GPtrArray *lines, size_t column)
{
    for (guint i = 1; i < lines->len; i++) {
        kw_split_line(parser->row, lines->pdata[i]);
        if (find_watts_column(parser->row, column) == column &&
            strcmp(kw_get_field(parser->row, column), kw_get_field(parser->header, column)) != 0)
            return false;
    }
    return true;
}

/* Of several columns in watts, power.draw is the one that varies; the others are limits. */
static size_t infer_power_column(const smi_parser *parser, const GPtrArray *lines)
{
    const size_t first = find_watts_column(parser->header, 0);
    const size_t second = find_watts_column(parser->header, first + 1);
    if (second == KW_NO_COLUMN || parser->log->job->options->power_columns)
        return first;
    size_t varying_column = KW_NO_COLUMN, varying_count = 0;
    for (size_t c = first; c != KW_NO_COLUMN && varying_count < 2;
         c = find_watts_column(parser->header, c + 1)) {
        if (!is_constant_column(parser, lines, c)) {
            varying_column = c;
            varying_count++;
        }
    }
    if (varying_count != 1)
        kw_reject_file(parser->log->job->reader,
                       "has no header, and both column %zu and column %zu are in watts; give the "
                       "number of power.draw with --power-column",
                       first + 1, second + 1);
    return varying_column;
}

/* Uses the first row of a headerless log in place of the header. */
static void infer_query_columns(smi_parser *parser, const GPtrArray *lines)
{
    kw_csv_record *row = kw_csv_record_new(',');
    kw_split_line(row, lines->pdata[0]);
    set_header(parser, row);
    const bool has_time = strchr(kw_get_field(row, 0), '/') != nullptr;

    parser->columns = (query_columns){
        .time = has_time ? 0 : KW_NO_COLUMN,
        .gpu = strcmp(kw_get_field(row, has_time), "0") == 0 ? has_time : KW_NO_COLUMN,
        .device = KW_NO_COLUMN,
        .limit = KW_NO_COLUMN,
        .temperature = KW_NO_COLUMN,
        .memory_temperature = KW_NO_COLUMN,
        .power = {infer_power_column(parser, lines), KW_NO_COLUMN, KW_NO_COLUMN},
        .power_scales = {1}};

    apply_column_options(parser);
}

/* Without an id, the source is named after the device until split_gpus has run. */
static kw_source *get_gpu_source(kw_log *log, const char *id, const char *device)
{
    char name[128];
    if (!*id)
        g_strlcpy(name, device && *device ? device : "GPU", sizeof name);
    else
        g_snprintf(name, sizeof name, "%s%s", g_str_has_prefix(id, "GPU") ? "" : "GPU ", id);
    return kw_log_get_source(log, (kw_source){.name = name, .scope = "board", .device = device});
}

static bool is_complete_row(const kw_csv_record *row, const kw_csv_record *header)
{
    const size_t used_count = kw_count_used_fields(row),
                 column_count = kw_count_used_fields(header);
    return used_count && used_count <= column_count && kw_count_fields(row) >= column_count;
}

static double parse_optional_number(const smi_parser *parser, size_t column)
{
    return kw_parse_leading_number(parser->log->job->reader, kw_get_field(parser->row, column),
                                   &(const char *){nullptr});
}

/* Skips incomplete rows, which an interrupted logger or a terminal transcript has. */
static void read_query_row(smi_parser *parser, const char *line)
{
    kw_log *log = parser->log;
    const query_columns *columns = &parser->columns;
    const kw_csv_record *row = parser->row;
    kw_split_line(parser->row, line);
    if (!is_complete_row(row, parser->header)) {
        if (kw_is_numeric(line))
            kw_log_skip_line(log);
        return;
    }
    size_t choice = 0;
    while (choice + 1 < KW_COUNT(power_fields) &&
           kw_is_missing(kw_get_field(row, columns->power[choice])))
        choice++;
    const char *power = kw_get_field(row, columns->power[choice]);
    const bool is_last_field = columns->power[choice] == kw_count_fields(row) - 1;
    if ((kw_count_fields(row) == 1 && !kw_is_numeric(power) && !kw_is_missing(power)) ||
        (log->job->reader->is_line_truncated && is_last_field && !strpbrk(power, ".,")))
        return;
    const char *time = kw_get_field(row, columns->time);
    const double t_s = *time ? kw_log_parse_time(log, time + strspn(time, "^C"), 1) : NAN;
    const double power_w = kw_log_parse_power(log, power, columns->power_scales[choice]);
    kw_source *source =
        get_gpu_source(log, kw_get_field(row, columns->gpu), kw_get_field(row, columns->device));
    kw_log_add_power(
        log, source, t_s,
        kw_log_check_limit(source, power_w, parse_optional_number(parser, columns->limit)));
    const double core_c = parse_optional_number(parser, columns->temperature);
    /* A logger that was killed can leave a part of the last number. */
    if (!log->job->reader->is_line_truncated || columns->temperature + 1 < kw_count_fields(row))
        kw_log_set_temperatures(source, core_c,
                                log->job->reader->is_line_truncated &&
                                        columns->memory_temperature == kw_count_fields(row) - 1
                                    ? NAN
                                    : parse_optional_number(parser, columns->memory_temperature));
    if (parser->temperatures_c->len < KW_MAX_INSPECTED_ROWS)
        g_array_append_val(parser->temperatures_c, core_c);
}

/* A loop around nvidia-smi repeats the header before each round of rows. */
static kw_bursts count_gpus(const smi_parser *parser, const GArray *readings)
{
    const kw_bursts bursts = kw_detect_bursts(readings);
    const guint rows_per_header = readings->len / MAX(parser->header_count, 1);
    if (bursts.source_count == 1 && parser->header_count >= MIN_REPEATED_HEADERS &&
        isnan(g_array_index(readings, kw_reading, 0).t_s) &&
        readings->len % parser->header_count == 0 && rows_per_header <= KW_MAX_INTERLEAVED_SOURCES)
        return (kw_bursts){.source_count = rows_per_header, .max_step_s = NAN};
    if (bursts.source_count == 1 &&
        (kw_has_power_cycle(readings) ||
         (parser->log->sources->len == 1 &&
          kw_has_row_cycle(parser->temperatures_c, MIN_TEMPERATURE_STEP_C))))
        kw_reject_file(
            parser->log->job->reader,
            "has rows that alternate as those of several GPUs do, and no column that says "
            "which GPU each is from; add index to --query-gpu, or for one GPU pass "
            "--id-column none");
    return bursts;
}

/* Replaces each source of a log with no id column by one source for each of its GPUs. */
static void split_gpus(const smi_parser *parser)
{
    kw_log *log = parser->log;
    if (log->sources->len == 1)
        kw_log_rename_source(log, log->sources->pdata[0], "GPU");
    for (guint s = log->job->options->id_columns ? 0 : log->sources->len; s--;) {
        const kw_source *source = log->sources->pdata[s];
        const kw_bursts bursts = count_gpus(parser, source->readings);
        if (bursts.source_count <= 1 || log->job->reader->failed)
            continue;
        kw_source *gpus[KW_MAX_INTERLEAVED_SOURCES];
        for (guint i = 0; i < bursts.source_count; i++) {
            g_autofree char *name = g_strdup_printf("%s %u", source->name, i);
            gpus[i] = kw_log_get_source(
                log, (kw_source){.name = name, .scope = source->scope, .device = source->device});
        }
        if (log->job->reader->failed)
            return;
        g_autofree guint8 *gpu_indexes = kw_assign_sources(source->readings, bursts);
        for (guint i = 0; i < source->readings->len; i++)
            g_array_append_val(gpus[gpu_indexes[i]]->readings,
                               g_array_index(source->readings, kw_reading, i));
        gpus[0]->implausible_count += source->implausible_count;
        g_ptr_array_remove_index(log->sources, s);
    }
}

static void import_query(kw_import_job *job)
{
    g_autoptr(kw_log) log = kw_log_new(job);
    g_autoptr(GArray) temperatures_c = g_array_new(FALSE, FALSE, sizeof(double));
    smi_parser parser = {.log = log, .temperatures_c = temperatures_c};
    bool has_ids = false;
    for (const char *line; (line = kw_read_line(job->reader));) {
        kw_csv_record *header = g_ascii_isdigit(*line) ? nullptr : parse_query_header(line);
        if (header) {
            set_header(&parser, header);
            map_query_columns(&parser);
            continue;
        }
        g_autoptr(GPtrArray) lines =
            !parser.header && is_headerless_row(line) ? kw_log_peek_lines(log, line) : nullptr;
        if (lines) {
            infer_query_columns(&parser, lines);
            line = lines->pdata[0];
        }
        if (parser.header) {
            has_ids |= parser.columns.gpu != KW_NO_COLUMN;
            read_query_row(&parser, line);
        }
    }
    clear_records(&parser);
    if (!has_ids)
        split_gpus(&parser);
    kw_log_store(log, "it has no power reading; put power.draw in --query-gpu, or temperature.gpu "
                      "on a GPU that has no meter");
}

const kw_importer kw_smi_query_importer = {.name = "nvidia-smi",
                                           .has_signature = is_query_header,
                                           .import_file = import_query,
                                           .is_candidate = is_headerless_row};

static kw_csv_record *parse_dmon_header(const char *line)
{
    const char *hash_sign = strchr(line, '#');
    kw_csv_record *header = hash_sign ? kw_parse_header(hash_sign + 1, ",; ", "gpu") : nullptr;
    if (header && kw_find_column(header, "pwr|gtemp|sm|mclk|fb") == KW_NO_COLUMN)
        g_clear_pointer(&header, kw_csv_record_free);
    return header;
}

static bool is_dmon_header(const char *line)
{
    g_autoptr(kw_csv_record) header = parse_dmon_header(line);
    return header != nullptr;
}

/* Without dmon's -o T, a wrapper such as ts may have prefixed the line with a timestamp. */
static void read_dmon_row(kw_log *log, const kw_csv_record *header, kw_csv_record *row,
                          const char *line)
{
    const double prefix_time_s = kw_find_column(header, "Time|Date") == KW_NO_COLUMN
                                     ? kw_log_parse_timestamp(log, line, &line)
                                     : NAN;
    kw_split_line(row, line);
    const char *gpu = kw_get_field(row, kw_find_column(header, "gpu")),
               *time = kw_get_field(row, kw_find_column(header, "Time"));
    if (!is_complete_row(row, header) || !kw_is_numeric(gpu))
        return;
    g_autofree char *timestamp =
        g_strjoin(" ", kw_get_field(row, kw_find_column(header, "Date")), time, nullptr);
    kw_source *source = get_gpu_source(log, gpu, nullptr);
    kw_log_add_power(log, source, *time ? kw_log_parse_time(log, timestamp, 1) : prefix_time_s,
                     kw_log_parse_power(log, kw_get_field(row, kw_find_column(header, "pwr")), 1));
    kw_log_set_temperatures(
        source,
        kw_parse_field_number(log->job->reader, kw_get_field(row, kw_find_column(header, "gtemp"))),
        kw_parse_field_number(log->job->reader,
                              kw_get_field(row, kw_find_column(header, "mtemp"))));
}

static void import_dmon(kw_import_job *job)
{
    g_autoptr(kw_log) log = kw_log_new(job);
    smi_parser parser = {.log = log};
    for (const char *line; (line = kw_read_line(job->reader));) {
        kw_csv_record *header = parse_dmon_header(line);
        if (header)
            set_header(&parser, header);
        else if (parser.header)
            read_dmon_row(log, parser.header, parser.row, line);
    }
    clear_records(&parser);
    kw_log_store(log, "it has no power reading; run dmon with -s p, on a GPU that has a meter");
}

const kw_importer kw_smi_dmon_importer = {
    .name = "nvidia-smi-dmon", .has_signature = is_dmon_header, .import_file = import_dmon};
