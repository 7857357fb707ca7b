/* Parses the output of Intel's Optimized LINPACK (xlinpack). Each trial is a result. */
#include "import/benchmarks/benchmark_parser.h"

enum { SIZE, LDA, ALIGNMENT, TIME, GFLOPS, RESIDUAL, NORM, CHECK };

static bool is_table_header(const char *line)
{
    return kw_skip_prefix(line, "Size LDA Align. Time(s) GFlops");
}

static bool is_signature(const char *line)
{
    return is_table_header(line) ||
           kw_skip_prefix(line, "Number of equations to solve (problem size)");
}

static void parse_line(kw_benchmark_output *output, const char *line)
{
    if (kw_skip_prefix(line, "Size LDA"))
        output->is_in_section = is_table_header(line); /* false for the summary's header */
    const kw_csv_record *row = output->row;
    kw_split_line(output->row, line);
    bool is_result = output->is_in_section && kw_count_fields(row) > RESIDUAL;
    for (size_t c = SIZE; is_result && c <= TIME; c++)
        is_result = kw_is_numeric(kw_get_field(row, c));
    if (!is_result)
        return;
    kw_benchmark_result result = kw_make_benchmark_result("LINPACK");
    result.size = kw_require_number(output->reader, kw_get_field(row, SIZE), "Size");
    result.time_s = kw_require_number(output->reader, kw_get_field(row, TIME), "Time(s)");
    result.gflops = kw_require_number(output->reader, kw_get_field(row, GFLOPS), "GFlops");
    if (kw_skip_prefix(kw_get_field(row, CHECK), "pass") ||
        kw_skip_prefix(kw_get_field(row, CHECK), "fail"))
        result.passed = kw_skip_prefix(kw_get_field(row, CHECK), "pass") != nullptr;
    kw_append_result(output, result);
}

const kw_benchmark_parser kw_linpack_parser = {
    .name = "linpack", .is_signature = is_signature, .parse_line = parse_line};
