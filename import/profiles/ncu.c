/* Imports Nsight Compute's CSV. The details page has a row for each metric of a launch, and its
 * summary for each metric of a kernel. The raw page has a row of units, then one for each launch.
 */
#include "common/counter_source.h"
#include "import/profiles/ncu_metrics.h"
#include "import/reader/units.h"

#define KERNEL_NAMES "Kernel Name|Function Name|Demangled Name"

enum {
    ID,
    PROCESS,
    KERNEL,
    STREAM,
    BLOCK,
    GRID,
    DEVICE,
    CALLS,
    SECTION,
    METRIC,
    UNIT,
    VALUE,
    FIXED_COLUMN_COUNT
};
static const char *const fixed_names[FIXED_COLUMN_COUNT] = {
    "ID",     "Process ID",  KERNEL_NAMES,   "Stream",      "Block Size",  "Grid Size",
    "Device", "Invocations", "Section Name", "Metric Name", "Metric Unit", "Metric Value|Average"};

typedef struct {
    size_t column, metric_index;
    double scale;
    bool is_count;
} raw_column;

typedef struct {
    kw_line_reader *reader;
    kw_profile *profile;
    kw_csv_record *header, *row;
    kw_csv_record *launch_row; /* the first row of the pending launch; empty if there is none */
    size_t columns[FIXED_COLUMN_COUNT], min_fields, launch_count;
    GArray *raw_columns;          /* raw_column; empty until the units are read */
    GHashTable *section_by_label; /* the first section in which each label occurred */
    GHashTable *scale_by_unit;    /* double; caches kw_get_ratio_scale */
    char *device, *error;
} ncu_parser;

static kw_csv_record *parse_header(const char *line)
{
    kw_csv_record *header = kw_parse_header(line, KW_DELIMITERS, KERNEL_NAMES);
    if (header && kw_find_column(header, "Metric Name|Process ID") == KW_NO_COLUMN &&
        !strstr(line, "__"))
        g_clear_pointer(&header, kw_csv_record_free);
    return header;
}

static bool has_signature(const char *line)
{
    g_autoptr(kw_csv_record) header = parse_header(line);
    return header || kw_skip_prefix(line, "==PROF==") || kw_skip_prefix(line, "==ERROR==") ||
           kw_skip_prefix(line, "==WARNING==") ||
           kw_skip_prefix(line, "Section: GPU Speed Of Light");
}

static const char *get_fixed_field(const ncu_parser *parser, const kw_csv_record *row,
                                   size_t column)
{
    return kw_get_field(row, parser->columns[column]);
}

/* Converts "(256, 1, 1)" to "256x1x1". NULL if `text` has no digits or commas. */
static const char *format_shape(const char *text, char shape[static 48])
{
    size_t length = 0;
    for (; *text && length < 47; text++)
        if (g_ascii_isdigit(*text) || *text == ',')
            shape[length++] = (char)(*text == ',' ? 'x' : *text);
    shape[length] = '\0';
    return length ? shape : nullptr;
}

static void add_launch(ncu_parser *parser, const kw_csv_record *row)
{
    char grid[48], block[48];
    kw_profile_launch launch = kw_profile_init_launch();
    launch.name = get_fixed_field(parser, row, KERNEL);
    launch.grid = format_shape(get_fixed_field(parser, row, GRID), grid);
    launch.block = format_shape(get_fixed_field(parser, row, BLOCK), block);
    launch.gpu = get_fixed_field(parser, row, DEVICE);
    launch.device = parser->device                 ? parser->device
                    : g_ascii_isalpha(*launch.gpu) ? launch.gpu
                                                   : nullptr;
    launch.stream = kw_parse_field_number(parser->reader, get_fixed_field(parser, row, STREAM));
    if (parser->columns[CALLS] != KW_NO_COLUMN)
        launch.call_count =
            kw_profile_parse_call_count(parser->profile, get_fixed_field(parser, row, CALLS));
    kw_ncu_set_time_and_clocks(parser->profile, &launch);
    if (!parser->launch_count++)
        kw_profile_hash_text(parser->profile, get_fixed_field(parser, row, PROCESS));
    kw_profile_add_launch(parser->profile, &launch);
    g_clear_pointer(&parser->device, g_free);
}

static void end_launch(ncu_parser *parser)
{
    if (parser->launch_row && kw_count_fields(parser->launch_row)) {
        add_launch(parser, parser->launch_row);
        kw_csv_record_clear(parser->launch_row);
    }
}

