/* Imports nvprof's CSV. A file may contain several tables with different layouts. */
#include "import/profiles/profile.h"
#include "import/reader/units.h"

constexpr int KILO = 1024;
constexpr int TRANSACTION_BYTES = 32;

typedef struct nvprof_parser nvprof_parser;

typedef struct {
    const char *key_column, *second_column; /* two column names that identify the header */
    void (*read_row)(nvprof_parser *parser);
} table_layout;

struct nvprof_parser {
    kw_line_reader *reader;
    kw_profile *profile;
    const table_layout *layout;
    kw_csv_record *header, *units, *row;
    kw_csv_record *kernel_row; /* the first row of the kernel whose metrics are being read */
    double call_count;         /* of that kernel */
    bool is_comma_delimited;   /* as nvprof writes it, so its numbers are in the C locale */
    bool is_skipping;          /* in a section of API calls or NVTX ranges */
};

static const char *get_named_field(const nvprof_parser *parser, const kw_csv_record *row,
                                   const char *name)
{
    return kw_get_field(row, kw_find_column(parser->header, name));
}

static double parse_seconds(nvprof_parser *parser, const char *name)
{
    const char *unit = get_named_field(parser, parser->units, name);
    if (!g_strv_contains((const char *[]){"s", "ms", "us", "ns", nullptr}, unit))
        kw_reject_line(parser->reader,
                       " has no unit of time for %s above it; import the file as nvprof wrote it",
                       name);
    return kw_require_number(parser->reader, get_named_field(parser, parser->row, name), name) *
           kw_get_ratio_scale(unit, KILO);
}

/* Removes the suffix of "Tesla K80 (0)" or "scale(float*) [112]"; returns its digits, or NULL. */
static const char *split_numeric_suffix(char *text, const char *prefix)
{
    char *start = g_strrstr(text, prefix);
    const size_t digit_count = start ? strspn(start + 2, G_CSET_DIGITS) : 0;
    if (!digit_count || strlen(start) != digit_count + 3)
        return nullptr;
    *start = start[2 + digit_count] = '\0';
    return start + 2;
}

static void add_launch(nvprof_parser *parser, const kw_csv_record *row, kw_profile_launch launch)
{
    g_autofree char *name = g_strdup(get_named_field(parser, row, "Name|Kernel")),
                    *device = g_strdup(get_named_field(parser, row, "Device"));
    split_numeric_suffix(name, " [");
    launch.is_copy = g_str_has_prefix(name, "[CUDA memcpy");
    if (!*name || (*name == '[' && !launch.is_copy))
        return;
    launch.name = launch.is_copy ? g_strdelimit(name, "]", '\0') + strlen("[CUDA ") : name;
    launch.gpu = split_numeric_suffix(device, " (");
    launch.device = *device ? device : nullptr;
    launch.stream = kw_parse_field_number(parser->reader, get_named_field(parser, row, "Stream"));
    launch.layout = parser->layout;
    kw_profile_add_launch(parser->profile, &launch);
}

static void read_trace_row(nvprof_parser *parser)
{
    const kw_csv_record *row = parser->row;
    const bool has_grid = *get_named_field(parser, row, "Grid X");
    if (!has_grid && *get_named_field(parser, row, "Name") != '[')
        return; /* an API call */
    g_autofree char *grid = g_strjoin("x", get_named_field(parser, row, "Grid X"),
                                      get_named_field(parser, row, "Grid Y"),
                                      get_named_field(parser, row, "Grid Z"), nullptr),
                    *block = g_strjoin("x", get_named_field(parser, row, "Block X"),
                                       get_named_field(parser, row, "Block Y"),
                                       get_named_field(parser, row, "Block Z"), nullptr);
    kw_profile_launch launch = kw_profile_init_launch();
    launch.grid = has_grid ? grid : nullptr;
    launch.block = has_grid ? block : nullptr;
    launch.start_s = parse_seconds(parser, "Start");
    launch.time_s = parse_seconds(parser, "Duration");
    add_launch(parser, row, launch);
}

