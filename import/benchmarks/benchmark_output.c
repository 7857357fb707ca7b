#include "import/benchmarks/benchmark_output.h"

#include "import/benchmarks/benchmark_parser.h"

constexpr int MAX_RESULTS = 1'000'000;

static const kw_benchmark_parser *const parsers[] = {&kw_hpl_parser,      &kw_linpack_parser,
                                                     &kw_hpcg_parser,     &kw_npb_parser,
                                                     &kw_shoc_log_parser, &kw_shoc_table_parser};

static const kw_benchmark_parser *find_parser(const char *line)
{
    for (size_t i = 0; i < KW_COUNT(parsers); i++)
        if (parsers[i]->is_signature(line))
            return parsers[i];
    return nullptr;
}

bool kw_is_benchmark_line(const char *line)
{
    return find_parser(line) != nullptr;
}

const char *kw_intern_output_text(const kw_benchmark_output *output, const char *text)
{
    return kw_intern_text(output->strings, text);
}

void kw_append_result(kw_benchmark_output *output, kw_benchmark_result result)
{
    if (!result.throughput_unit && !isnan(result.gflops)) {
        result.throughput = result.gflops;
        result.throughput_unit = KW_GFLOPS;
    }
    const kw_parsed_result parsed = {.result = result, .device = output->device};
    g_array_append_val(output->results, parsed);
    if (output->results->len > MAX_RESULTS)
        kw_reject_file(output->reader, "has over %d results; split it", MAX_RESULTS);
}

kw_benchmark_result *kw_get_last_result(const kw_benchmark_output *output)
{
    return output->results->len
               ? &g_array_index(output->results, kw_parsed_result, output->results->len - 1).result
               : nullptr;
}

static void free_records(kw_benchmark_output *output)
{
    g_clear_pointer(&output->header, kw_csv_record_free);
    g_clear_pointer(&output->row, kw_csv_record_free);
}

static void parse_lines(kw_benchmark_output *output)
{
    const kw_benchmark_parser *active_parser = nullptr;
    for (const char *line; (line = kw_read_line(output->reader));) {
        const kw_benchmark_parser *parser = find_parser(line);
        if (parser && parser != active_parser) {
            active_parser = parser;
            free_records(output);
            output->row = kw_csv_record_new(KW_WHITESPACE);
            output->pending = kw_make_benchmark_result(nullptr);
            output->device = nullptr;
            output->is_in_section = false;
            output->format = output->format ? output->format : parser->name;
        }
        if (active_parser)
            active_parser->parse_line(output, line);
    }
}

kw_benchmark_output kw_parse_benchmarks(kw_line_reader *reader, GTimeZone *zone)
{
    kw_benchmark_output output = {.reader = reader,
                                  .zone = zone,
                                  .results = g_array_new(FALSE, FALSE, sizeof(kw_parsed_result)),
                                  .strings = g_string_chunk_new(4096)};
    do {
        g_array_set_size(output.results, 0);
        parse_lines(&output);
    } while (kw_start_second_pass(reader));
    kw_check_decimal_separator(reader, ".");
    if (!output.results->len)
        kw_reject_empty_output(reader, output.format ? output.format : "benchmark",
                               "run the benchmark to completion");
    return output;
}

void kw_benchmark_output_clear(kw_benchmark_output *output)
{
    free_records(output);
    g_array_unref(output->results);
    g_string_chunk_free(output->strings);
}

bool kw_is_benchmark_output(const char *path)
{
    g_autoptr(kw_line_reader) reader = kw_line_reader_open(path);
    for (const char *line; (line = kw_read_head_line(reader));)
        if (kw_is_benchmark_line(line))
            return true;
    return false;
}

bool kw_store_benchmark_output(kw_db *db, int64_t gpu_id, const char *path, kw_error *err)
{
    g_autoptr(kw_line_reader) reader = kw_line_reader_open(path);
    g_auto(kw_benchmark_output) output = kw_parse_benchmarks(reader, nullptr);
    for (guint i = 0; !reader->failed && i < output.results->len; i++)
        kw_store_benchmark(db, gpu_id, &g_array_index(output.results, kw_parsed_result, i).result);
    return kw_line_reader_check(reader, err) && kw_db_check(db, err);
}