/* Per-instance values may follow in parentheses. Text is an error only if `is_count`. */
static double parse_value(ncu_parser *parser, const char *text, const char *name, bool is_count)
{
    const char *rest;
    const double value = kw_parse_leading_number(parser->reader, text, &rest);
    if (!*rest || (*rest == '(' && rest > text))
        return value;
    return is_count ? kw_require_number(parser->reader, text, name) : NAN;
}

static double get_unit_scale(ncu_parser *parser, const char *unit)
{
    const double *cached = g_hash_table_lookup(parser->scale_by_unit, unit);
    if (cached)
        return *cached;
    const double scale = kw_get_ratio_scale(unit, 1000);
    g_hash_table_insert(parser->scale_by_unit, g_strdup(unit), g_memdup2(&scale, sizeof scale));
    return scale;
}

static void read_metric(ncu_parser *parser, const kw_csv_record *row)
{
    const char *name = get_fixed_field(parser, row, METRIC),
               *unit = get_fixed_field(parser, row, UNIT),
               *section = get_fixed_field(parser, row, SECTION);
    if (strcmp(name, KW_NCU_DEVICE) == 0 && !parser->device)
        parser->device = g_strdup(get_fixed_field(parser, row, VALUE));
    if (!kw_ncu_is_stored(name))
        return;
    const bool is_count = kw_ncu_is_count(name, unit);
    /* "Memory Throughput" is a percentage in one section, and bytes per second in another. */
    g_autofree char *qualified_name = nullptr;
    if (!strstr(name, "__")) {
        const char *first_section = g_hash_table_lookup(parser->section_by_label, name);
        if (!first_section)
            g_hash_table_insert(parser->section_by_label, g_strdup(name), g_strdup(section));
        else if (strcmp(first_section, section) != 0)
            qualified_name = g_strconcat(section, ": ", name, nullptr);
    }
    name = qualified_name ? qualified_name : name;
    kw_profile_set_value(parser->profile, kw_profile_intern_metric(parser->profile, name, is_count),
                         parse_value(parser, get_fixed_field(parser, row, VALUE), name, is_count) *
                             get_unit_scale(parser, unit));
}

static void read_details_row(ncu_parser *parser)
{
    bool is_same_launch = kw_count_fields(parser->launch_row) > 0;
    for (size_t column = ID; is_same_launch && column <= CALLS; column++)
        is_same_launch = strcmp(get_fixed_field(parser, parser->row, column),
                                get_fixed_field(parser, parser->launch_row, column)) == 0;
    if (!is_same_launch)
        end_launch(parser);
    read_metric(parser, parser->row);
    if (!is_same_launch)
        kw_swap_records(&parser->launch_row, &parser->row);
}

static void read_units(ncu_parser *parser)
{
    g_array_set_size(parser->raw_columns, 0);
    for (size_t c = 0; c < kw_count_fields(parser->header); c++) {
        const char *name = kw_get_field(parser->header, c), *unit = kw_get_field(parser->row, c);
        g_autofree char *lowercase_name =
            strpbrk(name, G_CSET_a_2_z) ? nullptr : g_ascii_strdown(name, -1);
        name = lowercase_name ? lowercase_name : name;
        if (!strchr(name, '_') || strchr(name, ' ') || !kw_ncu_is_stored(name))
            continue;
        const bool is_count = kw_ncu_is_count(name, unit);
        const raw_column entry = {.column = c,
                                  .metric_index =
                                      kw_profile_intern_metric(parser->profile, name, is_count),
                                  .scale = get_unit_scale(parser, unit),
                                  .is_count = is_count};
        g_array_append_val(parser->raw_columns, entry);
    }
}

static void read_raw_row(ncu_parser *parser)
{
    if (!parser->raw_columns->len)
        kw_reject_line(
            parser->reader,
            " has a launch with no row of units above it; import the file as ncu wrote it");
    for (guint i = 0; i < parser->raw_columns->len; i++) {
        const raw_column *entry = &g_array_index(parser->raw_columns, raw_column, i);
        kw_profile_set_value(parser->profile, entry->metric_index,
                             entry->scale * parse_value(parser,
                                                        kw_get_field(parser->row, entry->column),
                                                        kw_get_field(parser->header, entry->column),
                                                        entry->is_count));
    }
    if (*get_fixed_field(parser, parser->row, VALUE))
        parser->device = g_strdup(get_fixed_field(parser, parser->row, VALUE));
    add_launch(parser, parser->row);
}

