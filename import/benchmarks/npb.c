/* Parses the NAS Parallel Benchmarks' output, which ends with a block of "Key = value" lines. */
#include "import/benchmarks/benchmark_parser.h"

static bool is_block_start(const char *line)
{
    static const char *const names[] = {"BT", "CG", "DC", "DT", "EP", "FT",
                                        "IS", "LU", "MG", "SP", "UA"};
    for (size_t i = 0; strstr(line, "Completed") && i < KW_COUNT(names); i++) {
        const char *rest =
            kw_skip_prefix(line, names[i]); /* a suffix such as "-MZ" or ".A" may follow */
        if (rest && kw_skip_prefix(rest + (strspn(rest, "-_.") ? strcspn(rest, " ") : 0),
                                   "Benchmark Completed"))
            return true;
    }
    return false;
}

static bool is_signature(const char *line)
{
    return is_block_start(line) ||
           (kw_skip_prefix(line, "NAS Parallel Benchmarks") && strstr(line, " -"));
}

/* The product of the dimensions in `size`, such as "256x 256x 128". */
static double parse_point_count(kw_line_reader *reader, const char *size)
{
    double points = kw_parse_leading_number(reader, size, &size);
    while (*size == 'x')
        points *= kw_parse_leading_number(reader, kw_skip_prefix(size, "x"), &size);
    return points;
}

static void parse_entry(kw_benchmark_output *output, const char *line)
{
    kw_benchmark_result *last_result = kw_get_last_result(output), *pending = &output->pending;
    const char *value = strchr(line, '=');
    if (!value)
        return;
    value = kw_skip_prefix(value, "=");
    if (kw_skip_prefix(line, "Class =") || kw_skip_prefix(line, "class_npb ="))
        pending->variant = kw_intern_output_text(output, value);
    if (kw_skip_prefix(line, "Size ="))
        pending->size = parse_point_count(output->reader, value);
    if (kw_skip_prefix(line, "Time in seconds ="))
        pending->time_s = kw_parse_leading_number(output->reader, value, &value);
    if (kw_skip_prefix(line, "Mop/s total =") && pending->benchmark) {
        pending->throughput = kw_parse_leading_number(output->reader, value, &value);
        pending->throughput_unit = "Mop/s";
        kw_append_result(output, *pending);
        *pending = kw_make_benchmark_result(nullptr);
        output->is_in_section = true;
    }
    if (output->is_in_section && kw_skip_prefix(line, "Operation type = floating point"))
        last_result->gflops = last_result->throughput / 1000;
    if (output->is_in_section && kw_skip_prefix(line, "Verification =") &&
        !kw_skip_prefix(value, "NOT"))
        last_result->passed = kw_skip_prefix(value, "SUCCESSFUL") != nullptr;
}

static void parse_line(kw_benchmark_output *output, const char *line)
{
    if (!is_block_start(line)) {
        parse_entry(output, line);
        return;
    }
    kw_split_line(output->row, line);
    g_autofree char *name = g_strconcat("NPB ", kw_get_field(output->row, 0), nullptr);
    output->pending = kw_make_benchmark_result(kw_intern_output_text(output, name));
    output->is_in_section = false;
}

const kw_benchmark_parser kw_npb_parser = {
    .name = "npb", .is_signature = is_signature, .parse_line = parse_line};