static void read_summary_row(nvprof_parser *parser)
{
    const char *type = get_named_field(parser, parser->row, "Type");
    if (*type && !kw_skip_prefix(type, "GPU activities"))
        return;
    kw_profile_launch launch = kw_profile_init_launch();
    launch.call_count =
        kw_profile_parse_call_count(parser->profile, get_named_field(parser, parser->row, "Calls"));
    launch.time_s = parse_seconds(parser, "Time") / launch.call_count;
    add_launch(parser, parser->row, launch);
}

/* `text` is like 12, 99.5%, 1.5GB/s or "Low (1)". A percentage is stored as a fraction. */
static void set_metric(nvprof_parser *parser, const char *name, const char *text, const char *unit)
{
    static const char *const ratio_substrings[] = {"_per_", "ipc", "occupancy", "overhead",
                                                   "utilization"};
    const char *level = strchr(text, '('), *rest;
    const double value = kw_parse_leading_number(parser->reader, level ? level + 1 : text, &rest);
    if (isnan(value) && !level)
        kw_require_number(parser->reader, text, name);
    unit = *rest ? rest : unit;
    bool is_count = !strpbrk(unit, "%/)");
    for (size_t i = 0; i < KW_COUNT(ratio_substrings); i++)
        is_count &= !strstr(name, ratio_substrings[i]);
    kw_profile_set_value(parser->profile, kw_profile_intern_metric(parser->profile, name, is_count),
                         *unit == '%' ? value / 100 : value * kw_get_ratio_scale(unit, KILO));
}

/* A table of metrics has no durations, so time_s is a transaction count's bytes divided by the
 * corresponding throughput. The largest count gives the smallest rounding error. */
static kw_profile_launch derive_launch_time(nvprof_parser *parser)
{
    static const char *const pairs[][2] = {{"l2_read_transactions", "l2_read_throughput"},
                                           {"l2_write_transactions", "l2_write_throughput"},
                                           {"dram_read_transactions", "dram_read_throughput"},
                                           {"dram_write_transactions", "dram_write_throughput"}};
    kw_profile_launch launch = kw_profile_init_launch();
    double max_count = 0;
    for (size_t i = 0; i < KW_COUNT(pairs); i++) {
        const double count = kw_profile_get_value(parser->profile, pairs[i][0]),
                     rate = kw_profile_get_value(parser->profile, pairs[i][1]);
        if (count > max_count && rate > 0) {
            max_count = count;
            launch.time_s = TRANSACTION_BYTES * count / rate;
            kw_profile_add_note(parser->profile,
                                "the file has no durations; they are derived from its "
                                "transactions and throughputs");
        }
    }
    return launch;
}

static void end_kernel(nvprof_parser *parser)
{
    if (!parser->kernel_row || !kw_count_fields(parser->kernel_row))
        return;
    kw_profile_launch launch = derive_launch_time(parser);
    launch.call_count = parser->call_count;
    add_launch(parser, parser->kernel_row, launch);
    kw_csv_record_clear(parser->kernel_row);
}

static void read_metric_row(nvprof_parser *parser)
{
    const bool is_same = strcmp(get_named_field(parser, parser->row, "Kernel"),
                                get_named_field(parser, parser->kernel_row, "Kernel")) == 0 &&
                         strcmp(get_named_field(parser, parser->row, "Device"),
                                get_named_field(parser, parser->kernel_row, "Device")) == 0;
    if (!is_same)
        end_kernel(parser);
    parser->call_count = kw_profile_parse_call_count(
        parser->profile, get_named_field(parser, parser->row, "Invocations"));
    set_metric(parser, get_named_field(parser, parser->row, "Metric Name|Event Name"),
               get_named_field(parser, parser->row, "Avg"), "");
    if (!is_same)
        kw_swap_records(&parser->kernel_row, &parser->row);
}

