/* Parses SHOC's output: each benchmark's table, the driver's summary, and results.csv. */
#include "import/benchmarks/benchmark_parser.h"
#include "import/reader/units.h"

/* SHOC writes FLT_MAX, or 0 in results.csv, for a test that did not run. */
constexpr double NOT_RUN_THRESHOLD = 1e37;

enum { TEST, ATTRIBUTES, UNITS, MEDIAN, MEAN, DEVIATION, MINIMUM, MAXIMUM };

static void add_measurement(kw_benchmark_output *output, kw_benchmark_result result, double value,
                            const char *unit)
{
    value = value < NOT_RUN_THRESHOLD ? value : NAN;
    if (g_strv_contains((const char *[]){"s", "sec", "ms", "us", nullptr}, unit)) {
        result.time_s = value * kw_get_ratio_scale(unit, 1000);
    } else if (kw_skip_prefix(unit, "GFLOP")) {
        result.gflops = value;
    } else {
        result.throughput = value;
        result.throughput_unit =
            kw_skip_prefix(unit, "GB/s") ? "GB/s" : kw_intern_output_text(output, unit);
    }
    kw_append_result(output, result);
}

/* If `line` is a header with the column `key`, makes it the current header and returns true. */
static bool parse_header(kw_benchmark_output *output, const char *line, const char *key)
{
    kw_csv_record *header = kw_parse_header(line, "\t,; ", key);
    if (!header)
        return false;
    g_clear_pointer(&output->header, kw_csv_record_free);
    kw_csv_record_free(output->row);
    output->header = header;
    output->row = kw_csv_record_new(kw_get_delimiter(header));
    return true;
}

static bool is_log_signature(const char *line)
{
    return kw_skip_prefix(line, "test atts units median") || kw_is_header(line, "atts", "median") ||
           kw_skip_prefix(line, "Chose device: name=") ||
           strstr(line, "Welcome To The SHOC Benchmark");
}

static void parse_summary_line(kw_benchmark_output *output, const char *entry)
{
    g_autoptr(kw_csv_record) fields = kw_csv_record_new(KW_WHITESPACE);
    kw_split_line(fields, entry);
    g_autofree char *name = g_strndup(entry, strcspn(entry, ":"));
    const double value = kw_parse_field_number(output->reader, kw_get_field(fields, 1));
    if (!isnan(value) && kw_intern_output_text(output, name))
        add_measurement(output, kw_make_benchmark_result(kw_intern_output_text(output, name)),
                        value, kw_get_field(fields, 2));
}

static void parse_log_line(kw_benchmark_output *output, const char *line)
{
    const char *device = kw_skip_prefix(line, "Chose device: name='"),
               *summary = kw_skip_prefix(line, "result for ");
    const kw_csv_record *row = output->row;
    if (device) {
        g_autofree char *name = g_strndup(device, strcspn(device, "'"));
        output->device = kw_intern_output_text(output, name);
    } else if (summary) {
        parse_summary_line(output, summary);
    } else if (!parse_header(output, line, "atts") && output->header &&
               kw_split_line(output->row, line) && kw_count_fields(row) > MAXIMUM &&
               *kw_get_field(row, TEST) && kw_is_numeric(kw_get_field(row, MEDIAN)) &&
               kw_is_numeric(kw_get_field(row, MINIMUM))) {
        kw_benchmark_result result =
            kw_make_benchmark_result(kw_intern_output_text(output, kw_get_field(row, TEST)));
        result.variant = kw_intern_output_text(output, kw_get_field(row, ATTRIBUTES));
        add_measurement(output, result,
                        kw_require_number(output->reader, kw_get_field(row, MEDIAN), "median"),
                        kw_get_field(row, UNITS));
    }
}

const kw_benchmark_parser kw_shoc_log_parser = {
    .name = "shoc", .is_signature = is_log_signature, .parse_line = parse_log_line};

/* results.csv has no units. The first substring in `units` that `name` contains decides. */
static const char *get_column_unit(const char *name)
{
    static const char *const units[][2] = {
        {"_teps", "Edges/s"}, {"md5hash", "GHash/s"},     {"ocl_kernel", "s"},
        {"ocl_queue", "ms"},  {"nn_", "training_sets/s"}, {"qtc", "s"},
        {"bw", "GB/s"},       {"bspeed", "GB/s"},         {"reduction", "GB/s"},
        {"scan", "GB/s"},     {"sort", "GB/s"},           {"bfs", "GB/s"},
        {"flops", KW_GFLOPS}, {"fft", KW_GFLOPS},         {"gemm", KW_GFLOPS},
        {"spmv", KW_GFLOPS},  {"stencil", KW_GFLOPS},     {"s3d", KW_GFLOPS}};
    for (size_t i = 0; i < KW_COUNT(units); i++)
        if (strstr(name, units[i][0]))
            return units[i][1];
    return nullptr;
}

static bool is_table_header(const char *line)
{
    return kw_is_header(line, "maxspflops", "maxdpflops");
}

static void parse_table_line(kw_benchmark_output *output, const char *line)
{
    if (parse_header(output, line, "maxspflops"))
        return;
    const kw_csv_record *header = output->header, *row = output->row;
    kw_split_line(output->row, line);
    output->device =
        kw_intern_output_text(output, kw_get_field(row, kw_find_column(header, "device")));
    g_autofree char *variant = g_strjoin(" ", kw_get_field(row, kw_find_column(header, "platform")),
                                         kw_get_field(row, kw_find_column(header, "day")), nullptr);
    kw_benchmark_result result = kw_make_benchmark_result(nullptr);
    result.variant = kw_intern_output_text(output, variant);
    result.size = kw_parse_field_number(output->reader,
                                        kw_get_field(row, kw_find_column(header, "Test Size")));
    for (size_t c = 0; kw_count_fields(row) > 1 && c < kw_count_fields(row); c++) {
        g_autofree char *name =
            g_strdelimit(g_ascii_strdown(kw_get_field(header, c), -1), " ", '_');
        const char *unit = get_column_unit(name);
        if (!unit || kw_is_missing(kw_get_field(row, c)) ||
            kw_skip_prefix(kw_get_field(row, c), "NoResult") ||
            kw_skip_prefix(kw_get_field(row, c), "BenchmarkError"))
            continue;
        const char *suffix;
        const double value = kw_parse_leading_number(output->reader, kw_get_field(row, c), &suffix);
        if (*suffix && *suffix != '(')
            kw_require_number(output->reader, kw_get_field(row, c), name);
        result.benchmark = kw_intern_output_text(output, name);
        add_measurement(output, result, value > 0 ? value : NAN, unit);
    }
}

const kw_benchmark_parser kw_shoc_table_parser = {
    .name = "shoc", .is_signature = is_table_header, .parse_line = parse_table_line};