static void free_records(ncu_parser *parser)
{
    g_clear_pointer(&parser->header, kw_csv_record_free);
    g_clear_pointer(&parser->row, kw_csv_record_free);
    g_clear_pointer(&parser->launch_row, kw_csv_record_free);
}

static bool is_raw_page(const ncu_parser *parser)
{
    return parser->columns[METRIC] == KW_NO_COLUMN;
}

static void set_header(ncu_parser *parser, kw_csv_record *header)
{
    end_launch(parser);
    free_records(parser);
    parser->header = header;
    parser->row = kw_csv_record_new(kw_get_delimiter(header));
    parser->launch_row = kw_csv_record_new(kw_get_delimiter(header));
    g_array_set_size(parser->raw_columns, 0);
    for (size_t column = 0; column < FIXED_COLUMN_COUNT; column++)
        parser->columns[column] = kw_find_column(header, fixed_names[column]);
    parser->min_fields =
        is_raw_page(parser) ? kw_count_used_fields(header) : parser->columns[VALUE] + 1;
    if (is_raw_page(parser))
        parser->columns[VALUE] = kw_find_column(header, KW_NCU_DEVICE);
    if (is_raw_page(parser)
            ? parser->columns[ID] == KW_NO_COLUMN
            : parser->columns[VALUE] == KW_NO_COLUMN || parser->columns[UNIT] == KW_NO_COLUMN ||
                  (parser->columns[ID] == KW_NO_COLUMN && parser->columns[CALLS] == KW_NO_COLUMN))
        kw_reject_line(parser->reader,
                       " is a header that lacks %s; use ncu --csv, with --page details or "
                       "--page raw",
                       is_raw_page(parser) ? "ID" : "ID, Metric Unit or Metric Value");
}

static void parse_line(ncu_parser *parser, const char *line)
{
    if (!parser->header || *line == '=' ||
        !kw_profile_split_row(parser->profile, parser->row, line, parser->min_fields))
        return;
    const size_t key_column = parser->columns[ID] != KW_NO_COLUMN        ? ID
                              : parser->columns[PROCESS] != KW_NO_COLUMN ? PROCESS
                                                                         : CALLS;
    const bool is_data_row = kw_is_numeric(get_fixed_field(parser, parser->row, key_column));
    if (is_data_row && is_raw_page(parser))
        read_raw_row(parser);
    else if (is_data_row)
        read_details_row(parser);
    else if (is_raw_page(parser) && !*get_fixed_field(parser, parser->row, ID) &&
             (!parser->raw_columns->len || kw_count_used_fields(parser->row)))
        read_units(parser);
}

static void import_file(kw_import_job *job)
{
    g_autoptr(GArray) raw_columns = g_array_new(FALSE, FALSE, sizeof(raw_column));
    g_autoptr(GHashTable) section_by_label =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) scale_by_unit =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    ncu_parser parser = {.reader = job->reader,
                         .profile = kw_profile_open(job, KW_SOURCE_REPLAY),
                         .raw_columns = raw_columns,
                         .section_by_label = section_by_label,
                         .scale_by_unit = scale_by_unit};
    for (const char *line; (line = kw_read_line(parser.reader));) {
        if (!parser.error &&
            (kw_skip_prefix(line, "==ERROR==") || kw_skip_prefix(line, "==WARNING== No kernels")))
            parser.error = g_strdup_printf("ncu reported \"%.300s\"", line);
        kw_csv_record *header = g_ascii_isdigit(line[*line == '"']) ? nullptr : parse_header(line);
        if (header)
            set_header(&parser, header);
        else
            parse_line(&parser, line);
    }
    end_launch(&parser);
    /* ncu never prints three decimals, so "1,234" has a thousands separator. */
    kw_check_decimal_separator(parser.reader, ",");
    if (parser.error)
        kw_profile_add_note(parser.profile, "ncu reported an error, so launches may be missing");
    const char *hint = parser.header ? "check that the program launches a kernel"
                                     : "run ncu with --csv, or pass it a report with --import";
    kw_profile_close(parser.profile, parser.error ? parser.error : hint);
    free_records(&parser);
    g_free(parser.device);
    g_free(parser.error);
}

const kw_importer kw_ncu_importer = {
    .name = "ncu", .has_signature = has_signature, .import_file = import_file};