static void read_launch_metrics_row(nvprof_parser *parser)
{
    for (size_t c = kw_find_column(parser->header, "Kernel") + 1;
         c < kw_count_used_fields(parser->header); c++)
        if (g_ascii_islower(*kw_get_field(parser->header, c)))
            set_metric(parser, kw_get_field(parser->header, c), kw_get_field(parser->row, c),
                       kw_get_field(parser->units, c));
    add_launch(parser, parser->row, derive_launch_time(parser));
}

static const table_layout layouts[] = {{"Grid X", "Duration", read_trace_row},
                                       {"Time(%)", "Calls", read_summary_row},
                                       {"Metric Description", "Kernel", read_metric_row},
                                       {"Event Name", "Kernel", read_metric_row},
                                       {"Context", "Kernel", read_launch_metrics_row}};

static const table_layout *find_layout(const char *line)
{
    for (size_t i = 0; i < KW_COUNT(layouts); i++)
        if (kw_is_header(line, layouts[i].key_column, layouts[i].second_column))
            return &layouts[i];
    return nullptr;
}

/* The text after the prefix "==1234== " or "======== "; NULL if `line` has no such prefix. */
static const char *get_message(const char *line)
{
    line += strspn(line, "\",;\t"); /* a spreadsheet adds quotes and delimiters */
    return g_str_has_prefix(line, "==") ? line + strspn(line, "=" G_CSET_DIGITS " ") : nullptr;
}

static bool has_signature(const char *line)
{
    const char *message = get_message(line);
    return message ? kw_skip_prefix(message, "NVPROF is profiling") ||
                         kw_skip_prefix(message, "Profiling result")
                   : find_layout(line) != nullptr;
}

static void end_table(nvprof_parser *parser)
{
    end_kernel(parser);
    g_clear_pointer(&parser->header, kw_csv_record_free);
    g_clear_pointer(&parser->units, kw_csv_record_free);
    g_clear_pointer(&parser->row, kw_csv_record_free);
    g_clear_pointer(&parser->kernel_row, kw_csv_record_free);
}

static void read_message(nvprof_parser *parser, const char *message)
{
    const bool starts_section =
        strstr(message, " result:") || kw_skip_prefix(message, "API calls:");
    if (!starts_section)
        return;
    end_table(parser);
    parser->is_skipping = !kw_skip_prefix(message, "Profiling result") &&
                          !kw_skip_prefix(message, "Metric result") &&
                          !kw_skip_prefix(message, "Event result");
}

static void parse_line(nvprof_parser *parser, const char *line)
{
    const table_layout *layout = g_ascii_isdigit(*line) ? nullptr : find_layout(line);
    if (layout) {
        end_table(parser);
        parser->layout = layout;
        parser->header = kw_parse_header(line, KW_DELIMITERS, layout->key_column);
        parser->is_comma_delimited = kw_get_delimiter(parser->header) == ',';
        parser->units = kw_csv_record_new(kw_get_delimiter(parser->header));
        parser->row = kw_csv_record_new(kw_get_delimiter(parser->header));
        parser->kernel_row = kw_csv_record_new(kw_get_delimiter(parser->header));
    } else if (parser->header && kw_profile_split_row(parser->profile, parser->row, line,
                                                      kw_count_used_fields(parser->header))) {
        if (*get_named_field(parser, parser->row, "Name|Kernel"))
            parser->layout->read_row(parser);
        else if (kw_count_used_fields(parser->row))
            kw_swap_records(&parser->units, &parser->row);
    }
}

static void import_file(kw_import_job *job)
{
    nvprof_parser parser = {.reader = job->reader, .profile = kw_profile_open(job, "nvprof")};
    for (const char *line; (line = kw_read_line(parser.reader));) {
        if (get_message(line))
            read_message(&parser, get_message(line));
        else if (!parser.is_skipping)
            parse_line(&parser, line);
    }
    end_table(&parser);
    kw_check_decimal_separator(parser.reader, parser.is_comma_delimited ? ".," : "");
    kw_profile_close(parser.profile, parser.layout
                                         ? "check that the program launches a kernel"
                                         : "run nvprof with --csv, and keep its standard error");
}

const kw_importer kw_nvprof_importer = {
    .name = "nvprof", .has_signature = has_signature, .import_file = import_file};
