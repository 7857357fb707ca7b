/* Parses HPL's output: netlib's, Intel's, NVIDIA's and AMD's builds, and HPC Challenge. */
#include "import/benchmarks/benchmark_parser.h"
#include "import/reader/parse_time.h"

enum { VARIANT, N, NB, P, Q, TIME, GFLOPS, COLUMN_COUNT };

static bool is_table_header(const char *line)
{
    const char *start = strstr(line, "T/V");
    return start && kw_skip_prefix(start, "T/V N NB P Q Time Gflops");
}

static bool is_signature(const char *line)
{
    const char *title = strstr(line, "HPLinpack ");
    return (title && strstr(title, "High-Performance Linpack")) || is_table_header(line);
}

/* True for a variant code such as WR11C2R4, WC0 or WRC06R8C48. */
static bool is_variant(const char *field)
{
    return field[0] == 'W' && g_ascii_isdigit(field[1 + strspn(field + 1, "RC")]);
}

/* A rank, a timestamp or the name of a mixed-precision variant may precede the result row. */
static void parse_result(kw_benchmark_output *output)
{
    const kw_csv_record *row = output->row;
    for (size_t offset = 0; offset + COLUMN_COUNT <= kw_count_fields(row); offset++) {
        if (!is_variant(kw_get_field(row, offset)) || !kw_is_numeric(kw_get_field(row, offset + N)))
            continue;
        const char *prefix = kw_get_field(row, offset - 1);
        kw_benchmark_result result = kw_make_benchmark_result(
            g_str_has_prefix(prefix, "HPL") ? kw_intern_output_text(output, prefix) : "HPL");
        g_autofree char *variant = g_strdup_printf(
            "%s NB=%s %sx%s", kw_get_field(row, offset), kw_get_field(row, offset + NB),
            kw_get_field(row, offset + P), kw_get_field(row, offset + Q));
        result.variant = kw_intern_output_text(output, variant);
        result.size = kw_require_number(output->reader, kw_get_field(row, offset + N), "N");
        result.time_s = kw_require_number(output->reader, kw_get_field(row, offset + TIME), "Time");
        result.gflops =
            kw_require_number(output->reader, kw_get_field(row, offset + GFLOPS), "Gflops");
        kw_append_result(output, result);
        output->is_in_section = true;
        return;
    }
}

static void parse_line(kw_benchmark_output *output, const char *line)
{
    static const char start_label[] = "HPL_pdgesv() start time ";
    if (is_signature(line))
        output->is_in_section = false;
    kw_benchmark_result *last_result = output->is_in_section ? kw_get_last_result(output) : nullptr;
    const char *start = strstr(line, start_label);
    kw_timestamp timestamp;
    if (last_result && start &&
        kw_parse_timestamp(start + strlen(start_label), output->zone, false, NAN, &timestamp)) {
        last_result->started_ns = kw_unix_time_to_ns(timestamp.utc_s);
        g_array_index(output->results, kw_parsed_result, output->results->len - 1).wall_s =
            timestamp.wall_s;
    }
    if (last_result && strstr(line, "||Ax-b||") &&
        (strstr(line, "PASSED") || strstr(line, "FAILED")))
        last_result->passed = last_result->passed != 0 && strstr(line, "PASSED");
    kw_split_line(output->row, line);
    parse_result(output);
}

const kw_benchmark_parser kw_hpl_parser = {
    .name = "hpl", .is_signature = is_signature, .parse_line = parse_line};
